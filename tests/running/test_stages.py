import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hloscope import HloError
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
