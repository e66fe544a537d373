"""Small modules that several test files share, and running the command line in this process."""

from pathlib import Path

from click.testing import CliRunner

from hloscope.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "mlp"

CALLS = """HloModule calls

double {
  x = f32[] parameter(0)
  ROOT twice = f32[] add(x, x)
}

flip {
  y = f32[] parameter(0)
  ROOT flipped = f32[] negate(y)
}

outer {
  z = f32[] parameter(0)
  ROOT inner = f32[] call(z), to_apply=double
}

ENTRY main {
  a = f32[] parameter(0)
  which = s32[] parameter(1)
  first = f32[] call(a), to_apply=outer
  either = f32[] conditional(which, first, a), branch_computations={double, double}
  spare = f32[] abs(a)
  ROOT out = f32[] multiply(either, first)
}
"""


def hloscope_command(*arguments, stdin=None, color=False):
    return CliRunner().invoke(
        main, list(map(str, arguments)), stdin, catch_exceptions=False, color=color
    )
