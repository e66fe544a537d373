"""Which callees are drawn as one group, so that thousands of fusions do not hide the loops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

from hloscope.ir.opcodes import ASYNC_START, CallContext

_Callee = TypeVar("_Callee")

_SMALLEST_GROUP = 3


def is_minor_call(opcode: str, context: str) -> bool:
    """Return whether a call is part of one operation: a fusion, a reducer or an async wrapper."""
    return context == CallContext.EMBEDDED.value or opcode == ASYNC_START.name


def grouped_callees(
    callees: Iterable[tuple[_Callee, str | None]],
) -> Iterator[tuple[list[_Callee], str | None]]:
    """Yield the callees in groups, each with the opcode that calls its members.

    A callee comes with that opcode, or with `None` if it must stay alone. Those that share an
    opcode form a group if there are enough of them. Each other callee is a list of one.
    """
    by_opcode: dict[str | None, list[_Callee]] = {}
    for callee, opcode in callees:
        by_opcode.setdefault(opcode, []).append(callee)
    for opcode, members in by_opcode.items():
        if opcode is not None and len(members) >= _SMALLEST_GROUP:
            yield members, opcode
        else:
            yield from (([member], opcode) for member in members)
