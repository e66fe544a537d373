import pytest
from support.random_modules import random_module

from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.heap import minimum_bytes
from hloscope.formats.loading import loads
from hloscope.formats.saving import dumps
from hloscope.ir.verify import verify
from hloscope.passes.scheduling.schedule import schedule


def all_wide_first(count, extra=""):
    """Wide arrays that are each read once, in the worst order: all made before any is read."""
    wide = [f"w{n} = f32[1000] broadcast(x), dimensions={{}}" for n in range(count)]
    small = [f"cut{n} = f32[10] slice(w{n}), slice={{[0:10]}}" for n in range(count)]
    small[0] += extra
    joined = ", ".join(f"cut{n}" for n in range(count))
    root = f"ROOT r = f32[{10 * count}] concatenate({joined}), dimensions={{0}}"
    return loads("\n".join(["ENTRY e {", "x = f32[] parameter(0)", *wide, *small, root, "}"]))


def test_one_wide_array_is_alive_at_a_time():
    module = all_wide_first(20)
    changes = schedule(module)
    assert [change.action for change in changes.changed] == ["reordered", "added"]
    assert minimum_bytes(LiveRanges(module)) == 4 + 4000 + 20 * 40


def test_control_edges_hold_whatever_they_cost():
    module = all_wide_first(3, ", control-predecessors={w1, w2}")
    schedule(module)
    names = [instruction.name for instruction in module.entry.instructions]
    assert names.index("cut0") > max(names.index("w1"), names.index("w2"))


def test_a_hungry_callee_runs_while_little_else_is_alive():
    module = loads(
        """hungry {
          p = f32[] parameter(0)
          huge = f32[9000] broadcast(p), dimensions={}
          ROOT few = f32[1] slice(huge), slice={[0:1]}
        }
        ENTRY e {
          x = f32[] parameter(0)
          wide = f32[1000] broadcast(x), dimensions={}
          a = f32[1] call(x), to_apply=hungry
          ROOT r = f32[1001] concatenate(wide, a), dimensions={0}
        }"""
    )
    schedule(module)
    assert minimum_bytes(LiveRanges(module)) == 4 + 36000 + 4


@pytest.mark.parametrize("seed", range(60))
def test_valid_and_idempotent_even_after_printing(seed):
    module = random_module(seed)
    before = {each.name for c in module.computations for each in c.instructions}
    assert schedule(module)
    verify(module)
    assert module.is_scheduled
    assert {each.name for c in module.computations for each in c.instructions} == before
    revision = module.revision
    assert not schedule(module)
    assert module.revision == revision
    assert not schedule(loads(dumps(module)))


def test_a_chain_deeper_than_the_stack():
    steps = "\n".join(f"x{n + 1} = f32[8] negate(x{n})" for n in range(5000))
    module = loads(f"ENTRY e {{ x0 = f32[8] parameter(0)\n{steps} }}")
    assert [change.action for change in schedule(module).changed] == ["added"]
