"""Tables of buffers, in which those that would read alike share one row."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from hloscope.render.layout import Column
from hloscope.render.output import DEFAULT_ROWS, Output, sources_text
from hloscope.reports.common.phrases import bare_shape
from hloscope.reports.common.totals import grouped
from hloscope.reports.memory.model import MemoryBuffer
from hloscope.wording import human_bytes

_LAYER_NUMBER = re.compile(r"(?<=[\[._'])\d+")
_COLUMNS = (
    Column("size", right=True),
    Column("count", right=True),
    "shape",
    "what",
    "source",
    "held",
    Column("name", optional=True),
)

Cells = Callable[[MemoryBuffer], tuple[str, str, str]]
"""What a buffer is, for how long it is held, and its name."""


def render_buffers(
    title: str,
    buffers: Sequence[MemoryBuffer],
    cells: Cells,
    out: Output,
    default_rows: int = DEFAULT_ROWS,
) -> None:
    """Write a table of buffers, if there are any. `--full` gives each a row of its own."""

    def likeness(buffer: MemoryBuffer) -> object:
        what, held, _ = cells(buffer)
        what, shape = _LAYER_NUMBER.sub("*", what), bare_shape(buffer.shape)
        return buffer.bytes, shape, what, _source(buffer), buffer.function, held

    if buffers:
        folded = [[b] for b in buffers] if out.is_full else grouped(buffers, likeness).values()
        ranked = sorted(folded, key=lambda alike: -len(alike) * alike[0].bytes)
        out.heading(f"{title}: {human_bytes(sum(buffer.bytes for buffer in buffers))}")
        rows = (_row(alike, cells) for alike in ranked)
        out.table(_COLUMNS, rows, len(ranked), default_rows=default_rows)


def _row(alike: list[MemoryBuffer], cells: Cells) -> list[object]:
    first, is_folded = alike[0], len(alike) > 1
    what, held, name = cells(first)
    if any(cells(each)[0] != what for each in alike):
        what = _LAYER_NUMBER.sub("*", what)
    return [
        human_bytes(len(alike) * first.bytes),
        f"{len(alike):,} x" if is_folded else None,
        bare_shape(first.shape),
        what,
        _source(first),
        held,
        f"{name} ..." if is_folded and name else name,
    ]


def _source(buffer: MemoryBuffer) -> str:
    return sources_text(buffer.sources, is_inferred=buffer.is_source_inferred)
