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
    """A call, fusion, conditional or loop that an instruction ran inside.

    `instruction` and `computation` are the names of the caller and of what it called, and `source`
    is the caller's line in your program. `iteration` counts from 0, and is `None` unless this is
    a loop.
    """

    instruction: str
    opcode: str
    computation: str
    source: SourceLine | None
    iteration: int | None


@dataclass(frozen=True)
class Operand:
    """The values that one operand had when the reported instruction ran.

    `instruction` is the operand's name. `value` is the element from which the reported one was
    computed, if there is just one. `least` and `greatest` bound the finite elements, or their
    magnitudes if they are complex, and `non_finite` counts the NaNs and infinities.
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

    `instruction` and `computation` are names in the module, `text` is the instruction as HLO, and
    `source` is its line in your program. `path` has the callers around it, outermost first.
    `tuple_index` picks the array if the result is a tuple, `index` picks the element of that
    array, and `value` is that element.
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

    `cause` says whether an argument held it, a constant held it, or the instruction computed it.
    `count` is how many elements of that array were not finite. `reaches_result` says whether a
    NaN or an infinity in the module's result comes from it. `notes` has any caveats.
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
    """The first value in which two runs differ.

    Its own fields describe the first run, and `other` describes the second. `count` is how many
    elements of that array differ. `reaches_result` says whether the difference carries through
    to the module's result. `notes` has any caveats.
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
