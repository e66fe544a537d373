"""Computes the peak memory of an order of one computation's instructions, for the scheduler.

It stands in for the `TuplePointsToAnalysis` and `HeapSimulator` runs with which XLA
compares schedules. It looks at one computation and takes a callee as one number, so
it is valid for every caller. Building it and evaluating an order both take linear time.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.analysis.async_chains import AsyncChains
from hloscope.analysis.graphs.post_order import instruction_post_order
from hloscope.analysis.position import Position
from hloscope.analysis.values.in_place import InPlaceRules
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, COPY, PARAMETER, Flow, Phase
from hloscope.ir.shape import Index
from hloscope.ir.walks import prerequisites

NO_BLOCK: Final = -1


@final
class OrderCost:
    """A computation as numbered nodes, in post order, and the blocks of memory that they touch.

    `callee_bytes` is what each callee needs beyond its parameters.
    `never_freed` are the parameter positions that stay allocated after their last use.
    """

    def __init__(
        self,
        computation: Computation,
        callee_bytes: dict[Computation, int],
        never_freed: list[Position],
        in_place: InPlaceRules,
    ) -> None:
        self._in_place: Final = in_place
        self._chains: Final = AsyncChains()
        self.nodes: Final = instruction_post_order(computation)
        count = len(self.nodes)
        self._numbers: Final = {node: number for number, node in enumerate(self.nodes)}
        # By node: the nodes that must run before and after it, and the blocks that it touches.
        self.predecessors: Final[list[list[int]]] = []
        self.successors: Final[list[list[int]]] = [[] for _ in range(count)]
        self.reads: Final[list[list[int]]] = []
        self.allocates: Final[list[list[int]]] = []
        self.allocated_bytes: Final[list[int]] = []
        # By block. One that is never freed counts an extra reader, which never runs.
        self.sizes: Final[list[int]] = []
        self.reader_counts: Final[list[int]] = []
        self.parameter_bytes = 0
        self._callee_bytes: Final[list[int]] = []
        self._blocks: Final[list[list[int]]] = []  # by node, a block for each subshape
        for node in self.nodes:
            self._add(node, callee_bytes)
        self.is_never_freed: Final = [False] * len(self.sizes)  # by block
        lasting = [self._block_at(each.instruction, each.index) for each in never_freed]
        for block in self._blocks[self._numbers[computation.root]] + lasting:
            if block != NO_BLOCK:
                self.is_never_freed[block] = True
                self.reader_counts[block] += 1

    def numbered(self, instructions: tuple[Instruction, ...]) -> list[int]:
        """Return the node number of each instruction."""
        return [self._numbers[instruction] for instruction in instructions]

    def peak(self, order: list[int]) -> int:
        """Return the most bytes that are live at once in this order, parameters included."""
        readers_left = list(self.reader_counts)
        sizes = self.sizes
        live = self.parameter_bytes
        peak = live
        for node in order:
            allocated = self.allocated_bytes[node]
            opcode = self.nodes[node]._opcode
            overwrites = opcode.is_elementwise and opcode is not COPY
            during = max(allocated, self._callee_bytes[node])
            freed = 0
            for block in self.reads[node]:
                readers_left[block] -= 1
                if not readers_left[block]:
                    freed += sizes[block]
                    if overwrites and sizes[block] == allocated:
                        during = 0
            for block in self.allocates[node]:
                if not self.reader_counts[block]:
                    freed += sizes[block]
            peak = max(peak, live + during)
            live += allocated - freed
        return peak

    def _add(self, node: Instruction, callee_bytes: dict[Computation, int]) -> None:
        number = len(self.predecessors)
        predecessors = list({self._numbers[needed]: None for needed in prerequisites(node)})
        self.predecessors.append(predecessors)
        for needed in predecessors:
            self.successors[needed].append(number)

        first_new: i64 = len(self.sizes)
        blocks = self._forwarded(node)
        reads: dict[int, None] = {}
        if not blocks or node._opcode.flow is Flow.WHILE or node._opcode.flow is Flow.TUPLE:
            for operand in node._operands:
                for block in self._blocks[self._numbers[operand]]:
                    if block != NO_BLOCK and block not in reads:
                        reads[block] = None
                        self.reader_counts[block] += 1
        self._blocks.append(blocks or self._defined(node))
        self.reads.append(list(reads))

        allocated = sum(self.sizes[first_new:])
        is_parameter = node._opcode is PARAMETER
        self.parameter_bytes += allocated if is_parameter else 0
        self.allocated_bytes.append(0 if is_parameter else allocated)
        self.allocates.append(list(range(first_new, len(self.sizes))))
        inner = [callee_bytes.get(callee, 0) for callee in node._callees]
        self._callee_bytes.append(max(inner) if inner else 0)

    def _block_at(self, node: Instruction, index: Index) -> int:
        return self._blocks[self._numbers[node]][node._shape.node_number(index)]

    def _forwarded(self, node: Instruction) -> list[int]:
        """Return the blocks of a node that only forwards its operands, and for others none."""
        flow = node._opcode.flow
        if flow is Flow.TUPLE:
            blocks = [NO_BLOCK]
            for operand in node._operands:
                blocks.extend(self._blocks[self._numbers[operand]])
            return blocks
        if flow is Flow.ELEMENT:
            operand = node._operands[0]
            first = operand._shape._offsets[node._number]
            return self._blocks[self._numbers[operand]][first : first + node._shape.node_count]
        if flow is Flow.BITCAST or flow is Flow.FORWARD or flow is Flow.WHILE:
            blocks = self._blocks[self._numbers[node._operands[0]]]
            return blocks if len(blocks) == node._shape.node_count else []
        return []

    def _defined(self, node: Instruction) -> list[int]:
        """Return a block for each array: the operand's if the node works in place, or a new one."""
        blocks = [NO_BLOCK] * node._shape.node_count
        if node._opcode is CONSTANT:
            return blocks
        if node._opcode.phase is not Phase.WHOLE:
            for number, index in enumerate(node._shape.indices):
                source = self._chains.source_of(node, index, opaque=True)
                if source is not None:
                    blocks[number] = self._block_at(source.instruction, source.index)
        for pair in self._in_place.pairs(node):
            block = self._block_at(node._operands[pair.operand_number], pair.operand_index)
            blocks[node._shape.node_number(pair.output_index)] = block
        for number, shape in enumerate(node._shape.subshapes):
            if blocks[number] == NO_BLOCK and not shape.is_tuple:
                blocks[number] = len(self.sizes)
                self.sizes.append(shape.bytes)
                self.reader_counts.append(0)
        return blocks
