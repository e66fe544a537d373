"""Programs that return new versions of their arguments."""

import equinox as eqx
import jax
import jax.numpy as jnp

from benchmarks.predictions import models
from benchmarks.predictions.case import Program, array, case
from benchmarks.predictions.models import (
    adam_step,
    mean_square,
    sgd_step,
)


@case("donate", "params")
def sgd_small_batch(changed):
    arguments = [array(2048, 2048)] * 6, array(64, 2048)
    return Program(sgd_step(models.mlp_loss), arguments, (0,) * changed)


@case("donate", "params")
def sgd_activations_in_outputs(changed):
    arguments = [array(4096, 4096)] * 4, array(4096, 4096)
    return Program(sgd_step(models.mlp_loss), arguments, (0,) * changed)


@case("donate", "params")
def adam_equinox_mlp(changed):
    params, rest = models.equinox_parts(lambda key: eqx.nn.MLP(1024, 256, 2048, 5, key=key))
    step = adam_step(lambda params, x: mean_square(jax.vmap(eqx.combine(params, rest))(x)))
    return Program(step, (params, (params, params), array(2048, 1024)), (0, 1) * changed)


@case("donate", "params")
def sgd_scanned_layers(changed):
    def loss(params, x):
        return mean_square(jax.lax.scan(lambda h, w: (jnp.tanh(h @ w), None), x, params)[0])

    return Program(sgd_step(loss), (array(12, 2048, 2048), array(512, 2048)), (0,) * changed)


@case("donate", "cache")
def decode_cache(changed):
    def decode(cache, query, position):
        cache = jax.tree.map(lambda old: old.at[:, position].set(query), cache)
        scores = jax.nn.softmax(jnp.einsum("bd,btd->bt", query, cache["keys"]))
        return cache, jnp.einsum("bt,btd->bd", scores, cache["values"])

    cache = dict.fromkeys(["keys", "values"], array(16, 4096, 1024))
    return Program(decode, (cache, array(16, 1024), array(dtype="int32")), (0,) * changed)


@case("donate", "field")
def heat_equation(changed):
    def diffuse(_, u):
        return 0.25 * sum(jnp.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1))

    def simulate(field):
        return jax.lax.fori_loop(0, 100, diffuse, field)

    return Program(simulate, (array(8192, 8192),), (0,) * changed)


@case("donate", "average")
def moving_average(changed):
    def update(average, params):
        return jax.tree.map(lambda old, new: 0.99 * old + 0.01 * new, average, params)

    return Program(update, ([array(4096, 4096)] * 4,) * 2, (0,) * changed)


@case("donate", "state")
def leapfrog(changed):
    def advance(state):
        now, before = state
        return 2 * now - before + 0.1 * (jnp.roll(now, 1, 0) + jnp.roll(now, 1, 1)), now

    return Program(advance, ((array(8192, 4096),) * 2,), (0,) * changed)


@case("donate", "params")
def sgd_embedding(changed):
    def loss(params, tokens):
        hidden = jnp.tanh(params["table"][tokens] @ params["mix"])
        return jax.nn.logsumexp(hidden @ params["head"], -1).mean()

    params = {"table": array(32768, 1024), "mix": array(1024, 1024), "head": array(1024, 32768)}
    return Program(sgd_step(loss), (params, array(1024, dtype="int32")), (0,) * changed)


@case("donate", "params")
def adam_linen_resnet(changed):
    model, images = models.LinenResNet(), array(2, 16, 16, 3)
    params = jax.eval_shape(model.init, jax.random.key(0), images)
    step = adam_step(lambda params, x: mean_square(model.apply(params, x)))
    return Program(step, (params, (params, params), images), (0, 1) * changed)


@case("donate", "bodies")
def n_body(changed):
    def advance(bodies):
        place, speed = bodies["place"], bodies["speed"]
        speed = speed + jax.nn.softmax(place @ place[:256].T) @ place[:256] - place
        return {"place": place + 0.01 * speed, "speed": speed}

    bodies = dict.fromkeys(["place", "speed"], array(65536, 128))
    return Program(advance, (bodies,), (0,) * changed)


@case("donate", "params")
def mixed_precision_adam(changed):
    def loss(params, x):
        for weight in params:
            x = jax.nn.gelu(x @ weight.astype(x.dtype))
        return mean_square(x)

    params = [array(3072, 3072)] * 5
    arguments = params, (params, params), array(4096, 3072, dtype="bfloat16")
    return Program(adam_step(loss), arguments, (0, 1) * changed)


@case("donate", "replay")
def replay_buffer(changed):
    def record(replay, rows, frames):
        replay = replay.at[rows].set(frames)
        return replay, replay[rows[::-1] // 2].mean(0)

    arguments = array(100_000, 1024), array(512, dtype="int32"), array(512, 1024)
    return Program(record, arguments, (0,) * changed)


@case("donate", "state")
def frozen_weights_with_adapters(changed):
    def step(state, x):
        def loss(adapters):
            y = x
            for weight, (down, up) in zip(state["frozen"], adapters, strict=True):
                y = jnp.tanh(y @ weight + y @ down @ up)
            return mean_square(y)

        return {**state, "adapters": sgd_step(loss)(state["adapters"])}

    state = {"frozen": [array(2048, 2048)] * 6, "adapters": [(array(2048, 8), array(8, 2048))] * 6}
    return Program(step, (state, array(64, 2048)), (0,) * changed)
