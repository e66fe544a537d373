"""That the advice to donate can be followed."""

import equinox as eqx
import jax
import jax.numpy as jnp

import hloscope

BIG = jnp.zeros((2048, 1024))


def test_equinox_is_told_in_its_own_words():
    def report(**options):
        return hloscope.memory(eqx.filter_jit(lambda w: 2 * w, **options).lower(BIG).compile())

    before = report()
    (saving,) = before.savings
    assert 'donate="all" to eqx.filter_jit' in saving.message
    assert saving.bytes == before.peak_bytes - report(donate="all").peak_bytes


def test_a_result_that_may_replace_either_argument_names_both():
    average = jax.jit(lambda student, teacher: 0.01 * student + 0.99 * teacher)
    (saving,) = hloscope.memory(average.lower(BIG, BIG).compile()).savings
    assert "student" in saving.message
    assert "teacher" in saving.message
