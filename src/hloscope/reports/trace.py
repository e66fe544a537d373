"""`trace`: where a value is made, and everywhere it is really read.

Tuples, bitcasts, barriers, calls, loops and conditionals only pass values on, and
are folded away. It costs the size of the computations that the value passes through.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from hloscope.analysis.arguments import python_name
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import SourceLine, sources_of
from hloscope.analysis.values.routes import Frame, Place, Routes, Walk
from hloscope.collector import collector_paused
from hloscope.ir.editing.links import slots_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import PARAMETER, WHILE, Flow, Phase
from hloscope.ir.shape import Index
from hloscope.ir.verify import require_well_formed
from hloscope.reports.common.base import Report
from hloscope.reports.common.positions import find_position
from hloscope.reports.common.subject import analyses_of


@dataclass(frozen=True)
class Origin:
    """A position that makes a value. `argument` is an entry parameter's name in the program."""

    position: str
    opcode: str
    computation: str
    argument: str | None
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class Read:
    """An instruction that reads the value, as these operands; as none if a callee returns it."""

    name: str
    opcode: str
    computation: str
    operands: tuple[int, ...]
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class LoopState:
    """An element of a loop's state that carries the value.

    `initial` and `updates` may name other loop state. There are no updates unless it `changes`.
    """

    position: str
    changes: bool
    initial: tuple[Origin, ...]
    updates: tuple[Origin, ...]
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class TraceReport(Report):
    """The life of the value at `position`. `outputs` are the entry's results that hold it."""

    position: str
    shape: str
    bytes: int
    computation: str
    origins: tuple[Origin, ...]
    loops: tuple[LoopState, ...]
    reads: tuple[Read, ...]
    outputs: tuple[str, ...]


def trace(
    source: object,
    position: str | Position | Instruction,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
) -> TraceReport:
    """Where the value at `position` is made and read. For a tuple, all the arrays in it.

    A value that enters a shared computation comes out at the site that it went in
    by. A position inside one stands for all of its calls.
    """
    loaded = analyses_of(source, module, stage).module
    require_well_formed(loaded)
    asked = find_position(loaded, position)
    shape = asked.shape
    leaves = [
        i for i, node in zip(shape.indices, shape.subshapes, strict=True) if not node.elements
    ]
    with collector_paused():
        routes = Routes()
        starts = _starts((asked.instruction, asked.index + index) for index in leaves)
        back = Walk(routes, starts, forwards=False)
        forth = Walk(routes, [*starts, *back.ends], forwards=True)
        reached = _places([*back.visited, *forth.visited])
        root = loaded.entry.root
        return TraceReport(
            position=position_text(asked),
            shape=shape.without_layout,
            bytes=shape.bytes,
            computation=asked.instruction.parent.name,
            origins=_origins(_places(back.ends)),
            loops=_loops(routes, [place for place in reached if _is_loop_state(place)]),
            reads=_reads(forth),
            outputs=tuple(_text(place) for place in _places(forth.visited) if place[0] is root),
        )


def _starts(places: Iterable[Place]) -> list[tuple[Frame, Place]]:
    anywhere = Frame()
    return [(anywhere, place) for place in places]


def _places(visits: Iterable[tuple[Frame, Place]]) -> list[Place]:
    """Each place once, in the module's order."""
    return sorted({place for _, place in visits}, key=lambda place: (_order(place[0]), place[1]))


def _order(instruction: Instruction) -> tuple[int, int]:
    return instruction.parent._id, instruction._rank


def _text(place: Place) -> str:
    return position_text(Position(*place))


def _origins(places: Iterable[Place]) -> tuple[Origin, ...]:
    lines_of = cache(sources_of)
    return tuple(
        Origin(
            position=_text((maker, index)),
            opcode=maker.opcode.name,
            computation=maker.parent.name,
            argument=_argument_name(maker, index),
            sources=lines_of(maker),
        )
        for maker, index in places
    )


def _argument_name(maker: Instruction, index: Index) -> str | None:
    if maker.opcode is PARAMETER and maker.parent is maker.parent.module.entry:
        return python_name(Position(maker, index)) or f"argument {maker.parameter_number}"
    return None


def _reads(walk: Walk) -> tuple[Read, ...]:
    numbers: dict[Instruction, set[int]] = {site: set() for site in walk.consumers}
    for operand in dict.fromkeys(place[0] for _, place in walk.visited):
        for user in operand.users:
            read = [number for number in slots_of(user, operand) if _really_reads(user, number)]
            if read:
                numbers.setdefault(user, set()).update(read)
    return tuple(
        Read(
            name=user.name,
            opcode=user.opcode.name,
            computation=user.parent.name,
            operands=tuple(sorted(numbers[user])),
            sources=tuple(dict.fromkeys(_reading_lines(user, numbers[user]))),
        )
        for user in sorted(numbers, key=_order)
    )


def _really_reads(user: Instruction, number: int) -> bool:
    """Whether the user looks at the arrays in an operand, and does not just pass them on."""
    opcode = user.opcode
    if opcode.flow is Flow.COMPUTE:
        return opcode.phase is not Phase.DONE
    if opcode.flow is Flow.COPY:
        return not user.shape.is_tuple
    if opcode.flow is Flow.CONDITIONAL:
        return number == 0
    return opcode.flow is Flow.FUSION or (opcode.flow is Flow.FORWARD and number > 0)


def _reading_lines(user: Instruction, numbers: set[int]) -> Iterator[SourceLine]:
    """In a fusion, the lines that take the operand tell more than the fusion's own."""
    if user.opcode.flow is Flow.FUSION:
        parameters = user.called_computations[0]._parameters
        for number in sorted(number for number in numbers if number < len(parameters)):
            for inner in parameters[number].users:
                yield from sources_of(inner)[:1]
    yield from sources_of(user)


def _loops(routes: Routes, states: list[Place]) -> tuple[LoopState, ...]:
    updates = _updates(routes, states)
    return tuple(
        LoopState(
            position=_text((loop, index)),
            changes=bool(updates[loop, index]),
            initial=_origins(_initial(routes, (loop._operands[0], index))),
            updates=_origins(updates[loop, index]),
            sources=sources_of(loop),
        )
        for loop, index in states
    )


def _is_loop_state(place: Place) -> bool:
    return place[0].opcode is WHILE


def _initial(routes: Routes, operand: Place) -> list[Place]:
    return _places(Walk(routes, _starts([operand]), forwards=False, stop=_is_loop_state).ends)


def _updates(routes: Routes, states: list[Place]) -> dict[Place, list[Place]]:
    """What each loop's body puts in the place of its state; nothing if that is the state itself.

    Inner loops are settled first, so that the search of a body never has to enter them.
    """
    updates: dict[Place, list[Place]] = {}
    involved = _places(Walk(routes, _starts(states), forwards=False).visited)
    for state in sorted(filter(_is_loop_state, involved), key=lambda place: place[0].parent._level):
        ends = _returned_for(routes, state, updates)
        updates[state] = [] if ends == [state] else ends
    return updates


def _returned_for(routes: Routes, state: Place, updates: dict[Place, list[Place]]) -> list[Place]:
    """What the body returns for this state: a new value, a changing inner loop's or its own."""
    loop, index = state
    body = Frame()
    body.callers[Frame(), loop] = None

    def stop(place: Place) -> bool:
        return place[0] is loop or bool(updates.get(place))

    start = (body, (loop.called_computations[0].root, index))
    return _places(Walk(routes, [start], forwards=False, stop=stop, unchanged=updates).ends)
