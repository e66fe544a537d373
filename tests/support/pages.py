"""Modules for the explorer's tests, and a way into a page's data."""

import base64
import gzip
import json
import re
from pathlib import Path

MLP = Path(__file__).parents[2] / "examples" / "mlp"

MARKUP = "</script><img src=x onerror=alert(1)><!--&amp;$x"

SHARDED = """
HloModule sharded, is_scheduled=true, num_partitions=2

sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}

body {
  state = (s32[], f32[64], f32[512]) parameter(0)
  count = s32[] get-tuple-element(state), index=0
  kept = f32[64] get-tuple-element(state), index=1
  spare = f32[512] get-tuple-element(state), index=2
  one = s32[] constant(1)
  next = s32[] add(count, one)
  summed = f32[64] all-reduce(kept), replica_groups={{0,1}}, channel_id=1,
    use_global_device_ids=true, to_apply=sum
  wasted = f32[512] negate(spare)
  ROOT new = (s32[], f32[64], f32[512]) tuple(next, summed, wasted)
}

condition {
  seen = (s32[], f32[64], f32[512]) parameter(0)
  so_far = s32[] get-tuple-element(seen), index=0
  limit = s32[] constant(5)
  ROOT goes_on = pred[] compare(so_far, limit), direction=LT
}

ENTRY main {
  x = f32[64] parameter(0), sharding={maximal device=0}
  y = f32[512] parameter(1), sharding={maximal device=1}
  zero = s32[] constant(0)
  own_x = f32[64] copy(x)
  own_y = f32[512] copy(y)
  start = (s32[], f32[64], f32[512]) tuple(zero, own_x, own_y)
  loop = (s32[], f32[64], f32[512]) while(start), condition=condition, body=body
  result = f32[64] get-tuple-element(loop), index=1
  ROOT gathered = f32[128] all-gather(result), replica_groups={{0,1}}, dimensions={0},
    channel_id=2, use_global_device_ids=true
}
"""


def _at(line):
    return f'metadata={{source_file="model.py" source_line={line}}}'


_BRANCHES = "\n".join(
    f"""branch{n} {{
      in{n} = f32[64] parameter(0)
      own{n} = f32[64] copy(in{n}), {_at(98 + n)}
      ROOT out{n} = f32[64] call(own{n}), to_apply=shared
    }}"""
    for n in range(4)
)

# A loop of 16 trips around four branches, which all call one computation. Then one of any length.
BRANCHING = f"""
HloModule branching, is_scheduled=true, num_partitions=2
shared {{ p = f32[64] parameter(0)  ROOT flipped = f32[64] negate(p) }}
{_BRANCHES}
body {{
  state = (s32[], f32[64]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  v = f32[64] get-tuple-element(state), index=1
  one = s32[] constant(1)
  next = s32[] add(i, one)
  switch = f32[64] conditional(i, v, v, v, v),
    branch_computations={{branch0, branch1, branch2, branch3}}
  ROOT new = (s32[], f32[64]) tuple(next, switch)
}}
condition {{
  seen = (s32[], f32[64]) parameter(0)
  so_far = s32[] get-tuple-element(seen), index=0
  limit = s32[] constant(16)
  ROOT goes_on = pred[] compare(so_far, limit), direction=LT
}}
sum {{ a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }}
open_body {{
  held = f32[64] parameter(0)
  again = f32[64] copy(held), {_at(7)}
  ROOT summed = f32[64] all-reduce(again), replica_groups={{{{0,1}}}}, channel_id=1,
    use_global_device_ids=true, to_apply=sum
}}
open_condition {{
  looked_at = f32[64] parameter(0)
  ROOT asked = pred[] custom-call(looked_at), custom_call_target="ask"
}}
ENTRY main {{
  x = f32[64] parameter(0), metadata={{op_name="params['embed']"}}
  whole = f32[128] all-gather(x), replica_groups={{{{0,1}}}}, dimensions={{0}}, channel_id=2,
    use_global_device_ids=true
  zero = s32[] constant(0)
  start = (s32[], f32[64]) tuple(zero, x)
  loop = (s32[], f32[64]) while(start), condition=condition, body=body
  result = f32[64] get-tuple-element(loop), index=1
  open_loop = f32[64] while(result), condition=open_condition, body=open_body
  ROOT both = (f32[64], f32[128]) tuple(open_loop, whole)
}}
"""

_HBM, _VMEM, _HOST = (f"f32[512,512]{{1,0:T(8,128){space}}}" for space in ("", "S(1)", "S(5)"))

# It uses three memory spaces and pads an array. The result of `unnamed` has no line of its own.
ON_TPU = f"""
HloModule on_tpu, is_scheduled=true
ENTRY main {{
  x = {_HBM} parameter(0), metadata={{op_name="x"}}
  away = {_HOST} parameter(1), metadata={{op_name="away"}}
  fetch = ({_VMEM}, {_HBM}, u32[]{{:S(2)}}) copy-start(x)
  near = {_VMEM} copy-done(fetch)
  product = {_HBM} dot(near, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}, {_at(9)}
  inner = {_VMEM} multiply(near, near), {_at(10)}
  unnamed = {_HBM} reverse(product), dimensions={{0}}
  thin = f32[65536,1]{{1,0:T(8,128)}} custom-call(unnamed, inner), custom_call_target="thin",
    {_at(10)}
  ROOT y = {_HBM} custom-call(thin, unnamed, away), custom_call_target="join", {_at(100)}
}}
"""


def tpu_dump(folder):
    """Writes `ON_TPU` as a dump for a v5e."""
    folder.mkdir()
    stem = folder / "module_0000.on_tpu.cl_1038968578"
    Path(f"{stem}.after_optimizations.txt").write_text(ON_TPU)
    Path(f"{stem}.target_arguments.txt").write_text(
        'tpu_topology_args {\n  version: TPU_VERSION_VIPERFISH\n  variant: "lite"\n'
        '  chip_config_name: "default"\n}\n'
    )
    return folder


# The loop's result is not shaped like its operand, so values cannot be followed through it.
MISSHAPEN = """
HloModule misshapen
body { ROOT p = f32[2] parameter(0) }
condition { q = f32[2] parameter(0)  ROOT no = pred[] constant(false) }
ENTRY main {
  x = f32[2] parameter(0)
  ROOT loop = f32[3] while(x), condition=condition, body=body
}
"""

MARKED_UP = f"""
HloModule marked_up, is_scheduled=true
ENTRY main {{
  x = f32[1048576] parameter(0), metadata={{op_name="{MARKUP}"}}
  y = f32[1048576] copy(x), frontend_attributes={{note="{MARKUP}"}},
    metadata={{op_name="{MARKUP}/{MARKUP}" source_file="{MARKUP}" source_line=3}}
  ROOT z = f32[1048576] custom-call(y), custom_call_target="{MARKUP}",
    metadata={{op_name="__proto__/constructor" source_file="{MARKUP}" source_line=4}}
}}
"""


def section(page, name):
    packed = re.search(f'id="data-{name}">([^<]*)<', page.html)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def unpacked(column):
    """An interned or ragged column as a list."""
    if "picks" in column:
        return [column["distinct"][pick] for pick in column["picks"]]
    items = iter(column["items"])
    return [[next(items) for _ in range(length)] for length in column["lengths"]]
