"""Attribute texts with what they decode to, and seeded damage to do to them."""

import re

from hloscope.ir.syntax.shape_reader import parse_shape

MATRIX = parse_shape("f32[2,3]{0,1}")
SCALAR = parse_shape("s32[]")

DECODED = [
    ("index", "3", 3),
    ("channel_id", "18446744073709551615", -1),
    ("cross_program_prefetch_index", "0", 0),
    ("epsilon", "1e-3", 0.001),
    ("is_stable", "true", True),
    ("dimensions", "{}", ()),
    ("dimensions", "{ 1, /*two*/ 2 }", (1, 2)),
    ("custom_call_target", r'"a\"b\n"', 'a"b\n'),
    ("backend_config", '{"a":{"b":"}"}}', '{"a":{"b":"}"}}'),
    ("backend_config", r'"{\"a\":1}"', '{"a":1}'),
    ("frontend_attributes", '{a="1",b={"c":2}}', {"a": "1", "b": '{"c":2}'}),
    ("statistics", "{visualizing_index=1,flops=2.5}", {"visualizing_index": 1, "flops": 2.5}),
    ("kind", "kLoop", "kLoop"),
    ("direction", "LT", "LT"),
    ("api_version", "api_version_typed_ffi", "API_VERSION_TYPED_FFI"),
    ("operand_precision", "{HIGH,default}", ("high", "default")),
    ("algorithm", "dot_f32_f32_f32", "dot_f32_f32_f32"),
    ("slice", "{[0:4], [1:9:2]}", ((0, 4, 1), (1, 9, 2))),
    ("padding", "0_-1x2_3_4", ((0, -1, 0), (2, 3, 4))),
    ("dim_labels", "b01f_01io->b01f", ("b01f", "01io", "b01f")),
    ("window", "{}", ()),
    (
        "window",
        "{size=3x2 stride=2x1 pad=-1_1x0_2 lhs_dilate=1x4 rhs_dilate=5x1 rhs_reversal=0x1}",
        ((3, 2, -1, 1, 1, 5, False), (2, 1, 0, 2, 4, 1, True)),
    ),
    ("slice_sizes", "{1,2}", (1, 2)),
    ("slice_sizes", "{{1,2},{3,4}}", ((1, 2), (3, 4))),
    ("source_target_pairs", "{{0,1},{1,0}}", ((0, 1), (1, 0))),
    ("result_accuracy", "{mode=highest}", ("highest", 0, 0, 0)),
    ("result_accuracy", "{tolerance={rtol=0.5,ulps=2}}", ("", 0, 0.5, 2)),
    ("sparsity_config", "{rhs={sparsity=1x4 idx=2}}", {"rhs": {"sparsity": (1, 4), "idx": 2}}),
    (
        "block_scaling_config",
        "{lhs={scale_idx=2 steps=1}}",
        {"lhs": {"scale_idx": 2, "steps": (1,)}},
    ),
    ("parameter_replication", "{true,false}", (True, False)),
    ("allow_spmd_sharding_propagation_to_output", "true", (True,)),
    ("output_to_operand_aliasing", "{{0}: (1, {2,3}),}", (((0,), 1, (2, 3)),)),
    (
        "input_output_alias",
        "{ {0}: (1, {}), {1}: (0, {2}, must-alias) }",
        (((0,), 1, (), "may-alias"), ((1,), 0, (2,), "must-alias")),
    ),
    ("buffer_donor", "{ (0, {}), (1, {2}) }", ((0, ()), (1, (2,)))),
    ("entry_computation_layout", "{(f32[2,3]{0,1}, s32[])->s32[]}", ((MATRIX, SCALAR), SCALAR)),
    ("operand_layout_constraints", "{f32[2,3]{0,1}, s32[]}", (MATRIX, SCALAR)),
    ("outfeed_shape", "f32[2,3]{0,1}", MATRIX),
    ("literal", "s32[] 7", (SCALAR, (7,))),
    ("literal", "(s32[] 7, s32[2]{0} {8, 9})", (parse_shape("(s32[], s32[2])"), (7, 8, 9))),
    ("origin", '{({"a" {1}}, {}),["f/g"]}', ((("a", (1,)), ("", ())), "f/g", False)),
    ("origin", "{[synthetic_call]}", ((), "", True)),
    ("origin_recovery_table", '{ {"a"} : {"b" {0}} }', ((("a", ()), ("b", (0,)), ""),)),
    ("debug_attributes", '{ {"a"}: ({op_id=2}) }', {("a", ()): ({"op_id": 2},)}),
    ("domain", '{kind="colour", entry="red", exit="blue"}', ("colour", "red", "blue")),
]

STRUCTURED = [
    ("domain", '{kind="sharding", entry={maximal device=1}, exit={{replicated}, {manual}}}'),
    ("sharding", "{devices=[2,1,4]<=[4,2]T(1,0) last_tile_dim_replicate shard_as 1}"),
    (
        "sharding",
        '{devices=[1,2,2]0,2,1,3 last_tile_dims={manual, replicated} metadata={op_name="a"}}',
    ),
    ("sharding", "{mesh['a'=4,'b'=2], [{'a':(1)2, ?}, {}], unreduced=max{'b'}}"),
    ("sharding", "{mesh['a'=2,'b'=2], device_ids=(3,2,1,0), manual}"),
    ("sharding", "{maximal_mesh[device_id=3]}"),
    ("replica_groups", "{{0,1},{2,3}}"),
    ("replica_groups", "[4,2]<=[2,4]T(1,0)"),
    ("replica_groups", "mesh['a'=4,'b'=2], device_ids=([2,4]T(1,0)) {'a':(2)2,'b'}"),
]

_TOKEN = re.compile(r"[0-9]+|[A-Za-z_]+|.", re.S)
_STRAY = [*"{}[](),:=?'\"x_-.\\ 012", "-1", "8", "9" * 19, "9" * 30, "/*", "...", "\u0663", "nan"]


def damaged(text, random):
    """`text` with a token or two dropped, doubled, replaced or added."""
    tokens = _TOKEN.findall(text)
    for _ in range(random.choice([1, 1, 2])):
        place = random.randrange(len(tokens))
        token, stray = tokens[place], random.choice(_STRAY + tokens)
        tokens[place] = random.choice(["", token * 2, stray, stray + token])
    return "".join(tokens)
