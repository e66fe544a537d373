"""The sections of the page about memory: the report of the peak, and every buffer of the run."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.analysis.sources import SourceLine
from hloscope.buffers.footprint import footprint
from hloscope.explorer.columns import Section, fields_of, interned
from hloscope.explorer.digests import report_section
from hloscope.ir.source import Frame
from hloscope.reports.common.groups import without_shared_calls
from hloscope.reports.memory import MemoryBuffer, memory
from hloscope.reports.memory.groups import scope_key, source_key, stack_key
from hloscope.reports.memory.report import lifetimes_with_stacks

_Path: TypeAlias = tuple[str, ...]
"""A buffer's frames in a flame graph, outermost first. A newline parts a name from its place."""

_SHOWN_FIELDS = """name shape bytes sources kind label memory_space start end kept_by is_donated
    is_source_inferred"""


def peak_section(analyses: Analyses) -> Section:
    """Return the memory report without its buffers, so that the overview need not wait for them."""
    unwanted = "buffers host_buffers on_chip_buffers by_scope by_function by_stack"
    return report_section(memory(analyses), *unwanted.split())


def memory_section(analyses: Analyses) -> Section:
    """Return the buffers with their paths, and the use of each memory at each step.

    The first of `usages` is that of main memory. A path starts with the buffer's group in the
    report's grouping of the same name.
    """
    lifetimes, stacks = lifetimes_with_stacks(analyses)
    found, buffers = footprint(analyses), lifetimes.buffers
    usages = [(None, found.device), *((s.number, each) for s, each in found.others.items())]
    stacks = list(map(stack_key, buffers, stacks))
    shorter = without_shared_calls(stacks)
    calls = {stack: tuple(map(_call_name, path)) for stack, path in shorter.items()}
    names = list(map(_own_frames, buffers))

    def paths(groups: Iterable[_Path]) -> Section:
        return interned(group + name for group, name in zip(groups, names, strict=True))

    return {
        "schedule": lifetimes.schedule,
        "usages": [
            {"space": number, "levels": each.bytes_by_time, "peak_time": each.peak_time}
            for number, each in usages
        ],
        "buffers": {
            **fields_of(buffers, _SHOWN_FIELDS.split()),
            "by_source": paths((source_key(each),) for each in buffers),
            "by_function": paths((_function_name(shorter[each][-1]),) for each in stacks),
            "by_stack": paths(map(calls.__getitem__, stacks)),
            "by_scope": paths(tuple(scope_key(each).split("/")) for each in buffers),
        },
    }


def _call_name(call: Frame) -> str:
    return (
        f"{call.function}\n{SourceLine(call.file, call.line)}"
        if call.line
        else _function_name(call)
    )


def _function_name(call: Frame) -> str:
    return f"{call.function}\n{call.file}" if call.file else call.function


def _own_frames(buffer: MemoryBuffer) -> _Path:
    """Return the frames that name a buffer. The argument `params['w'][0]` has three."""
    is_named = buffer.kind == "argument" and buffer.label != buffer.name
    return tuple(frameworks.tree_steps(buffer.label) if is_named else ()) or (buffer.label,)
