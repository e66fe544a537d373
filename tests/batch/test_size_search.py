"""The search for the largest size, on made-up curves of memory, against trying every size."""

import math
import random
import statistics

import pytest

from hloscope.batch.size_search import Point, search

CAPACITY = 2**34
SEEDS = range(200)


def curve(kind, seed, doublings=13):
    """Return the bytes at each size, for a curve that meets the capacity near a random size."""
    rng = random.Random(seed)
    edge = 2 ** rng.uniform(1, doublings)
    fixed, share = rng.uniform(0.01, 0.8), rng.uniform(0.5, 1)
    floor, stretch = rng.uniform(fixed, 0.95), rng.uniform(1.1, 2)

    def line(size):
        return fixed + (1 - fixed) * size / edge

    def padded(tile):
        return lambda size: line(share * math.ceil(size / tile) * tile + (1 - share) * size)

    def noise(size):
        return random.Random(size + seed).random()

    def rematerialized(size):
        if size <= edge or size > stretch * edge:
            return line(size if size <= edge else size / stretch)
        return 1 - noise(size) / 10

    shape = {
        "linear": line,
        "quadratic": lambda size: line((1 - share) * size + share * size**2 / edge),
        "piecewise": lambda size: max(line(size), floor + size / edge / 100),
        "tiles of 8": padded(8),
        "tiles of 128": padded(128),
        "rematerialized": rematerialized,
        "noisy": lambda size: line(size) * (1 + noise(size) / 100),
        "cliff": lambda size: fixed if size <= edge else 1000,
        "random": lambda size: noise(size) + (size > edge) * noise(-size),
    }[kind]
    return lambda size: int(shape(size) * CAPACITY)


def run(need, lowest=1, highest=2**24, *, is_blind=False):
    """Return the answer and the sizes tried. A blind search learns nothing from a failure."""
    tried = []

    def measure(size):
        tried.append(size)
        excess = need(size) - CAPACITY
        return Point(size, excess <= 0, None if is_blind and excess > 0 else excess)

    return search(measure, lowest, highest), tried


# The mean and the most trials, as the docs state them.
TRIALS = {
    "linear": (4, 5),
    "quadratic": (5, 6),
    "piecewise": (7, 13),
    "tiles of 8": (7, 11),
    "tiles of 128": (9, 14),
    "rematerialized": (11, 25),
}
MONOTONE = ["linear", "quadratic", "piecewise", "tiles of 8", "tiles of 128", "cliff"]


@pytest.mark.parametrize("kind", MONOTONE)
def test_it_agrees_with_trying_every_size(kind):
    for seed in SEEDS:
        need, rng = curve(kind, seed, doublings=9), random.Random(-seed)
        lowest = rng.choice([1, 1, 2, 7, 100])
        highest = lowest + rng.choice([0, 1, 50, 1000, 1000])
        fitting = [size for size in range(lowest, highest + 1) if need(size) <= CAPACITY]
        found, tried = run(need, lowest, highest, is_blind=seed % 3 == 0)
        assert found == max(fitting, default=None), seed
        assert lowest <= min(tried) <= max(tried) <= highest


@pytest.mark.parametrize("kind", [*MONOTONE, "rematerialized", "noisy", "random"])
def test_the_answer_and_the_next_size_were_tried_within_the_bound(kind):
    for seed in SEEDS[:60]:
        need = curve(kind, seed, doublings=20)
        found, tried = run(need, highest=2**40, is_blind=seed % 3 == 0)
        if found is None:
            assert tried == [1]
            assert need(1) > CAPACITY
            continue
        assert need(found) <= CAPACITY < need(found + 1)
        assert {found, found + 1} <= set(tried)
        assert len(set(tried)) == len(tried) <= 2 * math.log2(found) + 20, seed


@pytest.mark.parametrize("kind", TRIALS)
def test_it_takes_few_trials(kind):
    counts = [len(tried) for found, tried in (run(curve(kind, s)) for s in SEEDS) if found]
    mean, most = TRIALS[kind]
    assert round(statistics.mean(counts)) <= mean
    assert max(counts) <= most


def test_the_bound_holds_where_every_guess_is_a_small_step():
    def need(size):  # each size more than halves the room that is left
        return CAPACITY - (CAPACITY >> min(2 * size, 40)) + (size > 10**6)

    found, tried = run(need)
    assert found == 10**6
    assert len(tried) <= 2 * math.log2(found) + 20


def test_no_size_is_over_64_times_one_that_fitted():
    assert run(lambda size: 100) == (2**24, [1, 64, 64**2, 64**3, 64**4])
