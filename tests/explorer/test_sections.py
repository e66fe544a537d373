"""The page holds what the reports and analyses say."""

import json
import re

import pytest
from support.pages import MARKED_UP, MARKUP, MISSHAPEN, MLP, SHARDED, section, unpacked
from support.random_modules import random_module
from support.samples import hloscope_command

import hloscope
from hloscope.explorer import explore
from hloscope.explorer.numbering import Numbering


def positions(module):
    rows = Numbering(hloscope.Analyses(module)).instructions
    return [hloscope.Position(each, index) for each in rows for index in each.shape.indices]


@pytest.mark.parametrize("seed", range(40))
def test_each_chain_is_that_of_why_live(seed):
    module = random_module(seed)
    reasons = section(explore(module), "reasons")
    liveness = hloscope.Liveness(module)
    places = positions(module)
    for place, step in zip(places, reasons["first_step"], strict=True):
        chain = []
        while step >= 0:
            chain.append(places[reasons["position"][step]])
            step = reasons["next"][step]
        assert tuple(chain) == liveness.why_live(*place)


def test_a_dead_position_has_the_reason_that_why_gives():
    module = hloscope.loads(SHARDED)
    places = positions(module)
    reasons = section(explore(module), "reasons")
    dead = (str(places[number]) for number in reasons["dead"])
    backgrounds = dict(zip(dead, unpacked(reasons["background"]), strict=True))
    assert "the loop state %loop{2}" in backgrounds["wasted{}"]
    for position, background in backgrounds.items():
        assert hloscope.why(module, position).reason.endswith(background)


def test_values_are_those_of_the_dataflow():
    module = hloscope.loads(SHARDED)
    values = section(explore(module), "values")
    ranges = hloscope.LiveRanges(module)
    places = positions(module)
    for place, [number] in zip(places, unpacked(values["held"]), strict=True):
        value = ranges.dataflow.value_at(*place)
        assert places[values["position"][number]] == value.defining_position
        assert tuple(unpacked(values["range"])[number]) == (ranges.range_of(value) or ())


def test_the_columns_give_each_instructions_text():
    module = hloscope.load(MLP)
    code = section(explore(module), "code")
    columns = [unpacked(code[key]) for key in ("opcode", "operands", "rest")]
    assert len(code["name"]) == module.instruction_count
    for name, opcode, operands, rest in zip(code["name"], *columns, strict=True):
        text = module.instruction(name).to_text(metadata=False)
        listed = ", ".join(f"%{code['name'][row]}" for row in operands)
        assert re.sub(r"/\*index=\d+\*/", "", text).endswith(f" {opcode}({listed}{rest}")


def test_a_long_constant_is_cut():
    digits = ", ".join(map(str, range(5000)))
    module = hloscope.loads(f"HloModule m\nENTRY e {{ ROOT c = s32[5000] constant({{{digits}}}) }}")
    [rest] = unpacked(section(explore(module), "code")["rest"])
    assert rest.endswith("…")
    assert len(rest) < len(digits) / 2


def test_the_peak_is_that_of_the_memory_report():
    assert section(explore(MLP), "peak")["peak_bytes"] == hloscope.memory(MLP).peak_bytes


def test_the_same_module_gives_the_same_page_and_is_not_changed():
    module = hloscope.load(MLP, stage="before_optimizations")
    text = hloscope.dumps(module)
    assert explore(module).html == explore(module).html
    assert hloscope.dumps(module) == text


def test_the_page_does_not_tell_the_folder_of_the_dump():
    assert "/" not in section(explore(MLP), "summary")["file"]


def test_text_from_the_module_is_not_in_the_markup():
    page = explore(hloscope.loads(MARKED_UP))
    assert MARKUP in unpacked(section(page, "code")["op_name"])
    assert "onerror" not in page.html


def test_the_command_writes_the_page(tmp_path):
    output = tmp_path / "report.html"
    report = json.loads(hloscope_command("html", MLP, "-o", output, "--json").stdout)
    assert output.read_text(encoding="utf-8") == explore(MLP).html
    assert (report["bytes"], report["missing"]) == (output.stat().st_size, {})


def test_the_command_says_what_is_missing():
    result = hloscope_command("html", "-", "-o", "-", stdin=MISSHAPEN)
    assert result.stdout.startswith("<!doctype html>")
    assert result.stdout.endswith("</html>\n")
    assert "without memory" in result.stderr


def test_the_command_refuses_a_folder_that_does_not_exist(tmp_path):
    result = hloscope_command("html", MLP, "-o", tmp_path / "absent" / "report.html")
    assert result.exit_code == 2
    assert "cannot write" in result.stderr
