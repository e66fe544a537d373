"""The header of a candidate: the input's, with what it says of the entry's signature renumbered."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from hloscope.errors import HloError
from hloscope.ir import unchecked
from hloscope.ir.module import Module
from hloscope.ir.semantics.header import SIGNATURE_ATTRIBUTES
from hloscope.ir.shape import Index, index_text, shape_at

NewIndex: TypeAlias = Callable[[Index], Index | None]

_LAYOUT, _ALIASES, _DONORS, *_PROPAGATION = SIGNATURE_ATTRIBUTES


def renumber_header(new: Module, old: Module, numbers: dict[int, int], output: NewIndex) -> None:
    """Make a header that was copied from `old` true of the entry of `new`.

    `numbers` has the new number of each parameter that remains, and `output` gives the new index
    of a part of the result. A donation stays if both its ends do.
    """
    is_same = (
        len(numbers) == old.entry.parameter_count == new.entry.parameter_count
        and new.entry.root.shape == old.entry.root.shape
        and all(output(index) == index for index in old.entry.root.shape.indices[1:])
    )
    if is_same:
        return
    texts: dict[str, str | None] = dict.fromkeys(SIGNATURE_ATTRIBUTES)
    taken = ", ".join(str(each.shape) for each in new.entry.parameters)
    texts[_LAYOUT] = f"{{({taken})->{new.entry.root.shape}}}"
    with suppress(HloError):  # what cannot be read cannot be renumbered, and goes
        texts[_ALIASES] = _braced(_aliases(new, old, numbers, output))
        donors = [e for e in old.attributes.get(_DONORS, ()) if e.parameter_number in numbers]
        texts[_DONORS] = _braced(
            [f"({numbers[e.parameter_number]}, {index_text(e.parameter_index)})" for e in donors]
        )
    for key in _PROPAGATION:  # one flag stands for all, and a list for one each
        text = old.attributes.text(key)
        texts[key] = None if "," in (text or "") else text
    for key, text in texts.items():
        if key in old.attributes:
            unchecked.set_header_attribute(new, key, text)


def _aliases(new: Module, old: Module, numbers: dict[int, int], output: NewIndex) -> list[str]:
    found = []
    for alias in old.attributes.get(_ALIASES, ()):
        index, number = output(alias.output_index), numbers.get(alias.parameter_number)
        if index is None or number is None:
            continue
        before = shape_at(old.entry.root.shape, alias.output_index)
        if shape_at(new.entry.root.shape, index) == before:
            source = f"({number}, {index_text(alias.parameter_index)}, {alias.kind})"
            found.append(f"{index_text(index)}: {source}")
    return found


def _braced(entries: list[str]) -> str | None:
    return f"{{ {', '.join(entries)} }}" if entries else None
