"""What dead code elimination must keep although it is dead, so that its result is valid.

Liveness follows single elements through instructions that a pass must not, or cannot,
narrow. If such an instruction runs it demands all of its inputs, and the liveness solver
propagates those demands as it does any other. The time is linear.
"""

from __future__ import annotations

from dataclasses import dataclass

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.analysis.liveness.liveness import Liveness
from hloscope.analysis.liveness.solver import followed_flow
from hloscope.analysis.provenance import TUPLES, EdgeKind, passes_on
from hloscope.edits.common.constraints import (
    UNKNOWN_ATTRIBUTE,
    is_in_flight,
    is_sharding_annotation,
    is_unreadable,
    reason_to_keep_call,
)
from hloscope.edits.common.loop_config import can_renumber_config
from hloscope.edits.common.shardings import is_empty_tuple
from hloscope.edits.common.tuple_masks import PER_LEAF_ATTRIBUTES
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CALL, CONDITIONAL, FUSION, TUPLE, WHILE, Flow
from hloscope.ir.walks import all_instructions, is_async_wrapped, operands_of, sites_calling
from hloscope.passes.changes import Log

_NARROWABLE_EDGES = TUPLES | {EdgeKind.COPY}
_CONTROL_FLOW = (Flow.CALL, Flow.WHILE, Flow.CONDITIONAL)


@dataclass(frozen=True, slots=True)
class _Blocker:
    """Why an instruction is not narrowed. What nobody would expect otherwise is not reported."""

    reason: str
    is_reported: bool = True


_OUT_OF_SCOPE = _Blocker("the pass does not narrow this opcode", is_reported=False)
_SHARES_CALLEE = _Blocker("it shares a computation", is_reported=False)


