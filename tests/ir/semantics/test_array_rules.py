"""The rules of the array opcodes.

A case writes each operand as its shape, and each callee as its signature: `<f32[] f32[]:f32[]>`.
"""

import random
import re

import pytest
from support.attribute_values import damaged

import hloscope
from hloscope.errors import HloError, ParseError
from hloscope.ir.semantics.inference import infer
from hloscope.ir.semantics.problems import Level, problems

SUM = "<f32[] f32[]:f32[]>"
LESS = "<f32[] f32[]:pred[]>"
PAIRS = "<f32[] s32[] f32[] s32[]:(f32[],s32[])>"
GATHER = (
    "f32[5,3] gather(f32[4,6], s32[5,1]), offset_dims={1}, collapsed_slice_dims={0}, "
    "start_index_map={0}, index_vector_dim=1, slice_sizes={1,3}"
)
BATCHED_GATHER = (
    "f32[4] gather(f32[4,6], s32[4]), offset_dims={}, collapsed_slice_dims={1}, "
    "start_index_map={1}, operand_batching_dims={0}, start_indices_batching_dims={0}, "
    "index_vector_dim=1, slice_sizes={1,1}"
)
SCATTER = (
    "f32[4,6] scatter(f32[4,6], s32[5,1], f32[5,3]), update_window_dims={1}, "
    f"inserted_window_dims={{0}}, scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, "
    f"to_apply={SUM}"
)
DOT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
RAGGED = (
    "f32[8,7] ragged-dot(f32[8,3], f32[2,3,7], s32[2]), lhs_contracting_dims={1}, "
    "rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0}"
)
SCALED = f"f32[4,2] scaled-dot(f8e4m3fn[4,64], bf16[64,2], f8e8m0fnu[4,2], bf16[]), {DOT}"
CONVOLUTION = (
    "f32[2,7,8] convolution(f32[2,9,6], f32[3,3,8]), window={size=3}, dim_labels=b0f_0io->b0f, "
    "feature_group_count=2"
)
WINDOW = f"f32[3] reduce-window(f32[6], f32[]), window={{size=2 stride=2 pad=0_0}}, to_apply={SUM}"
SELECT_AND_SCATTER = (
    "f32[6] select-and-scatter(f32[6], f32[3], f32[]), window={size=2 stride=2}, "
    f"select={LESS}, scatter={SUM}"
)
SCAN = (
    "(f32[4,2], s32[]) scan(f32[4,6], s32[]), dimensions={0}, num_carries=1, "
    "to_apply=<f32[6] s32[]:(f32[2],s32[])>"
)
SOLVE = "f32[3,5] triangular-solve(f32[3,3], f32[3,5]), left_side=true, transpose_a=NO_TRANSPOSE"
NORM = "epsilon=0.1, feature_index=1"

