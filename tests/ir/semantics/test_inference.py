import random

import pytest
from support.attribute_values import damaged

from hloscope.errors import ParseError
from hloscope.formats.text.parser import parse_module
from hloscope.ir.semantics.problems import Level, problems

MODULE = """HloModule inferred
sum {
  x = f32[] parameter(0)
  y = f32[] parameter(1)
  ROOT z = f32[] add(x, y)
}
less {
  x = f32[] parameter(0)
  y = f32[] parameter(1)
  ROOT z = pred[] compare(x, y), direction=LT
}
step {
  row = f32[6] parameter(0)
  carry = f32[] parameter(1)
  ROOT both = (f32[6], f32[]) tuple(row, carry)
}
again {
  state = f32[4,6] parameter(0)
  ROOT no = pred[] constant(false)
}
same {
  ROOT state = f32[4,6] parameter(0)
}
ENTRY main {
  a = f32[4,6] parameter(0)
  column = f32[4,6]{0,1} parameter(1)
  half = bf16[4,6] parameter(2)
  s = f32[] parameter(3)
  v = f32[6] parameter(4)
  i = s32[5,1] parameter(5)
  n = s32[] parameter(6)
  c = c64[4,6] parameter(7)
  image = f32[2,9,3] parameter(8)
  kernel = f32[3,3,7] parameter(9)
  bounded = f32[<=4,6] parameter(10)
  pair = (f32[], s32[2]) parameter(11)
  mask = pred[4,6] parameter(12)
  groups = s32[3] parameter(13)
  u = f32[5,6] parameter(14)
  tokens = f32[8,3] parameter(15)
  small = bf16[] parameter(16)
  ROOT result = %s
}
"""

INFERRED = [
    ("negate(column)", "f32[4,6]{0,1}"),
    ("add(half, a)", "f32[4,6]{1,0}"),
    ("add(bounded, bounded)", "f32[<=4,6]{1,0}"),
    ("compare(column, a), direction=LT", "pred[4,6]{0,1}"),
    ("abs(c)", "f32[4,6]{1,0}"),
    ("complex(a, a)", "c64[4,6]{1,0}"),
    ("select(mask, column, a)", "f32[4,6]{1,0}"),
    ("add(s, column)", "f32[4,6]{1,0}"),
    ("clamp(a, column, a)", "f32[4,6]{0,1}"),
    ("fma(column, a, a)", "f32[4,6]{0,1}"),
    ("exp2(a), result_accuracy={mode=highest}", "f32[4,6]{1,0}"),
    ("log2(v)", "f32[6]{0}"),
    ("copy(pair)", "(f32[], s32[2]{0})"),
    ("tuple(s, v)", "(f32[], f32[6]{0})"),
    ("get-tuple-element(pair), index=1", "s32[2]{0}"),
    ("call(s, s), to_apply=less", "pred[]"),
    ("map(a, a), dimensions={0,1}, to_apply=less", "pred[4,6]{1,0}"),
    ("while(column), condition=again, body=same", "f32[4,6]{0,1}"),
    ("reduce-window(v, small), window={size=2}, to_apply=sum", "bf16[5]{0}"),
    ("replica-id()", "u32[]"),
    ("after-all()", "token[]"),
    ("broadcast(v), dimensions={2,3}", "f32[2,3,6]{2,1,0}"),
    ("transpose(image), dimensions={2,0,1}", "f32[3,2,9]{0,2,1}"),
    ("reverse(column), dimensions={0}", "f32[4,6]{0,1}"),
    ("concatenate(a, u), dimensions={0}", "f32[9,6]{1,0}"),
    ("pad(a, s), padding=1_2x0_-1_1", "f32[7,10]{1,0}"),
    ("reduce(bounded, s), dimensions={1}, to_apply=sum", "f32[<=4]{0}"),
    (
        "reduce-window(a, s), window={size=2x3 stride=2x2 pad=0_0x1_1}, to_apply=sum",
        "f32[2,3]{1,0}",
    ),
    (
        "convolution(image, kernel), window={size=3 rhs_dilate=2}, dim_labels=b0f_0io->bf0",
        "f32[2,7,5]{2,1,0}",
    ),
    ("dot(a, u), lhs_contracting_dims={1}, rhs_contracting_dims={1}", "f32[4,5]{1,0}"),
    ("dot-general(a, u), lhs_contracting_dims={1}, rhs_contracting_dims={1}", "f32[4,5]{1,0}"),
    (
        "ragged-dot(tokens, kernel, groups), lhs_contracting_dims={1}, rhs_contracting_dims={1}, "
        "lhs_ragged_dims={0}, rhs_group_dims={0}",
        "f32[8,7]{1,0}",
    ),
    (
        "gather(a, i), offset_dims={0}, collapsed_slice_dims={0}, start_index_map={0}, "
        "index_vector_dim=1, slice_sizes={1,3}",
        "f32[3,5]{1,0}",
    ),
    (
        "scatter(a, i, u), update_window_dims={1}, inserted_window_dims={0}, "
        "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum",
        "f32[4,6]{1,0}",
    ),
    ("sort(v), dimensions={0}, to_apply=less", "f32[6]{0}"),
    ("topk(a), k=2", "(f32[4,2]{1,0}, s32[4,2]{1,0})"),
    ("fft(a), fft_type=RFFT, fft_length={6}", "c64[4,4]{1,0}"),
    ("fft(c), fft_type=IRFFT, fft_length={10}", "f32[4,10]{1,0}"),
    ("get-dimension-size(a), dimensions={1}", "s32[]"),
    ("set-dimension-size(a, n), dimensions={1}", "f32[4,<=6]{1,0}"),
    (
        "batch-norm-training(a, v, v), epsilon=0.1, feature_index=1",
        "(f32[4,6]{1,0}, f32[6]{0}, f32[6]{0})",
    ),
    ("scan(a, s), dimensions={0}, num_carries=1, to_apply=step", "(f32[4,6]{1,0}, f32[])"),
]


