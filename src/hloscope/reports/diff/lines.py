"""Tells which line of a program is which, after edits have changed their numbers.

The source may be gone or rewritten, so a line is known by what the module says of it: its file's
name, its function, its operations, its share of each figure, and its offset from the function's
first line in the module. Within a function the lines are aligned in order, as in a text diff.
The time is linear in the number of lines.
"""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.analysis.diff.origins import of_each_origin
from hloscope.analysis.sources import SourceLine
from hloscope.ir.instruction import Instruction
from hloscope.ir.walks import op_name_of
from hloscope.reports.common.totals import grouped

_MOST_OPERATIONS = 6
_MOST_ALIGNED_AT_ONCE = 100

# What has no counterpart in one round, such as a function that was renamed, goes on to the next.
_ROUNDS: tuple[Callable[[Line], Hashable], ...] = (
    lambda line: (line.file, line.function),
    lambda line: line.function,
    lambda line: line.file,
    lambda line: None,
)


@dataclass(frozen=True, eq=False)
class Line:
    """A line of a program, with its `shares` of some figures. One from a baseline has no `source`.

    What is no line, such as `argument params`, has no `file`, and its name in `function`.
    """

    file: str
    function: str
    offset: int
    operations: frozenset[str]
    shares: Mapping[str, int]
    source: SourceLine | None = None

    @property
    def name(self) -> str:
        """What to call it in a report. It is empty for all that has no line and no other name."""
        if self.source is not None:
            return str(self.source)
        return f"{self.file} {self.function}+{self.offset}" if self.file else self.function


def operation_of(instruction: Instruction) -> str:
    """Return the framework's name for what an instruction is part of, or else its opcode."""
    operation = frameworks.scope_and_operation(op_name_of(instruction))[1]
    return operation or instruction.opcode.name


def lines_of(analyses: Analyses, shares: Mapping[str, Mapping[str, int]]) -> list[Line]:
    """Return a module's lines in order. `shares` has each figure by the names of `by_source`."""
    by_name: dict[str, dict[str, int]] = defaultdict(dict)
    for figure, parts in shares.items():
        for name, part in parts.items():
            if part:
                by_name[name][figure] = part
    lines: list[Line] = []
    starts: dict[tuple[str, str], int] = {}
    for source, operations in _operations_by_line(analyses):
        start = starts.setdefault((source.file, source.function), source.line)
        file = file_name(source.file) or "?"
        commonest = sorted(operations, key=lambda each: (-operations[each], each))
        known_by = frozenset(commonest[:_MOST_OPERATIONS])
        own = by_name.pop(str(source), {})
        lines.append(Line(file, source.function, source.line - start, known_by, own, source))
    return lines + [Line("", name, 0, frozenset(), by_name[name]) for name in sorted(by_name)]


def _operations_by_line(analyses: Analyses) -> Iterator[tuple[SourceLine, Counter[str]]]:
    operations: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    functions: dict[tuple[str, int], set[str]] = defaultdict(set)  # a lambda shares its line
    for instruction, count in of_each_origin(analyses.module).items():
        if (source := instruction.source) is not None:
            operations[source.file, source.line][operation_of(instruction)] += count
            functions[source.file, source.line].add(source.function)
    # Sorting by the last parts of a path gives the same order in any folder.
    for place in sorted(operations, key=lambda place: (_parts(place[0])[::-1], place)):
        yield SourceLine(*place, min(functions[place])), operations[place]


def file_name(path: str) -> str:
    """Return a path without its folders, whichever system wrote it."""
    return _parts(path)[-1]


def _parts(path: str) -> list[str]:
    return path.replace("\\", "/").split("/")


def paired_lines(old: Sequence[Line], new: Sequence[Line]) -> dict[Line, Line]:
    """Return the old line that each new one was, for those that were there before."""
    pairs: dict[Line, Line] = {}
    olds, news = ([line for line in each if line.file] for each in (old, new))
    for key in _ROUNDS:
        before, after = grouped(olds, key), grouped(news, key)
        for group in before.keys() & after.keys():
            pairs.update(_aligned_in_pieces(before[group], after[group]))
        olds = [line for line in olds if key(line) not in after]
        news = [line for line in news if key(line) not in before]
    # What is left is paired only if nothing about it changed but its place.
    taken = set(pairs.values())
    left = grouped((line for line in old if line not in taken), _identity)
    queues = {identity: deque(alike) for identity, alike in left.items()}
    for line in new:
        if line not in pairs and (queue := queues.get(_identity(line))):
            pairs[line] = queue.popleft()
    return pairs


def _identity(line: Line) -> Hashable:
    return (line.operations, frozenset(line.shares.items())) if line.file else line.function


def _aligned_in_pieces(old: list[Line], new: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Align lines, cutting very long functions into pieces, since aligning is quadratic."""
    count = -(-min(len(old), len(new)) // _MOST_ALIGNED_AT_ONCE)
    for piece in range(count):
        yield from _aligned(*(_piece(each, piece, count) for each in (old, new)))


def _piece(lines: list[Line], number: int, count: int) -> list[Line]:
    return lines[len(lines) * number // count : len(lines) * (number + 1) // count]


def _aligned(old: list[Line], new: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Yield the pairs, new line first, that keep the order and are most alike in sum."""
    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]  # for the lines from there on
    for row in reversed(range(len(old))):
        for column in reversed(range(len(new))):
            paired = best[row + 1][column + 1] + _likeness(old[row], new[column])
            best[row][column] = max(paired, best[row + 1][column], best[row][column + 1])
    row = column = 0
    while best[row][column]:
        likeness = _likeness(old[row], new[column])
        if likeness and best[row][column] == best[row + 1][column + 1] + likeness:
            yield new[column], old[row]
            row, column = row + 1, column + 1
        elif best[row][column] == best[row + 1][column]:
            row += 1
        else:
            column += 1


def _likeness(was: Line, now: Line) -> float:
    """Weigh the operations most, then an unchanged figure, and then an unchanged place."""
    common = len(was.operations & now.operations) / (len(was.operations | now.operations) or 1)
    has_same_share = not was.shares.items().isdisjoint(now.shares.items())
    has_same_place = was.function == now.function and was.offset == now.offset
    return common + 0.3 * has_same_share + 0.2 * has_same_place + 0.05 * (was.source == now.source)
