"""`donation`: which arguments give their buffers to outputs, which fail to, and which could."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from hloscope.analysis.arguments import argument_text, is_captured
from hloscope.analysis.cache import Analyses
from hloscope.analysis.donation import DonationPairing
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import SourceLine
from hloscope.analysis.target import target_of
from hloscope.ir.partial import knows_donations, knows_result
from hloscope.ir.shape import Index
from hloscope.ir.verify import require_well_formed
from hloscope.reports.common.base import Report
from hloscope.reports.common.choices import one_of
from hloscope.reports.common.subject import analyses_of, marked

_NO_OUTPUT = "no output of its size is left for it"


class Status(StrEnum):
    """What becomes of an argument's buffer."""

    IN_VAIN = "in-vain"
    COULD_DONATE = "could-donate"
    UNDECIDED = "undecided"
    REUSED = "reused"
    KEPT = "kept"


@dataclass(frozen=True)
class Argument:
    """One array among a program's arguments, and what becomes of its buffer."""

    name: str
    """Its Python name, such as `params['w']`, or else its position after a `%`."""
    position: str
    parameter: int
    """The number of the entry's parameter that holds it."""
    shape: str
    bytes: int
    status: str
    """What becomes of its buffer.

    A donated one is `reused` if an output takes it, and `in-vain` if none can. One that is not
    donated is `could-donate` if an output could take it, and otherwise `kept`. It is `undecided` if
    XLA has yet to pick the output, or if a partial module does not tell.
    """
    output: Index | None
    """The index of the result that takes its buffer or could, or `None` if there is none."""
    is_update: bool
    """Whether that result is computed as the argument's next version, and does not merely fit."""
    reason: str
    """Why it has this status, as a phrase."""
    sources: tuple[SourceLine, ...]
    """The lines that compute the result."""

    @property
    def is_missed(self) -> bool:
        """Whether the program returns the argument's next version, but it is not donated.

        An output that merely fits, such as a gradient, does not count: it says nothing
        about whether the caller still needs the argument.
        """
        return self.status == Status.COULD_DONATE and self.is_update


@dataclass(frozen=True)
class DonationReport(Report):
    """What `donation` returns: which arguments give their buffers to outputs, and which could."""

    module: str
    is_optimized: bool
    """Whether the module is known to be compiled."""
    arguments: tuple[Argument, ...]
    """The arrays that the program takes, in their own order."""
    totals: dict[str, int]
    """The bytes of the arguments, for each `Argument.status`."""

    def with_status(self, status: str) -> tuple[Argument, ...]:
        """Return those of one status, such as `"in-vain"`. An unknown status is an error."""
        wanted = one_of(Status, status, "a status of donation")
        return tuple(each for each in self.arguments if each.status == wanted)


def donation(
    source: object, *, module: str | int | None = None, stage: str | int | None = None
) -> DonationReport:
    """Say of each argument whether an output reuses its buffer, and if not, whether one could."""
    analyses = analyses_of(source, module, stage)
    require_well_formed(analyses.module)
    pairing = analyses.get(DonationPairing)
    arguments = tuple(_describe(pairing, each) for each in pairing.arguments)
    totals = dict.fromkeys((status.value for status in Status), 0)
    for argument in arguments:
        totals[argument.status] += argument.bytes
    is_optimized = bool(target_of(analyses).is_optimized)
    report = DonationReport(analyses.module.name, is_optimized, arguments, totals)
    return marked(report, analyses.module)


def lost_donation_bytes(analyses: Analyses) -> tuple[int, int]:
    """Return the bytes that are donated in vain, and those whose donation is missed.

    This is cheaper than the whole report, since it passes over the donations that work.
    """
    pairing = analyses.get(DonationPairing)
    others = [_describe(pairing, each) for each in pairing.arguments if each not in pairing.aliased]
    in_vain = sum(each.bytes for each in others if each.status == Status.IN_VAIN)
    return in_vain, sum(each.bytes for each in others if each.is_missed)


def _describe(pairing: DonationPairing, argument: Position) -> Argument:
    output = pairing.outputs.get(argument)
    status, reason = _status_and_reason(pairing, argument)
    return Argument(
        name=argument_text(argument),
        position=position_text(argument),
        parameter=argument.instruction.parameter_number or 0,
        shape=argument.shape.without_layout,
        bytes=argument.shape.bytes,
        status=status.value,
        output=None if output is None else output.index,
        is_update=pairing.is_update(argument),
        reason=reason,
        sources=pairing.sources(argument),
    )


def _status_and_reason(pairing: DonationPairing, argument: Position) -> tuple[Status, str]:
    module = argument.instruction.parent.module
    if not knows_result(module):
        return Status.UNDECIDED, "the result is not in the text"
    if not knows_donations(module) and argument not in pairing.aliased:
        return Status.UNDECIDED, "the header that lists the donations is not in the text"
    if argument in pairing.donors:
        if pairing.is_pending(argument):
            return Status.UNDECIDED, "XLA picks its output while compiling"
        misfit = pairing.misfits.get(argument)
        if misfit is None:
            return Status.IN_VAIN, _NO_OUTPUT
        shape = misfit.shape.without_layout
        return Status.IN_VAIN, f"{_output_name(misfit)}, which is made from it, is {shape}"
    output = pairing.outputs.get(argument)
    if output is None:
        return Status.KEPT, "the function closes over it" if is_captured(argument) else _NO_OUTPUT
    if argument in pairing.aliased:
        copy = pairing.defeating_copy(argument)
        caveat = f", but %{copy.name} makes a second one" if copy else ""
        return Status.REUSED, f"{_output_name(output)} takes its buffer{caveat}"
    relation = "is its next version" if pairing.is_update(argument) else "has its size"
    return Status.COULD_DONATE, f"{_output_name(output)} {relation}"


def _output_name(output: Position) -> str:
    steps = ",".join(map(str, output.index))
    return f"output {steps}" if steps else "the output"
