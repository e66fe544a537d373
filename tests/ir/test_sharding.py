import itertools
import pickle

import pytest

import hloscope
from hloscope.errors import HloError
from hloscope.ir.syntax.attribute_table import decode
from hloscope.ir.syntax.scanner import TextError
from hloscope.ir.syntax.shape_reader import parse_shape


def sharding(text):
    return decode("sharding", text)


# Each row is one placement, written in several ways.
CLASSES = [
    [
        "{replicated}",
        '{replicated metadata={{op_name="a"}, {op_name="b"}}}',
        "{devices=[1,4]<=[4] last_tile_dim_replicate}",
        "{mesh['a'=2], [{}, {}]}",
        "{mesh[], replicated}",
    ],
    ["{manual}", "{devices=[1,2]0,1 last_tile_dims={manual}}", "{mesh['a'=2], manual}"],
    ["{unknown}"],
    ["{unknown shard_as 1}"],
    ["{unknown shard_like 1}"],
    ["{unreduced}", "{mesh['a'=2], unreduced}"],
    [
        "{mesh['a'=2], unreduced=max}",
        '{unreduced metadata={op_type="sdy::reduction_op" op_name="MAX"}}',
    ],
    ["{maximal device=0}"],
    ["{maximal device=3}", "{maximal_mesh[device_id=3]}", "{single_device[device_id=3]}"],
    ["{devices=[2,2]<=[4]}", "{devices=[2,2]0,1,2,3}", "{mesh['a'=2,'b'=2], [{'a'}, {'b'}]}"],
    [
        "{devices=[2,2]<=[2,2]T(1,0)}",
        "{devices=[2,2,1]0,2,1,3 last_tile_dim_replicate}",
        "{mesh['a'=4], [{'a':(2)2}, {'a':(1)2}]}",
    ],
    [
        "{devices=[2,2]<=[4] last_tile_dim_replicate}",
        "{devices=[2,2]1,0,3,2 last_tile_dims={replicated}}",
        "{mesh['a'=2,'b'=2], [{'a'}]}",
        "{mesh['x'=2,'y'=2], [{'x'}], replicated={'y'}}",
    ],
    [
        "{devices=[1,2,2]<=[4] last_tile_dims={replicated, manual}}",
        "{devices=[1,2,2]0,2,1,3 last_tile_dims={manual, replicated}}",
        "{mesh['a'=2,'b'=2], [{}], manual={'b'}}",
    ],
    ["{}"],
    ["{{replicated}, {maximal device=0}}", "{{mesh[], replicated},{maximal_mesh[device_id=0]}}"],
]


def test_equal_exactly_within_a_class():
    members = [(number, sharding(text)) for number, row in enumerate(CLASSES) for text in row]
    for (first_class, first), (second_class, second) in itertools.product(members, repeat=2):
        assert (first == second) == (first_class == second_class), (first, second)
    assert len({member for _, member in members}) == len(CLASSES)


@pytest.mark.parametrize("text", [text for row in CLASSES for text in row])
def test_survives_printing_and_pickling(text):
    value = sharding(text)
    assert sharding(str(value)) == value
    assert pickle.loads(pickle.dumps(value)) == value


def test_accessors():
    value = sharding(
        '{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate metadata={op_name="a"}}'
    )
    assert (value.kind, value.tile_dimensions) == ("tiled", (2, 1))
    assert (value.subgroups, value.devices) == ((("replicated", 2),), (0, 2, 1, 3))
    assert str(value) == "{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate}"
    assert value.mesh_axes is None
    assert sharding("{mesh['a'=2,'b'=2], [{}, {'b','a'}]}").mesh_axes == ((), ("b", "a"))


def test_meshes_are_compared_axis_by_axis():
    assert sharding("{mesh['a'=2], [{'a', ?}]}") != sharding("{mesh['a'=2], [{'a'}]}")


def test_tuples():
    manual = sharding("{manual}")
    spread = manual.spread_over(parse_shape("(f32[], (), (s32[], s32[]))"))
    assert spread.elements == (manual,) * 4
    assert spread.single == manual
    assert sharding("{{manual}, {replicated}}").single is None
    assert manual.spread_over(parse_shape("f32[]")) is manual


def test_a_vast_sharding_is_not_listed():
    text = "{devices=[1000000,1000000]<=[1000000,1000000]T(1,0) last_tile_dim_replicate}"
    assert len({sharding(text), sharding(text)}) == 1
    with pytest.raises(HloError, match="too many"):
        _ = sharding(text).devices


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{maximal}", "one device"),
        ("{replicated device=0}", "no devices"),
        ("{devices=[1]0}", "maximal device"),
        ("{devices=[2,2]0,1,2}", "expected 4 devices"),
        ("{devices=[2,2]<=[8]}", "expected 4 devices"),
        ("{devices=[0]<=[0]}", "positive"),
        ("{devices=[4]<=[2,2]}", "transpose"),
        ("{devices=[4]<=[2,2]T(0,0)}", "must order"),
        ("{devices=[2]0,1 last_tile_dims={manual, manual}}", "more last_tile_dims"),
        ("{replicated metadata={op_name=1}}", "expected"),
        ("{{{replicated}}}", "expected"),
        ("{mesh['data'=2], [{'date'}]}", "Did you mean data"),
        ("{mesh['a'=2,'a'=2], []}", "same name"),
        ("{mesh['a'=2], [{'a'}, {'a'}]}", "overlap"),
        ("{mesh['a'=8], [{'a':(1)2, 'a':(2)2}]}", "merged"),
        ("{mesh['a'=8], [{'a':(1)3}]}", "factor"),
        ("{mesh['a'=2,'b'=2], [], manual={'b','a'}}", "order"),
        ("{mesh['a'=2], device_ids=(1,1), []}", "once"),
    ],
)
def test_refuses(text, cause):
    with pytest.raises(TextError, match=cause):
        sharding(text)


def test_metadata_of_a_newer_xla_is_skipped_unless_reading_strictly():
    text = """ENTRY main {
        ROOT x = f32[8] parameter(0),
          sharding={devices=[2]0,1 metadata={op_name="hue=1" colour={shade="}"} source_line=3}}
    }"""
    assert hloscope.loads(text).entry.root.sharding == sharding("{devices=[2]0,1}")
    with pytest.raises(hloscope.ParseError, match="unknown field 'colour'"):
        hloscope.loads(text, strict=True)
