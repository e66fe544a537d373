"""`profile`: joins the measured time of one program to its instructions, lines and costs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.analysis import cost_analysis_of
from hloscope.analysis.cost.attribution import CostAttribution, Place
from hloscope.analysis.cost.contexts import Context
from hloscope.collector import collector_paused
from hloscope.formats.ownership import Packages
from hloscope.formats.xspace.activity import Events
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, Phase
from hloscope.ir.walks import sites_calling, with_all_callers
from hloscope.reports.common.groups import Grouper, Members
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.common.surroundings import with_surroundings
from hloscope.reports.common.totals import grouped
from hloscope.reports.cost.groupings import GROUPINGS
from hloscope.reports.profile.join import COMMAND_BUFFER, Joined, Joiner
from hloscope.reports.profile.model import (
    DeviceTime,
    NamedTime,
    ProfileReport,
    TimedInstruction,
    TimeGroup,
    Timeline,
)
from hloscope.reports.profile.timeline import Categories, divide_time
from hloscope.reports.profile.trace import Trace
from hloscope.wording import counted, listing, percent

_PICOSECONDS = 10**12
_NOTABLE_SHARE = 0.05
_UNEVEN = 1.25


class _Row(NamedTuple):
    """An instruction with its place. It `is_unknown` if it does work that is not counted."""

    record: TimedInstruction
    place: Place
    is_unknown: bool


def profile(
    trace: object,
    dump: object = None,
    *,
    module: str | int | None = None,
    device: str | int | None = None,
    own: Packages = (),
) -> ProfileReport:
    """Say which instructions and lines took the time in a profile, and how well they used it.

    `trace` is an `.xplane.pb`, or the folder that `jax.profiler.trace` wrote. The HLO is the
    profile's own, unless `dump` is a source that has it. `module` chooses a program other than
    the slowest, and `device` takes one device in place of the mean of all. `own` names
    installed packages that count as the user's code.
    """
    with collector_paused():
        return profile_of(Trace(trace), dump, module, device, own)


def profile_of(
    traced: Trace,
    dump: object,
    module: str | int | None = None,
    device: str | int | None = None,
    own: Packages = (),
) -> ProfileReport:
    """Return what `profile` does, for a trace that has been read."""
    with collector_paused():
        program, analyses = traced.subject(dump, module)
        analyses = analyses_of(analyses, None, None, own)
        joiner = Joiner(analyses, program)
        devices = [joiner.join(each) for each in traced.devices_of(program, device)]
        timed = dict.fromkeys(each for joined in devices for each in joined.matched)
        categories = Categories(analyses, timed)
        describer = _Describer(analyses, devices, categories)
        rows = sorted(map(describer.row, timed), key=lambda r: (-r.record.seconds, r.record.name))
        unmatched = _unmatched(devices)
        columns = zip(*(divide_time(each, categories) for each in devices), strict=True)
        timeline = Timeline(*(_seconds(sum(column), len(devices)) for column in columns))
        programs = (
            _named_time(each.label, traced.programs[each], len(traced.devices_of(each)))
            for each in traced.slowest_first()
        )
        groups = _groupings(rows)
        report = ProfileReport(
            module=analyses.module.name,
            platform=devices[0].device.platform,
            seconds=sum(row.record.seconds for row in rows),
            unmatched_seconds=sum(each.seconds for each in unmatched),
            timeline=timeline,
            devices=tuple(map(_device_time, devices)),
            instructions=tuple(row.record for row in rows),
            by_source=groups["source"],
            by_function=groups["function"],
            by_scope=groups["scope"],
            by_type=groups["type"],
            by_direction=groups["direction"],
            unmatched=unmatched,
            programs=tuple(sorted(programs, key=lambda each: -each.seconds)),
            notes=tuple(_notes(devices, rows, timeline)),
            by_stack=groups["stack"],
        )
    return with_surroundings(marked(report, analyses.module), analyses.module)


class _Describer:
    """Makes the rows of one module's instructions."""

    def __init__(self, analyses: Analyses, devices: list[Joined], categories: Categories) -> None:
        self._attribution = analyses.get(CostAttribution)
        self._contexts = self._attribution.contexts.shared()
        self._devices = devices
        self._categories = categories
        self._uncertain = _with_unknown_cost(analyses)

    def row(self, instruction: Instruction) -> _Row:
        """Return the record and the place of an instruction that has events."""
        count = len(self._devices)
        events = [each for joined in self._devices for each in joined.matched.get(instruction, ())]
        time = _named_time(instruction.name, events, count)
        runs = sum(joined.runs.get(instruction, 0) for joined in self._devices)
        category = self._categories.of(instruction)
        is_whole = self._categories.is_whole(instruction)
        is_unknown = is_whole and instruction in self._uncertain
        flops = size = None
        if is_whole and not is_unknown:
            cost = self._attribution.costs.of(instruction)
            flops, size = cost.flops * runs // count, cost.bytes_accessed * runs // count
        # The events of an asynchronous operation's parts need not cover its work.
        working = time.seconds if instruction.opcode.phase is Phase.WHOLE else 0
        context = self._contexts.get(instruction.parent, Context())
        place = self._attribution.main_place(instruction, context)
        record = TimedInstruction(
            name=instruction.name,
            opcode=instruction.opcode.name,
            category=category,
            seconds=time.seconds,
            count=time.count,
            runs=_per_device(runs, count),
            flops=flops,
            bytes_accessed=size,
            flops_per_second=_rate(flops, working),
            bytes_per_second=_rate(size, working),
            sources=self._attribution.sources(instruction, place),
            is_source_inferred=place.is_inferred,
        )
        return _Row(record, place, is_unknown)


