"""The header of a candidate: the input's, with what it says of the entry's signature renumbered."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from hloscope.ir import unchecked
from hloscope.ir.editing.signature import SignatureChange
from hloscope.ir.module import Module
from hloscope.ir.shape import Index, shape_at

NewIndex: TypeAlias = Callable[[Index], Index | None]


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
    result = new.entry.root.shape
    outputs = {
        index: moved
        for index, leaf in old.entry.root.shape.leaves()
        if (moved := output(index)) is not None and shape_at(result, moved) == leaf
    }
    parameters = [each.shape for each in new.entry.parameters]
    change = SignatureChange(old.entry, parameters, result, numbers, outputs)
    for key, text in change.texts().items():
        unchecked.set_header_attribute(new, key, text)
