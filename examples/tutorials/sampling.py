"""Scores a vocabulary and keeps the best tokens. One line takes most of the time."""

import jax
import jax.numpy as jnp

BATCH, WIDTH, VOCABULARY, KEPT = 32, 256, 32_000, 40


@jax.jit
def candidates(hidden, embeddings):
    logits = hidden @ embeddings
    threshold = jnp.sort(logits)[:, -KEPT, None]
    return jax.nn.softmax(jnp.where(logits >= threshold, logits, -jnp.inf))


def inputs():
    first, second = jax.random.split(jax.random.key(0))
    return jax.random.normal(first, (BATCH, WIDTH)), jax.random.normal(second, (WIDTH, VOCABULARY))


if __name__ == "__main__":
    arguments = inputs()
    candidates(*arguments).block_until_ready()  # compiles
    with jax.profiler.trace("trace"):
        for _ in range(3):
            candidates(*arguments).block_until_ready()
