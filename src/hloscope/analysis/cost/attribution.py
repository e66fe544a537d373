"""Says which line, stack, scope, direction and element type each instruction's work belongs to.

>>> module = hloscope.loads('''
... fused {
...   p = f32[8,8] parameter(0)
...   d = f32[8,8] dot(p, p), lhs_contracting_dims={1}, rhs_contracting_dims={0},
...     metadata={source_file="f.py" source_line=3}
...   ROOT n = f32[8,8] negate(d), metadata={source_file="f.py" source_line=4}
... }
... ENTRY main {
...   x = f32[8,8] parameter(0)
...   ROOT y = f32[8,8] fusion(x), kind=kOutput, calls=fused
... }''')
>>> [(line.name, line.flops, line.bytes_accessed) for line in hloscope.cost(module).by_source]
[('f.py:3', 1024, 512), ('f.py:4', 64, 0)]

The arithmetic of a fusion is shared out among the instructions inside. Its bytes and its time
cannot be, so they go to its *main* place: the line with most of the arithmetic, or else its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, Final, NamedTuple, final

from hloscope import frameworks
from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.analysis import cost_analysis_of, counted_calls, has_cost, operations_of
from hloscope.analysis.cost.contexts import Context, Contexts, find_contexts
from hloscope.analysis.cost.libraries.table import is_product
from hloscope.analysis.position import Position
from hloscope.analysis.scratch import looks_like_scratch
from hloscope.analysis.sources import (
    SourceLine,
    cached_sources,
    line_if_users,
    nearest_first,
    user_line,
)
from hloscope.analysis.stacks import Stack, stack_of, stack_within
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import COMPARE, FUSION
from hloscope.ir.shape import ELEMENT_BITS
from hloscope.ir.walks import (
    all_instructions,
    fusion_bodies_inside_out,
    instructions_in,
    op_name_of,
    operands_of,
    users_of,
)

FORWARD: Final = "forward"
BACKWARD: Final = "backward"
RECOMPUTED: Final = "recomputed"
OTHER: Final = "other"


@final
class Place:
    """Where some work belongs. A line `is_inferred` if it is only that of a neighbour.

    An attribution makes each place once, so places are compared and hashed by identity.
    """

    def __init__(
        self,
        line: SourceLine | None,
        stack: Stack,
        scope: str,
        direction: str,
        element_type: str,
        is_inferred: bool,
    ) -> None:
        self.line: Final = line
        self.stack: Final = stack
        self.scope: Final = scope
        self.direction: Final = direction
        self.element_type: Final = element_type
        self.is_inferred: Final = is_inferred


class Share(NamedTuple):
    """The part of one run's arithmetic that belongs to one place."""

    place: Place
    flops: int
    transcendentals: int


class _Label(NamedTuple):
    """What an instruction says about itself, whoever calls it."""

    line: SourceLine | None
    stack: Stack
    op_name: str
    element_type: str
    is_remat: bool = False
    is_inferred: bool = False


@final
class _Part:
    """The arithmetic of those instructions in a fusion that have one label."""

    def __init__(self, label: _Label) -> None:
        self.label: Final = label
        self.flops = 0
        self.transcendentals = 0

    @property
    def weight(self) -> int:
        return self.flops + self.transcendentals


