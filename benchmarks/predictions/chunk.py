"""Programs with a huge intermediate."""

import equinox as eqx
import jax
import jax.numpy as jnp

from benchmarks.predictions import models
from benchmarks.predictions.case import Program, array, case
from benchmarks.predictions.models import (
    checkpointed,
    in_chunks,
    sgd_step,
)


@case("chunk", "16384,16384")
def attention_scores(changed):
    def attend(queries, keys, values):
        return in_chunks(lambda q: jax.nn.softmax(q @ keys.T) @ values, queries, changed)

    return Program(attend, (array(16384, 128),) * 3)


@case("chunk", "8192,32768")
def nearest_neighbours(changed):
    def nearest(queries, points):
        def search(q):
            return jnp.argsort((points**2).sum(-1) - 2 * q @ points.T)[:, :4]

        return in_chunks(search, queries, changed)

    return Program(nearest, (array(8192, 128), array(32768, 128)))


@case("chunk", "16384,32768")
def cross_entropy_logits(changed):
    def loss(params, x, labels):
        def losses(rows):
            scores = jax.nn.log_softmax(rows[0] @ params["head"])
            return -jnp.take_along_axis(scores, rows[1][:, None], -1)

        hidden = jnp.tanh(x @ params["mix"])
        return in_chunks(checkpointed(losses, changed), (hidden, labels), changed).mean()

    params = {"mix": array(512, 512), "head": array(512, 32768)}
    return Program(sgd_step(loss), (params, array(16384, 512), array(16384, dtype="int32")), (0,))


@case("chunk", "65536")
def equinox_rays(changed):
    params, rest = models.equinox_parts(lambda key: eqx.nn.MLP(128, 128, 4096, 2, key=key))

    def render(params, rays):
        return in_chunks(jax.vmap(eqx.combine(params, rest)), rays, changed)

    return Program(render, (params, array(65536, 128)))


@case("chunk", "8192,8192")
def gaussian_kernel(changed):
    def predict(points, known, weights):
        def rows(some):
            distances = (some**2).sum(-1, keepdims=True) + (known**2).sum(-1) - 2 * some @ known.T
            kernel = jnp.exp(-jnp.sqrt(jnp.abs(distances)))
            return (kernel / kernel.sum(-1, keepdims=True)) @ weights

        return in_chunks(rows, points, changed)

    return Program(predict, (array(8192, 64), array(8192, 64), array(8192, 16)))


@case("chunk", "1024,1024")
def clipped_gradients(changed):
    def average(weight, x):
        def clipped(rows):
            slopes = jax.vmap(jax.grad(lambda w, row: jnp.tanh(row @ w).sum()), (None, 0))
            each = slopes(weight, rows)
            sizes = jnp.sqrt((each**2).sum((1, 2), keepdims=True))
            return (each / jnp.maximum(sizes, 1)).sum(0, keepdims=True)

        return in_chunks(clipped, x, changed).sum(0)

    return Program(average, (array(1024, 1024), array(256, 1024)))


@case("chunk", "1024,1024")
def attention_in_every_layer(changed):
    def layer(x, weights):
        def attend(parts):
            query, key, value = parts
            return jax.nn.softmax(query @ key.swapaxes(-1, -2)) @ value

        parts = tuple(jnp.einsum("btd,dhk->bhtk", x, each) for each in weights)
        mixed = in_chunks(checkpointed(attend, changed), parts, changed)
        return x + mixed.swapaxes(1, 2).reshape(x.shape)

    return models.unrolled(layer, (array(256, 8, 32),) * 3, 4, array(8, 1024, 256), False)


@case("chunk", "4096,65536")
def best_matches(changed):
    def search(queries, points):
        return in_chunks(lambda some: jax.lax.top_k(some @ points.T, 8)[1], queries, changed)

    return Program(search, (array(4096, 128), array(65536, 128)))
