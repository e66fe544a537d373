"""Asynchronous shorthand: `custom-call-start(x)` is an `async-start` of a made-up computation."""

# ruff: noqa: C419, SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.errors import HloError
from hloscope.ir.attributes import NO_ATTRIBUTES, Attributes
from hloscope.ir.chains import is_async_shape, previous_step
from hloscope.ir.computation import Computation
from hloscope.ir.editing import links
from hloscope.ir.editing.arguments import with_texts
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import (
    ASYNC_DONE,
    ASYNC_START,
    ASYNC_UPDATE,
    CONSTANT,
    OPCODES,
    PARAMETER,
    Opcode,
    Phase,
)
from hloscope.ir.semantics.problems import Level, Violation, problems
from hloscope.ir.shape import Shape, array_shape
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.scanner import quote
from hloscope.ir.walks import MAIN_THREAD, SHORTHAND_CALLEE, own_callee_count

_PHASES: Final = {"start": ASYNC_START, "update": ASYNC_UPDATE, "done": ASYNC_DONE}
_ON_BOTH: Final = ("frontend_attributes", "backend_config")
_ALIASING: Final = "output_to_operand_aliasing"
_THREAD: Final = "async_execution_thread"
_PLACEHOLDER: Final = array_shape("f32", (1,))


def split_shorthand(word: str) -> tuple[Opcode, Opcode] | None:
    """Return the async opcode and the wrapped one that `word` stands for, if it is shorthand."""
    stem, _, phase = word.rpartition("-")
    wrapped = OPCODES.get(stem)
    if wrapped is None or phase not in _PHASES or wrapped in (PARAMETER, CONSTANT):
        return None
    if f"{stem}-done" in OPCODES or wrapped.phase is not Phase.WHOLE:  # it has its own opcodes
        return None
    return _PHASES[phase], wrapped


@final
class Chains:
    """Ties each asynchronous instruction of a module's text to the computation that it runs."""

    def __init__(self, module: Module, wraps_collectives: bool) -> None:
        self._module = module
        self._wrappers: Final[dict[Instruction, Computation]] = {}
        self._made_up: Final[set[Computation]] = set()
        self._bound_late: Final[set[Computation]] = set()
        self._started: Final[set[Computation]] = set()
        self._threads: Final[list[tuple[Computation, str]]] = []
        self.wraps_collectives = wraps_collectives
        self.assumed_native = False

    def is_wrapped_collective(self, instruction: Instruction) -> bool:
        """Return whether what is written as, say, `all-reduce-start` is really an `async-start`.

        JAX prints it so, and only the shape tells. With several operands even that
        may fit both, and then the rest of the module decides.
        """
        operands = instruction._operands
        shape = instruction._shape
        if instruction._opcode.phase is Phase.DONE:
            return len(operands) == 1 and previous_step(instruction)._opcode is ASYNC_START
        if not is_async_shape(shape) or len(shape.elements[0].elements) != len(operands):
            return False
        if any([operand._shape.is_tuple for operand in operands]):
            return False
        if instruction._opcode.callee_attributes or not shape.elements[1].is_tuple:
            self.wraps_collectives = True
        elif not self.wraps_collectives:
            self.assumed_native = True
        return self.wraps_collectives

    def link(self, step: Instruction, wrapped: Opcode | None, strict: bool) -> None:
        """Take in a start, update or done. An error continues the sentence "%name ..."."""
        if step._opcode is ASYNC_START:
            self._start(step, wrapped, strict)
        else:
            self._continue(step, wrapped)

    def wrapped_problems(self, step: Instruction) -> list[Violation]:
        """Return the shape problems of the instruction that was made up for this step's chain."""
        wrapper = self._wrappers[step]
        return problems(wrapper.root, Level.SHAPES) if wrapper in self._made_up else []

    def spread_threads(self) -> None:
        """Put all that a start runs on its thread. As in XLA, the last start in the text wins."""
        settled: set[Computation] = set()
        for wrapper, thread in reversed(self._threads):
            pending = [wrapper]
            while pending:
                computation = pending.pop()
                if computation not in settled:
                    settled.add(computation)
                    computation._thread = thread
                    pending.extend(computation._callees)
        for step, wrapper in self._wrappers.items():
            unwritten = MAIN_THREAD if step._opcode is ASYNC_START else wrapper._thread
            if step._attributes.get(_THREAD, unwritten) != wrapper._thread:
                change = {_THREAD: quote(wrapper._thread)}
                step._attributes = with_texts(step._opcode, step._attributes, change)

    def _start(self, start: Instruction, wrapped: Opcode | None, strict: bool) -> None:
        thread: str = start._attributes.get(_THREAD, MAIN_THREAD)
        if wrapped is not None and is_async_shape(start._shape):
            wrapper = _wrap(start, wrapped, thread)
            _require(wrapper.root, Level.FORM | (Level.STRICT if strict else 0))
            self._module._adopt(wrapper)
            self._made_up.add(wrapper)
        _require(start, Level.FORM)
        wrapper = self._wrappers[start] = start._callees[0]
        if strict and wrapper in self._started:
            raise HloError(f"starts %{wrapper._name}, as another async-start does")
        self._started.add(wrapper)
        self._threads.append((wrapper, thread))
        wrapper._thread = thread

    def _continue(self, step: Instruction, wrapped: Opcode | None) -> None:
        repeated = step._callees[: own_callee_count(step)]
        step._callees = step._callees[len(repeated) :]
        _require(step, Level.FORM)
        wrapper = self._wrappers[step] = self._wrappers[previous_step(step)]
        thread = step._attributes.get(_THREAD, wrapper._thread)
        if repeated and repeated[0] is not wrapper:
            raise HloError(f"calls %{repeated[0]._name}, but its start calls %{wrapper._name}")
        if thread != wrapper._thread:
            raise HloError(f"is on the thread '{thread}', but its start is on '{wrapper._thread}'")
        if wrapped is not None and wrapped is not wrapper.root._opcode:
            raise HloError(f"continues a {wrapped}, but its start began a {wrapper.root._opcode}")
        if step._opcode is ASYNC_UPDATE and step._shape != step._operands[0]._shape:
            self._bound_late.add(wrapper)
        if wrapper in self._made_up and wrapper in self._bound_late:
            _bind_late(wrapper, step)


