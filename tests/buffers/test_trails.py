import hloscope
from hloscope.buffers.trails import Content, Trails


def test_an_array_in_a_tuple_is_followed_through_an_asynchronous_copy():
    module = hloscope.loads("""HloModule m, is_scheduled=true
        ENTRY main {
          x = f32[8] parameter(0)
          made = f32[8] negate(x)
          packed = (f32[8]) tuple(made)
          start = ((f32[8]), (f32[8]), u32[]) copy-start(packed)
          ROOT done = (f32[8]) copy-done(start)
        }""")
    ranges = hloscope.LiveRanges(module)
    trail = Trails(ranges).of(ranges.dataflow.value_at(module.instruction("start"), (0, 0)))
    assert (trail.content, trail.origin.instruction.name) == (Content.COPIED, "made")
