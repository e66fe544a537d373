"""The small walks over the IR that analyses, passes and reports have in common.

None copies more than it returns, so asking about an instruction with a million
users, or a computation with as many call sites, costs only what is looked at.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Final

from hloscope.ir.opcodes import ASYNC_START, CUSTOM_CALL, FUSION, PARAMETER, CallContext, Opcode
from hloscope.ir.syntax.metadata_reader import op_name_in

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction
    from hloscope.ir.module import Module

MAIN_THREAD: Final = "main"
"""The execution thread that text leaves unsaid."""

SHORTHAND_CALLEE: Final = "async_wrapped"
"""The name that a text's reader gives the computation inside a `slice-start` or the like."""


def all_instructions(module: Module) -> Iterator[Instruction]:
    """Iterate over every instruction, computation by computation, in the module's order."""
    return chain.from_iterable(map(_instructions, module.computations))


def _instructions(computation: Computation) -> tuple[Instruction, ...]:
    return computation.instructions


def instructions_in(computation: Computation) -> list[Instruction]:
    """Return `computation.instructions` as a plain list, which takes no notice of later edits.

    A loop over it checks for no removals, and the computation keeps no copy.
    """
    found: list[Instruction] = []
    instruction = computation._first
    while instruction is not None:
        found.append(instruction)
        instruction = instruction._next
    return found


def instructions_with(module: Module, opcode: Opcode) -> list[Instruction]:
    """Return the instructions of one opcode, in the module's order."""
    return [
        i for each in module._computations for i in instructions_in(each) if i._opcode is opcode
    ]


def distinct_instructions(module: Module) -> list[Instruction]:
    """Return enough instructions to show each pairing of an opcode with attributes in the module.

    The readers give instructions that are written alike one `Attributes`, so these are few.
    """
    found: list[Instruction] = []
    seen: dict[str, set[int]] = {}  # by opcode, the identities of the attributes
    for computation in module._computations:
        instruction = computation._first
        while instruction is not None:
            name, identity = instruction._opcode.name, id(instruction._attributes)
            if name not in seen:
                seen[name] = set()
            if identity not in seen[name]:
                seen[name].add(identity)
                found.append(instruction)
            instruction = instruction._next
    return found


def prerequisites(instruction: Instruction) -> list[Instruction]:
    """Return what must run first: the operands, then the control predecessors, with any repeats."""
    predecessors = instruction._predecessors
    return instruction._operands + list(predecessors) if predecessors else instruction._operands


def following(instruction: Instruction) -> Instruction | None:
    """Return the next instruction in the computation's order, if there is one."""
    return instruction._next


def users_of(instruction: Instruction) -> Iterable[Instruction]:
    """Return `instruction.users` without copying. Do not edit while looping over it."""
    return instruction._use_counts or instruction.users


def operands_of(instruction: Instruction) -> Sequence[Instruction]:
    """Return `instruction.operands` without copying. Do not edit while looping over it."""
    return instruction._operands


def sites_calling(computation: Computation) -> Collection[Instruction]:
    """Return `computation.call_sites` without copying, in the order in which they were added."""
    return computation._caller_sites


def sites_in(computation: Computation) -> Collection[Instruction]:
    """Return the computation's instructions that call something, without looking at the others."""
    return computation._sites


def op_name_of(instruction: Instruction) -> str:
    """Return `instruction.metadata.op_name` without decoding the other fields."""
    return op_name_in(instruction._metadata)


def module_order(instruction: Instruction) -> tuple[int, int]:
    """Return a key that sorts instructions as they stand in their module."""
    return instruction.parent._id, instruction._rank


def only_site(computation: Computation) -> Instruction | None:
    """Return the instruction that calls a computation, if exactly one does."""
    return first_site(computation) if len(computation._caller_sites) == 1 else None


def first_site(computation: Computation) -> Instruction | None:
    """Return the first instruction that came to call a computation, if anything calls it."""
    for site in computation._caller_sites:
        return site
    return None


def enclosing_fusion(instruction: Instruction) -> Instruction | None:
    """Return the fusion whose body holds an instruction, or `None` if it is not fused."""
    site = first_site(instruction.parent)
    return site if site is not None and site._opcode is FUSION else None


