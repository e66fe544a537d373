"""What keeps a position alive or, if nothing does, why its readers do not count."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from hloscope.analysis.cache import Analyses
from hloscope.analysis.liveness.causes import Cause, Subject
from hloscope.analysis.liveness.edges import Readers, flow_of, is_plumbing
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import SourceLine, sources_of
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.reports.common.base import Report
from hloscope.reports.common.positions import find_position
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.copies import Copy, copy_at
from hloscope.reports.dead import dead_causes

_DEAD_ENDS = {
    Cause.ARGUMENT: "the argument %{}, which nothing needs",
    Cause.LOOP_STATE: "the loop state %{}, which the loop and its users do not need",
    Cause.OUTPUT: "the output %{}, which nothing needs",
    Cause.SCRATCH: "%{}, which looks like scratch space",
    Cause.RESULT: "%{}, whose result nothing needs",
    Cause.PARAMETER: "the parameter %{}, which its computation does not need",
    Cause.PLUMBING: "%{}, whose result nothing needs",
    Cause.COMPUTATION: "%{}, the result of a computation that nothing calls",
}

_OWN_CAUSES = {
    Cause.LOOP_STATE: " The loop carries it, but neither the loop nor its users need it.",
    Cause.SCRATCH: " It looks like scratch space, which the custom call itself needs.",
    Cause.COMPUTATION: " Nothing calls its computation.",
}

_PASSED_ON = {
    Flow.TUPLE: "packed into",
    Flow.ELEMENT: "unpacked by",
    Flow.PARAMETER: "passed to",
    Flow.WHILE: "carried by",
}


@dataclass(frozen=True)
class Step:
    """A position, and in `reason` what it has to do with the one before or the one asked about.

    `is_plumbing` marks a tuple, an element of one or a parameter, which only passes a value on.
    """

    position: str
    opcode: str
    computation: str
    shape: str
    reason: str
    is_plumbing: bool
    sources: tuple[SourceLine, ...]


@dataclass(frozen=True)
class WhyReport(Report):
    """A live position has a `chain`, from itself to a result or an effect; a dead one `readers`.

    For a copy, `copy` says what causes it.
    """

    position: str
    opcode: str
    computation: str
    shape: str
    bytes: int
    sources: tuple[SourceLine, ...]
    is_live: bool
    reason: str
    chain: tuple[Step, ...]
    readers: tuple[Step, ...]
    copy: Copy | None


def why(
    source: object,
    position: str | Position | Instruction,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
) -> WhyReport:
    """Why a position, such as `"while.3{1}"`, is live or dead under the sound rules."""
    analyses = analyses_of(source, module, stage)
    loaded = analyses.module
    start = find_position(loaded, position)
    liveness = analyses.liveness()
    chain = liveness.why_live(start.instruction, start.index)
    readers: tuple[Step, ...] = ()
    if chain:
        reason = describe_end(chain)
    else:
        reason, readers = DeadReasons(analyses).of(start)
    reasons = ["", *map(describe_link, chain, chain[1:])]
    return WhyReport(
        position=position_text(start),
        opcode=start.instruction.opcode.name,
        computation=start.instruction.parent.name,
        shape=start.shape.without_layout,
        bytes=start.shape.bytes,
        sources=sources_of(start.instruction),
        is_live=bool(chain),
        reason=reason,
        chain=tuple(map(_step, chain, reasons)),
        readers=readers,
        copy=copy_at(analyses, start),
    )


def _step(position: Position, reason: str) -> Step:
    instruction = position.instruction
    return Step(
        position=position_text(position),
        opcode=instruction.opcode.name,
        computation=instruction.parent.name,
        shape=position.shape.without_layout,
        reason=reason,
        is_plumbing=is_plumbing(instruction),
        sources=sources_of(instruction),
    )


def describe_end(chain: tuple[Position, ...]) -> str:
    """A sentence on where a chain from `Liveness.why_live` ends."""
    end = chain[-1].instruction
    named = f"%{position_text(chain[-1])}"
    if end is end.parent.module.entry.root:
        return f"It {'leads to ' + named + ',' if chain[1:] else 'is'} the module's result."
    is_assumed = not end.opcode.is_known or end.attributes._has_unknown
    effect = "a side effect" + (", as far as hloscope can tell" if is_assumed else "")
    return f"It leads to {named}, which has {effect}." if chain[1:] else f"It has {effect}."


def describe_link(needed: Position, by: Position) -> str:
    """How one position of a chain depends on the one before."""
    source, user = needed.instruction, by.instruction
    flow = flow_of(user)
    if source.parent in user._callees:
        is_condition = flow is Flow.WHILE and source.parent is not user._callees[0]
        return "is the condition of" if is_condition else "returned to"
    if flow in _PASSED_ON:
        return _PASSED_ON[flow]
    if source not in user._operands:
        return "is needed to run"
    return "selects the branch of" if flow is Flow.CONDITIONAL else "read by"


class DeadReasons:
    """Explains any number of one module's dead positions."""

    def __init__(self, analyses: Analyses) -> None:
        self._liveness = analyses.liveness()
        self._causes = dead_causes(analyses)
        self._nearest_effect = cache(analyses.side_effects().nearest_effect)

    def of(self, position: Position) -> tuple[str, tuple[Step, ...]]:
        """Why a position is dead, and its readers, each with why it does not count."""
        found = map(Position, Readers(position, self._liveness).instructions)
        readers = tuple(_step(reader, self._excuse(reader)) for reader in found)
        reason = "Only dead instructions read it." if readers else "Nothing reads it."
        return f"{reason} {self.background(position)}".rstrip(), readers

    def background(self, position: Position) -> str:
        """What a dead position is there for, if that is known. It looks for no readers."""
        text = self._cause(position)
        instruction = position.instruction
        if self._liveness.runs(instruction) and (effect := self._nearest_effect(instruction)):
            text += f" It runs all the same, for the side effect of %{effect.name}."
        return text.lstrip()

    def _cause(self, position: Position) -> str:
        subject = self._causes.subject_of(position)
        if subject is None:
            return ""
        if subject.position == position:
            return _OWN_CAUSES.get(subject.cause, "")
        return f" It is there only for {_dead_end(subject)}."

    def _excuse(self, reader: Position) -> str:
        subject = self._causes.subject_of(reader)
        if subject is None or subject.position.instruction is reader.instruction:
            return "nothing needs its result"
        return f"only feeds {_dead_end(subject)}"


def _dead_end(subject: Subject) -> str:
    return _DEAD_ENDS[subject.cause].format(position_text(subject.position))
