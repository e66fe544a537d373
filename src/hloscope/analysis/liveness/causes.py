"""Sorts a module's dead positions by what makes them dead.

A few positions are *subjects*: an argument that nothing needs, a dead element of a
loop's state, an unused result. Each subject claims the dead positions that lead to it,
first those that hold the same array and then the work that fills it. No position is
claimed twice, so no array is counted twice, and the whole takes linear time.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice

from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.liveness.edges import flow_of, inputs_of, is_plumbing
from hloscope.analysis.liveness.liveness import Liveness
from hloscope.analysis.position import Position
from hloscope.analysis.scratch import looks_like_scratch
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.walks import first_site


class Cause(StrEnum):
    """Why something is dead."""

    ARGUMENT = "unused-argument"
    LOOP_STATE = "dead-loop-state"
    OUTPUT = "unused-output"
    SCRATCH = "scratch-output"
    RESULT = "unused-result"
    PARAMETER = "unused-parameter"
    PLUMBING = "unused-plumbing"
    COMPUTATION = "uncalled-computation"


@dataclass(eq=False)
class Subject:
    """A dead position, and the others that are dead because it is."""

    cause: Cause
    position: Position
    loops: list[Position] = field(default_factory=list)  # the loop state that holds the array
    makers: list[Instruction] = field(default_factory=list)  # what writes it, latest first
    work: list[Instruction] = field(default_factory=list)  # what runs only for its sake
    is_updated: bool = False
    argument: Position | None = None  # the unused argument that it starts as


class DeadCauses:
    """The subjects of a module, under the sound rules."""

    def __init__(self, liveness: Liveness, graph: CallGraph) -> None:
        module = liveness.module
        self.subjects: list[Subject] = []
        self.positions = liveness.dead_positions()
        self._liveness = liveness
        self._owners: dict[Position, Subject] = {}
        self._expanded: set[Instruction] = set()  # whose operands have been listed
        self._opened: set[Instruction] = set()  # whose arrays have been listed
        self._counted: set[Instruction] = set()
        self._running = {module.entry}
        self._emptied: set[Computation] = set()  # never run, and claimed as a whole
        if not self.positions:
            return
        self._find_subjects(module.entry, self._in_running_computations(graph))
        for node in graph.nodes:
            if not node.callers and node.computation is not module.entry:
                subject = self._add(Cause.COMPUTATION, Position(node.computation.root))
                self._record(subject, subject.position)
                self._claim(subject, self._arrays_of(self._contents(node.computation)))

    def subject_of(self, position: Position) -> Subject | None:
        """The subject that a dead position serves, or that the first of its arrays does."""
        inside = (position.index + index for index in position.shape.indices)
        owners = (self._owners.get(Position(position.instruction, index)) for index in inside)
        return self._owners.get(position) or next(filter(None, owners), None)

    def _in_running_computations(self, graph: CallGraph) -> list[Position]:
        """Dead arrays, each before those that it depends on: callers first, and latest first."""
        by_computation: dict[Computation, list[Position]] = {}
        for position in self.positions:
            if not position.shape.elements:
                by_computation.setdefault(position.instruction.parent, []).append(position)
        found: list[Position] = []
        for node in reversed(graph.post_order(unreachable=False)):
            sites = (site.instruction for site in node.caller_sites)
            if node.computation is graph.module.entry or any(map(self._liveness.runs, sites)):
                self._running.add(node.computation)
                arrays = by_computation.get(node.computation, [])
                found += sorted(arrays, key=lambda position: -position.instruction._rank)
        return found

    def _find_subjects(self, entry: Computation, arrays: list[Position]) -> None:
        by_cause: dict[Cause | None, list[Position]] = {cause: [] for cause in (*Cause, None)}
        for position in arrays:
            by_cause[self._cause(position, entry)].append(position)
        for position in by_cause[Cause.ARGUMENT]:
            self._add(Cause.ARGUMENT, position)
        # Every loop gets its own array before any takes the work, which may hold other loops.
        carried = [
            self._claim_array(self._add(Cause.LOOP_STATE, position))
            for position in by_cause[Cause.LOOP_STATE]
            if position not in self._owners
        ]
        for subject, inputs in carried:
            self._claim(subject, inputs)
        later = {p: c for c in (Cause.OUTPUT, Cause.SCRATCH, Cause.RESULT) for p in by_cause[c]}
        for position in arrays:
            if position in later and position not in self._owners:
                self._claim_work(self._add(later[position], position))
        for cause in (Cause.PARAMETER, Cause.PLUMBING):
            for position in by_cause[cause]:
                if position not in self._owners and not self._join_input(position):
                    self._claim_work(self._add(cause, position))

    def _cause(self, position: Position, entry: Computation) -> Cause | None:
        """What a dead array would be, were it a subject."""
        instruction = position.instruction
        flow = flow_of(instruction)
        runs = self._liveness.runs(instruction)
        if flow is Flow.PARAMETER:
            if instruction.parent is entry:
                return Cause.ARGUMENT
            first_caller = flow_of(next(iter(instruction.parent._caller_sites)))
            return Cause.PARAMETER if first_caller in (Flow.CALL, Flow.CONDITIONAL) else None
        if flow in (Flow.TUPLE, Flow.ELEMENT):
            return None if runs else Cause.PLUMBING
        if not runs:
            return Cause.RESULT
        if flow is Flow.FORWARD:
            return None
        if looks_like_scratch(position):
            return Cause.SCRATCH
        return Cause.LOOP_STATE if flow is Flow.WHILE else Cause.OUTPUT

    def _add(self, cause: Cause, position: Position) -> Subject:
        subject = self._owners[position] = Subject(cause, position)
        self.subjects.append(subject)
        return subject

    def _join_input(self, position: Position) -> bool:
        """File plumbing under the subject whose array it holds, if there is one."""
        trail: list[Position] = []
        while position not in self._owners:
            inputs = inputs_of(position) or _loop_state_behind(position)
            if self._is_live(position) or not inputs:
                return False
            trail.append(position)
            position = inputs[0]
        subject = self._owners[position]
        for step in trail:
            self._owners[step] = subject
            self._record(subject, step)
        return True

    def _is_live(self, position: Position) -> bool:
        return self._liveness.is_live(position.instruction, position.index)

    def _claim_array(self, subject: Subject) -> tuple[Subject, list[Position]]:
        """Follow one array back through loops and updates. Returns what else goes into it."""
        others: list[Position] = []
        pending = [(subject.position, False)]
        while pending:
            position, in_loop = pending.pop()
            instruction = position.instruction
            flow = flow_of(instruction)
            inputs = inputs_of(position)
            if flow is Flow.WHILE:
                subject.loops.append(position)
            elif flow is Flow.COMPUTE:
                subject.makers.append(instruction)
                subject.is_updated |= in_loop
                others += self._needs(position)
                inputs = self._updated_operand(position)
            self._record(subject, position)
            for source in reversed(inputs):
                inside = in_loop or (
                    flow is Flow.WHILE and source.instruction.parent is not instruction.parent
                )
                owner = self._owners.get(source)
                if self._is_live(source):
                    subject.is_updated |= inside
                elif owner is None:
                    self._owners[source] = subject
                    pending.append((source, inside))
                elif owner.cause is Cause.ARGUMENT and not subject.makers:
                    subject.argument = source
        return subject, others

    def _updated_operand(self, position: Position) -> list[Position]:
        """The dead operand that an update such as `add` or `scatter` starts from, if any."""
        shape = position.shape
        operands = position.instruction._operands
        alike = (Position(each) for each in operands if each.shape.compatible(shape))
        return list(islice((each for each in alike if not self._is_live(each)), 1))

    def _claim_work(self, subject: Subject) -> None:
        self._record(subject, subject.position)
        self._claim(subject, self._needs(subject.position))

    def _claim(self, subject: Subject, pending: list[Position]) -> None:
        while pending:
            position = pending.pop()
            if position not in self._owners and not self._is_live(position):
                self._owners[position] = subject
                self._record(subject, position)
                pending += self._needs(position)

    def _record(self, subject: Subject, position: Position) -> None:
        instruction = position.instruction
        if is_removable(instruction, self._liveness) and instruction not in self._counted:
            self._counted.add(instruction)
            subject.work.append(instruction)

    def _needs(self, position: Position) -> list[Position]:
        """What would be live if this were. An instruction that does not run goes as a whole."""
        instruction = position.instruction
        if is_plumbing(instruction) or self._liveness.runs(instruction):
            return inputs_of(position)
        if instruction in self._expanded:
            return []
        self._expanded.add(instruction)
        called = [each for callee in instruction._callees for each in self._contents(callee)]
        return self._arrays_of([*called, *instruction._operands, instruction])

    def _contents(self, computation: Computation) -> tuple[Instruction, ...]:
        """The instructions of a computation that never runs, the first time that it is asked."""
        if computation in self._running or computation in self._emptied:
            return ()
        self._emptied.add(computation)
        return computation.instructions

    def _arrays_of(self, instructions: Iterable[Instruction]) -> list[Position]:
        found: list[Position] = []
        for instruction in instructions:
            if instruction not in self._opened:
                self._opened.add(instruction)
                nodes = zip(instruction.shape.indices, instruction.shape.subshapes, strict=True)
                found += [Position(instruction, i) for i, shape in nodes if not shape.elements]
        return found


def is_removable(instruction: Instruction, liveness: Liveness) -> bool:
    """Whether this need not run. A parameter stays, as part of a signature."""
    return instruction.parameter_number is None and not liveness.runs(instruction)


def _loop_state_behind(position: Position) -> list[Position]:
    """For the parameter of a loop's body or condition, the same index of a loop that calls it."""
    is_parameter = flow_of(position.instruction) is Flow.PARAMETER
    site = first_site(position.instruction.parent) if is_parameter else None
    return [Position(site, position.index)] if site and flow_of(site) is Flow.WHILE else []
