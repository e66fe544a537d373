"""What a report is about: a module and its analyses, from whatever the user passed."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from hloscope.analysis.cache import Analyses
from hloscope.formats.loading import load
from hloscope.ir.module import Module
from hloscope.ir.partial import partial_note
from hloscope.reports.common.base import Report

_R = TypeVar("_R", bound=Report)


def analyses_of(source: object, module: str | int | None, stage: str | int | None) -> Analyses:
    """Return the analyses of the module that `load` finds in `source`.

    If `source` is an `Analyses` already, it is returned as it is. That is how one report
    builds on another without analysing the module again.
    """
    if isinstance(source, Analyses):
        load(source.module, module=module, stage=stage)  # refuses another module or stage
        return source
    return Analyses(load(source, module=module, stage=stage))


def marked(report: _R, *modules: Module) -> _R:
    """Return a report, marked as partial if a module that it is about is. Every report ends here.

    Of two modules, the note calls the first "before" and the second "after".
    """
    labels = ("before: ", "after: ") if len(modules) == 2 else ("",) * len(modules)
    notes = zip(labels, map(partial_note, modules), strict=True)
    note = "; ".join(label + each for label, each in notes if each is not None)
    return replace(report, partial=True, partial_note=note) if note else report
