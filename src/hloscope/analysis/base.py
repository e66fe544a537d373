"""What every analysis shares: it answers for one revision of one module.

An analysis keeps its results beside the IR, in tables indexed by the ids of instructions and
computations. It notes the module's revision, and raises `StaleAnalysisError` after any edit.

Compiled analyses walk a computation with `while instruction is not None`, along its linked list.
That is a plain loop in C, whereas `computation.instructions` first copies the list into a tuple.
They mark small result classes `acyclic`, which keeps them out of the cycle collector's lists.
"""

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
    """Return whether `rules` names the sound rules and not XLA's. Any other name is an error."""
    if rules not in ("sound", "xla"):
        raise HloError(f"rules must be 'sound' or 'xla', not {rules!r}")
    return rules == "sound"


def thread_set(threads: Iterable[str] | None) -> frozenset[str]:
    """Return the execution threads to analyse, as a set that is empty for all of them.

    A single string names one thread.
    """
    return frozenset([threads] if isinstance(threads, str) else threads or ())


class Analysis:
    """The base class of results that hold for one revision of one module."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._revision = module._revision

    @property
    def module(self) -> Module:
        """The module that was analysed."""
        return self._module

    def _renew(self) -> None:
        """Accept the present revision. `Analyses` calls this after edits that cannot matter."""
        self._revision = self._module._revision

    def _check_fresh(self) -> None:
        """Raise `StaleAnalysisError` if the module has been edited."""
        if self._revision != self._module._revision:
            raise StaleAnalysisError(
                f"{self._module._name} was edited after this analysis was built; build a new one"
            )

    def _instruction_id(self, instruction: Instruction) -> int:
        """Return the id of an instruction, after checking that this analysis can answer for it."""
        self._check_fresh()  # first, since the edit may have been this instruction's removal
        self._computation_id(instruction.parent)
        return instruction._id

    def _computation_id(self, computation: Computation) -> int:
        """Return the id of a computation, after checking that this analysis can answer for it."""
        self._check_fresh()
        if computation._module is not self._module:
            raise HloError(f"%{computation._name} is not in the module that was analysed")
        return computation._id