class Restrictions:
    """Which instructions may change their shape or operands, in one revision of a module.

    Fusions, tuples and copies can be narrowed. With `across_calls`, so can loops,
    conditionals and calls.
    """

    def __init__(self, analyses: Analyses, *, across_calls: bool) -> None:
        self.analyses = analyses
        self.across_calls = across_calls
        self._narrowable_sites: set[Instruction] = set()
        self._blockers: dict[Instruction, _Blocker] = {}
        self._fixed_fusion_bodies: set[Computation] = set()
        self._async_wrapped = set(filter(is_async_wrapped, analyses.module.computations))
        # What must stay whole if the key runs, besides what the key reads. It may be the key.
        self._companions: dict[Instruction, list[Instruction]] = {}
        for computation in reversed(analyses.module.post_order()):
            self._classify_callers(computation)
            self._classify_body(computation)

    @property
    def sharing_sites(self) -> list[Instruction]:
        """The call sites that cannot be narrowed until they have computations of their own."""
        return [site for site, blocker in self._blockers.items() if blocker is _SHARES_CALLEE]

    def may_narrow(self, instruction: Instruction) -> bool:
        """Return whether the instruction may lose elements or operands, or take narrower ones."""
        if instruction.called_computations:
            return instruction in self._narrowable_sites
        only_passes_on = passes_on(instruction.opcode, _NARROWABLE_EDGES)
        return only_passes_on and not instruction.attributes.has_unknown

    def demands(self, instruction: Instruction) -> list[tuple[Instruction, bool]]:
        """Return what must stay if `instruction` does: wholly (`True`), or only its top level."""
        whole = list(self._companions.get(instruction, ()))
        top_level: list[Instruction] = []
        callees = instruction.called_computations
        if not self.may_narrow(instruction):
            whole += operands_of(instruction)
            for callee in callees:
                is_fixed = callee in self._fixed_fusion_bodies
                whole += callee.instructions if is_fixed else [callee.root]
        elif callees:
            # An emptied tuple stays, or else each round would put a new one in its place.
            passed = [callee.root for callee in callees]
            if instruction.opcode is WHILE or instruction.opcode is CONDITIONAL:
                passed += operands_of(instruction)
            top_level += [v for v in passed if v.opcode is TUPLE or is_empty_tuple(v.shape)]
        if is_in_flight(instruction):
            whole += instruction.users
        for predecessor in instruction.control_predecessors:
            (whole if predecessor.opcode is FUSION else top_level).append(predecessor)
        return [(each, True) for each in whole] + [(each, False) for each in top_level]

    def report_skipped(self, log: Log) -> None:
        """Log what is dead and must stay. The module must not have changed since construction."""
        predecessors = [i for i in all_instructions(self.analyses.module) if i.control_successors]
        for instruction in predecessors:
            if not self.analyses.liveness().runs(instruction):
                successor = instruction.control_successors[0]
                log.skip(instruction.name, f"it is a control predecessor of %{successor.name}")
        for instruction, blocker in self._blockers.items():
            if blocker.is_reported and _has_dead_values(instruction, self.analyses.liveness()):
                log.skip(instruction.name, blocker.reason)

    def _classify_body(self, computation: Computation) -> None:
        """Note what restricts the instructions that call nothing. Callers must be classified."""
        has_free_signature = not self._narrowable_sites.isdisjoint(sites_calling(computation))
        for instruction in computation.instructions:
            opcode = instruction.opcode
            if opcode.flow is Flow.FORWARD:
                self._blockers[instruction] = _Blocker(f"the operands of {opcode} stay as they are")
            elif is_sharding_annotation(instruction):
                self._companions.setdefault(instruction.operand(0), []).append(instruction)
            elif blocker := _per_leaf_blocker(instruction):
                is_parameter = instruction.parameter_number is not None
                if has_free_signature if is_parameter else self.may_narrow(instruction):
                    self._blockers[instruction] = blocker
                    self._companions.setdefault(instruction, []).append(instruction)

    def _classify_callers(self, computation: Computation) -> None:
        """Classify the sites whose first callee this is. All calls of it change, or none does."""
        callers = sites_calling(computation)
        blockers = {
            site: self._signature_blocker(site)
            for site in callers
            if site.called_computations[0] is computation
        }
        calls_may_change = (
            not computation.is_entry
            and all(site.opcode is CALL for site in callers)
            and not any(blockers.values())
        )
        for site, blocker in blockers.items():
            if blocker is None and site.opcode is CALL and not calls_may_change:
                blocker = _Blocker("its callee has another caller that fixes its signature")
            if blocker is None:
                self._narrowable_sites.add(site)
                continue
            if blocker.is_reported or blocker is _SHARES_CALLEE:
                self._blockers[site] = blocker
            if site.opcode is FUSION:
                self._fixed_fusion_bodies.add(computation)

    def _signature_blocker(self, site: Instruction) -> _Blocker | None:
        """Return what stops this call site from being narrowed, if anything does."""
        flow = site.opcode.flow
        if flow is not Flow.FUSION and not (self.across_calls and flow in _CONTROL_FLOW):
            return _OUT_OF_SCOPE
        if site.attributes.has_unknown:
            return _Blocker(UNKNOWN_ATTRIBUTE, is_reported=False)
        if site.parent in self._fixed_fusion_bodies or site.parent in self._async_wrapped:
            return _Blocker("it is inside an operation that stays as it is")
        if is_unreadable(site, "frontend_attributes"):
            return _Blocker("its frontend attributes cannot be read")
        if frameworks.SHARDY_SHARDING in site.attributes.get("frontend_attributes", {}):
            return _Blocker("it has a Shardy sharding for each result")
        if blocker := _per_leaf_blocker(site):
            return blocker
        if flow is Flow.CALL:
            reason = reason_to_keep_call(site)
            return None if reason is None else _Blocker(reason)
        callees = site.called_computations
        if len(set(callees)) < len(callees) or any(c.call_site_count > 1 for c in callees):
            return _SHARES_CALLEE
        if flow is Flow.WHILE and not can_renumber_config(site):
            return _Blocker("its backend config cannot be read, and may hold tuple indices")
        return self._fusion_blocker(site) if flow is Flow.FUSION else None

    def _fusion_blocker(self, fusion: Instruction) -> _Blocker | None:
        body = fusion.fused_computation
        if followed_flow(fusion, sound=True) is Flow.COMPUTE:
            return _Blocker("its kind is custom or unknown", is_reported=False)
        if fusion.operand_count != body.parameter_count:
            return _Blocker("it has more operands than its body has parameters")
        if self.analyses.side_effects().has_side_effect(body):
            return _Blocker("it has a side effect")
        if "output_to_operand_aliasing" in fusion.attributes:
            return _Blocker("its outputs alias its operands by number")
        outputs = body.root.operands if body.root.opcode is TUPLE else (body.root,)
        if any(each.shape.is_tuple for each in (*outputs, *body.parameters)):
            return _Blocker("it takes a tuple, or makes its outputs together")
        return None


def _per_leaf_blocker(instruction: Instruction) -> _Blocker | None:
    """Return a blocker if narrowing a tuple would mean editing an attribute that cannot be read."""
    if instruction.shape.is_tuple:
        for key in PER_LEAF_ATTRIBUTES:
            if is_unreadable(instruction, key):
                return _Blocker(f"its {key} cannot be read")
    return None


def _has_dead_values(instruction: Instruction, liveness: Liveness) -> bool:
    """Return whether any part of the result, or of a callee's parameters, is dead."""
    values = [instruction]
    if instruction.opcode is not WHILE:  # a loop's condition need not read all of the state
        values += [p for callee in instruction.called_computations for p in callee.parameters]
    return any(len(liveness.live_indices(each)) < each.shape.node_count for each in values)
