"""Compiles a JAX program for each cause, and checks that following the advice removes the copy."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import hloscope

ARRAY = jax.ShapeDtypeStruct((64, 64), jnp.float32)
REGIONS = {"xla_cpu_copy_insertion_use_region_analysis": True}


def causes(function, donate=(0, 1), options=None):
    jitted = jax.jit(function, donate_argnums=donate, keep_unused=True)
    report = hloscope.copies(jitted.lower(ARRAY, ARRAY).compile(options))
    return {copy.cause for copy in report.copies if copy.bytes == 64 * 64 * 4}


def looping(step, **options):
    return lambda a, b: lax.fori_loop(0, 10, lambda i, s: step(i, *s), (a, b), **options)


def test_donating_an_argument():
    def update(a, b):
        return a.at[0].set(b[0])

    assert causes(update, donate=()) == {"not-donated"}
    assert causes(update, donate=0) == set()


@pytest.mark.skipif(jax.__version_info__ >= (0, 12, 2), reason="XLA orders the read by itself")
def test_ordering_a_read():
    def evict(a, b):
        return a.at[3].set(b[0]), a[3] * 2

    assert causes(evict, donate=0) == {"read-write-conflict"}
    assert causes(evict, donate=0, options=REGIONS) == set()


def test_reading_only_the_updated_array():
    def step(i, a, b, *, reads_old):
        new = a.at[i].set(1.0)
        return new, b + (a if reads_old else new) * new.sum()

    assert causes(looping(lambda *s: step(*s, reads_old=True))) == {"read-write-conflict"}
    assert causes(looping(lambda *s: step(*s, reads_old=False))) == set()


@pytest.mark.parametrize(
    ("cause", "step"),
    [
        ("loop-state", lambda i, a, b: (b.at[i].set(1.0), a)),
        ("loop-state", lambda i, a, b: (b, a + b)),
        ("own-operand", lambda i, a, b: (a @ b, b)),
    ],
)
def test_unrolling(cause, step):
    assert causes(looping(step)) == {cause}
    assert causes(looping(step, unroll=2)) == set()


def test_a_copy_that_waits_for_the_state_to_move_has_that_cause():
    module = hloscope.loads("""HloModule m, is_scheduled=true
    body {
      state = (f32[8], f32[8]) parameter(0)
      a = f32[8] get-tuple-element(state), index=0
      b = f32[8] get-tuple-element(state), index=1
      sum = f32[8] add(a, b)
      moved = f32[8] copy(b), control-predecessors={sum}
      waiting = f32[8] copy(sum), control-predecessors={moved}
      ROOT next = (f32[8], f32[8]) tuple(moved, waiting)
    }
    test {
      unread = (f32[8], f32[8]) parameter(0)
      ROOT again = pred[] constant(true)
    }
    ENTRY main {
      start = (f32[8], f32[8]) parameter(0)
      ROOT loop = (f32[8], f32[8]) while(start), condition=test, body=body
    }""")
    found = {copy.name: copy.cause for copy in hloscope.copies(module).copies}
    assert found == {"moved": "loop-state", "waiting": "loop-state"}


def test_returning_in_order():
    assert causes(lambda a, b: (b.at[0].set(1), a.at[1].set(2))) == {"donated-elsewhere"}
    assert causes(lambda a, b: (a.at[1].set(2), b.at[0].set(1))) == set()


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="XLA no longer makes this copy")
def test_updating_outside_the_conditional():
    def inside(i, a, b):
        return lax.cond(b[i, 0] > 0, lambda a: a, lambda a: a.at[i].set(1.0), a), b

    def outside(i, a, b):
        return a.at[i].set(jnp.where(b[i, 0] > 0, a[i], 1.0)), b

    assert causes(looping(inside)) == {"branch"}
    assert causes(looping(outside)) == set()


def advice(function, donate=0):
    jitted = jax.jit(function, donate_argnums=donate, keep_unused=True)
    report = hloscope.copies(jitted.lower(ARRAY, ARRAY).compile())
    return " ".join(copy.advice for copy in report.copies)


def test_without_a_loop_the_advice_names_none():
    def turn(a, b):
        return a[::-1] + b

    def evict(a, b):
        new = a.at[3].set(b[0])
        return new, a * new.sum()

    assert "Without the donation there is no copy" in advice(turn)
    assert causes(turn, donate=()) == set()
    assert "Read only the updated array" in advice(evict)
    assert not any(word in advice(turn) + advice(evict) for word in ("loop", "carry"))


def test_a_copy_in_a_branch_gets_advice_on_the_conditional():
    module = hloscope.loads("""HloModule m, is_scheduled=true, input_output_alias={ {}: (0, {}) }
    turn {
      p = f32[8] parameter(0)
      spare = f32[8] copy(p)
      ROOT turned = f32[8] reverse(spare), dimensions={0}
    }
    keep { ROOT q = f32[8] parameter(0) }
    ENTRY main {
      x = f32[8] parameter(0)
      which = pred[] parameter(1)
      ROOT y = f32[8] conditional(which, x, x), true_computation=turn, false_computation=keep
    }""")
    (copy,) = hloscope.copies(module).copies
    assert (copy.cause, "outside the conditional" in copy.advice) == ("own-operand", True)


def test_a_loop_of_jaxs_own_is_not_the_users_to_edit():
    def advice(function, argument):
        report = hloscope.copies(jax.jit(function).lower(argument, ARRAY).compile())
        return [each.advice for each in report.copies if each.in_loop and each.bytes >= 64 * 64]

    drawn = advice(jax.jit(lambda key, a: jax.random.categorical(key, a)), jax.random.key(0))
    assert drawn
    assert all("you cannot edit" in each for each in drawn)
    for step in (lambda i, a, b: (b, a + b), lambda i, a, b: (b, a)):
        swapped = advice(lambda a, b, step=step: jax.jit(looping(step))(a, b), ARRAY)
        assert swapped
        assert not any("you cannot edit" in each for each in swapped)
