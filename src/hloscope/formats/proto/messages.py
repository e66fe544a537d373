"""Takes computations and instructions apart. The numbers of their fields are those in `schema`."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.formats.proto.wire import DELIMITED, VARINT, Fields, fields_of

_NAME: Final = 1 << 3 | DELIMITED  # in both

_INSTRUCTIONS: Final = 2 << 3 | DELIMITED
_PROGRAM_SHAPE: Final = 4 << 3 | DELIMITED
_COMPUTATION_ID: Final = 5 << 3 | VARINT
_ROOT_ID: Final = 6 << 3 | VARINT
_IS_FUSION: Final = 7 << 3 | VARINT
_THREAD: Final = 8 << 3 | DELIMITED

_SHAPE: Final = 3 << 3 | DELIMITED
_METADATA: Final = 7 << 3 | DELIMITED
_LITERAL: Final = 8 << 3 | DELIMITED
_INSTRUCTION_ID: Final = 35 << 3 | VARINT
_OPERAND_IDS: Final = 36 << 3 | DELIMITED
_PREDECESSOR_IDS: Final = 37 << 3 | DELIMITED
_CALLEE_IDS: Final = 38 << 3 | DELIMITED

_NO_IDS: Final[list[int]] = []


@final
class ComputationMessage:
    """The fields of a computation. `lost_fields` says if it had more than the IR can hold."""

    def __init__(self, data: bytes) -> None:
        self.name = ""
        self.instructions: Final[list[Fields]] = []
        self.id = 0
        self.root_id = 0
        self.thread = ""
        self.lost_fields = False
        fields = fields_of("HloComputationProto", data)
        while tag := fields.next():
            if tag == _INSTRUCTIONS:
                self.instructions.append(fields.message("HloInstructionProto"))
            elif tag == _NAME:
                self.name = fields.string()
            elif tag == _COMPUTATION_ID:
                self.id = fields.value
            elif tag == _ROOT_ID:
                self.root_id = fields.value
            elif tag == _THREAD:
                self.thread = fields.string()
            elif tag != _PROGRAM_SHAPE and tag != _IS_FUSION and not fields.is_empty():
                self.lost_fields = True


@final
class InstructionMessage:
    """An instruction's own fields. All the others are in `form`, a serialized `InstructionForm`."""

    def __init__(self, fields: Fields) -> None:
        self.name = ""
        self.id = 0
        self.shape = b""
        self.metadata = b""
        self.literal = b""
        self.operand_ids = _NO_IDS
        self.predecessor_ids = _NO_IDS
        self.callee_ids = _NO_IDS
        others: list[bytes] = []
        copied: i64 = fields.position  # the other fields before this position are in `others`
        while tag := fields.next():
            if tag == _NAME:
                self.name = fields.string()
            elif tag == _SHAPE:
                self.shape = fields.contents()
            elif tag == _METADATA:
                self.metadata = fields.contents()
            elif tag == _INSTRUCTION_ID:
                self.id = fields.value
            elif tag | DELIMITED == _OPERAND_IDS:
                self.operand_ids = fields.numbers(self.operand_ids)
            elif tag | DELIMITED == _CALLEE_IDS:
                self.callee_ids = fields.numbers(self.callee_ids)
            elif tag | DELIMITED == _PREDECESSOR_IDS:
                self.predecessor_ids = fields.numbers(self.predecessor_ids)
            elif tag == _LITERAL:
                self.literal = fields.contents()
            else:
                continue
            if copied < fields.start:
                others.append(fields.data[copied : fields.start])
            copied = fields.position
        others.append(fields.data[copied : fields.position])
        self.form = b"".join(others)