@final
class CostAttribution:
    """The places of one module's instructions. Get it from `Analyses.get`."""

    def __init__(self, analyses: Analyses) -> None:
        self._module = analyses.module
        self._sources = cached_sources(analyses)
        self.costs = cost_analysis_of(analyses)
        self._bodies: dict[Computation, list[_Part]] = {}
        self._labels: dict[Instruction, _Label] = {}
        self._inferred: dict[Instruction, _Label] = {}
        self._has_lines: dict[Computation, bool] = {}
        self._places: dict[tuple[_Label, Context], Place] = {}
        self._by_fields: dict[tuple[Any, ...], Place] = {}
        self._contexts: Contexts | None = None
        self._all_forward: bool | None = None

    @property
    def contexts(self) -> Contexts:
        """The runs of each computation that the cost counts."""
        if self._contexts is None:
            self._contexts = find_contexts(self._module, partial(counted_calls, self.costs))
        return self._contexts

    def work(self) -> Iterator[tuple[Instruction, dict[Context, int]]]:
        """Yield each instruction that does work itself, with its runs in each context."""
        for computation, contexts in self.contexts.of.items():
            for each in instructions_in(computation):
                if has_cost(self.costs, each) and not counted_calls(self.costs, each):
                    yield each, contexts

    def main_place(self, instruction: Instruction, context: Context) -> Place:
        """Return the one place that stands for an instruction."""
        return self._place(self._main_label(instruction), context)

    def shares(self, instruction: Instruction, context: Context) -> Iterator[Share]:
        """Yield the parts of the arithmetic of one run."""
        if instruction.opcode is not FUSION:
            flops, transcendentals = operations_of(self.costs, instruction)
            yield Share(self.main_place(instruction, context), flops, transcendentals)
            return
        parts, main = self._parts(instruction.fused_computation), self._main_label(instruction)
        for part in parts:
            place = self._place(_completed(part.label, main), context)
            yield Share(place, part.flops, part.transcendentals)

    def sources(self, instruction: Instruction, place: Place) -> tuple[SourceLine, ...]:
        """Return an instruction's lines, with that of its main place first."""
        lines = chain(filter(None, [place.line]), self._sources(instruction))
        return tuple({str(line): line for line in lines}.values())

    def _place(self, label: _Label, context: Context) -> Place:
        key = label, context
        place = self._places.get(key)
        if place is None:
            place = self._places[key] = self._shared_place(label, context)
        return place

    def _shared_place(self, label: _Label, context: Context) -> Place:
        op_name = frameworks.within(context.op_name, label.op_name)
        fields = (
            label.line or context.line,
            stack_within(context.stack, label.stack),
            frameworks.scope_and_operation(op_name)[0],
            RECOMPUTED if label.is_remat else self._direction(op_name),
            label.element_type,
            label.is_inferred,
        )
        return self._by_fields.setdefault(fields, Place(*fields))

    def _direction(self, op_name: str) -> str:
        if frameworks.is_recomputed(op_name):
            return RECOMPUTED
        if frameworks.is_backward(op_name):
            return BACKWARD
        if frameworks.is_differentiated(op_name):
            return FORWARD
        if self._all_forward is None:
            self._all_forward = self._is_all_forward()
        return FORWARD if self._all_forward else OTHER

    def _is_all_forward(self) -> bool:
        """Whether the op names are JAX's, which alone show gradients, and none is backward."""
        is_named = False
        for each in all_instructions(self._module):
            op_name = op_name_of(each)
            if frameworks.is_backward(op_name):
                return False
            is_named = is_named or frameworks.is_named_by_jax(op_name)
        return is_named

    def _main_label(self, instruction: Instruction) -> _Label:
        """Return an instruction's label. What the compiler added takes that of a neighbour.

        Users come before operands, since the work is done for the sake of a user.
        """
        label = self._own_label(instruction)
        if label.line is not None or not self._has_any_line(instruction.parent):
            return label
        if instruction not in self._inferred:
            users = nearest_first(instruction, users_of)
            labels = map(self._own_label, chain(users, nearest_first(instruction, operands_of)))
            near = next((each for each in labels if each.line), label)
            self._inferred[instruction] = label._replace(
                line=near.line,
                stack=label.stack or near.stack,
                op_name=label.op_name or near.op_name,
                is_inferred=True,
            )
        return self._inferred[instruction]

    def _has_any_line(self, computation: Computation) -> bool:
        if computation not in self._has_lines:
            labels = map(self._own_label, computation.instructions)
            self._has_lines[computation] = any(each.line for each in labels)
        return self._has_lines[computation]

    def _own_label(self, instruction: Instruction) -> _Label:
        if instruction not in self._labels:
            label = _label_of(instruction)
            if instruction.opcode is FUSION:
                label = self._fusion_label(instruction, label)
            self._labels[instruction] = label
        return self._labels[instruction]

    def _fusion_label(self, fusion: Instruction, own: _Label) -> _Label:
        body = fusion.fused_computation
        own = _completed(own, _label_of(body.root))
        last = None if own.line else next(filter(user_line, instructions_in(body)[::-1]), None)
        if last is not None:
            own = own._replace(line=user_line(last), stack=stack_of(last.source))
        parts = [part for part in self._parts(body) if part.weight > 0]
        by_line: dict[SourceLine | None, int] = {}
        for part in parts:
            by_line[part.label.line] = by_line.get(part.label.line, 0) + part.weight
        total = sum(by_line.values())
        for line, weight in by_line.items():
            if 2 * weight > total:
                on_line = [part for part in parts if part.label.line == line]
                return _completed(max(on_line, key=_weight).label, own)
        return own

    def _parts(self, body: Computation) -> list[_Part]:
        """Return the arithmetic inside a fusion, by label."""
        for inner in fusion_bodies_inside_out(body, self._bodies):
            parts: dict[_Label, _Part] = {}
            for each in instructions_in(inner):
                if each.opcode is FUSION:
                    outer = _label_of(each)
                    for part in self._bodies[each.fused_computation]:
                        _add(parts, _completed(part.label, outer), part.flops, part.transcendentals)
                elif has_cost(self.costs, each):
                    flops, transcendentals = operations_of(self.costs, each)
                    _add(parts, _label_of(each), flops, transcendentals)
            self._bodies[inner] = list(parts.values())
        return self._bodies[body]


def _weight(part: _Part) -> int:
    return part.weight


def _add(parts: dict[_Label, _Part], label: _Label, flops: int, transcendentals: int) -> None:
    part = parts.get(label)
    if part is None:
        part = parts[label] = _Part(label)
    part.flops += flops
    part.transcendentals += transcendentals


def _label_of(instruction: Instruction) -> _Label:
    is_remat = frameworks.rematerialization(instruction.name) == RECOMPUTED
    source = instruction.source
    line, stack = line_if_users(source), stack_of(source)
    return _Label(line, stack, op_name_of(instruction), _element_type(instruction), is_remat)


def _completed(label: _Label, outer: _Label) -> _Label:
    """Fill in what an instruction does not say from the fusion around it."""
    return _Label(
        label.line or outer.line,
        label.stack or outer.stack,
        label.op_name or outer.op_name,
        label.element_type,
        label.is_remat or outer.is_remat,
        label.line is None and outer.is_inferred,
    )


def _element_type(instruction: Instruction) -> str:
    """Return the type that the work is done in: for a product, the wider of its two inputs."""
    if is_product(instruction) or instruction.opcode is COMPARE:
        types = [each.shape.element_type for each in operands_of(instruction)[:2]]
        return max(types, key=lambda each: ELEMENT_BITS.get(each, 0), default="")
    if not instruction.shape.is_tuple:
        return instruction.shape.element_type
    leaves = instruction.shape.leaves()
    arrays = [leaf for at, leaf in leaves if not looks_like_scratch(Position(instruction, at))]
    largest = max(arrays, key=lambda each: each.data_bytes, default=None)
    return "" if largest is None else largest.element_type
