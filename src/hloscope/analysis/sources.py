"""Finds the lines of the user's program that an instruction came from.

>>> from hloscope.analysis.sources import sources_of
>>> module = hloscope.loads('''
... fused {
...   p = f32[8] parameter(0)
...   e = f32[8] exponential(p), metadata={source_file="model.py" source_line=3}
...   ROOT n = f32[8] negate(e), metadata={source_file="model.py" source_line=4}
... }
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT y = f32[8] fusion(x), kind=kLoop, calls=fused
... }''')
>>> [str(line) for line in sources_of(module.entry.root)]
['model.py:4', 'model.py:3']
"""

from __future__ import annotations

import dataclasses
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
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
_MOST_NEIGHBOURS = 48


@dataclasses.dataclass(frozen=True)
class SourceLine:
    """A line of the user's program. It prints as `file:line`."""

    file: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def sources_of(instruction: Instruction) -> tuple[SourceLine, ...]:
    """Return the lines that made an instruction, the most relevant first.

    Its own line comes first. For a fusion or an `async-start`, the line of the root inside
    follows, and then the lines that have the most instructions inside, which costs a pass
    over the body. The framework's lines are given only if there is none of the user's.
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
    """Return the first and most relevant of some lines, or `None` if there are none."""
    return sources[0] if sources else None


def user_line(instruction: Instruction) -> SourceLine | None:
    """Return an instruction's own line, unless it has none or only the framework's."""
    source = instruction.source
    return _line(source) if source is not None and source.is_user else None


def _line(source: Source) -> SourceLine:
    return SourceLine(source.file, source.line, source.function)


def _sources_inside(wrapper: Instruction) -> list[Source]:
    """Return the sources of a wrapper's root, and then of its body by how often they occur."""
    bodies = [wrapper.called_computations[0]]
    root = bodies[0].root
    if root.opcode.flow is Flow.FUSION:  # an asynchronous fusion
        bodies.append(root.fused_computation)
    counts = Counter(each.source for body in bodies for each in body.instructions)
    ranked = [*(body.root.source for body in bodies), *(s for s, _ in counts.most_common())]
    return [source for source in ranked if source is not None]


def first_sources(instructions: Iterable[Instruction]) -> tuple[SourceLine, ...]:
    """Return a few distinct lines: the most relevant one of each of the first instructions."""
    asked = islice(instructions, _MOST_ASKED)
    return few_lines(line for each in asked for line in sources_of(each)[:1])


def few_lines(lines: Iterable[SourceLine]) -> tuple[SourceLine, ...]:
    """Return the first few of the lines that differ in file or line number."""
    distinct: dict[str, SourceLine] = {}
    for line in lines:
        distinct.setdefault(str(line), line)
    return tuple(distinct.values())[:_MOST_LINES]


def nearest_first(
    start: Instruction, neighbours: Callable[[Instruction], Iterable[Instruction]]
) -> Iterator[Instruction]:
    """Yield `start` and then a few dozen instructions around it, breadth first.

    This is where to look for a line when the compiler added `start` and gave it none.
    """
    seen = {start}
    pending = deque([start])
    while pending:
        instruction = pending.popleft()
        yield instruction
        for neighbour in islice(neighbours(instruction), _MOST_NEIGHBOURS - len(seen)):
            if neighbour not in seen:
                seen.add(neighbour)
                pending.append(neighbour)


def cached_sources(analyses: Analyses) -> Callable[[Instruction], tuple[SourceLine, ...]]:
    """Return a `sources_of` that remembers its answers, so that a fusion is read only once."""
    return analyses.get(_new_source_cache)


def _new_source_cache(_: Analyses) -> Callable[[Instruction], tuple[SourceLine, ...]]:
    return cache(sources_of)
