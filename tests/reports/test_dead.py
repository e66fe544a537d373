import json
import pickle
from pathlib import Path

import pytest
from support.call_shapes import wide_loop
from support.random_modules import random_module

from hloscope import HloError, Liveness, SourceLine
from hloscope.reports.dead import dead

CASES = Path(__file__).parents[1] / "analysis" / "liveness"
STATE = "(pred[], f32[1024], f32[1024])"

NESTED = f"""HloModule nested
test {{
  seen = {STATE} parameter(0)
  ROOT again = pred[] get-tuple-element(seen), index=0
}}
inner_body {{
  state = {STATE} parameter(0)
  flag = pred[] get-tuple-element(state), index=0
  stop = pred[] not(flag)
  log = f32[1024] get-tuple-element(state), index=1
  other = f32[1024] get-tuple-element(state), index=2
  logged = f32[1024] add(log, log), metadata={{source_file="train.py" source_line=7}}
  ROOT next = {STATE} tuple(stop, logged, other)
}}
outer_body {{
  outer_state = {STATE} parameter(0)
  inner = {STATE} while(outer_state), condition=test, body=inner_body
  ROOT copied = {STATE} copy(inner)
}}
ENTRY main {{
  go = pred[] parameter(0)
  weights = f32[1024] parameter(1), metadata={{op_name="weights"}}
  zero = f32[] constant(0)
  zeros = f32[1024] broadcast(zero), dimensions={{}}, metadata={{source_file="train.py" source_line=3}}
  initial = {STATE} tuple(go, zeros, SECOND)
  outer = {STATE} while(initial), condition=test, body=outer_body
  ROOT out = pred[] get-tuple-element(outer), index=0
}}
"""  # noqa: E501


def test_an_array_in_nested_loops_is_one_item():
    report = dead(NESTED.replace("SECOND", "weights"))
    log, passed = report.of_cause("dead-loop-state")
    assert (log.loops, log.bytes, log.is_updated) == (("outer{1}", "inner{1}"), 4096, True)
    assert log.sources == (SourceLine("train.py", 7), SourceLine("train.py", 3))
    (argument,) = report.of_cause("unused-argument")
    assert (argument.parameter, argument.argument_name) == (1, "weights")
    assert (passed.same_array_as, passed.is_updated) == ("weights", False)
    assert report.bytes == 2 * 4096
    assert len(report.groups) == 2


def test_elements_that_start_alike_stay_apart():
    items = dead(NESTED.replace("SECOND", "zeros")).of_cause("dead-loop-state")
    assert sorted(item.position for item in items) == ["outer{1}", "outer{2}"]


def test_an_unused_result_stands_for_the_work_behind_it():
    report = dead("""ENTRY main {
      x = f32[] parameter(0)
      small = f32[2] broadcast(x), dimensions={}
      large = f32[999] broadcast(x), dimensions={}
      piece = f32[1] slice(large), slice={[0:1]}
      box = (f32[]) tuple(x)
      ROOT out = f32[] negate(x)
    }""")
    found = [(i.position, i.bytes, i.instructions, i.largest) for i in report.groups[0].items]
    assert found == [("piece", 3996, 2, "large"), ("small", 8, 1, None)]
    assert [(i.position, i.bytes) for i in report.of_cause("unused-plumbing")] == [("box{0}", 0)]


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (
            "fusions",
            {"unused-argument": ["plain_spare"], "unused-output": ["custom{1}", "plain{1}"]},
        ),
        ("uncalled_effect", {"unused-result": ["early"], "uncalled-computation": ["noise"]}),
        ("swap", {}),
    ],
)
def test_causes(case, expected):
    report = dead(CASES / f"{case}.hlo")
    assert {g.cause: [item.position for item in g.items] for g in report.groups} == expected


def test_a_workspace_is_not_counted_as_dead_bytes():
    report = dead("""ENTRY main {
      gemm = (f32[4], s8[4096], f32[2]) custom-call(), custom_call_target="gemm"
      ROOT out = f32[4] get-tuple-element(gemm), index=0
    }""")
    assert [item.position for item in report.of_cause("scratch-output")] == ["gemm{1}"]
    assert report.bytes == 8


def test_wide_state():
    assert len(dead(wide_loop(500, rotated=False)).of_cause("dead-loop-state")) == 499


@pytest.mark.parametrize("seed", range(40))
def test_random_modules_are_sorted_and_counted_once(seed):
    module = random_module(seed)
    report = dead(module)
    items = [item for group in report.groups for item in group.items]
    assert len(report.positions) == len(Liveness(module).dead_positions())
    assert len({item.position for item in items}) == len(items)
    carried = [loop for item in items for loop in item.loops]
    assert len(set(carried)) == len(carried)
    assert sum(item.instructions for item in items) == report.dead_instructions
    for sizes in [report.groups, *(group.items for group in report.groups)]:
        assert [each.bytes for each in sizes] == sorted((e.bytes for e in sizes), reverse=True)
    assert pickle.loads(pickle.dumps(report)) == report
    assert json.loads(json.dumps(report.to_json()))["bytes"] == report.bytes


def test_a_misspelt_cause_is_an_error():
    with pytest.raises(HloError, match="Did you mean dead-loop-state"):
        dead(wide_loop(2, rotated=False)).of_cause("dead-loop-stat")
