"""Which arguments an output is the next version of, as new weights are of the old.

>>> from hloscope.analysis.lineage import Lineage
>>> module = hloscope.loads('''
... ENTRY main {
...   weights = f32[4,4] parameter(0)
...   batch = f32[4,4] parameter(1)
...   gradient = f32[4,4] dot(batch, batch), lhs_contracting_dims={0}, rhs_contracting_dims={0}
...   ROOT updated = f32[4,4] subtract(weights, gradient)
... }''')
>>> Lineage().of(hloscope.Position(module.entry.root)).arguments
(<Position %weights{}>,)

The search goes back from the output through whatever keeps the number of elements. It stops
at matrix products and convolutions: a gradient has the shape of its weight, but is not a
version of it. It visits the 256 nearest positions, and misses an argument that is farther away.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hloscope.analysis import provenance
from hloscope.analysis.async_chains import AsyncChains
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import CallStack, EdgeKind, FlowEdge
from hloscope.analysis.sources import SourceLine, user_line
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.ir.opcodes import CUSTOM_CALL, PARAMETER
from hloscope.ir.shape import shape_at
from hloscope.ir.walks import operands_of

_MOST_STEPS = 256
_MOST_OPERANDS = 16

# The result of a loop is taken for a version of its initial state, whatever the body does.
_FOLLOWED = frozenset(EdgeKind) - {EdgeKind.LOOP_BACK}


class Ancestry(NamedTuple):
    """The `arguments` behind an output, nearest first, and the nearest of the user's lines."""

    arguments: tuple[Position, ...]
    sources: tuple[SourceLine, ...]


class Lineage:
    """Finds the ancestry of the outputs of one well-formed module, and searches each only once."""

    def __init__(self) -> None:
        self._chains = AsyncChains()
        self._in_place = InPlaceRules()
        self._known: dict[Position, Ancestry] = {}

    def of(self, output: Position) -> Ancestry:
        """Return the ancestry of an array in the result of the entry computation."""
        if output not in self._known:
            self._known[output] = self._search(output)
        return self._known[output]

    def _search(self, output: Position) -> Ancestry:
        count = output.shape.element_count

        def step(position: Position, call_stack: CallStack) -> list[FlowEdge]:
            edges = islice(self._edges(position, call_stack), _MOST_OPERANDS)
            return [edge for edge in edges if _is_array_of(count, edge.position)]

        walk = provenance.walk_back(output, follow=_FOLLOWED, limit=_MOST_STEPS, step=step)
        arguments: list[Position] = []
        line: SourceLine | None = None
        for position, call_stack in walk.visited:
            if position.instruction.opcode is PARAMETER and not call_stack:
                arguments.append(position)
            elif line is None:
                line = user_line(position.instruction)
        return Ancestry(tuple(arguments), () if line is None else (line,))

    def _edges(self, position: Position, call_stack: CallStack) -> Iterator[FlowEdge]:
        """Yield the edges to where a position's elements are passed on or computed from."""
        edges = provenance.sources(position, call_stack, self._chains)
        if edges and not position.instruction.opcode.rearranges:
            yield from edges
        else:
            for operand in self._computed_from(position):
                yield FlowEdge(EdgeKind.COMPUTE, operand, call_stack)

    def _computed_from(self, position: Position) -> Iterator[Position]:
        """Yield the operands that a computed array may be a new version of."""
        instruction = position.instruction
        if instruction.opcode is CUSTOM_CALL and instruction.operand_count > 1:
            # This is a library's matrix product as a rule, so only what it overwrites counts.
            for output_index, number, operand_index in self._in_place.pairs(instruction):
                if output_index == position.index:
                    yield Position(instruction.operand(number), operand_index)
        elif not instruction.opcode.is_contraction:
            yield from map(Position, operands_of(instruction))


def _is_array_of(element_count: int, position: Position) -> bool:
    shape = shape_at(position.instruction.shape, position.index)
    return shape is not None and shape.is_array and shape.element_count == element_count
