"""Pairs the entry's arguments with the outputs that take their buffers, or could take them.

>>> from hloscope.analysis.donation import DonationPairing
>>> module = hloscope.loads('''
... HloModule step, input_output_alias={ {0}: (0, {}, may-alias) }
... ENTRY main {
...   w = f32[8] parameter(0)
...   m = f32[8] parameter(1)
...   new_w = f32[8] add(w, m)
...   new_m = f32[8] negate(m)
...   ROOT out = (f32[8], f32[8]) tuple(new_w, new_m)
... }''')
>>> pairing = hloscope.Analyses(module).get(DonationPairing)
>>> for each in pairing.arguments:
...     print(each.instruction.name, pairing.outputs[each].index, each in pairing.aliased)
w (0,) True
m (1,) False

Buffers are paired as JAX and XLA's `OptimizeInputOutputBufferAlias` pair them: an
output can take an argument of its own size in its own memory space. Each output
costs a bounded search for the argument that it is the next version of.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from functools import cached_property

from hloscope.analysis.arguments import is_captured
from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import copies_in
from hloscope.analysis.lineage import Lineage
from hloscope.analysis.position import Position
from hloscope.analysis.sources import SourceLine
from hloscope.analysis.target import target_of
from hloscope.analysis.values.aliasing import donations
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import COPY, TUPLE
from hloscope.ir.partial import program_arguments
from hloscope.ir.shape import Shape, shape_at


class DonationPairing:
    """Assigns outputs first as the header says, then to donors, then to the other arguments.

    `arguments` are all the arrays that the entry takes. The header gives the `aliased` ones an
    output, and leaves the choice to XLA for the `donors`. `outputs` maps an argument to the output
    that takes its buffer or could. `misfits` maps a donor that no output fits to the output that
    is computed from it all the same.
    """

    def __init__(self, analyses: Analyses) -> None:
        module = analyses.module
        self._analyses = analyses
        self._lineage = Lineage()
        self.arguments = _arrays(*program_arguments(module))
        self.outputs = {argument: output for output, argument in donations(module)}
        self.aliased = set(self.outputs)
        self.donors = _donors(module) - self.aliased
        self._unassigned = dict.fromkeys(_arrays(module.entry.root))
        for output in self.outputs.values():
            self._unassigned.pop(output, None)
        if self.donors and not target_of(analyses).is_optimized:
            self._pair([each for each in self.arguments if each in self.donors], _size)
        self.misfits = self._find_misfits()
        others = [
            each
            for each in self.arguments
            if each not in self.aliased and each not in self.donors and not is_captured(each)
        ]
        if not module.is_partial:  # where a stand-in would make the lineage a guess
            self._pair_updates(set(others))
        self._pair(others, _size_and_type)
        self._pair(others, _size_and_count)

    def is_update(self, argument: Position) -> bool:
        """Whether an argument's output is computed as its next version, and does not merely fit."""
        output = self.outputs.get(argument)
        if output is None or self._analyses.module.is_partial:
            return False
        return argument in self._lineage.of(output).arguments

    @cached_property
    def missed(self) -> list[Position]:
        """The arguments that are not donated, though their next versions are returned."""
        kept = (a for a in self.arguments if a not in self.aliased and a not in self.donors)
        return list(filter(self.is_update, kept))

    def rivals(self, argument: Position) -> list[Position]:
        """Return the arguments with no output of which this one's is the next version as well.

        In `a * x + b * y`, nothing tells which of the two the caller replaces.
        """
        behind, key = self._lineage.of(self.outputs[argument]).arguments, _size_and_type
        alike = (each for each in behind if key(each.shape) == key(argument.shape))
        return [each for each in alike if each not in self.outputs and not is_captured(each)]

    def is_pending(self, donor: Position) -> bool:
        """Whether XLA may still find an output for a donor, when it compiles the module."""
        target = target_of(self._analyses)
        # Before partitioning, the sizes that count, those of the shards, are not known.
        return not target.is_optimized and (donor in self.outputs or not target.is_partitioned)

    def sources(self, argument: Position) -> tuple[SourceLine, ...]:
        """Return the lines that compute an argument's output, or the one that it does not fit."""
        output = self.outputs.get(argument) or self.misfits.get(argument)
        return () if output is None else self._lineage.of(output).sources

    def defeating_copy(self, argument: Position) -> Instruction | None:
        """Return a copy of an aliased argument or into its output, which needs a second buffer."""
        return self._copies.get(argument) or self._copies.get(self.outputs[argument])

    @cached_property
    def _copies(self) -> dict[Position, Instruction]:
        """The entry's plain copies, by the position that each is made from or returned at."""
        root = self._analyses.module.entry.root
        found = {
            end: copy.instruction
            for copy in copies_in(self._analyses)
            if copy.is_plain and not copy.changes_space and copy.site.parent is root.parent
            for end in (copy.source, copy.result)
            if end is not None
        }
        for number, operand in enumerate(root.operands if root.opcode is TUPLE else ()):
            if operand.opcode is COPY and Position(operand) in found:
                found[Position(root, (number,))] = operand
        return found

    def _find_misfits(self) -> dict[Position, Position]:
        unpaired = self.donors - self.outputs.keys()
        misfits: dict[Position, Position] = {}
        for output in list(self._unassigned) if unpaired else ():
            behind = self._lineage.of(output).arguments
            donor = next((a for a in behind if a in unpaired and a not in misfits), None)
            if donor is not None:
                misfits[donor] = output
                del self._unassigned[output]
        return misfits

    def _pair_updates(self, arguments: set[Position]) -> None:
        """Give each output to an argument that it fits and is the next version of."""
        for output in list(self._unassigned) if arguments else ():
            for argument in self._lineage.of(output).arguments:
                fits = _size_and_count(argument.shape) == _size_and_count(output.shape)
                if fits and argument in arguments and argument not in self.outputs:
                    self._assign(argument, output)
                    break

    def _pair(self, arguments: list[Position], key: Callable[[Shape], Hashable]) -> None:
        """Give each argument that has no output yet the first one that has the same key."""
        by_key: dict[Hashable, deque[Position]] = {}
        for output in self._unassigned:
            by_key.setdefault(key(output.shape), deque()).append(output)
        for argument in arguments:
            outputs = by_key.get(key(argument.shape))
            if outputs and argument not in self.outputs:
                self._assign(argument, outputs.popleft())

    def _assign(self, argument: Position, output: Position) -> None:
        self.outputs[argument] = output
        del self._unassigned[output]


def _arrays(*instructions: Instruction) -> list[Position]:
    positions = (Position(each, index) for each in instructions for index in each.shape.indices)
    return [position for position in positions if position.shape.is_array]


def _donors(module: Module) -> set[Position]:
    parameters = module.entry.parameters
    found: set[Position] = set()
    for number, index in module.attributes.get("buffer_donor", ()):
        if not 0 <= number < len(parameters) or shape_at(parameters[number].shape, index) is None:
            raise HloError(
                f"buffer_donor of {module.name} names parameter {number} at {list(index)}, "
                "but the entry has no such parameter"
            )
        found.add(Position(parameters[number], index))
    return found


def _size(shape: Shape) -> Hashable:
    """Return the key by which XLA pairs a donor with an output."""
    return shape.memory_space, shape.bytes


def _size_and_type(shape: Shape) -> Hashable:
    """Return the key by which JAX pairs arguments with outputs first."""
    return _size(shape), shape.without_layout


def _size_and_count(shape: Shape) -> Hashable:
    """Return JAX's second key: it offers XLA an argument only if an output has as many elements."""
    return _size(shape), shape.element_count