def is_async_wrapped(computation: Computation) -> bool:
    """Return whether an `async-start` calls this computation, which must stay one operation."""
    return any(site._opcode is ASYNC_START for site in computation._caller_sites)


def is_entry_parameter(instruction: Instruction) -> bool:
    """Return whether an instruction is a parameter of the entry computation."""
    return instruction._opcode is PARAMETER and instruction.parent.is_entry


def reached_from(start: Computation) -> dict[Computation, None]:
    """Return all that a computation calls, however indirectly. It is not among them itself."""
    reached: dict[Computation, None] = {}
    pending = [start]
    while pending:
        for callee in pending.pop()._callees:
            if callee not in reached:
                reached[callee] = None
                pending.append(callee)
    return reached


def with_all_callers(starts: Iterable[Computation]) -> set[Computation]:
    """Return `starts` and all that call any of them, however indirectly."""
    found = set(starts)
    pending = list(found)
    while pending:
        for caller in pending.pop()._callers:
            if caller not in found:
                found.add(caller)
                pending.append(caller)
    return found


def callees_first(starts: Iterable[Computation], done: Container[Computation]) -> list[Computation]:
    """Return `starts` and all that they call, except those `done`.

    Each comes after its callees. Otherwise the starts keep their order, and callees the module's.
    """
    order: dict[Computation, None] = {}
    pending = list(starts)
    pending.reverse()
    while pending:
        computation = pending.pop()
        if computation not in order and computation not in done:
            waiting = [c for c in computation._callees if c not in order and c not in done]
            if waiting:
                pending.append(computation)
                pending.extend(sorted(waiting, key=_latest_first))
            else:
                order[computation] = None
    return list(order)


def _latest_first(computation: Computation) -> int:
    return -computation._id


def fusion_bodies_inside_out(body: Computation, done: Container[Computation]) -> list[Computation]:
    """Return a fusion body and those nested in it, callees first, except any that are `done`."""
    if body in done:
        return []
    found = [body]
    if body._sites:
        seen = {body}
        for outer in found:  # grows as bodies are found
            for site in outer._sites:
                inner = site._callees[0]
                if site._opcode is FUSION and inner not in seen and inner not in done:
                    seen.add(inner)
                    found.append(inner)
        found.sort(key=_level)
    return found


def fused_or_itself(instruction: Instruction) -> list[Instruction]:
    """Return the instructions inside a fusion, however deep, or else the instruction itself."""
    if instruction.opcode is not FUSION:
        return [instruction]
    bodies = fusion_bodies_inside_out(instruction.fused_computation, ())
    return [each for body in bodies for each in body.instructions]


def _level(computation: Computation) -> int:
    return computation._level


def own_callee_count(instruction: Instruction) -> int:
    """Return how many callees the opcode accounts for. Those of unknown attributes come after."""
    count = len(instruction._callees)
    if instruction._attributes._has_unknown:
        for gaps in instruction._attributes._callee_gaps.values():
            count -= len(gaps) - 1
    return count


def control_flow_callees(site: Instruction) -> tuple[Computation, ...]:
    """Return the computations that `site` runs as control flow, in XLA's order.

    A computation that only an unknown attribute names is left out.
    """
    if site._opcode.call_context is not CallContext.CONTROL_FLOW:
        return ()
    return site._callees[: own_callee_count(site)]


def offloaded_callee(site: Instruction) -> Computation | None:
    """Return the computation that a custom call hands to another processor to run once, if any.

    A TPU hands work to its SparseCore so. The callee is on that processor's thread, and takes
    the call's operands and gives its result, as a comparator or a reducer would not.
    """
    if site._opcode is not CUSTOM_CALL or own_callee_count(site) != 1:
        return None
    callee = site._callees[0]
    if callee._thread == MAIN_THREAD or not callee.root._shape.compatible(site._shape):
        return None
    taken = [parameter._shape._bare for parameter in callee._parameters]
    return callee if taken == [operand._shape._bare for operand in site._operands] else None
