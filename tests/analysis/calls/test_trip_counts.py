import hloscope
from hloscope.analysis.calls.trip_counts import trip_count

COUNTING = """
body {
  i = s32[] parameter(0)
  one = s32[] constant(1)
  ROOT next = s32[] add(i, one)
}
condition {
  j = s32[] parameter(0)
  nine = s32[] constant(9)
  ROOT again = pred[] compare(j, nine), direction=LT
}
counting {
  first = s32[] parameter(0)
  ROOT loop = s32[] while(first), body=body, condition=condition
}
ENTRY main {
  two = s32[] constant(2)
  five = s32[] constant(5)
  OTHER
  ROOT counted = s32[] call(two), to_apply=counting
}"""


def trips(other):
    return trip_count(hloscope.loads(COUNTING.replace("OTHER", other)).instruction("loop"))


def test_another_call_of_the_body_does_not_change_the_count():
    assert trips("") == trips("six = s32[] call(five), to_apply=body") == 7


def test_a_start_that_depends_on_the_call_gives_no_count():
    assert trips("also = s32[] call(five), to_apply=counting") is None
