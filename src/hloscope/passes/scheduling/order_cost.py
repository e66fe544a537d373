"""What an order of one computation's instructions costs in memory, for the scheduler.

It stands in for the `TuplePointsToAnalysis` and `HeapSimulator` runs with which XLA
compares schedules. It looks at one computation and takes a callee as one number, so
it holds for every caller, and building it or pricing an order takes linear time.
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

    `callee_bytes` is what each callee needs beyond its parameters, by computation id.
    `kept` are the parameter positions that stay allocated after their last use.
    """

    def __init__(
        self,
        computation: Computation,
        callee_bytes: list[int],
        kept: list[Position],
        in_place: InPlaceRules,
    ) -> None:
        self._in_place: Final = in_place
        self._chains: Final = AsyncChains()
        self.nodes: Final = instruction_post_order(computation)
        count = len(self.nodes)
        self._numbers: Final = {node: number for number, node in enumerate(self.nodes)}
        self.inputs: Final[list[list[int]]] = []
        self.followers: Final[list[list[int]]] = [[] for _ in range(count)]
        self.reads: Final[list[list[int]]] = []  # blocks, each once
        self.makes: Final[list[list[int]]] = []
        self.made_bytes: Final[list[int]] = []
        self.sizes: Final[list[int]] = []  # by block
        self.readers: Final[list[int]] = []  # by block; a kept block has one that never runs
        self.parameter_bytes = 0
        self._inner_bytes: Final[list[int]] = []
        self._holds: Final[list[list[int]]] = []  # a block for each node of the shape
        for node in self.nodes:
            self._add(node, callee_bytes)
        self.is_kept: Final = [False] * len(self.sizes)  # by block: whether it is never freed
        lasting = [self._block_at(position.instruction, position.index) for position in kept]
        for block in self._holds[self._numbers[computation.root]] + lasting:
            if block != NO_BLOCK:
                self.is_kept[block] = True
                self.readers[block] += 1

    def numbered(self, instructions: tuple[Instruction, ...]) -> list[int]:
        return [self._numbers[instruction] for instruction in instructions]

    def peak(self, order: list[int]) -> int:
        """The most bytes alive at once, parameters included, if the nodes run in this order."""
        waiting = list(self.readers)
        sizes = self.sizes
        alive = self.parameter_bytes
        peak = alive
        for node in order:
            made = self.made_bytes[node]
            opcode = self.nodes[node]._opcode
            overwrites = opcode.is_elementwise and opcode is not COPY
            during = max(made, self._inner_bytes[node])
            freed = 0
            for block in self.reads[node]:
                waiting[block] -= 1
                if not waiting[block]:
                    freed += sizes[block]
                    if overwrites and sizes[block] == made:
                        during = 0
            for block in self.makes[node]:
                if not self.readers[block]:
                    freed += sizes[block]
            peak = max(peak, alive + during)
            alive += made - freed
        return peak

    def _add(self, node: Instruction, callee_bytes: list[int]) -> None:
        number = len(self.inputs)
        inputs = list({self._numbers[needed]: None for needed in prerequisites(node)})
        self.inputs.append(inputs)
        for needed in inputs:
            self.followers[needed].append(number)

        first_new: i64 = len(self.sizes)
        holds = self._forwarded(node)
        reads: dict[int, None] = {}
        if not holds or node._opcode.flow is Flow.WHILE or node._opcode.flow is Flow.TUPLE:
            for operand in node._operands:
                for block in self._holds[self._numbers[operand]]:
                    if block != NO_BLOCK and block not in reads:
                        reads[block] = None
                        self.readers[block] += 1
        self._holds.append(holds or self._defined(node))
        self.reads.append(list(reads))

        made = sum(self.sizes[first_new:])
        is_parameter = node._opcode is PARAMETER
        self.parameter_bytes += made if is_parameter else 0
        self.made_bytes.append(0 if is_parameter else made)
        self.makes.append(list(range(first_new, len(self.sizes))))
        inner = [callee_bytes[callee._id] for callee in node._callees]
        self._inner_bytes.append(max(inner) if inner else 0)

    def _block_at(self, node: Instruction, index: Index) -> int:
        return self._holds[self._numbers[node]][node._shape.node_number(index)]

    def _forwarded(self, node: Instruction) -> list[int]:
        """The blocks of a node that only passes its operands on; otherwise none."""
        flow = node._opcode.flow
        if flow is Flow.TUPLE:
            holds = [NO_BLOCK]
            for operand in node._operands:
                holds.extend(self._holds[self._numbers[operand]])
            return holds
        if flow is Flow.ELEMENT:
            operand = node._operands[0]
            first = operand._shape._offsets[node._number]
            return self._holds[self._numbers[operand]][first : first + node._shape.node_count]
        if flow is Flow.BITCAST or flow is Flow.FORWARD or flow is Flow.WHILE:
            holds = self._holds[self._numbers[node._operands[0]]]
            return holds if len(holds) == node._shape.node_count else []
        return []

    def _defined(self, node: Instruction) -> list[int]:
        """A block for each array of the node: the operand's if it works in place, or a new one."""
        holds = [NO_BLOCK] * node._shape.node_count
        if node._opcode is CONSTANT:
            return holds
        if node._opcode.phase is not Phase.WHOLE:
            for number, index in enumerate(node._shape.indices):
                source = self._chains.source_of(node, index, opaque=True)
                if source is not None:
                    holds[number] = self._block_at(source.instruction, source.index)
        for pair in self._in_place.pairs(node):
            block = self._block_at(node._operands[pair.operand_number], pair.operand_index)
            holds[node._shape.node_number(pair.output_index)] = block
        for number, shape in enumerate(node._shape.subshapes):
            if holds[number] == NO_BLOCK and not shape.is_tuple:
                holds[number] = len(self.sizes)
                self.sizes.append(shape.bytes)
                self.readers.append(0)
        return holds
