"""What XLA's `HloVerifier` demands beyond matching shapes, as questions that passes ask."""

from __future__ import annotations

from hloscope.errors import EditError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import ASYNC_START, FUSION, Phase

GROWTH_LIMIT = 2_000_000
"""How many instructions a pass that copies code may add, unless it is told otherwise."""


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


def is_in_flight(instruction: Instruction) -> bool:
    """Whether this is an unfinished asynchronous operation, whose one user must not change."""
    return instruction.opcode.phase in (Phase.START, Phase.UPDATE)
