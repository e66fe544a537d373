"""Shardy's attributes, as `domains` reads them."""

import json

import jax
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import hloscope
from hloscope.analysis.domains.shardy import Shardy

MESHES = """{mesh = #sdy.mesh<["a"=2, "b"=4]>, turned = #sdy.mesh<["a"=2], device_ids=[1, 0]>,
    one = #sdy.mesh<[], device_ids=[3]>}"""
MESH = "mesh['a'=2,'b'=4]"


def module(sharding, meshes=MESHES):
    return hloscope.loads(f"""HloModule m, frontend_attributes={{xla.sdy.meshes={meshes}}}
        ENTRY main {{
          ROOT x = f32[8,8] parameter(0),
            frontend_attributes={{xla.sdy.sharding={json.dumps(sharding)}}}
        }}""")


def stated(loaded):
    return str(Shardy(loaded).sharding_of(loaded.entry.root))


@pytest.mark.parametrize(
    ("shardy", "xla"),
    [
        ('<@mesh, [{"b", "a"}, {}]>', f"{{{MESH}, [{{'b', 'a'}}, {{}}]}}"),
        ('<@mesh, [{"b":(1)2, ?}p1, {?}]>', f"{{{MESH}, [{{'b':(1)2, ?}}, {{?}}]}}"),
        ('<@mesh, [{}, {}], unreduced={"b"}>', f"{{{MESH}, [{{}}, {{}}], unreduced={{'b'}}}}"),
        ('<@mesh, [{}, {}], replicated={"a"}>', f"{{{MESH}, [{{}}, {{}}], replicated={{'a'}}}}"),
        ('<@turned, [{"a"}, {}]>', "{mesh['a'=2], device_ids=(1,0), [{'a'}, {}]}"),
        ('<mesh<["<x>"=2]>, [{}, {"<x>"}]>', "{mesh['<x>'=2], [{}, {'<x>'}]}"),
        ("<@one, []>", "{maximal device=3}"),
        ("<@mesh, [{?}, {?}]>", "None"),
    ],
)
def test_shardys_notation_becomes_xlas(shardy, xla):
    assert stated(module(f"#sdy.sharding{shardy}")) == xla
    assert stated(module(f"#sdy.sharding_per_value<[{shardy}]>")) == xla


def test_older_versions_quote_the_meshes_and_escape_twice():
    meshes = json.dumps(r"{mesh = #sdy.mesh<[\"a\"=2]>}")
    older = module(r"#sdy.sharding<@mesh, [{\"a\"}, {}]>", meshes)
    assert stated(older) == "{mesh['a'=2], [{'a'}, {}]}"


@pytest.mark.parametrize(
    ("sharding", "cause"),
    [
        ("#sdy.sharding<@gone, [{}, {}]>", "no mesh @gone"),
        ('#sdy.sharding<@mesh, [{"c"}, {}]>', "no axis 'c'"),
        ("#sdy.sharding_per_value<[<@one, []>, <@one, []>]>", "2 shardings for f32"),
        ("nonsense", "is not a sharding"),
    ],
)
def test_what_cannot_be_read_is_left_out_with_a_warning(sharding, cause):
    with pytest.warns(hloscope.HloWarning, match=f"%x: .*{cause}"):
        assert hloscope.domains(module(sharding)).regions[0].sharding is None


def changes(body, shardings, **specs):
    mesh = jax.make_mesh((2, 2), ("a", "b"), axis_types=(AxisType.Auto,) * 2)
    arguments = [
        jax.ShapeDtypeStruct((8, 8), "float32", sharding=NamedSharding(mesh, each))
        for each in shardings
    ]
    lowered = jax.jit(jax.shard_map(body, mesh=mesh, **specs)).lower(*arguments)
    edges = [edge for edge in hloscope.domains(lowered).edges if edge.before and edge.after]
    return [
        tuple(side and side.replace("mesh['a'=2,'b'=2], ", "") for side in (edge.via, edge.after))
        for edge in edges
    ]


def test_a_shard_map_changes_each_operand_and_result_once():
    found = changes(
        lambda x, y: (-x, jax.lax.psum(y, "b")),
        [P("a"), P("b")],
        in_specs=(P(None, "a"), P("b")),
        out_specs=(P(None, "a"), P()),
    )
    assert found == [
        ("{[{}, {'a'}]}", "{manual}"),  # x arrives with another sharding
        (None, "{manual}"),
        (None, "{[{}, {'a'}]}"),
        (None, "{[{}, {}]}"),
    ]


def test_a_shard_map_over_some_axes_leaves_the_others_open():
    found = changes(
        lambda x: x.sum(1), [P("a")], in_specs=P("a"), out_specs=P("a"), axis_names={"a"}
    )
    assert found == [(None, "{[{?}, {?}], manual={'a'}}"), (None, "{[{'a', ?}]}")]


def test_a_sharding_rule_is_no_sharding():
    loaded = hloscope.loads("""ENTRY main {
      x = f32[8] parameter(0)
      ROOT y = f32[8] custom-call(x), custom_call_target="lapack_spotrf_ffi",
        frontend_attributes={xla.sdy.sharding_rule="#sdy.op_sharding_rule<([i])->([i]) {i=8}>"}
    }""")
    assert not hloscope.domains(loaded).is_isolated
