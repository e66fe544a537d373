"""What a report is about: a module and its analyses, from whatever the user passed."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from hloscope.analysis.cache import Analyses
from hloscope.formats.loading import load
from hloscope.formats.ownership import Packages
from hloscope.ir.module import Module
from hloscope.ir.partial import partial_note
from hloscope.reports.common.base import Report

_R = TypeVar("_R", bound=Report)


def analyses_of(
    source: object, module: str | int | None, stage: str | int | None, own: Packages = ()
) -> Analyses:
    """Return the analyses of the module that `load` finds in `source`.

    If `source` is an `Analyses` already, it is returned as it is. That is how one report
    builds on another without analysing the module again. With `own` packages, it is
    a clone that is analysed.
    """
    if not isinstance(source, Analyses):
        return Analyses(load(source, module=module, stage=stage, own=own))
    loaded = load(source.module, module=module, stage=stage, own=own)  # refuses another's name
    return source if loaded is source.module else Analyses(loaded)


def marked(report: _R, *modules: Module) -> _R:
    """Return a report, marked as partial if a module that it is about is. Every report ends here.

    Of two modules, the note calls the first "before" and the second "after".
    """
    labels = ("before: ", "after: ") if len(modules) == 2 else ("",) * len(modules)
    notes = zip(labels, map(partial_note, modules), strict=True)
    note = "; ".join(label + each for label, each in notes if each is not None)
    return replace(report, partial=True, partial_note=note) if note else report
