"""Adds computations to a module together with their callees, in time linear in what is added."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hloscope.errors import EditError

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.module import Module


def adopt(module: Module, callees: Sequence[Computation]) -> None:
    """Add those of `callees`, and of all that they call, that are in no module: all or none."""
    added: list[Computation] = []
    try:
        for callee in outside_modules(callees):
            added.append(module.add_computation(callee))
    except EditError:  # one that was made by hand has changed since it was called
        for callee in reversed(added):
            module.remove_computation(callee)
        raise


def outside_modules(callees: Sequence[Computation]) -> list[Computation]:
    """Return those of `callees`, and of all they call, that are in no module, callees first."""
    order: list[Computation] = []
    seen: set[Computation] = set()
    pending = [(callee, False) for callee in reversed(callees)]
    while pending:
        callee, is_done = pending.pop()
        if is_done:
            order.append(callee)
        elif callee._module is None and callee not in seen:
            seen.add(callee)
            pending.append((callee, True))
            pending.extend([(inner, False) for inner in reversed(callee._callees)])
    return order
