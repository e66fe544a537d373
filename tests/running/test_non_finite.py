"""Each expected line is the one that ends in `# here`, and each iteration is found with NumPy."""

import inspect
import math
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import hloscope
from hloscope import HloError
from hloscope.jax import first_non_finite
from hloscope.jax.running import Program

X = np.float32([1, -2, 3, -4])
QUICKLY = {"xla_backend_optimization_level": 0}


def search(function, *arrays, **options):
    lowered = jax.jit(function).lower(*arrays)
    return first_non_finite(lowered, *arrays, compiler_options=QUICKLY, **options)


def here(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(n for n, line in enumerate(lines) if line.rstrip().endswith("# here"))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_finding_names_the_line_the_element_and_the_operand(is_compiled):
    def f(x):
        y = x + 1
        z = jnp.log(y)  # here
        return (z * 2).sum()

    lowered = jax.jit(f).lower(X)
    module = hloscope.load(lowered.compile() if is_compiled else lowered)
    text = hloscope.dumps(module)
    found = first_non_finite(module, X)
    assert module.instruction(found.instruction).opcode == found.opcode == "log"
    assert (found.source.file, found.source.line) == (__file__, here(f))
    assert (found.index, found.count, found.cause, found.notes) == ((1,), 2, "computed", ())
    assert math.isnan(found.value)
    assert found.reaches_result
    assert [(each.value, each.least, each.greatest) for each in found.operands] == [(-1, -3, 4)]
    assert [each.opcode for each in found.path] == ["fusion"] * is_compiled
    assert str(pickle.loads(pickle.dumps(found))) == str(found)
    assert f"{__file__}:{here(f)}: %{found.instruction}[1] is nan" in str(found)
    assert hloscope.dumps(module) == text


def attention(q, mask):
    scores = jnp.where(mask, q @ q.T, -jnp.inf)
    return jax.nn.softmax(scores) @ q  # here


def test_a_mask_is_no_finding_until_it_covers_a_whole_row():
    q, mask = np.arange(6, dtype=np.float32).reshape(3, 2) / 6, np.tril(np.ones((3, 3), bool))
    assert search(attention, q, mask) is None
    assert search(attention, q, mask, strict=True).cause == "constant"
    mask[1] = False
    found = search(attention, q, mask)
    assert (found.opcode, found.index, found.source.line) == ("subtract", (1, 0), here(attention))
    assert [each.value for each in found.operands] == [-np.inf, -np.inf]


def test_a_mask_in_the_result_is_named_if_nothing_else_explains_it():
    found = search(lambda x: jnp.where(x > 0, x, -jnp.inf), X)
    assert (found.opcode, found.index, found.cause) == ("select", (1,), "constant")


def test_a_mask_that_is_an_argument_hides_no_nan():
    def f(bias, x):
        return jax.nn.softmax(bias + jnp.sqrt(x)), bias

    assert search(f, np.float32([-np.inf, -np.inf, 0, 0]), X).opcode == "sqrt"


def test_a_discarded_nan_does_not_hide_the_one_in_the_result():
    def f(x):
        mixed = jnp.log(x) + jnp.sqrt(2 - x)
        return jnp.where(x > 0, mixed, 0).sum()

    found = search(f, X)
    assert (found.opcode, found.index, found.reaches_result) == ("sqrt", (2,), True)
    found = search(f, X, strict=True)
    assert (found.opcode, found.index, found.reaches_result) == ("log", (1,), False)


def test_a_constant_that_stands_in_for_a_nan_is_not_its_origin():
    def f(x):
        logs = jnp.log(x)
        return jnp.where(jnp.isnan(logs).any(), jnp.nan, x)

    assert search(f, X).opcode == "log"
    assert search(lambda x: jnp.take(x, jnp.array([0, 9])), X).index == (1,)


def test_an_overflow_is_the_origin_of_the_nan_that_it_leads_to():
    found = search(lambda x: jnp.exp(x * 40) / jnp.exp(x * 40).sum(), X)
    assert (found.opcode, found.index, found.value) == ("exponential", (2,), np.inf)


# Each keeps the NaN at [2, 1] and drops the earlier one at [0, 0], or so NumPy must agree.
@pytest.mark.parametrize(
    "f",
    [
        lambda np, x: x.T[1:],
        lambda np, x: x.sum(axis=0)[1],
        lambda np, x: (x @ np.ones((2, 4), "f"))[2],
        lambda np, x: (np.ones((4, 3), "f") @ x)[:, 1],
        lambda np, x: np.einsum("ab,cb->bca", x, np.ones((4, 2), "f"))[1],
        lambda np, x: x[np.array([2, 1])],
        lambda np, x: np.sort(x, axis=0)[:, 1],
        lambda np, x: np.cumsum(x, axis=1)[1:],
        lambda np, x: np.concatenate([x, x])[::-1].ravel()[:2],
    ],
)
def test_elements_are_followed_one_by_one(f):
    x = np.float32([[-1, 1], [1, 1], [1, -1]])
    for index, reaches in (((0, 0), False), ((2, 1), True)):
        alone = np.ones_like(x)
        alone[index] = np.nan
        assert np.isnan(f(np, alone)).any() == reaches
    assert search(lambda x: f(jnp, jnp.log(x)), x).index == (2, 1)


def test_a_nan_that_is_overwritten_or_held_at_a_barrier():
    def f(x):
        logs, _ = lax.optimization_barrier((jnp.log(x), x))
        return logs.at[jnp.array([0, 1])].set(0.0)

    assert search(f, X).index == (3,)


def test_a_long_program_with_few_values_that_are_not_finite():
    def f(x):
        for _ in range(30):
            x = jnp.sin(x) * 1.5
        return jnp.where(x[0] > 0, jnp.sqrt(x), jnp.log(-x))  # here

    found = search(f, -X)
    assert (found.opcode, found.index, found.source.line) == ("log", (1,), here(f))
    found = search(f, abs(X[:3]))
    assert (found.opcode, found.index, found.reaches_result) == ("log", (0,), False)


def test_an_input_is_named_as_one():
    text = """ENTRY main {
      a = s32[] parameter(0)
      p = (f32[], (token[], f32[2])) parameter(1)
      q = (token[], f32[2]) get-tuple-element(p), index=1
      x = f32[2] get-tuple-element(q), index=1
      ROOT y = f32[2] negate(x)
    }"""
    found = first_non_finite(text, 0, (1.0, (None, [1.0, np.inf])))
    assert (found.instruction, found.tuple_index, found.index) == ("p", (1, 1), (1,))
    assert (found.cause, found.value, found.reaches_result) == ("input", np.inf, True)
    assert str(found).startswith("%p{1,1}[1] is inf in the input")


def test_the_iteration_of_an_overflow_in_a_long_loop():
    def f(x):
        return lax.scan(lambda c, _: (c * 1.01, c), x, length=10_000)  # here

    state, expected = X, -1
    with np.errstate(over="ignore"):
        while np.isfinite(state).all():
            state, expected = state * np.float32(1.01), expected + 1
    found = search(f, X)
    assert (found.iterations, found.index, found.value) == ((expected,), (3,), -np.inf)
    assert found.source.line == here(f)


def test_nested_loops_and_the_branch_taken_although_the_result_is_finite():
    def f(table):
        def inner(i, j):
            x = table[i, j]
            return lax.cond(x < -5, jnp.log, lambda x: jnp.sqrt(x), x)  # here

        return lax.fori_loop(
            0, 4, lambda i, c: lax.fori_loop(0, i + 2, lambda j, _: inner(i, j), c), 0.0
        )

    table = np.ones((4, 5), np.float32)
    table[0, 4] = table[2, 1] = -1  # the loops never reach the first
    table[3, 0] = -9
    found = search(f, table)
    assert (found.opcode, found.iterations, found.reaches_result) == ("sqrt", (2, 1), False)
    assert found.source.line == here(f)
    kinds = [each.opcode for each in found.path if each.opcode != "call"]
    assert kinds == ["while", "while", "conditional"]
    assert "iteration 2 of" in str(found)


def test_a_loops_condition_is_searched():
    found = search(lambda x: lax.while_loop(lambda c: jnp.sqrt(c) >= 0, lambda c: c - 1, x), X[2])
    assert (found.opcode, found.iterations, found.operands[0].value) == ("sqrt", (4,), -1)


def test_the_call_that_made_it_is_told_from_another_of_the_same_function():
    def f(x):
        log = jax.jit(lambda x: jnp.log(x))
        first = log(abs(x))
        return first + log(x)  # here

    assert search(f, X).path[0].source.line == here(f)


@pytest.mark.parametrize("kind", ["float16", "float8_e4m3fn", "float8_e5m2"])
def test_a_conversion_that_overflows(kind):
    found = search(lambda x: (x.astype(kind) * 2).astype("f"), np.float32([1, 1e6]))
    assert (found.opcode, found.index, found.operands[0].value) == ("convert", (1,), 1e6)


@pytest.mark.parametrize("kind", ["bfloat16", "complex64"])
def test_other_types(kind):
    found = search(lambda x: abs(x * x + x), np.float32([1, 1e30]).astype(kind))
    assert (found.opcode, found.index) == ("multiply", (1,))


def test_a_type_without_a_zero():
    found = search(lambda x: x.astype("float8_e8m0fnu").astype("f"), X)
    assert (found.opcode, found.index) == ("convert", (1,))


def test_one_result_of_a_kernel():
    found = search(jnp.linalg.cholesky, -np.eye(2, dtype=np.float32))
    assert found.reaches_result
    assert math.isnan(found.value)


def test_what_xla_optimizes_away_does_not_reach_the_result():
    f = jax.jit(lambda x: jnp.log(jnp.exp(x * 40)))
    found = search(f, X)
    assert (found.opcode, found.reaches_result) == ("exponential", not np.isfinite(f(X)).all())


def test_it_says_when_watching_makes_the_nan_go_away(monkeypatch):
    monkeypatch.setattr(Program, "results", lambda *_: [np.float32([0, 0, np.nan, 0])])
    found = search(lambda x: jnp.sin(x) + 1, X)
    assert (found.opcode, found.index) == ("add", (2,))
    assert "With its values watched, the module's result is finite" in str(found)


def test_integers_are_always_finite_and_random_numbers_are_refused():
    assert search(lambda n: n // 0, np.int32(1)) is None
    with pytest.raises(HloError, match="other values in each run"):
        search(lambda x: lax.rng_uniform(x, x + 1, (2,)), X[0])


def test_a_nan_in_a_table_is_blamed_on_the_table():
    table, x = np.float32([1, np.nan, 3]), np.ones(3, np.float32)
    lowered = jax.jit(lambda x: jnp.where(x > 0, x + table[::-1], 0)).lower(x)
    found = first_non_finite(lowered, x)
    assert (found.opcode, found.cause, found.index) == ("constant", "constant", (1,))
    assert found.reaches_result


@pytest.mark.parametrize("kind", [np.float32, jnp.bfloat16])
def test_a_nan_that_stands_by_counts_once_it_is_chosen(kind):
    x = np.array([1, 2], kind)
    lowered = jax.jit(lambda x: jnp.where(x > 0, x, jnp.nan)).lower(x)
    assert first_non_finite(lowered, x) is None
    found = first_non_finite(lowered, np.array([1, -2], kind))
    assert (found.opcode, found.index) == ("select", (1,))


def test_a_buffer_of_nans_counts_only_where_it_is_not_filled():
    def filled(x, count):
        return lax.fori_loop(0, count, lambda i, out: out.at[i].set(x[i]), jnp.full(3, jnp.nan))

    x = np.ones(3, np.float32)
    lowered = jax.jit(filled).lower(x, 3)
    assert first_non_finite(lowered, x, 3) is None
    assert first_non_finite(lowered, x, 2).cause == "constant"
