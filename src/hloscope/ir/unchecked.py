"""Unchecked edits for readers, and for passes that change signatures or copy code.

A loop's state changes shape in its operand, both its computations and its
result at once, so no order of checked edits leads from one valid module to the
other. The caller must leave the module valid when it is done.
A copy is as valid as its original, so checking it could only stop a pass halfway.
Each function costs what it touches.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable, Mapping

from hloscope.ir.attributes import NO_ATTRIBUTES, Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.editing import arguments, links
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT, PARAMETER, Opcode
from hloscope.ir.origin import Origin
from hloscope.ir.shape import Shape
from hloscope.ir.source import FrameTable, with_inline_source
from hloscope.ir.syntax.literal import require_shallow
from hloscope.ir.walks import reached_from


def reshape(instruction: Instruction, shape: Shape, texts: Mapping[str, str | None]) -> None:
    """Give an instruction another shape, and the attributes that go with it."""
    instruction._shape = shape
    instruction._attributes = arguments.with_texts(
        instruction._opcode, instruction._attributes, texts
    )
    if instruction._opcode is GET_TUPLE_ELEMENT:
        instruction._number = instruction._attributes["index"]
    instruction.parent._touch()


def set_attribute(instruction: Instruction, key: str, text: str | None) -> None:
    """Set an attribute to text that was read or is known to be valid. `None` removes it."""
    reshape(instruction, instruction._shape, {key: text})


def inherit_metadata(instruction: Instruction, source: Instruction) -> None:
    """Give an instruction that has no metadata that of `source`, exactly as it is written."""
    if source._metadata and not instruction._metadata:
        instruction._metadata = source._metadata
        instruction.parent._touch_labels()


def inherit_name(instruction: Instruction, source: Instruction) -> None:
    """Give an instruction the name of `source`, or the nearest free one.

    The readers accept names, such as `%f32`, that `rename` refuses.
    """
    instruction._rename(source._name)


def set_operands(instruction: Instruction, operands: list[Instruction]) -> None:
    """Replace all the operands with any number of earlier instructions, of any shape."""
    links.set_operands(instruction, operands)
    instruction.parent._touch()


def set_operand(instruction: Instruction, number: int, operand: Instruction) -> None:
    """Replace one operand with an earlier instruction, of any shape."""
    links.set_operand(instruction, number, operand)
    instruction.parent._touch()


def redirect(old: Instruction, new: Instruction, users: list[Instruction]) -> None:
    """Make `users` read the earlier `new` instead of `old`, and make it the root if `old` was."""
    for user in users:
        for number in links.operand_numbers(user, old):
            links.set_operand(user, number, new)
    if new.parent._root is old:
        new.parent._root = new
    new.parent._touch()


def set_root(computation: Computation, root: Instruction) -> None:
    """Make an instruction the root, whatever shape the callers expect."""
    computation._root = root
    computation._touch()


def erase(computation: Computation, removed: list[Instruction]) -> None:
    """Remove instructions that only each other use, given in order, and renumber the parameters."""
    gone = set(removed)
    staying = [parameter for parameter in computation._parameters if parameter not in gone]
    # Renumbering once, and not after each removal, keeps this linear.
    computation._parameters = []
    for instruction in reversed(removed):
        if instruction.parameter_number is not None:
            instruction._number = 0
            computation._parameters.append(instruction)
        computation._erase(instruction)
    computation._parameters = staying
    for number, parameter in enumerate(staying):
        parameter._number = number


def insert_copy(
    original: Instruction, operands: list[Instruction], before: Instruction
) -> Instruction:
    """Copy an instruction, not a parameter, to just before another that follows `operands`."""
    copy = original._copy(operands)
    before.parent._insert(copy, before)
    before.parent._touch()
    return copy


def append_copy(
    original: Instruction, operands: list[Instruction], into: Computation
) -> Instruction:
    """Copy an instruction to the end of a computation that is in no module, as `clone` does."""
    copy = original._copy(operands)
    frames = original.parent._frame_table()
    if frames is not None:
        copy._metadata = with_inline_source(copy._metadata, frames)
    if copy.parameter_number is not None:
        copy._number = len(into._parameters)
        into._parameters.append(copy)
    into._insert(copy, None)
    return copy


def adopt_copy(
    module: Module, original: Computation, callees: dict[Computation, Computation] | None = None
) -> Computation:
    """Add a copy of a computation, under the nearest free name, with its callees mapped."""
    copy = original._copy(original._name, callees)
    module._adopt(copy)
    return copy


def adopt_own_copy(original: Computation) -> Computation:
    """Add a copy of a computation to its module, with copies of the bodies of its fusions."""
    copy = adopt_copy(original.module, original)
    original.module._give_own_callees(copy._sites, None, {})
    return copy


def adopt_as_entry(module: Module, original: Computation, source: Module) -> None:
    """Give a new module a copy of a computation as its entry, and of all it calls in `source`.

    If `source` was read with errors, the copies may have them too, and analyses will check.
    """
    copies: dict[Computation, Computation] = {}
    for callee in sorted(reached_from(original), key=_callees_first):
        copies[callee] = adopt_copy(module, callee, copies)
    module._entry = adopt_copy(module, original, copies)
    module._reader_error = source._reader_error


def _callees_first(computation: Computation) -> tuple[int, int]:
    return computation._level, computation._id


def frames_of(module: Module) -> FrameTable | None:
    """Return a module's table of stack frames, if it has one."""
    return module._frames


