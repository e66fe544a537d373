"""Rewrites a module as one that computes the same, and that any backend takes as its input.

Calls, fusions and asynchronous operations are inlined. Layouts, shardings, copies, tokens and the
schedule go, and a `bitcast` becomes the movement of elements that it stands for. Tuples are
dissolved: the entry takes arrays, and it, each loop and each branch give one flat tuple. Every
loop and branch gets computations of its own, so an instruction has one `Place` in the original.
"""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Flow
from hloscope.ir.shape import Shape
from hloscope.jax.arrays import nested
from hloscope.jax.operations import (
    Value,
    conformed,
    packed,
    parts,
    plain,
    whole,
    write_operation,
    zeros,
)
from hloscope.jax.writer import Writer, array

_Result = TypeVar("_Result")

Task: TypeAlias = Generator[Any, Any, _Result]
"""A function that yields each task that it would call, and is sent that task's result."""


_MOST_INSTRUCTIONS = 2_000_000


class Place(NamedTuple):
    """An instruction of the original module, and the place of the one that runs its computation."""

    instruction: Instruction
    caller: Place | None

    def callers(self) -> Iterator[Instruction]:
        """Yield the calls, loops and branches around the instruction, innermost first."""
        caller = self.caller
        while caller is not None:
            yield caller.instruction
            caller = caller.caller


def complete(task: Task[_Result]) -> _Result:
    """Run a task and all that it calls, on a stack that may be deeper than Python's."""
    stack: list[Task[Any]] = [task]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return result  # type: ignore[no-any-return]


class Portable:
    """The portable `module` of a runnable `original`, and the `places` of its instructions.

    An entry without arrays takes one `pred`, since jaxlib aborts otherwise.
    """

    def __init__(self, original: Module) -> None:
        self.original = original
        self.module = Module(original.name)
        self.places: dict[Instruction, Place] = {}
        self._embedded: dict[Computation, Computation] = {}
        _require_bounded(original)
        with collector_paused():
            complete(self._entry(original.entry))

    def _entry(self, entry: Computation) -> Task[None]:
        out = Writer(self.module, entry.name)
        arguments = []
        for parameter in entry.parameters:
            shapes = [leaf for _, leaf in parameter.shape.leaves() if leaf.is_array]
            arguments.append(nested(parameter.shape, (out.parameter(plain(s)) for s in shapes)))
            self._mark(out, Place(parameter, None))
        if not self.places:
            out.parameter(array("pred"))
        result = yield self._inline(out, entry, arguments, None)
        out.finish(packed(out, result), entry=True)
        self._mark(out, Place(entry.root, None))

    def _mark(self, out: Writer, place: Place) -> None:
        self.places.update(dict.fromkeys(out.take_recent(), place))

    def _inline(
        self, out: Writer, source: Computation, arguments: Sequence[Value], caller: Place | None
    ) -> Task[Value]:
        values: dict[Instruction, Value] = {}
        for old in source.instructions:
            place, operands = Place(old, caller), [values[operand] for operand in old.operands]
            if old.parameter_number is not None:
                value = arguments[old.parameter_number]
            elif old.called_computations:
                value = yield self._call(out, place, operands)
            else:
                value = write_operation(out, old, operands, [])
            is_needed = old.shape.is_array or old is source.root
            values[old] = conformed(out, value, old.shape) if is_needed else value
            self._mark(out, place)
        return values[source.root]

    def _call(self, out: Writer, place: Place, operands: list[Value]) -> Task[Value]:
        old = place.instruction
        flow, callees = old.opcode.flow, old.called_computations
        if flow in (Flow.CALL, Flow.FUSION, Flow.ASYNC_START):
            if len(operands) != callees[0].parameter_count:
                raise HloError(f"cannot run %{old.name}, which gets some of its operands late")
            result = yield self._inline(out, callees[0], operands, place)
            if flow is Flow.ASYNC_START:
                return (tuple(operands), result, *zeros(out, old.shape)[2:])
            return result
        calls: list[Computation] = []
        if flow is Flow.WHILE:
            inputs = [packed(out, conformed(out, operands[0], old.shape))]
            for callee in callees:
                calls.append((yield self._block(callee, inputs[0].shape, place, not calls)))
        elif flow is Flow.CONDITIONAL:
            inputs = [operands[0], *(packed(out, each) for each in operands[1:])]
            for callee, argument in zip(callees, inputs[1:], strict=True):
                calls.append((yield self._block(callee, argument.shape, place, True)))
        else:
            for callee in callees:
                calls.append((yield self._reducer(callee)))
            return write_operation(out, old, operands, calls)
        new = out.copy(old, inputs, calls, shape=calls[0].root.shape, attributes=Attributes({}))
        return nested(old.shape, iter(out.unpack(new)))

    def _block(
        self, source: Computation, shape: Shape, site: Place, packs: bool
    ) -> Task[Computation]:
        out = Writer(self.module, source.name)
        argument = nested(source.parameter(0).shape, iter(out.unpack(out.parameter(shape))))
        result = yield self._inline(out, source, [argument], site)
        return out.finish(packed(out, result) if packs else result)

    def _reducer(self, source: Computation) -> Task[Computation]:
        if source not in self._embedded:
            out = Writer(self.module, source.name)
            arguments = [parts(out, out.parameter(plain(p.shape))) for p in source.parameters]
            result = yield self._inline(out, source, arguments, None)
            self._embedded[source] = out.finish(whole(out, result))
        return self._embedded[source]


def _require_bounded(module: Module) -> None:
    sizes: dict[Computation, int] = {}
    for each in module.post_order():
        inlined = sum(sizes[callee] * count for callee, count in each.callees.items())
        sizes[each] = each.instruction_count + inlined
    if sizes[module.entry] > max(_MOST_INSTRUCTIONS, 4 * module.instruction_count):
        raise HloError(
            f"cannot run {module.name}: inlining its calls would make over "
            f"{_MOST_INSTRUCTIONS:,} instructions"
        )
