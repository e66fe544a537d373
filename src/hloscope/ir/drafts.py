"""Instructions that are checked now and added later, so that several can be one edit.

A draft names its computation, but the computation and its operands do not know of it.
So dropping drafts leaves no trace, not even in the module's revision or its free names.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hloscope.errors import EditError
from hloscope.ir.attributes import NO_ATTRIBUTES
from hloscope.ir.computation import Computation
from hloscope.ir.editing import adoption, arguments, links, ordering, preconditions
from hloscope.ir.editing.names import checked_name
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, GET_TUPLE_ELEMENT, PARAMETER, WHILE, Opcode
from hloscope.ir.semantics.problems import Level, problems
from hloscope.ir.shape import Shape
from hloscope.ir.source import with_inline_source
from hloscope.ir.verifier.annotations import annotation_problems, bound_problem
from hloscope.ir.verifier.callees import callee_faults
from hloscope.ir.verifier.faults import is_judged


def draft(
    computation: Computation,
    opcode: Opcode,
    shape: Shape,
    operands: list[Instruction],
    *,
    infers: bool,
    name: object,
    callees: Sequence[Computation],
    attributes: Mapping[str, object],
    literal: object,
) -> Instruction:
    """Return a draft that breaks no rule of the full verifier's, or raise `EditError`.

    If it `infers` its shape, `shape` gives only the parts that inference leaves free.
    The operands must be in `computation`, or be drafts for it. The callees need no module yet.
    """
    texts = {key: arguments.attribute_text(key, value) for key, value in attributes.items()}
    metadata = arguments.checked_metadata(texts.pop("metadata", None))
    decoded = arguments.updated_attributes(opcode, NO_ATTRIBUTES, texts)
    new = Instruction(checked_name(name or opcode.name), opcode, shape, operands, decoded)
    new._parent = computation
    new._callees = tuple(callees)
    new._metadata = metadata
    refusal = f"cannot add %{new._name} to %{computation._name}"
    if opcode is PARAMETER:
        preconditions.require_free_signature(computation, refusal)
    _require_callable(computation, callees)
    if opcode is GET_TUPLE_ELEMENT:
        new._number = decoded["index"]
    if infers:
        new._shape = arguments.inferred_shape(new)
    new._literal = arguments.literal_text(new, literal)
    for message in _problems(new):
        raise EditError(f"{refusal}: %{new._name} {message}")
    arguments.require_own_thread(new, decoded)
    return new


def inherited_metadata(like: Instruction, computation: Computation) -> str:
    """Return the metadata of `like`, as text that means the same in `computation`."""
    frames = like._parent._frame_table() if like._parent is not None else None
    if frames is None or frames is computation._frame_table():
        return like._metadata
    return with_inline_source(like._metadata, frames)


def default_metadata(new: Instruction, text: str) -> None:
    """Give a draft this metadata, unless it has its own."""
    new._metadata = new._metadata or text


def computation_for(caller: Computation, name: str) -> Computation:
    """Return an empty computation in no module, with the thread and stack frames of `caller`."""
    callee = Computation(name, thread=caller._thread)
    callee._frames = caller._frame_table()
    callee._is_implicit = True
    return callee


def commit(computation: Computation, new: list[Instruction], before: Instruction | None) -> None:
    """Add drafts in order, before `before` or else last, or raise `EditError` and add none.

    If the computation is in a module, callees that are in none join it.
    """
    moved: list[Instruction] = []
    drafted = set(new)
    inputs = [each for one in new for each in one._operands if each not in drafted]
    for each in inputs:
        preconditions.require_member(computation, each)
        if each._previous is None and each is not computation._first:
            raise EditError(f"%{each._name} belongs to a call of another builder that is under way")
    if before is not None:
        preconditions.require_member(computation, before)
        moved = preconditions.plan_move(inputs, [before])
    module = computation._module
    if module is not None:
        adoption.adopt(module, [callee for each in new for callee in each._callees])
    if before is not None:
        ordering.move_before(computation, moved, before)
    for each in new:
        if each._opcode is PARAMETER:
            each._number = len(computation._parameters)
            computation._parameters.append(each)
        computation._insert(each, before)
        computation._touch()
    if module is not None:
        module._give_own_callees(new, None, {})


def drop(dropped: list[Instruction]) -> None:
    """Make drafts that will not be added look like removed instructions."""
    for each in dropped:
        each._parent = None


def _problems(new: Instruction) -> list[str]:
    """Return what the verifier has against a draft, apart from the rules that need its users."""
    found = [problem.message for problem in problems(new, Level.ALL)]
    if found or not is_judged(new):
        return found
    unbounded = bound_problem(new) if new._shape.is_unbounded else None
    if unbounded is not None:
        return [unbounded]
    if new._opcode is WHILE or new._opcode is CONDITIONAL:
        found = [fault.message for fault in callee_faults(new)]
    return found + annotation_problems(new)


def _require_callable(caller: Computation, callees: Sequence[Computation]) -> None:
    """Refuse callees that are empty or in another module, or that would close a cycle."""
    if not callees:
        return
    outside = adoption.outside_modules(callees)
    for callee in (*callees, *[inner for each in outside for inner in each._callees]):
        if callee._first is None:
            raise EditError(f"%{callee._name} has no instructions yet")
        if caller._module is not None and callee._module is not None:
            preconditions.require_in_module(caller._module, callee)
        if links.calls_transitively(callee, caller):
            raise EditError(f"%{caller._name} cannot call %{callee._name}: that would make a cycle")
