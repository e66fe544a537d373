"""Which arguments give their buffers to outputs, which fail to, and which could.

Buffers are paired as JAX and XLA's `OptimizeInputOutputBufferAlias` pair them: an
output can take an argument of its own size in its own memory space. Each output
costs a bounded search for the argument that it is the next version of.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from hloscope.analysis.arguments import argument_text, is_captured
from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.find import copies_in
from hloscope.analysis.lineage import Lineage
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import SourceLine
from hloscope.analysis.target import target_of
from hloscope.analysis.values.aliasing import donations
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import COPY, TUPLE
from hloscope.ir.shape import Index, Shape, shape_at
from hloscope.ir.verify import require_well_formed
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of
from hloscope.reports.common.subject import analyses_of


class Status(StrEnum):
    """What becomes of an argument's buffer."""

    IN_VAIN = "in-vain"
    COULD_DONATE = "could-donate"
    UNDECIDED = "undecided"
    REUSED = "reused"
    KEPT = "kept"


@dataclass(frozen=True)
class Argument:
    """One array among the arguments, under its Python `name` if the module records one.

    `output` is the index of the result that takes its buffer, or could. `is_update` means
    that this result is computed as the argument's next version, and does not merely fit.
    `sources` are the lines that compute the result.
    """

    name: str
    position: str
    parameter: int
    shape: str
    bytes: int
    status: str
    output: Index | None
    is_update: bool
    reason: str
    sources: tuple[SourceLine, ...]

    @property
    def is_missed(self) -> bool:
        """An output that merely fits, such as a gradient, says nothing of what the caller keeps."""
        return self.status == Status.COULD_DONATE and self.is_update


@dataclass(frozen=True)
class DonationReport(Report):
    """The arguments in their own order, and in `totals` their bytes by `Status`."""

    module: str
    is_optimized: bool
    arguments: tuple[Argument, ...]
    totals: dict[str, int]

    def with_status(self, status: str) -> tuple[Argument, ...]:
        """Those of one status, such as `"in-vain"`. A status that does not exist is an error."""
        wanted = one_of(Status, status, "a status of donation")
        return tuple(each for each in self.arguments if each.status == wanted)


