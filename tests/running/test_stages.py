import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hloscope
from hloscope import HloError, HloWarning, edits, patterns
from hloscope.jax import first_difference, first_non_finite, run

TABLE = np.arange(600, dtype=np.float32).reshape(20, 30)  # large enough for JAX to pass it in
X, Y = np.ones((20, 30), np.float32), np.full((20, 30), 2, np.float32)

STAGES = {
    "traced": lambda function, *arrays: jax.jit(function).trace(*arrays),
    "lowered": lambda function, *arrays: jax.jit(function).lower(*arrays),
    "compiled": lambda function, *arrays: jax.jit(function).lower(*arrays).compile(),
}


@pytest.fixture(params=STAGES)
def stage(request):
    return STAGES[request.param]


def test_a_stage_takes_the_arguments_of_its_function_or_those_that_it_uses(stage):
    staged = stage(lambda unused, y: y + TABLE, X, Y)
    assert_array_equal(run(staged, X, Y), Y + TABLE)
    assert_array_equal(run(staged, Y), Y + TABLE)


@patterns.rule("subtract(x, y)")
def swap(b, x, y):
    return b.subtract(y, x)


def test_a_loaded_module_takes_the_arguments_of_its_function_or_its_own(stage):
    module = hloscope.load(stage(lambda x, unused, y: x - y, X, TABLE, Y))
    assert_array_equal(run(module, X, TABLE, Y), X - Y)
    edited = module.clone()
    patterns.rewrite(edited, swap, once=True)
    assert_array_equal(run(edited, X, TABLE, Y), Y - X)
    assert_array_equal(run(edited, X, Y), Y - X)
    assert first_difference(module, edited, X, TABLE, Y).opcode == "subtract"
    assert first_non_finite(edited, X, X * np.nan, Y) is None


def test_a_loaded_module_gets_its_constants_and_is_not_changed(stage):
    staged = stage(lambda unused, y: y + TABLE, 0, Y)
    module = hloscope.load(staged)
    text, constants = hloscope.dumps(module), [TABLE] * (module.entry.parameter_count - 1)
    assert_array_equal(run(module, 0, Y), Y + TABLE)
    assert first_difference(staged, module, 0, Y) is None
    assert hloscope.dumps(module) == text
    if constants:  # which JAX passes from 0.12 on
        with pytest.warns(HloWarning, match="fit both"):
            assert_array_equal(run(module, *constants, Y), Y + TABLE)


def test_a_module_takes_only_its_own_arguments_once_its_parameters_are_edited():
    module = hloscope.load(jax.jit(lambda unused, x: -x).lower(X, Y))
    added = edits.add_parameter(module.entry, module.entry.root.shape)
    module.entry.root = hloscope.Builder(module.entry).add(module.entry.root, added)
    assert_array_equal(run(module, X, TABLE), TABLE - X)


def test_a_pickle_forgets_the_function_and_the_error_names_the_parameters(stage):
    module = pickle.loads(pickle.dumps(hloscope.load(stage(lambda unused, y: -y, X, Y))))
    with pytest.raises(HloError, match=r"\(f32\[20,30\] %y[.\d]*\), but .* keep_unused=True"):
        run(module, X, Y)


def test_a_large_mask_is_no_input():
    mask = np.where(TABLE % 2, 0, -np.inf).astype(np.float32)
    assert first_non_finite(jax.jit(lambda x: jnp.exp(x + mask)).lower(X), X) is None


def test_each_side_has_its_own_constants():
    other = TABLE.copy()
    other[3, 4] = -1
    first, second = jax.jit(lambda x: x + TABLE), jax.jit(lambda x: x + other)
    found = first_difference(first.lower(X), second.lower(X), X)
    assert (found.opcode, found.index) == ("add", (3, 4))


def test_functions_of_different_arguments_are_not_taken_for_the_same():
    first, second = jax.jit(lambda x, y: x + 1), jax.jit(lambda x, y: y + 1)
    with pytest.raises(HloError, match="keep_unused=True"):
        first_difference(first.lower(X, Y), second.lower(X, Y), X)