# A valid instruction; a part of it, and what to put there to break it; what the problem says.
CASES = [
    ("f16[4] add(f32[4], bf16[4])", "bf16", "s32", "operand 1, like operand 0, must be f32[4]"),
    ("f32[4] add(f32[<=4], f32[4])", ", f32[4]", ", f32[]", "do not match: f32[<=4] and f32[]"),
    ("c64[4] add(c64[4], c64[4])", "c64[4] add", "c128[4] add", "inferred shape is c64[4]"),
    ("s8[] subtract(s8[], s8[])", "s8", "pred", "have integer, floating-point or complex"),
    ("c64[] sine(c64[])", "c64", "s32", "floating-point or complex"),
    ("f32[] floor(f32[])", "f32", "c64", "must have floating-point elements"),
    ("pred[] xor(pred[], pred[])", "pred", "f32", "pred or integer"),
    ("u8[] popcnt(u8[])", "u8", "pred", "must have integer elements"),
    ("s8[] abs(s8[])", "s8", "u8", "signed integer"),
    ("f32[] negate(f32[])", "(f32[])", "((f32[]))", "(f32[]) is not an array"),
    ("pred[] is-finite(f16[])", "f16", "s16", "floating-point"),
    ("c128[] complex(f64[], f64[])", "(f64", "(f32", "imaginary part must be f32[]"),
    ("pred[] compare(f32[], f32[]), direction=LT, type=TOTALORDER", "f32", "u8", "type=UNSIGNED"),
    ("f32[4] select(pred[], f32[4], f16[4])", "pred", "s8", "its predicate must have pred"),
    ("f32[4] select(pred[4], f32[4], f16[4])", "f16[4]", "f32[]", "do not match"),
    ("s8[4] clamp(s8[], s8[4], s8[4])", "s8[]", "u8[]", "its minimum must be s8[], not u8[]"),
    ("s8[4] clamp(s8[], s8[4], s8[])", ", s8[])", ", s8[1])", "do not match"),
    ("s8[4] convert(f32[4])", "s8[4]", "s8[2,2]", "inferred shape is s8[4]"),
    ("u8[3,4] bitcast-convert(f32[3])", "3,4", "3", "inferred shape is u8[3,4]"),
    ("f32[3] bitcast-convert(u16[3,2])", "3,2", "3,4", "needs a last dimension of 2"),
    ("u8[3] bitcast-convert(pred[3])", "u8", "c64", "cannot be read as c64"),
    ("s8[4] stochastic-convert(f16[4], u16[4])", "u16", "u32", "random bits must be u16[4]"),
    ("f32[] reduce-precision(f32[]), exponent_bits=1, mantissa_bits=0", "=1", "=0", "at least 1"),
    ("f16[2,3] broadcast(f32[3]), dimensions={1}", "{1}", "{0}", "of f16[2,3] must be 3"),
    ("f32[2,3] broadcast(f32[3]), dimensions={1}", "{1}", "{2}", "has no dimension 2"),
    ("f32[2] broadcast(f32[]), dimensions={}", "f32[2]", "s32[2]", "its result must be f32[2]"),
    ("f16[6] reshape(f32[2,3])", "[6]", "[5]", "has 6 elements, but f16[5] has 5"),
    ("f32[6] reshape(f32[2,3])", "f32[6]", "s32[6]", "inferred shape is f32[6]"),
    ("f32[<=6] dynamic-reshape(f32[2,3], s32[])", ", s32[]", "", "needs 1 size"),
    ("f32[<=6] dynamic-reshape(f32[2,3], s32[])", "s32", "s64", "each size must be s32[]"),
    ("c64[2] iota(), iota_dimension=0", "c64", "pred", "its result must have"),
    ("s32[2] iota(), iota_dimension=0", "=0", "=1", "has no dimension 1"),
    ("f32[5] concatenate(f32[2], f16[3]), dimensions={0}", "f16", "s16", "must be f32[3]"),
    ("s8[2,1] concatenate(s8[1,1], s8[1,1]), dimensions={0}", "1])", "2])", "[1] and [2]"),
    ("f32[0] pad(f32[2], f16[]), padding=-1_-1", "f16[]", "f32[1]", "padding value must be f32[]"),
    ("f32[<=0] pad(f32[<=2], f32[]), padding=-1_-1", "_-1", "_-2", "more than all of 2"),
    ("s32[] get-dimension-size(s8[2147483647]), dimensions={0}", "47", "48", "fit in an s32"),
    ("s8[<=4] set-dimension-size(s8[4], s32[]), dimensions={0}", "s32", "u32", "must be s32[]"),
    ("s32[] get-dimension-size(s8[4]), dimensions={0}", "s32", "s64", "its result must be s32[]"),
    ("f32[2] slice(f32[6]), slice={[1:6:3]}", ":6", ":7", "[1:7] is not a range"),
    ("f32[2] slice(f32[6]), slice={[1:6:3]}", ":3", ":0", "must be positive"),
    ("f32[2] dynamic-slice(f32[6], u8[]), dynamic_slice_sizes={2}", "{2}", "{7}", "must fit in"),
    ("f32[2] dynamic-slice(f32[6], u8[1]), dynamic_slice_sizes={2}", "[1]", "[2]", "be u8[1]"),
    ("f32[2] dynamic-slice(f32[6], u8[]), dynamic_slice_sizes={2}", "u8", "f16", "integer"),
    ("s8[2,2] dynamic-update-slice(s8[2,2], s8[1,2], u8[], u8[])", "u8[])", "s8[])", "be u8[]"),
    ("f32[4] dynamic-update-slice(f32[4], f16[2], u8[])", "[2]", "[5]", "its update must fit"),
    ("f32[4] dynamic-update-slice(f32[4], f16[2], u8[])", "f32[4] ", "f16[4] ", "is f32[4]"),
    (GATHER, "s32", "f32", "its indices must have integer"),
    (GATHER, "[5,1]", "[5,2]", "start_index_map must list 2 dimensions"),
    (GATHER, "map={0}", "map={2}", "in start_index_map, f32[4,6] has no dimension 2"),
    (GATHER, "dim=1", "dim=3", "index_vector_dim must be from 0 to 2"),
    (GATHER, "{1,3}", "{2,3}", "slice size must be 1, not 2"),
    (GATHER, "{1,3}", "{1,7}", "slice_sizes must fit in f32[4,6]"),
    (GATHER, "offset_dims={1}", "offset_dims={}", "offset_dims must list 1 dimension"),
    (BATCHED_GATHER, "indices_batching_dims={0}", "indices_batching_dims={}", "same length"),
    (SCATTER, "f32[5,3]", "f32[4,3]", "must be [5] like its indices, not [4]"),
    (SCATTER, "f32[5,3]", "f32[5,7]", "must fit in [6], but is [7]"),
    (SCATTER, "f32[5,3]", "s32[5,3]", "parameter 1 of its reducer must be s32[]"),
    (SCATTER, "inserted_window_dims={0}", "inserted_window_dims={1,0}", "must be sorted"),
    (SCATTER, "inserted_window_dims={0}", "inserted_window_dims={}", "must list 2 dimensions"),
    (f"s32[2,4] dot(s8[2,3], u8[3,4]), {DOT}", "[3,4]", "[5,4]", "contracting dimensions"),
    (RAGGED, "s32[2]", "s32[3]", "of size 3 like its group sizes"),
    (RAGGED, "s32[2]", "s32[8,2]", "group sizes must be a vector"),
    (RAGGED, "ragged_dims={0}", "ragged_dims={1}", "takes no rhs_group_dims"),
    (SCALED, "fnu[4,2]", "fnu[4,3]", "must divide those of f8e4m3fn[4,64]"),
    (SCALED, "bf16[])", "f32[])", "its scale f32[]"),
    (CONVOLUTION, "count=2", "count=1", "its input has 6 features"),
    (CONVOLUTION, "count=2", "count=2, batch_group_count=2", "only one can be above 1"),
    (CONVOLUTION, "8]", "7]", "7 output features do not divide into 2 groups"),
    (CONVOLUTION, "size=3", "size=2", "must be [3] like its kernel, not [2]"),
    (CONVOLUTION, "3,8]", "3,<=8]", "cannot be dynamic"),
    (CONVOLUTION, "->b0f", "->b0?f", "cannot have a '?'"),
    ("s8[4] map(f32[], f32[4]), to_apply=<f32[] f16[]:s8[]>", "f16", "s8", "parameter 1"),
    ("s8[4] map(f32[4]), to_apply=<f32[]:s8[]>", "s8[]", "s8[4]", "must return a scalar"),
    (f"f32[] reduce(f16[4], f32[]), dimensions={{0}}, to_apply={SUM}", ":f32", ":f16", "result 0"),
    (f"f32[] reduce(f32[4], f32[]), dimensions={{0}}, to_apply={SUM}", "[])", "[1])", "initial"),
    (
        f"(f32[], s32[]) reduce(f32[4], s32[4], f32[], s32[]), dimensions={{0}}, to_apply={PAIRS}",
        "s32[4]",
        "s32[5]",
        "the dimensions of its inputs do not match",
    ),
    (WINDOW, ":f32[]", ":(f32[],f32[])", "must return 1 scalar"),
    (WINDOW, "0_0", "-3_-4", "removes more than all of 6"),
    (WINDOW, "f32[3]", "s32[3]", "inferred shape is f32[3]"),
    (SELECT_AND_SCATTER, "f32[3]", "f32[2]", "must be f32[3], not f32[2]"),
    (SELECT_AND_SCATTER, "pred", "f32", "the result of its select must be pred[]"),
    (f"f32[4] sort(f32[4]), dimensions={{0}}, to_apply={LESS}", "{0}", "{1}", "no dimension 1"),
    (f"f16[4] sort(f16[4]), dimensions={{0}}, to_apply={LESS}", "f16", "s16", "its comparator"),
    ("(f32[2], s32[2]) topk(f32[4]), k=2", "s32", "u32", "inferred shape is (f32[2], s32[2])"),
    (SCAN, "<f32[6]", "<f16[6]", "parameter 0 of its computation must be f32[6]"),
    (SCAN, "f32[4,2]", "f32[5,2]", "of one size in dimension 0"),
    (SCAN, "s32[])>", "u32[])>", "result 1 of its computation must be s32[]"),
    ("c64[4] fft(f32[6]), fft_type=RFFT, fft_length={6}", "{6}", "{7}", "end in [7], not [6]"),
    ("f32[7] fft(c64[4]), fft_type=IRFFT, fft_length={7}", "[4]", "[5]", "end in [4], not [5]"),
    ("f32[2,3,3] cholesky(f32[2,3,3])", "3,3", "3,4", "not a square matrix"),
    (SOLVE, "true", "false", "operand 1 must be f32[3,3]"),
    (SOLVE, ", transpose_a=NO_TRANSPOSE", "", "needs transpose_a"),
    (
        f"(f32[2,3], f32[3], f32[3]) batch-norm-training(f32[2,3], f16[3], f32[3]), {NORM}",
        "f16[3]",
        "f16[2]",
        "operand 1 must be f32[3]",
    ),
    (
        f"f32[2,3] batch-norm-inference(f32[2,3], f32[3], f32[3], f32[3], f16[3]), {NORM}",
        "f16",
        "s16",
        "its variance must be f32[3]",
    ),
    (
        "(f32[2,3], f32[3], f32[3]) "
        f"batch-norm-grad(f32[2,3], f32[3], f32[3], f32[3], f16[2,3]), {NORM}",
        "f16[2,3]",
        "f16[3]",
        "the gradient of its output must be f32[2,3]",
    ),
    ("s8[4] rng(s8[], s8[]), distribution=rng_uniform", "uniform", "normal", "floating-point"),
    ("f16[4] rng(f32[], f32[]), distribution=rng_normal", ", f32", ", f16", "must be f32[]"),
    (
        "(u64[2], u32[8]) rng-bit-generator(u64[2]), algorithm=rng_default",
        "(u64[2],",
        "(u64[3],",
        "its new state must be u64[2]",
    ),
    ("u64[2] rng-get-and-update-state(), delta=1", "[2]", "[3]", "inferred shape is u64[2]"),
]


