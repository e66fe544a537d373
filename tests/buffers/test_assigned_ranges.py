"""That the pages of `AssignedRanges` give the answers of a plain list."""

import random
from itertools import pairwise

from hloscope.buffers.assigned_ranges import AssignedRanges


def test_it_agrees_with_trying_every_range():
    rng = random.Random(0)
    times = sorted(rng.choices(range(4_000), k=3_000))
    ranges = [(end, start, n) for n, (start, end) in enumerate(pairwise(times))]
    ranges = rng.sample(ranges, 2_000)
    assigned = AssignedRanges()
    for end, start, value_id in ranges:
        assigned.add(start, end, value_id)
    for start in range(4_000):
        end = start + rng.randrange(3)
        met = sorted(each for each in ranges if each[0] >= start and each[1] <= end)
        only_touch = all(each[0] == start or each[1] == end for each in met)
        assert assigned.touching(start, end) == (met if only_touch else None)
