"""Refuses an argument of the wrong type, in the same words whether or not hloscope is compiled."""

from __future__ import annotations

import operator
from collections.abc import Iterable, MutableMapping
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from hloscope.errors import EditError
from hloscope.ir.opcodes import OPCODES, Opcode, known_opcode
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.shape_reader import parse_shape

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation

_Kind = TypeVar("_Kind")


class Mistake(Protocol):
    """Whatever else a caller passes. No type fits this, so a type checker still objects.

    An edit that takes `Instruction | Mistake` gets to see the mistake and to say what it is.
    With a plain `Instruction`, compiled code would raise `TypeError` before the edit began.
    """

    def _is_no_valid_argument(self) -> None: ...


def one(value: object, kind: type[_Kind], what: str) -> _Kind:
    """Return `value`, which must be of this kind. `what` names the argument."""
    if isinstance(value, kind):
        return value
    article = "an" if kind.__name__[0] in "AEIOU" else "a"
    raise EditError(f"{what} must be {article} {kind.__name__}, not {value!r:.80}")


def many(values: object, kind: type[_Kind], what: str) -> list[_Kind]:
    """Return `values` as a new list. Each must be of this kind."""
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise EditError(f"{what} must be a list of {kind.__name__}s, not {values!r:.80}")
    found = list(values)
    for value in found:
        if not isinstance(value, kind):
            one(value, kind, f"each of {what}")
    return found


def computations(values: object, what: str) -> list[Computation]:
    """Return `many` computations, for the files that `Computation` itself imports."""
    from hloscope.ir.computation import Computation

    return many(values, Computation, what)


def integer(value: Any, what: str) -> int:
    """Return an integer of any type, such as NumPy's, as an `int`."""
    try:
        return operator.index(value)
    except TypeError:
        raise EditError(f"{what} must be an integer, not {value!r:.80}") from None


def mapping(value: object) -> MutableMapping[Any, Any]:
    """Return the `mapping` of a clone, or a new one for `None`."""
    if value is None or isinstance(value, MutableMapping):
        return {} if value is None else value
    raise EditError(f"mapping must be a dict, not {value!r:.80}")


def shape(value: object) -> Shape:
    """Return a shape, or the one that a text spells."""
    return parse_shape(value) if isinstance(value, str) else one(value, Shape, "a shape")


def opcode(value: object) -> Opcode:
    """Return the table's own row for an opcode or a name, or an unknown opcode that was read."""
    if isinstance(value, str):
        return known_opcode(value)
    row = one(value, Opcode, "an opcode")
    return OPCODES.get(row.name, row)