def text_of(case):
    """Return a module whose root is `case`."""
    callees, parameters = [], []

    def callee(match):
        name = f"callee{len(callees)}"
        lines = [f"p{n} = {shape} parameter({n})" for n, shape in enumerate(match[1].split())]
        lines.append(f'ROOT r = {match[2]} custom-call(), custom_call_target="any"')
        callees.append("\n".join([f"{name} {{", *lines, "}"]))
        return name

    case = re.sub(r"(?<==)<(.*?):(.*?)>", callee, case)
    start, operands, end = re.fullmatch(r"(.*?[\w-]\()(.*)(\).*)", case).groups()
    for number, shape in enumerate(filter(None, operands.split(", "))):
        parameters.append(f"a{number} = {shape} parameter({number})")
    names = ", ".join(line.split()[0] for line in parameters)
    root = f"ROOT result = {start}{names}{end}"
    return "\n".join(["HloModule case", *callees, "ENTRY main {", *parameters, root, "}"])


def root_of(case):
    return hloscope.loads(text_of(case)).entry.root


@pytest.mark.parametrize(("valid", "part", "damage", "cause"), CASES)
def test_accepts_and_refuses(valid, part, damage, cause):
    hloscope.verify(hloscope.loads(text_of(valid)), semantics=True)
    [problem] = problems(root_of(valid.replace(part, damage)), Level.ALL)
    assert cause in problem.message


