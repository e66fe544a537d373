"""Turns buffer intervals and steps of the schedule into the memory report's records."""

from __future__ import annotations

from hloscope import frameworks
from hloscope.analysis.position import position_text
from hloscope.analysis.stacks import Stack, innermost_function
from hloscope.analysis.values.dataflow import Value
from hloscope.buffers.attribution import Attribution
from hloscope.buffers.intervals import BufferInterval
from hloscope.ir.walks import op_name_of
from hloscope.reports.memory.model import MemoryBuffer, Step


def describe_interval(
    attribution: Attribution, interval: BufferInterval, time: int | None = None
) -> tuple[MemoryBuffer, Stack]:
    """Return an interval's record and stack. Given a `time`, it names what reuses the memory."""
    contents = attribution.contents(interval)
    last_use = attribution.last_use_time(interval) if interval.kind == "temporary" else None
    reuser = None if time is None else attribution.temporary_at(interval, time)
    buffer = MemoryBuffer(
        name=_name(contents.value),
        shape=str(contents.value.shape),
        bytes=interval.size,
        sources=contents.sources,
        kind=interval.kind,
        label=contents.label,
        scope=contents.scope,
        memory_space=interval.memory_space,
        start=interval.start,
        end=interval.end,
        kept_by=None if last_use is None else describe_step(attribution, last_use),
        copy_of=None if contents.copy_of is None else _name(contents.copy_of),
        is_donated=interval.kind == "argument" and any(each.live_out for each in interval.values),
        is_source_inferred=contents.is_source_inferred,
        guest=None if reuser is None else _name(reuser),
        function=innermost_function(contents.stack),
    )
    return buffer, contents.stack


def describe_step(attribution: Attribution, time: int) -> Step:
    """Return the record of the instruction that runs at `time`."""
    instruction = attribution.ranges.sequence[time]
    line = attribution.line_of(instruction)
    return Step(
        name=instruction.name,
        opcode=instruction.opcode.name,
        time=time,
        sources=() if line is None else (line,),
        is_backward=frameworks.is_backward(op_name_of(instruction)),
    )


def _name(value: Value) -> str:
    return position_text(value.defining_position)
