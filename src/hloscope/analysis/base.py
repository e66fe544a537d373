"""What every analysis shares: it answers for one revision of one module."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypeAlias

from hloscope.errors import HloError, StaleAnalysisError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module

Rules: TypeAlias = Literal["sound", "xla"]


def is_sound(rules: str) -> bool:
    """Whether `rules` names the sound rules, as opposed to XLA's."""
    if rules not in ("sound", "xla"):
        raise HloError(f"rules must be 'sound' or 'xla', not {rules!r}")
    return rules == "sound"


def thread_set(threads: Iterable[str] | None) -> frozenset[str]:
    """The execution threads to analyse, where none means all. A string is one thread."""
    return frozenset([threads] if isinstance(threads, str) else threads or ())


class Analysis:
    """Results in side tables, indexed by the dense ids of instructions and computations."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._revision = module._revision

    @property
    def module(self) -> Module:
        """The module that was analysed."""
        return self._module

    def _renew(self) -> None:
        """Answer for the present revision, whose edits `Analyses` knows to have changed nothing."""
        self._revision = self._module._revision

    def _check_fresh(self) -> None:
        if self._revision != self._module._revision:
            raise StaleAnalysisError(
                f"{self._module._name} was edited after this analysis was built; build a new one"
            )

    def _instruction_id(self, instruction: Instruction) -> int:
        """The instruction's row in side tables, if it belongs to this revision of the module."""
        self._check_fresh()  # first, since the edit may have been this instruction's removal
        self._computation_id(instruction.parent)
        return instruction._id

    def _computation_id(self, computation: Computation) -> int:
        self._check_fresh()
        if computation._module is not self._module:
            raise HloError(f"%{computation._name} is not in the module that was analysed")
        return computation._id
