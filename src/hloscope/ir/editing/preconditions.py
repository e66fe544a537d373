"""What edits check before they change anything. Each check raises `EditError` or returns."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Final

from hloscope.errors import EditError, HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.editing import links, ordering
from hloscope.ir.opcodes import (
    ASYNC_START,
    ASYNC_UPDATE,
    CONSTANT,
    GET_TUPLE_ELEMENT,
    OPCODES,
    PARAMETER,
    Opcode,
)
from hloscope.ir.semantics.rules import element_fault, instruction_fault
from hloscope.ir.shape import Shape
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.literal import check_literal
from hloscope.ir.syntax.metadata_reader import check_metadata
from hloscope.wording import did_you_mean

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction
    from hloscope.ir.module import Module

SIGNATURE_ATTRIBUTES: Final = (
    "entry_computation_layout",
    "input_output_alias",
    "buffer_donor",
    "allow_spmd_sharding_propagation_to_parameters",
    "allow_spmd_sharding_propagation_to_output",
)
"""The header attributes that describe the entry's parameters and result."""

_OPEN_CHAIN: Final = (ASYNC_START, ASYNC_UPDATE)


def editable(instruction: Instruction) -> Computation:
    """The instruction's computation."""
    if instruction._parent is None:
        raise EditError(f"%{instruction._name} has been removed from its computation")
    return instruction._parent


def member(computation: Computation, instruction: Instruction) -> None:
    parent = editable(instruction)
    if parent is not computation:
        place = f"%{parent._name}" if parent._name != computation._name else "another module"
        raise EditError(f"%{instruction._name} is in {place}, not in %{computation._name}")


def held_by(module: Module, computation: Computation) -> None:
    if computation._module is not module:
        advice = "; add it with add_computation()" if computation._module is None else ""
        raise EditError(f"%{computation._name} is not in the module {module._name}{advice}")


def substitutable(old: Instruction, new: Instruction) -> None:
    member(editable(old), new)
    is_continued = old._opcode in _OPEN_CHAIN and any(u._opcode.is_continuation for u in old.users)
    if is_continued and new._opcode not in _OPEN_CHAIN:
        raise EditError(f"%{new._name} cannot stand in for %{old._name} in an asynchronous chain")
    if not old._shape.compatible(new._shape):
        raise EditError(
            f"%{new._name} cannot stand in for %{old._name}: "
            f"its shape is {new._shape._bare}, not {old._shape._bare}"
        )


def schedulable(inputs: list[Instruction], waiting: list[Instruction]) -> list[Instruction]:
    """What must move ahead of the first of `waiting` for them all to follow `inputs`."""
    moved = ordering.in_the_way(inputs, waiting[0])
    blocked = set(moved)
    for instruction in waiting:
        if instruction in blocked:
            raise EditError(
                f"%{instruction._name} cannot come after an instruction that depends on it: "
                "that would make a cycle"
            )
    return moved


def signature_is_free(computation: Computation, refusal: str) -> None:
    """Nothing may depend on the parameter list that is about to change."""
    if computation._callers:
        site = next(iter(computation._caller_sites))
        raise EditError(f"{refusal}: that would change the signature that %{site._name} calls")
    module = computation._module
    if module is not None and module._entry is computation:
        raise EditError(
            f"{refusal}: that would change the signature of the entry. Edit a clone, and add "
            "it with add_computation(clone, entry=True)."
        )


def same_signature(old: Computation, new: Computation) -> None:
    before = [instruction._shape for instruction in (*old._parameters, old.root)]
    after = [instruction._shape for instruction in (*new._parameters, new.root)]
    if len(before) != len(after) or not all(map(Shape.compatible, before, after)):
        raise EditError(
            f"%{new._name} cannot stand in for %{old._name}: "
            f"its signature is {_signature(after)}, not {_signature(before)}"
        )


def _signature(shapes: list[Shape]) -> str:
    return f"({', '.join([shape._bare for shape in shapes[:-1]])}) -> {shapes[-1]._bare}"


def callable_from(caller: Computation, callee: Computation) -> None:
    if caller._module is not None:
        held_by(caller._module, callee)
    elif callee._first is None:
        raise EditError(f"%{callee._name} has no instructions yet")
    if links.calls_transitively(callee, caller):
        raise EditError(f"%{caller._name} cannot call %{callee._name}: that would make a cycle")


def no_call_cycle(old: Computation, new: Computation) -> None:
    """The callers of `old` must be able to call `new`, which may be in no module yet."""
    starts = [new] if new._module is not None else list(new._callees)
    if any(links.calls_transitively(start, old) for start in starts):
        raise EditError(f"cannot replace %{old._name} with %{new._name}, which calls it")


