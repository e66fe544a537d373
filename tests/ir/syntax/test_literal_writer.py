import math

import jax
import ml_dtypes
import numpy as np
import pytest

import hloscope.jax
from hloscope import Builder, Computation, EditError, build_module, dumps, loads
from hloscope.ir.syntax.literal import literal_values
from hloscope.ir.syntax.literal_writer import shape_of

NARROW = """float8_e3m4 float8_e4m3 float8_e4m3fn float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2
    float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn float6_e2m3fn float6_e3m2fn int2 int4 uint4"""


def literal(shape, value):
    return Computation("c").add("constant", shape, literal=value).literal


@pytest.mark.parametrize("name", NARROW.split())
def test_every_value_of_a_narrow_type_reads_back(name):
    dtype = getattr(ml_dtypes, name)
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    array = np.arange(1 << bits, dtype=np.uint8).view(dtype)
    shape = shape_of(array)
    for read, given in zip(
        literal_values(shape, literal(shape, array)), array.tolist(), strict=True
    ):
        assert "nan" in read if math.isnan(given) else repr(read) == repr(given)


def test_xla_reads_the_same_bits():
    noise = np.random.default_rng(0).integers(0, 256, 16 * 64, dtype=np.uint8)
    dtypes = "f2 f4 f8 c8 c16 i1 i8 u2 u8".split()  # noqa: SIM905
    arrays = [noise.view(dtype) for dtype in (*dtypes, ml_dtypes.bfloat16)]
    # XLA's parser does not keep the bits of a complex number with a NaN in it.
    arrays = [a[~np.isnan(a)] if a.dtype.kind == "c" else a for a in arrays]
    for dtype in (np.float16, np.float32, np.float64, ml_dtypes.bfloat16):
        info = ml_dtypes.finfo(dtype)
        edges = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, info.max, info.smallest_subnormal]
        arrays.append(np.array([float(each) for each in edges]).astype(dtype))
    largest = float(np.finfo(np.float32).max)
    arrays += [np.complex64([complex(largest, -0.0)]), np.float32(7.038531e-26), noise > 99]
    found = hloscope.jax.run(build_module(lambda b: [b.constant(each) for each in arrays]))
    for result, array in zip(found, arrays, strict=True):
        assert (result.dtype, result.tobytes()) == (array.dtype, array.tobytes())


@pytest.mark.parametrize(
    ("value", "shape", "text"),
    [
        (np.float32(0.1), "f32[]", "0.1"),
        (np.array(True), "pred[]", "true"),
        (np.arange(6, dtype=np.int8).reshape(2, 3).T[::2], "s8[2,2]", "{{0,3},{2,5}}"),
        (np.array([1.5, -2], ">f4"), "f32[2]", "{1.5,-2}"),
        (np.array([1 + 2j, 3, 4], ">c8")[::2], "c64[2]", "{(1, 2),(4, 0.0)}"),
        (np.array([1 + 2j, 3, 4], "c8")[::-2], "c64[2]", "{(4, 0.0),(1, 2)}"),
        (np.broadcast_to(np.float16(2), (2,)), "f16[2]", "{2,2}"),
        (np.zeros((2, 0, 3), np.float32), "f32[2,0,3]", "{{},{}}"),
        (np.zeros((0, 2), np.uint8), "u8[0,2]", "{}"),
        (np.uint32([0x7F800001]).view(np.float32), "f32[1]", "{nan(0x1)}"),
        (np.uint64(2**64 - 1), "u64[]", "18446744073709551615"),
        ([np.int8([1, 2]), [np.int8(3), 4]], "s8[2,2]", "{{1,2},{3,4}}"),
        ([True, 2, 0.5], "f32[3]", "{1,2,0.5}"),
        ([], "f32[0]", "{}"),
    ],
)
def test_a_value_gives_its_own_shape(value, shape, text):
    module = build_module(lambda b: b.constant(value))
    root = loads(dumps(module), strict=True).entry.root
    assert (root.shape.without_layout, root.literal) == (shape, text)


def test_a_jax_array_is_an_array_but_a_tracer_is_not():
    b = Builder(Computation("c"))
    assert b.constant(jax.numpy.arange(2, dtype="bfloat16")).literal == "{0.0,1}"
    with pytest.raises(EditError, match="has no value"):
        jax.eval_shape(b.constant, 1.0)


@pytest.mark.parametrize(
    ("shape", "value", "text"),
    [
        ("f32[2]", np.ones(2), "{1.0,1.0}"),
        ("s32[2]", np.ones(2), "{1,1}"),
        ("f32[3]", 2, "{2,2,2}"),
        ("f32[]", 10**30, "1e+30"),
        ("f32[2]", ["nan(0x1)", -math.inf], "{nan(0x1),-inf}"),
        ("(s32[], (f32[1]))", (1, [[2]]), "(1, ({2}))"),
        ("f32[9]", "{...}", "{...}"),
        ("(f32[9])", "{...}", "{...}"),
        ("f32[]", " 1 // one\n", "1"),
        ("f32[2]", "{1, // one)\n 2 /* // */}", "{1, \n 2 /* // */}"),
    ],
)
def test_a_value_takes_the_shape_that_is_given(shape, value, text):
    assert literal(shape, value) == text


@pytest.mark.parametrize(
    ("shape", "value", "message"),
    [
        ("s32[]", 0.5, "s32 cannot hold 0.5"),
        ("s32[]", math.nan, "s32 cannot hold nan"),
        ("u8[1]", np.array([-1]), "u8 cannot hold -1"),
        ("u64[1]", np.array([-1]), "u64 cannot hold -1"),
        ("u64[2]", -1, "u64 cannot hold -1"),
        ("f32[]", np.ones(1), "its dimensions are"),
        ("f16[]", 65520, "f16 cannot hold"),
        pytest.param("f64[]", 10**5000, "an integer of", id="huge"),
        ("f32[1]", np.array([1j]), "complex number"),
        ("f32[2,3]", np.ones((3, 2)), "its dimensions are"),
        ("f32[2,2]", [[1, 2], [3]], "rows differ"),
        ("f32[1]", [None], "not a number"),
        ("f32[1]", np.array(["1"]), "no element type"),
        ("f32[1]", np.ma.array([1.0], mask=[True]), "masked"),
        ("(f32[])", 1, "needs a tuple"),
        ("f32[100000,100000]", 1, "broadcast a scalar"),
        ("token[]", 1, "cannot have the shape"),
        ("f32[]", "1), sharding=(", "expected nothing more"),
        ("f32[2]", ["1,2", 3], "expected nothing more"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(shape, value, message):
    with pytest.raises(EditError, match=message):
        literal(shape, value)


@pytest.mark.parametrize(
    ("shape", "value", "text"),
    [
        ("u64[]", -1, "-1"),
        ("u64[2]", [1, -1], "{1,-1}"),
        ("s64[]", 2**63, "9223372036854775808"),
        ("pred[]", 2, "2"),
        ("pred[]", np.int64(3), "3"),
        ("f4e2m1fn[]", 100, "100"),
        ("f4e2m1fn[]", math.nan, "nan"),
        ("f8e4m3fn[]", math.inf, "inf"),
    ],
)
def test_only_add_takes_a_number_that_xla_wraps_or_saturates(shape, value, text):
    assert literal(shape, value) == text
    with pytest.raises(EditError, match=f"{shape.partition('[')[0]} cannot hold"):
        Builder(Computation("c")).constant(value, shape)
