"""`verify`: the structural part of XLA's `HloVerifier`, in time linear in the module.

It does not infer the shapes of arithmetic: only those that values flow through unchanged.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections import Counter

from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import PARAMETER, WHILE
from hloscope.ir.semantics.rules import form_fault, is_tolerated, shape_fault
from hloscope.ir.shape import tuple_shape
from hloscope.ir.walks import own_callee_count


def verify(module: Module) -> None:
    """Raise `HloError` at the first fault in the module.

    It checks links, operand counts, call signatures, tuple shapes, cycles and the schedule.
    """
    if module.entry._module is not module:
        raise HloError(f"the entry of {module._name} is not one of its computations")
    callers: dict[Computation, Counter[Computation]] = {c: Counter() for c in module.computations}
    for computation in module.computations:
        _check_order(module, computation)
        _check_users(computation)
        _check_parameters(computation)
        for callee, count in _checked_callees(module, computation).items():
            callers[callee][computation] = count
    for computation, found in callers.items():
        sites = Counter([s._parent for s in computation._caller_sites if computation in s._callees])
        if found != computation._callers or sites.keys() != found.keys():
            raise HloError(f"%{computation._name} has lost count of its callers")
    _check_instructions(module, False)
    _check_applied(module)
    _check_header(module)


def shape_error(module: Module) -> str | None:
    """Return why values cannot be followed through the module, or `None` if they can.

    Like XLA's parser, the readers accept a tuple or a call whose shape disagrees with its
    operands. Edits add no such error, so this costs nothing unless the reader saw one.
    Then it takes linear time, once per revision.
    """
    if not module._reader_error:
        return None
    revision, error = module._shape_error
    if revision != module._revision:
        error = None
        try:
            _check_instructions(module, True)
        except HloError as found:
            error = str(found)
        module._shape_error = (module._revision, error)
    return error


def is_well_formed(module: Module) -> bool:
    """Return whether values can be followed through the module: it has no `shape_error`."""
    return shape_error(module) is None


def require_well_formed(module: Module) -> None:
    """Raise the module's `shape_error`, if it has one. Analyses that follow values call this."""
    error = shape_error(module)
    if error is not None:
        raise HloError(error)


def _check_instructions(module: Module, follows_loops: bool) -> None:
    for computation in module.computations:
        for instruction in computation.instructions:
            fault = form_fault(instruction) or _shape_fault(instruction, follows_loops)
            if fault:
                located = module._reader_error  # the same words, after a file and a line
                if located.endswith(fault):
                    raise HloError(located)
                raise HloError(f"%{instruction._name} in %{computation._name} {fault}")


def _shape_fault(instruction: Instruction, follows_loops: bool) -> str:
    fault = shape_fault(instruction)
    if fault and is_tolerated(instruction) and not (follows_loops and instruction._opcode is WHILE):
        return ""
    return fault


def _check_applied(module: Module) -> None:
    """Reducers, comparators and the like must take as many scalars as they are given."""
    for computation in module.computations:
        for site in computation._sites:
            if site._opcode.applies_to is not None:
                each, more = site._opcode.applies_to
                given = each * len(site._operands) + more
                for callee in site._callees[: own_callee_count(site)]:
                    if len(callee._parameters) != given:
                        raise HloError(
                            f"%{site._name} in %{computation._name} passes {given} scalars "
                            f"to %{callee._name}, which takes {len(callee._parameters)}"
                        )


def _check_header(module: Module) -> None:
    layout = module.attributes.get("entry_computation_layout")
    if layout is not None:
        entry = module.entry
        actual = tuple_shape([each._shape for each in (*entry._parameters, entry.root)])
        if not actual.compatible(tuple_shape([*layout.parameters, layout.result])):
            raise HloError(f"entry_computation_layout is not the signature of %{entry._name}")


def _check_order(module: Module, computation: Computation) -> None:
    """Each instruction follows all that it needs, which also rules out cycles."""
    placed: set[Instruction] = set()
    for instruction in computation.instructions:
        registered = module._instruction_names.owners.get(instruction._name)
        if instruction._parent is not computation or registered is not instruction:
            raise HloError(f"%{instruction._name} is listed in %{computation._name} but not in it")
        for needed in (*instruction._operands, *instruction.control_predecessors):
            if needed not in placed:
                raise HloError(
                    f"%{instruction._name} needs %{needed._name}, "
                    f"which does not come before it in %{computation._name}"
                )
        placed.add(instruction)
    if computation.root not in placed or len(placed) != computation._size:
        raise HloError(f"%{computation._name} has lost its root or count of its instructions")


def _check_users(computation: Computation) -> None:
    uses: dict[Instruction, dict[Instruction, int]] = {i: {} for i in computation.instructions}
    successors: dict[Instruction, set[Instruction]] = {}
    for user in computation.instructions:
        for operand in user._operands:
            counts = uses[operand]
            counts[user] = counts.get(user, 0) + 1
        for predecessor in user.control_predecessors:
            successors.setdefault(predecessor, set()).add(user)
    for instruction, counts in uses.items():
        if counts != (instruction._use_counts or dict.fromkeys(instruction.users, 1)):
            raise HloError(f"%{instruction._name} has lost count of its users")
        waiting = successors.get(instruction)
        if (waiting or instruction._successors) and waiting != set(instruction.control_successors):
            raise HloError(f"%{instruction._name} has lost count of its control successors")


def _check_parameters(computation: Computation) -> None:
    listed = {parameter: number for number, parameter in enumerate(computation._parameters)}
    found = {i: i._number for i in computation.instructions if i._opcode is PARAMETER}
    if listed != found:
        raise HloError(f"the parameters of %{computation._name} are not numbered from 0")


def _checked_callees(module: Module, computation: Computation) -> Counter[Computation]:
    sites = [instruction for instruction in computation.instructions if instruction._callees]
    callees = Counter([callee for site in sites for callee in site._callees])
    for callee in callees:
        if callee._module is not module:
            raise HloError(f"%{computation._name} calls %{callee._name}, which is in no module")
        if callee._level >= computation._level:
            raise HloError(f"%{computation._name} and %{callee._name} call each other")
    if callees != computation._callees or set(sites) != set(computation._sites):
        raise HloError(f"%{computation._name} has lost count of its callees")
    return callees