def set_frames(module: Module, frames: FrameTable) -> None:
    """Give a module that nothing has analysed yet another table with the same frames."""
    module._frames = frames


def share_frames(module: Module, source: Module) -> None:
    """Let metadata that was copied from `source` keep meaning the same stack frames."""
    module._frames = source._frames
    module._revision += 1


def set_header_attribute(module: Module, key: str, text: str | None) -> None:
    """Set an attribute of the `HloModule` line from unparsed text, or with `None` remove it."""
    module._attributes = arguments.with_texts(None, module._attributes, {key: text})
    module._revision += 1


def copy_attribute(module: Module, source: Module, key: str) -> None:
    """Copy a header attribute as it is written, even one that hloscope does not know."""
    set_header_attribute(module, key, source._attributes.text(key))


def set_origin(module: Module, origin: Origin) -> None:
    """Record where a module was read from. This is not an edit, so the revision stays."""
    module._origin = origin


def new_instruction(
    name: str,
    opcode: Opcode,
    shape: Shape,
    operands: list[Instruction],
    attributes: Attributes,
    number: int,
    metadata: str,
    callees: tuple[Computation, ...],
) -> Instruction:
    """Make an instruction that is in no computation yet, and that its operands do not know of.

    `number` is a parameter's number or a tuple index, or else -1. `metadata` is text in braces.
    """
    instruction = Instruction(name, opcode, shape, operands, attributes)
    instruction._number = number
    instruction._metadata = metadata
    instruction._callees = callees
    return instruction


def set_literal(constant: Instruction, text: str | Callable[[], str]) -> None:
    """Give a new constant its value, as text or as a function that writes the text when asked.

    Raises `HloError` if that text would nest too deep to be read back.
    """
    require_shallow(constant._shape)
    if isinstance(text, str):
        constant._literal = text
    else:
        constant._literal_source = text


def texts_of(attributes: Attributes) -> dict[str, str]:
    """Return each attribute's text, without copying. Do not change the result."""
    return attributes._texts


def attributes_with_callees(texts: dict[str, str], key: str, gaps: tuple[str, ...]) -> Attributes:
    """Make attributes whose unknown `key` names callees, with `gaps` as the text around them."""
    attributes = Attributes(texts, True)
    attributes._callee_gaps = {key: gaps}
    return attributes


def is_placed(instruction: Instruction) -> bool:
    """Return whether an instruction is in a computation."""
    return instruction._parent is not None


def is_adopted(computation: Computation) -> bool:
    """Return whether a computation is in a module."""
    return computation._module is not None


def append(computation: Computation, instruction: Instruction) -> None:
    """Put a new instruction at the end of a computation that already holds all that it needs."""
    computation._insert(instruction, None)


def finish_computation(
    computation: Computation, parameters: list[Instruction], root: Instruction
) -> None:
    """Name the parameters, in order, and the root of a computation that a reader has filled."""
    computation._parameters = parameters
    computation._root = root


def adopt(module: Module, computation: Computation) -> None:
    """Add a new computation to a module that already holds its callees."""
    module._adopt(computation)


def finish_module(
    module: Module,
    entry: Computation,
    attributes: Attributes,
    *,
    frames: FrameTable | None,
    is_scheduled: bool,
    shape_error: str,
) -> None:
    """Set the entry and the header of a module that a reader has filled.

    `shape_error` is the first error that the reader tolerated, or empty if there was none.
    """
    module._entry = entry
    module._attributes = attributes
    module._frames = frames
    module._is_scheduled = is_scheduled
    module._reader_error = shape_error


def set_header(module: Module, attributes: Attributes) -> None:
    """Replace the attributes of the `HloModule` line."""
    module._attributes = attributes
    module._revision += 1


def append_parameter(computation: Computation, shape: Shape, name: str) -> Instruction:
    """Add a last parameter, whatever the callers pass. It stands after the one before it."""
    parameter = Instruction(name, PARAMETER, shape, [], NO_ATTRIBUTES)
    parameters = computation._parameters
    parameter._number = len(parameters)
    computation._root = computation._root or computation._last
    computation._insert(parameter, parameters[-1]._next if parameters else computation._first)
    parameters.append(parameter)
    computation._touch()
    return parameter


def move(
    instructions: list[Instruction], into: Computation, inputs: Mapping[Instruction, Instruction]
) -> None:
    """Move instructions, given in order, to the end of a computation. Their users must follow.

    They keep the control edges among them. `inputs` replaces their operands that stay behind.
    """
    links_of = [(i._operands, i._callees, i.control_predecessors) for i in instructions]
    for instruction in reversed(instructions):
        instruction.parent._erase(instruction)
    for instruction, (operands, callees, predecessors) in zip(instructions, links_of, strict=True):
        instruction._operands = [inputs.get(operand, operand) for operand in operands]
        instruction._callees = callees
        into._insert(instruction, None)
        for predecessor in predecessors:
            if predecessor._parent is into:
                links.add_control_edge(predecessor, instruction)
    into._touch()
