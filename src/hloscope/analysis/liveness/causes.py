"""Groups a module's dead positions by what makes them dead.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   spare = f32[8] parameter(1)
...   squared = f32[8] multiply(x, x)
...   unused = f32[8] negate(squared)
...   ROOT y = f32[8] abs(x)
... }''')
>>> for group in hloscope.dead(module).groups:
...     print(group.cause, [(item.position, item.instructions) for item in group.items])
unused-argument [('spare', 0)]
unused-result [('unused', 2)]

A few dead positions are *dead ends*: an argument that nothing needs, a dead element of a
loop's state, an unused result. Every other one is assigned to a dead end that it leads to.
A dead end takes the positions that hold the same array first, and then the work that fills
it. No position is assigned twice, so no array is counted twice, and the time is linear.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice

from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.liveness.edges import flow_of, inputs_of, only_refers, passes_arguments
from hloscope.analysis.liveness.liveness import Liveness
from hloscope.analysis.liveness.twins import twin_outputs
from hloscope.analysis.position import Position
from hloscope.analysis.scratch import looks_like_scratch
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Flow
from hloscope.ir.walks import first_site, module_order, operands_of


class DeadCause(StrEnum):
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
class DeadEnd:
    """A dead position that is reported by itself, with what is dead because it is."""

    cause: DeadCause
    position: Position
    loops: list[Position] = field(default_factory=list)  # the loop state that holds the array
    writers: list[Instruction] = field(default_factory=list)  # what writes it, latest first
    work: list[Instruction] = field(default_factory=list)  # what runs only for its sake
    is_updated: bool = False  # whether a loop changes the array
    argument: Position | None = None  # the unused argument that it starts as


class DeadCauses:
    """The `dead_ends` of a module under the sound rules, and all its dead `positions`."""

    def __init__(self, liveness: Liveness, graph: CallGraph) -> None:
        module = liveness.module
        self.dead_ends: list[DeadEnd] = []
        self.positions = liveness.dead_positions()
        self._liveness = liveness
        self._assigned_to: dict[Position, DeadEnd] = {}
        self._expanded: set[Instruction] = set()  # whose operands have been listed
        self._listed: set[Instruction] = set()  # whose arrays have been listed
        self._counted: set[Instruction] = set()  # that are in the `work` of a dead end
        self._running = {module.entry}
        self._listed_computations: set[Computation] = set()  # never run, and assigned as a whole
        if not self.positions:
            return
        self._find_dead_ends(module.entry, self._in_running_computations(graph))
        for node in graph.nodes:
            if not node.callers and node.computation is not module.entry:
                dead_end = self._add(DeadCause.COMPUTATION, Position(node.computation.root))
                self._count_work(dead_end, dead_end.position)
                instructions = self._unlisted_instructions(node.computation)
                self._assign(dead_end, self._unlisted_arrays(instructions))

    def dead_end_of(self, position: Position) -> DeadEnd | None:
        """Return the dead end that a position leads to, or else that of its first array."""
        inside = (position.index + index for index in position.shape.indices)
        owners = (self._assigned_to.get(Position(position.instruction, index)) for index in inside)
        return self._assigned_to.get(position) or next(filter(None, owners), None)

    def _in_running_computations(self, graph: CallGraph) -> list[Position]:
        """Return the dead arrays of the computations that run, each before those it depends on."""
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
                found += sorted(arrays, key=lambda p: module_order(p.instruction), reverse=True)
        return found

    def _find_dead_ends(self, entry: Computation, arrays: list[Position]) -> None:
        """Pick the dead ends among these arrays, cause by cause, and assign the rest to them."""
        by_cause: defaultdict[DeadCause | None, list[Position]] = defaultdict(list)
        for position in arrays:
            by_cause[self._cause(position, entry)].append(position)
        for position in by_cause[DeadCause.ARGUMENT]:
            self._add(DeadCause.ARGUMENT, position)
        # Each loop gets its own array before any gets its work, which may include other loops.
        carried: list[tuple[DeadEnd, list[Position]]] = []
        for position in by_cause[DeadCause.LOOP_STATE]:
            if position not in self._assigned_to:
                dead_end = self._add(DeadCause.LOOP_STATE, position)
                carried.append((dead_end, self._assign_array(dead_end)))
        for dead_end, inputs in carried:
            self._assign(dead_end, inputs)
        unused = (DeadCause.OUTPUT, DeadCause.SCRATCH, DeadCause.RESULT)
        later = {position: cause for cause in unused for position in by_cause[cause]}
        for position in arrays:
            if position in later and position not in self._assigned_to:
                self._assign_work(self._add(later[position], position))
        for cause in (DeadCause.PARAMETER, DeadCause.PLUMBING):
            for position in by_cause[cause]:
                if position not in self._assigned_to and not self._assign_to_input(position):
                    self._assign_work(self._add(cause, position))

    def _cause(self, position: Position, entry: Computation) -> DeadCause | None:
        """Return the cause that a dead array would have as a dead end, if it can be one."""
        instruction = position.instruction
        flow = flow_of(instruction)
        runs = self._liveness.runs(instruction)
        if flow is Flow.PARAMETER:
            if instruction.parent is entry:
                return DeadCause.ARGUMENT
            site = first_site(instruction.parent)
            return DeadCause.PARAMETER if site is not None and passes_arguments(site) else None
        if only_refers(instruction):
            return None if runs else DeadCause.PLUMBING
        if not runs:
            return DeadCause.RESULT
        if flow is Flow.FORWARD or position.index in twin_outputs(instruction):
            return None
        if looks_like_scratch(position):
            return DeadCause.SCRATCH
        return DeadCause.LOOP_STATE if flow is Flow.WHILE else DeadCause.OUTPUT

    def _add(self, cause: DeadCause, position: Position) -> DeadEnd:
        dead_end = self._assigned_to[position] = DeadEnd(cause, position)
        self.dead_ends.append(dead_end)
        return dead_end

    def _assign_to_input(self, position: Position) -> bool:
        """Assign a position to the dead end whose array it holds, and return whether one does."""
        path: list[Position] = []
        while position not in self._assigned_to:
            inputs = inputs_of(position) or _loop_state_behind(position)
            if self._is_live(position) or not inputs:
                return False
            path.append(position)
            position = inputs[0]
        dead_end = self._assigned_to[position]
        for step in path:
            self._assigned_to[step] = dead_end
            self._count_work(dead_end, step)
        return True

    def _is_live(self, position: Position) -> bool:
        return self._liveness.is_live(position.instruction, position.index)

    def _assign_array(self, dead_end: DeadEnd) -> list[Position]:
        """Assign an array's positions back through loops and updates. Return its other inputs."""
        others: list[Position] = []
        pending = [(dead_end.position, False)]
        while pending:
            position, in_loop = pending.pop()
            instruction = position.instruction
            flow = flow_of(instruction)
            inputs = inputs_of(position)
            if flow is Flow.WHILE:
                dead_end.loops.append(position)
            elif flow is Flow.COMPUTE:
                dead_end.writers.append(instruction)
                dead_end.is_updated |= in_loop
                others += self._needs(position)
                inputs = self._updated_operand(position)
            self._count_work(dead_end, position)
            for source in reversed(inputs):
                inside = in_loop or (
                    flow is Flow.WHILE and source.instruction.parent is not instruction.parent
                )
                owner = self._assigned_to.get(source)
                if self._is_live(source):
                    dead_end.is_updated |= inside
                elif owner is None:
                    self._assigned_to[source] = dead_end
                    pending.append((source, inside))
                elif owner.cause is DeadCause.ARGUMENT and not dead_end.writers:
                    dead_end.argument = source
        return others

    def _updated_operand(self, position: Position) -> list[Position]:
        """Return the dead operand that an update such as `add` starts from, if there is one."""
        shape = position.shape
        operands = operands_of(position.instruction)
        alike = (Position(each) for each in operands if each.shape.compatible(shape))
        return list(islice((each for each in alike if not self._is_live(each)), 1))

    def _assign_work(self, dead_end: DeadEnd) -> None:
        self._count_work(dead_end, dead_end.position)
        self._assign(dead_end, self._needs(dead_end.position))

    def _assign(self, dead_end: DeadEnd, pending: list[Position]) -> None:
        """Assign these positions and all that they need, unless live or assigned already."""
        while pending:
            position = pending.pop()
            if position not in self._assigned_to and not self._is_live(position):
                self._assigned_to[position] = dead_end
                self._count_work(dead_end, position)
                pending += self._needs(position)

    def _count_work(self, dead_end: DeadEnd, position: Position) -> None:
        instruction = position.instruction
        if is_removable(instruction, self._liveness) and instruction not in self._counted:
            self._counted.add(instruction)
            dead_end.work.append(instruction)

    def _needs(self, position: Position) -> list[Position]:
        """Return the positions that would be live if this one were.

        An instruction that does not run is taken as a whole, with its operands and callees,
        and only the first time that it is asked about.
        """
        instruction = position.instruction
        if only_refers(instruction) or self._liveness.runs(instruction):
            return inputs_of(position)
        if instruction in self._expanded:
            return []
        self._expanded.add(instruction)
        called = [
            each
            for callee in instruction.called_computations
            for each in self._unlisted_instructions(callee)
        ]
        return self._unlisted_arrays([*called, *operands_of(instruction), instruction])

    def _unlisted_instructions(self, computation: Computation) -> tuple[Instruction, ...]:
        """Return the instructions of a computation that never runs, but only the first time."""
        if computation in self._running or computation in self._listed_computations:
            return ()
        self._listed_computations.add(computation)
        return computation.instructions

    def _unlisted_arrays(self, instructions: Iterable[Instruction]) -> list[Position]:
        """Return the arrays of those instructions whose arrays have not been returned before."""
        found: list[Position] = []
        for instruction in instructions:
            if instruction not in self._listed:
                self._listed.add(instruction)
                nodes = zip(instruction.shape.indices, instruction.shape.subshapes, strict=True)
                found += [Position(instruction, i) for i, shape in nodes if not shape.elements]
        return found


def is_removable(instruction: Instruction, liveness: Liveness) -> bool:
    """Return whether an instruction need not run. A parameter stays, as part of a signature."""
    return instruction.parameter_number is None and not liveness.runs(instruction)


def _loop_state_behind(position: Position) -> list[Position]:
    """Return the state that the parameter of a loop's body or condition holds, if it is one."""
    is_parameter = flow_of(position.instruction) is Flow.PARAMETER
    site = first_site(position.instruction.parent) if is_parameter else None
    return [Position(site, position.index)] if site and flow_of(site) is Flow.WHILE else []
