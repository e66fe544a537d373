"""Constants from protos, against the text that XLA prints for them."""

import math
import random
import struct

import pytest
from jaxlib import _hlo
from support.protos import message_of, proto_of, reprinted

from hloscope.errors import ParseError
from hloscope.formats.proto.reader import read_proto
from hloscope.formats.proto.schema import message_class
from hloscope.ir.shape import ELEMENT_BITS

STORED_AS_BYTES = """s2 s4 s8 s16 u2 u4 u8 u16 f16 bf16 f32 f64 c64 c128 f8e5m2 f8e4m3 f8e3m4
    f8e4m3fn f8e4m3fnuz f8e4m3b11fnuz f8e5m2fnuz f8e8m0fnu f4e2m1fn"""


def module_with(constant):
    return f"main {{\n ROOT c = {constant}\n}}"


def with_literal(shape, **fields):
    """A module whose root is a constant of this shape, with these fields as its value."""
    proto = message_of(module_with(f"{shape} parameter(0)"))
    root = proto.computations[0].instructions[0]
    root.opcode = "constant"
    root.literal = message_class("LiteralProto")(shape=root.shape, **fields).SerializeToString()
    proto.host_program_shape.ClearField("parameters")
    proto.host_program_shape.ClearField("parameter_names")
    return proto.SerializeToString()


def as_xla_prints(data):
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    text = _hlo.HloModule.from_serialized_hlo_module_proto(data).to_string(options)
    return text[text.index("constant(") + len("constant(") : text.rindex(")")]


def bit_patterns(element_type):
    """All of them for a narrow type; for a wide one a sample, and the edges."""
    bits = ELEMENT_BITS[element_type]
    if bits <= 8:
        return bytes(range(1 << bits))
    edges = [0.0, -0.0, 0.1, 1e-45, 3.4028234e38, 1 / 3, 1e10, math.inf, -math.inf, math.nan]
    edges += edges
    sample = random.Random(0).randbytes(4096)
    return struct.pack("<20d20f", *edges, *edges) + b"\xff" * 16 + sample


@pytest.mark.parametrize("element_type", STORED_AS_BYTES.split())
def test_elements_are_written_as_xla_writes_them(element_type):
    stored = bit_patterns(element_type)
    count = len(stored) // max(ELEMENT_BITS[element_type] // 8, 1)
    data = with_literal(f"{element_type}[{count}]", **{f"{element_type}s": stored})
    assert read_proto(data).entry.root.literal.split(", ") == as_xla_prints(data).split(", ")


@pytest.mark.parametrize(
    "constant",
    [
        "pred[] constant(true)",
        "pred[2] constant({true, false})",
        "s32[2] constant({-2147483648, 7})",
        "s64[] constant(-9223372036854775808)",
        "u64[1] constant({18446744073709551615})",
        "u32[2,1] constant({{1}, {4294967295}})",
        "s32[2,3]{0,1} constant({{1,2,3}, {4,5,6}})",
        "s32[2,2,2]{1,0,2} constant({{{1,2},{3,4}}, {{5,6},{7,8}}})",
        "s32[2,2,1,2] constant({{{{1,2}},{{3,4}}}, {{{5,6}},{{7,8}}}})",
        "f32[0] constant({})",
        "f32[2,0] constant({{}, {}})",
        "f32[0,2] constant({})",
        "f32[2,0,1,1] constant({{}, {}})",
        "(f32[], (s32[2], pred[]), ()) constant((1.5, ({1, 2}, false), ()))",
    ],
)
def test_arrays_and_tuples_are_laid_out_as_xla_prints_them(constant):
    text = module_with(constant)
    assert read_proto(proto_of(text)).entry.root.literal == reprinted(text).entry.root.literal


def test_a_large_constant_survives_cloning():
    module = read_proto(with_literal("s32[5000]", s32s=range(5000)))
    assert module.clone().entry.root.literal == "{" + ", ".join(map(str, range(5000))) + "}"


def test_a_dynamic_constant_shows_the_part_in_use():
    data = with_literal("s32[2,<=3]", s32s=range(6), dynamic_sizes=[2, 2])
    assert read_proto(data).entry.root.literal == "{ { 0, 1 }, { 3, 4 } }"


def test_a_constant_without_elements_has_no_known_value():
    assert read_proto(with_literal("f32[8]")).entry.root.literal == "{...}"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (with_literal("s32[500]", s32s=range(499)), r"s32\[500\] has 499 elements"),
        (with_literal("f32[]", f32s=b"12345"), "has 1.25 elements"),
        (with_literal("(f32[], f32[])"), "has 0 parts"),
        (with_literal("s32[<=2]", s32s=[1, 2], dynamic_sizes=[3]), r"has the sizes \[3\]"),
        (with_literal("f32[1000000000,0]"), "at most 16,777,216 rows"),
        (with_literal("f32[16000000,1,1,1,0]"), "at most 16,777,216 rows"),
    ],
    ids=range(6),
)
def test_a_bad_value_is_refused_at_once(data, cause):
    with pytest.raises(ParseError, match=cause):
        read_proto(data)
