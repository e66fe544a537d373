"""Programs with a replicated array, a second layout, dead loop state or an unused argument."""

import jax
import jax.numpy as jnp

from benchmarks.predictions import models
from benchmarks.predictions.case import Program, array, case
from benchmarks.predictions.models import adam_step, mean_square, sgd_step


@case("shard", "table")
def replicated_table(changed):
    def look_up(table, tokens):
        return jnp.tanh(table[tokens]).sum(1)

    arguments = array(262144, 512), array(256, 32, dtype="int32")
    return Program(look_up, arguments, split=(0, 1) if changed else (1,))


@case("shard", "moments")
def replicated_adam(changed):
    params = [array(4096, 4096)] * 8
    arguments = params, (params, params), array(1024, 4096)
    return Program(adam_step(models.mlp_loss), arguments, (0, 1), (1, 2) if changed else (2,))


@case("dead-loop-state", "2048,16384")
def unread_history(changed):
    def solve(matrix, x):
        def improve(state):
            step, x, *history = state
            x = jnp.tanh(matrix @ x.reshape(1024, -1)).ravel()
            return step + 1, x, *(each.at[step].set(x) for each in history)

        history = [] if changed else [jnp.zeros((2048, x.size))]
        return jax.lax.while_loop(lambda s: s[1].sum() > 1, improve, (0, x, *history))[1]

    return Program(solve, (array(1024, 1024), array(16384)))


@case("dead-loop-state", "4096,4096")
def unread_trace_then_more(changed):
    def solve(x):
        def inner(state):
            step, x, *trace = state
            return step + 1, jnp.cos(x), *(each.at[step].set(x) for each in trace)

        def outer(state):
            return jax.lax.while_loop(lambda s: s[1].max() > 0.8, inner, state)

        trace = [] if changed else [jnp.zeros((4096, x.size))]
        x = jax.lax.while_loop(lambda s: s[1].sum() > 1, outer, (0, x, *trace))[1]
        return jnp.sort(jnp.outer(x, x[:1024]))[:, 7]

    return Program(solve, (array(4096),))


@case("shard", "params")
def replicated_scanned_layers(changed):
    def loss(params, x):
        return mean_square(jax.lax.scan(lambda h, w: (jnp.tanh(h @ w), None), x, params)[0])

    params = array(15, 2048, 2048)
    arguments = params, (params, params), array(2048, 2048)
    return Program(adam_step(loss), arguments, (0, 1), (2,), (0, 1) * changed)


@case("unused-argument", "spare")
def unused_argument(changed):
    def scale(x, *spare):
        return jnp.sort(x)

    spare = () if changed else (array(4096, 4096),)
    return Program(scale, (array(2048, 4096), *spare), keep_unused=True)


@case("shard", "columns")
def replicated_decoder_weights(changed):
    def decode(params, x):
        for weight in params:
            x = jnp.tanh(x @ weight)
        return x

    arguments = [array(8192, 8192)] * 4, array(64, 8192)
    return Program(decode, arguments, split=(1,), split_columns=(0,) * changed)


@case("shard", "columns")
def replicated_weights_small_batch(changed):
    arguments = [array(4096, 4096)] * 6, array(128, 4096)
    return Program(sgd_step(models.mlp_loss), arguments, (0,), (1,), (0,) * changed)


@case("layout", "weights")
def weights_in_the_wrong_order(changed):
    def project(weights, x):
        return jnp.einsum("be,ehd->bhd" if changed else "be,hed->bhd", x, weights)

    weights = array(4096, 64, 128) if changed else array(64, 4096, 128)
    return Program(project, (weights, array(8, 4096)))


@case("shard", "params")
def replicated_table_in_training(changed):
    step = sgd_step(lambda table, tokens: mean_square(jnp.tanh(table[tokens])))
    arguments = array(1 << 20, 128), array(256, 32, dtype="int32")
    return Program(step, arguments, (0,), (0, 1) if changed else (1,))
