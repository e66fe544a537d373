"""Programs that hold much for the backward pass, outside any scan."""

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


@case("rematerialize", "gated_layer")
def unrolled_mlp(changed, in_scan=False):
    layer = checkpointed(gated_layer, changed)
    params = array(512, 2048), array(512, 2048), array(2048, 512)
    return models.unrolled(lambda x, each: layer(x, each)[0], params, 8, array(16384, 512), in_scan)


@case("rematerialize", "EquinoxBlock.__call__")
def unrolled_equinox_transformer(changed, in_scan=False):
    params, rest = models.equinox_parts(lambda key: models.EquinoxBlock(512, key))

    def layer(x, params):
        block = eqx.combine(params, rest)
        return jax.vmap(eqx.filter_checkpoint(block) if changed else block)(x)

    return models.unrolled(layer, params, 5, array(16, 1024, 512), in_scan)


@case("rematerialize", "LinenBlock.__call__")
def unrolled_linen_resnet(changed, in_scan=False):
    block = nn.remat(models.LinenBlock) if changed else models.LinenBlock
    model, images = models.LinenResNet(block, in_scan), array(128, 64, 64, 3)
    params = jax.eval_shape(model.init, jax.random.key(0), images)
    step = sgd_step(lambda params, x: mean_square(model.apply(params, x)))
    return Program(step, (params, images), donate=(0,))


@case("rematerialize", "loss")
def inline_python_loop(changed, in_scan=False):
    def loss(params, x):
        if not changed:
            for up, down in params:
                x = x + jax.nn.gelu(x @ up) @ down
            return mean_square(x)

        @jax.checkpoint
        def body(x, each):
            return x + jax.nn.gelu(x @ each[0]) @ each[1], None

        if in_scan:
            return mean_square(jax.lax.scan(body, x, params)[0])
        for each in params:
            x, _ = body(x, each)
        return mean_square(x)

    layer = array(768, 3072), array(3072, 768)
    params = models.stacked(layer, 10) if in_scan else [layer] * 10
    return Program(jax.grad(loss), (params, array(8192, 768)))


@case("rematerialize", "coupling")
def equinox_flow(changed, in_scan=False):
    params, rest = models.equinox_parts(
        lambda key: eqx.nn.MLP(32, 64, 512, 3, jax.nn.softplus, key=key)
    )

    def coupling(x, params):
        kept, moved = jnp.split(x, 2, -1)
        scale, shift = jnp.split(jax.vmap(eqx.combine(params, rest))(kept), 2, -1)
        return jnp.concatenate([moved * jnp.exp(scale) + shift, kept], -1)

    return models.unrolled(checkpointed(coupling, changed), params, 6, array(32768, 64), in_scan)


class _Stage(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x):
        for _ in range(2):
            x = nn.gelu(nn.LayerNorm()(nn.Conv(self.width, (3, 3))(x)))
        return nn.avg_pool(x, (2, 2), (2, 2))


@case("rematerialize", "_Stage.__call__")
def linen_stages_of_different_sizes(changed):
    stage = nn.remat(_Stage) if changed else _Stage
    model = nn.Sequential([stage(64), stage(256), stage(1024)])
    images = array(64, 64, 64, 16)
    params = jax.eval_shape(model.init, jax.random.key(0), images)
    step = sgd_step(lambda params, x: mean_square(model.apply(params, x)))
    return Program(step, (params, images), donate=(0,))


@case("rematerialize", "encode")
def encoder_before_a_large_head(changed):
    def encode(weights, x):
        return jax.nn.gelu(jnp.sin(x @ weights[0]) @ weights[1]) @ weights[2]

    def loss(params, x):
        hidden = checkpointed(encode, changed)(params[:3], x)
        return jax.nn.logsumexp(hidden @ params[3], -1).mean()

    params = array(256, 4096), array(4096, 4096), array(4096, 256), array(256, 12288)
    return Program(jax.grad(loss), (params, array(16384, 256)))


@case("rematerialize", "gated")
def one_checkpoint_around_everything(changed, in_scan=False):
    def gated(x, weights):
        return x + (jnp.tanh(x @ weights[0]) * (x @ weights[1])) @ weights[2]

    params = array(512, 2048), array(512, 2048), array(2048, 512)
    if changed:
        return models.unrolled(jax.checkpoint(gated), params, 8, array(8192, 512), in_scan)

    @jax.checkpoint
    def loss(params, x):
        for each in params:
            x = gated(x, each)
        return mean_square(x)

    return Program(sgd_step(loss), ([params] * 8, array(8192, 512)), donate=(0,))


@case("rematerialize", "pool")
def max_pool_convnet(changed):
    def pool(x):
        return nn.max_pool(x, (2, 2), (2, 2))

    def loss(params, x):
        for kernel in params:
            x = jax.lax.conv_general_dilated(
                x, kernel, (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC")
            )
            x = checkpointed(pool, changed)(jnp.tanh(x))
        return mean_square(x)

    params = [array(3, 3, 8, 32), array(3, 3, 32, 128), array(3, 3, 128, 256)]
    return Program(jax.grad(loss), (params, array(64, 64, 64, 8)))
