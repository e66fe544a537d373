"""Stops rules that would never reach a fixed point."""

from __future__ import annotations

from collections import Counter, deque

from hloscope.errors import EditError
from hloscope.ir.instruction import Instruction
from hloscope.wording import listing

_LEAST_LIMIT = 10_000
_LIMIT_PER_INSTRUCTION = 10
_MOST_ROUNDS = 8
"""How often one value may come back in the same form. A rule with a state may stop by itself."""


class Convergence:
    """Counts rewrites. Without a `limit` it sets its own, and also watches for circles.

    Circles are worth catching early, since each round moves all the users of a value.
    """

    def __init__(self, instruction_count: int, limit: int | None) -> None:
        self._watches_circles = limit is None
        default = _LEAST_LIMIT + _LIMIT_PER_INSTRUCTION * instruction_count
        self._limit = default if limit is None else limit
        self._count = 0
        self._recent_rules: deque[str] = deque(maxlen=_MOST_ROUNDS)
        # For a replacement that was itself replaced, the forms that its value has had.
        self._forms: dict[Instruction, Counter[object] | None] = {}

    def count(self, rule_name: str, old: Instruction, added: Instruction | None) -> None:
        """Count the rewrite of `old`, or raise `EditError` if it is one too many.

        `added` is the replacement, if the rule has made it.
        """
        self._count += 1
        self._recent_rules.append(rule_name)
        if self._count > self._limit:
            raise self._error(
                f"have not converged after {self._limit:,} rewrites, and go on at %{old.name}",
                "pass once=True, or raise limit=",
            )
        if added is None or not self._watches_circles:
            return
        if old not in self._forms:
            self._forms[added] = None
            return
        forms = self._forms[added] = self._forms.pop(old) or Counter()
        form = _form(old)
        forms[form] += 1
        if forms[form] > _MOST_ROUNDS:
            raise self._error(
                f"do not converge: they keep turning %{old.name} back into what it was",
                "or pass once=True",
            )

    def _error(self, what: str, other_ways: str) -> EditError:
        names = listing(sorted(set(self._recent_rules)))
        return EditError(
            f"the rules {what}. The last to apply: {names}.\n"
            f"Make a rule decline what it has already done, {other_ways}."
        )


def _form(instruction: Instruction) -> object:
    """Return a key that is equal for instructions that are written alike."""
    return (
        instruction.opcode,
        instruction.shape,
        instruction.operands,
        instruction.attributes,
        instruction.called_computations,
        instruction.literal,
    )
