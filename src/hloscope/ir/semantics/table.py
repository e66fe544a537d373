"""The rules of every opcode, gathered from the files of the families."""

from __future__ import annotations

from typing import Final

from hloscope.ir.opcodes import Opcode
from hloscope.ir.semantics import (
    arrays,
    collectives,
    contraction,
    control_flow,
    elementwise,
    numerics,
    reductions,
    tuples,
)
from hloscope.ir.semantics.rules import Rules

FAMILIES: Final = [
    arrays.RULES,
    collectives.RULES,
    contraction.RULES,
    control_flow.RULES,
    elementwise.RULES,
    numerics.RULES,
    reductions.RULES,
    tuples.RULES,
]
"""Each opcode is in exactly one of these."""

RULES: Final[dict[Opcode, Rules]] = {
    opcode: rules for family in FAMILIES for opcode, rules in family.items()
}
