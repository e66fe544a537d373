"""What XLA's `HloVerifier` demands beyond matching shapes, as questions that passes ask."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec

from hloscope.errors import EditError, HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import ASYNC_START, FUSION, Phase
from hloscope.ir.verify import require_well_formed, verify
from hloscope.passes.changes import Changes, Skip

GROWTH_LIMIT = 2_000_000
"""How many instructions a pass that copies code may add, unless it is told otherwise."""


_Options = ParamSpec("_Options")


def follows_values(
    run: Callable[Concatenate[Module, _Options], Changes],
) -> Callable[Concatenate[Module, _Options], Changes]:
    """Guard a pass against a module that was read with shapes that disagree.

    An invalid module raises `HloError`. One whose fault XLA's verifier overlooks is left alone.
    """

    @functools.wraps(run)
    def guarded(module: Module, /, *args: _Options.args, **options: _Options.kwargs) -> Changes:
        try:
            require_well_formed(module)
        except HloError as fault:
            verify(module)
            return Changes(skipped=(Skip(module.name, str(fault)),))
        return run(module, *args, **options)

    return guarded


def check_growth(action: str, added: int, limit: int) -> None:
    """Refuse an `action` that would add more than `limit` instructions."""
    if added > limit:
        raise EditError(
            f"{action} would add more than {limit:,} instructions, because shared computations "
            "call shared computations. Nothing was changed; limit= allows more."
        )


def is_fused(computation: Computation) -> bool:
    """Whether this is a fusion's body, in which the root alone may be unused, and must be."""
    return any(site.opcode is FUSION for site in computation._caller_sites)


def is_wrapped(computation: Computation) -> bool:
    """Whether an `async-start` wraps this, so that it must stay one operation."""
    return any(site.opcode is ASYNC_START for site in computation._caller_sites)


def owns_callee(site: Instruction) -> bool:
    """Whether no other instruction may call what this one calls, not even a copy of it."""
    return site.opcode is FUSION or site.opcode is ASYNC_START


def holds_buffer(instruction: Instruction) -> bool:
    """Whether it has a `b(...)` shape, which only a few opcodes and no entry may handle."""
    return "b(" in instruction.shape.without_layout


def is_in_flight(instruction: Instruction) -> bool:
    """Whether this is an unfinished asynchronous operation, whose one user must not change."""
    return instruction.opcode.phase in (Phase.START, Phase.UPDATE)
