"""Attributes from protos, against the text that XLA prints for the same module."""

from pathlib import Path

import pytest
from support.protos import differences, message_of, proto_of, reprinted

from hloscope.errors import HloWarning, ParseError
from hloscope.formats.proto.reader import read_proto
from hloscope.formats.proto.schema import message_class
from hloscope.formats.text.parser import parse_module
from hloscope.formats.text.printer import print_module

EVERY_ATTRIBUTE = Path(__file__).with_name("every_attribute.hlo").read_text()
CALLER = """
helper { ROOT p = f32[4] parameter(0) }
ENTRY main {
  a = f32[4] parameter(0)
  ROOT b = f32[4] call(a), to_apply=helper
}
"""
FIELD_2000 = b"\x82\x7d\x03new"


def with_root(opcode, extra=b"", callees=0, **fields):
    """The bytes of `CALLER` with another root, as a different version of XLA might write it."""
    proto = message_of(CALLER)
    root = proto.computations[-1].instructions[-1]
    root.opcode = opcode
    root.called_computation_ids[:] = [root.called_computation_ids[0]] * callees
    root.MergeFromString(message_class("InstructionForm")(**fields).SerializeToString() + extra)
    return proto


def root_of(proto, **options):
    return read_proto(proto.SerializeToString(), **options).entry.root


def test_every_attribute_arrives_as_xla_prints_it():
    module = read_proto(proto_of(EVERY_ATTRIBUTE), strict=True)
    assert differences(module, reprinted(EVERY_ATTRIBUTE)) == []


def test_the_comparison_notices_a_difference():
    other = reprinted(EVERY_ATTRIBUTE.replace("k=2", "k=1"))
    assert differences(read_proto(proto_of(EVERY_ATTRIBUTE)), other) == ["best attributes"]


def test_what_was_read_prints_as_text_that_xla_reads():
    module = read_proto(proto_of(EVERY_ATTRIBUTE))
    assert differences(module, reprinted(print_module(module))) == []


def test_stack_frames_arrive():
    source = read_proto(proto_of(EVERY_ATTRIBUTE)).instruction("a").source
    assert [(frame.function, frame.line) for frame in source.stack] == [("layer", 8), ("step", 3)]


@pytest.mark.parametrize(
    ("field", "word", "key"),
    [("comparison_type", "SIGNED", "type"), ("comparison_order", "TOTAL", "order")],
)
def test_a_comparison_names_only_what_is_unusual_for_its_operands(field, word, key):
    proto = message_of("""main {
      s = s32[] parameter(0)
      f = f32[] parameter(1)
      usual = pred[] add(s, s)
      unusual = pred[] add(f, f)
    }""")
    form = message_class("InstructionForm")(opcode="compare", comparison_direction="LT")
    setattr(form, field, word)
    for instruction in proto.computations[0].instructions:
        if instruction.opcode == "add":
            instruction.MergeFromString(form.SerializeToString())
    module = read_proto(proto.SerializeToString())
    assert key not in module.instruction("usual").attributes
    assert module.instruction("unusual").attributes.text(key) == word


@pytest.mark.parametrize(
    ("opcode", "fields", "text"),
    [
        (
            "all-to-all",
            {"replica_groups": [{"replica_ids": [1, 0]}], "all_reduce_id": 4},
            "{channel_id=4, replica_groups={{1,0}}}",
        ),
        (
            "all-to-all",
            {
                "collective_device_list": {
                    "iota_replica_group_list": {
                        "num_replica_groups": 2,
                        "num_devices_per_group": 4,
                        "iota_reshape_dims": [8],
                    }
                }
            },
            "{replica_groups=[2,4]<=[8]}",
        ),
        (  # The newest XLA has no domains. Its protos named the sides the other way round.
            "domain",
            {"domain_entry_sharding": {"type": 4}, "domain_exit_sharding": {}},
            '{domain={kind="sharding", entry={replicated}, exit={manual}}}',
        ),
        (
            "negate",
            {"sharding": {"named_sharding": {"mesh": {"device_ids": [2]}}}},
            "{sharding={maximal_mesh[device_id=2]}}",
        ),
        ("copy-start", {"is_cross_program_prefetch": True}, "{cross_program_prefetch_index=0}"),
        (
            "shuffle",
            {"dimensions": [0], "shuffle_mode": {"rotate": {"shifts": [1]}}},
            "{dimensions={0}, mode=rotate, shifts={1}}",
        ),
    ],
)
def test_fields_of_other_versions(opcode, fields, text):
    assert repr(root_of(with_root(opcode, **fields)).attributes) == text


