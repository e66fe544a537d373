"""The line of a call stands for instructions that have none."""

import pytest

import hloscope
from hloscope.analysis.sources import SourceFinder


def at(line, file="rank.py"):
    return f', metadata={{source_file="{file}" source_line={line}}}' if line else ""


def called_from(*lines, inside=""):
    calls = "\n".join(
        f"c{n} = f32[64] call(x), to_apply=outer{at(line)}" for n, line in enumerate(lines)
    )
    return hloscope.loads(f"""
    inner {{
      v = f32[8] parameter(0)
      spare = f32[8] negate(v)
      ROOT wide = f32[64] concatenate(v, v, v, v, v, v, v, v), dimensions={{0}}{inside}
    }}
    outer {{
      u = f32[8] parameter(0)
      ROOT passed = f32[64] call(u), to_apply=inner
    }}
    ENTRY main {{
      x = f32[8] parameter(0)
      {calls}
    }}""")


def lines_of(module, name):
    return [each.line for each in SourceFinder()(module.instruction(name))]


@pytest.mark.parametrize(
    ("calls", "expected"), [((9,), [9]), ((9, 9), [9]), ((9, 12), []), ((9, None), [])]
)
def test_all_calls_must_agree(calls, expected):
    assert lines_of(called_from(*calls), "wide") == expected


def test_the_users_own_line_wins_and_the_frameworks_does_not():
    assert lines_of(called_from(9, inside=at(3)), "wide") == [3]
    assert lines_of(called_from(9, inside=at(3, "jax/_src/numpy/sorting.py")), "wide") == [9]


def test_reports_give_the_line_of_the_call():
    module = called_from(9)
    found = [
        hloscope.summary(module).largest[0].sources,
        hloscope.dead(module).of_cause("unused-result")[0].sources,
        hloscope.why(module, "wide").sources,
        hloscope.calls(module).calls[-1].sources,
        hloscope.trace(module, "c0").origins[0].sources,
        hloscope.check(module, forbid="concatenate").rules[0].sources,
    ]
    assert [[each.line for each in sources] for sources in found] == [[9]] * len(found)


@pytest.mark.parametrize(("in_body", "expected"), [(None, [5]), (7, [])])
def test_a_loop_stands_only_for_a_body_without_lines(in_body, expected):
    module = hloscope.loads(f"""
    body {{
      n = s32[] parameter(0)
      added = s32[] copy(n)
      ROOT next = s32[] add(added, n){at(in_body)}
    }}
    condition {{
      m = s32[] parameter(0)
      ROOT more = pred[] compare(m, m), direction=LT
    }}
    ENTRY main {{
      x = s32[] parameter(0)
      ROOT loop = s32[] while(x), condition=condition, body=body{at(5)}
    }}""")
    assert lines_of(module, "added") == expected


def test_a_deep_chain_of_double_calls():
    levels = ["f0 { ROOT bottom = f32[] parameter(0) }"] + [
        f"f{n + 1} {{ p = f32[] parameter(0)\n a = f32[] call(p), to_apply=f{n}\n"
        f" ROOT b = f32[] call(a), to_apply=f{n} }}"
        for n in range(3000)
    ]
    entry = f"ENTRY main {{ x = f32[] parameter(0)\n y = f32[] call(x), to_apply=f3000{at(4)} }}"
    assert lines_of(hloscope.loads("\n".join([*levels, entry])), "bottom") == [4]
