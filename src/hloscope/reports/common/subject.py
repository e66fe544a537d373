"""What a report is about: a module and its analyses, from whatever the user passed."""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.formats.loading import load


def analyses_of(source: object, module: str | int | None, stage: str | int | None) -> Analyses:
    """Return the analyses of the module that `load` finds in `source`.

    If `source` is an `Analyses` already, it is returned as it is. That is how one report
    builds on another without analysing the module again.
    """
    if isinstance(source, Analyses):
        load(source.module, module=module, stage=stage)  # refuses another module or stage
        return source
    return Analyses(load(source, module=module, stage=stage))