def _with_unknown_cost(analyses: Analyses) -> set[Instruction]:
    """Return what is not counted or takes an unknown branch, and all that calls any of that."""
    costs = cost_analysis_of(analyses)
    found = {*costs.uncounted, *(each for each in costs.estimated if each.opcode is CONDITIONAL)}
    holders = with_all_callers(each.parent for each in found)
    return found.union(*map(sites_calling, holders))


def _seconds(picoseconds: int, devices: int) -> float:
    return picoseconds / (_PICOSECONDS * devices)


def _per_device(count: int, devices: int) -> int:
    return max(round(count / devices), 1)


def _rate(count: int | None, seconds: float) -> float | None:
    return count / seconds if count is not None and seconds else None


def _named_time(name: str, found: Sequence[Events], devices: int) -> NamedTime:
    seconds = _seconds(sum(each.own_time for each in found), devices)
    return NamedTime(name, seconds, _per_device(sum(len(each.starts) for each in found), devices))


def _device_time(joined: Joined) -> DeviceTime:
    events = [each for found in joined.matched.values() for each in found]
    return DeviceTime(joined.device.name, _named_time("", events, 1).seconds)


def _unmatched(devices: list[Joined]) -> tuple[NamedTime, ...]:
    by_kernel: dict[str, list[Events]] = defaultdict(list)
    for joined in devices:
        for operation, events in joined.unmatched.items():
            by_kernel[operation.kernel].append(events)
    times = (_named_time(name, found, len(devices)) for name, found in by_kernel.items())
    return tuple(sorted(times, key=lambda each: (-each.seconds, each.name)))


def _groupings(rows: list[_Row]) -> dict[str, tuple[TimeGroup, ...]]:
    at = grouped(rows, lambda row: row.place)
    weights = {place: sum(row.record.seconds for row in found) for place, found in at.items()}
    grouper = Grouper(at, lambda places: -sum(map(weights.__getitem__, places)))
    return {
        by: tuple(
            _group(members, [row for place in members.items for row in at[place]])
            for members in grouping(grouper)
        )
        for by, grouping in GROUPINGS.items()
    }


def _group(members: Members[Place], rows: list[_Row]) -> TimeGroup:
    seconds = sum(row.record.seconds for row in rows)
    flops = size = None
    if sum(row.record.seconds for row in rows if row.is_unknown) <= _NOTABLE_SHARE * seconds:
        flops = sum(row.record.flops or 0 for row in rows)
        size = sum(row.record.bytes_accessed or 0 for row in rows)
    rates = _rate(flops, seconds), _rate(size, seconds)
    return TimeGroup(members.name, seconds, flops, size, *rates, members.sources, members.depth)


def _notes(devices: list[Joined], rows: list[_Row], timeline: Timeline) -> Iterator[str]:
    names = dict.fromkeys(
        each.hlo_op for joined in devices for each in joined.unmatched if each.program
    )
    missing = [name for name in names if name and not name.startswith(COMMAND_BUFFER)]
    if missing:
        yield (
            f"The module lacks {counted(len(missing), 'instruction')} that ran, such as"
            f" {listing(missing, most=3)}. It may be from another compilation."
        )
    is_recorded = any(name.startswith(COMMAND_BUFFER) for name in names)
    if is_recorded or any(joined.by_kernel_name for joined in devices):
        yield (
            "Kernels in command buffers were matched by name. That misses libraries, and puts"
            " fusions that share a kernel on the first. For exact lines, trace with"
            " XLA_FLAGS=--xla_gpu_enable_command_buffer="
        )
    total = sum(row.record.seconds for row in rows)
    guessed = sum(row.record.seconds for row in rows if row.place.is_inferred and row.place.line)
    if guessed > _NOTABLE_SHARE * total:
        share = percent(guessed, total)
        yield f"{share} of the time has no line of its own, and is put on the nearest."
    busy = timeline.seconds - timeline.idle_seconds
    if total > _UNEVEN * busy > 0:
        is_cpu = devices[0].device.platform == "cpu"
        waiting = " On a CPU, the time of each then includes waiting for threads." if is_cpu else ""
        factor = f"{total / busy:.1f}"
        yield f"Instructions overlap, and add up to {factor} times the busy time.{waiting}"
    times = sorted(map(_device_time, devices), key=lambda each: each.seconds)
    if times[-1].seconds > _UNEVEN * total:
        yield (
            f"The devices differ: {times[-1].name} took {times[-1].seconds / total:.1f} times the"
            " mean. Choose one device to see it alone."
        )
