"""The bytes that an instruction must read from a device's main memory and write to it.

>>> module = hloscope.loads('''
... lookup {
...   table = f32[1000,8] parameter(0)
...   row = s32[] parameter(1)
...   wide = f64[1000,8] convert(table)
...   ROOT found = f64[1,8] dynamic-slice(wide, row, row), dynamic_slice_sizes={1,8}
... }
... ENTRY main {
...   embeddings = f32[1000,8] parameter(0)
...   token = s32[] parameter(1)
...   ROOT embedded = f64[1,8] fusion(embeddings, token), kind=kLoop, calls=lookup
... }''')
>>> hloscope.CostAnalysis(module).total.bytes_accessed == 8 * 4 + 4 + 8 * 8
True

A fusion computes only the elements that its results need, so one pass backwards over its body
finds how much of each operand that is. Tiles count in full. Arrays in a TPU's VMEM or on the
host do not count at all.
"""

from __future__ import annotations

from typing import Final, final

from hloscope.analysis.collectives.fused import is_part_of_chain
from hloscope.analysis.cost.arithmetic import scatter_updates
from hloscope.analysis.cost.xla_bytes import keeps_order
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import (
    NO_WORK,
    VIEWS,
    EdgeKind,
    behind_bitcasts,
    passes_on,
    walk_back,
)
from hloscope.analysis.scratch import looks_like_scratch
from hloscope.analysis.target import Target
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import (
    BITCAST,
    CONSTANT,
    DYNAMIC_UPDATE_SLICE,
    FUSION,
    PARAMETER,
    SCATTER,
    TRANSPOSE,
    TUPLE,
    Flow,
    InPlace,
    opcodes,
)
from hloscope.ir.shape import POINTER_BYTES, Index, Shape, total_elements
from hloscope.ir.walks import operands_of

# Each element of the result comes from at most one element of operand 0.
_PICKS: Final = opcodes("bitcast broadcast gather pad reverse")
_TO_THE_WRITER: Final = VIEWS | {EdgeKind.FUSION}
_MOST_STEPS: Final = 100


