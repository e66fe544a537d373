"""What the searches return: plain data that prints as a short explanation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hloscope.analysis.sources import SourceLine
from hloscope.ir.shape import index_text
from hloscope.wording import counted, printable

Number: TypeAlias = bool | int | float | complex

_LONGEST_TEXT = 200
_MOST_OPERANDS = 8
_REACHES = "It reaches the result."


@dataclass(frozen=True)
class Caller:
    """A call, fusion, branch or loop around an instruction, and which `computation` it runs.

    `iteration` counts from 0, and is `None` unless this is a loop.
    """

    instruction: str
    opcode: str
    computation: str
    source: SourceLine | None
    iteration: int | None


@dataclass(frozen=True)
class Operand:
    """What an instruction read.

    `value` is the element that went into the reported one, if there is just one. `least` and
    `greatest` are of the finite elements, and of their magnitudes if they are complex.
    """

    instruction: str
    shape: str
    value: Number | None
    least: Number | None
    greatest: Number | None
    non_finite: int


@dataclass(frozen=True)
class Observation:
    """One element of what one instruction computed, at one time.

    `instruction` and `computation` are names in the module, and `text` is the instruction's line.
    `path` leads to it from the entry. `tuple_index` picks the array of a tuple, and `index` the
    element of that.
    """

    instruction: str
    opcode: str
    computation: str
    text: str
    source: SourceLine | None
    op_name: str
    path: tuple[Caller, ...]
    tuple_index: tuple[int, ...]
    index: tuple[int, ...]
    value: Number
    operands: tuple[Operand, ...]

    @property
    def iterations(self) -> tuple[int, ...]:
        """The iteration of each loop around the instruction, outermost first, counted from 0."""
        return tuple(each.iteration for each in self.path if each.iteration is not None)


@dataclass(frozen=True)
class NonFinite(Observation):
    """Where a NaN or an infinity began.

    `count` is how many elements of that array were not finite. `reaches_result` says whether one
    in the module's result was traced to it, and `notes` what else bears on the answer.
    """

    cause: Literal["input", "constant", "computed"]
    count: int
    reaches_result: bool
    notes: tuple[str, ...]

    def __str__(self) -> str:
        cause = {"input": " in the input", "constant": ", from a constant", "computed": ""}
        headline = f"{_at(self)}{_element(self)} is {_number(self.value)}{cause[self.cause]}"
        lines = [headline, *_details(self)]
        reach = _REACHES if self.reaches_result else "No NaN or infinity of the result is from it."
        lines.append(f"Not finite here: {counted(self.count, 'element')}. {reach}")
        return "\n".join(map(printable, [*lines, *self.notes]))


@dataclass(frozen=True)
class Difference(Observation):
    """Where two runs part. Its own fields are the first run's, and `other` has the second's.

    `count` is how many elements of that array differ. `reaches_result` says whether values that
    differ lead from it to the module's result, and `notes` what else bears on the answer.
    """

    other: Observation
    count: int
    reaches_result: bool
    notes: tuple[str, ...]

    def __str__(self) -> str:
        mine, theirs = _number(self.value, self.other.value), _number(self.other.value, self.value)
        lines = [f"{_at(self)}{_element(self)} is {mine}", *_details(self)]
        lines += [f"In the second run {_element(self.other)} is {theirs}"]
        lines += _details(self.other, has_path=False)
        reach = _REACHES if self.reaches_result else "No difference in the result is from it."
        lines.append(f"Different here: {counted(self.count, 'element')}. {reach}")
        return "\n".join(map(printable, [*lines, *self.notes]))


def _at(seen: Observation) -> str:
    return f"{seen.source}: " if seen.source else ""


def _element(seen: Observation) -> str:
    part = index_text(seen.tuple_index) if seen.tuple_index else ""
    return f"%{seen.instruction}{part}{list(seen.index) if seen.index else ''}"


def _details(seen: Observation, *, has_path: bool = True) -> list[str]:
    text = seen.text if len(seen.text) <= _LONGEST_TEXT else f"{seen.text[:_LONGEST_TEXT]}..."
    lines = [f"  {text}", *(f"    {_operand(each)}" for each in seen.operands[:_MOST_OPERANDS])]
    if more := len(seen.operands[_MOST_OPERANDS:]):
        lines.append(f"    and {more:,} more")
    for caller in reversed(seen.path) if has_path else ():
        how = "called by" if caller.iteration is None else f"iteration {caller.iteration:,} of"
        line = f" ({caller.source})" if caller.source else ""
        lines.append(f"  in %{caller.computation}, {how} %{caller.instruction}{line}")
    return lines


def _operand(operand: Operand) -> str:
    facts = [] if operand.value is None else [_number(operand.value)]
    if operand.least is not None and operand.greatest is not None:
        if operand.least != operand.greatest:
            facts.append(f"ranges from {_number(operand.least)} to {_number(operand.greatest)}")
        elif operand.value is None:
            facts.append(f"all {_number(operand.least)}")
    if operand.non_finite and not operand.shape.endswith("[]"):
        facts.append(f"{operand.non_finite:,} not finite")
    return f"%{operand.instruction}: {'; '.join(facts) or 'empty'}"


def _number(value: Number, unlike: Number | None = None) -> str:
    """Format a number briefly, or in full if that would look the same as `unlike`."""
    if isinstance(value, int):
        return str(value).lower()
    return repr(value) if unlike is not None and f"{value:g}" == f"{unlike:g}" else f"{value:g}"
