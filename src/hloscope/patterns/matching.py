"""`match` and `find`: XLA's `Match`, for one instruction and for many."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.walks import all_instructions
from hloscope.patterns.nodes import State
from hloscope.patterns.reader import Pattern, read_pattern
from hloscope.wording import listing


@dataclass(frozen=True)
class Match:
    """An `instruction` that matches a pattern.

    `captures` maps each name in the pattern to what it stands for. Each is also an attribute of
    the match, as in `found.x`.
    """

    instruction: Instruction
    captures: Mapping[str, Any]

    def __getattr__(self, name: str) -> Any:
        captures = vars(self).get("captures", {})  # a copy that is being made has none yet
        if name not in captures:
            raise AttributeError(f"the pattern does not capture '{name}'")
        return captures[name]


def match(
    pattern: str, instruction: Instruction, *, where: Callable[..., object] | None = None
) -> Match | None:
    """Return how `instruction` matches a pattern such as `"add(x, 0)"`, or `None` if it does not.

    `where` is a function that takes any of the captures by name. A match counts only if it
    returns true.
    """
    first_match = _matcher(pattern, where)
    if not isinstance(instruction, Instruction):
        raise HloError(f"match takes an Instruction, not {type(instruction).__name__}; try find")
    _ = instruction.parent  # refuses one that has been removed, and so has lost its operands
    return first_match(instruction)


def find(
    scope: Module | Computation, pattern: str, *, where: Callable[..., object] | None = None
) -> list[Match]:
    """Return what `match` gives for each instruction of a module or a computation, in order."""
    require_scope(scope)
    instructions = all_instructions(scope) if isinstance(scope, Module) else scope.instructions
    return list(filter(None, map(_matcher(pattern, where), instructions)))


def require_scope(scope: object) -> None:
    """Refuse anything but a module or a computation."""
    if not isinstance(scope, Module | Computation):
        raise HloError(f"expected a Module or a Computation first, not {type(scope).__name__}")


def _matcher(
    text: str, where: Callable[..., object] | None
) -> Callable[[Instruction], Match | None]:
    pattern = read_pattern(text)
    names = () if where is None else captures_taken(where, pattern, takes_builder=False)

    def first_match(instruction: Instruction) -> Match | None:
        for captures, _ in pattern.node.solve(instruction, State({})):
            if where is None or where(**{name: captures[name] for name in names}):
                return Match(instruction, captures)
        return None

    return first_match


def name_of(function: object) -> str:
    """Return what to call a function in a message."""
    return getattr(function, "__name__", type(function).__name__)


def captures_taken(
    function: Callable[..., object], pattern: Pattern, *, takes_builder: bool
) -> tuple[str, ...]:
    """Return the captures to pass to `function` by name. It may not need any other argument."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        raise HloError(f"expected a Python function, not {type(function).__name__}") from None
    parameters = signature.parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    names = tuple(name for name in pattern.names if takes_all or name in parameters)
    try:
        signature.bind(*[None] * takes_builder, **dict.fromkeys(names))
    except TypeError as error:
        builder = "a builder, under a name that is not a capture's, and then " * takes_builder
        captured = listing(pattern.names, most=12) if pattern.names else "it has none"
        raise HloError(
            f"{name_of(function)} must take {builder}only the pattern's captures ({captured}): "
            f"{error}"
        ) from None
    return names
