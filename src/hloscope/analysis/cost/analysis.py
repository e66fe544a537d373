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

# ruff: noqa: C419, SLF001

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Final, TypeAlias, final

from hloscope.analysis.base import Analysis, Rules, is_sound
from hloscope.analysis.cache import Analyses
from hloscope.analysis.calls.trip_counts import trip_count
from hloscope.analysis.cost.arithmetic import applications, applies_callees, own_operations
from hloscope.analysis.cost.figures import MOST, Cost, UncountableError
from hloscope.analysis.cost.libraries.table import custom_call_arithmetic
from hloscope.analysis.cost.traffic import Traffic
from hloscope.analysis.cost.xla_bytes import FusionBytes, xla_bytes
from hloscope.analysis.target import Target
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL, CUSTOM_CALL, FUSION, WHILE, opcodes
from hloscope.ir.partial import is_stand_in
from hloscope.ir.walks import control_flow_callees, offloaded_callee, sites_calling, sites_in

_Figures: TypeAlias = tuple[int, int, int]  # those of a `Cost`, which is slower to make

_NOTHING: Final[_Figures] = (0, 0, 0)
_STANDS_FOR_ITS_FUSION: Final = opcodes("gather scatter")


@final
class CostAnalysis(Analysis):
    """The cost of each instruction and of one execution of the module.

    The sound rules count what runs. A loop counts once for each trip, a library call by its
    shapes, and a conditional as its costliest branch. With `rules="xla"` a loop counts once, and
    a custom call as -1.
    """

    def __init__(self, module: Module, *, rules: Rules = "sound") -> None:
        super().__init__(module)
        self._sound: Final = is_sound(rules)
        self._is_partial: Final = module.is_partial
        self._traffic: Final = Traffic(Target(module))
        self._fusion_bytes: Final = FusionBytes()
        self._costs: Final[dict[Instruction, _Figures]] = {}
        self._sums: Final[dict[Computation, _Figures]] = {}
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
        return Cost(*self._sums[self._module.entry])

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
        self._instruction_id(instruction)
        return Cost(*self._costs.get(instruction, _NOTHING))

    def _find_visited(self, order: list[Computation]) -> set[Computation]:
        """Return the computations whose cost can reach the total."""
        visited = {self._module.entry}
        for computation in reversed(order):
            if computation in visited:
                for site in sites_in(computation):
                    visited.update(self._counted_callees(site))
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
        is_fused = any([site._opcode is FUSION for site in sites_calling(computation)])
        flops = transcendentals = size = 0
        instruction = computation._first
        try:
            while instruction is not None:
                cost = self._try_to_count(instruction, is_fused)
                if cost != _NOTHING:
                    self._costs[instruction] = cost
                    flops += cost[0]
                    transcendentals += cost[1]
                    size += cost[2]
                instruction = instruction._next
            if self._sound and is_fused:
                self._traffic.enter(computation)
        except (ArithmeticError, LookupError, ValueError):
            place = computation._name if instruction is None else instruction._name
            raise HloError(
                f"cannot count the cost of %{place}: its shapes and attributes do not agree."
                " `hloscope check` says how"
            ) from None
        self._sums[computation] = (flops, transcendentals, size)

    def _try_to_count(self, instruction: Instruction, is_fused: bool) -> _Figures:
        try:
            if self._sound:
                return self._sound_cost(instruction, is_fused)
            return self._xla_cost(instruction)
        except UncountableError as reason:
            if not self._sound:
                raise HloError(f"cannot count %{instruction._name}: it has {reason}") from None
            self._note(self._uncounted, instruction, str(reason))
        if is_fused:
            return _NOTHING
        aliases = instruction.attributes.get("output_to_operand_aliasing", ())
        return 0, 0, self._traffic.written_by(instruction, tuple([a.output_index for a in aliases]))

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
            return flops, transcendentals, 0
        return flops, transcendentals, self._traffic.of(instruction) if stated is None else stated

    def _sound_calls(self, site: Instruction) -> list[tuple[Computation, int]]:
        if site._opcode is WHILE:
            trips = trip_count(site)
            if trips is None:
                self._note(self._uncounted, site, "a loop of unknown length, counted for one trip")
                return [(site.while_body, 1), (site.while_condition, 1)]
            return [(site.while_body, trips), (site.while_condition, trips + 1)]
        callees = self._counted_callees(site)
        if site._opcode is CONDITIONAL:
            costs = [self._sums[callee] for callee in callees]
            if min(costs) != max(costs):
                self._note(self._estimated, site, "a conditional, counted as its costliest branch")
            return [(callees[costs.index(max(costs))], 1)]
        return [(callee, 1) for callee in callees]

    def _xla_cost(self, instruction: Instruction) -> _Figures:
        opcode = instruction._opcode
        if opcode is CUSTOM_CALL or not opcode.is_known:
            return -1, 0, -1
        callees = control_flow_callees(instruction)
        if opcode is CONDITIONAL:
            costs = [self._sums[callee] for callee in callees]
            return _xla_most(costs, 0), _xla_most(costs, 1), _xla_most(costs, 2)
        if callees:
            return self._sum_of([(callee, 1) for callee in callees], instruction)
        hero = _gather_or_scatter_in(instruction) if opcode is FUSION else instruction
        flops, transcendentals = self._operations(hero or instruction)
        size = self._fusion_bytes.of(instruction) if hero is None else xla_bytes(hero)
        return flops, transcendentals, size

    def _operations(self, instruction: Instruction) -> tuple[int, int]:
        """Return the flops and transcendentals, with those of a fusion's body or a reducer."""
        if instruction._opcode is FUSION:
            times = [1]
        elif applies_callees(instruction._opcode):
            times = applications(instruction, self._sound)
        else:
            return own_operations(instruction, self._sound)
        calls = list(zip(instruction._callees, times, strict=False))
        flops, transcendentals, _ = self._sum_of(calls, instruction)
        return flops, transcendentals

    def _sum_of(self, calls: list[tuple[Computation, int]], site: Instruction) -> _Figures:
        flops = transcendentals = size = 0
        for callee, times in calls:
            cost = self._sums[callee]
            flops += cost[0] * times
            transcendentals += cost[1] * times
            size += cost[2] * times
        if max(flops, transcendentals, size) > MOST:
            self._note(self._uncounted, site, "a cost of more than 2^256")
        return min(flops, MOST), min(transcendentals, MOST), min(size, MOST)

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
    return instruction in costs._costs


def _cost_analysis(analyses: Analyses) -> CostAnalysis:
    return CostAnalysis(analyses.module)


def _gather_or_scatter_in(fusion: Instruction) -> Instruction | None:
    """Return the instruction whose cost XLA takes for that of a whole custom fusion, if any."""
    if fusion.fusion_kind == "kCustom":
        for each in fusion.fused_computation.instructions:
            if each._opcode in _STANDS_FOR_ITS_FUSION:
                return each
    return None


def _xla_most(branches: list[_Figures], figure: int) -> int:
    """XLA does not see a 0 in any branch but the first, which matters beside a -1."""
    values = [list(cost)[figure] for cost in branches]
    return max([values[0], *[value for value in values[1:] if value]])