def adoptable(module: Module, computation: Computation) -> None:
    if computation._module is not None:
        raise EditError(f"%{computation._name} is already in a module; add a clone() of it")
    if computation._first is None:
        raise EditError(f"%{computation._name} has no instructions yet")
    for callee in computation._callees:
        held_by(module, callee)
    for site in computation._sites:  # a callee may have changed while nothing counted this call
        _well_formed(site, f"cannot add %{computation._name}")


def addable(computation: Computation, instruction: Instruction) -> None:
    """Check a new instruction, and give a `get-tuple-element` its index."""
    refusal = f"cannot add %{instruction._name} to %{computation._name}"
    for operand in instruction._operands:
        member(computation, operand)
    for callee in instruction._callees:
        callable_from(computation, callee)
    if instruction._opcode is PARAMETER:
        signature_is_free(computation, refusal)
    if instruction._opcode is GET_TUPLE_ELEMENT and len(instruction._operands) == 1:
        operand = instruction._operands[0]
        instruction._number = tuple_index(operand, instruction._shape, instruction._attributes)
    _well_formed(instruction, refusal)


def _well_formed(instruction: Instruction, refusal: str) -> None:
    fault = instruction_fault(instruction)
    if fault:
        raise EditError(f"{refusal}: %{instruction._name} {fault}")


def tuple_index(operand: Instruction, shape: Shape, attributes: Attributes) -> int:
    if "index" not in attributes:
        raise EditError("a get-tuple-element needs the attribute 'index'")
    index: int = attributes["index"]
    fault = element_fault(operand, index, shape)
    if fault:
        raise EditError(f"the get-tuple-element {fault}")
    return index


def valid_order(computation: Computation, order: list[Instruction]) -> None:
    placed: set[Instruction] = set()
    for instruction in order:
        member(computation, instruction)
        for needed in (*instruction._operands, *instruction.control_predecessors):
            if needed not in placed:
                raise EditError(f"%{instruction._name} cannot come before %{needed._name}")
        placed.add(instruction)
    if not len(order) == len(placed) == computation._size:
        raise EditError(f"an order must hold each instruction of %{computation._name} once")


def known_opcode(name: str) -> Opcode:
    if name not in OPCODES:
        suggestion = did_you_mean(name, OPCODES, prefix="")
        raise EditError(f"'{name}' is not an opcode that hloscope knows.{suggestion}")
    return OPCODES[name]


def spelled(value: object) -> str | None:
    """A value as HLO text. Text stays as it is."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return "{" + ",".join([str(spelled(item)) for item in value]) + "}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def literal_text(instruction: Instruction, literal: str | None) -> str:
    if (instruction._opcode is CONSTANT) != (literal is not None):
        raise EditError("a constant needs a literal, and nothing else takes one")
    if literal is not None:
        try:
            check_literal(instruction._shape, literal)
        except HloError as error:
            raise EditError(f"cannot read the literal {literal[:80]}: {error}") from None
    return literal or ""


def metadata_text(text: str) -> str:
    try:
        if text:
            check_metadata(text)
    except HloError as error:
        raise EditError(f"cannot read metadata={text[:80]}: {error}") from None
    return text


def updated_attributes(
    opcode: Opcode | None, attributes: Attributes, changes: Mapping[str, str | None]
) -> Attributes:
    """`attributes` with checked changes. An opcode of `None` stands for the module's header."""
    for key, text in changes.items():
        if key in attributes._callee_gaps:
            raise EditError(f"'{key}' names computations; use replace_callee()")
        if text is None:
            continue
        if key not in attributes and not attribute_table.takes(opcode, key):
            raise EditError(f"{opcode or 'the header'} takes no attribute '{key}'")
        try:
            attribute_table.decode(key, text)
        except HloError as error:
            raise EditError(f"cannot read {key}={text[:80]}: {error}") from None
    updated = with_texts(opcode, attributes, changes)
    for key in attribute_table.required(opcode):
        if key not in updated:
            raise EditError(f"{opcode} needs the attribute '{key}'")
    return updated


def with_texts(
    opcode: Opcode | None, attributes: Attributes, changes: Mapping[str, str | None]
) -> Attributes:
    """`attributes` with changes that are known to be valid. `None` removes a key."""
    if not changes:
        return attributes
    merged = {**attributes._texts, **changes}
    texts = {key: text for key, text in merged.items() if text is not None}
    updated = Attributes(texts, not all(attribute_table.takes(opcode, key) for key in texts))
    updated._callee_gaps = attributes._callee_gaps
    return updated
