"""`why`: what keeps a position alive or, if nothing does, why its readers do not count."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from hloscope.analysis.cache import Analyses
from hloscope.analysis.liveness.causes import DeadCause, DeadEnd
from hloscope.analysis.liveness.edges import flow_of, only_refers, readers_of
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.sources import SourceFinder, SourceLine, cached_sources
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COPY_DONE, Flow
from hloscope.ir.partial import is_stand_in, knows_result
from hloscope.ir.walks import operands_of
from hloscope.reports.common.base import Report
from hloscope.reports.common.positions import find_position
from hloscope.reports.common.subject import analyses_of, marked
from hloscope.reports.copies import Copy, copy_at
from hloscope.reports.dead import dead_causes

READ_IN_VAIN = "Only dead instructions read it."
NOT_READ = "Nothing reads it."

_DEAD_ENDS = {
    DeadCause.ARGUMENT: "the argument %{}, which nothing needs",
    DeadCause.LOOP_STATE: "the loop state %{}, which the loop and its users do not need",
    DeadCause.OUTPUT: "the output %{}, which nothing needs",
    DeadCause.SCRATCH: "%{}, which looks like scratch space",
    DeadCause.RESULT: "%{}, whose result nothing needs",
    DeadCause.PARAMETER: "the parameter %{}, which its computation does not need",
    DeadCause.PLUMBING: "%{}, whose result nothing needs",
    DeadCause.COMPUTATION: "%{}, the result of a computation that nothing calls",
}

_OWN_CAUSES = {
    DeadCause.LOOP_STATE: " The loop carries it, but neither the loop nor its users need it.",
    DeadCause.SCRATCH: " It looks like scratch space, which the custom call itself needs.",
    DeadCause.COMPUTATION: " Nothing calls its computation.",
}

_PASSED_ON = {
    Flow.TUPLE: "packed into",
    Flow.ELEMENT: "unpacked by",
    Flow.PARAMETER: "passed to",
    Flow.WHILE: "carried by",
}


@dataclass(frozen=True)
class Step:
    """One position in the chain that keeps a value alive, or one reader of a dead position."""

    position: str
    opcode: str
    computation: str
    shape: str
    reason: str
    """How it depends on the step before or, for a reader, why it does not count."""
    is_plumbing: bool
    """Whether it only passes a value on, as a tuple, an element of one or a parameter does."""
    sources: tuple[SourceLine, ...]


WhyStep = Step
"""The name under which `hloscope` exports this, to tell it from a step of a memory report."""


@dataclass(frozen=True)
class WhyReport(Report):
    """What `why` returns: why one position is live or dead."""

    position: str
    opcode: str
    computation: str
    shape: str
    bytes: int
    sources: tuple[SourceLine, ...]
    is_live: bool
    reason: str
    """The answer in a sentence or two."""
    chain: tuple[Step, ...]
    """A shortest chain from the position to a result or a side effect. It is empty if dead."""
    readers: tuple[Step, ...]
    """For a dead position, the instructions that read it, none of which is needed."""
    copy: Copy | None
    """If the position stands for a copy, that copy with its cause."""


def why(
    source: object,
    position: str | Position | Instruction,
    *,
    module: str | int | None = None,
    stage: str | int | None = None,
) -> WhyReport:
    """Report why a position, such as `"while.3{1}"`, is live or dead under the sound rules."""
    analyses = analyses_of(source, module, stage)
    with collector_paused():
        report = _report(analyses, find_position(analyses.module, position))
    return marked(report, analyses.module)


def _report(analyses: Analyses, start: Position) -> WhyReport:
    liveness = analyses.liveness()
    chain = liveness.why_live(start.instruction, start.index)
    readers: tuple[Step, ...] = ()
    if chain:
        reason = describe_end(chain)
    else:
        reason, readers = DeadReasons(analyses).of(start)
    reasons = ["", *map(describe_link, chain, chain[1:])] if chain else []
    sources = cached_sources(analyses)
    return WhyReport(
        position=position_text(start),
        opcode=start.instruction.opcode.name,
        computation=start.instruction.parent.name,
        shape=start.shape.without_layout,
        bytes=start.shape.bytes,
        sources=sources(start.instruction),
        is_live=bool(chain),
        reason=reason,
        chain=tuple(_step(*pair, sources) for pair in zip(chain, reasons, strict=True)),
        readers=readers,
        copy=copy_at(analyses, start),
    )


def _step(position: Position, reason: str, sources: SourceFinder) -> Step:
    instruction = position.instruction
    return Step(
        position=position_text(position),
        opcode=instruction.opcode.name,
        computation=instruction.parent.name,
        shape=position.shape.without_layout,
        reason=reason,
        is_plumbing=only_refers(instruction),
        sources=sources(instruction),
    )


def describe_end(chain: tuple[Position, ...]) -> str:
    """Return a sentence that says where a chain from `Liveness.why_live` ends."""
    end = chain[-1].instruction
    named = f"%{position_text(chain[-1])}"
    module = end.parent.module
    if end is module.entry.root and knows_result(module):
        return f"It {'leads to ' + named + ',' if chain[1:] else 'is'} the module's result."
    if end.opcode is COPY_DONE and not module.is_partial and not end.has_side_effect:
        what = f"It leads to {named}, which" if chain[1:] else "It"
        return f"{what} leaves an argument in VMEM, where the next run expects it."
    # Whether a collective has an effect depends on the header, which may be missing too.
    has_effect = end.has_side_effect and not end.opcode.collective and not is_stand_in(end)
    if module.is_partial and not has_effect:
        what = f"It leads to {named}, which" if chain[1:] else "It"
        return f"{what} is taken as live, since the missing part of the module may need it."
    is_assumed = not end.opcode.is_known or end.attributes.has_unknown
    effect = "a side effect" + (", as far as hloscope can tell" if is_assumed else "")
    return f"It leads to {named}, which has {effect}." if chain[1:] else f"It has {effect}."


def describe_link(needed: Position, by: Position) -> str:
    """Return the words that link two positions of a chain, such as `"read by"`."""
    source, user = needed.instruction, by.instruction
    flow = flow_of(user)
    if source.parent in user.called_computations:
        is_condition = flow is Flow.WHILE and source.parent is not user.while_body
        return "is the condition of" if is_condition else "returned to"
    if flow in _PASSED_ON:
        return _PASSED_ON[flow]
    if source not in operands_of(user):
        return "is needed to run"
    return "selects the branch of" if flow is Flow.CONDITIONAL else "read by"


class DeadReasons:
    """Explains any number of one module's dead positions."""

    def __init__(self, analyses: Analyses) -> None:
        self._liveness = analyses.liveness()
        self._causes = dead_causes(analyses)
        self._sources = cached_sources(analyses)
        self._nearest_effect = cache(analyses.side_effects().nearest_effect)

    def of(self, position: Position) -> tuple[str, tuple[Step, ...]]:
        """Return why a position is dead, and its readers, each with why it does not count."""
        found = readers_of(position, self._liveness)
        readers = tuple(_step(Position(r), self.why_unneeded(r), self._sources) for r in found)
        reason = READ_IN_VAIN if readers else NOT_READ
        return f"{reason} {self.background(position)}".rstrip(), readers

    def background(self, position: Position) -> str:
        """Return what a dead position is there for, if that is known, without finding readers."""
        text = self._cause(position)
        instruction = position.instruction
        if self._liveness.runs(instruction) and (effect := self._nearest_effect(instruction)):
            text += f" It runs all the same, for the side effect of %{effect.name}."
        return text.lstrip()

    def _cause(self, position: Position) -> str:
        dead_end = self._causes.dead_end_of(position)
        if dead_end is None:
            return ""
        if dead_end.position == position:
            return _OWN_CAUSES.get(dead_end.cause, "")
        return f" It is there only for {_describe_dead_end(dead_end)}."

    def why_unneeded(self, reader: Instruction) -> str:
        """Return why a reader of a dead position does not count."""
        dead_end = self._causes.dead_end_of(Position(reader))
        if dead_end is None or dead_end.position.instruction is reader:
            return "nothing needs its result"
        return f"only feeds {_describe_dead_end(dead_end)}"


def _describe_dead_end(dead_end: DeadEnd) -> str:
    return _DEAD_ENDS[dead_end.cause].format(position_text(dead_end.position))
