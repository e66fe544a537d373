"""Reads `BufferAssignment::ToString` and `HloLiveRange::ToString`, in one pass over each.

Newer dumps keep them in `-buffer-assignment.txt` and `-live-range.txt`. Older ones
append the second to the first. The "(peak)" listing is not read: it is not the peak.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Final, TypeAlias

from hloscope.errors import HloError, ParseError
from hloscope.formats.assignment.model import Allocation, AssignedValue, Assignment
from hloscope.ir.origin import Companion
from hloscope.ir.shape import Index, Shape
from hloscope.ir.syntax.shape_reader import parse_shape

_Ticks: TypeAlias = dict[tuple[str, Index], tuple[int, int]]

# These run on every line, so their repeats are possessive and never backtrack.
_NUMBER: Final = r"\d{1,19}+"
_INDEX: Final = rf"\{{((?:{_NUMBER}(?:,{_NUMBER})*)?)\}}"
_ALLOCATION: Final = re.compile(
    rf"allocation ({_NUMBER}): (?:0x\w+, )?size ({_NUMBER})(.*):", re.ASCII
)
_COLOR: Final = re.compile(rf", color ({_NUMBER})", re.ASCII)
_VALUE: Final = re.compile(
    rf" value: <\d++ ([^\s{{>]++) ?(?:{_INDEX})?[^>]*+> \(size=({_NUMBER}),offset=({_NUMBER})\): "
    r"(\(|(?:b\()?\w++\[[^\]]*+\]\S*+)",
    re.ASCII,
)
_HEADER: Final = re.compile(rf"^HloLiveRange \(max ({_NUMBER})\):", re.ASCII | re.MULTILINE)
_STEP: Final = re.compile(rf" ++({_NUMBER}):(\S++)", re.ASCII)
_RANGE: Final = re.compile(rf" ++([^\s{{]++){_INDEX}:({_NUMBER})-({_NUMBER})", re.ASCII)
_NO_LIVE_RANGES = "HloLiveRange not available"  # all that the file says of a finalized assignment


def read_assignment_text(assignment: str, live_ranges: str | None = None) -> Assignment:
    """Read an assignment, with ticks if either text has the live ranges. Raises `ParseError`."""
    clock: list[str] = []
    ticks: _Ticks = {}
    if live_ranges is not None and not live_ranges.startswith(_NO_LIVE_RANGES):
        clock, ticks = _read_live_ranges(live_ranges, Companion.LIVE_RANGE_TEXT)
    elif _HEADER.search(assignment):
        clock, ticks = _read_live_ranges(assignment, Companion.ASSIGNMENT_TEXT)
    allocations = _read_allocations(assignment, clock, ticks)
    return Assignment(allocations, unplaced=[name for name, _ in ticks])


def _read_allocations(text: str, clock: list[str], ticks: _Ticks) -> list[Allocation]:
    """Read the allocations, and remove from `ticks` each value that one of them holds."""
    file = Companion.ASSIGNMENT_TEXT
    count = size = 0
    allocations: list[Allocation] = []
    values: list[AssignedValue] | None = None
    shape_of = cache(_array_shape)
    for number, line in _lines(text):
        if values is not None and (match := _VALUE.match(line)):
            try:
                values.append(_value(match, shape_of(match[5]), ticks))
            except HloError:
                raise _error("this value's shape cannot be read", file, number) from None
            if values[-1].offset + values[-1].size > size:
                raise _error("this value does not fit in its allocation", file, number)
        elif match := _ALLOCATION.fullmatch(line):
            # A TPU lists a pool that nothing uses as an allocation of no bytes.
            if (values == [] and size) or int(match[1]) != count:
                raise _error("lines are missing before this one", file, number)
            count += 1
            size = int(match[2])
            values = []
            if ", thread-local" not in match[3]:
                allocations.append(_allocation(size, match[3], values, clock))
        elif line.startswith(("Total bytes used", "Used values")):
            break
        elif line != "BufferAssignment:" and not line.startswith(("  ", " reused by")):
            raise _error("expected an allocation or a value", file, number)
    return allocations


def _allocation(size: int, flags: str, values: list[AssignedValue], clock: list[str]) -> Allocation:
    color = _COLOR.search(flags)
    return Allocation(
        size=size,
        memory_space=int(color[1]) if color else 0,
        is_parameter=", parameter " in flags,
        is_constant=", constant" in flags,
        lives_out=", maybe-live-out" in flags,
        values=values,
        clock=clock,
    )


def _array_shape(text: str) -> Shape | None:
    return None if text == "(" else parse_shape(text)


def _value(match: re.Match[str], shape: Shape | None, ticks: _Ticks) -> AssignedValue:
    name, index_text, size, offset, _ = match.groups()
    index = _numbers(index_text or "")
    return AssignedValue(name, index, shape, int(offset), int(size), ticks.pop((name, index), None))


def _read_live_ranges(text: str, file: Companion) -> tuple[list[str], _Ticks]:
    header = _HEADER.search(text)
    if header is None:
        raise _error("expected a line 'HloLiveRange (max N):'", file)
    clock: list[str] = []
    ticks: _Ticks = {}
    for number, line in _lines(text, header.end()):
        if match := _RANGE.fullmatch(line):
            name, index, start, end = match.groups()
            first, last = int(start), int(end)
            if not first <= last <= len(clock) or first == len(clock):
                raise _error("this range is outside the instruction sequence", file, number)
            ticks[name, _numbers(index)] = first, last
        elif (match := _STEP.fullmatch(line)) and int(match[1]) == len(clock):
            clock.append(match[2])
        elif line.lstrip().startswith("Live ranges at"):
            return clock, ticks
        elif line.strip() not in ("InstructionSequence:", "BufferLiveRange:"):
            raise _error("expected the next instruction or a live range", file, number)
    raise _error("it ends in the middle of the live ranges", file)


def _lines(text: str, start: int = 0) -> Iterator[tuple[int, str]]:
    """Yield the number and text of each line from offset `start` on that is not blank."""
    first = text.count("\n", 0, start) + 1
    for number, line in enumerate(text[start:].split("\n"), first):
        if stripped := line.rstrip():
            yield number, stripped


def _numbers(text: str) -> tuple[int, ...]:
    return tuple([int(each) for each in text.split(",")]) if text else ()


def _error(cause: str, file: Companion, line: int | None = None) -> ParseError:
    return ParseError(cause, f"*{file.value}", line)
