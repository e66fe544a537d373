"""`profile` on real traces of the CPU. Only what holds however slow the machine is, is asserted."""

import inspect
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import hloscope
from hloscope import HloError, profile

RUNS, TRIPS, SIZE = 2, 5, 256


def looping_step(w):
    def trip(x, _):
        y = x @ w
        return jnp.sort(y, axis=0), None

    return jax.lax.scan(trip, w, length=TRIPS)[0]


def summing_step(x):
    return jnp.tanh(x).sum(0)


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trace")
    w = jnp.eye(SIZE)
    rows = NamedSharding(Mesh(np.array(jax.devices()[:2]), ("rows",)), PartitionSpec("rows"))
    x = jax.device_put(w, rows)
    looping, summing = jax.jit(looping_step).lower(w), jax.jit(summing_step).lower(x).compile()
    compiled = looping.compile()
    start = time.perf_counter()
    with jax.profiler.trace(folder):
        for _ in range(RUNS):
            compiled(w).block_until_ready()
        summing(x).block_until_ready()
    return folder, looping, compiled, time.perf_counter() - start


def test_time_is_a_tree_of_calls_too(traced):
    report = profile(traced[0], module="looping_step")
    roots = [each for each in report.by_stack if not each.depth]
    assert sum(each.seconds for each in roots) == pytest.approx(report.seconds)
    calls = [(each.depth, each.name) for each in report.by_stack]
    assert calls[:2] == [(0, "looping_step"), (1, "looping_step.<locals>.trip")]
    with pytest.warns(hloscope.HloWarning, match="in the package absent"):
        assert profile(traced[0], module="looping_step", own="absent") == report


def test_a_loop_is_not_counted_again_for_its_body(traced):
    folder, _, compiled, wall = traced
    report = profile(folder, module="looping_step")
    first = inspect.getsourcelines(looping_step)[1]
    (product,) = (each for each in report.instructions if (each.flops or 0) >= SIZE**3 * 2 * TRIPS)
    assert (product.runs, product.flops) == (RUNS * TRIPS, RUNS * TRIPS * 2 * SIZE**3)
    assert product.sources[0].line == first + 2
    (sort,) = (each for each in report.instructions if each.opcode == "sort")
    assert (sort.runs, sort.sources[0].line) == (RUNS * TRIPS, first + 3)
    (loop,) = (each for each in report.instructions if each.opcode == "while")
    assert (loop.category, loop.flops) == ("control-flow", None)
    assert loop.seconds + product.seconds + sort.seconds <= report.timeline.seconds <= wall
    assert sum(each.flops for each in report.by_source) == pytest.approx(
        RUNS * hloscope.cost(compiled).flops, rel=1e-3
    )
    assert (report.platform, report.unmatched) == ("cpu", ())


def test_collectives_on_two_devices(traced):
    report = profile(traced[0], module="summing_step")
    assert [each.name for each in report.devices] == ["CPU:0", "CPU:1"]
    (collective,) = (each for each in report.instructions if each.category == "collective")
    assert (collective.opcode, collective.count) == ("all-reduce", 1)
    assert report.timeline.collective_seconds == pytest.approx(collective.seconds)
    assert 0 < report.timeline.exposed_collective_seconds <= report.timeline.collective_seconds


def test_the_default_is_the_slowest_program(traced):
    report = profile(traced[0])
    assert report.programs[0].name.startswith(f"{report.module}(")


def test_a_live_function_in_place_of_a_dump(traced):
    folder, lowered, compiled, _ = traced
    assert profile(folder, compiled).instructions == profile(folder, module="looping").instructions
    with pytest.raises(HloError, match="is not compiled"):
        profile(folder, lowered)
