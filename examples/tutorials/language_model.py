"""One training step of a small language model. It needs far more memory than its weights."""

import jax
import jax.numpy as jnp

BATCH, LENGTH, WIDTH, LAYERS, VOCABULARY = 16, 1024, 512, 4, 32768


def block(hidden, layer):
    return hidden + jax.nn.relu(hidden @ layer["up"]) @ layer["down"], None


def cross_entropy(head, hidden, labels):
    logits = hidden @ head
    scores = jax.nn.log_softmax(logits)
    return -jnp.take_along_axis(scores, labels[..., None], axis=-1).mean()


def loss(weights, tokens, labels, criterion):
    hidden, _ = jax.lax.scan(block, weights["embedding"][tokens], weights["layers"])
    return criterion(weights["head"], hidden, labels)


def train_step(weights, tokens, labels, criterion):
    gradients = jax.grad(loss)(weights, tokens, labels, criterion)
    return jax.tree.map(lambda weight, gradient: weight - 0.01 * gradient, weights, gradients)


def compile_step(criterion):
    def floats(*shape):
        return jax.ShapeDtypeStruct(shape, jnp.float32)

    layers = {"up": floats(LAYERS, WIDTH, 2 * WIDTH), "down": floats(LAYERS, 2 * WIDTH, WIDTH)}
    weights = {
        "embedding": floats(VOCABULARY, WIDTH),
        "layers": layers,
        "head": floats(WIDTH, VOCABULARY),
    }
    tokens = jax.ShapeDtypeStruct((BATCH, LENGTH), jnp.int32)
    step = jax.jit(train_step, donate_argnums=0, static_argnums=3)
    return step.lower(weights, tokens, tokens, criterion).compile()


if __name__ == "__main__":
    compile_step(cross_entropy)
