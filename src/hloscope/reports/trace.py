"""`trace`: where a value is defined, and everywhere that it is really read.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   doubled = f32[8] add(x, x)
...   packed = (f32[8]) tuple(doubled)
...   unpacked = f32[8] get-tuple-element(packed), index=0
...   ROOT y = f32[8] negate(unpacked)
... }''')
>>> report = hloscope.trace(module, "packed{0}")
>>> [origin.position for origin in report.origins], [read.name for read in report.reads]
(['doubled'], ['y'])

Tuples, bitcasts, barriers, calls, loops and conditionals only pass values on, so they are
left out, and so are a TPU's prefetches. The cost is the size of the instructions that hold
the value, and of their users.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from hloscope.analysis.arguments import python_name
from hloscope.analysis.copies.find import BufferCopy, prefetch_parts, prefetches_in
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.provenance import SAME_VALUE, Invocation, passes_on
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources, sources_of
from hloscope.analysis.values.loop_state import initial_values, is_loop_state, loop_updates
from hloscope.analysis.values.routes import Routes, Search, in_any_call, in_module_order
from hloscope.collector import collector_paused
from hloscope.ir.editing.links import operand_numbers
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.partial import knows_entry, knows_result
from hloscope.ir.verify import require_well_formed
from hloscope.ir.walks import is_entry_parameter, module_order
from hloscope.reports.common.base import Report
from hloscope.reports.common.positions import find_position
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.common.totals import grouped


@dataclass(frozen=True)
class Origin:
    """A position that defines the traced value."""

    position: str
    opcode: str
    computation: str
    argument: str | None
    """For an argument of the program, its Python name or else `argument N`. Otherwise `None`."""
    sources: tuple[SourceLine, ...]


TraceOrigin = Origin
"""The name under which `hloscope` exports this, to tell it from a module's origin."""


@dataclass(frozen=True)
class Read:
    """An instruction that reads the traced value, and does not just pass it on."""

    name: str
    opcode: str
    computation: str
    operands: tuple[int, ...]
    """The numbers of the operands that hold the value.

    There are none if it gets the value from a callee, as a loop does from its condition.
    """
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class LoopState:
    """An element of a loop's state that carries the traced value."""

    position: str
    changes: bool
    """Whether the loop's body gives it a new value, and does not just pass it along."""
    initial: tuple[Origin, ...]
    """What it starts as, which may be other loop state."""
    updates: tuple[Origin, ...]
    """What the body makes it, which may be other loop state. It is empty unless it `changes`."""
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class TraceReport(Report):
    """What `trace` returns: where the value at a position comes from, and where it goes."""

    position: str
    shape: str
    bytes: int
    computation: str
    origins: tuple[Origin, ...]
    loops: tuple[LoopState, ...]
    reads: tuple[Read, ...]
    outputs: tuple[str, ...]
    """The positions of the module's result that hold the value."""


def trace(
    source: object,
    position: str | Position | Instruction,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
) -> TraceReport:
    """Report where the value at `position` is defined and read.

    A tuple stands for all the arrays in it. A value that enters a shared computation comes
    out at the site that it went in by. A position inside one stands for all of its calls.
    """
    analyses = analyses_of(source, module, stage)
    loaded, lines = analyses.module, cached_sources(analyses)
    require_well_formed(loaded)
    asked = find_position(loaded, position)
    shape = asked.shape
    # Empty tuples count as leaves here, so that a trace of one has an origin.
    nodes = zip(shape.indices, shape.subshapes, strict=True)
    leaves = [Position(asked.instruction, asked.index + i) for i, s in nodes if not s.elements]
    with collector_paused():
        routes, starts = _RoutesThroughPrefetches(prefetches_in(analyses)), in_any_call(leaves)
        back = Search(routes, starts, forwards=False)
        forth = Search(routes, [*starts, *back.ends], forwards=True)
        holders = forth.visited_positions()
        states = in_module_order(filter(is_loop_state, [*back.visited_positions(), *holders]))
        root = loaded.entry.root if knows_result(loaded) else None
        report = TraceReport(
            position=position_text(asked),
            shape=shape.without_layout,
            bytes=shape.bytes,
            computation=asked.instruction.parent.name,
            origins=_origins(back.end_positions(), lines),
            loops=_loops(routes, states, lines),
            reads=_reads(holders, forth.consumers, analyses.get(prefetch_parts), lines),
            outputs=tuple(position_text(each) for each in holders if each.instruction is root),
        )
    return marked(report, loaded)