@final
class Traffic:
    """Counts the bytes of one module. Call `enter` on each fusion's body, the inner ones first."""

    def __init__(self, target: Target) -> None:
        self._target: Final = target
        self._needed: Final[dict[Instruction, int]] = {}  # elements read, by parameter
        self._constants: Final[dict[Computation, int]] = {}
        self._results: Final[dict[Computation, list[int]]] = {}  # elements written, by leaf

    def of(self, instruction: Instruction) -> int:
        """Return the bytes of one run of an instruction that is no control flow, and not fused."""
        opcode, shape = instruction.opcode, instruction.shape
        if opcode is FUSION:
            return self._of_fusion(instruction)
        if opcode is TUPLE:
            return POINTER_BYTES * len(shape.elements)
        if opcode is PARAMETER or opcode is CONSTANT or passes_on(opcode, NO_WORK):
            return 0
        if opcode is TRANSPOSE and keeps_order(instruction):
            return 0
        is_plain = not shape.is_tuple and opcode.in_place is InPlace.NEVER
        total = self._in_main_memory(shape) if is_plain else self.written_by(instruction)
        if opcode.forwarding is None:  # such a start has its operands in its own shape
            for number, operand in enumerate(operands_of(instruction)):
                read = _elements_read(instruction, number, total_elements(shape), is_in_place=True)
                total += self._bytes(operand.shape, read)
        return total

    def written_by(self, instruction: Instruction, skipped: tuple[Index, ...] = ()) -> int:
        """Return the bytes of the results, apart from a workspace and those at `skipped`."""
        return sum(
            [
                self._bytes(leaf, _elements_written(Position(instruction, index), True))
                for index, leaf in instruction.shape.leaves()
                if index not in skipped
            ]
        )

    def enter(self, body: Computation) -> None:
        """Find how much of each parameter a fusion's body reads, and of each result it writes."""
        root = body.root
        writers = [_writer(Position(root, index)) for index, _ in root.shape.leaves()]
        in_place = {each.instruction for each in writers if _updates_operand(each.instruction)}
        self._results[body] = [
            0
            if _is_handed_on(each.instruction, root)
            else _elements_written(each, each.instruction in in_place)
            for each in writers
        ]
        needed = {root: total_elements(root.shape)}
        constants = 0
        for each in reversed(body.instructions):
            count = min(needed.get(each, 0), total_elements(each.shape))
            if each.opcode is PARAMETER:
                self._needed[each] = count
            elif each.opcode is CONSTANT and count > 1:
                constants += self._bytes(each.shape, count)
            elif count and not is_part_of_chain(each):
                for number, operand in enumerate(operands_of(each)):
                    if each.opcode is FUSION:
                        read = self._needed[each.fused_computation.parameter(number)]
                    elif each is root and _is_handed_on(operand, root):
                        read = 0
                    else:
                        read = _elements_read(each, number, count, each in in_place)
                    needed[operand] = needed.get(operand, 0) + read
        self._constants[body] = constants

    def _of_fusion(self, fusion: Instruction) -> int:
        body = fusion.fused_computation
        total = self._constants[body]
        for (_, leaf), count in zip(fusion.shape.leaves(), self._results[body], strict=True):
            total += self._bytes(leaf, count)
        read: dict[Instruction, int] = {}
        for operand, parameter in zip(operands_of(fusion), body.parameters, strict=True):
            read[operand] = read.get(operand, 0) + self._needed[parameter]
        return total + sum([self._bytes(each.shape, count) for each, count in read.items()])

    def _bytes(self, shape: Shape, count: int) -> int:
        """Return the share of a shape's bytes in main memory that `count` elements have."""
        if not count:
            return 0
        size, whole = self._in_main_memory(shape), total_elements(shape)
        return size if count >= whole else size * count // whole

    def _in_main_memory(self, shape: Shape) -> int:
        if shape.is_tuple:
            return sum([self._in_main_memory(leaf) for _, leaf in shape.leaves()])
        space = shape.memory_space
        return shape.bytes if not space or self._target.memory_space(space).is_main else 0


def _elements_read(user: Instruction, number: int, needed: int, is_in_place: bool) -> int:
    """Return how many elements of an operand it takes to make `needed` elements of the result."""
    opcode = user.opcode
    whole = total_elements(user.operand(number).shape)
    if is_in_place and opcode is DYNAMIC_UPDATE_SLICE and number == 0:
        return 0
    if is_in_place and opcode is SCATTER and number < user.operand_count // 2:
        return min(whole, scatter_updates(user))
    if needed and opcode is BITCAST:  # which may change the number of elements
        return whole * needed // total_elements(user.shape)
    is_picked = number == 0 and (opcode.rearranges or opcode in _PICKS)
    return min(whole, needed) if is_picked or opcode.is_elementwise else whole


def _elements_written(result: Position, is_in_place: bool) -> int:
    writer = result.instruction
    if looks_like_scratch(result) or is_part_of_chain(writer):
        return 0
    if is_in_place and writer.opcode is DYNAMIC_UPDATE_SLICE:
        return writer.operand(1).shape.element_count
    if is_in_place and writer.opcode is SCATTER:
        return scatter_updates(writer)
    return result.shape.element_count


def _writer(result: Position) -> Position:
    """Return the position that computes a fusion's result, inside any nested fusion."""
    if result.instruction.opcode.flow is Flow.COMPUTE:
        return result
    walk = walk_back(result, follow=_TO_THE_WRITER, limit=_MOST_STEPS)
    return result if walk.hit_limit else walk.ends[0].position


def _updates_operand(writer: Instruction) -> bool:
    """Return whether a result is a fusion's operand with a part overwritten."""
    if writer.opcode is not DYNAMIC_UPDATE_SLICE and writer.opcode is not SCATTER:
        return False
    return behind_bitcasts(writer.operand(0)).opcode is PARAMETER


def _is_handed_on(result: Instruction, root: Instruction) -> bool:
    """Return whether one of a fusion's several results is just its operand."""
    return root.opcode is TUPLE and result.opcode is PARAMETER and result.parent is root.parent
