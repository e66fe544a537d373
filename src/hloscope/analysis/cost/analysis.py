"""How much a module computes and how many bytes it moves: XLA's `HloCostAnalysis`.

>>> module = hloscope.loads('''
... body {
...   w = f32[8,8] parameter(0)
...   ROOT square = f32[8,8] dot(w, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
... }
... condition {
...   state = f32[8,8] parameter(0)
...   ROOT more = pred[] constant(true)
... }
... ENTRY main {
...   x = f32[8,8] parameter(0)
...   ROOT loop = f32[8,8] while(x), condition=condition, body=body,
...     backend_config={"known_trip_count":{"n":"10"}}
... }''')
>>> [hloscope.CostAnalysis(module, rules=rules).total.flops for rules in ("sound", "xla")]
[10240, 1024]

Each computation is visited once, after its callees, so the time is linear in the module.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Final, final

from mypy_extensions import mypyc_attr

from hloscope.analysis.base import Analysis, Rules, is_sound
from hloscope.analysis.cache import Analyses
from hloscope.analysis.calls.trip_counts import trip_count
from hloscope.analysis.cost.arithmetic import applications, applies_callees, own_operations
from hloscope.analysis.cost.figures import MOST, Cost, UncountableError
from hloscope.analysis.cost.libraries.table import custom_call_arithmetic
from hloscope.analysis.cost.traffic import Traffic
from hloscope.analysis.cost.xla_bytes import FusionBytes, reads_packed_array, xla_bytes
from hloscope.analysis.target import Target, target_of
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.lookalikes import Lookalikes
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL, CUSTOM_CALL, FUSION, WHILE, Flow, opcodes
from hloscope.ir.partial import is_stand_in
from hloscope.ir.walks import control_flow_callees, offloaded_callee


@final
@mypyc_attr(acyclic=True)
class _Figures:
    """The fields of a `Cost`, which is slower to make and to read."""

    def __init__(self, flops: int, transcendentals: int, size: int) -> None:
        self.flops: Final = flops
        self.transcendentals: Final = transcendentals
        self.size: Final = size

    def as_tuple(self) -> tuple[int, int, int]:
        return self.flops, self.transcendentals, self.size


_NOTHING: Final = _Figures(0, 0, 0)
_STANDS_FOR_ITS_FUSION: Final = opcodes("gather scatter")


@final
class CostAnalysis(Analysis):
    """The cost of each instruction and of one execution of the module.

    The sound rules count what runs. A loop counts once for each trip, a library call by its
    shapes, and a conditional as its costliest branch. With `rules="xla"` a loop counts once, and
    a custom call as -1.
    """

    def __init__(
        self, module: Module, *, rules: Rules = "sound", _target: Target | None = None
    ) -> None:
        super().__init__(module)
        self._sound: Final = is_sound(rules)
        self._is_partial: Final = module.is_partial
        self._traffic: Final = Traffic(_target or Target(module))
        self._fusion_bytes: Final = FusionBytes()
        self._costs: Final = [_NOTHING] * module._instruction_ids
        self._sums: Final = [_NOTHING] * module._computation_ids
        # Instructions that stand for their lookalikes, outside fusions and inside them.
        self._counted: Final = (Lookalikes(), Lookalikes())
        self._calls: Final[dict[Instruction, list[tuple[Computation, int]]]] = {}
        self._uncounted: Final[dict[Instruction, str]] = {}
        self._estimated: Final[dict[Instruction, str]] = {}
        order = module.post_order()
        self._visited: Final = self._find_visited(order)
        for computation in order:
            if self._sound or computation in self._visited:
                self._count(computation)

    @property
    def total(self) -> Cost:
        """The cost of one execution. It is a lower bound if anything is `uncounted`."""
        self._check_fresh()
        return Cost(*self._sums[self._module.entry._id].as_tuple())

    @property
    def uncounted(self) -> Mapping[Instruction, str]:
        """What may run and is not counted in full, with the reason. XLA's rules list nothing."""
        self._check_fresh()
        return MappingProxyType(self._uncounted)

    @property
    def estimated(self) -> Mapping[Instruction, str]:
        """What may run and is counted by an estimate, with the reason."""
        self._check_fresh()
        return MappingProxyType(self._estimated)

    def of(self, instruction: Instruction) -> Cost:
        """Return the cost of one run of an instruction, with all that it calls.

        By the sound rules an instruction inside a fusion has no bytes of its own. By XLA's,
        one that its analysis never visits, such as in a comparator, costs nothing.
        """
        return Cost(*self._costs[self._instruction_id(instruction)].as_tuple())

    def _find_visited(self, order: list[Computation]) -> set[Computation]:
        """Return the computations whose cost can reach the total."""
        visited = {self._module.entry}
        for computation in reversed(order):
            if computation in visited:
                for site in computation._sites:
                    for callee in self._counted_callees(site):
                        visited.add(callee)
        return visited

    def _counted_callees(self, site: Instruction) -> tuple[Computation, ...]:
        if site._opcode is FUSION:
            hero = None if self._sound else _gather_or_scatter_in(site)
            return site._callees[:1] if hero is None else hero._callees[:1]
        if applies_callees(site._opcode):
            return site._callees[: len(site._opcode.callee_attributes)]
        if self._sound and offloaded_callee(site) is not None:
            return site._callees[:1]
        if self._sound and site._opcode is WHILE and trip_count(site) == 0:
            return site._callees[1:2]
        return control_flow_callees(site)

    def _count(self, computation: Computation) -> None:
        is_fused = any(site._opcode is FUSION for site in computation._caller_sites)
        flops = transcendentals = size = 0
        instruction = computation._first
        try:
            while instruction is not None:
                cost = self._costs[instruction._id] = self._cost_of(instruction, is_fused)
                flops += cost.flops
                transcendentals += cost.transcendentals
                size += cost.size
                instruction = instruction._next
            if self._sound and is_fused:
                self._traffic.enter(computation)
        except (ArithmeticError, LookupError, ValueError):
            place = computation._name if instruction is None else instruction._name
            raise HloError(
                f"cannot count the cost of %{place}: its shapes and attributes do not agree."
                " `hloscope check` says how"
            ) from None
        self._sums[computation._id] = _Figures(flops, transcendentals, size)

    def _cost_of(self, instruction: Instruction, is_fused: bool) -> _Figures:
        """Count an instruction, or take the figures of one that looks like it."""
        flow = instruction._opcode.flow
        if flow is Flow.PARAMETER or (flow is Flow.ELEMENT and not instruction._shape.is_unbounded):
            return _NOTHING
        counted = self._counted[1] if is_fused else self._counted[0]
        is_plain = _costs_what_it_looks(instruction)
        alike = counted.find(instruction) if is_plain else None
        if alike is not None:
            return self._costs[alike._id]
        try:
            cost = (
                self._sound_cost(instruction, is_fused)
                if self._sound
                else self._xla_cost(instruction)
            )
        except UncountableError as reason:
            return self._uncountable(instruction, is_fused, str(reason))
        if is_plain and (self._sound or not reads_packed_array(instruction)):
            counted.add(instruction)
        return cost

    def _uncountable(self, instruction: Instruction, is_fused: bool, reason: str) -> _Figures:
        """Note why an instruction cannot be counted, and return the bytes that it surely writes."""
        if not self._sound:
            raise HloError(f"cannot count %{instruction._name}: it has {reason}") from None
        self._note(self._uncounted, instruction, reason)
        if is_fused:
            return _NOTHING
        aliases = instruction.attributes.get("output_to_operand_aliasing", ())
        skipped = tuple([alias.output_index for alias in aliases])
        return _Figures(0, 0, self._traffic.written_by(instruction, skipped))

    def _sound_cost(self, instruction: Instruction, is_fused: bool) -> _Figures:
        opcode = instruction._opcode
        if self._is_partial and is_stand_in(instruction):
            return _NOTHING
        if not opcode.is_known:
            raise UncountableError(f"the unknown opcode {opcode.name}")
        if control_flow_callees(instruction) or offloaded_callee(instruction) is not None:
            self._calls[instruction] = self._sound_calls(instruction)
            return self._sum_of(self._calls[instruction], instruction)
        if instruction._shape.is_unbounded and opcode.arity:
            raise UncountableError("an array with no bound")
        stated: int | None = None
        if opcode is CUSTOM_CALL:
            flops, transcendentals, stated, guess = custom_call_arithmetic(instruction)
            if guess:
                self._note(self._estimated, instruction, guess)
        else:
            flops, transcendentals = self._operations(instruction)
        if is_fused:
            return _Figures(flops, transcendentals, 0)
        size = self._traffic.of(instruction) if stated is None else stated
        return _Figures(flops, transcendentals, size)

    def _sound_calls(self, site: Instruction) -> list[tuple[Computation, int]]:
        if site._opcode is WHILE:
            trips = trip_count(site)
            if trips is None:
                self._note(self._uncounted, site, "a loop of unknown length, counted for one trip")
                return [(site.while_body, 1), (site.while_condition, 1)]
            return [(site.while_body, trips), (site.while_condition, trips + 1)]
        callees = self._counted_callees(site)
        if site._opcode is CONDITIONAL:
            costs = [self._sums[callee._id].as_tuple() for callee in callees]
            if min(costs) != max(costs):
                self._note(self._estimated, site, "a conditional, counted as its costliest branch")
            return [(callees[costs.index(max(costs))], 1)]
        return [(callee, 1) for callee in callees]

    def _xla_cost(self, instruction: Instruction) -> _Figures:
        opcode = instruction._opcode
        if opcode is CUSTOM_CALL or not opcode.is_known:
            return _Figures(-1, 0, -1)
        callees = control_flow_callees(instruction)
        if opcode is CONDITIONAL:
            costs = [self._sums[callee._id].as_tuple() for callee in callees]
            return _Figures(_xla_most(costs, 0), _xla_most(costs, 1), _xla_most(costs, 2))
        if callees:
            return self._sum_of([(callee, 1) for callee in callees], instruction)
        hero = _gather_or_scatter_in(instruction) if opcode is FUSION else instruction
        flops, transcendentals = self._operations(hero or instruction)
        size = self._fusion_bytes.of(instruction) if hero is None else xla_bytes(hero)
        return _Figures(flops, transcendentals, size)

    def _operations(self, instruction: Instruction) -> tuple[int, int]:
        """Return the flops and transcendentals, with those of a fusion's body or a reducer."""
        if instruction._opcode is FUSION:
            times = [1]
        elif applies_callees(instruction._opcode):
            times = applications(instruction, self._sound)
        else:
            return own_operations(instruction, self._sound)
        calls = [(instruction._callees[number], count) for number, count in enumerate(times)]
        cost = self._sum_of(calls, instruction)
        return cost.flops, cost.transcendentals

    def _sum_of(self, calls: list[tuple[Computation, int]], site: Instruction) -> _Figures:
        flops = transcendentals = size = 0
        for callee, times in calls:
            cost = self._sums[callee._id]
            flops += cost.flops * times
            transcendentals += cost.transcendentals * times
            size += cost.size * times
        if max(flops, max(transcendentals, size)) <= MOST:
            return _Figures(flops, transcendentals, size)
        self._note(self._uncounted, site, "a cost of more than 2^256")
        return _Figures(min(flops, MOST), min(transcendentals, MOST), min(size, MOST))

    def _note(self, notes: dict[Instruction, str], instruction: Instruction, reason: str) -> None:
        if self._sound and instruction.parent in self._visited:
            notes[instruction] = reason


