import random

import pytest

from hloscope.buffers.occupancy import Occupancy


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("is_coarse", [False, True])
def test_against_comparing_every_pair(seed, is_coarse):
    rng = random.Random(seed)
    steps = rng.randrange(1, 70)
    occupancy = Occupancy(steps, 1 << 24 if is_coarse else 12)
    stays = []
    for number in range(12):
        stay = sorted(rng.choices(range(steps), k=2))
        stays.append((1 << number, *stay))
        occupancy.occupy(1 << number, *stay)
        for _ in range(20):
            start, end = sorted(rng.choices(range(steps), k=2))
            clashing = sum(bit for bit, a, b in stays if a < b and a < end and start < b)
            found = occupancy.clashing(start, end)
            assert found & clashing == found if is_coarse else found == clashing
