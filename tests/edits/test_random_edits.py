import random

import pytest
from support.built_programs import program, same_arrays
from support.programs import run_checked, seeds
from support.signature_edits import EDITS, SECRET, edit_at_random

import hloscope.jax
from hloscope import dumps, loads, passes, verify


def edited(seed):
    module, arguments, expected = program(seed)
    module.is_scheduled = seed % 3 == 0
    made = edit_at_random(module, random.Random(seed), 20)
    secrets = [SECRET] * (module.entry.parameter_count - len(arguments))
    return module, [*arguments, *secrets], expected, made


@pytest.mark.parametrize("seed", seeds(10))
def test_a_program_computes_the_same_after_random_edits(seed):
    module, arguments, expected, _ = edited(seed)
    verify(module, semantics=True)
    assert same_arrays(hloscope.jax.run(loads(dumps(module)), *arguments), expected)


@pytest.mark.parametrize("seed", seeds(6))
def test_a_program_computes_the_same_after_merging_and_hoisting(seed):
    module, arguments, expected = program(seed)
    run_checked(passes.merge_common_subexpressions, module)
    run_checked(passes.hoist_loop_invariants, module)
    verify(module, semantics=True)
    assert same_arrays(hloscope.jax.run(module, *arguments), expected)


def test_every_kind_of_edit_is_made():
    made = {name for seed in range(10) for name in edited(seed)[3]}
    assert made == {edit.__name__ for edit in EDITS}
