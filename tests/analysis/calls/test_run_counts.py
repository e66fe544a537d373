"""Run counts, and the trip counts beneath them."""

import itertools
import operator
from pathlib import Path

import jax
import pytest
from support.call_shapes import nest
from support.cases import each_run

from hloscope import HloError, StaleAnalysisError, load, loads
from hloscope.analysis.calls.run_counts import RunCounts

CASES = Path(__file__).parent / "run_counts"


@each_run(CASES)
def test_case(run):
    module = run.module
    counts = RunCounts(module)
    named = {each.name: each for c in module.computations for each in (c, *c.instructions)}

    def runs(words):
        names = [word.partition("=")[0] for word in words]
        assert [f"{name}={counts.runs(named[name])}" for name in names] == words

    def exactly(test):
        return lambda words: {c.name for c in module.computations if test(c)} == set(words)

    run.check(runs=runs, in_loop=exactly(counts.in_loop), in_branch=exactly(counts.in_branch))


def counter_loop(kind, first, update, step, direction, limit, mirrored):
    operands = "limit, seen" if mirrored else "seen, limit"
    return loads(f"""HloModule m
        body {{
          i = {kind}[] parameter(0)
          step = {kind}[] constant({step})
          ROOT next = {kind}[] {update}(i, step)
        }}
        condition {{
          seen = {kind}[] parameter(0)
          limit = {kind}[] constant({limit})
          ROOT more = pred[] compare({operands}), direction={direction}
        }}
        ENTRY main {{
          first = {kind}[] constant({first})
          ROOT loop = {kind}[] while(first), condition=condition, body=body
        }}""")


def simulated(kind, value, update, step, direction, limit, mirrored):
    """The trips, or `None` if the counter wraps around or never stops."""
    test = getattr(operator, direction.lower())
    for trips in range(300):
        if value not in (range(-128, 128) if kind == "s8" else range(256)):
            return None
        if not (test(limit, value) if mirrored else test(value, limit)):
            return trips
        value += step if update == "add" else -step
    return None


@pytest.mark.parametrize("direction", ["LT", "LE", "GT", "GE", "NE"])
def test_counters_agree_with_running_the_loop(direction):
    choices = ["s8", "u8"], [0, 6], ["add", "subtract"], [0, 1, 3], [direction], [0, 6, 127], [0, 1]
    for case in itertools.product(*choices):
        module = counter_loop(*case)
        assert RunCounts(module).trip_count(module.entry.root) == simulated(*case), case


@pytest.mark.parametrize("case", [("f32", 0, "add", 1), ("s32", 1, "multiply", 2)])
def test_other_counters_are_unknown(case):
    module = counter_loop(*case, "LT", 8, False)
    assert RunCounts(module).trip_count(module.entry.root) is None


def test_jax_loops_count_alike_before_and_after_optimization():
    def nested(x, n):
        def layer(x, _):
            return jax.lax.fori_loop(2, 7, lambda _, y: jax.numpy.sin(y), x), None

        x = jax.lax.scan(layer, x, length=3)[0]
        return jax.lax.fori_loop(0, n, lambda _, y: jax.numpy.cos(y), x)

    lowered = jax.jit(nested).lower(jax.numpy.ones(4096), 4)
    for module in (load(lowered), load(lowered.compile())):
        counts = RunCounts(module)
        runs = {i.opcode.name: counts.runs(i) for c in module.computations for i in c.instructions}
        assert (runs["sine"], runs["cosine"]) == (15, None)


def test_deep_calls_need_no_recursion():
    module = nest(1200)
    counts = RunCounts(module)
    assert {counts.runs(computation) for computation in module.computations} == {1}


def test_refusals():
    module = load(CASES / "contexts.hlo")
    counts = RunCounts(module)
    with pytest.raises(HloError, match="%out has no trip count"):
        counts.trip_count(module.entry.root)
    module.remove_computation(module.computation("spare"))
    with pytest.raises(StaleAnalysisError):
        counts.runs(module.entry)
