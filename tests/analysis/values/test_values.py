"""Dataflow, aliasing, live ranges and the heap: cases, slow twins, sizes and refusals."""

import gc
import random
from pathlib import Path

import pytest
from support import slow_values
from support.cases import each_run
from support.random_modules import random_module

from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.position import position_text
from hloscope.analysis.values.aliasing import Aliasing
from hloscope.analysis.values.buffer_sharing import BufferSharing
from hloscope.analysis.values.dataflow import Dataflow
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.analysis.values.merges import resolve_merges
from hloscope.analysis.values.phi_graph import PhiGraph
from hloscope.analysis.values.slots import SlotTable
from hloscope.buffers.heap import minimum_bytes, reused_operands
from hloscope.errors import HloError, StaleAnalysisError
from hloscope.formats.text.parser import parse_module
from hloscope.reports.common.positions import find_position

CASES = Path(__file__).parent


def case(name):
    return parse_module((CASES / f"{name}.hlo").read_text())


def names(values):
    return sorted(position_text(value.defining_position) for value in values)


def key(value):
    return tuple(value.defining_position)


def use_text(use):
    index = str(list(use.operand_index)).translate(str.maketrans("[]", "{}", " "))
    return f"{use.instruction.name}:{use.operand_number}{index if use.operand_index else ''}"


@each_run(CASES)
def test_case(run):
    ranges = LiveRanges(run.module, **run.options) if run.subject == "ranges" else None
    flow = ranges.dataflow if ranges else Dataflow(run.module, **run.options)

    def at(word):
        return flow.values_at(*find_position(run.module, word))

    def made(word):
        return next(value for value in at(word) if names([value]) == [word])

    def reused(word):
        return [operand for result, operand in reused_operands(ranges) if result == made(word)]

    run.check(
        holds=lambda words: names(at(words[0])) == sorted(words[1:]),
        uses=lambda words: sorted(map(use_text, made(words[0]).uses)) == sorted(words[1:]),
        live_out=lambda words: names(v for v in flow.values if v.live_out) == sorted(words),
        phis=lambda words: names(v for v in flow.values if v.is_phi) == sorted(words),
        buffer=lambda words: names(ranges.aliasing.buffer_of(made(words[0]))) == sorted(words),
        sequence=lambda words: [each.name for each in ranges.sequence] == words,
        range=lambda words: ranges.range_of(made(words[0])) == tuple(map(int, words[1:])),
        reuses=lambda words: names(reused(words[0])) == words[1:],
        minimum_bytes=lambda words: minimum_bytes(ranges) == int(words[0]),
    )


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


@pytest.mark.parametrize("seed", range(25, 45))
def test_buffers_and_ranges_agree_with_the_slow_twin(seed):
    module = random_module(seed)
    module.is_scheduled = True
    ranges = LiveRanges(module)
    held = slow_values.value_sets(module, ssa=True)
    buffers = ranges.aliasing.buffers
    assert {frozenset(map(key, buffer)) for buffer in buffers} == slow_values.buffers(held)

    sequence, expected = slow_values.untrimmed_ranges(module, held)
    assert list(ranges.sequence) == sequence
    for buffer in buffers:
        turns = sorted(expected[key(value)] for value in buffer if key(value) in expected)
        trimmed = []
        for turn, (start, _) in enumerate(turns):
            needed = max(end for _, end in turns[: turn + 1])
            trimmed.append((start, min([needed, *(later for later, _ in turns[turn + 1 :])])))
        assert sorted(filter(None, map(ranges.range_of, buffer))) == sorted(trimmed)

    timed = [(v, bounds) for v in ranges.dataflow.values if (bounds := ranges.range_of(v))]
    for time in range(-1, len(sequence) + 2, 3):
        assert list(ranges.live_at(time)) == [v for v, (lo, hi) in timed if lo <= time <= hi]


def test_phi_rules_agree_with_the_slow_twin_on_any_graph():
    for seed in range(400):
        chance = random.Random(seed)
        first, count = chance.randint(1, 3), chance.randint(1, 9)
        # The first input is an earlier value, so that each phi reaches an ordinary one.
        inputs = [
            [chance.randrange(first + n)]
            + [chance.randrange(first, first + count) for _ in range(chance.randint(0, 2))]
            for n in range(count)
        ]
        expected = slow_values.simplify_phis({first + n: set(v) for n, v in enumerate(inputs)})
        assert PhiGraph(first, inputs).simplified() == list(expected.values()), seed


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


