"""The memory report for an out-of-memory error: what the error states, and what it cannot tell."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Final

from hloscope import frameworks
from hloscope.analysis.sources import SourceLine
from hloscope.analysis.stacks import Stack, innermost_function, stack_of
from hloscope.analysis.target import MemorySpace, memory_space_on
from hloscope.buffers.intervals import AllocationKind
from hloscope.errors import ParseError
from hloscope.formats.oom.model import (
    ARGUMENT,
    DUMP_FLAGS,
    DUMP_FOLDER,
    Extent,
    ListedBuffer,
    Need,
    OutOfMemory,
    OutOfMemoryText,
    Reporter,
)
from hloscope.formats.oom.recognition import error_beside
from hloscope.ir.module import Module
from hloscope.ir.source import inline_source
from hloscope.reports.memory.capacity import ON_SCOPED_VMEM, capacity_text
from hloscope.reports.memory.groups import BufferGroups
from hloscope.reports.memory.model import MemoryBuffer, MemoryReport, Padding, Step
from hloscope.reports.memory.padding import is_heavy, padding_of
from hloscope.wording import counted, human_bytes, listing

_SPACE_NUMBERS: Final = {"hbm": 0, "vmem": 1, "sflag": 2, "cmem": 3, "host": 5, "smem": 6}
_WHOLE_NEEDS: Final = (Extent.PROGRAM, Extent.KERNEL)
_NOTABLE_PADDING: Final = 0.1
_PARTS: Final = (
    "program",
    "tensor_core",
    "sparse_core",
    "arguments",
    "outputs",
    "constants",
    "temporaries",
    "fragmentation",
    "reserved",
    "requested",
    "free",
)
_KINDS: Final[dict[str, AllocationKind]] = {ARGUMENT: "argument", "global": "constant"}


@dataclass(frozen=True, kw_only=True)
class ErrorReport(MemoryReport):
    """What `memory` gives for an out-of-memory error. Its `evidence` is "error".

    `peak_bytes`, `capacity_bytes` and `buffers` are as the error states them. It lists only some
    buffers, so they need not add up to the peak. An error has no schedule: times are 0, and
    `peak_at` is blank unless one instruction is to blame.
    """

    line: int
    """The line of the log on which the error begins."""
    space: str
    """The memory that ran out, such as "HBM" or "VMEM". All the sizes are of that one."""
    extent: str
    """What the peak covers: "program", "kernel", "temporaries", "listed buffers", "allocation"."""
    stated: dict[str, int]
    """The error's other figures in bytes, such as "arguments" and "fragmentation"."""
    dump_commands: tuple[str, ...]
    """The shell commands that write a dump of the program and give the whole answer from it."""

    @property
    def headline(self) -> str:
        """What was needed and what there was, in one sentence."""
        who = self.module or "The program"
        size = f"{human_bytes(self.peak_bytes)} of {self.space}"
        if self.extent == Extent.KERNEL.value:
            kernel = f"The kernel %{self.peak_at.name}" if self.peak_at.name else "A kernel"
            text = f"{kernel} needs {human_bytes(self.peak_bytes)} of scoped {self.space}"
        elif self.extent == Extent.ALLOCATION.value:
            text = f"{who} failed to allocate {size} in one piece"
        else:
            text = f"{who} needs {'at least ' if self.may_be_low else ''}{size}"
        capacity = self.capacity_bytes
        return text if capacity is None else f"{text}, {capacity_text(self.peak_bytes, capacity)}"


def module_or_error(load: Callable[[], Module], *, estimate: bool) -> Module | ErrorReport:
    """Return the module that `load` reads, or the report of the error that it meets.

    In a log with both, an error that states a whole need is what XLA really found, so it wins
    unless `estimate` is set. One that gives only a lower bound tells less than the module.
    """
    try:
        module = load()
    except OutOfMemoryText as text:
        return _report(text)
    beside = None if estimate else error_beside(module)
    need = beside.chosen.need if beside else None
    if beside is None or need is None or need.extent not in _WHOLE_NEEDS:
        return module
    report = _report(beside)
    note = f"The log also has the module {module.name}. --estimate answers from that."
    return replace(report, notes=(*report.notes, note))


