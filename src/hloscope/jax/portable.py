"""Rewrites a module as one that computes the same, and that any backend takes as its input.

Calls, fusions and asynchronous operations are inlined. Layouts, shardings, copies, tokens and the
schedule go, and a `bitcast` becomes the movement of elements that it stands for. Tuples are
dissolved: the entry takes arrays, and it, each loop and each branch give one flat tuple. Every
loop and branch gets computations of its own, so an instruction has one `Place` in the original.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.element_formats import COMPLEX_PARTS
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT, COPY_START, CUSTOM_CALL, Flow, Phase
from hloscope.ir.shape import Shape, array_shape, tuple_shape
from hloscope.ir.syntax.literal import literal_values
from hloscope.jax.arrays import nested
from hloscope.jax.bitcasts import write_bitcast
from hloscope.jax.runnable import changes_only_placement
from hloscope.jax.writer import Writer, array

_Result = TypeVar("_Result")

Task: TypeAlias = Generator[Any, Any, _Result]
"""A function that yields each task that it would call, and is sent that task's result."""

_Value: TypeAlias = Any  # an instruction for an array, `None` for a token, or a tuple of these

_MOST_INSTRUCTIONS = 2_000_000
_PLACEMENT = frozenset({"sharding", "origin", "statistics", "parameter_replication", "schedule"})
_HINTS = _PLACEMENT | {"backend_config", "frontend_attributes"}
_MARKERS = frozenset(
    {
        "Sharding",
        "LayoutConstraint",
        "MoveToDevice",
        "MoveToHost",
        "annotate_device_placement",
        "AssumeGatherIndicesInBound",
        "xla.sdy.FuncResultSharding",
        "xla.sdy.PropagationBarrier",
    }
)


class Place(NamedTuple):
    """An instruction of the original module, and the place of the one that runs its computation."""

    instruction: Instruction
    caller: Place | None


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

    An empty tuple holds one `pred`, and an entry without arrays takes one: jaxlib aborts otherwise.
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
            arrays = [out.parameter(_plain(shape)) for shape in shapes]
            self.places.update(dict.fromkeys(arrays, Place(parameter, None)))
            arguments.append(nested(parameter.shape, iter(arrays)))
        if not out.written:
            out.parameter(array("pred"))
        result = yield self._inline(out, entry, arguments, None)
        out.finish(_packed(out, result), entry=True)

    def _inline(
        self, out: Writer, source: Computation, arguments: Sequence[_Value], caller: Place | None
    ) -> Task[_Value]:
        values = dict(zip(source.parameters, arguments, strict=True))
        for old in source.instructions:
            if old not in values:
                place, start = Place(old, caller), len(out.written)
                operands = [values[operand] for operand in old.operands]
                if old.called_computations:
                    values[old] = yield self._call(out, place, operands)
                else:
                    values[old] = _operation(out, old, operands, [])
                if old.opcode.flow not in (Flow.CALL, Flow.FUSION, Flow.ASYNC_START):
                    self.places.update(dict.fromkeys(out.written[start:], place))
        return values[source.root]

    def _call(self, out: Writer, place: Place, operands: list[_Value]) -> Task[_Value]:
        old = place.instruction
        flow, callees = old.opcode.flow, old.called_computations
        if flow in (Flow.CALL, Flow.FUSION, Flow.ASYNC_START):
            if len(operands) != callees[0].parameter_count:
                raise HloError(f"cannot run %{old.name}, which gets some of its operands late")
            result = yield self._inline(out, callees[0], operands, place)
            if flow is Flow.ASYNC_START:
                return (tuple(operands), result, *_zeros(out, old.shape)[2:])
            return result
        calls = []
        if flow is Flow.WHILE:
            inputs = [_packed(out, operands[0])]
            for callee in callees:
                calls.append((yield self._block(callee, inputs[0].shape, place, not calls)))
        elif flow is Flow.CONDITIONAL:
            inputs = [operands[0], *(_packed(out, each) for each in operands[1:])]
            for callee, argument in zip(callees, inputs[1:], strict=True):
                calls.append((yield self._block(callee, argument.shape, place, True)))
        else:
            for callee in callees:
                calls.append((yield self._reducer(callee)))
            return _operation(out, old, operands, calls)
        new = out.copy(old, inputs, calls, shape=calls[0].root.shape, attributes=Attributes({}))
        return nested(old.shape, iter(out.unpack(new)))

    def _block(
        self, source: Computation, shape: Shape, site: Place, packs: bool
    ) -> Task[Computation]:
        out = Writer(self.module, source.name)
        argument = nested(source.parameter(0).shape, iter(out.unpack(out.parameter(shape))))
        result = yield self._inline(out, source, [argument], site)
        return out.finish(_packed(out, result) if packs else result)

    def _reducer(self, source: Computation) -> Task[Computation]:
        if source not in self._embedded:
            out = Writer(self.module, source.name)
            arguments = [_parts(out, out.parameter(_plain(p.shape))) for p in source.parameters]
            result = yield self._inline(out, source, arguments, None)
            self._embedded[source] = out.finish(_whole(out, result))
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


