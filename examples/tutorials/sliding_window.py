"""Decodes with a ring buffer of recent states. Every token copies the whole buffer."""

import jax
import jax.numpy as jnp

WINDOW, BATCH, WIDTH, TOKENS = 4096, 8, 256, 512


def decode(weights, state, cache):
    def step(position, carry):
        state, cache, total = carry
        slot = position % len(cache)
        updated = cache.at[slot].set(state)
        total = total + updated[slot] - cache[slot]
        return jnp.tanh((state + total / len(cache)) @ weights), updated, total

    return jax.lax.fori_loop(0, TOKENS, step, (state, cache, cache.sum(axis=0)))


def compile_decode(decode):
    weights = jax.ShapeDtypeStruct((WIDTH, WIDTH), jnp.float32)
    state = jax.ShapeDtypeStruct((BATCH, WIDTH), jnp.float32)
    cache = jax.ShapeDtypeStruct((WINDOW, BATCH, WIDTH), jnp.float32)
    return jax.jit(decode, donate_argnums=2).lower(weights, state, cache).compile()


if __name__ == "__main__":
    compile_decode(decode)
