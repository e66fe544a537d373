"""What it would save if arrays took no more memory than their data."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from hloscope.buffers.what_if import resized
from hloscope.reports.common.phrases import at
from hloscope.reports.common.totals import grouped
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.padding import is_padded, padding_of, padding_text
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.run import MOST_TRIED, Run, largest_first


def padded_arrays(run: Run) -> Iterator[Saving]:
    """Predict the savings of the largest shapes that have heavy padding."""
    padded = largest_first(each for each in run.what_if.arrays if is_padded(each.values[0].shape))
    by_shape = grouped(padded, lambda each: each.values[0].shape)
    for shape, alike in islice(by_shape.items(), MOST_TRIED):
        sources = tuple(run.lines(alike))
        padding = padding_of("", shape, shape.bytes, shape.data_bytes, sources, shape.memory_space)
        message = " ".join(padding_text(padding, at(sources)))
        size = run.what_if.fall({each: resized(each, shape.data_bytes) for each in alike})
        yield saving(SavingKind.PADDING, size, message, sources, run.names(alike))