@pytest.mark.parametrize(
    ("case", "inferred"),
    [
        ("token[] slice(f32[<=6,<=4]), slice={[1:6:2], [2:3]}", "f32[<=3,1]{1,0}"),
        (
            "token[] dynamic-slice(f32[<=6,<=4], s32[2]), dynamic_slice_sizes={6,3}",
            "f32[<=6,3]{1,0}",
        ),
        ("token[] dynamic-update-slice(f32[6,4]{0,1}, f32[<=6,<=2], s32[2])", "f32[<=6,4]{0,1}"),
        (f"token[] dot(bf16[<=2,3], f32[3,4]), {DOT}", "f32[<=2,4]{1,0}"),
        (f"s32[] dot(s8[2,3], s8[3,4]), {DOT}", "s32[2,4]{1,0}"),
        (
            "token[] convolution(f16[2,9,3], f16[<=3,3,8]), window={size=3}, "
            "dim_labels=b0f_0io->bf0",
            "f16[2,8,<=7]{2,1,0}",
        ),
        ("s8[] convert(s4[<=4,2]{0,1:E(4)})", "s8[<=4,2]{0,1}"),
        ("u16[] bitcast-convert(f32[<=4])", "u16[<=4,2]{1,0}"),
        ("f32[2,3] broadcast(f32[<=3]), dimensions={1}", "f32[2,<=3]{1,0}"),
        ("f32[1,12] reshape(f32[<=4,3])", "f32[1,<=12]{1,0}"),
        ("f32[2,2,3] reshape(f32[<=4,3]), inferred_dimension=1", "f32[2,<=2,3]{2,1,0}"),
        (f"token[] map(f32[], f32[4]), to_apply={LESS}", "pred[4]{0}"),
    ],
)
def test_infers_what_the_declared_shape_leaves_open(case, inferred):
    assert str(infer(root_of(case))) == inferred


