"""What must hold before an edit changes anything. Each function raises `EditError` if it does not.

Membership, cycles and signatures are checked here. What an opcode demands is asked of `semantics`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.errors import EditError, HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.chains import held_steps, next_steps, previous_step, step_at
from hloscope.ir.editing import links, ordering
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT, PARAMETER, Phase
from hloscope.ir.semantics import header
from hloscope.ir.semantics.problems import Level, Violation, is_tolerated, problems
from hloscope.ir.semantics.tuples import element_problem
from hloscope.ir.shape import Index, Shape

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction
    from hloscope.ir.module import Module

_USE_EDITS: Final = "Use edits.add_parameter() or edits.remove_parameter()."

_STRUCTURE: Final = Level.FORM | Level.SHAPES
_ONE_ATTRIBUTE: Final = Level.ATTRIBUTES | Level.OVERSIGHTS
# `OMISSIONS` are left out, since the next edit may set the attribute that is missing.
_NEW_INSTRUCTION: Final = _STRUCTURE | Level.CALLEES | _ONE_ATTRIBUTE | Level.CONFLICTS


def require_parent(instruction: Instruction) -> Computation:
    """Return the instruction's computation, from which it must not have been removed."""
    if instruction._parent is None:
        raise EditError(f"%{instruction._name} has been removed from its computation")
    return instruction._parent


def require_member(computation: Computation, instruction: Instruction) -> None:
    """Refuse an instruction that is not in `computation`."""
    parent = require_parent(instruction)
    if parent is not computation:
        place = f"%{parent._name}" if parent._name != computation._name else "another module"
        raise EditError(f"%{instruction._name} is in {place}, not in %{computation._name}")


def require_in_module(module: Module, computation: Computation) -> None:
    """Refuse a computation that is not in `module`."""
    if computation._module is not module:
        advice = "; add it with add_computation()" if computation._module is None else ""
        raise EditError(f"%{computation._name} is not in the module {module._name}{advice}")


def require_substitute(old: Instruction, new: Instruction) -> None:
    """Refuse `new` unless the users of `old` could read it instead."""
    require_member(require_parent(old), new)
    if _cuts_chain(old, new, ()):
        raise EditError(f"%{new._name} cannot stand in for %{old._name} in an asynchronous chain")
    if not old._shape.compatible(new._shape):
        raise EditError(
            f"%{new._name} cannot stand in for %{old._name}: "
            f"its shape is {new._shape._bare}, not {old._shape._bare}"
        )


def _cuts_chain(old: Instruction, new: Instruction, at: Index) -> bool:
    """Return whether a done would lose its start if the part of `new` at `at` stood for `old`."""
    for index in held_steps(old):
        step = step_at(old, index)
        if step is not None and next_steps(step) and step_at(new, at + index) is None:
            return True
    return False


def plan_move(
    inputs: list[Instruction], waiting: list[Instruction], advice: str = ""
) -> list[Instruction]:
    """Return what must move ahead of the first of `waiting` for them all to follow `inputs`.

    It refuses if one of `inputs` depends on one of `waiting`.
    """
    moved = ordering.in_the_way(inputs, waiting[0])
    blocked = set(moved)
    for instruction in waiting:
        if instruction in blocked:
            raise EditError(
                f"%{instruction._name} cannot come after an instruction that depends on it: "
                f"that would make a cycle.{advice}"
            )
    return moved


def require_valid_order(computation: Computation, order: list[Instruction]) -> None:
    """Refuse an order unless it has each instruction once, after all that it needs."""
    placed: set[Instruction] = set()
    for instruction in order:
        require_member(computation, instruction)
        for needed in (*instruction._operands, *instruction.control_predecessors):
            if needed not in placed:
                raise EditError(f"%{instruction._name} cannot come before %{needed._name}")
        placed.add(instruction)
    if not len(order) == len(placed) == computation._size:
        raise EditError(f"an order must hold each instruction of %{computation._name} once")


def require_free_signature(computation: Computation, refusal: str) -> None:
    """Refuse to change the parameters of the entry, or of a computation that something calls."""
    if computation._callers:
        site = next(iter(computation._caller_sites))
        raise EditError(
            f"{refusal}: that would change the signature that %{site._name} calls. {_USE_EDITS}"
        )
    if computation.is_entry:
        raise EditError(f"{refusal}: that would change the signature of the entry. {_USE_EDITS}")


def require_same_signature(old: Computation, new: Computation) -> None:
    """Refuse `new` unless it takes and returns the shapes that `old` does, layouts aside."""
    before = [instruction._shape for instruction in (*old._parameters, old.root)]
    after = [instruction._shape for instruction in (*new._parameters, new.root)]
    if len(before) != len(after) or not all(map(Shape.compatible, before, after)):
        raise EditError(
            f"%{new._name} cannot stand in for %{old._name}: "
            f"its signature is {_signature(after)}, not {_signature(before)}"
        )


def _signature(shapes: list[Shape]) -> str:
    return f"({', '.join([shape._bare for shape in shapes[:-1]])}) -> {shapes[-1]._bare}"