def _report(text: OutOfMemoryText) -> ErrorReport:
    error, need = text.chosen, text.chosen.need
    commands = _dump_commands(error)
    if need is None:
        cause = f"this out-of-memory error states no size. For a dump: {', then '.join(commands)}"
        raise ParseError(cause, text.file, error.line)
    space = _space(error, need)
    listed = sorted(_listed(error, need).items(), key=lambda each: -each[1].bytes)
    buffers = tuple(_buffer(number, each, space) for number, each in listed)
    groups = BufferGroups(zip(buffers, (_stack(each) for _, each in listed), strict=True))
    padding = _padding([each for _, each in listed], buffers)
    notes = (*_padding_advice(padding, need), *_limits(error, need), *_list_limits(need, buffers))
    return ErrorReport(
        module=error.module,
        peak_bytes=need.bytes,
        exact=False,
        evidence="error",
        basis=f"as stated, and as rounded, by the out-of-memory error on line {error.line}",
        peak_at=_step(error.culprit or ListedBuffer()),
        steps=0,
        allocated_bytes=None,
        host_peak_bytes=0,
        spaces=(),
        buffers=buffers,
        host_buffers=(),
        by_source=groups.by_source,
        by_scope=groups.by_scope,
        by_function=groups.by_function,
        by_stack=groups.by_stack,
        padding=padding,
        timeline=(),
        notes=(*notes, *_other_errors(text)),
        platform=error.reporter.platform,
        capacity_bytes=error.sizes.get("capacity"),
        may_be_low=need.extent not in _WHOLE_NEEDS,
        line=error.line,
        space=space.label,
        extent=need.extent.value,
        stated={name: error.sizes[name] for name in _PARTS if name in error.sizes},
        dump_commands=commands,
    )


def _space(error: OutOfMemory, need: Need) -> MemorySpace:
    is_scoped = need.extent is Extent.KERNEL or any(
        each.kind == "scoped" for each in error.buffers.values()
    )
    word = error.words.get("space", "vmem" if is_scoped else "hbm")
    if word not in _SPACE_NUMBERS:
        return MemorySpace(-1, word, is_host=False, is_main=False)
    return memory_space_on(error.reporter.platform, _SPACE_NUMBERS[word])


def _listed(error: OutOfMemory, need: Need) -> dict[int, ListedBuffer]:
    """Return the error's list, or failing that the one array or kernel that it blames."""
    if error.buffers or error.culprit is None:
        return error.buffers
    return {1: replace(error.culprit, bytes=need.bytes)}


def _buffer(number: int, listed: ListedBuffer, space: MemorySpace) -> MemoryBuffer:
    name = listed.name or f"buffer {number}"
    kind = _KINDS.get(listed.kind, "constant" if listed.opcode == "constant" else "temporary")
    scope, label = frameworks.scope_and_operation(listed.op_name)
    if kind == "argument":
        scope, label = "", frameworks.argument_name(listed.op_name) or name
    elif frameworks.is_backward(scope):
        label += " (backward)"
    return MemoryBuffer(
        name=name,
        shape="" if listed.shape is None else str(listed.shape),
        bytes=listed.bytes,
        sources=_sources(listed),
        kind=kind,
        label=label or listed.custom_call_target or listed.opcode or listed.tag,
        scope=scope,
        memory_space=space.number,
        start=0,
        end=0,
        function=innermost_function(_stack(listed)),
    )


def _stack(listed: ListedBuffer) -> Stack:
    return stack_of(inline_source(listed.source_file, listed.source_line))


def _sources(listed: ListedBuffer) -> tuple[SourceLine, ...]:
    function, file = frameworks.function_and_file(listed.source_file)
    return (SourceLine(file, listed.source_line, function),) if file else ()


def _step(culprit: ListedBuffer) -> Step:
    is_backward = frameworks.is_backward(culprit.op_name)
    return Step(culprit.name, culprit.opcode, 0, _sources(culprit), is_backward)