def cost_analysis_of(analyses: Analyses) -> CostAnalysis:
    """Return the sound cost analysis that all reports on a module share."""
    return analyses.get(_cost_analysis)


def counted_calls(costs: CostAnalysis, site: Instruction) -> list[tuple[Computation, int]]:
    """Return what a loop, a branch or a call is counted as running, and how often.

    Any other instruction does its work itself, and has none.
    """
    return costs._calls.get(site, [])


def has_cost(costs: CostAnalysis, instruction: Instruction) -> bool:
    """Return whether any figure of an instruction is above 0. It is quicker than `of`."""
    cost = costs._costs[instruction._id]
    return bool(cost.flops or cost.transcendentals or cost.size)


def operations_of(costs: CostAnalysis, instruction: Instruction) -> tuple[int, int]:
    """Return the flops and the transcendentals that `of` has, without making a `Cost`."""
    cost = costs._costs[instruction._id]
    return cost.flops, cost.transcendentals


def _cost_analysis(analyses: Analyses) -> CostAnalysis:
    return CostAnalysis(analyses.module, _target=target_of(analyses))


def _costs_what_it_looks(instruction: Instruction) -> bool:
    """Return whether the cost depends on no callee's body, and on no neighbouring instruction."""
    opcode = instruction._opcode
    return not (instruction._callees or opcode.collective or opcode is CUSTOM_CALL)


def _gather_or_scatter_in(fusion: Instruction) -> Instruction | None:
    """Return the instruction whose cost XLA takes for that of a whole custom fusion, if any."""
    if fusion.fusion_kind == "kCustom":
        for each in fusion.fused_computation.instructions:
            if each._opcode in _STANDS_FOR_ITS_FUSION:
                return each
    return None


def _xla_most(branches: list[tuple[int, int, int]], figure: int) -> int:
    """Return the greatest of one figure over the branches of a conditional.

    XLA does not see a 0 in any branch but the first, which matters beside a -1.
    """
    values = [list(cost)[figure] for cost in branches]
    return max([values[0], *[value for value in values[1:] if value]])
