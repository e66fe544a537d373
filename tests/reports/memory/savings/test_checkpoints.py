"""Which checkpoint is suggested, and that none is where the program has the right one."""

import jax
import jax.numpy as jnp
import pytest
from support.flax_nnx import case_named, import_nnx

import hloscope
from benchmarks.predictions.case import array, compiled


def suggested(program):
    return [each for each in hloscope.memory(program).savings if each.kind == "rematerialize"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("scanned_mlp", {}),
        ("scanned_in_bf16", {}),  # JAX 0.10 widens its stacks between the loops.
        ("equinox_flow", {"in_scan": True}),  # One trip recomputes several layers together.
        ("nnx_scan_with_dropout", {}),
    ],
)
def test_a_checkpointed_scan_gets_no_second_checkpoint(name, options):
    assert suggested(compiled(case_named(name).build(True, **options), jax.devices())) == []


def scanned(wrap, unroll=1):
    def layer(x, weights):
        return x + jnp.tanh(jnp.sin(x @ weights[0]) @ weights[1]), None

    def loss(params, x):
        return (jax.lax.scan(wrap(layer), x, params, unroll=unroll)[0] ** 2).sum()

    shapes = [
        jax.ShapeDtypeStruct(s, "float32") for s in [(8, 64, 1024), (8, 1024, 64), (8, 4096, 64)]
    ]
    return jax.jit(jax.grad(loss)).lower(shapes[:2], shapes[2]).compile()


def test_a_carry_as_long_as_the_scan_is_not_taken_for_a_stack():
    before, after = scanned(lambda layer: layer), scanned(jax.checkpoint)
    (saving,) = suggested(before)
    assert "around its body, layer. That leaves 64.0 MiB of carries" in saving.message
    old, new = hloscope.memory(before).peak_bytes, hloscope.memory(after).peak_bytes
    assert abs(saving.bytes - (old - new)) < old / 10


def test_the_carries_of_an_unrolled_trip_are_kept():
    assert suggested(scanned(jax.checkpoint, unroll=2)) == []


def test_what_an_inner_loop_computes_is_a_carry():
    def loss(rate, x):
        def inner(x, _):
            return jax.lax.fori_loop(0, 4, lambda _, x: jnp.sin(rate * x), x), None

        return jax.lax.scan(inner, x, length=10)[0].sum()

    x = jax.ShapeDtypeStruct((1024, 1024), "float32")
    (saving,) = suggested(jax.jit(jax.grad(loss)).lower(x, x).compile())
    assert "leaves 40.0 MiB of carries" in saving.message


def test_a_policy_that_keeps_much_is_named():
    policy = jax.checkpoint_policies.dots_saveable
    (saving,) = suggested(scanned(lambda layer: jax.checkpoint(layer, policy=policy)))
    assert "with no policy" in saving.message


def test_two_arrays_from_one_line_are_not_taken_for_a_loop():
    nnx = import_nnx()

    def build(rngs):
        attention = nnx.MultiHeadAttention(8, 512, decode=False, rngs=rngs)
        layers = nnx.Linear(512, 8192, rngs=rngs), nnx.gelu, nnx.Linear(8192, 512, rngs=rngs)
        return nnx.Sequential(attention, *layers)

    graph, params = nnx.split(nnx.eval_shape(lambda: build(nnx.Rngs(0))))
    slope = jax.grad(lambda params, x: (nnx.merge(graph, params)(x) ** 2).mean())
    x = jax.ShapeDtypeStruct((16, 1024, 512), "float32")
    assert suggested(jax.jit(slope).lower(params, x).compile()) == []


def test_the_advice_is_in_the_words_of_the_library():
    (saving,) = suggested(compiled(case_named("linen_lstm").build(False), jax.devices()))
    assert "nn.remat" in saving.message
    assert "OptimizedLSTMCell.__call__" in saving.message


LIBRARY = """
def block(x, w):
    return x + (jnp.tanh(x @ w[0]) * (x @ w[1])) @ w[2].T

class Block:
    def __call__(self, x, w):
        return block(jnp.tanh(x @ w[0]) @ w[1].T, w)

class Model:
    def __init__(self, layer):
        self.layer = layer

    def __call__(self, x, weights):
        for w in weights:
            x = self.layer(x, w)
        for _ in range(3):  # a head whose arrays are as many as a shorter loop's
            x = jnp.tanh(x @ weights[0][0]) @ weights[0][1].T
        return x

def run(x, weights):
    for w in weights:
        x = block(x, w)
    return x
"""
library = {"jax": jax, "jnp": jnp}
exec(compile(LIBRARY, "/env/site-packages/zoo/models.py", "exec"), library)
WEIGHTS, BATCH = (array(64, 512),) * 3, array(16384, 64)


def gradient(model, weights=(WEIGHTS,) * 4):
    def loss(weights, x):
        return jax.nn.logsumexp(model(x, weights), -1).sum()

    return jax.jit(jax.grad(loss)).lower(weights, BATCH).compile()


@pytest.mark.parametrize("own", [(), "zoo"])
def test_a_function_that_only_leads_to_the_loop_is_not_named(own):
    (saving,) = suggested(hloscope.load(gradient(library["Model"](library["Block"]())), own=own))
    assert saving.message.startswith("Block.__call__")


def test_a_loop_in_a_librarys_plain_functions_is_said_to_be_unknown():
    (saving,) = suggested(gradient(library["run"]))
    assert saving.message.startswith("Something that loss, in")
    assert "does not show which function has the loop" in saving.message


def test_on_a_cpu_the_scan_is_the_advice():
    def model(x, weights):
        for w in weights:
            x = library["Block"]()(x, w)
        return x

    def in_scan(x, weights):
        body = jax.checkpoint(lambda x, w: (library["Block"]()(x, w), None))
        return jax.lax.scan(body, x, weights)[0]

    new = hloscope.memory(gradient(in_scan, (array(8, 64, 512),) * 3))
    for wrap in (lambda model: model, jax.checkpoint):
        before = gradient(wrap(model), (WEIGHTS,) * 8)
        (saving,), old = suggested(before), hloscope.memory(before).peak_bytes
        assert ("despite a checkpoint" in saving.message) == (wrap is jax.checkpoint)
        assert "alone saves little: make the loop" in saving.message
        assert "Put" not in saving.message
        assert abs(old - saving.bytes - new.peak_bytes) < old / 5
    assert (
        hloscope.check(before).of_kind("useless-checkpoint")[0].advice.startswith("Run the layers")
    )
