import numpy
import pytest

import hloscope
from hloscope import HloError, ParseError, parse_shape


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("f32[]", "f32[]"),
        ("f32[2, 3]", "f32[2,3]{1,0}"),
        ("s32[]{:S(1)}", "s32[]{:S(1)}"),
        ("f32[<=4,?]", "f32[<=4,?]{1,0}"),
        ("bf16[8,128]{0,1:T(8,128)(2,1)S(5)}", "bf16[8,128]{0,1:T(8,128)(2,1)S(5)}"),
        ("s4[9]{0:L(4)#(u16)*(u8)E(4)SC(0:2,4)M(8)}", "s4[9]{0:L(4)#(u16)*(u8)E(4)SC(0:2,4)M(8)}"),
        ("b(f32[2])", "b(f32[2]{0})"),
        ("((), token[])", "((), token[])"),
        ("(" + "u8[]," * 5 + "u8[])", "(u8[], u8[], u8[], u8[], u8[], /*index=5*/u8[])"),
    ],
)
def test_shapes_print_as_xla_prints_them(written, printed):
    assert str(parse_shape(written)) == printed
    assert parse_shape(printed) == parse_shape(written)


@pytest.mark.parametrize(
    ("text", "data", "padded"),
    [
        ("f32[2,3]", 24, 24),
        ("s4[9]", 9, 9),
        ("s4[9]{0:E(4)}", 5, 5),
        ("f32[16,3]{1,0:T(8,128)}", 192, 8192),
        ("f32[16,3]{0,1:T(8,128)}", 192, 4096),
        ("(c128[2], token[], (pred[3]))", 35, 35),
    ],
)
def test_sizes_count_packing_and_tiles(text, data, padded):
    shape = parse_shape(text)
    assert (shape.data_bytes, shape.bytes) == (data, padded)


def test_indices_are_in_pre_order():
    shape = parse_shape("((f32[], s32[]), u8[2])")
    assert shape.indices == ((), (0,), (0, 0), (0, 1), (1,))
    assert str(shape.subshape((0, 1))) == "s32[]"
    with pytest.raises(HloError, match=r"no index \{1,0\}"):
        shape.subshape((1, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("f33[2]", "expected a shape"),
        ("f32[2,3]{0}", "orders 1 of 2"),
        ("f32[-1]", "a dimension's size"),
        ("f32[" + "9" * 30 + "]", "64 bits"),
        ("(" * 200 + ")" * 200, "at most 100 deep"),
    ],
)
def test_bad_shapes_are_refused(text, cause):
    with pytest.raises(ParseError, match=cause):
        parse_shape(text)


def test_analyses_take_any_sequence_of_ints_as_an_index():
    module = hloscope.loads("main { ROOT t = (f32[], s32[]) parameter(0) }")
    root = module.entry.root
    assert hloscope.Liveness(module).why_live(root, [1]) == ((root, (1,)),)
    assert hloscope.Dataflow(module).value_at(root, numpy.array([1])).index == (1,)
    with pytest.raises(HloError, match="a tuple of ints"):
        hloscope.Liveness(module).is_live(root, ["1"])
