"""Why compiling is slow: the counts by line, the repeats and the folds."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support.samples import EXAMPLE, hloscope_command

import hloscope

X = jnp.ones((8, 8))


def compiling(function, *arguments):
    return hloscope.cost(jax.jit(function).lower(*arguments)).compiling


def layer(x, w):
    y = jnp.tanh(x @ w)
    return y / jnp.sqrt((y * y).sum(-1, keepdims=True))


def unrolled(x, weights, layer=layer):
    x = jnp.sin(x)
    for w in weights:
        x = layer(x, w)
    return x.sum()


def scanned(x, weights):
    return lax.scan(lambda x, w: (layer(x, w), None), jnp.sin(x), weights)[0].sum()


LOOP_BODY = inspect.getsourcelines(unrolled)[1] + 3


@pytest.mark.parametrize("transform", [lambda f: f, jax.grad], ids=["plain", "gradient"])
def test_a_python_loop_is_found_and_a_scan_spares_what_is_promised(transform):
    found = compiling(transform(unrolled), X, [X] * 40)
    (repeat,) = found.repeats
    assert (repeat.times, repeat.called_from.line) == (40, LOOP_BODY)
    assert {each.function for each in repeat.sources} == {"layer"}
    assert found.by_function[0].name == "layer"
    longer = compiling(transform(unrolled), X, [X] * 80)
    assert repeat.spared == pytest.approx(longer.instructions - found.instructions, rel=0.15)
    assert compiling(transform(scanned), X, jnp.stack([X] * 40)).repeats == ()


def test_calls_of_a_jitted_function_count_as_inlined():
    lowered = jax.jit(lambda x, ws: unrolled(x, ws, jax.jit(layer))).lower(X, [X] * 40)
    found = hloscope.cost(lowered).compiling
    assert found.instructions > 4 * hloscope.load(lowered).instruction_count
    assert sum(each.instructions for each in found.by_source) == found.instructions
    assert [(each.times, each.sources[0].line) for each in found.repeats] == [(40, LOOP_BODY)]


def test_the_frameworks_own_repeats_are_not_the_users():
    traced = jax.jit(lambda key: jax.random.normal(key, (8,))).trace(jax.random.key(0))
    assert hloscope.cost(traced.lower(lowering_platforms=("cuda",))).compiling.repeats == ()


BIG = jnp.ones((1100, 1000))
TABLE = np.arange(BIG.size, dtype="float32").reshape(BIG.shape)


def pooled(x):
    return lax.reduce_window(x, 0.0, lax.add, (3, 3), (1, 1), "SAME")


@pytest.mark.parametrize(
    ("function", "opcodes"),
    [
        (lambda x: pooled(x) / pooled(jnp.ones_like(x)), ["reduce-window"]),
        (lambda x: jax.jit(pooled)(x) / jax.jit(pooled)(jnp.ones_like(x)), ["reduce-window"]),
        (lambda x: x + jnp.sort(lax.optimization_barrier(jnp.asarray(TABLE))), []),
        (lambda x: x + TABLE, []),
        (lambda x: x * jnp.tril(jnp.ones_like(x)) + jnp.ones_like(x).sum(0), []),
        (lambda x: x + jax.random.normal(jax.random.key(0), x.shape), []),
        (lambda x: x + jnp.zeros_like(x).at[0].set(1), []),
    ],
)
def test_folds(function, opcodes):
    folds = compiling(function, BIG).folds
    assert [each.opcode for each in folds if each.opcode == folds[0].opcode] == opcodes


def test_xla_really_folds_what_is_listed():
    for hide, is_folded in ((lambda t: t, True), (lax.optimization_barrier, False)):
        averaged = jax.jit(lambda x, hide=hide: x / pooled(hide(jnp.ones_like(x))))
        lowered = averaged.lower(jnp.ones((360, 360)))
        assert bool(hloscope.cost(lowered).compiling.folds) == is_folded
        assert (" reduce-window(" not in lowered.compile().as_text()) == is_folded


def test_nothing_too_large_for_xla_is_listed():
    text = "ENTRY e {{ c = f32[{0}] constant({{...}}) ROOT s = f32[{0}] sine(c) }}"
    counts = [len(hloscope.cost(text.format(n)).compiling.folds) for n in (999, 45 * 10**6, 10**8)]
    assert counts == [0, 1, 0]


def test_the_command(tmp_path):
    result = hloscope_command("cost", EXAMPLE, "--compile", "--by", "function")
    assert "at before_optimizations" in result.stderr
    assert "No code is repeated much" in result.stdout
    assert hloscope_command("cost", EXAMPLE, "--compile", "--by", "type").exit_code == 2

    def slow(x, weights):
        return unrolled(x, weights) + pooled(jnp.ones_like(BIG))[0, 0]

    hloscope.save(hloscope.load(jax.jit(slow).lower(X, [X] * 200)), tmp_path / "slow.hlo")
    assert "--compile shows it" in hloscope_command("cost", tmp_path / "slow.hlo").stdout
    text = hloscope_command("cost", tmp_path / "slow.hlo", "--compile").stdout
    assert "jax.lax.scan" in text
    assert "optimization_barrier" in text


def test_one_call_of_a_long_formula_is_no_repeat():
    assert compiling(jax.scipy.special.betainc, X, X, X).repeats == ()


def test_alike_operations_on_one_line_are_one_trip():
    def polynomial(x):
        for _ in range(50):
            x = jnp.sin(x * x * x + x + x)
        return x

    assert [each.times for each in compiling(polynomial, X).repeats] == [50]


def test_a_large_constant_is_listed_since_lowering_may_have_folded_work_into_it():
    text = """ENTRY e { c = f32[1000,1000] constant({...}) x = f32[1000,1000] parameter(0)
      ROOT s = f32[1000,1000] add(x, c), metadata={source_file="m.py" source_line=3} }"""
    (constant,) = hloscope.cost(text).compiling.constants
    assert (constant.name, constant.bytes, str(constant.sources[0])) == ("c", 4_000_000, "m.py:3")
    shown = hloscope_command("cost", "-", "--compile", stdin=text).stdout
    assert "Large constants" in shown
    assert "no large work" not in shown
