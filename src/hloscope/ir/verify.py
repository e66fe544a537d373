"""Checks of a whole module: `verify` and `problems` answer for XLA's `HloVerifier`.

This file checks the links and the order. What is wrong with any one instruction is asked of
`semantics`, and the full verifier is in `verifier`. Each check takes time linear in the module.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections import Counter

from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.editing.expect import Mistake
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import PARAMETER, WHILE
from hloscope.ir.problem import Problem as Problem
from hloscope.ir.problem import summary
from hloscope.ir.semantics.header import layout_problem
from hloscope.ir.semantics.problems import Level, Violation, is_tolerated
from hloscope.ir.semantics.problems import problems as violations


def verify(module: Module | Mistake, *, semantics: bool = False) -> None:
    """Raise `HloError` at the first error in the module.

    It checks links, operand counts, call signatures, tuple shapes, cycles and the schedule.
    It does not infer the shapes of arithmetic, only those that values pass through unchanged.
    With `semantics` it is XLA's whole verifier, and raises the first of the module's `problems`.
    """
    module = _as_module(module)
    if semantics:
        found = problems(module)
        if found:
            raise HloError(summary(found))
        return
    _check_links(module)
    error = (
        _structure_error(module, follows_loops=False)
        or _callee_error(module)
        or layout_problem(module._attributes, module.entry)
    )
    if error is not None:
        raise HloError(error)


def problems(module: Module | Mistake) -> list[Problem]:
    """Return every reason why XLA's `HloVerifier` would refuse the module, in the module's order.

    Layouts are ignored, and floating-point precisions may mix. Unknown syntax and the stand-ins
    of a partial module are not judged. A wrong shape is listed once, and not again at its users.
    """
    from hloscope.ir.verifier.faults import as_problem  # most commands need no rule of these
    from hloscope.ir.verifier.walk import first_causes

    module = _as_module(module)
    if module._revision != module._origin.revision:  # only an edit could have broken a link
        _check_links(module)
    return [as_problem(fault, module) for fault in first_causes(module)]


def _as_module(module: object) -> Module:
    if not isinstance(module, Module):
        raise HloError(f"expected a Module, not {type(module).__name__}; read one with load()")
    return module


def _check_links(module: Module) -> None:
    """Check what no text can get wrong and no edit may: that the IR agrees with itself."""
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
        error = _structure_error(module, follows_loops=True)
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


def _structure_error(module: Module, *, follows_loops: bool) -> str | None:
    """Return the first problem of form or shape that XLA's verifier does not overlook.

    With `follows_loops`, a loop whose state changes shape is not overlooked either.
    """
    for computation in module.computations:
        for instruction in computation.instructions:
            for problem in violations(instruction, Level.FORM | Level.SHAPES):
                if not is_tolerated(problem) or (follows_loops and instruction._opcode is WHILE):
                    located = module._reader_error  # the same words, after a file and a line
                    return located if located.endswith(problem.message) else _described(problem)
    return None


def _callee_error(module: Module) -> str | None:
    for computation in module.computations:
        for site in computation._sites:
            for problem in violations(site, Level.CALLEES):
                return _described(problem)
    return None


def _described(problem: Violation) -> str:
    instruction = problem.instruction
    return f"%{instruction._name} in %{instruction.parent._name} {problem.message}"


def _check_order(module: Module, computation: Computation) -> None:
    """Check that each instruction follows all that it needs, which also rules out cycles."""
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
