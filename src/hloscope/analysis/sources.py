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

JAX puts the line on the call of a jitted function such as `jnp.sort`, and none inside it.
`SourceFinder` lets such a call stand for what it runs, which `sources_of` alone does not.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Final, final

from hloscope.analysis.source_line import SourceLine as SourceLine
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, FUSION, Flow
from hloscope.ir.source import Source
from hloscope.ir.walks import instructions_in, sites_calling

if TYPE_CHECKING:
    from hloscope.analysis.cache import Analyses

_MOST_SOURCES: Final = 8
_MOST_ASKED: Final = 24
_MOST_LINES: Final = 4
_MOST_NEIGHBOURS: Final = 48


def sources_of(instruction: Instruction) -> tuple[SourceLine, ...]:
    """Return the lines that made an instruction, the most relevant first.

    Its own line comes first. For a fusion or an `async-start`, the line of the root inside
    follows, and then the lines that have the most instructions inside, which costs a pass
    over the body. The framework's lines are given only if there is none of the user's.
    """
    return _most_relevant(_own_sources(instruction))


def _own_sources(instruction: Instruction) -> list[Source]:
    own = instruction.source
    found = [own] if own is not None else []
    if instruction.opcode is FUSION or instruction.opcode is ASYNC_START:
        found += _sources_inside(instruction)
    return found


def _most_relevant(found: list[Source]) -> tuple[SourceLine, ...]:
    if len(found) <= 1:
        return (_line(found[0]),) if found else ()
    first: dict[tuple[str, int], Source] = {}
    for source in [source for source in found if source.is_user] or found:
        first.setdefault((source.file, source.line), source)
    return tuple([_line(source) for source in first.values()])[:_MOST_SOURCES]


def main_source(instruction: Instruction) -> Source | None:
    """Return the source behind the first line of `sources_of`."""
    own = instruction.source
    found = [own] if own is not None and own.is_user else _own_sources(instruction)
    return next((source for source in found if source.is_user), found[0] if found else None)


def first_line(sources: tuple[SourceLine, ...]) -> SourceLine | None:
    """Return the first and most relevant of some lines, or `None` if there are none."""
    return sources[0] if sources else None


def user_line(instruction: Instruction) -> SourceLine | None:
    """Return an instruction's own line, unless it has none or only the framework's."""
    return line_if_users(instruction.source)


def line_if_users(source: Source | None) -> SourceLine | None:
    """Return the line of a source, unless that is only the framework's."""
    return _line(source) if source is not None and source.is_user else None


def _line(source: Source) -> SourceLine:
    return _shared_line(source.file, source.line, source.function)


@lru_cache(maxsize=4096)  # A dict compares one object with itself without calling `__eq__`.
def _shared_line(file: str, line: int, function: str) -> SourceLine:
    return SourceLine(file, line, function)


def _sources_inside(wrapper: Instruction) -> list[Source]:
    """Return the sources of a wrapper's root, and then of its body by how often they occur."""
    bodies = [wrapper.called_computations[0]]
    root = bodies[0].root
    if root.opcode.flow is Flow.FUSION:  # an asynchronous fusion
        bodies.append(root.fused_computation)
    counts: dict[Source | None, int] = {}
    for body in bodies:
        for each in instructions_in(body):
            source = each.source
            counts[source] = counts.get(source, 0) + 1
    ranked = [body.root.source for body in bodies]
    ranked += sorted(counts, key=counts.__getitem__, reverse=True)
    return [source for source in ranked if source is not None]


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


@final
class SourceFinder:
    """`sources_of`, with the line of the call for an instruction that has none of the user's.

    Every call that reaches the instruction must be on that line: where they differ, no one line
    is right. A loop or a conditional stands only for a computation that has no lines at all.
    Answers are remembered, so each fusion and each call site is read once.
    """

    def __init__(self) -> None:
        self._lines: dict[Instruction, tuple[SourceLine, ...]] = {}
        self._borrowing: set[Instruction] = set()  # those that have the line of their call
        self._call_lines: dict[Computation, SourceLine | None] = {}

    def __call__(self, instruction: Instruction) -> tuple[SourceLine, ...]:
        """Return the lines that made an instruction, the most relevant first."""
        lines = self._lines.get(instruction)
        if lines is None:
            own = _own_sources(instruction)
            has_line = any(source.is_user for source in own)
            call = None if has_line else self.call_line(instruction.parent)
            lines = self._lines[instruction] = _most_relevant(own) if call is None else (call,)
            if call is not None:
                self._borrowing.add(instruction)
        return lines

    def first_of(self, instructions: Iterable[Instruction]) -> tuple[SourceLine, ...]:
        """Return a few distinct lines: the most relevant one of each of the first instructions.

        The lines of the calls count only if no instruction has a line of its own.
        """
        asked = list(islice(instructions, _MOST_ASKED))
        pairs = [(line, each) for each in asked for line in self(each)[:1]]
        own = few_lines(line for line, each in pairs if each not in self._borrowing)
        return own or few_lines(line for line, _ in pairs)

    def call_line(self, computation: Computation) -> SourceLine | None:
        """Return the one line of the user's that stands for a whole computation, if any does."""
        known, pending = self._call_lines, [computation]
        while pending:
            callee = pending.pop()
            if callee not in known:
                sites = [(site, user_line(site)) for site in sites_calling(callee)]
                callers = [s.parent for s, line in sites if line is None and s.parent not in known]
                if callers:
                    pending += [callee, *callers]
                else:
                    lines = [line or known[site.parent] for site, line in sites]
                    known[callee] = _common_line(callee, lines)
        return known[computation]


def _common_line(callee: Computation, lines: list[SourceLine | None]) -> SourceLine | None:
    """Return the line that all the calls of a computation are on, if it may stand for it."""
    if not lines or lines[0] is None or (len(lines) > 1 and len(set(map(str, lines))) > 1):
        return None
    flows = [site.opcode.flow for site in sites_calling(callee)]
    is_block = Flow.WHILE in flows or Flow.CONDITIONAL in flows
    return None if is_block and any(map(user_line, callee.instructions)) else lines[0]


def cached_sources(analyses: Analyses) -> SourceFinder:
    """Return the `SourceFinder` that all reports on a module share."""
    return analyses.get(_new_finder)


def _new_finder(_: Analyses) -> SourceFinder:
    return SourceFinder()
