"""What dead code removal keeps although it is dead, so that its result is valid.

Liveness follows single elements through instructions that a pass must not, or
cannot, narrow. Each of those that runs demands all of its inputs, and the
solver carries the demands on. Linear.
"""

from __future__ import annotations

from hloscope import frameworks
from hloscope.analysis.effects import SideEffects
from hloscope.analysis.liveness.liveness import Liveness
from hloscope.analysis.provenance import TUPLES, EdgeKind, passes_on
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CALL, CUSTOM_CALL, FUSION, TUPLE, WHILE, Flow
from hloscope.ir.walks import all_instructions
from hloscope.passes.changes import Log
from hloscope.passes.common.constraints import is_in_flight, is_wrapped
from hloscope.passes.dead_code.tuple_masks import loop_config
from hloscope.passes.inline import marking

_NARROWABLE_EDGES = TUPLES | {EdgeKind.COPY}

_CONTROL_FLOW = (Flow.CALL, Flow.WHILE, Flow.CONDITIONAL)


class Policy:
    """Which instructions of one revision of a module may change shape or operands."""

    def __init__(self, module: Module, *, across_calls: bool) -> None:
        self.module = module
        self.sharing: list[Instruction] = []  # the sites that would need computations of their own
        self.across_calls = across_calls
        self.effects = SideEffects(module)
        self._sites: set[Instruction] = set()
        self._obstacles: dict[Instruction, str] = {}
        self._frozen: set[Computation] = set()
        self._wrapped = set(filter(is_wrapped, module.computations))
        self._annotations: dict[Instruction, list[Instruction]] = {}
        for computation in reversed(module.post_order()):
            self._judge_callers(computation)
            self._judge_body(computation)

    def may_narrow(self, instruction: Instruction) -> bool:
        """Whether the instruction may lose elements, or operands, or take narrower ones."""
        if instruction._callees:
            return instruction in self._sites
        only_passes_on = passes_on(instruction.opcode, _NARROWABLE_EDGES)
        return only_passes_on and not instruction._attributes._has_unknown

    def demands(self, instruction: Instruction) -> list[tuple[Instruction, bool]]:
        """What must stay if `instruction` does, and whether all of it or only its top level."""
        whole = list(self._annotations.get(instruction, ()))
        top: list[Instruction] = []
        if not self.may_narrow(instruction):
            whole += instruction._operands
            for callee in instruction._callees:
                whole += callee.instructions if callee in self._frozen else [callee.root]
        elif instruction._callees:
            # An emptied tuple stays, or else each round would put a new one in its place.
            ends = [callee.root for callee in instruction._callees]
            if instruction.opcode is not CALL and instruction.opcode is not FUSION:
                ends += instruction._operands
            top += [end for end in ends if end.opcode is TUPLE or end.shape.without_layout == "()"]
        if is_in_flight(instruction):
            whole += instruction.users
        for predecessor in instruction._predecessors or ():
            (whole if predecessor.opcode is FUSION else top).append(predecessor)
        return [(each, True) for each in whole] + [(each, False) for each in top]

    def explain(self, log: Log) -> None:
        """Log what is dead and was kept. The module must be as it was when this was made."""
        waited_for = [each for each in all_instructions(self.module) if each._successors]
        if not waited_for and not self._obstacles:
            return
        liveness = Liveness(self.module)
        for instruction in waited_for:
            if not liveness.runs(instruction):
                successor = instruction.control_successors[0]
                log.skip(instruction.name, f"it is a control predecessor of %{successor.name}")
        for instruction, reason in self._obstacles.items():
            if _holds_dead_values(instruction, liveness):
                log.skip(instruction.name, reason)

    def _judge_body(self, computation: Computation) -> None:
        for instruction in computation.instructions:
            opcode = instruction._opcode
            if opcode.flow is Flow.FORWARD:
                self._obstacles[instruction] = f"the operands of {opcode} stay as they are"
            elif opcode is CUSTOM_CALL and _is_annotation(instruction):
                self._annotations.setdefault(instruction._operands[0], []).append(instruction)

    def _judge_callers(self, computation: Computation) -> None:
        """Decide for the sites whose first callee this is. Calls of one callee change together."""
        sites = [site for site in computation._caller_sites if site._callees[0] is computation]
        if not sites:
            return
        obstacles = {site: self._obstacle(site) for site in sites}
        is_for_calls = all(site.opcode is CALL for site in computation._caller_sites)
        is_free = computation is not self.module.entry and all(
            reason is None for reason in obstacles.values()
        )
        for site, reason in obstacles.items():
            if reason is None and site.opcode is CALL and not (is_for_calls and is_free):
                reason = "its callee has another caller that fixes its signature"
            if reason is None:
                self._sites.add(site)
                continue
            if reason:
                self._obstacles[site] = reason
            if site.opcode is FUSION:
                self._frozen.add(computation)

    def _obstacle(self, site: Instruction) -> str | None:
        """Why a site keeps its signature: `None` if it need not, and empty if that is no news."""
        flow = site.opcode.flow
        if flow is not Flow.FUSION and not (self.across_calls and flow in _CONTROL_FLOW):
            return ""
        if site._attributes._has_unknown:
            return ""
        if site.parent in self._frozen or site.parent in self._wrapped:
            return "it is inside an operation that stays as it is"
        if frameworks.SHARDY_SHARDING in site.attributes.get("frontend_attributes", {}):
            return "it has a Shardy sharding for each result"
        if flow is Flow.CALL:
            return marking(site)
        callees = site._callees
        if len(set(callees)) < len(callees) or any(len(c._caller_sites) > 1 for c in callees):
            self.sharing.append(site)
            return ""
        if site.opcode is WHILE and loop_config(site) is None:
            return "its backend config cannot be read, and may hold tuple indices"
        return self._fusion_obstacle(site) if flow is Flow.FUSION else None

    def _fusion_obstacle(self, fusion: Instruction) -> str | None:
        body = fusion._callees[0]
        if fusion.attributes.text("kind") == "kCustom":
            return ""
        if len(fusion._operands) != len(body._parameters):
            return "it has more operands than its body has parameters"
        if self.effects.has_side_effect(body):
            return "it has a side effect"
        if "output_to_operand_aliasing" in fusion.attributes:
            return "its outputs alias its operands by number"
        outputs = body.root.operands if body.root.opcode is TUPLE else (body.root,)
        if any(end.shape.is_tuple for end in (*outputs, *body.parameters)):
            return "it takes a tuple, or makes its outputs together"
        return None


def _is_annotation(call: Instruction) -> bool:
    """Whether this gives its operand a sharding, which it does even if nothing uses it."""
    return len(call._operands) == 1 and call.attributes.get("custom_call_target") == "Sharding"


def _holds_dead_values(instruction: Instruction, liveness: Liveness) -> bool:
    ends = [instruction, *[p for callee in instruction._callees for p in callee.parameters]]
    if instruction.opcode is WHILE:
        ends = [instruction]  # its condition need not read all of the state
    return any(len(liveness.live_indices(end)) < end.shape.node_count for end in ends)
