"""The rules for what any instruction may carry: its shape's bounds, a sharding, an origin."""

# ruff: noqa: SLF001

from __future__ import annotations

import re
from contextlib import suppress
from typing import Final

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.semantics.rules import shown
from hloscope.ir.shape import Index
from hloscope.ir.syntax.literal import check_literal, is_elided
from hloscope.ir.syntax.scanner import STRING_PATTERN, TextError
from hloscope.ir.verifier.shardings import sharding_problem

NEEDS_BOUNDS: Final = "XLA needs a bound on each dimension"
"""How the problem of a dimension written `?` ends."""

_STRING: Final = re.compile(STRING_PATTERN)
_ORIGIN_PART: Final = re.compile(r"[()]|\{[^{}]*+(?:\{[^{}]*+\}[^{}]*+)?\}")


def annotation_problems(instruction: Instruction) -> list[str]:
    """Return what is wrong with the sharding and the origin."""
    found = []
    for key, check in (("sharding", sharding_problem), ("origin", _origin_problem)):
        if key in instruction._attributes._texts:
            with suppress(HloError):  # it cannot be read, and a newer XLA may have written it
                found.append(check(instruction))
    return [each for each in found if each is not None]


def bound_problem(instruction: Instruction) -> str | None:
    """Refuse a dimension written `?` where it first appears, and not in all that follows."""
    if any(operand._shape.is_unbounded for operand in instruction._operands):
        return None
    return f"has the shape {shown(instruction._shape)}, but {NEEDS_BOUNDS}"


def literal_problem(constant: Instruction) -> str | None:
    """Check a constant's text against its shape. XLA's parser does, but only a strict reader."""
    if constant._literal_source is not None or is_elided(constant._literal):
        return None
    if any(True in leaf.dynamic for _, leaf in constant._shape.leaves()):
        return None  # XLA prints only the elements within the dynamic size
    try:
        check_literal(constant._shape, constant._literal)
    except TextError as error:
        return f"has a value that is no {shown(constant._shape)}: {error.cause}"
    return None


def _origin_problem(instruction: Instruction) -> str | None:
    if instruction._attributes["origin"].is_synthetic_call:
        return None
    shape = instruction._shape
    if _origin_leaves(instruction._attributes._texts["origin"]) == [i for i, _ in shape.leaves()]:
        return None
    return f"needs an origin that is nested as its shape is, {shown(shape)}"


def _origin_leaves(text: str) -> list[Index]:
    """Return the index of each array in the text of an origin, which decoding flattens."""
    leaves: list[Index] = []
    index = [0]
    for part in _ORIGIN_PART.findall(_STRING.sub("", text).strip()[1:-1]):
        if part == "(":
            index.append(0)
            continue
        if part == ")":
            index.pop()
        else:
            leaves.append(tuple(index[1:]))
        index[-1] += 1
    return leaves