@pytest.mark.parametrize("case", ["convert(f32[4])", "reshape(f32[4])", "broadcast(f32[])"])
def test_asks_for_a_shape_that_the_operands_do_not_give(case):
    with pytest.raises(HloError, match="needs an array shape"):
        infer(root_of(f"token[] {case}"))


@pytest.mark.parametrize(
    "case",
    [
        "slice(f32[4]), slice={[0:2]}",
        "dynamic-slice(f32[4], s32[]), dynamic_slice_sizes={2}",
        "dynamic-update-slice(f32[4], f32[2], s32[])",
        "reduce-precision(f32[4]), exponent_bits=5, mantissa_bits=2",
        "rng-get-and-update-state(), delta=1",
    ],
)
def test_the_text_needs_the_shapes_that_xlas_parser_needs(case):
    with pytest.raises(ParseError, match="without a shape"):
        root_of(case)


def test_a_reader_does_not_verify_an_instruction_written_without_a_shape():
    assert root_of("add(f32[4], s32[4])").shape.without_layout == "f32[4]"


@pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")
@pytest.mark.parametrize(
    "case",
    [
        "f32[4] add(f32[4], s32[2]), newer_attribute=1",
        "f32[4,6] gather(f32[4,6], s32[4,6]), offset_dims={}, collapsed_slice_dims={0}, "
        "start_index_map={1}, operand_batching_dims={0}, start_indices_batching_dims={0}, "
        "index_vector_dim=2, slice_sizes={1,1}",
        CONVOLUTION.replace("->b0f", "->b0f?"),
        "f32[2] slice(f32[4]), slice={[0:2;newer]}",
        CONVOLUTION.replace("feature_group_count=2", "sparsity_config={rhs={sparsity=1x2}}"),
        CONVOLUTION.replace("feature_group_count=2", "convolution_kind=dgrad"),
        CONVOLUTION.replace("f32[3,3,8]", "(f32[3,3,8],s8[3,3,8])"),
    ],
)
def test_what_xla_overlooks_or_may_have_learnt_is_not_called_invalid(case):
    assert not problems(root_of(case), Level.ALL)


@pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")
def test_no_operand_or_attribute_makes_a_rule_raise():
    chance = random.Random(0)
    odd = ["token[]", "()", "(f32[],s32[])", "f32[]", "s32[0]", "pred[1,1,1]", "f32[?]", "b(s8[2])"]

    def swapped(match):
        return chance.choice(odd) if chance.random() < 0.3 else match[0]

    refused = 0
    for valid, *_ in CASES * 12:
        text = text_of(re.sub(r"\w+\[[\d,<=]*\]", swapped, valid))
        head, root = text.split("ROOT result")
        try:
            root = damaged(root, chance) if chance.random() < 0.3 else root
            module = hloscope.loads(f"{head}ROOT result{root}")
        except ParseError:
            continue
        refused += bool(problems(module.entry.root, Level.ALL))
    assert refused > len(CASES)
