import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from hloscope import load, loads, passes
from hloscope.cli.main import main
from hloscope.passes.registry import PASSES

CASE = str(Path(__file__).parents[2] / "passes/cases/dead_carry.hlo")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("name", ["out.hlo", "out.pb"])
def test_passes_run_in_order_and_are_reported(tmp_path, name):
    names = "remove-dead-loop-state,remove-dead-code"
    result = run("rewrite", CASE, "--passes", names, "-o", tmp_path / name, "--json")
    first, second = json.loads(result.stdout)["passes"]
    assert {"action": "removed", "name": "junk2", "detail": ""} in first["changed"]
    assert second["changed"] == []
    assert load(tmp_path / name).instruction("loop").shape.without_layout == "(s32[])"


def test_every_public_pass_is_registered_under_its_own_name():
    public = {name.replace("_", "-"): getattr(passes, name) for name in passes.__all__}
    assert {name: each for name, each in public.items() if not isinstance(each, type)} == PASSES


def test_standard_output_holds_only_the_module():
    result = run("rewrite", CASE, "-o", "-")
    assert loads(result.stdout).instruction_count == load(CASE).instruction_count
    assert "wrote dead_carry" in result.stderr


def test_what_was_left_alone_is_shown(tmp_path):
    source = CASE.replace("dead_carry", "inline_refusals")
    result = run("rewrite", source, "--passes", "inline-calls", "-o", tmp_path / "out.hlo")
    assert "inline-calls: no changes" in result.stdout
    assert "it is marked as not inlineable" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rewrite", CASE, "--passes", "inline-call"], "Did you mean inline-calls"),
        (["extract", CASE, "lopo"], "Did you mean %loop"),
        (["extract", CASE, "loop", "--depth", "deep"], "neither a number"),
        (["extract", CASE, "body", "--instruction"], "no instruction %body"),
    ],
)
def test_a_failure_leaves_the_old_file(tmp_path, arguments, message):
    output = tmp_path / "out.hlo"
    output.write_text("old")
    result = run(*arguments, "-o", output)
    assert (result.exit_code, output.read_text()) == (2, "old")
    assert message in result.stderr


def test_a_module_that_does_not_verify_is_not_written(tmp_path):
    source = tmp_path / "bad.hlo"
    source.write_text("HloModule bad\nmain {\n a = s32[] parameter(0)\n t = (f32[2]) tuple(a)\n}")
    assert run("rewrite", source, "-o", tmp_path / "out.hlo").exit_code == 2
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(("depth", "parameter"), [("0", "(s32[], s32[])"), ("all", "s32[]")])
def test_extract(tmp_path, depth, parameter):
    result = run("extract", CASE, "loop", "--depth", depth, "-o", tmp_path / "out.hlo", "--json")
    assert json.loads(result.stdout)["parameters"] == [parameter]
    assert load(tmp_path / "out.hlo").entry.root.name == "loop"
