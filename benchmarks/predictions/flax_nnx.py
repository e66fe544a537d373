"""Programs in Flax NNX. They are apart because NNX can be imported only with some JAX versions."""

import jax
import jax.numpy as jnp
from flax import nnx

from benchmarks.predictions import models
from benchmarks.predictions.case import Program, array, case
from benchmarks.predictions.models import adam_step, checkpointed, in_chunks, mean_square


class NnxBlock(nnx.Module):
    def __init__(self, width, rngs):
        self.first = nnx.LayerNorm(width, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(8, width, decode=False, rngs=rngs)
        self.second = nnx.LayerNorm(width, rngs=rngs)
        self.up = nnx.Linear(width, 4 * width, rngs=rngs)
        self.down = nnx.Linear(4 * width, width, rngs=rngs)

    def __call__(self, x):
        x = x + self.attention(self.first(x))
        return x + self.down(nnx.gelu(self.up(self.second(x))))


def nnx_parts(make):
    """Return the graph of a Flax NNX model, and the shapes of its parameters."""
    return nnx.split(nnx.eval_shape(lambda: make(nnx.Rngs(0))))


@case("donate", "params")
def adam_nnx_transformer(changed):
    graph, params = nnx_parts(
        lambda rngs: nnx.Sequential(*(NnxBlock(1024, rngs) for _ in range(3)))
    )
    step = adam_step(lambda params, x: mean_square(nnx.merge(graph, params)(x)))
    return Program(step, (params, (params, params), array(4, 256, 1024)), (0, 1) * changed)


@case("rematerialize", "layer")
def scanned_nnx_transformer(changed):
    graph, params = nnx_parts(lambda rngs: NnxBlock(512, rngs))

    def layer(x, params):
        return nnx.merge(graph, params)(x), None

    return models.scanned(
        checkpointed(layer, changed), models.stacked(params, 8), array(16, 512, 512)
    )


@case("rematerialize", "scan")
def nnx_scan_with_dropout(changed):
    graph, params = nnx_parts(lambda rngs: NnxBlock(256, rngs))

    def loss(params, x, key):
        def layer(x, each):
            keep = jax.random.bernoulli(each[1], 0.9, x.shape)
            return jnp.where(keep, nnx.merge(graph, each[0])(x), 0), None

        layers = params, jax.random.split(jax.random.wrap_key_data(key), 4)
        return mean_square(jax.lax.scan(checkpointed(layer, changed), x, layers)[0])

    params = models.stacked(params, 4)
    arguments = params, (params, params), array(4, 1024, 256), array(2, dtype="uint32")
    return Program(adam_step(loss), arguments)


@case("rematerialize", "NnxBlock.__call__")
def unrolled_nnx_transformer(changed, in_scan=False):
    graph, params = nnx_parts(lambda rngs: NnxBlock(512, rngs))
    call = nnx.remat(NnxBlock.__call__) if changed else NnxBlock.__call__
    x = array(16, 512, 512)
    return models.unrolled(lambda x, each: call(nnx.merge(graph, each), x), params, 6, x, in_scan)


@case("chunk", "2048,2048")
def nnx_attention_inference(changed):
    graph, params = nnx_parts(lambda rngs: NnxBlock(256, rngs))

    def infer(params, x):
        return in_chunks(nnx.merge(graph, params), x, changed)

    return Program(infer, (params, array(16, 2048, 256)))


@case("shard", "params")
def replicated_nnx_inference(changed):
    graph, params = nnx_parts(
        lambda rngs: nnx.Sequential(*(NnxBlock(2048, rngs) for _ in range(4)))
    )

    def infer(params, x):
        return nnx.merge(graph, params)(x)

    return Program(infer, (params, array(8, 128, 2048)), split=(1,), split_columns=(0,) * changed)
