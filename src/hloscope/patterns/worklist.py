"""The instructions that rules have yet to be tried on."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from hloscope.ir.instruction import Instruction

_WIDE = 32


class Worklist:
    """A queue that holds each instruction once, with how many levels of users must follow it.

    Users are queued when an instruction is taken and not when it is put, so that a thousand
    changes below one instruction look at its users once. For the same reason an instruction with
    many operands or users that is put again waits until only such instructions are left.
    """

    def __init__(self, instructions: Iterable[Instruction]) -> None:
        self._levels = dict.fromkeys(instructions, 0)
        self._narrow = deque(self._levels)
        self._wide: deque[Instruction] = deque()

    def __bool__(self) -> bool:
        return bool(self._levels)

    def put(self, instruction: Instruction, levels: int) -> None:
        """Queue an instruction, unless it is waiting already."""
        if instruction not in self._levels:
            is_wide = max(instruction.operand_count, instruction.user_count) > _WIDE
            (self._wide if is_wide else self._narrow).append(instruction)
        self._levels[instruction] = max(levels, self._levels.get(instruction, 0))

    def put_first(self, added: list[Instruction]) -> None:
        """Queue new instructions ahead of all others, and so ahead of their users."""
        self._levels.update(dict.fromkeys(added, 0))
        self._narrow.extendleft(reversed(added))

    def take(self) -> tuple[Instruction, int]:
        """Remove the next instruction, and return it with its levels."""
        instruction = (self._narrow or self._wide).popleft()
        return instruction, self._levels.pop(instruction)
