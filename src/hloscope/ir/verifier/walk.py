"""Applies every rule of the verifier to a module, in one pass and linear time."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Final, final

from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.chains import previous_step
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.lookalikes import Lookalikes
from hloscope.ir.module import Module
from hloscope.ir.opcodes import ASYNC_DONE, ASYNC_START, CONSTANT, Phase
from hloscope.ir.partial import knows_entry, open_computations
from hloscope.ir.semantics.asynchronous import step_problem
from hloscope.ir.semantics.inference import infer
from hloscope.ir.semantics.problems import Level, is_tolerated, problems
from hloscope.ir.verifier.annotations import annotation_problems, bound_problem, literal_problem
from hloscope.ir.verifier.buffers import BUFFER_TARGETS, buffer_faults, has_buffer
from hloscope.ir.verifier.callees import callee_faults, looks_inside
from hloscope.ir.verifier.faults import Fault, is_judged
from hloscope.ir.verifier.pairs import channel_faults, pairing_problem
from hloscope.ir.verifier.signature import signature_faults
from hloscope.ir.walks import SHORTHAND_CALLEE, is_async_wrapped, module_order

_ROW: Final = Level.ALL & ~(Level.FORM | Level.SHAPES | Level.OVERSIGHTS)


def all_faults(module: Module) -> list[Fault]:
    """Return every broken rule in the module's order, with those of no instruction first."""
    with collector_paused():
        return sorted(_Walk(module, set()).run(), key=_place)


def first_causes(module: Module) -> list[Fault]:
    """Return `all_faults`, apart from those that only follow from another's wrong shape.

    To tell, it gives each faulty instruction of a clone its inferred shape, and looks again.
    """
    faults = all_faults(module)
    if len(faults) < 2:
        return faults
    with collector_paused():
        remaining = _Walk(module.clone(), set(map(_name, faults))).run()
    said = {_words(each) for each in faults} & {_words(each) for each in remaining}
    reworded = Counter([_name(each) for each in remaining if _words(each) not in said])
    causes = []
    for fault in faults:  # an instruction's own rules come first, and what follows from them later
        if _words(fault) in said:
            causes.append(fault)
        elif reworded[_name(fault)] > 0:
            reworded[_name(fault)] -= 1
            causes.append(fault)
    return causes


def _name(fault: Fault) -> str:
    return "" if fault.instruction is None else fault.instruction._name


def _words(fault: Fault) -> tuple[str, str]:
    return _name(fault), fault.message


def _place(fault: Fault) -> tuple[int, int]:
    return (-1, 0) if fault.instruction is None else module_order(fault.instruction)


