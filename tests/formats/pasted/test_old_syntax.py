import pytest

from hloscope.errors import ParseError
from hloscope.formats.loading import loads
from hloscope.formats.saving import dumps

FRAME = """\
HloModule cluster_1.v9:

%plus (a: f32[], b: f32[]) -> f32[] {{
  %a = f32[] parameter(0)
  ROOT %b = f32[] parameter(1)
}}

ENTRY %cluster_1.v9 {{
  %x = f32[4]{{0}} parameter(0)
  %i = s32[4]{{0}} parameter(1)
  ROOT %y = {}
}}
"""
X, INDICES = "f32[4]{0} %x", "s32[4]{0} %i"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"pred[4] equal-to({X}, {X})", "pred[4] compare(x, x), direction=EQ"),
        (f"pred[4] not-equal-to({X}, {X})", "pred[4] compare(x, x), direction=NE"),
        (f"pred[4] less-than({X}, {X})", "pred[4] compare(x, x), direction=LT"),
        (f"pred[4] less-than-or-equal-to({X}, {X})", "pred[4] compare(x, x), direction=LE"),
        (f"pred[4] greater-than-or-equal-to({X}, {X})", "pred[4] compare(x, x), direction=GE"),
        (
            'pred[4] greater-than(x, x), metadata={op_name="a less-than(b)"}',
            'pred[4] compare(x, x), direction=GT, metadata={op_name="a less-than(b)"}',
        ),
        ("f32[2,1]{1,0} constant(f32[2,1] { {1}, {2} })", "f32[2,1]{1,0} constant({ {1}, {2} })"),
        ("f32[9,9]{1,0} constant(f32[9,9] {...})", "f32[9,9]{1,0} constant({...})"),
        (
            "(f32[], f32[1,1]) constant((f32[], f32[1,1]) ( 1, f32[1,1] { {2} } ))",
            "(f32[], f32[1,1]) constant(( 1, { {2} } ))",
        ),
        (
            f'f32[4] cross-replica-sum({X}), replica_group_ids={{0,1,0,1}}, barrier="",'
            " to_apply=%plus",
            "f32[4] all-reduce(x), replica_groups={{0,2},{1,3}}, to_apply=%plus",
        ),
        (
            f"f32[4] all-reduce({X}), all_reduce_id=3, to_apply=%plus",
            "f32[4] all-reduce(x), channel_id=3, to_apply=%plus",
        ),
        ("token[] generate-token()", "token[] after-all()"),
        (
            f'f32[4] custom-call({X}), custom_call_target="t", opaque="o"',
            'f32[4] custom-call(x), custom_call_target="t", backend_config="o"',
        ),
        (
            f"f32[4] gather({X}, {INDICES}), output_window_dims={{}}, elided_window_dims={{0}},"
            " gather_dims_to_operand_dims={0}, index_vector_dim=1, window_bounds={1}",
            "f32[4] gather(x, i), offset_dims={}, collapsed_slice_dims={0},"
            " start_index_map={0}, index_vector_dim=1, slice_sizes={1}",
        ),
        (
            f"f32[4] copy({X}), sharding={{f32[2] devices=[2]0,1}}",
            "f32[4] copy(x), sharding={devices=[2]0,1}",
        ),
        ("s32[4]{0} iota()", "s32[4]{0} iota(), iota_dimension=0"),
    ],
)
def test_old_syntax_reads_as_the_new(old, new):
    assert dumps(loads(FRAME.format(old))) == dumps(loads(FRAME.format(new), strict=True))


def test_sorts_gain_a_comparator():
    module = loads(FRAME.format(f"(f32[4], s32[4]) sort({X}, {INDICES}), dimensions={{0}}"))
    (comparator,) = module.entry.root.called_computations
    assert [str(each.shape) for each in comparator.parameters] == [
        "f32[]",
        "f32[]",
        "s32[]",
        "s32[]",
    ]
    assert comparator.root.operands == tuple(comparator.parameters[:2])


def test_strict_refuses_it():
    with pytest.raises(ParseError, match="less-than"):
        loads(FRAME.format("pred[4] less-than(x, x)"), strict=True)
