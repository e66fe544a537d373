"""Which checkpoint is suggested, and that none is where the program has the right one."""

import jax
import jax.numpy as jnp
import pytest

import hloscope
from benchmarks.predictions.case import compiled
from benchmarks.predictions.outcome import cases


def suggested(program):
    return [each for each in hloscope.memory(program).savings if each.kind == "rematerialize"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("scanned_mlp", {}),
        ("linen_lstm", {}),  # Its scan also stacks its results, which no checkpoint frees.
        ("equinox_flow", {"in_scan": True}),  # One trip recomputes several layers together.
        ("nnx_scan_with_dropout", {}),
    ],
)
def test_a_checkpointed_scan_gets_no_second_checkpoint(name, options):
    assert suggested(compiled(cases()[name].build(True, **options), jax.devices())) == []


def scanned(wrap):
    def layer(x, weights):
        return x + jnp.tanh(jnp.sin(x @ weights[0]) @ weights[1]), None

    def loss(params, x):
        return (jax.lax.scan(wrap(layer), x, params)[0] ** 2).sum()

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


def test_a_policy_that_keeps_much_is_named():
    policy = jax.checkpoint_policies.dots_saveable
    (saving,) = suggested(scanned(lambda layer: jax.checkpoint(layer, policy=policy)))
    assert "with no policy" in saving.message


def test_the_advice_is_in_the_words_of_the_library():
    (saving,) = suggested(compiled(cases()["linen_lstm"].build(False), jax.devices()))
    assert "nn.remat" in saving.message
    assert "OptimizedLSTMCell.__call__" in saving.message
