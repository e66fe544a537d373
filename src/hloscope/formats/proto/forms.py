"""Decodes forms: the opcode, attributes and number that similar instructions share.

Most instructions of a module repeat one of a few forms, so each distinct
`InstructionForm` is decoded once, and is found again by its bytes.
"""

from __future__ import annotations

from typing import Final, final

from hloscope.errors import HloError
from hloscope.formats.proto.attributes import (
    Context,
    attribute_texts,
    checked_word,
    depends_on_operand,
)
from hloscope.formats.proto.fields import decode
from hloscope.formats.proto.literals import DecodedLiteral
from hloscope.formats.proto.shapes import ShapeDecoder
from hloscope.formats.proto.wire import VARINT, fields_of
from hloscope.ir import unchecked
from hloscope.ir.attributes import NO_ATTRIBUTES, Attributes
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, GET_TUPLE_ELEMENT, PARAMETER, Opcode, opcode_named
from hloscope.ir.shape import Shape
from hloscope.ir.syntax import attribute_table

_PARAMETER_NUMBER: Final = 9 << 3 | VARINT
_TUPLE_INDEX: Final = 13 << 3 | VARINT
_CHANNEL_ID: Final = 26 << 3 | VARINT
# By tag: the serialized field with the value 1, and the attribute that it makes.
_COUNTERS: Final = {
    _PARAMETER_NUMBER: (b"\x48\x01", ""),
    _TUPLE_INDEX: (b"\x68\x01", "index"),
    _CHANNEL_ID: (b"\xd0\x01\x01", "channel_id"),
}


@final
class Form:
    """An opcode and its attributes. `number` is a parameter's number, a tuple index, or -1.

    `needs_context` says whether the first operand or the literal went into it.
    """

    def __init__(
        self, opcode: Opcode, attributes: Attributes, number: int, needs_context: bool
    ) -> None:
        self.opcode = opcode
        self.attributes = attributes
        self.number = number
        self.needs_context = needs_context


@final
class FormDecoder:
    """The forms of one module. `unknown` lists what hloscope did not recognise in them."""

    def __init__(self, shapes: ShapeDecoder, payloads: list[bytes], strict: bool) -> None:
        self._shapes = shapes
        self._payloads = payloads
        self._strict = strict
        self._known: dict[bytes, Form] = {}
        self._known_in_context: dict[tuple[bytes, str, bytes], Form] = {}
        self.unknown: dict[str, None] = {}

    def form(self, data: bytes, operands: list[Instruction], literal: bytes) -> Form:
        """Decode a serialized `InstructionForm`, or return the form that it gave before.

        A few attributes also depend on the first operand's shape or on the serialized
        `literal`.
        """
        form = self._known.get(data)
        if form is not None and (not literal or form.opcode is CONSTANT):
            return form
        operand = operands[0].shape if operands else None
        key = (data, operand.without_layout if operand is not None else "", literal)
        form = self._known_in_context.get(key)
        if form is None:
            form = self._renumbered(data, operands, literal) or self._decode(data, operand, literal)
            if form.needs_context:
                self._known_in_context[key] = form
            else:
                self._known[data] = form
        return form

    def attributes(self, opcode: Opcode | None, texts: dict[str, str]) -> Attributes:
        """Make the attributes of an instruction, or of the header if `opcode` is `None`."""
        has_unknown = False
        for key in texts:
            if not attribute_table.takes(opcode, key):
                has_unknown = True
                if opcode is None or opcode.is_known:
                    self.note_unknown(f"attribute '{key}' of {opcode or 'the header'}")
        attributes = Attributes(texts, has_unknown) if texts else NO_ATTRIBUTES
        if self._strict:
            attributes.values()  # decoding validates
            for key in attribute_table.required(opcode):
                if key not in texts:
                    raise HloError(f"{opcode} needs the attribute '{key}'")
        return attributes

    def note_unknown(self, what: str) -> None:
        """Record something that hloscope does not know, or raise `HloError` if reading strictly."""
        if self._strict:
            raise HloError(f"unknown {what}")
        self.unknown[what] = None

    def _renumbered(self, data: bytes, operands: list[Instruction], literal: bytes) -> Form | None:
        """Derive a form from the one that has 1 in place of its counter, if that is higher.

        Nine in ten of a model's forms differ in nothing else, and deriving is far quicker.
        """
        fields = fields_of("InstructionForm", data)
        counter = count = start = end = 0
        while tag := fields.next():
            if tag in _COUNTERS:
                counter, count, start, end = tag, fields.value, fields.start, fields.position
        if count <= 1:
            return None
        one, key = _COUNTERS[counter]
        first = self.form(data[:start] + data[end:] + one, operands, literal)
        opcode, attributes = first.opcode, first.attributes
        if key:
            attributes = self.attributes(opcode, unchecked.texts_of(attributes) | {key: str(count)})
        is_number = counter == (_PARAMETER_NUMBER if opcode is PARAMETER else _TUPLE_INDEX)
        number = count if is_number and first.number == 1 else first.number
        return Form(opcode, attributes, number, first.needs_context)

    def _decode(self, data: bytes, operand: Shape | None, literal: bytes) -> Form:
        proto = decode("InstructionForm", data)
        opcode = opcode_named(checked_word(proto.opcode))
        if not opcode.is_known:
            self.note_unknown(f"opcode '{opcode.name}'")
        literal_text = None
        if literal and opcode is not CONSTANT:
            literal_text = DecodedLiteral(literal, self._shapes).text(with_shapes=True)
        context = Context(proto, opcode, self._shapes, self._payloads, operand, literal_text)
        number = -1
        if opcode is PARAMETER:
            number = proto.parameter_number
        elif opcode is GET_TUPLE_ELEMENT:
            number = proto.tuple_index
        attributes = self.attributes(opcode, attribute_texts(context))
        needs_context = literal_text is not None or depends_on_operand(proto)
        return Form(opcode, attributes, number, needs_context)
