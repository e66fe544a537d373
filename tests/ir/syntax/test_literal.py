import math
import random

import ml_dtypes
import numpy as np
import pytest
from support.attribute_values import damaged

from hloscope.ir.element_formats import FLOAT_FORMATS, rounded
from hloscope.ir.syntax.literal import check_literal, is_elided, literal_values
from hloscope.ir.syntax.scanner import TextError
from hloscope.ir.syntax.shape_reader import parse_shape


def values(shape, text):
    return literal_values(parse_shape(shape), text)


@pytest.mark.parametrize(
    ("shape", "text", "expected"),
    [
        ("pred[4]", "{true, 0, 2, false}", (True, False, True, False)),
        ("s8[2,2]", "{ /*i0=0*/ {-128, 127}, {1 2,} }", (-128, 127, 1, 2)),
        ("u64[]", "-1", (2**64 - 1,)),
        ("f16[4]", "{65519, 0.1, 0.5, 1E1}", (65504.0, 0.0999755859375, 0.5, 10.0)),
        ("f32[4]", "{-inf, nan, nan(0x400000), -nan(0x1)}", (-math.inf, "nan", "nan", "-nan(0x1)")),
        ("f4e2m1fn[]", "100", (6.0,)),
        ("c64[2]", "{(1, 2), (3, -4)}", (1.0, 2.0, 3.0, -4.0)),
        ("(s32[], (f32[1], ()))", "(1, ({2}, ()))", (1, 2.0)),
        ("f32[2,0]", "{{}, {}}", ()),
        ("s32[1]", "{1 /* ... */}", (1,)),
        ("f32[1,1]", "-0", (-0.0,)),
    ],
)
def test_values(shape, text, expected):
    check_literal(parse_shape(shape), text)
    assert repr(values(shape, text)) == repr(expected)


@pytest.mark.parametrize(
    ("shape", "text"), [("f32[99,99]", "{...}"), ("(s32[], s32[20])", "(1, { ... })")]
)
def test_an_elided_literal_has_no_values(shape, text):
    check_literal(parse_shape(shape), text)
    assert is_elided(text)
    assert values(shape, text) is None


@pytest.mark.parametrize(
    ("shape", "text", "cause"),
    [
        ("s32[2]", "{1}", "needs 2 elements, but has 1"),
        ("s32[4]", "{1, 2, 3, 4, 5}", "needs 4 elements, but has 5"),
        ("s32[1,1]", "{1}", "expected '{'"),
        ("s32[1]", "{{1}}", "an integer"),
        ("s32[1]", "{1", "cut short"),
        ("s32[]", "1.5", "type s32"),
        ("s32[]", "{...}", "an integer"),
        ("s4[4]", "{0, 0, 8, 0}", "outside s4"),
        ("u32[]", "-1", "outside u32"),
        ("f16[]", "65520", "outside f16"),
        ("f32[4]", "{1, +2, 3, 4}", "a number"),
        ("f64[]", "1e309", "range for f64"),
        ("c64[]", "(1, 1e39)", "outside f32"),
        ("bf16[]", "nan(0x80)", "payload"),
        ("f8e4m3fn[]", "nan(0x1)", "payload"),
        ("(s32[], s32[])", "(1, 2, 3)", "tuple of 2"),
        ("token[]", "0", "cannot have the shape"),
    ],
)
def test_refuses(shape, text, cause):
    with pytest.raises(TextError, match=cause):
        check_literal(parse_shape(shape), text)


def test_a_bare_number_is_accepted_but_does_not_fill_an_array():
    check_literal(parse_shape("f32[9]"), "1")
    assert values("f32[9]", "1") is None


def test_an_error_points_at_its_element():
    text = "{" + ", ".join(map(str, range(300))) + "}"
    with pytest.raises(TextError) as caught:
        values("u8[300]", text)
    assert (caught.value.offset, caught.value.length) == (text.index("256"), 3)


def outcome(element_type, text):
    try:
        return repr(values(f"{element_type}[]", text))
    except TextError:
        return None


@pytest.mark.parametrize("element_type", ["f16", "f32", "f64", "f8e4m3fn", "f8e8m0fnu"])
def test_plain_floats_agree_with_those_read_in_full(element_type):
    chance = random.Random(element_type)
    for _ in range(400):
        exponent = chance.choice([-330, -3, 0, 1, 2, 3, 4, 36, 37, 38, 307, 308])
        text = damaged(f"{chance.uniform(-20, 20):.2f}e{exponent:+}", chance)
        # The quick scan leaves any number with a capital E to the full grammar.
        assert outcome(element_type, text) == outcome(element_type, text.replace("e", "E")), text


@pytest.mark.parametrize("element_type", ["s1", "u2", "s4", "u8", "s16", "s32", "u32"])
def test_integers_fit_up_to_their_limits(element_type):
    bits = int(element_type[1:])
    low = -(2 ** (bits - 1)) if element_type.startswith("s") else 0
    high = low + 2**bits - 1
    found = [outcome(element_type, str(number)) for number in (low - 1, low, high, high + 1)]
    assert found == [None, repr((low,)), repr((high,)), None]


@pytest.mark.parametrize("name", sorted(set(FLOAT_FORMATS) - {"f64", "f8e8m0fnu"}))
def test_rounding_agrees_with_ml_dtypes(name):
    numpy_names = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
    dtype = np.dtype(numpy_names.get(name, f"float{name[1]}_{name[2:]}"))
    form = FLOAT_FORMATS[name]
    assert form.largest == float(ml_dtypes.finfo(dtype).max)
    chance = random.Random(name)
    for _ in range(300):
        exponent = chance.randint(form.min_exponent - 8, math.frexp(form.largest)[1] - 1)
        value = math.ldexp(chance.randint(-(2**12), 2**12), exponent - 12)
        assert repr(rounded(value, form)) == repr(float(np.array(value).astype(dtype)))
