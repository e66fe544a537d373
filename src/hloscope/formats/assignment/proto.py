"""Reads a `BufferAssignmentProto`, in time linear in it and in the module's proto.

The heap simulator's traces give each temporary's lifetime. A CPU executable has
dropped them, so its values have no ticks. Nor have those of a trace of a special memory space
that cannot be replayed: a TPU's trace of VMEM may free a value twice.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from google.protobuf.message import DecodeError

from hloscope.errors import ParseError
from hloscope.formats.assignment.model import Allocation, AssignedValue, Assignment
from hloscope.formats.proto.fields import Corrupt, CutShort
from hloscope.formats.proto.schema import Message, message_class
from hloscope.formats.proto.shapes import ShapeDecoder

_FREE = 1  # HeapSimulatorTrace.Event.Kind


def read_assignment_proto(assignment: bytes, module: bytes) -> Assignment:
    """Read an assignment, taking names from the `HloModuleProto` whose ids it uses.

    Raises `ParseError` if either is damaged, or if they do not belong together.
    """
    proto = _decode("BufferAssignmentProto", assignment)
    computations = _decode("HloModuleProto", module).computations
    instructions = {each.id: each for c in computations for each in c.instructions}
    try:
        values = _values(proto.logical_buffers, instructions)
        special = {each.id for each in proto.logical_buffers if each.color}
        clocks: dict[int, list[str]] = {}
        for trace in proto.heap_simulator_traces:
            is_special = any(each.buffer_id in special for each in trace.events[:1])
            with suppress(*[LookupError, ParseError] if is_special else []):
                _replay(trace.events, values, clocks)
        allocations = [
            _allocation(each, values, clocks)
            for each in proto.buffer_allocations
            if not each.is_thread_local
        ]
        callers = _callers(computations, instructions)
    except LookupError:
        raise ParseError("it refers to an instruction or a value that does not exist") from None
    except (Corrupt, CutShort):
        raise ParseError("it has a shape that is corrupt") from None
    return Assignment(allocations, is_heap_trace=True, callers=callers)


def _decode(name: str, data: bytes) -> Message:
    try:
        return message_class(name).FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise ParseError(f"it is not a valid {name}") from None


def _values(
    buffers: Iterable[Message], instructions: dict[int, Message]
) -> dict[int, AssignedValue]:
    """Map the id of each logical buffer to a value whose offset is not yet known."""
    named = {each.name: each for each in instructions.values()}
    shapes = ShapeDecoder()
    values: dict[int, AssignedValue] = {}
    for buffer in buffers:
        where = buffer.defined_at
        name = where.instruction_name  # Older versions give this in place of the id.
        instruction = named[name] if name else instructions[where.instruction_id]
        if buffer.size < 0:
            raise ParseError(f"it gives %{instruction.name} a negative size")
        index = tuple(where.shape_index)
        shape = shapes.shape(instruction.shape).subshape(index)
        array = None if shape.is_tuple else shape
        values[buffer.id] = AssignedValue(instruction.name, index, array, 0, buffer.size)
    return values


def _replay(
    events: Iterable[Message], values: dict[int, AssignedValue], clocks: dict[int, list[str]]
) -> None:
    """Give the values of one heap trace their ticks, and record the trace's clock for each."""
    clock: list[str] = []
    first_ticks: dict[int, int] = {}
    ticks: dict[int, tuple[int, int]] = {}
    for event in events:
        number = event.buffer_id
        if event.kind == _FREE:
            ticks[number] = first_ticks.pop(number), len(clock) - 1
        else:
            first_ticks[number] = len(clock)
            clock.append(values[number].instruction)
    if first_ticks:
        raise ParseError(f"its heap trace never frees %{values[min(first_ticks)].instruction}")
    for number, bounds in ticks.items():
        values[number] = values[number]._replace(ticks=bounds)
        clocks[number] = clock


def _allocation(
    proto: Message, values: dict[int, AssignedValue], clocks: dict[int, list[str]]
) -> Allocation:
    numbers = [each.logical_buffer_id for each in proto.assigned]
    clock = next((clocks[number] for number in numbers if number in clocks), None)
    placed: list[AssignedValue] = []
    for number, assigned in zip(numbers, proto.assigned, strict=True):
        value = values[number]
        # XLA may join the arenas of several traces, whose ticks cannot be compared.
        ticks = value.ticks if clocks.get(number) is clock else None
        placed.append(value._replace(offset=assigned.offset, ticks=ticks))
    return Allocation(
        size=proto.size,
        memory_space=proto.color,
        is_parameter=proto.is_entry_computation_parameter,
        is_constant=proto.is_constant,
        lives_out=proto.maybe_live_out,
        values=placed,
        clock=clock or (),
    )


def _callers(computations: Iterable[Message], instructions: dict[int, Message]) -> dict[str, str]:
    roots = {computation.id: computation.root_id for computation in computations}
    return {
        instructions[roots[each.called_computation_ids[0]]].name: each.name
        for each in instructions.values()
        if len(each.called_computation_ids) == 1
    }