def _require(instruction: Instruction, level: int) -> None:
    for problem in problems(instruction, level):
        raise HloError(problem.message)


def _wrap(start: Instruction, opcode: Opcode, thread: str) -> Computation:
    """Move what belongs to the wrapped operation from `start` to a computation of its own."""
    computation = Computation(SHORTHAND_CALLEE, thread=thread)
    arguments = list(start._shape.elements[0].elements)
    result = start._shape.elements[1]
    arguments += [_PLACEHOLDER] * (max(opcode.arity, opcode.min_operands) - len(arguments))
    for shape in arguments:
        _add_parameter(computation, shape)

    outer: dict[str, str] = {}
    inner: dict[str, str] = {}
    for key, text in start._attributes._texts.items():
        if key in _ON_BOTH:
            outer[key] = inner[key] = text
        elif _belongs_to_start(key, text, opcode, result):
            outer[key] = text
        else:
            inner[key] = text
    attributes = Attributes(inner, start._attributes._has_unknown)
    attributes._callee_gaps = start._attributes._callee_gaps
    root = Instruction(opcode.name, opcode, result, list(computation._parameters), attributes)
    root._callees = start._callees
    root._metadata = start._metadata
    root._line = start._line
    computation._insert(root, None)
    start._attributes = Attributes(outer)
    start._callees = (computation,)
    return computation


def _belongs_to_start(key: str, text: str, wrapped: Opcode, result: Shape) -> bool:
    if key in attribute_table.COMMON:
        return True
    if key == _ALIASING and not result.is_tuple and "".join(text.split()).startswith("{{1"):
        return True  # only the start's own shape has such an index
    return attribute_table.takes(ASYNC_START, key) and not attribute_table.takes(wrapped, key)


def _bind_late(wrapper: Computation, step: Instruction) -> None:
    """Give a wrapped operation the operands and result that a later step of its chain brings."""
    is_done = step._opcode is ASYNC_DONE
    state = step._operands[0]._shape if is_done else step._shape
    root = wrapper.root
    known = [parameter._shape for parameter in wrapper._parameters]
    for number, shape in enumerate(_bound(known, list(state.elements[0].elements))):
        if number < len(known):
            wrapper._parameters[number]._shape = shape
        else:
            links.set_operands(root, [*root._operands, _add_parameter(wrapper, shape, root)])
    result = step._shape if is_done else state.elements[1]
    if result.elements or not result.is_tuple:
        root._shape = _bound([root._shape], [result])[0]


def _bound(known: list[Shape], later: list[Shape]) -> list[Shape]:
    """Return `known` updated from `later`, keeping the layouts of shapes that already agree."""
    shapes = [*known, *later[len(known) :]]
    for number, shape in enumerate(later):
        if not shapes[number].compatible(shape):
            shapes[number] = shape
    return shapes


def _add_parameter(
    computation: Computation, shape: Shape, before: Instruction | None = None
) -> Instruction:
    parameter = Instruction("async_param", PARAMETER, shape, [], NO_ATTRIBUTES)
    parameter._number = len(computation._parameters)
    computation._parameters.append(parameter)
    computation._insert(parameter, before)
    return parameter
