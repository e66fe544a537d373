"""What a user asks of `check`, read before the module is, so that a mistake is refused at once."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from hloscope.errors import HloError
from hloscope.formats.sizes import parse_flops, parse_size, parse_tolerance
from hloscope.reports.check.forbidden import forbidden_name
from hloscope.reports.check.model import known_kind

Size = int | float | str
Names = str | Iterable[str]


@dataclass(frozen=True)
class Limits:
    """What a user asks of a module, with every name and size known to be right."""

    max_peak: int | None
    max_allocated: int | None
    forbid: tuple[str, ...]
    fail_on: tuple[str, ...]
    max_collective_bytes: int | None
    max_flops: int | None
    min_size: int | None
    baseline: str | None
    update: bool
    tolerance: Fraction

    @staticmethod
    def parse(
        *,
        max_peak: Size | None,
        max_allocated: Size | None,
        forbid: Names,
        fail_on: Names,
        max_collective_bytes: Size | None,
        max_flops: Size | None,
        min_size: Size | None,
        baseline: str | os.PathLike[str] | None,
        update: bool,
        tolerance: str | float | None,
    ) -> Limits:
        """Read limits as the user wrote them. A misspelt name or size raises `HloError`."""
        if baseline is None and (update or tolerance is not None):
            raise HloError(f"--{'update' if update else 'tolerance'} needs --baseline FILE")
        return Limits(
            max_peak=_size(max_peak),
            max_allocated=_size(max_allocated),
            forbid=tuple(map(forbidden_name, _names(forbid))),
            fail_on=tuple(map(known_kind, _names(fail_on))),
            max_collective_bytes=_size(max_collective_bytes),
            max_flops=None if max_flops is None else parse_flops(max_flops),
            min_size=_size(min_size),
            baseline=None if baseline is None else os.fspath(baseline),
            update=update,
            tolerance=Fraction() if tolerance is None else parse_tolerance(tolerance),
        )


def _size(size: Size | None) -> int | None:
    return None if size is None else parse_size(size)


def _names(names: Names) -> Iterable[str]:
    lists = [names] if isinstance(names, str) else names
    return dict.fromkeys(name.strip() for each in lists for name in str(each).split(","))
