"""Builds computations from `HloComputationProto`s: XLA's `HloComputation::CreateFromProto`.

As in XLA, an id may only refer to something that came earlier in the proto, which
rules out cycles. Time and memory are linear in the size of the proto.
"""

from __future__ import annotations

from typing import Final, final

from hloscope.errors import HloError
from hloscope.formats.proto.fields import Corrupt
from hloscope.formats.proto.forms import FormDecoder
from hloscope.formats.proto.literals import ELIDED, DecodedLiteral
from hloscope.formats.proto.messages import ComputationMessage, InstructionMessage
from hloscope.formats.proto.metadata import metadata_text
from hloscope.formats.proto.shapes import ShapeDecoder
from hloscope.ir import unchecked
from hloscope.ir.attributes import Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.editing import links
from hloscope.ir.editing.names import legal_name, unreserved
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_DONE, ASYNC_UPDATE, CONSTANT, PARAMETER, Opcode
from hloscope.ir.semantics.problems import Level, Violation, collect_problems, reader_level
from hloscope.ir.walks import MAIN_THREAD, prerequisites

# Recent versions put the computation's id in the upper half of an instruction's.
_LOCAL_ID: Final = (1 << 32) - 1
_SMALL_LITERAL_BYTES: Final = 128


@final
class Builder:
    """Builds the computations of one module, callees first."""

    def __init__(
        self,
        shapes: ShapeDecoder,
        forms: FormDecoder,
        payloads: list[bytes],
        schedules: dict[int, list[int]],
        strict: bool,
    ) -> None:
        self._shapes = shapes
        self._forms = forms
        self._payloads = payloads
        self._schedules = schedules  # by the computation's id
        self._metadata: dict[bytes, str] = {}
        self._literals: dict[tuple[bytes, str], str] = {}
        self._instructions: dict[int, Instruction] = {}  # of the current computation, by id
        self.computations: dict[int, Computation] = {}  # by id
        self._level = reader_level(strict)
        self.shape_error = ""  # the first, which `verify` will report

    def computation(self, data: bytes) -> Computation:
        """Build the next computation, in the order of its schedule if it has one."""
        proto = ComputationMessage(data)
        name = unreserved(legal_name(proto.name))
        computation = Computation(name, thread=proto.thread or MAIN_THREAD)
        self._instructions = {}
        order: list[Instruction] = []
        for fields in proto.instructions:
            message = InstructionMessage(fields)
            instruction_name = legal_name(message.name)
            try:
                order.append(self._add(instruction_name, message))
            except Corrupt as damage:
                raise Corrupt(f"at %{instruction_name} in %{name}, {damage}") from None
            except HloError as error:
                raise HloError(f"at %{instruction_name} in %{name}, {error}") from None
        schedule = self._schedules.get(proto.id)
        self._link(computation, order if schedule is None else self._scheduled(name, schedule))
        parameters = _parameters_in_order(name, order)
        root = self._instruction(proto.root_id, f"the root of %{name}")
        unchecked.finish_computation(computation, parameters, root)
        if self.computations.setdefault(proto.id, computation) is not computation:
            raise Corrupt(f"two computations have the id {proto.id}")
        if proto.lost_fields:
            self._forms.note_unknown("attribute of a computation (dropped)")
        return computation

    def _add(self, name: str, message: InstructionMessage) -> Instruction:
        shape = self._shapes.shape(message.shape)
        operands = [self._instruction(each, "an operand") for each in message.operand_ids]
        form = self._forms.form(message.form, operands, message.literal)
        opcode, attributes = form.opcode, form.attributes
        labels = self._metadata_text(message.metadata) if message.metadata else ""
        callees = self._callees(opcode, message.callee_ids) if message.callee_ids else ()
        if callees and not opcode.is_known:
            attributes = _naming_callees(attributes, callees)
        instruction = unchecked.new_instruction(
            name, opcode, shape, operands, attributes, form.number, labels, callees
        )
        if opcode is CONSTANT:
            self._set_literal(instruction, message.literal)
        for each in message.predecessor_ids:
            links.add_control_edge(self._instruction(each, "a predecessor"), instruction)
        if self._instructions.setdefault(message.id & _LOCAL_ID, instruction) is not instruction:
            raise Corrupt(f"the id {message.id} is used again")
        return instruction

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
            unchecked.set_literal(constant, DecodedLiteral(data, self._shapes, constant.shape).text)
            return
        key = (data, constant.shape.without_layout)
        text = self._literals.get(key)
        if text is None:
            text = DecodedLiteral(data, self._shapes, constant.shape).text() if data else ELIDED
            self._literals[key] = text
        unchecked.set_literal(constant, text)

    def _callees(self, opcode: Opcode, numbers: list[int]) -> tuple[Computation, ...]:
        if opcode is ASYNC_UPDATE or opcode is ASYNC_DONE:  # older protos repeat the start's
            return ()
        for number in numbers:
            if number not in self.computations:
                raise Corrupt(f"a callee has the id {number}, which no computation before it has")
        return tuple([self.computations[number] for number in numbers])

    def _link(self, computation: Computation, order: list[Instruction]) -> None:
        found: list[Violation] = []
        for instruction in order:
            for needed in prerequisites(instruction):
                if not unchecked.is_placed(needed):
                    raise HloError(f"the schedule runs %{instruction.name} before %{needed.name}")
            collect_problems(instruction, self._level, found)
            for problem in found:
                error = f"%{instruction.name} in %{computation.name} {problem.message}"
                if problem.level != Level.SHAPES:
                    raise HloError(error)
                self.shape_error = self.shape_error or error
            found.clear()
            unchecked.append(computation, instruction)

    def _scheduled(self, name: str, schedule: list[int]) -> list[Instruction]:
        role = f"a step in the schedule of %{name}"
        order = [self._instruction(number, role) for number in schedule]
        if not len(order) == len(set(order)) == len(self._instructions):
            raise Corrupt(f"the schedule of %{name} does not hold each instruction once")
        return order


def _naming_callees(attributes: Attributes, callees: tuple[Computation, ...]) -> Attributes:
    """Return the attributes of an unknown opcode, with one more in which to print its callees."""
    texts = unchecked.texts_of(attributes)
    names = ", ".join([f"%{callee.name}" for callee in callees])
    if len(callees) == 1:
        return unchecked.attributes_with_callees({**texts, "to_apply": names}, "to_apply", ("", ""))
    key = "called_computations"
    gaps = ("{", *[", "] * (len(callees) - 1), "}")
    return unchecked.attributes_with_callees({**texts, key: f"{{{names}}}"}, key, gaps)


def _parameters_in_order(computation: str, instructions: list[Instruction]) -> list[Instruction]:
    parameters = [each for each in instructions if each.opcode is PARAMETER]
    by_number = {parameter.parameter_number: parameter for parameter in parameters}
    count = len(parameters)
    for number in range(count):
        if number not in by_number:
            raise HloError(f"%{computation} has {count} parameters, but no number {number}")
    return [by_number[number] for number in range(count)]
