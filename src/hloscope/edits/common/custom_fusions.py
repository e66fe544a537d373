"""Fusions that a library or a special emitter runs, which takes only the bodies that XLA makes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hloscope.errors import warn
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.walks import module_order, sites_calling, with_all_callers
from hloscope.wording import listing, printable

RISK = "The library behind such a fusion supports few operations, so XLA may fail to run it."


def is_custom_fusion(instruction: Instruction) -> bool:
    """Return whether this is a fusion of the kind `kCustom`, or of an unknown kind."""
    return instruction.fusion_kind not in (None, "kLoop", "kInput", "kOutput")


def is_custom_body(computation: Computation) -> bool:
    """Return whether this is the body of a custom fusion."""
    return any(map(is_custom_fusion, sites_calling(computation)))


def custom_fusions_around(computations: Iterable[Computation]) -> list[Instruction]:
    """Return the custom fusions that call any of these, however indirectly, in order."""
    sites = {site for each in with_all_callers(computations) for site in sites_calling(each)}
    return sorted(filter(is_custom_fusion, sites), key=module_order)


def warn_of_edits(editor: str, fusions: Sequence[Instruction]) -> None:
    """Warn that `editor`, such as `"the pass"`, has changed what is inside these, if any."""
    if fusions:
        noun = "fusion" if len(fusions) == 1 else "fusions"
        names = listing([f"%{each.name}" for each in fusions])
        warn(printable(f"{editor} changed the inside of the custom {noun} {names}. {RISK}"))
