"""The text of source lines, from files that are at hand and seem to be the ones that were traced.

Where the module records columns, every call that it places in a file must still end there.
Where it does not, the file must have an absolute path and be no newer than the module's.
"""

from __future__ import annotations

import ast
import linecache
import os
import warnings
from collections.abc import Sequence
from functools import cache
from importlib.util import decode_source
from pathlib import Path

from hloscope.analysis.sources import SourceLine
from hloscope.render.cells import cell_names_in
from hloscope.reports.common.surroundings import Surroundings

_LARGEST_FILE = 1 << 20
_LONGEST_TEXT = 60
_CLOCK_STEP = 2  # seconds, on the coarsest file systems


class SourceText:
    """Reads the files of one module's lines, each only once."""

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings = surroundings
        self._lines = cache(self.lines_of)

    def __call__(self, sources: Sequence[SourceLine]) -> str:
        """Return the start of the text of the first line, or nothing if it cannot be trusted."""
        if not sources:
            return ""
        lines, number = self._lines(sources[0].file), sources[0].line
        text = lines[number - 1].strip() if 0 < number <= len(lines) else ""
        return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."

    def lines_of(self, file: str) -> list[str]:
        """Return the lines of a file, or none if they cannot be trusted."""
        if file in cell_names_in(file):  # It is named after its text, so it cannot have changed.
            return [line.removesuffix("\n") for line in linecache.getlines(file)]
        path = Path(file)
        try:
            if path.suffix != ".py" or not path.is_file():
                return []
            if not 0 < path.stat().st_size <= _LARGEST_FILE:
                return []
            text = decode_source(path.read_bytes())
            is_same = _is_traced_version(self._surroundings, file, text)
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            return []
        return text.removesuffix("\n").split("\n") if is_same else []


def _is_traced_version(surroundings: Surroundings, file: str, text: str) -> bool:
    if ends := surroundings.call_ends.get(file):
        with warnings.catch_warnings(action="ignore"):  # about the user's escape sequences
            nodes = (n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.expr | ast.stmt))
        return ends <= {(node.end_lineno, node.end_col_offset) for node in nodes}
    if surroundings.dump is None or not os.path.isabs(file):
        return False
    return os.path.getmtime(file) <= os.path.getmtime(surroundings.dump) + _CLOCK_STEP
