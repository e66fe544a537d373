"""Containers, schedules, and protos that are damaged."""

import contextlib
import random
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from support.protos import message_of, proto_of

from hloscope.errors import HloError, HloWarning, ParseError
from hloscope.formats.proto.reader import read_proto, split_proto
from hloscope.formats.proto.schema import message_class
from hloscope.formats.proto.sniff import looks_like_proto
from hloscope.formats.text.printer import print_module
from hloscope.ir.origin import Companion
from hloscope.ir.verify import verify

TEXT = """HloModule small, is_scheduled=true
helper {
  ROOT p = f32[4] parameter(0)
}
ENTRY main {
  a = f32[4] parameter(0)
  late = f32[4] negate(a)
  early = f32[4] call(a), to_apply=helper
  ROOT sum = f32[4] add(early, late)
}
"""
MODULE = proto_of(TEXT)
ASSIGNMENT = message_class("BufferAssignmentProto")(logical_buffers=[{"size": 16}])
HLO_PROTO = message_class("HloProto")(
    hlo_module=MODULE, buffer_assignment=ASSIGNMENT.SerializeToString()
).SerializeToString()
SNAPSHOT = message_class("HloSnapshot")(
    hlo=HLO_PROTO, execution_platform="CUDA"
).SerializeToString()
UNOPTIMIZED = message_class("HloProto")(hlo_module=MODULE).SerializeToString() + b"\x12\x00\x18\x01"
DELIMITED = bytes([len(UNOPTIMIZED) & 127 | 128, len(UNOPTIMIZED) >> 7]) + UNOPTIMIZED + b"\xff" * 9
CONTAINERS = {
    "module": MODULE,
    "proto": HLO_PROTO,
    "snapshot": SNAPSHOT,
    "unoptimized": UNOPTIMIZED,
    "delimited": DELIMITED,
}


def named(proto, name):
    (instruction,) = [each for each in proto.computations[-1].instructions if each.name == name]
    return instruction


def steps(proto):
    entries = proto.schedule.sequences
    (entry,) = [each for each in entries if each.key == proto.entry_computation_id]
    return entry.value.instruction_ids


@pytest.mark.parametrize("container", CONTAINERS)
def test_each_container_gives_the_module_in_its_schedule(container):
    assert looks_like_proto(CONTAINERS[container])
    module = read_proto(CONTAINERS[container], file="m.pb", strict=True)
    verify(module)
    assert module.is_scheduled
    assert [each.name for each in module.entry.instructions] == ["a", "late", "early", "sum"]
    assert module.origin.file == "m.pb"


def test_the_assignment_and_platform_come_along():
    origin = read_proto(SNAPSHOT).origin
    assert origin.platform == "gpu"
    assert origin.companions[Companion.ASSIGNMENT_PROTO]() == ASSIGNMENT.SerializeToString()
    assert origin.companions[Companion.MODULE_PROTO]() == MODULE
    assert not read_proto(MODULE).origin.companions
    assert split_proto(HLO_PROTO) == (MODULE, ASSIGNMENT.SerializeToString())


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\n",
        b"\n\n\n\n",
        b"\nHloModule m",
        ("\n" + TEXT * 3).encode(),
        ("\n\n\n" + TEXT).encode(),
        b"\x89PNG\r\n\x1a\n" + bytes(40),
        ASSIGNMENT.SerializeToString(),
        b"\x0a\x0f\x0a\x01x\x12\x03Add\x1a\x01y\x1a\x02zz" * 40,  # a TensorFlow graph
    ],
    ids=range(9),
)
def test_other_things_are_not_taken_for_protos(data):
    assert not looks_like_proto(data)
    with pytest.raises(ParseError, match="not an HloModuleProto"):
        read_proto(data)


def test_sniffing_does_not_import_protobuf():
    code = "import sys, hloscope.formats.proto.sniff; sys.exit('google.protobuf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("container", ["module", "proto", "snapshot", "delimited"])
def test_a_proto_cut_anywhere_in_its_computations_says_so(container):
    data = CONTAINERS[container]
    for size in range(20, data.rindex(b"p0")):
        with pytest.raises(ParseError, match=r"^m\.pb: this HLO proto is cut short[^\n]*$"):
            read_proto(data[:size], file="m.pb")


def use_itself(proto):
    named(proto, "late").operand_ids[0] = named(proto, "late").id


def call_itself(proto):
    named(proto, "early").called_computation_ids[0] = proto.entry_computation_id


def share_an_id(proto):
    named(proto, "sum").id = named(proto, "a").id


def nest_deeply(proto):
    shape = named(proto, "late").shape
    for _ in range(2000):
        shape = message_class("ShapeProto")(element_type=13, tuple_shapes=[shape])
        shape = shape.SerializeToString()
    named(proto, "late").shape = shape


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (use_itself, "corrupt: at %late in %main, an operand has the id"),
        (call_itself, "a callee has the id"),
        (share_an_id, "is used again"),
        (nest_deeply, "at most 100 deep"),
        (lambda p: named(p, "sum").operand_ids.pop(), "%sum in %main has 1 operand, but add"),
        (lambda p: named(p, "sum").control_predecessor_ids.append(77), "a predecessor has the id"),
        (lambda p: named(p, "early").called_computation_ids.pop(), "calls 0 computations"),
        (lambda p: named(p, "a").MergeFromString(b"\x48\x05"), "but no number 0"),
        (lambda p: named(p, "a").ClearField("shape"), "a shape has no element type"),
        (lambda p: setattr(named(p, "a"), "shape", b"\x10\x63"), "type number 99 is newer"),
        (lambda p: setattr(named(p, "a"), "shape", b"\x1a\x7f"), "corrupt: at %a in %main"),
        (lambda p: setattr(named(p, "late"), "opcode", "a b"), "'a b' stands where"),
        (lambda p: setattr(p.computations[-1], "root_id", 77), "the root of %main has the id 77"),
        (lambda p: setattr(p, "entry_computation_id", 77), "the entry's id, 77"),
        (lambda p: p.computations.append(p.computations[0]), "two computations have the id"),
        (lambda p: steps(p).pop(), "does not hold each instruction once"),
        (lambda p: steps(p).reverse(), "the schedule runs %sum before %early"),
    ],
)
def test_broken_structure_is_refused(damage, cause):
    proto = message_of(TEXT)
    damage(proto)
    with pytest.raises(ParseError, match=cause):
        read_proto(proto.SerializeToString())


def test_a_shape_error_is_left_to_the_verifier_as_it_is_for_text():
    module = read_proto(proto_of(TEXT.replace("p = f32[4]", "p = f32[5]")), file="m.pb")
    with pytest.raises(HloError, match=r"m\.pb: %early in %main passes f32\[4\]"):
        verify(module)


def test_names_become_legal_and_unique():
    proto = message_of(TEXT)
    for old, new in {"a": "f32", "late": "1 x/y", "early": "p"}.items():
        named(proto, old).name = new
    module = read_proto(proto.SerializeToString())
    assert [each.name for each in module.entry.instructions] == ["f32_", "__x_y", "p.1", "sum"]


def test_random_damage_gives_a_module_or_an_hlo_error():
    whole = proto_of(Path(__file__).with_name("every_attribute.hlo").read_text())
    chance = random.Random(0)
    refused = 0
    for _ in range(150):
        data = bytearray(whole)
        data[chance.randrange(len(data))] = chance.randrange(256)
        refused += 1
        with warnings.catch_warnings(), contextlib.suppress(HloError):
            warnings.simplefilter("ignore", HloWarning)
            print_module(read_proto(bytes(data)))
            refused -= 1
    assert 0 < refused < 150
