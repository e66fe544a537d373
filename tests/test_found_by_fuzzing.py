"""The smallest form of each bug that the fuzzer has found."""

import tarfile

import pytest
from support.protos import message_of, proto_of

import hloscope
from hloscope import HloError, ParseError
from hloscope.formats.proto.schema import message_class
from hloscope.ir.source import FrameTable

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.HloWarning")


def module_of(body, header=""):
    return hloscope.loads(f"HloModule m{header}\nmain {{ x = f32[99999] parameter(0)\n{body} }}")


@pytest.mark.parametrize("call", ["dynamic-update-slice(x)", "dynamic-slice()", "dot(x)"])
def test_a_variadic_opcode_needs_its_first_operands(call):
    with pytest.raises(ParseError, match="takes at least"):
        module_of(f"y = f32[99999] {call}")


def test_a_domain_without_sides():
    with pytest.raises(HloError, match="%y has no attribute 'domain'"):
        hloscope.domains(module_of("y = f32[99999] domain(x)"))


@pytest.mark.parametrize("shape", [f"f32[{2**32},{2**31}]", "f32[1]{0:T" + "(99999)" * 9 + "}"])
def test_a_size_that_overflows(shape):
    with pytest.raises(ParseError, match="does not fit in 64 bits"):
        module_of(f"y = {shape} broadcast(x)")


def test_a_stack_keeps_its_innermost_frames():
    locations = [(1, 1, line, 0, 0, 0) for line in range(1000)]
    table = FrameTable(["a.py"], ["f"], locations, [(n + 1, n) for n in range(1000)])
    assert [frame.line for frame in table.source(1000).stack] == list(range(999, 749, -1))


def test_an_alias_of_a_whole_tuple():
    header = ", input_output_alias={ {}: (0, {}, may-alias) }"
    assert hloscope.donation(module_of("y = (f32[99999]) tuple(x)", header)).module == "m"


def test_inferred_tuples_do_not_double_for_ever():
    lines = [f"t{n + 1} = tuple(t{n}, t{n})" for n in range(20)]
    with pytest.raises(ParseError, match="over 50,000 tuple elements"):
        module_of("\n".join(["t0 = tuple(x)", *lines]))


@pytest.mark.parametrize("value", ["{it's}", "{[ab]]", "{a//b}", '{"}"} '])
def test_any_frontend_attribute_of_a_proto_prints_readably(value):
    proto = proto_of('main { x = f32[] parameter(0), frontend_attributes={some_key="123456"} }')
    module = hloscope.loads(
        proto.replace(b"some_key", b"some]key").replace(b"123456", value.encode())
    )
    again = hloscope.loads(hloscope.dumps(module))
    assert again.instruction("x").attributes["frontend_attributes"] == {"some_key": value}


def test_a_pad_of_a_proto_without_its_padding():
    proto = message_of("main { x = f32[] parameter(0) y = f32[] add(x, x) }")
    proto.computations[0].instructions[1].opcode = "pad"
    module = hloscope.loads(hloscope.dumps(hloscope.loads(proto.SerializeToString())))
    assert (module.entry.root.opcode, len(module.entry.root.attributes)) == ("pad", 0)


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_tar_entry_of_negative_size(form, kind):
    entry = tarfile.TarInfo("m.hlo")
    entry.size, entry.type = -(2**80), kind
    with pytest.raises(ParseError, match="damaged"):
        hloscope.loads(entry.tobuf(form) + bytes(2048))


def test_an_excerpt_of_a_scan_with_an_endless_number():
    line = f"%y = f32[8] scan(f32[8] %x), dimensions={{0}}, num_carries={'9' * 5000}, to_apply=%f"
    assert hloscope.loads(line).is_partial


@pytest.mark.parametrize("dimensions", ["", ", dimensions={0}"])
def test_a_copy_of_a_transpose_that_lacks_dimensions(dimensions):
    body = f"p = f32[4096,4096] parameter(1) t = f32[4096,4096] transpose(p){dimensions}"
    module = module_of(f"{body} y = f32[4096,4096] copy(t)", ", is_scheduled=true")
    assert hloscope.memory(module).peak_bytes == 4 * 99999 + 3 * 2**26


def test_a_proto_whose_computation_has_a_reserved_name():
    message = message_of("HloModule m\nmain { x = f32[8] parameter(0) }")
    message.computations[0].name = "__main"
    assert hloscope.loads(message.SerializeToString()).entry.name == "a_main"  # as in XLA


@pytest.mark.parametrize("field", ["index_primitive_type", "pointer_primitive_type"])
def test_a_proto_whose_layout_has_a_signed_type(field):
    message = message_of("HloModule m\nmain { x = f32[8] parameter(0) }")
    instruction = message.computations[0].instructions[0]
    shape = message_class("ShapeProto").FromString(instruction.shape)
    setattr(shape.layout, field, 4)
    instruction.shape = shape.SerializeToString()
    with pytest.raises(ParseError, match="the type s32 where it needs an unsigned"):
        hloscope.loads(message.SerializeToString())
