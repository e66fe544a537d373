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