def _operation(
    out: Writer, old: Instruction, operands: list[_Value], calls: list[Computation]
) -> _Value:
    """Write an instruction that runs no computation of its own, and return its value."""
    opcode, flow = old.opcode, old.opcode.flow
    if flow is Flow.TUPLE:
        return tuple(operands)
    if flow is Flow.ELEMENT:
        return operands[0][old.tuple_index]
    if opcode == "opt-barrier":
        held = _packed(out, operands[0])
        return nested(old.shape, iter(out.unpack(out.add("opt-barrier", held.shape, held))))
    if flow in (Flow.COPY, Flow.FORWARD, Flow.ASYNC_UPDATE):
        return operands[0]
    if flow is Flow.ASYNC_DONE:
        return operands[0][1]
    if flow is Flow.BITCAST:
        return write_bitcast(out, operands[0], old) if old.shape.is_array else operands[0]
    if opcode is COPY_START:
        return (operands[0], operands[0], *_zeros(out, old.shape)[2:])
    if opcode.phase is Phase.DONE and opcode.forwarding is not None:
        taken = operands[0]
        for step in opcode.forwarding.out_of:
            taken = taken[step]
        return taken
    if opcode.collective or old.custom_call_target in _MARKERS or changes_only_placement(old):
        return nested(old.shape, iter([*_leaves(operands)] * 2))  # a start may hold them twice
    if opcode == "after-all":
        return None
    if old.custom_call_target == "AllocateBuffer":
        return _zeros(out, old.shape)
    if opcode is CONSTANT and old.shape.is_tuple:
        return _tuple_constant(out, old)
    # A kernel reads and writes memory, so its layouts are part of what it means.
    is_kernel = opcode is CUSTOM_CALL
    dropped = _PLACEMENT if is_kernel else _HINTS
    kept = {key: old.attributes.text(key) or "" for key in old.attributes if key not in dropped}
    shape = old.shape if is_kernel else _plain(old.shape)
    inputs = [_whole(out, each) for each in operands]
    return _parts(out, out.copy(old, inputs, calls, shape=shape, attributes=Attributes(kept)))


def _tuple_constant(out: Writer, old: Instruction) -> _Value:
    """Write a constant for each array of a tuple, since StableHLO has no constant tuples."""
    numbers = iter(literal_values(old.shape, old.literal or "") or ())
    arrays = []
    for shape in [leaf for _, leaf in old.shape.leaves() if leaf.is_array]:
        is_complex = shape.element_type in COMPLEX_PARTS
        texts = [
            f"({next(numbers)}, {next(numbers)})" if is_complex else str(next(numbers)).lower()
            for _ in range(shape.element_count)
        ]
        flat = out.constant(array(shape.element_type, (len(texts),)), f"{{{', '.join(texts)}}}")
        arrays.append(out.reshape(flat, shape.dimensions))
    return nested(old.shape, iter(arrays))


def _plain(shape: Shape) -> Shape:
    """Return the shape with default layouts."""
    if shape.is_tuple:
        return tuple_shape(map(_plain, shape.elements))
    if True in shape.dynamic:
        return array_shape(shape.element_type, shape.dimensions, dynamic=shape.dynamic)
    return array(shape.element_type, shape.dimensions)


def _leaves(values: Iterable[_Value]) -> Iterator[Instruction]:
    for value in values:
        if isinstance(value, tuple):
            yield from _leaves(value)
        elif value is not None:
            yield value


def _packed(out: Writer, value: _Value) -> Instruction:
    return out.pack([*_leaves([value])] or [out.full(array("pred"), 0)])


def _zeros(out: Writer, shape: Shape) -> _Value:
    return nested(shape, (out.full(_plain(s), 0) for _, s in shape.leaves() if s.is_array))


def _parts(out: Writer, new: Instruction) -> _Value:
    if new.shape.is_tuple:
        return tuple([_parts(out, element) for element in out.unpack(new)])
    return new if new.shape.is_array else None


def _whole(out: Writer, value: _Value) -> Instruction:
    if isinstance(value, tuple):
        return out.pack([_whole(out, part) for part in value])
    return value or out.add("after-all", array("token"))
