"""Picks the module that a dump stands for, and warns where the user may have meant another.

That is the largest. But a later run may give the same function another number, and so leave
the old files whole beside its own.
"""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from hloscope.errors import HloError, warn
from hloscope.formats.dump.model import DumpedModule
from hloscope.formats.dump.outline import outline_of
from hloscope.formats.dump.runs import ADVICE, differ, is_later
from hloscope.formats.files.stored import StoredFile
from hloscope.wording import listing, printable


def default_module(
    candidates: Sequence[DumpedModule], modules: Sequence[DumpedModule], path: str | None
) -> DumpedModule:
    """Return the default among `candidates`, which are some of the `modules` at `path`."""
    chosen = max(candidates, key=_rank)
    if len(runs := {each.run for each in candidates if each.run}) > 1:
        warn(printable(f"{path} has {len(runs):,} profiles; taking that of {chosen.run}"))
    if rivals := [each.label for each in candidates if _may_be_larger(each, chosen)]:
        warn(
            printable(
                f"taking {chosen.label} as the largest module, but the file of"
                f" {listing(rivals)} is empty or cut short"
            )
        )
    namesakes = [each for each in candidates if _is_namesake(each, chosen)]
    restart = _later_start(chosen, modules)
    if not namesakes:
        if restart:
            cause = f"{chosen.label} may be stale: a later run wrote {restart.name}"
            warn(printable(f"{cause}. {ADVICE}"))
        return chosen
    later = [each for each in namesakes if restart and not is_later(restart, each.stage().file)]
    rival = max(later or namesakes, key=_rank)
    if not differ(rival.stage().file.read, chosen.stage().file):
        return chosen
    if later:
        cause = f"{chosen.label} is stale: an earlier run left it, and it holds another program"
        warn(printable(f"{cause}. Reading {rival.label}. {ADVICE}"))
        return rival
    warn(
        printable(
            f"taking {chosen.label}, the largest of {len(namesakes) + 1:,} compilations of"
            f" {chosen.name}; {rival.label} holds another program"
        )
    )
    return chosen


def _rank(module: DumpedModule) -> tuple[bool, str, int]:
    return module.id is not None, module.run, module.stage().size


def _may_be_larger(module: DumpedModule, chosen: DumpedModule) -> bool:
    """Return whether a module may only seem smaller than the chosen because of a damaged file."""
    stage, first = module.stage(), module.stages[0]
    if module is chosen or (module.id is None) != (chosen.id is None):
        return False
    if stage.size == 0 or first is stage or first.size < chosen.stages[0].size:
        return stage.size == 0
    file = stage.files.get("text", stage.file)
    try:
        return not outline_of(file.read(), file.name).is_whole
    except HloError:
        return True


def _is_namesake(module: DumpedModule, chosen: DumpedModule) -> bool:
    """Return whether XLA compiled a module of the same name, in the same folder and target."""
    if module is chosen or module.name != chosen.name or not _is_beside(module, chosen):
        return False
    platforms = {module.stage().platform, chosen.stage().platform} - {None}
    return len(platforms) < 2 and module.stage().name == chosen.stage().name


def _is_beside(module: DumpedModule, other: DumpedModule) -> bool:
    is_numbered = module.id is not None and other.id is not None
    return is_numbered and posixpath.dirname(module.label) == posixpath.dirname(other.label)


def _later_start(chosen: DumpedModule, modules: Sequence[DumpedModule]) -> StoredFile | None:
    """Return a file which shows that the numbering started again after `chosen` was dumped.

    Times alone show nothing, since a copy has others. Only two runs give one number two names.
    """
    beside = [each for each in modules if _is_beside(each, chosen)]
    # A label starts with the timestamp, where only that tells two modules apart.
    names = {(each.id, each.name, each.label.rpartition("module_")[0]) for each in beside}
    if len(names) == len({each.id for each in beside}):
        return None
    starts = [each.stages[0].file for each in beside if (each.id or 0) <= (chosen.id or 0)]
    latest = max(starts, key=lambda file: file.modified or 0)
    return latest if is_later(latest, chosen.stage().file) else None
