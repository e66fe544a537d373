"""The models and training steps that the cases share: plain JAX, Flax Linen and Equinox."""

import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp

from benchmarks.predictions.case import Program

CHUNKS = 8


def sgd_step(loss):
    def step(params, *batch):
        gradients = jax.grad(loss)(params, *batch)
        return jax.tree.map(lambda weight, slope: weight - 0.1 * slope, params, gradients)

    return step


def adam_step(loss):
    def step(params, moments, *batch):
        gradients = jax.grad(loss)(params, *batch)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, moments[0], gradients)
        spread = jax.tree.map(lambda v, g: 0.99 * v + 0.01 * g * g, moments[1], gradients)
        moved = jax.tree.map(lambda w, m, v: w - m / (jnp.sqrt(v) + 1e-8), params, mean, spread)
        return moved, (mean, spread)

    return step


def checkpointed(function, is_wanted):
    return jax.checkpoint(function) if is_wanted else function


def mean_square(x):
    return (x.astype(jnp.float32) ** 2).mean()


def mlp_loss(params, x):
    for weight in params:
        x = jnp.tanh(x @ weight)
    return mean_square(x)


def in_chunks(function, rows, is_wanted):
    """Apply a function to the rows of a pytree: all at once, or a chunk at a time."""
    if not is_wanted:
        return function(rows)
    chunks = jax.tree.map(lambda each: each.reshape(CHUNKS, -1, *each.shape[1:]), rows)
    return jax.tree.map(lambda y: y.reshape(-1, *y.shape[2:]), jax.lax.map(function, chunks))


def scanned(layer, params, x):
    def loss(params, x):
        return mean_square(jax.lax.scan(layer, x, params)[0])

    return Program(sgd_step(loss), (params, x), donate=(0,))


def unrolled(layer, params, count, x, in_scan):
    if in_scan:
        return scanned(lambda x, each: (layer(x, each), None), stacked(params, count), x)

    def loss(params, x):
        for each in params:
            x = layer(x, each)
        return mean_square(x)

    return Program(sgd_step(loss), ([params] * count, x), donate=(0,))


def gated_layer(x, weights):
    up, gate, down = weights
    return x + (jax.nn.silu(x @ gate) * (x @ up)) @ down, None


class LinenBlock(nn.Module):
    @nn.compact
    def __call__(self, x):
        y = nn.relu(nn.GroupNorm(8)(nn.Conv(x.shape[-1], (3, 3))(x)))
        return nn.relu(x + nn.GroupNorm(8)(nn.Conv(x.shape[-1], (3, 3))(y)))


class LinenResNet(nn.Module):
    block: type = LinenBlock
    in_scan: bool = False

    @nn.compact
    def __call__(self, x):
        x = nn.Conv(128, (3, 3))(x)
        if self.in_scan:
            options = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}, "length": 6}
            x, _ = nn.scan(lambda block, x: (block(x), None), **options)(self.block(), x)
        else:
            for _ in range(6):
                x = self.block()(x)
        return nn.Dense(10)(x.mean((1, 2)))


class EquinoxBlock(eqx.Module):
    norm: eqx.nn.LayerNorm
    attention: eqx.nn.MultiheadAttention
    mlp: eqx.nn.MLP

    def __init__(self, width, key):
        self.norm = eqx.nn.LayerNorm(width)
        self.attention = eqx.nn.MultiheadAttention(4, width, key=key)
        self.mlp = eqx.nn.MLP(width, width, 4 * width, 1, jax.nn.gelu, key=key)

    def __call__(self, x):
        normed = jax.vmap(self.norm)(x)
        x = x + self.attention(normed, normed, normed)
        return x + jax.vmap(self.mlp)(x)


def equinox_parts(make):
    """Return the shapes of an Equinox model's parameters, and the rest of it."""
    model = eqx.filter_eval_shape(make, jax.random.key(0))
    return eqx.partition(model, lambda leaf: isinstance(leaf, jax.ShapeDtypeStruct))


def stacked(tree, count):
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((count, *leaf.shape), leaf.dtype), tree)
