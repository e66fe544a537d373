"""Finds an earlier instruction that is written like a given one, so that work on it can be reused.

>>> from hloscope.ir.lookalikes import Lookalikes
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   y = f32[8] negate(x)
...   z = f32[8] negate(y)
... }''')
>>> x, y, z = module.entry.instructions
>>> seen = Lookalikes()
>>> seen.add(y)
>>> seen.find(z) is y, seen.find(x)
(True, None)

Two instructions look alike if they have the same opcode, shape and attributes, their operands
have the same shapes, and so have their callees' parameters and roots. A model of 40,000
instructions has only a few hundred looks, apart from its collectives and tuple indices.

The readers give parts that are written alike one object, so parts are compared by identity.
A likeness can therefore be missed, which costs time, but none is ever made up.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction

_DIGEST_MASK: Final = (1 << 52) - 1


@final
class Lookalikes:
    """A set of instructions in which one is found by its look, in time linear in its operands."""

    def __init__(self) -> None:
        self._by_digest: Final[dict[int, Instruction]] = {}

    def add(self, instruction: Instruction) -> None:
        """Let `find` return this instruction for those that look like it."""
        self._by_digest[_digest(instruction)] = instruction

    def find(self, instruction: Instruction) -> Instruction | None:
        """Return an added instruction that looks like this one, if there is one."""
        other = self._by_digest.get(_digest(instruction))
        return other if other is not None and _look_alike(instruction, other) else None


def _digest(instruction: Instruction) -> i64:
    digest = _mixed(
        _mixed(_mixed(0, instruction._opcode), instruction._attributes), instruction._shape
    )
    for operand in instruction._operands:
        digest = _mixed(digest, operand._shape)
    return digest


def _mixed(digest: i64, part: object) -> i64:
    identity: i64 = id(part) >> 4  # objects are aligned to 16 bytes
    return (digest * 1021 + identity) & _DIGEST_MASK


def _look_alike(a: Instruction, b: Instruction) -> bool:
    if a._opcode is not b._opcode or a._shape is not b._shape or a._attributes is not b._attributes:
        return False
    if len(a._callees) != len(b._callees) or not _same_shapes(a._operands, b._operands):
        return False
    return all(_same_signature(a._callees[n], b._callees[n]) for n in range(len(a._callees)))


def _same_signature(a: Computation, b: Computation) -> bool:
    return a.root._shape is b.root._shape and _same_shapes(a._parameters, b._parameters)


def _same_shapes(a: list[Instruction], b: list[Instruction]) -> bool:
    return len(a) == len(b) and all(a[n]._shape is b[n]._shape for n in range(len(a)))
