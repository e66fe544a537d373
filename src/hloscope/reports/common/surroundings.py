"""What a view may know beside a report: how to ask again, and how to recognize the user's files.

It is no part of the answer, so it is no field: it is not compared, and is not in the JSON.
"""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from hloscope.ir.module import Module
from hloscope.ir.unchecked import frames_of
from hloscope.reports.common.base import Report

_R = TypeVar("_R", bound=Report)
_KEY = "_surroundings"


class Surroundings(NamedTuple):
    """`call_ends` has the line and column at which each traced call ends, by file.

    `dump` is the module's file, and `words` choose that module on a command line. `doubt` is
    what may have run out of scoped VMEM, which the report's headline or view must say.
    """

    call_ends: dict[str, set[tuple[int, int]]]
    dump: str | None
    words: tuple[str, ...]
    doubt: str = ""

    @classmethod
    def of(cls, module: Module, words: tuple[str, ...] = ()) -> Surroundings:
        """Return those of a report about a module."""
        frames = frames_of(module)
        return cls(frames.call_ends() if frames else {}, module.origin.file, words)


def with_surroundings(
    report: _R, module: Module, words: tuple[str, ...] = (), doubt: str = ""
) -> _R:
    """Note the surroundings of a report that was just made, and return it."""
    vars(report)[_KEY] = Surroundings.of(module, words)._replace(doubt=doubt)
    return report


def surroundings_of(report: Report) -> Surroundings:
    """Return what was noted of a report, which may be nothing."""
    found: Surroundings = vars(report).get(_KEY, Surroundings({}, None, ()))
    return found