def test_a_shared_backend_config_is_looked_up():
    proto = with_root("negate", backend_config_payload={"id": [1]})
    proto.payloads.extend([b"other", b'{"a":1}'])
    assert root_of(proto).attributes.text("backend_config") == '{"a":1}'
    del proto.payloads[1]
    with pytest.raises(ParseError, match="corrupt: at %b in %main, it refers to payload 1"):
        root_of(proto)


@pytest.mark.parametrize("callees", [0, 1, 2])
def test_an_unknown_opcode_keeps_its_fields_and_callees(callees):
    with pytest.warns(HloWarning, match="opcode 'teleport'") as caught:
        root = root_of(with_root("teleport", callees=callees, dimensions=[0]))
    assert len(caught) == 1
    with pytest.warns(HloWarning):
        again = parse_module(print_module(root.parent.module)).entry.root
    for each in (root, again):
        assert each.has_side_effect
        assert each.attributes.text("dimensions") == "{0}"
        assert [callee.name for callee in each.called_computations] == ["helper"] * callees


def test_an_unknown_field_is_kept_and_assumed_to_matter():
    with pytest.warns(HloWarning, match="'proto_field_2000' of negate"):
        root = root_of(with_root("negate", FIELD_2000))
    assert root.attributes.text("proto_field_2000") == '"new"'
    assert root.has_side_effect


def test_an_unknown_field_inside_a_known_one_is_noticed():
    inside_sharding = b"\xc2\x02" + bytes([len(FIELD_2000)]) + FIELD_2000
    with pytest.warns(HloWarning, match="proto_field_40"):
        root = root_of(with_root("negate", inside_sharding))
    assert root.attributes.text("sharding") == "{replicated}"


def test_an_empty_unknown_field_says_nothing():
    assert not root_of(with_root("negate", b"\x82\x7d\x00"), strict=True).attributes


def test_unknown_fields_that_cannot_be_kept_are_reported():
    proto = message_of(CALLER)
    proto.computations[0].instructions[0].shape += FIELD_2000
    proto.computations[0].MergeFromString(FIELD_2000)
    with pytest.warns(HloWarning, match=r"computation \(dropped\) and field of a shape"):
        root_of(proto)


def test_the_tables_of_the_header_arrive():
    proto = message_of(CALLER)
    array = {"instruction_name": b"x", "shape_index": [1]}
    proto.debug_attributes.add(original_array=array, debug_attributes=[{"log_mode": 1, "op_id": 3}])
    proto.original_value_recovery_table.entries.add(
        old_original_array=array, new_original_array=array, recovery_module=proto_of(CALLER)
    )
    module = read_proto(proto.SerializeToString(), strict=True)
    assert '{"x" {1}}:({log_mode=default,op_id=3})' in module.attributes.text("debug_attributes")
    assert "to_apply=%helper" in module.attributes.text("origin_recovery_table")
    assert parse_module(print_module(module), strict=True).attributes == module.attributes


def test_an_unknown_field_of_the_module_is_kept():
    with pytest.warns(HloWarning, match="of the header"):
        module = read_proto(proto_of(CALLER) + FIELD_2000)
    assert module.attributes.text("proto_field_2000") == '"new"'


@pytest.mark.parametrize(
    ("proto", "cause"),
    [
        (with_root("teleport"), "unknown opcode 'teleport'"),
        (with_root("negate", FIELD_2000), "unknown attribute 'proto_field_2000'"),
        (with_root("fft", fft_type=9), "cannot read fft_type=9"),
        (with_root("concatenate", dimensions=[0, 1]), "exactly one dimension"),
    ],
)
def test_strict_reading_refuses(proto, cause):
    with pytest.raises(ParseError, match=cause):
        root_of(proto, strict=True)