class _RoutesThroughPrefetches(Routes):
    """The routes on which an array stays the same value when the compiler moves it."""

    def __init__(self, prefetches: list[BufferCopy]) -> None:
        super().__init__()
        self._moved_from = {each.result: each.source for each in prefetches if each.source}
        self._moved_to = grouped(self._moved_from, self._moved_from.__getitem__)

    def steps(
        self, position: Position, *, forwards: bool
    ) -> Sequence[tuple[Position, Invocation | None]]:
        steps = super().steps(position, forwards=forwards)
        if forwards:
            return [*steps, *((result, None) for result in self._moved_to.get(position, ()))]
        return [(self._moved_from[position], None)] if position in self._moved_from else steps


def _origins(positions: Iterable[Position], lines: SourceFinder) -> tuple[Origin, ...]:
    return tuple(
        Origin(
            position=position_text(position),
            opcode=position.instruction.opcode.name,
            computation=position.instruction.parent.name,
            argument=_argument_name(position),
            sources=lines(position.instruction),
        )
        for position in positions
    )


def _argument_name(position: Position) -> str | None:
    instruction = position.instruction
    if is_entry_parameter(instruction) and knows_entry(instruction.parent.module):
        return python_name(position) or f"argument {instruction.parameter_number}"
    return None


def _reads(
    holders: list[Position],
    consumers: Iterable[Instruction],
    moves: Container[Instruction],
    lines: SourceFinder,
) -> tuple[Read, ...]:
    """Return the reads of the positions that hold a value, and of the sites it is returned to."""
    numbers: dict[Instruction, set[int]] = {site: set() for site in consumers}
    for operand in dict.fromkeys(position.instruction for position in holders):
        for user in operand.users:
            read = [
                number for number in operand_numbers(user, operand) if _reads_operand(user, number)
            ]
            if read and user not in moves:
                numbers.setdefault(user, set()).update(read)
    return tuple(
        Read(
            name=user.name,
            opcode=user.opcode.name,
            computation=user.parent.name,
            operands=tuple(sorted(numbers[user])),
            sources=tuple(dict.fromkeys(_reading_lines(user, numbers[user], lines))),
        )
        for user in sorted(numbers, key=module_order)
    )


def _reads_operand(user: Instruction, number: int) -> bool:
    """Return whether the user looks at the arrays in an operand, and does not just pass them on."""
    flow = user.opcode.flow
    if flow is Flow.COPY:  # which leaves the elements of a tuple where they are
        return not user.shape.is_tuple
    is_selector = flow is Flow.CONDITIONAL and number == 0
    is_dependency = flow is Flow.FORWARD and number > 0
    return is_selector or is_dependency or not passes_on(user.opcode, SAME_VALUE)


def _reading_lines(
    user: Instruction, numbers: set[int], lines: SourceFinder
) -> Iterator[SourceLine]:
    """Yield the lines of a read. In a fusion, those that take the operands come first."""
    if user.opcode.flow is Flow.FUSION:
        fused = user.fused_computation
        for number in sorted(number for number in numbers if number < fused.parameter_count):
            for inner in fused.parameter(number).users:
                yield from sources_of(inner)[:1]
    yield from lines(user)


def _loops(routes: Routes, states: list[Position], lines: SourceFinder) -> tuple[LoopState, ...]:
    updates = loop_updates(routes, states)
    return tuple(
        LoopState(
            position=position_text(state),
            changes=bool(updates[state]),
            initial=_origins(initial_values(routes, state), lines),
            updates=_origins(updates[state], lines),
            sources=lines(state.instruction),
        )
        for state in states
    )
