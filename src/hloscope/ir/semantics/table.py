"""The rules of every opcode, gathered from the files of the families."""

from __future__ import annotations

from typing import Final

from hloscope.ir.opcodes import Opcode
from hloscope.ir.semantics import (
    arrays,
    asynchronous,
    calls,
    collectives,
    contraction,
    conversions,
    elementwise,
    indexing,
    numerics,
    reductions,
    slices,
    transfers,
    tuples,
)
from hloscope.ir.semantics.rules import Rules

FAMILIES: Final = [
    arrays.RULES,
    asynchronous.RULES,
    calls.RULES,
    collectives.RULES,
    contraction.RULES,
    conversions.RULES,
    elementwise.RULES,
    indexing.RULES,
    numerics.RULES,
    reductions.RULES,
    slices.RULES,
    transfers.RULES,
    tuples.RULES,
]
"""Each opcode is in exactly one of these."""

RULES: Final[dict[Opcode, Rules]] = {
    opcode: rules for family in FAMILIES for opcode, rules in family.items()
}
