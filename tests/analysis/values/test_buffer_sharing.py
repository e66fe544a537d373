"""The rules for reusing an operand's buffer, beyond those in the `reuse*.hlo` cases."""

import pytest
from support.value_cases import case, names

from hloscope.analysis.values.buffer_sharing import BufferSharing
from hloscope.analysis.values.elementwise import Elementwise
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.heap import reused_operands
from hloscope.formats.text.parser import parse_module


def test_a_backend_hint_overrides_the_general_rules():
    ranges = LiveRanges(case("reuse"))
    opinions = {"flipped": True, "doubled": False}
    sharing = BufferSharing(ranges.aliasing, lambda operand, user, index: opinions.get(user.name))
    pairs = reused_operands(ranges, sharing)
    assert names(result for result, _ in pairs) == ["flipped", "fused"]


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("f32[] map(x), to_apply=same", True),
        ("f32[] rng(x, x), distribution=rng_uniform", True),
        ("s32[] bitcast-convert(x)", True),
        ("s8[4] bitcast-convert(x)", False),
        ("f32[4] broadcast(x), dimensions={}", False),
    ],
)
def test_which_opcodes_are_elementwise_on_an_operand(user, expected):
    module = parse_module(f"""same {{ ROOT p = f32[] parameter(0) }}
        ENTRY main {{ x = f32[] parameter(0)
        ROOT user = {user} }}""")
    assert Elementwise().on_operand(module.entry.root, 0) is expected
