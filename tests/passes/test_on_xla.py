"""Real XLA computes the same results before and after. HLOSCOPE_PROGRAMS sets how many programs."""

import pytest
from support.programs import PASSES, arguments, program, results, seeds, spoil

from hloscope import passes
from hloscope.analysis.liveness import Liveness
from hloscope.analysis.position import Position


@pytest.mark.parametrize("seed", seeds(6))
def test_passes_and_garbage_in_dead_positions_change_no_result(seed):
    original = program(seed)
    inputs = arguments(original, seed)
    expected = results(original, inputs)
    for run in PASSES:
        module = original.clone()
        if run is passes.remove_domains:
            passes.isolate_domains(module)
        if run(module):
            assert results(module, inputs) == expected, run.__name__
    if spoil(original, Liveness(original).dead_positions()):
        assert results(original, inputs) == expected, "garbage"


def test_garbage_in_a_live_position_is_noticed():
    module = program(0)
    inputs = arguments(module, 0)
    expected = results(module, inputs)
    root = module.entry.root
    spoil(module, [Position(root, index) for index in root.shape.indices])
    assert results(module, inputs) != expected
