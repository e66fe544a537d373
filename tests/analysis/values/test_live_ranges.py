"""Aliasing and live ranges: their slow twins, and how they build on the dataflow."""

import gc

import pytest
from support import slow_values
from support.random_modules import random_module
from support.value_cases import case, key

from hloscope.analysis.values.aliasing import Aliasing
from hloscope.analysis.values.dataflow import Dataflow
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.errors import HloError, StaleAnalysisError
from hloscope.formats.text.parser import parse_module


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
    forwarding = case("forwarding")
    cast = Dataflow(forwarding, bitcast_defines_value=True).value_at(forwarding.instruction("cast"))
    with pytest.raises(HloError, match="not a value of this dataflow"):
        Aliasing(forwarding).buffer_of(cast)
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


def test_a_finished_analysis_is_freed_without_the_collector():
    module = random_module(3)
    module.is_scheduled = True
    while gc.collect():  # Freeing what earlier tests left can leave more.
        pass
    assert any(value.uses for value in LiveRanges(module).dataflow.values)
    assert gc.collect() == 0


def test_a_module_without_a_schedule_is_refused():
    with pytest.raises(HloError, match="no schedule"):
        LiveRanges(case("forwarding"))
