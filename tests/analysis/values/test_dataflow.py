"""The dataflow against its slow twin, on wide loops, and on questions without an answer."""

import pytest
from support import slow_values
from support.random_modules import random_module
from support.value_cases import case, key, names

from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.values.dataflow import Dataflow
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.analysis.values.merges import resolve_merges
from hloscope.analysis.values.slots import SlotTable
from hloscope.errors import HloError
from hloscope.formats.text.parser import parse_module


@pytest.mark.parametrize("ssa", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_dataflow_agrees_with_the_slow_twin(seed, ssa):
    module = random_module(seed)
    flow = Dataflow(module, ssa=ssa)
    held = slow_values.value_sets(module, ssa)
    assert {place: set(map(key, flow.values_at(*place))) for place in held} == held
    uses = slow_values.uses(held)
    assert len(flow.values) == len(uses)
    for value in flow.values:
        positions = [place for place, values in held.items() if key(value) in values]
        assert value.positions[0] == value.defining_position
        assert (len(value.positions), set(value.positions)) == (len(positions), set(positions))
        assert (len(value.uses), set(value.uses)) == (len(uses[key(value)]), uses[key(value)])
        assert value.live_out == any(at is module.entry.root for at, _ in positions)


def wide_loop(width, shift):
    shape = f"({', '.join(['f32[]'] * width)})"
    picks = [f"e{n} = f32[] get-tuple-element(state), index={n}" for n in range(width)]
    moved = ", ".join(f"e{(n + shift) % width}" for n in range(width))
    lines = [
        *("HloModule wide, is_scheduled=true", "body {", f"state = {shape} parameter(0)", *picks),
        *(f"ROOT again = {shape} tuple({moved})", "}"),
        *("condition {", f"seen = {shape} parameter(0)", "ROOT more = pred[] constant(true)", "}"),
        *("ENTRY main {", f"start = {shape} parameter(0)"),
        *(f"ROOT loop = {shape} while(start), condition=condition, body=body", "}"),
    ]
    return parse_module("\n".join(lines))


def test_rotated_state_is_one_shared_set_and_three_phis_an_element():
    width = 2000
    module = wide_loop(width, shift=1)
    plain = Dataflow(module)
    assert len(plain.values_at(module.entry.root, (7,))) == width
    assert len(plain.value_at(module.instruction("start"), (7,)).positions) == 5 * width + 1
    slots = SlotTable(CallGraph(module), frozenset(), bitcast_defines_value=False, sound=True)
    distinct = {id(values): values for values in resolve_merges(slots, ssa=False)}
    assert sum(map(len, distinct.values())) < 2 * width
    ranges = LiveRanges(module)
    assert sum(value.is_phi for value in ranges.dataflow.values) == 3 * (width + 1)
    assert len(ranges.aliasing.buffers) == 3


def test_questions_without_an_answer_are_refused():
    module = case("loop")
    with pytest.raises(HloError, match="use values_at"):
        Dataflow(module).value_at(module.instruction("i"))
    with pytest.raises(HloError, match="has no index"):
        Dataflow(module).values_at(module.instruction("loop"), (2,))
    threaded = case("async_chain")
    with pytest.raises(HloError, match="thread 'side'"):
        Dataflow(threaded, threads=["main"]).values_at(threaded.instruction("x"))


def test_shapes_that_disagree_are_refused_unless_xla_answers():
    text = "ENTRY e {{ a = f32[] parameter(0)\n ROOT t = (f32[], f32[]) {}(a) }}"
    with pytest.raises(HloError, match="has 1 operand but the shape"):
        Dataflow(parse_module(text.format("tuple")))
    module = parse_module(text.format("bitcast"))
    assert names(Dataflow(module).values_at(module.entry.root)) == ["a"]
