"""Chooses the sizes to try, to find one that fits while the next does not.

>>> from hloscope.batch.size_search import Point, search
>>> tried = []
>>> def measure(size):
...     tried.append(size)
...     excess = 4000 + 10 * size - 16000
...     return Point(size, excess <= 0, excess)
>>> search(measure, 1, 10**6), tried
(1200, [1, 64, 1200, 1201])

Each guess is where a parabola through the last three trials meets the capacity, which is exact
for memory that is linear or quadratic in the size. Where guesses stall, the search turns to round
sizes, after which tile padding steps up. Where they keep missing, it doubles and then bisects, so
an answer of `n` never takes more than `2 * log2(n) + 20` trials.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from fractions import Fraction
from math import isqrt, prod
from typing import Final, NamedTuple

_MOST_GROWTH: Final = 64
_FREE_GUESSES: Final = 6


class Point(NamedTuple):
    """A trial. `excess` is the bytes needed beyond the capacity, or `None` if that is unknown."""

    size: int
    fits: bool
    excess: int | None


def search(measure: Callable[[int], Point], lowest: int, highest: int) -> int | None:
    """Return a size that fits, and either is `highest` or is followed by one that does not.

    Both have been measured, and no size twice. It is `None` if `lowest` does not fit.
    """
    points = [measure(lowest)]
    if not points[0].fits:
        return None
    while points[-1].fits:
        if points[-1].size == highest:
            return highest
        points.append(measure(min(_larger_size(points), highest)))
    low, high = points[-2].size, points[-1].size
    # The widest gap that bisection can still close in the trials that are left.
    reach = 1 << ((high - low - 1).bit_length() + _FREE_GUESSES)
    while high - low > 1:
        reach //= 2
        if _has_stalled(points):
            guess = _roundest(low, high)
        else:
            guess = _crossing(points, low, high) or isqrt(low * high)
        point = measure(min(max(guess, low + 1, high - reach), low + reach))
        points.append(point)
        low, high = (point.size, high) if point.fits else (low, point.size)
    return low


def _larger_size(points: list[Point]) -> int:
    """Return the size to try next while all have fitted."""
    first, last = points[0], points[-1]
    # Weights keep the peak flat far below the capacity. Close to it, rematerialization does.
    if _has_stalled(points) and 4 * (last.excess or 0) > (first.excess or 0):
        return 2 * last.size
    limit = last.size * _MOST_GROWTH
    guess = _crossing(points, last.size, limit) or limit
    return max(guess, last.size + 1 if len(points) < _FREE_GUESSES else 2 * last.size)


def _crossing(points: list[Point], low: int, high: int) -> int | None:
    """Predict the last size from `low` to `high` that fits, by a parabola or else by a line.

    It is `None` if neither meets the capacity between them.
    """
    known = {each.size: each.excess for each in points if each.excess is not None}

    def is_over(size: int) -> bool:  # Lagrange's formula
        shares = {x: prod(Fraction(size - y, x - y) for y in nodes if y != x) for x in nodes}
        return sum(known[x] * share for x, share in shares.items()) > 0

    for count in (3, 2):
        nodes = list(known)[-count:]
        if is_over(high) and not is_over(low):
            return low + bisect_left(range(low + 1, high), True, key=is_over)
    return None


def _has_stalled(points: list[Point]) -> bool:
    """Whether the last trial came hardly closer to the capacity than the one before on its side."""
    *earlier, last = (each.excess for each in points if each.fits == points[-1].fits)
    before = earlier[-1] if earlier else None
    return last is not None and before is not None and abs(last) >= 0.9 * abs(before)


def _roundest(low: int, high: int) -> int:
    """Return the multiple of the highest power of two that is at least `low` and below `high`."""
    zeros = ((low - 1) ^ (high - 1)).bit_length() - 1
    return (high - 1) >> zeros << zeros
