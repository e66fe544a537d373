"""Walking the wire format gives what the protobuf library decodes, and refuses what it refuses."""

import random

import pytest
from support.protos import proto_of

from hloscope.formats.proto.fields import FOREIGN_FIELD, Corrupt, decode
from hloscope.formats.proto.messages import InstructionMessage
from hloscope.formats.proto.reader import read_proto
from hloscope.formats.proto.schema import message_class
from hloscope.formats.proto.wire import fields_of

OWN = {
    "name": "add.1",
    "id": 3 << 32 | 7,
    "shape": b"\x10\x0b",
    "metadata": b"\x12\x01x",
    "literal": b"\x0a\x00",
    "operand_ids": [0, 127, 128, -1, -(2**63), 2**63 - 1],
    "control_predecessor_ids": [5],
    "called_computation_ids": [300, 2],
}
UNPACKED_OPERAND, FIXED = b"\xa0\x02\x09", b"\xc5\x01abcd"
WHOLE = message_class("HloInstructionProto")(opcode="add", **OWN).SerializeToString()


def walked(data):
    found = InstructionMessage(fields_of("HloInstructionProto", data))
    ids = [found.operand_ids, found.predecessor_ids, found.callee_ids]
    own = [found.name, found.id, found.shape, found.metadata, found.literal, *ids]
    return own, decode("HloInstructionProto", found.form).SerializeToString()


def decoded(data):
    proto = decode("HloInstructionProto", data)
    own = [getattr(proto, key)[:] if key.endswith("_ids") else getattr(proto, key) for key in OWN]
    for key in OWN:
        proto.ClearField(key)
    return own, proto.SerializeToString()


def outcome(read, data):
    try:
        return read(data)
    except Corrupt as damage:
        return str(damage)


def test_damaged_and_unusual_encodings():
    chance = random.Random(0)
    for _ in range(2000):
        data = bytearray(b"".join(chance.choices([WHOLE, UNPACKED_OPERAND, FIXED], k=3)))
        for _ in range(chance.randrange(3)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        assert outcome(walked, bytes(data)) in (outcome(decoded, bytes(data)), FOREIGN_FIELD)


@pytest.mark.parametrize("number", [1, 2, 199])
def test_forms_that_differ_only_in_a_number_keep_their_own(number):
    lines = [f"p{n} = s32[] parameter({n})" for n in range(200)]
    lines.append(f"all = ({','.join(['s32[]'] * 200)}) tuple(p{', p'.join(map(str, range(200)))})")
    for n in (number + 1) % 200, number:
        lines.append(f"e{n} = s32[] get-tuple-element(all), index={n}, sharding={{replicated}}")
        pairs = "source_target_pairs={{0,0}}"
        lines.append(f"c{n} = s32[] collective-permute(e{n}), channel_id={n + 1}, {pairs}")
    named = read_proto(proto_of("\n".join(["main {", *lines, "}"])), strict=True).instruction
    assert named(f"p{number}").parameter_number == named(f"e{number}").tuple_index == number
    assert repr(named(f"e{number}").attributes) == f"{{index={number}, sharding={{replicated}}}}"
    assert repr(named(f"c{number}").attributes) == f"{{channel_id={number + 1}, {pairs}}}"
