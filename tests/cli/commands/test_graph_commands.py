"""The commands calls, dead, domains and why."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.call_shapes import ladder, nest
from support.random_modules import random_text

from hloscope import dumps
from hloscope.cli.main import main

CASES = Path(__file__).parents[2] / "analysis" / "liveness"
CARRY = CASES / "dead_carry.hlo"


def output(*arguments, text=None, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), text, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def many_fusions(count):
    bodies = [f"fused{i} {{ ROOT p{i} = f32[] parameter(0) }}" for i in range(count)]
    sites = [f"v{i + 1} = f32[] fusion(v{i}), kind=kLoop, calls=fused{i}" for i in range(count)]
    return "\n".join(["HloModule m", *bodies, "ENTRY main { v0 = f32[] parameter(0)", *sites, "}"])


def test_calls_groups_fusions_unless_asked_for_all():
    text = many_fusions(50)
    assert "50 computations  fusion x50" in output("calls", "-", text=text)
    assert "%fused49" in output("calls", "-", "--full", text=text)
    assert output("calls", "-", "--dot", text=text).count("->") == 1
    assert output("calls", "-", "--dot", "--full", text=text).count("->") == 50


def test_calls_expands_a_shared_computation_once():
    lines = output("calls", "-", "--full", text=dumps(ladder(40))).splitlines()
    assert sum("(again)" in line for line in lines) == 40
    assert len(lines) < 200


def test_calls_shows_a_screenful_of_a_deep_nest():
    text = dumps(nest(1200))
    shown = output("calls", "-", text=text)
    assert len(shown.splitlines()) < 30
    assert "1,181 more" in shown
    assert "Reached by %c1200 > ... > %c9" in output("calls", "-", "c0", text=text)


def test_calls_of_one_computation():
    shown = output("calls", CASES / "two_contexts.hlo", "larger")
    assert "context both" in shown
    assert "Callers (2)" in shown
    report = json.loads(output("calls", CARRY, "%next_step", "--json"))
    assert report["focus"] == "body"
    assert [(call["instruction"], call["role"]) for call in report["calls"]] == [("loop", "body")]
    assert "Did you mean %body" in output("calls", CARRY, "bdy", status=2)
    assert "either" in output("calls", CARRY, "--dot", "--json", status=2)


def test_dead_warns_only_of_unoptimized_modules():
    text = CARRY.read_text()
    shown = output("dead", "-", text=text)
    assert "XLA may still remove these" in shown
    assert "%loop{2}" in shown
    scheduled = text.replace("HloModule dead_carry", "HloModule dead_carry, is_scheduled=true")
    assert "XLA may still" not in output("dead", "-", text=scheduled)
    assert output("dead", CASES / "barrier.hlo").count("%spare") == 1
    assert "Nothing is dead" in output("dead", "-", text=many_fusions(1))


def test_why_shows_both_ends_of_a_long_chain():
    text = many_fusions(40)
    shown = output("why", "-", "v0", text=text)
    assert "%v1 " in shown
    assert "%v40 " in shown
    assert "%v20 " not in shown
    assert "%v20 " in output("why", "-", "v0", "--full", text=text)
    assert "%squared" in output("why", CARRY, "loop{2}")


def test_domains():
    assert "no shardings" in output("domains", CARRY)
    text = """ENTRY main {
      x = f32[256] parameter(0), sharding={maximal device=0}
      ROOT y = f32[256] negate(x), sharding={maximal device=1}
    }"""
    assert "Where the sharding changes (1, 1.00 KiB)" in output("domains", "-", text=text)


@pytest.mark.parametrize("command", ["calls", "dead", "domains"])
@pytest.mark.parametrize("seed", range(5))
def test_random_modules_in_each_form(command, seed):
    text = random_text(seed)
    assert json.loads(output(command, "-", "--json", text=text))["module"] == "random"
    assert len(output(command, "-", "--top", "1", text=text).splitlines()) < 45
