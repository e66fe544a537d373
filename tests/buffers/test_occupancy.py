import random

import pytest

from hloscope.buffers.occupancy import Occupancy


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("is_coarse", [False, True])
def test_against_comparing_every_pair(seed, is_coarse):
    rng = random.Random(seed)
    steps = rng.randrange(1, 70)
    occupancy = Occupancy(steps, 1 << 24 if is_coarse else 12)
    uses = []
    for number in range(12):
        bounds = sorted(rng.choices(range(steps), k=2))
        uses.append((1 << number, *bounds))
        occupancy.occupy(1 << number, *bounds)
        for _ in range(20):
            start, end = sorted(rng.choices(range(steps), k=2))
            overlapping = sum(bit for bit, a, b in uses if a < b and a < end and start < b)
            found = occupancy.overlapping(start, end)
            assert found & overlapping == found if is_coarse else found == overlapping
