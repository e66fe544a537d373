"""The lines of the user's program that reports point at."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.source import Source

if TYPE_CHECKING:
    from hloscope.analysis.cache import Analyses

_MOST_SOURCES = 8
_MOST_ASKED = 24
_MOST_LINES = 4


@dataclasses.dataclass(frozen=True)
class SourceLine:
    """A line of the user's program. It prints as `file:line`."""

    file: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def sources_of(instruction: Instruction) -> tuple[SourceLine, ...]:
    """The lines that made an instruction, the most telling first.

    After its own comes, for a fusion or an asynchronous wrapper, the line of the
    root inside and then those with the most instructions. The framework's lines
    are given only where there is none of the user's.
    """
    own = instruction.source
    found = [own] if own is not None else []
    if instruction.opcode.flow in (Flow.FUSION, Flow.ASYNC_START):
        found += _sources_inside(instruction)
    found = [source for source in found if source.is_user] or found
    lines = {(s.file, s.line): _line(s) for s in reversed(found)}
    order = dict.fromkeys((source.file, source.line) for source in found)
    return tuple(lines[place] for place in order)[:_MOST_SOURCES]


def first_line(sources: tuple[SourceLine, ...]) -> SourceLine | None:
    """The most telling of some lines, if there are any."""
    return sources[0] if sources else None


def user_line(instruction: Instruction) -> SourceLine | None:
    """The instruction's own line, unless it has none or only the framework's."""
    source = instruction.source
    return _line(source) if source is not None and source.is_user else None


def _line(source: Source) -> SourceLine:
    return SourceLine(source.file, source.line, source.function)


def _sources_inside(wrapper: Instruction) -> list[Source]:
    bodies = [wrapper.called_computations[0]]
    root = bodies[0].root
    if root.opcode.flow is Flow.FUSION:  # an asynchronous fusion
        bodies.append(root.called_computations[0])
    counts = Counter(each.source for body in bodies for each in body.instructions)
    ranked = [*(body.root.source for body in bodies), *(s for s, _ in counts.most_common())]
    return [source for source in ranked if source is not None]


def first_sources(instructions: Iterable[Instruction]) -> tuple[SourceLine, ...]:
    """A few distinct lines: the most telling one of each of the first instructions."""
    asked = islice(instructions, _MOST_ASKED)
    return few_lines(line for each in asked for line in sources_of(each)[:1])


def few_lines(lines: Iterable[SourceLine]) -> tuple[SourceLine, ...]:
    """The first few that differ in file or line."""
    distinct: dict[str, SourceLine] = {}
    for line in lines:
        distinct.setdefault(str(line), line)
    return tuple(distinct.values())[:_MOST_LINES]


def cached_sources(analyses: Analyses) -> Callable[[Instruction], tuple[SourceLine, ...]]:
    """Return a `sources_of` that remembers its answers, so that a fusion is read only once."""
    return analyses.get(_new_source_cache)


def _new_source_cache(_: Analyses) -> Callable[[Instruction], tuple[SourceLine, ...]]:
    return cache(sources_of)