def donation(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> DonationReport:
    """For each argument, whether an output reuses its buffer, and if not, whether one could."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    require_well_formed(loaded)
    pairing = _Pairing(analyses)
    arguments = tuple(map(pairing.describe, pairing.arguments))
    totals = dict.fromkeys((status.value for status in Status), 0)
    for argument in arguments:
        totals[argument.status] += argument.bytes
    return DonationReport(loaded.name, bool(target_of(analyses).is_optimized), arguments, totals)


def lost_donation_bytes(analyses: Analyses) -> tuple[int, int]:
    """The bytes donated in vain, and those not donated though their next version is returned."""
    pairing = _Pairing(analyses)
    others = [pairing.describe(each) for each in pairing.arguments if each not in pairing.aliased]
    wasted = sum(each.bytes for each in others if each.status == Status.IN_VAIN)
    return wasted, sum(each.bytes for each in others if each.is_missed)


class _Pairing:
    """Gives out the outputs: as the header says, then to donors, then to the other arguments."""

    def __init__(self, analyses: Analyses) -> None:
        module = self._module = analyses.module
        self._analyses = analyses
        self._lineage = Lineage(module)
        self._is_settled = bool(target_of(analyses).is_optimized)
        self._outputs = {argument: output for output, argument in donations(module)}
        self.aliased = set(self._outputs)
        self._donors = _donors(module) - self.aliased
        # The sizes that count are those of the shards, which are not known yet.
        self._is_unsharded = bool(self._donors) and not target_of(analyses).is_partitioned
        self._free = dict.fromkeys(_arrays(module.entry.root))
        for output in self._outputs.values():
            self._free.pop(output, None)
        self.arguments = arguments = _arrays(*module.entry.parameters)
        if not self._is_settled:
            self._pair([each for each in arguments if each in self._donors], _size)
        self._near_misses = self._meant_outputs()
        others = [a for a in arguments if a not in self.aliased and a not in self._donors]
        others = [each for each in others if not is_captured(each)]
        self._pair_updates(set(others))
        self._pair(others, _kind)
        self._pair(others, _size_and_count)

    def _meant_outputs(self) -> dict[Position, Position]:
        """For donors that no output fits, the outputs that are their next versions all the same."""
        unpaired = self._donors - self._outputs.keys()
        meant: dict[Position, Position] = {}
        for output in list(self._free) if unpaired else ():
            behind = self._lineage.of(output).arguments
            donor = next((a for a in behind if a in unpaired and a not in meant), None)
            if donor is not None:
                meant[donor] = output
                del self._free[output]
        return meant

    def _pair_updates(self, arguments: set[Position]) -> None:
        for output in list(self._free) if arguments else ():
            for argument in self._lineage.of(output).arguments:
                fits = _size_and_count(argument.shape) == _size_and_count(output.shape)
                if fits and argument in arguments and argument not in self._outputs:
                    self._give(argument, output)
                    break

    def _pair(self, arguments: list[Position], key: Callable[[Shape], Hashable]) -> None:
        waiting: dict[Hashable, deque[Position]] = {}
        for output in self._free:
            waiting.setdefault(key(output.shape), deque()).append(output)
        for argument in arguments:
            outputs = waiting.get(key(argument.shape))
            if outputs and argument not in self._outputs:
                self._give(argument, outputs.popleft())

    def _give(self, argument: Position, output: Position) -> None:
        self._outputs[argument] = output
        del self._free[output]

    @cached_property
    def _copies(self) -> dict[Position, Instruction]:
        """The entry's plain copies, by the position that each is made from or returned at."""
        root = self._module.entry.root
        moves = [
            m for m in copies_in(self._analyses) if m.is_plain and m.site.parent is root.parent
        ]
        found = {
            end: m.instruction for m in moves for end in (m.source, m.result) if end is not None
        }
        for number, operand in enumerate(root._operands if root._opcode is TUPLE else ()):
            if operand._opcode is COPY and Position(operand) in found:
                found[Position(root, (number,))] = operand
        return found

    def describe(self, argument: Position) -> Argument:
        output = self._outputs.get(argument)
        is_update = output is not None and argument in self._lineage.of(output).arguments
        status, reason = self._judge(argument, output, is_update)
        shown = output or self._near_misses.get(argument)
        return Argument(
            name=argument_text(argument),
            position=position_text(argument),
            parameter=argument.instruction._number,
            shape=argument.shape.without_layout,
            bytes=argument.shape.bytes,
            status=status.value,
            output=None if output is None else output.index,
            is_update=is_update,
            reason=reason,
            sources=() if shown is None else self._lineage.of(shown).sources,
        )

    def _judge(
        self, argument: Position, output: Position | None, is_update: bool
    ) -> tuple[Status, str]:
        if argument in self._donors:
            if not self._is_settled and (output is not None or self._is_unsharded):
                return Status.UNDECIDED, "XLA picks its output while compiling"
            near = self._near_misses.get(argument)
            if near is not None:
                return (
                    Status.IN_VAIN,
                    f"{_named(near)}, which is made from it, is {near.shape.without_layout}",
                )
            return Status.IN_VAIN, "no output of its size is left for it"
        if output is None and is_captured(argument):
            return Status.KEPT, "the function closes over it"
        if output is None:
            return Status.KEPT, "no output of its size is left for it"
        if argument in self.aliased:
            copy = self._copies.get(argument) or self._copies.get(output)
            detour = f", but %{copy.name} makes a second one" if copy else ""
            return Status.REUSED, f"{_named(output)} takes its buffer{detour}"
        relation = "is its next version" if is_update else "has its size"
        return Status.COULD_DONATE, f"{_named(output)} {relation}"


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


def _named(output: Position) -> str:
    steps = ",".join(map(str, output.index))
    return f"output {steps}" if steps else "the output"


def _size(shape: Shape) -> Hashable:
    """What XLA pairs by."""
    return shape.memory_space, shape.bytes


def _kind(shape: Shape) -> Hashable:
    """What JAX pairs by first."""
    return _size(shape), shape.without_layout


def _size_and_count(shape: Shape) -> Hashable:
    """JAX offers XLA an argument only if an output has as many elements."""
    return _size(shape), shape.element_count
