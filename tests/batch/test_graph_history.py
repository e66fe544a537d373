"""Why a step compiled again, from Python and from the command line."""

import json

import jax
import jax.numpy as jnp
import pytest
from click.testing import CliRunner

import hloscope
from hloscope.cli.main import main


def graph(size=8, rate="0.1", opcode="multiply", order="x, wide", extra="", header="", name="g.7"):
    return f"""HloModule {name}{header}
ENTRY e {{
  x = f32[{size}] parameter(0){extra}
  rate = f32[] constant({rate}), metadata={{source_file="fit.py" source_line=4}}
  wide = f32[{size}] broadcast(rate), dimensions={{}}
  ROOT y = f32[{size}] {opcode}({order})
}}
"""


def saved(tmp_path, *graphs):
    path = tmp_path / "graphs.txt.0"
    path.write_text("".join(f"## BEGIN_GRAPH\n{each}\n## END_GRAPH\n" for each in graphs))
    return str(path)


def run(*words, **options):
    return CliRunner().invoke(main, words, **options)


@pytest.mark.parametrize(
    ("edit", "kind", "change"),
    [
        ({"size": 9}, "argument-shapes", ("argument 0", "f32[8]{0}", "f32[9]{0}")),
        ({"extra": "\n  n = s32[] parameter(1)"}, "argument-count", ("arguments", "1", "2")),
        ({"rate": "0.2"}, "constants", ("%rate", "0.1", "0.2")),
        ({"opcode": "add"}, "operations", ("number of add", "0", "1")),
        ({"order": "wide, x"}, "operations", ("operand 0 of %y", "%x", "%wide")),
        ({"header": ", buffer_donor={ (0, {}) }"}, "header", ("buffer_donor", "", "{ (0, {}) }")),
    ],
)
def test_each_edit_has_one_reason(tmp_path, edit, kind, change):
    report = hloscope.graph_history(saved(tmp_path, graph(), graph(**edit)))
    (reason,) = report.steps[1].reasons
    first = reason.changes[0]
    assert (report.same, reason.kind) == (False, kind)
    assert (first.what, first.before, first.after) == change


def test_a_graph_that_comes_back_is_not_new(tmp_path):
    path = saved(tmp_path, graph(), graph(name="g.9"), graph(rate="0.2"), graph())
    steps = hloscope.graph_history(path).steps
    assert [step.same for step in steps] == [None, True, False, False]
    assert [step.same_as for step in steps] == [None, steps[0].module, None, steps[0].module]
    result = run("diff", path)
    assert result.exit_code == 1
    assert "4 graphs, 2 distinct" in result.stdout
    assert "%rate: 0.1 -> 0.2 at fit.py:4" in result.stdout


def test_a_graph_is_held_against_the_last_of_its_function(tmp_path):
    path = saved(tmp_path, graph(), graph(name="other"), graph())
    first, second, third = hloscope.graph_history(path).steps
    assert (second.previous, third.previous) == (first.module, first.module)
    assert len(hloscope.graph_history(path, module="g.7").steps) == 2


def test_identical_graphs_from_standard_input():
    result = run("diff", "-", "--json", input=graph() * 3)
    assert (result.exit_code, json.loads(result.stdout)["same"]) == (0, True)


def test_an_unreadable_graph_costs_only_its_own_step(tmp_path):
    path = saved(tmp_path, graph(), graph(order="x, y"), graph())
    first, broken, last = hloscope.graph_history(path).steps
    assert broken.error
    assert (last.previous, last.same) == (first.module, True)
    assert run("diff", path).exit_code == 2


def test_choosing_two(tmp_path):
    path = saved(tmp_path, graph(), graph(size=9), graph())
    assert run("diff", path, "--module", "1", "--to", "2").exit_code == 1
    assert run("diff", path, "--module", "1", "--to", "3").exit_code == 0
    assert run("diff", path, path, "--module", "2", "--to", "3").exit_code == 1
    assert "needs --module" in run("diff", path, "--to", "3").stderr


def test_one_graph_is_nothing_to_compare(tmp_path):
    result = run("diff", saved(tmp_path, graph()))
    assert result.exit_code == 2
    assert "second source" in result.stderr


def test_a_dump_with_several_compilations_of_one_function(tmp_path):
    for function, size in ((jnp.sin, 3), (jnp.cos, 3), (jnp.sin, 4)):
        lowered = jax.jit(function).lower(jax.ShapeDtypeStruct((size,), "float32"))
        lowered.compile(compiler_options={"xla_dump_to": str(tmp_path)})
    result = run("diff", str(tmp_path), "--all", "--json")
    first, second = json.loads(result.stdout)["steps"]
    assert (result.exit_code, second["previous"]) == (1, first["module"])
    assert [reason["kind"] for reason in second["reasons"]] == ["argument-shapes"]