def test_deep_calls_and_fusions_do_not_recurse():
    depth = 1500
    lines = ["HloModule deep, is_scheduled=true"]
    lines += ["f0 { x = f32[4] parameter(0)\n i = s32[] constant(0)"]
    lines += ["ROOT y = f32[4] dynamic-update-slice(x, x, i) }"]
    for n in range(1, 2 * depth):
        how = "fusion(x), kind=kLoop, calls" if n <= depth else "call(x), to_apply"
        lines += [f"f{n} {{ x = f32[4] parameter(0)\n ROOT y = f32[4] {how}=f{n - 1} }}"]
    module = parse_module("\n".join(lines))
    ranges = LiveRanges(module)
    result = ranges.dataflow.value_at(module.entry.root)
    assert ranges.dataflow.value_at(module.entry.parameters[0]) in ranges.aliasing.buffer_of(result)
    assert len(ranges.sequence) == 2 * depth


def test_values_of_one_analysis_are_found_in_another():
    module = case("loop")
    ranges = LiveRanges(module)
    value = Dataflow(module).value_at(module.instruction("next"))
    assert ranges.range_of(value) == (10, 12)
    assert value in Aliasing(module).buffer_of(value).values
    plumbing = case("plumbing")
    cast = Dataflow(plumbing, bitcast_defines_value=True).value_at(plumbing.instruction("cast"))
    with pytest.raises(HloError, match="not a value of this dataflow"):
        Aliasing(plumbing).buffer_of(cast)
    with pytest.raises(HloError, match="not in the module"):
        ranges.range_of(cast)


def test_analyses_build_only_on_what_fits():
    module = case("loop")
    aliasing = Aliasing(module, dataflow=Dataflow(module, ssa=True))
    assert LiveRanges(module, aliasing=aliasing).dataflow is aliasing.dataflow
    with pytest.raises(HloError, match="ssa=True"):
        Aliasing(module, dataflow=Dataflow(module))
    with pytest.raises(HloError, match="has the rules 'sound'"):
        LiveRanges(module, rules="xla", aliasing=aliasing)
    with pytest.raises(HloError, match="not of this module"):
        LiveRanges(module.clone(), aliasing=aliasing)


def test_questions_without_an_answer_are_refused():
    module = case("loop")
    with pytest.raises(HloError, match="use values_at"):
        Dataflow(module).value_at(module.instruction("i"))
    with pytest.raises(HloError, match="has no index"):
        Dataflow(module).values_at(module.instruction("loop"), (2,))
    with pytest.raises(HloError, match="no schedule"):
        LiveRanges(case("plumbing"))
    threaded = case("async_chain")
    with pytest.raises(HloError, match="thread 'side'"):
        Dataflow(threaded, threads=["main"]).values_at(threaded.instruction("x"))


def test_shapes_that_disagree_are_refused_unless_xla_answers():
    text = "ENTRY e {{ a = f32[] parameter(0)\n ROOT t = (f32[], f32[]) {}(a) }}"
    with pytest.raises(HloError, match="has 1 operand but the shape"):
        Dataflow(parse_module(text.format("tuple")))
    module = parse_module(text.format("bitcast"))
    assert names(Dataflow(module).values_at(module.entry.root)) == ["a"]


def test_an_edit_makes_every_answer_stale():
    module = case("loop")
    ranges = LiveRanges(module)
    value = ranges.dataflow.values[0]
    module.instruction("next").rename("renamed")
    for question in (
        lambda: ranges.dataflow.values,
        lambda: value.uses,
        lambda: value.positions,
        lambda: ranges.aliasing.buffers,
        lambda: ranges.range_of(value),
        lambda: ranges.live_at(0),
    ):
        with pytest.raises(StaleAnalysisError):
            question()


def test_a_backend_hint_overrides_the_general_rules():
    ranges = LiveRanges(case("reuse"))
    opinions = {"flipped": True, "doubled": False}
    sharing = BufferSharing(ranges.aliasing, lambda operand, user, index: opinions.get(user.name))
    pairs = reused_operands(ranges, sharing)
    assert names(result for result, _ in pairs) == ["flipped", "fused"]


def test_a_finished_analysis_is_freed_without_the_collector():
    module = random_module(3)
    module.is_scheduled = True
    gc.collect()
    assert any(value.uses for value in LiveRanges(module).dataflow.values)
    assert gc.collect() == 0
