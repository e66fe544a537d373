"""Computations from `HloComputationProto`s: XLA's `HloComputation::CreateFromProto`.

As in XLA, an id may only refer to something that came earlier in the proto, which
rules out cycles. Time and memory are linear in the size of the proto.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from hloscope.errors import HloError
from hloscope.formats.proto.fields import Corrupt, legal_name, take_unknown_fields
from hloscope.formats.proto.forms import FormDecoder
from hloscope.formats.proto.literals import ELIDED, Literal
from hloscope.formats.proto.metadata import metadata_text
from hloscope.formats.proto.schema import Message
from hloscope.formats.proto.shapes import ShapeDecoder
from hloscope.formats.text.strict import strict_fault
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.editing import links
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_DONE, ASYNC_UPDATE, CONSTANT, PARAMETER
from hloscope.ir.printing import MAIN_THREAD
from hloscope.ir.semantics.rules import form_fault, shape_fault

# Recent versions put the computation's id in the upper half of an instruction's.
_LOCAL_ID: Final = (1 << 32) - 1
_USUAL_FIELDS: Final = ["name", "id", "shape", "metadata", "operand_ids"]
_OWN_FIELDS: Final = [
    *_USUAL_FIELDS,
    "literal",
    "control_predecessor_ids",
    "called_computation_ids",
]
_SMALL_LITERAL_BYTES: Final = 128


@final
class Builder:
    """Builds the computations of one module, callees first."""

    def __init__(
        self, shapes: ShapeDecoder, forms: FormDecoder, payloads: list[bytes], strict: bool
    ) -> None:
        self._shapes = shapes
        self._forms = forms
        self._payloads = payloads
        self._strict = strict
        self._metadata: dict[bytes, str] = {}
        self._literals: dict[tuple[bytes, str], str] = {}
        self._instructions: dict[int, Instruction] = {}  # of the current computation, by id
        self.computations: dict[int, Computation] = {}  # by id
        self.shape_fault = ""  # the first, which `verify` will report

    def computation(self, proto: Message, schedule: list[int] | None) -> Computation:
        """Build the next computation, in the order of `schedule` if it has one."""
        name = legal_name(proto.name)
        computation = Computation(name, thread=proto.execution_thread or MAIN_THREAD)
        self._instructions = {}
        for message in proto.instructions:
            instruction_name = legal_name(message.name)
            try:
                self._add(instruction_name, message)
            except Corrupt as damage:
                raise Corrupt(f"at %{instruction_name} in %{name}, {damage}") from None
            except HloError as error:
                raise HloError(f"at %{instruction_name} in %{name}, {error}") from None
        order = list(self._instructions.values())
        self._link(computation, order if schedule is None else self._scheduled(name, schedule))
        _number_parameters(computation, order)
        computation._root = self._instruction(proto.root_id, f"the root of %{name}")
        if self.computations.setdefault(proto.id, computation) is not computation:
            raise Corrupt(f"two computations have the id {proto.id}")
        proto.ClearField("instructions")
        proto.ClearField("program_shape")
        if proto.backend_config or take_unknown_fields(proto):
            self._forms.note_unknown("attribute of a computation (dropped)")
        return computation

    def _add(self, name: str, message: Message) -> None:
        number: int = message.id
        shape = self._shapes.shape(message.shape)
        metadata: bytes = message.metadata
        literal: bytes = message.literal
        operand_ids: list[int] = message.operand_ids[:]
        predecessor_ids: list[int] = message.control_predecessor_ids[:]
        callee_ids: list[int] = message.called_computation_ids[:]
        operands = [self._instruction(each, "an operand") for each in operand_ids]
        form_bytes = _form_bytes(message, bool(literal or predecessor_ids or callee_ids))
        form = self._forms.form(form_bytes, operands, literal)

        instruction = Instruction(name, form.opcode, shape, operands, form.attributes)
        instruction._number = form.number
        if metadata:
            instruction._metadata = self._metadata_text(metadata)
        if form.opcode is CONSTANT:
            self._set_literal(instruction, literal)
        if callee_ids:
            self._set_callees(instruction, callee_ids)
        for each in predecessor_ids:
            links.add_control_edge(self._instruction(each, "a predecessor"), instruction)
        if self._instructions.setdefault(number & _LOCAL_ID, instruction) is not instruction:
            raise Corrupt(f"the id {number} is used again")

    def _instruction(self, number: int, role: str) -> Instruction:
        instruction = self._instructions.get(number & _LOCAL_ID)
        if instruction is None:
            raise Corrupt(f"{role} has the id {number}, which no instruction before it has")
        return instruction

    def _metadata_text(self, data: bytes) -> str:
        text = self._metadata.get(data)
        if text is None:
            text = self._metadata[data] = metadata_text(data, self._payloads)
        return text

    def _set_literal(self, constant: Instruction, data: bytes) -> None:
        if len(data) > _SMALL_LITERAL_BYTES:
            constant._literal_source = Literal(data, self._shapes, constant._shape).text
            return
        key = (data, constant._shape._bare)
        text = self._literals.get(key)
        if text is None:
            text = Literal(data, self._shapes, constant._shape).text() if data else ELIDED
            self._literals[key] = text
        constant._literal = text

    def _set_callees(self, instruction: Instruction, numbers: list[int]) -> None:
        opcode = instruction._opcode
        if opcode is ASYNC_UPDATE or opcode is ASYNC_DONE:  # older protos repeat the start's
            return
        for number in numbers:
            if number not in self.computations:
                raise Corrupt(f"a callee has the id {number}, which no computation before it has")
        instruction._callees = tuple([self.computations[number] for number in numbers])
        if not opcode.is_known:
            instruction._attributes = _naming_callees(instruction)

    def _link(self, computation: Computation, order: list[Instruction]) -> None:
        for instruction in order:
            for operand in instruction._operands:
                _check_placed(operand, instruction)
            if instruction._predecessors is not None:
                for predecessor in instruction._predecessors:
                    _check_placed(predecessor, instruction)
            fault = form_fault(instruction) or (strict_fault(instruction) if self._strict else "")
            if fault:
                raise HloError(f"%{instruction._name} in %{computation._name} {fault}")
            fault = "" if self.shape_fault else shape_fault(instruction)
            if fault:
                self.shape_fault = f"%{instruction._name} in %{computation._name} {fault}"
            computation._insert(instruction, None)

    def _scheduled(self, name: str, schedule: list[int]) -> list[Instruction]:
        role = f"a step in the schedule of %{name}"
        order = [self._instruction(number, role) for number in schedule]
        if not len(order) == len(set(order)) == len(self._instructions):
            raise Corrupt(f"the schedule of %{name} does not hold each instruction once")
        return order


def _form_bytes(message: Message, has_rare_fields: bool) -> bytes:
    """The `InstructionForm` in an instruction: what is left once its own fields are cleared."""
    clear = message.ClearField
    for field in _OWN_FIELDS if has_rare_fields else _USUAL_FIELDS:
        clear(field)
    data: bytes = message.SerializeToString()
    return data


def _naming_callees(instruction: Instruction) -> Attributes:
    """The attributes of an unknown opcode, and one more to print its callees in."""
    names = ", ".join([f"%{callee._name}" for callee in instruction._callees])
    count = len(instruction._callees)
    key, text = ("to_apply", names) if count == 1 else ("called_computations", f"{{{names}}}")
    attributes = Attributes({**instruction._attributes._texts, key: text}, True)
    attributes._callee_gaps = {key: ("", "") if count == 1 else ("{", *[", "] * (count - 1), "}")}
    return attributes


def _check_placed(needed: Instruction, instruction: Instruction) -> None:
    if needed._parent is None:
        raise HloError(f"the schedule runs %{instruction._name} before %{needed._name}")


def _number_parameters(computation: Computation, instructions: list[Instruction]) -> None:
    parameters = [each for each in instructions if each._opcode is PARAMETER]
    by_number = {parameter._number: parameter for parameter in parameters}
    for number in range(len(parameters)):
        if number not in by_number:
            count = len(parameters)
            raise HloError(f"%{computation._name} has {count} parameters, but no number {number}")
        computation._parameters.append(by_number[number])
