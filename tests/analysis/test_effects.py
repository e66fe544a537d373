import pytest
from support.call_shapes import ladder
from support.random_modules import random_module

from hloscope.analysis.effects import SideEffects


def has_effect(instruction):
    if instruction.opcode == "async-done":
        return has_effect(instruction.operands[0])
    inside = (each for callee in instruction.called_computations for each in callee.instructions)
    return instruction.has_side_effect or any(map(has_effect, inside))


@pytest.mark.parametrize("seed", range(30))
def test_agrees_with_expanding_the_call_tree(seed):
    module = random_module(seed)
    effects = SideEffects(module)
    for computation in module.computations:
        expected = [has_effect(each) for each in computation.instructions]
        assert [effects.has_side_effect(each) for each in computation.instructions] == expected
        assert effects.has_side_effect(computation) == any(expected)


def test_an_effect_at_the_foot_of_a_ladder():
    module = ladder(100)
    assert not SideEffects(module).has_side_effect(module.entry)
    state = module.computations[0].add(
        "rng-get-and-update-state", "u64[2]", attributes={"delta": "1"}
    )
    effects = SideEffects(module)
    assert effects.instructions == (state,)
    assert effects.nearest_effect(module.entry.root) is state