def require_callable(caller: Computation, callee: Computation) -> None:
    """Refuse a call that leaves the caller's module, goes to nothing, or closes a cycle."""
    if caller._module is not None:
        require_in_module(caller._module, callee)
    elif callee._first is None:
        raise EditError(f"%{callee._name} has no instructions yet")
    if links.calls_transitively(callee, caller):
        raise EditError(f"%{caller._name} cannot call %{callee._name}: that would make a cycle")


def require_no_call_cycle(old: Computation, new: Computation) -> None:
    """Refuse `new` in place of `old` if it calls `old`. It may be in no module yet."""
    starts = [new] if new._module is not None else list(new._callees)
    if any(links.calls_transitively(start, old) for start in starts):
        raise EditError(f"cannot replace %{old._name} with %{new._name}, which calls it")


def require_adoptable(module: Module, computation: Computation) -> None:
    """Refuse a computation that `module` could not take in and still pass `verify`."""
    if computation._module is not None:
        raise EditError(f"%{computation._name} is already in a module; add a clone() of it")
    if computation._first is None:
        raise EditError(f"%{computation._name} has no instructions yet")
    for callee in computation._callees:
        if callee._module is not None or not callee._is_implicit:
            require_in_module(module, callee)
    for site in computation._sites:  # a callee may have changed while nothing counted this call
        for problem in problems(site, _STRUCTURE | Level.CALLEES):
            raise EditError(f"cannot add %{computation._name}: {problem}")
    if computation._reader_error and not module._reader_error:  # it comes from a damaged module
        for instruction in computation.instructions:
            for problem in problems(instruction, Level.SHAPES):
                if not is_tolerated(problem):
                    raise EditError(f"cannot add %{computation._name}: {problem}")


def require_addable(
    computation: Computation, instruction: Instruction, original: Instruction | None
) -> None:
    """Refuse a new instruction that does not belong in `computation` or breaks its opcode's rules.

    A copy may keep the wrong attributes or reducer that its `original` was read with.
    """
    for operand in instruction._operands:
        require_member(computation, operand)
    for callee in instruction._callees:
        require_callable(computation, callee)
    if instruction._opcode is PARAMETER:
        require_free_signature(computation, _cannot_add(computation, instruction))
    if instruction._opcode is GET_TUPLE_ELEMENT and len(instruction._operands) == 1:
        instruction._number = checked_tuple_index(instruction, instruction._attributes)
    # Text cannot hold another shape for an opcode with a fixed one.
    level = _NEW_INSTRUCTION | (Level.RESULT if instruction._opcode.has_fixed_shape else 0)
    for problem in problems(instruction, level):
        if problem.level == Level.CALLEES and _may_gain_parameters(computation, instruction):
            continue
        if original is None or problem.level & _STRUCTURE or not _has(original, problem):
            raise EditError(f"{_cannot_add(computation, instruction)}: {problem}")


def require_not_continued(copy: Instruction) -> None:
    """Refuse the copy of an update or a done if the operation has one there already."""
    if not copy._opcode.is_continuation or not copy._operands:
        return
    step = previous_step(copy)
    if step._opcode.phase is Phase.START or step._opcode.phase is Phase.UPDATE:
        for user in (*step.users, *next_steps(step)):
            if user._opcode.is_continuation and previous_step(user) is step:
                raise EditError(
                    f"cannot clone %{copy._name}: %{user._name} already continues %{step._name}. "
                    "Clone the whole operation, from its start, with one mapping."
                )


def _cannot_add(computation: Computation, instruction: Instruction) -> str:
    return f"cannot add %{instruction._name} to %{computation._name}"


def _may_gain_parameters(caller: Computation, site: Instruction) -> bool:
    """Return whether a callee may still be under construction. `require_adoptable` checks it."""
    return caller._module is None and any(not callee._callers for callee in site._callees)


def _has(instruction: Instruction, problem: Violation) -> bool:
    """Return whether `instruction` already has the problem that was found in a variant of it."""
    found = problems(instruction, Level.FORM | problem.level)
    return any(each.message == problem.message for each in found)


def require_suitable_attributes(instruction: Instruction, attributes: Attributes) -> None:
    """Refuse new attributes with a wrong value that the instruction does not have already.

    Rules between two attributes are not applied, because attributes are set one at a time.
    """
    edited = instruction._copy(instruction._operands)
    edited._attributes = attributes
    for problem in problems(edited, _ONE_ATTRIBUTE):
        if not _has(instruction, problem):
            raise EditError(f"cannot set that attribute: {problem}")


def checked_tuple_index(element: Instruction, attributes: Attributes) -> int:
    """Return the `index` in `attributes`, which must pick an element of the instruction's shape."""
    if "index" not in attributes:
        raise EditError("a get-tuple-element needs the attribute 'index'")
    index: int = attributes["index"]
    problem = element_problem(element._operands[0], index, element._shape)
    if problem is not None:
        raise EditError(f"the get-tuple-element {problem}")
    if element.user_count and _cuts_chain(element, element._operands[0], (index,)):
        raise EditError(f"%{element._name} must keep picking the step of its asynchronous chain")
    return index


def require_suitable_header(attributes: Attributes, entry: Computation) -> None:
    """Refuse header attributes that describe another signature than that of `entry`."""
    try:
        layout_problem = header.layout_problem(attributes, entry)
        problem = layout_problem or header.alias_problem(attributes, entry)
    except HloError as error:
        problem = str(error)
    if problem is not None:
        raise EditError(problem)
