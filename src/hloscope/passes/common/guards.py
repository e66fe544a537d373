"""The checks that a pass makes before its first edit, so that a refusal changes nothing."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec

from hloscope.errors import EditError, HloError
from hloscope.ir.module import Module
from hloscope.ir.verify import require_well_formed, verify
from hloscope.passes.changes import Changes, Skip

GROWTH_LIMIT = 2_000_000
"""How many instructions a pass that copies code may add, unless it is told otherwise."""

_Options = ParamSpec("_Options")


def requires_consistent_shapes(
    run: Callable[Concatenate[Module, _Options], Changes],
) -> Callable[Concatenate[Module, _Options], Changes]:
    """Keep a pass from running on a module that was read with shapes that disagree.

    An invalid module raises `HloError`. If XLA's verifier would overlook the error,
    the pass reports the whole module as skipped instead.
    """

    @functools.wraps(run)
    def guarded(module: Module, /, *args: _Options.args, **options: _Options.kwargs) -> Changes:
        try:
            require_well_formed(module)
        except HloError as error:
            verify(module)
            return Changes(skipped=(Skip(module.name, str(error)),))
        return run(module, *args, **options)

    return guarded


def check_growth(action: str, added: int, limit: int) -> None:
    """Raise `EditError` if `action` would add more than `limit` instructions."""
    if added > limit:
        raise EditError(
            f"{action} would add more than {limit:,} instructions, because shared computations "
            "call shared computations. Nothing was changed; limit= allows more."
        )
