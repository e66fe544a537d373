"""Reports agree on the figures that they share, on random modules."""

import random
from collections import Counter

import pytest
from support.random_modules import random_module

import hloscope
from hloscope import passes
from hloscope.reports.donation import lost_donation_bytes

SEEDS = range(40)

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")


def program(seed):
    """A module with collectives, copies and donations, at one of four stages."""
    module = random_module(seed, async_pairs=True, communication=True)
    chance = random.Random(seed)
    module.set_attribute("replica_count", "2")
    outputs = dict(enumerate(module.entry.root.shape.elements))
    aliases, donors = [], []
    for number, parameter in enumerate(module.entry.parameters):
        output = next((n for n, shape in outputs.items() if shape == parameter.shape), None)
        if output is not None and chance.random() < 0.4:
            del outputs[output]
            aliases.append(f"{{{output}}}: ({number}, {{}}, may-alias)")
        elif chance.random() < 0.4:
            donors.append(f"({number}, {{}})")
    for key, entries in (("input_output_alias", aliases), ("buffer_donor", donors)):
        if entries:
            module.set_attribute(key, f"{{ {', '.join(entries)} }}")
    if seed % 4 == 1:
        passes.schedule(module)
    elif seed % 4:
        module.is_scheduled = True
    if seed % 8 == 3:
        module.set_attribute("num_partitions", "2")
        module.entry.root.set_attribute("frontend_attributes", r'{xla.sdy.sharding="[{\"x\"}]"}')
    return module


@pytest.fixture(scope="module", params=SEEDS)
def module(request):
    """Each report is given the bare module, so that no figure agrees by being shared."""
    return program(request.param)


@pytest.fixture(scope="module")
def diff(module):
    return hloscope.diff(module, module.clone())


def is_broken(module, **limit):
    (rule,) = hloscope.check(module, **limit).rules
    return rule.outcome == "broken"


def test_the_modules_have_all_that_is_compared():
    seen = Counter()
    for module in map(program, SEEDS):
        seen.update(hloscope.collectives(module).totals.keys())
        seen.update({each.status for each in hloscope.donation(module).arguments})
        seen.update({each.opcode for each in hloscope.copies(module).copies})
        seen.update({each.kind for each in hloscope.check(module, min_size=0).findings})
    wanted = """send recv all-gather collective-permute ragged-all-to-all copy copy-start reused
        in-vain could-donate dead-loop-state unused-argument unusable-donation missed-donation"""
    assert [name for name in wanted.split() if not seen[name]] == []


def test_sizes(module, diff):
    summary, calls = hloscope.summary(module), hloscope.calls(module)
    assert diff.before == diff.after
    assert summary.computations == diff.before.computations == len(calls.computations)
    assert {
        diff.before.instructions,
        hloscope.dead(module).instructions,
        sum(summary.opcodes.values()),
        sum(each.instructions for each in calls.computations),
    } == {summary.instructions}
    assert summary.loops == sum(call.role == "body" for call in calls.calls)
    assert summary.fusions == sum(call.opcode == "fusion" for call in calls.calls)


def test_stage(module, diff):
    reports = (hloscope.check, hloscope.copies, hloscope.dead, hloscope.donation)
    (is_optimized,) = {report(module).is_optimized for report in reports}
    collectives = hloscope.collectives(module)
    assert is_optimized == (hloscope.memory(module).evidence != "unscheduled")
    assert collectives.is_partitioned == diff.before.is_partitioned
    assert collectives.is_partitioned or not is_optimized
    assert collectives.is_scheduled == hloscope.summary(module).is_scheduled


def test_collectives(module, diff):
    report = hloscope.collectives(module)
    assert hloscope.summary(module).collectives == report.total.count == diff.before.collectives
    assert diff.before.collectives_by_kind == report.totals
    assert is_broken(module, forbid="all-gather") == ("all-gather" in report.totals)
    moved = diff.before.collective_bytes
    assert not is_broken(module, max_collective_bytes=moved)
    assert not moved or is_broken(module, max_collective_bytes=moved - 1)


def test_copies(module, diff):
    total = hloscope.copies(module).total
    assert hloscope.summary(module).copies == total.count == diff.before.copies
    assert total.bytes == diff.before.copy_bytes


def test_peak(module, diff):
    peak = hloscope.memory(module).peak_bytes
    assert peak == diff.peak_before.peak_bytes == max(hloscope.lifetimes(module).device_bytes)
    assert not is_broken(module, max_peak=peak)
    assert is_broken(module, max_peak=peak - 1)


def test_arguments_and_dead_bytes(module):
    donation, dead = hloscope.donation(module), hloscope.dead(module)
    check, summary = hloscope.check(module, min_size=0), hloscope.summary(module)

    def found(kind):
        return sum(each.bytes for each in check.of_kind(kind))

    assert summary.arguments == len(donation.arguments)
    assert summary.argument_bytes == sum(donation.totals.values())
    assert summary.argument_bytes == sum(s.arguments for s in hloscope.memory(module).spaces)
    lost = donation.totals["in-vain"], sum(a.bytes for a in donation.arguments if a.is_missed)
    assert (found("unusable-donation"), found("missed-donation")) == lost
    assert lost_donation_bytes(hloscope.Analyses(module)) == lost
    updated = (each for each in dead.of_cause("dead-loop-state") if each.is_updated)
    assert found("dead-loop-state") == sum(each.bytes for each in updated)
    lenders = {a.position for a in donation.arguments if a.status in ("reused", "undecided")}
    unused = (each for each in dead.of_cause("unused-argument") if each.position not in lenders)
    assert found("unused-argument") == sum(each.bytes for each in unused)
