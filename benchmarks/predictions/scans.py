"""Programs whose scans stack much for the backward pass."""

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp

from benchmarks.predictions import models
from benchmarks.predictions.case import Program, array, case
from benchmarks.predictions.models import (
    checkpointed,
    gated_layer,
    mean_square,
    sgd_step,
)


def attention_layer(x, weights):
    query, key, value = (jnp.einsum("btd,dhk->bhtk", x, each) for each in weights)
    scores = jax.nn.softmax(query @ key.swapaxes(-1, -2))
    return x + (scores @ value).swapaxes(1, 2).reshape(x.shape), None


@case("rematerialize", "gated_layer")
def scanned_mlp(changed):
    params = array(12, 512, 2048), array(12, 512, 2048), array(12, 2048, 512)
    return models.scanned(checkpointed(gated_layer, changed), params, array(8192, 512))


@case("rematerialize", "attention_layer")
def scanned_attention(changed):
    params = (array(6, 512, 4, 128),) * 3
    return models.scanned(checkpointed(attention_layer, changed), params, array(8, 1024, 512))


@case("rematerialize", "tick")
def scanned_equinox_gru(changed):
    params, rest = models.equinox_parts(lambda key: eqx.nn.GRUCell(128, 512, key=key))

    def loss(params, inputs):
        def tick(hidden, x):
            return jax.vmap(eqx.combine(params, rest))(x, hidden), None

        start = jnp.zeros((inputs.shape[1], 512))
        return mean_square(jax.lax.scan(checkpointed(tick, changed), start, inputs)[0])

    return Program(jax.grad(loss), (params, array(400, 256, 128)))


@case("rematerialize", "runge_kutta")
def scanned_ode(changed):
    def loss(params, start):
        def field(y):
            return jnp.tanh(y @ params[0]) @ params[1]

        def runge_kutta(y, _):
            a = field(y)
            b = field(y + 0.05 * a)
            c = field(y + 0.05 * b)
            return y + (a + 2 * b + 2 * c + field(y + 0.1 * c)) / 60, None

        return mean_square(jax.lax.scan(checkpointed(runge_kutta, changed), start, length=100)[0])

    return Program(jax.grad(loss), ((array(128, 512), array(512, 128)), array(1024, 128)))


@case("rematerialize", "gated_layer")
def scanned_few_layers_large_head(changed):
    def loss(params, x):
        hidden, _ = jax.lax.scan(checkpointed(gated_layer, changed), x, params["layers"])
        return jax.nn.logsumexp(hidden @ params["head"], -1).mean()

    layers = array(3, 512, 2048), array(3, 512, 2048), array(3, 2048, 512)
    params = {"layers": layers, "head": array(512, 16384)}
    return Program(sgd_step(loss), (params, array(8192, 512)), donate=(0,))


@case("rematerialize", "trips")
def linen_lstm(changed):
    cell = (nn.remat(nn.OptimizedLSTMCell) if changed else nn.OptimizedLSTMCell)(384)
    model, inputs = nn.RNN(cell), array(128, 300, 64)
    params = jax.eval_shape(model.init, jax.random.key(0), inputs)
    step = sgd_step(lambda params, x: mean_square(model.apply(params, x)))
    return Program(step, (params, inputs), donate=(0,))


@case("rematerialize", "evolve")
def wave_inversion(changed):
    def loss(speed, start):
        def evolve(_, state):
            now, before = state
            around = sum(jnp.roll(now, shift, axis) for shift in (1, -1) for axis in (0, 1))
            return 2 * now - before + jnp.exp(speed) * jnp.sin(around - 4 * now) * now, now

        body = checkpointed(evolve, changed)
        return mean_square(jax.lax.fori_loop(0, 200, body, (start, start))[0])

    return Program(jax.grad(loss), (array(512, 512),) * 2)


@case("rematerialize", "gated_layer")
def scanned_in_bf16(changed):
    shapes = (12, 512, 2048), (12, 512, 2048), (12, 2048, 512), (8192, 512)
    *params, x = (array(*each, dtype="bfloat16") for each in shapes)
    return models.scanned(checkpointed(gated_layer, changed), params, x)


@case("rematerialize", "a scan of about 30 trips")
def long_scan_of_carries(changed):
    def loss(rate, start):
        def advance(count, x):
            step = jax.checkpoint(lambda x, _: (x + jnp.sin(rate * x), None))
            return jax.lax.scan(step, x, length=count)[0]

        if not changed:
            return mean_square(advance(900, start))
        outer = jax.checkpoint(lambda x, _: (advance(30, x), None))
        return mean_square(jax.lax.scan(outer, start, length=30)[0])

    return Program(jax.grad(loss), (array(512, 512),) * 2)
