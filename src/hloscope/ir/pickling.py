"""A module as flat lists, so that pickling does not recurse over its graph.

Pickles are a stored format: a change to the state raises `_VERSION` and keeps reading the old.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, Final

from hloscope.collector import collector_paused
from hloscope.errors import HloError, warn
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.editing import links
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import PARAMETER, opcode_named
from hloscope.ir.origin import Companion, Origin
from hloscope.ir.source import FrameTable
from hloscope.ir.syntax.shape_reader import parse_shape

if TYPE_CHECKING:
    from hloscope.ir.module import Module

_VERSION: Final = 2
"""Version 1 has only the file, stage and platform of the origin, and is written if that is all."""

# What is known of the device outlasts an edit.
_KEPT_AFTER_EDITS: Final = (
    Companion.TPU_TARGET,
    Companion.TPU_SETTINGS,
    Companion.GPU_TARGET,
    Companion.MODULE_CONFIG,
    Companion.DEVICE_KIND,
)


def state_of(module: Module) -> tuple[Any, ...]:
    """Return the module's state as built-in values only. Objects become positions in lists."""
    numbers = {computation: n for n, computation in enumerate(module.computations)}
    attributes: dict[int, tuple[Any, ...]] = {}
    frames = module._frames
    origin = module._origin
    is_plain = not (origin.companions or origin.doubt or origin.is_from_profile)
    return (
        1 if is_plain else _VERSION,
        [_computation_state(each, numbers, attributes) for each in module.computations],
        [numbers[computation] for computation in module.post_order()],
        numbers[module._entry] if module._entry is not None else None,
        module._is_scheduled,
        _attributes_state(module._attributes, attributes),
        frames and frames.__reduce__()[1],
        (origin.file, origin.stage, origin.platform) if is_plain else _origin_state(module),
        module._reader_error,
    )


def _origin_state(module: Module) -> dict[str, Any]:
    """Return the origin with the bytes of its companions, whose files may not last or travel."""
    origin = module._origin
    contents: dict[str, bytes] = {}
    for kind, read in origin.companions.items():
        is_valid = origin.revision == module._revision or kind in _KEPT_AFTER_EDITS
        if is_valid and kind is not Companion.VALUES_TEXT:  # large, and never read
            try:
                contents[kind.name] = read()
            except (OSError, HloError) as error:
                warn(f"the pickle of {module._name} lacks a file that came with it: {error}")
    state = {field.name: getattr(origin, field.name) for field in fields(origin)}
    state["companions"] = contents
    del state["revision"], state["call"]
    return state


def _origin(state: dict[str, Any], revision: int) -> Origin:
    values = dict(state)
    contents: dict[str, bytes] = state["companions"]
    values["companions"] = {Companion[name]: partial(bytes, contents[name]) for name in contents}
    return Origin(revision=revision, **values)


def _computation_state(
    computation: Computation, callees: dict[Computation, int], shared: dict[int, tuple[Any, ...]]
) -> tuple[Any, ...]:
    numbers = {instruction: n for n, instruction in enumerate(computation.instructions)}
    rows = [
        (
            instruction._name,
            instruction._opcode.name,
            instruction._shape._text,
            [numbers[operand] for operand in instruction._operands],
            _attributes_state(instruction._attributes, shared),
            [callees[callee] for callee in instruction._callees],
            [numbers[predecessor] for predecessor in instruction.control_predecessors],
            instruction._metadata,
            instruction.literal or "",
            instruction._number,
        )
        for instruction in computation.instructions
    ]
    return computation._name, computation._thread, numbers[computation.root], rows


def _attributes_state(
    attributes: Attributes, shared: dict[int, tuple[Any, ...]]
) -> tuple[Any, ...]:
    """Return the same tuple for each use of one `Attributes`, so that pickle stores it once."""
    if id(attributes) not in shared:
        parts = [attributes._texts, attributes._has_unknown, attributes._callee_gaps]
        shared[id(attributes)] = tuple(parts)
    return shared[id(attributes)]


def restore(module: Module, state: tuple[Any, ...]) -> None:
    """Fill an empty module from what `state_of` returned."""
    if state[0] > _VERSION:
        raise HloError("this module was pickled by a newer hloscope; upgrade to read it")
    _, states, post_order, entry, is_scheduled, header, frames, origin, error = state
    computations = [Computation(name, thread=thread) for name, thread, _, _ in states]
    shared: dict[object, Any] = {}
    with collector_paused():
        for number in post_order:
            _fill(computations[number], states[number], computations, shared)
        for computation in computations:
            module._adopt(computation)
    module._entry = computations[entry] if entry is not None else None
    module._is_scheduled = is_scheduled
    module._attributes = _attributes(header, shared)
    module._frames = FrameTable(*frames) if frames else None
    module._origin = Origin(*origin) if state[0] == 1 else _origin(origin, module._revision)
    module._reader_error = error


def _fill(
    computation: Computation, state: Any, computations: list[Computation], shared: dict[object, Any]
) -> None:
    made: list[Instruction] = []
    for name, opcode, shape, operands, attributes, callees, preds, metadata, literal, n in state[3]:
        if shape not in shared:
            shared[shape] = parse_shape(shape)
        instruction = Instruction(
            name,
            opcode_named(opcode),
            shared[shape],
            [made[operand] for operand in operands],
            _attributes(attributes, shared),
        )
        instruction._callees = tuple([computations[callee] for callee in callees])
        instruction._metadata = metadata
        instruction._literal = literal
        instruction._number = n
        computation._insert(instruction, None)
        for predecessor in preds:
            links.add_control_edge(made[predecessor], instruction)
        made.append(instruction)
    parameters = {each._number: each for each in made if each._opcode is PARAMETER}
    computation._parameters = [parameters[number] for number in range(len(parameters))]
    computation._root = made[state[2]]


def _attributes(state: Any, shared: dict[object, Any]) -> Attributes:
    attributes: Attributes | None = shared.get(id(state))
    if attributes is None:
        attributes = shared[id(state)] = Attributes(state[0], state[1])
        attributes._callee_gaps = state[2]
    return attributes
