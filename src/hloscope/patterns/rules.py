"""`Rule`: a pattern, and the function that says what replaces each match of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from hloscope.ir.instruction import Instruction
from hloscope.patterns.matching import captures_taken, name_of
from hloscope.patterns.reader import read_pattern


@dataclass(frozen=True)
class Rule:
    """A rewrite, as the decorator `rule` makes it.

    Attributes:
        pattern: The text of the pattern that an instruction must match.
        function: Takes a `Builder` and captures by name, and returns the replacement or `None`.
        effects: Whether it may replace instructions that have side effects.
    """

    pattern: str
    function: Callable[..., Instruction | None]
    effects: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        captures_taken(self.function, read_pattern(self.pattern), takes_builder=True)

    @property
    def name(self) -> str:
        """The function's name, by which `Changes` and errors refer to the rule."""
        return name_of(self.function)


def rule(
    pattern: str, *, effects: bool = False
) -> Callable[[Callable[..., Instruction | None]], Rule]:
    """Make a function into a `Rule` for the instructions that match `pattern`.

    The function takes a `Builder`, and then any of the captures by name. It returns the
    replacement, or `None` to decline. It may add to the module, and must leave all other
    edits to `rewrite`. With `effects=True` it may replace instructions that have side effects.
    """
    read_pattern(pattern)
    return lambda function: Rule(pattern, function, effects=effects)
