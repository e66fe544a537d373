"""Names a buffer in the user's terms: as an argument, or by what computed, gathered or stacked it.

>>> module = hloscope.loads('''
... HloModule m, is_scheduled=true
... ENTRY main {
...   w = f32[2,8] parameter(0), metadata={op_name="params['w']"}
...   whole = f32[8,8] all-gather(w), dimensions={0}, replica_groups={{0,1,2,3}},
...     metadata={op_name="jit(f)/dot_general"}
...   ROOT y = f32[8,8] reverse(whole), dimensions={0}, metadata={op_name="jit(f)/rev"}
... }''')
>>> sorted(each.label for each in hloscope.lifetimes(module).buffers)
["gathered params['w']", "params['w']", 'rev']

An op name alone would mislead, since what the compiler adds takes that of a neighbour.
"""

from __future__ import annotations

from hloscope import frameworks
from hloscope.analysis.arguments import is_argument, is_captured, python_name
from hloscope.analysis.collectives.endpoints import Endpoints
from hloscope.analysis.collectives.find import collectives_in
from hloscope.analysis.cost.libraries.table import is_product
from hloscope.analysis.position import position_text
from hloscope.analysis.provenance import NO_WORK, EdgeKind, walk_back
from hloscope.analysis.scratch import looks_like_scratch
from hloscope.analysis.values.dataflow import Value
from hloscope.buffers.footprint import Footprint
from hloscope.buffers.intervals import AllocationKind
from hloscope.buffers.trails import Content, Trail, Trails
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import PARAMETER
from hloscope.ir.partial import is_stand_in
from hloscope.ir.walks import op_name_of

CAPTURED = "captured array"
"""The label of an argument that stands for an array that the function closes over."""

STAND_IN = "stand-in"
"""The label of an array that a partial module reads, but does not say where it comes from."""

_MOST_MOVES = 16
_MOVES = NO_WORK.union([EdgeKind.FUSION, EdgeKind.PARAMETER, EdgeKind.COPY, EdgeKind.REARRANGE])


class Labels:
    """Labels the values of one scheduled module."""

    def __init__(self, footprint: Footprint, trails: Trails) -> None:
        self._dataflow = footprint.ranges.dataflow
        self._trails = trails
        self._endpoints = Endpoints()
        self._gathers = {
            part: list(zip(each.sent, each.received, strict=False))
            for each in collectives_in(footprint.scheduled)
            if each.kind == "all-gather"
            for part in (each.instruction, each.start, each.done)
            if part is not None
        }

    def scope_and_label(self, value: Value, kind: AllocationKind) -> tuple[str, str]:
        """Return the op-name scope of the value that fills a buffer, and its label."""
        trail = self._trails.of(value)
        is_copy = trail.content is Content.COPIED
        scope, label = _scope_and_operation(trail)
        direction = " (backward)" if frameworks.is_backward(scope) else ""
        if is_stand_in((trail.origin if is_copy else value).instruction):
            label = STAND_IN
        elif kind == "argument" or (is_copy and is_argument(trail.origin)):
            label = _argument_label(trail.origin)
        elif value.shape.is_tuple:
            label = "table of pointers"
        elif kind == "temporary" and _is_scratch(value):
            label = f"scratch space of {label}"
        elif frameworks.stacks_gradients(trail.stacking):
            label, direction = "stacked gradient", ""
        elif trail.stacking:
            label = f"stacked {label}"
        elif shard := self._gathered_shard(trail.origin):
            label = f"gathered {self._shard_label(shard)}"
        return scope, f"{'copy of ' if is_copy else ''}{label}{direction}"

    def _gathered_shard(self, value: Value) -> Instruction | None:
        """Return the operand of the `all-gather` whose whole result a value is, in any form."""
        if not self._gathers:
            return None
        walk = walk_back(value.defining_position, follow=_MOVES, limit=_MOST_MOVES)
        for position, _ in walk.visited:
            if pairs := self._gathers.get(position.instruction):
                number = position.index[-1] if position.index and len(pairs) > 1 else 0
                for shard, whole in pairs[number : number + 1]:
                    if whole.element_count == value.shape.element_count:
                        return shard
        return None

    def _shard_label(self, shard: Instruction) -> str:
        argument, _ = self._endpoints.origin(shard)
        trail = self._trails.of(self._dataflow.values_at(shard)[0])
        return argument or _scope_and_operation(trail)[1]


def _argument_label(argument: Value) -> str:
    position = argument.defining_position
    return CAPTURED if is_captured(position) else python_name(position) or position_text(position)


def _is_scratch(value: Value) -> bool:
    """Whether a value is a library's workspace: it has the form of one, and nothing reads it."""
    return looks_like_scratch(value.defining_position) and not value.uses


def _scope_and_operation(trail: Trail) -> tuple[str, str]:
    """Split the op name of the earliest instruction that has one, or else use the opcode."""
    earliest = trail.instructions[-1]
    for instruction in reversed(trail.instructions):
        op_name = op_name_of(instruction)
        if op_name and instruction.opcode is not PARAMETER:
            names, index = frameworks.combined_op_names(op_name), trail.origin.index
            is_own = index and len(names) == instruction.operand_count > index[-1]
            scope, operation = frameworks.scope_and_operation(names[index[-1] if is_own else 0])
            # A product that XLA folds a transpose into takes its name, as weights' gradients do.
            is_folded = operation == "transpose" and is_product(earliest)
            return scope, "product" if is_folded else operation
    return "", earliest.opcode.name