@pytest.mark.parametrize(("operation", "shape"), INFERRED)
def test_infers(operation, shape):
    root = parse_module(MODULE % operation, strict=True).entry.root
    assert str(root.shape) == shape
    assert not problems(root, Level.RESULT)


def test_a_reducer_that_returns_a_tuple_of_one_gives_a_tuple():
    text = MODULE.replace("z = f32[] add(x, y)", "z = (f32[]) tuple(x)")
    root = parse_module(text % "reduce-window(v, s), window={size=2}, to_apply=sum").entry.root
    assert root.shape.without_layout == "(f32[5])"


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        ("reshape(a)", "cannot be inferred"),
        ("convert(a)", "written before the opcode"),
        ("add(a, u)", "do not match"),
        ("negate(pair)", "not an array"),
        ("transpose(a), dimensions={0,0}", "not distinct"),
        ("transpose(a)", "dimensions"),
        ("get-tuple-element(pair), index=2", "no index"),
        ("reduce-window(v, s), window={size=1 stride=0}, to_apply=sum", "positive"),
        ("topk(a), k=7", "7 elements"),
    ],
)
def test_says_why_it_cannot(operation, cause):
    with pytest.raises(ParseError, match=cause):
        parse_module(MODULE % operation)


@pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")
def test_damage_gives_a_module_or_a_parse_error():
    chance = random.Random(0)
    refused = 0
    for operation, _ in INFERRED * 10:
        try:
            parse_module(MODULE % damaged(operation, chance))
        except ParseError:
            refused += 1
    assert refused > len(INFERRED)


@pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")
def test_no_damage_makes_a_rule_raise():
    chance = random.Random(1)
    found = 0
    for operation, shape in INFERRED * 20:
        try:
            module = parse_module(MODULE % f"{shape} {damaged(operation, chance)}")
        except ParseError:
            continue
        found += bool(problems(module.entry.root, Level.ALL))
    assert found
