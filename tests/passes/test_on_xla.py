"""Real XLA computes the same results before and after. HLOSCOPE_PROGRAMS says for how many."""

import pytest
from support.programs import PASSES, arguments, program, results_of_each, seeds, spoil

from hloscope import Liveness, Position, passes


@pytest.mark.parametrize("seed", seeds(12))
def test_passes_and_garbage_in_dead_positions_change_no_result(seed):
    original = program(seed)
    variants = {}
    for run in PASSES:
        module = original.clone()
        if run is passes.remove_domains:
            passes.isolate_domains(module)
        if run(module):
            variants[run.__name__] = module
    variants["garbage"] = spoiled = original.clone()
    spoil(spoiled, Liveness(spoiled).dead_positions())
    expected, *found = results_of_each([original, *variants.values()], arguments(original, seed))
    assert dict(zip(variants, found, strict=True)) == dict.fromkeys(variants, expected)


def test_garbage_in_a_live_position_is_noticed():
    original, spoiled = program(0), program(0)
    root = spoiled.entry.root
    spoil(spoiled, [Position(root, index) for index in root.shape.indices])
    expected, found = results_of_each([original, spoiled], arguments(original, 0))
    assert found != expected
