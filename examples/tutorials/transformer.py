"""One Adam step of a transformer of GPT-2 medium's size, compiled from shapes alone."""

import jax
import jax.numpy as jnp

import hloscope

WIDTH, HEADS, LAYERS, VOCABULARY = 1024, 16, 24, 50304


@jax.checkpoint
def block(hidden, layer):
    projected = jax.nn.standardize(hidden) @ layer["attend"]
    heads = jnp.split(projected.reshape(*hidden.shape[:2], 3 * HEADS, -1), 3, axis=2)
    attended = jax.nn.dot_product_attention(*heads, is_causal=True)
    hidden += attended.reshape(hidden.shape) @ layer["mix"]
    return hidden + jax.nn.gelu(jax.nn.standardize(hidden) @ layer["up"]) @ layer["down"], None


def loss(weights, tokens, labels):
    hidden, _ = jax.lax.scan(block, weights["embedding"][tokens], weights["layers"])
    scores = jax.nn.log_softmax(jax.nn.standardize(hidden) @ weights["embedding"].T)
    return -jnp.take_along_axis(scores, labels[..., None], axis=-1).mean()


def train_step(state, tokens, labels):
    weights, means, squares = state
    gradients = jax.grad(loss)(weights, tokens, labels)
    means = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, means, gradients)
    squares = jax.tree.map(lambda old, new: 0.99 * old + 0.01 * new**2, squares, gradients)
    steps = jax.tree.map(lambda mean, square: mean / (jnp.sqrt(square) + 1e-8), means, squares)
    return jax.tree.map(lambda weight, step: weight - 3e-4 * step, weights, steps), means, squares


def compile_step(batch, length=1024, device=None):
    mesh = jax.sharding.Mesh([device or jax.devices()[0]], "chip")
    sharding = jax.NamedSharding(mesh, jax.P())

    def array(*shape, dtype=jnp.float32):
        return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)

    layers = {
        "attend": array(LAYERS, WIDTH, 3 * WIDTH),
        "mix": array(LAYERS, WIDTH, WIDTH),
        "up": array(LAYERS, WIDTH, 4 * WIDTH),
        "down": array(LAYERS, 4 * WIDTH, WIDTH),
    }
    weights = {"embedding": array(VOCABULARY, WIDTH), "layers": layers}
    tokens = array(batch, length, dtype=jnp.int32)
    return jax.jit(train_step, donate_argnums=0).lower((weights,) * 3, tokens, tokens).compile()


if __name__ == "__main__":
    print(hloscope.largest_fit(compile_step, "15.75GiB"))
