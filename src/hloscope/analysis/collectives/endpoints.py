"""Where the data that a collective sends was computed, and where it is first needed.

>>> module = hloscope.loads('''
... ENTRY main {
...   w = f32[2] parameter(0), metadata={op_name="params['w']"}
...   start = (f32[2], f32[2], u32[]) copy-start(w)
...   copied = f32[2] copy-done(start)
...   whole = f32[8] all-gather(copied), dimensions={0}, replica_groups={{0,1,2,3}}
...   ROOT y = f32[8] tanh(whole), metadata={source_file="model.py" source_line=7}
... }''')
>>> (gather,) = hloscope.collectives(module).collectives
>>> print(gather.argument, gather.made_at, gather.used_at)
params['w'] None model.py:7

The partitioner adds a collective between two lines that disagree on a sharding, and gives it
the line of either or of neither, depending on its version. Each search has a bounded length.
"""

from __future__ import annotations

from functools import cache
from itertools import islice

from hloscope.analysis import provenance
from hloscope.analysis.arguments import python_name
from hloscope.analysis.async_chains import AsyncChains
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import NO_WORK, EdgeKind, passes_on
from hloscope.analysis.sources import SourceLine, first_line, nearest_first, sources_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, FUSION, PARAMETER
from hloscope.ir.partial import knows_entry
from hloscope.ir.walks import (
    enclosing_fusion,
    is_entry_parameter,
    offloaded_callee,
    only_site,
    users_of,
)

_MOST_STEPS = 48

# What moves data within a computation, without computing anything from it.
_MOVES = NO_WORK | {EdgeKind.PARAMETER, EdgeKind.COPY, EdgeKind.REARRANGE}
# Branches are not among these, since no one of them is the origin.
_FIRST_VISIT = _MOVES | {EdgeKind.CALL, EdgeKind.FUSION, EdgeKind.LOOP_BACK}
# Loop state that leads back to itself is only passed on, and so comes from before the loop.
_LATER_VISIT = (_FIRST_VISIT - {EdgeKind.LOOP_BACK}) | {EdgeKind.LOOP_ENTRY}


class Endpoints:
    """Searches before and after the collectives of one module, sharing work between them."""

    def __init__(self) -> None:
        self._chains = AsyncChains()
        self._line = cache(_line_if_it_computes)

    def origin(self, operand: Instruction) -> tuple[str | None, SourceLine | None]:
        """Return the name of the argument that `operand` is part of, or the line that computes it.

        The other of the two is `None`, and both are if the metadata does not say.
        """
        position = self._earliest(Position(operand))
        instruction = position.instruction
        if is_entry_parameter(instruction) and knows_entry(instruction.parent.module):
            return python_name(position), None
        fusion = enclosing_fusion(instruction) or instruction
        return None, first_line(sources_of(instruction) or sources_of(fusion))

    def first_use(self, result: Instruction) -> SourceLine | None:
        """Return the line of the nearest user in its computation that does more than move it."""
        users = islice(nearest_first(result, users_of), 1, None)
        return next(filter(None, map(self._line, users)), None)

    def _earliest(self, position: Position) -> Position:
        """Follow data back along one path, for as long as it is only moved."""
        visited: set[Position] = set()
        for _ in range(_MOST_STEPS):
            if _depends_on_the_call(position.instruction):
                break
            if (passed := _passed_to_offload(position.instruction)) is not None:
                position = Position(passed, position.index)
                continue
            follow = _LATER_VISIT if position in visited else _FIRST_VISIT
            visited.add(position)
            edges = provenance.sources(position, chains=self._chains)
            source = next((edge.position for edge in edges if edge.kind in follow), None)
            if source is None:
                break
            position = source
        return position


def _depends_on_the_call(instruction: Instruction) -> bool:
    """Return whether this is a parameter of a branch, or of a computation without one caller."""
    if instruction.opcode is not PARAMETER:
        return False
    site = only_site(instruction.parent)
    return site is None or site.opcode is CONDITIONAL


def _passed_to_offload(instruction: Instruction) -> Instruction | None:
    """Return the operand that this stands for, if it is a parameter of an offloaded computation."""
    number, site = instruction.parameter_number, only_site(instruction.parent)
    if number is None or site is None or offloaded_callee(site) is None:
        return None
    return site.operand(number)


def _line_if_it_computes(instruction: Instruction) -> SourceLine | None:
    if instruction.opcode is FUSION:  # whose scalars only work out offsets
        inside = instruction.fused_computation.instructions
        arrays = [i for i in inside if i.shape.element_count > 1 or i.called_computations]
        computes = not arrays or not all(passes_on(each.opcode, _MOVES) for each in arrays)
    else:
        computes = not passes_on(instruction.opcode, _MOVES)
    return first_line(sources_of(instruction)) if computes else None