def _padding(listed: list[ListedBuffer], buffers: tuple[MemoryBuffer, ...]) -> tuple[Padding, ...]:
    found = []
    for each, buffer in zip(listed, buffers, strict=True):
        if each.shape is not None and each.shape.is_array:
            # Without an unpadded size, the shape tells it, if the buffer holds just that array.
            is_whole = each.shape.bytes == each.bytes
            data = each.data_bytes or (each.shape.data_bytes if is_whole else each.bytes)
            if is_heavy(each.bytes, data):
                sources, space = buffer.sources, buffer.memory_space
                found.append(padding_of(buffer.name, each.shape, each.bytes, data, sources, space))
    return tuple(sorted(found, key=lambda each: each.data_bytes - each.bytes))


def _padding_advice(padding: tuple[Padding, ...], need: Need) -> Iterator[str]:
    wasted = sum(each.bytes - each.data_bytes for each in padding)
    if wasted >= _NOTABLE_PADDING * need.bytes:
        yield (
            f"{human_bytes(wasted)} of it is padding. Put a larger dimension last, or merge the"
            " small one with its neighbour."
        )


def _limits(error: OutOfMemory, need: Need) -> Iterator[str]:
    """Yield a sentence for each thing that the error's figure does not tell."""
    sizes = error.sizes
    if need.extent is not Extent.KERNEL and _space(error, need).label == "VMEM":
        yield "This says nothing of HBM. If the VMEM is a Pallas kernel's, give it smaller blocks."
    if need.extent is Extent.KERNEL:
        yield (
            "This is one kernel's working space, and says nothing of HBM. To make it fit,"
            f" {ON_SCOPED_VMEM}."
        )
    elif need.extent is Extent.ALLOCATION:
        yield "The error gives one allocation, and not the program's peak, which may be far higher."
    elif need.extent is not Extent.PROGRAM:
        yield f"The text lacks the error's total, so this is only the {need.extent.value}."
    elif sizes.get("arguments") == 0 and error.reporter is Reporter.TPU_COMPILER:
        yield "The error counts no arguments. If the program has any, a run needs those too."
    is_compiling = error.reporter in (Reporter.TPU_COMPILER, Reporter.TPU_ALLOCATOR)
    if is_compiling and "space" not in error.words and need.extent is not Extent.KERNEL:
        yield "The text does not say which memory this is. It may be HBM or VMEM."
    if error.reporter in (Reporter.GPU_RUNTIME, Reporter.TPU_RUNTIME):
        yield (
            "It failed while running, so other arrays and programs held memory too. The error"
            " cannot tell which. In JAX, jax.live_arrays() lists those of the process."
        )


def _list_limits(need: Need, buffers: tuple[MemoryBuffer, ...]) -> Iterator[str]:
    """Yield a sentence for each thing that the error's list of buffers does not tell."""
    if not buffers:
        yield "The error names no array. A dump names them all, with their lines."
        return
    unlisted = need.bytes - sum(each.bytes for each in buffers)
    if unlisted > need.bytes // 100:
        listed = counted(len(buffers), "buffer")
        yield f"The error lists {listed}, which leaves {human_bytes(unlisted)} unexplained."
    unplaced = sum(each.bytes for each in buffers if not each.sources and each.kind != "argument")
    if unplaced:
        yield f"It has no source line for {human_bytes(unplaced)}. A dump can trace those."
    if need.extent is not Extent.KERNEL:
        yield "It cannot tell what keeps a buffer alive, or when the peak comes."


def _other_errors(text: OutOfMemoryText) -> Iterator[str]:
    others = [
        f"{number} (line {error.line})"
        for number, error in enumerate(text.errors, 1)
        if error is not text.chosen
    ]
    if others:
        yield f"The log has other errors. --module chooses one by number: {listing(others, 'or')}."


def _dump_commands(error: OutOfMemory) -> tuple[str, ...]:
    choice = f" --module {shlex.quote(error.module)}" if error.module else ""
    return f"{DUMP_FLAGS} python YOUR_PROGRAM.py", f"hloscope memory {DUMP_FOLDER}{choice}"
