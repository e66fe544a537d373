"""Picks the module or stage that a user means by a name, a number or a fragment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from hloscope.errors import HloError
from hloscope.ir.origin import FINAL_STAGE
from hloscope.wording import did_you_mean, listing, printable


class Option(NamedTuple):
    """A module or stage to pick. Its `label` is unique; its `names` and `number` need not be."""

    label: str
    names: tuple[str, ...]
    number: int | None


def stage_option(name: str, step: int | None, pass_name: str | None) -> Option:
    """Return the option for a stage. Plain "before" and "after" refer to the optimizations."""
    names = (name, name.removesuffix("_optimizations"), pass_name or name)
    return Option(name, names, step)


def plain_stage(wanted: str | int) -> str | int:
    """Return a stage's name without the platform that XLA puts before it in a file's name."""
    return (
        FINAL_STAGE if str(wanted).endswith(f"_{FINAL_STAGE}") or wanted == "optimized" else wanted
    )


def matching(wanted: str | int, options: Sequence[Option]) -> list[int]:
    """Return the indices of the best fits for `wanted`: by label, number, name or fragment."""
    word = str(wanted)
    is_number = word.isdecimal() and len(word) < 19
    fits = [
        [option.label == word for option in options],
        [is_number and option.number == int(word) for option in options],
        [word in option.names for option in options],
        [not is_number and word.lower() in option.label.lower() for option in options],
    ]
    return [index for index, fit in enumerate(next(filter(any, fits), [])) if fit]


def pick(wanted: str | int, options: Sequence[Option], noun: str, owner: str | None) -> int:
    """Return the index of the one option that `wanted` fits, or raise `HloError`.

    The message says that `owner`, a file or a module, has no such `noun`, or several.
    """
    found = matching(wanted, options)
    if len(found) == 1:
        return found[0]
    owner = owner or "the input"
    if found:
        labels = listing([options[index].label for index in found], most=8)
        message = f"{owner} has {len(found):,} {noun}s that match '{wanted}': {labels}."
        raise HloError(printable(f"{message} Choose one by its number or its full name."))
    names = dict.fromkeys(name for option in options for name in option.names)
    advice = did_you_mean(str(wanted), names, prefix="")
    labels = listing([option.label for option in options], most=8)
    raise HloError(printable(f"{owner} has no {noun} '{wanted}'.{advice} It has {labels}."))