@final
class _Walk:
    """One pass, callees first. A faulty instruction named in `to_mend` gets its inferred shape."""

    def __init__(self, module: Module, to_mend: set[str]) -> None:
        self._module = module
        self._to_mend = to_mend
        # A partial module may lack any user or caller, so no rule that needs those applies.
        self._is_whole = not module.is_partial
        self._unbound = {each for each in module._computations if _awaits_result(each)}
        self._open = set(open_computations(module)) | self._unbound
        self._faults: list[Fault] = []
        self._passed = Lookalikes()  # those that broke none of their own rules
        self._literals: set[tuple[int, str]] = set()
        self._wrapped: dict[Instruction, Computation] = {}
        self._communicating: list[Instruction] = []
        self._with_buffers: dict[Computation, None] = {}

    def run(self) -> list[Fault]:
        for computation in self._module.post_order():
            # A partial module may lack the steps that complete a wrapped computation.
            is_cut_short = not self._is_whole and is_async_wrapped(computation)
            if is_cut_short or computation in self._unbound:
                continue
            instruction = computation._first
            while instruction is not None:
                self._visit(instruction)
                instruction = instruction._next
        for computation in self._with_buffers:
            self._extend(buffer_faults(computation))
        self._extend(channel_faults(self._communicating))
        if knows_entry(self._module):
            self._extend(signature_faults(self._module))
        return self._faults

    def _extend(self, faults: Iterator[Fault]) -> None:
        try:
            for fault in faults:
                if fault.instruction is None or is_judged(fault.instruction):
                    self._faults.append(fault)
        except HloError:  # an attribute cannot be read, and a newer XLA may have written it
            return

    def _visit(self, instruction: Instruction) -> None:
        opcode = instruction._opcode
        is_paired = opcode.phase is not Phase.WHOLE
        if is_paired:
            self._follow_chain(instruction)
        elif opcode is CONSTANT:
            self._check_literal(instruction)
        # The rules of a pair and of a collective read more than an instruction's look shows.
        goes_by_look = not (is_paired or opcode.collective)
        has_passed = goes_by_look and self._passed.find(instruction) is not None
        if not has_passed and not (self._is_judged(instruction) and self._check(instruction)):
            return
        has_neighbours = is_paired or bool(instruction._callees) or bool(opcode.collective)
        if has_neighbours and self._is_judged(instruction):
            self._check_neighbours(instruction)

    def _check(self, instruction: Instruction) -> bool:
        """Apply the instruction's own rules. Return whether its form is right."""
        count = len(self._faults)
        for malformed in problems(instruction, Level.FORM):
            self._faults.append(Fault(instruction, malformed.message))
            return False
        self._extend(self._own_faults(instruction))
        if self._to_mend and len(self._faults) > count and instruction._name in self._to_mend:
            self._mend(instruction)
        if instruction._attributes._texts:
            self._faults += [Fault(instruction, m) for m in annotation_problems(instruction)]
        if _touches_buffers(instruction):
            self._with_buffers[instruction.parent] = None
        elif len(self._faults) == count:
            self._passed.add(instruction)
        return True

    def _is_judged(self, instruction: Instruction) -> bool:
        calls_open = bool(self._open) and not self._open.isdisjoint(instruction._callees)
        return is_judged(instruction) and not calls_open

    def _follow_chain(self, step: Instruction) -> None:
        if step._opcode is ASYNC_START and step._callees:
            self._wrapped[step] = step._callees[0]
        elif step._opcode.is_async and step._operands and previous_step(step) in self._wrapped:
            self._wrapped[step] = self._wrapped[previous_step(step)]

    def _check_literal(self, constant: Instruction) -> None:
        key = (id(constant._shape), constant._literal)
        if key not in self._literals and is_judged(constant):
            problem = literal_problem(constant)
            if problem is None:
                self._literals.add(key)
            else:
                self._faults.append(Fault(constant, problem))

    def _own_faults(self, instruction: Instruction) -> Iterator[Fault]:
        """Apply the rules of the instruction's opcode, each only if those before it hold."""
        problem = bound_problem(instruction) if instruction._shape.is_unbounded else None
        if problem is None and instruction._opcode.is_async:
            callee = self._wrapped.get(instruction)
            if callee is None or callee in self._open:
                return
            problem = step_problem(instruction, callee)
        elif problem is None:
            for each in problems(instruction, Level.SHAPES):
                problem = None if is_tolerated(each) else each.message
        if problem is not None:
            yield Fault(instruction, problem)
            return
        for each in problems(instruction, _ROW):
            yield Fault(instruction, each.message)

    def _mend(self, instruction: Instruction) -> None:
        with suppress(HloError):  # no shape would be right
            instruction._shape = infer(instruction)

    def _check_neighbours(self, instruction: Instruction) -> None:
        self._communicating.append(instruction)
        if instruction._callees and looks_inside(instruction._opcode):
            self._extend(callee_faults(instruction))
        if self._is_whole and instruction._opcode.phase is not Phase.WHOLE:
            with suppress(HloError):
                problem = pairing_problem(instruction)
                if problem is not None:
                    self._faults.append(Fault(instruction, problem))


def _awaits_result(computation: Computation) -> bool:
    """Return whether the reader made this up for a start, such as `call-start`, with no result.

    A newer XLA's parser takes the result from the done. Ours leaves it `()`, as the older does.
    """
    if not computation._name.startswith(SHORTHAND_CALLEE) or computation.root._shape._bare != "()":
        return False
    return any(
        user._opcode is ASYNC_DONE and user._shape._bare != "()"
        for site in computation._caller_sites
        for user in site.users
    )


def _touches_buffers(instruction: Instruction) -> bool:
    """Return whether it gives a buffer, or should. One that takes a buffer follows such a one."""
    return has_buffer(instruction._shape) or instruction.custom_call_target in BUFFER_TARGETS
