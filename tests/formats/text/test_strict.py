import re

import pytest

from hloscope.errors import ParseError
from hloscope.formats.text.parser import parse_module

MODULE = """HloModule checked
sum {
  x = f32[] parameter(0)
  y = f32[] parameter(1)
  ROOT z = f32[] add(x, y)
}
ENTRY main {
  a = f32[4,4] parameter(0)
  s = f32[] parameter(1)
  n = s32[] parameter(2)
  t = token[] after-all()
  sent = (f32[], u32[], token[]) send(s, t), channel_id=1
  ROOT result = %s
}
"""


@pytest.mark.parametrize(
    ("template", "good", "bad", "cause"),
    [
        ("f32[8,4] concatenate(a, a), dimensions=@", "{0}", "{0,1}", "exactly one dimension"),
        ("f32[4,4] broadcast(@)", "s", "a", "not a scalar"),
        (
            "f32[] all-reduce(s), use_global_device_ids=true, to_apply=sum@",
            ", channel_id=2",
            "",
            "needs a channel_id",
        ),
        ("f32[] all-reduce(s), to_apply=sum, mode=@", "cross_replica", "rotate", "mode rotate"),
        (
            "f32[] shuffle(s), dimensions={}, shifts={}, mode=@",
            "rotate",
            "flattened_id",
            "the mode",
        ),
        ("pred[] compare(s, s), direction=LT, type=FLOAT@", "", ", order=TOTAL", "both"),
        (
            "f32[] collective-permute(s@), source_target_pairs={}, slice_sizes={{1}}",
            ", s, n, n",
            "",
            "4 operands",
        ),
        ("f32[] dot(s, s), algorithm=@", "dot_f32_f32_f32", "rng_philox", "algorithm"),
        ("u32[] rng-bit-generator(n), algorithm=@", "rng_philox", "unset", "algorithm"),
        ("token[] send-done(sent), channel_id=@", "1", "2", "channel_id of %sent"),
        ("f32[] reduce(a@), dimensions={0,1}, to_apply=sum", ", s", "", "initial value"),
        ("f32[1,1] dynamic-slice(a, n@), dynamic_slice_sizes={1,1}", ", n", "", "1 start indices"),
        ("f32[4,4] dynamic-update-slice(a@)", ", a, n, n", "", "at least 2"),
        ("f32[] scan(s, s), dimensions={0}, to_apply=sum, num_carries=@", "1", "3", "3 carries"),
        (
            'f32[] custom-call(a), custom_call_target="f", operand_layout_constraints={@}',
            "f32[4,4]{0,1}",
            "f32[4]{0}",
            "constrains operand 0",
        ),
        ("(f32[], s32[]) parameter(3), parameter_replication={true@}", ",false", "", "2 leaf"),
        (
            "f32[] domain(s), domain={kind=@}",
            '"sharding", entry={manual}, exit={manual}',
            '"colour", entry="red", exit="blue"',
            "only 'sharding'",
        ),
    ],
)
def test_refuses_what_xla_refuses(template, good, bad, cause):
    parse_module(MODULE % template.replace("@", good), strict=True)
    with pytest.raises(ParseError, match=cause):
        parse_module(MODULE % template.replace("@", bad), strict=True)


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("input_output_alias={ {}: (1, {}) }", "input_output_alias={ {0}: (1, {}) }", "output {0}"),
        ("buffer_donor={ (1, {}) }", "buffer_donor={ (-1, {}) }", "names the parameter -1"),
    ],
)
def test_refuses_the_headers_that_xla_refuses(good, bad, cause):
    text = MODULE % "f32[] copy(s)"
    parse_module(text.replace("checked", f"checked, {good}"), strict=True)
    parse_module(text.replace("checked", f"checked, {bad}"))
    with pytest.raises(ParseError, match=re.escape(cause)):
        parse_module(text.replace("checked", f"checked, {bad}"), strict=True)
