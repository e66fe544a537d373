"""The trace that gives a page its measured time, and the module that ran in it."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property

from hloscope.analysis.cache import Analyses
from hloscope.errors import HloError
from hloscope.formats.files.stored import is_dump
from hloscope.formats.folder import list_dump
from hloscope.reports.profile import ProfileReport
from hloscope.reports.profile.report import profile_of
from hloscope.reports.profile.trace import Trace


class Timing:
    """The `trace` that the user gave or, without one, a `source` that is a profile."""

    def __init__(self, source: object, trace: object) -> None:
        path = source if isinstance(source, str | os.PathLike) else ""
        self._modules = list_dump(path).modules if is_dump(path) else ()
        is_profile = bool(self._modules) and self._modules[0].stages[0].is_from_profile
        self._is_asked = trace is not None
        self._source = source if is_profile and trace is None else trace

    @cached_property
    def _trace(self) -> Trace:
        return Trace(self._source)

    def slowest_module(self) -> str | None:
        """Return the label of the module that ran longest, if the source has several to choose."""
        if self._source is None or len(self._modules) < 2:
            return None
        try:
            programs = self._trace.slowest_first()
        except HloError:  # `report_for` meets it again, and says so
            return None
        for program in programs:
            if alike := [each for each in self._modules if each.name == program.name]:
                return max(alike, key=lambda m: (m.id == program.id, m.run, m.size)).label
        return None

    def report_for(self, analyses: Analyses) -> Callable[[], ProfileReport] | None:
        """Return what gives the profile, if any. A trace that was asked for must fit the module."""
        if self._is_asked:
            report = profile_of(self._trace, analyses)
            return lambda: report
        return None if self._source is None else lambda: profile_of(self._trace, analyses)
