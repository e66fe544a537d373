"""The text of source lines, from files that are at hand and seem to be the ones that were traced.

Where the module records columns, every call that it places in a file must still end there.
Where it does not, the file must have an absolute path and be no newer than the module's.
"""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Sequence
from functools import cache
from importlib.util import decode_source
from pathlib import Path

from hloscope.analysis.sources import SourceLine
from hloscope.ir.module import Module
from hloscope.ir.unchecked import frames_of

_LARGEST_FILE = 1 << 20
_LONGEST_TEXT = 60
_CLOCK_STEP = 2  # seconds, on the coarsest file systems


class SourceText:
    """Reads the files of one module's lines, each only once. Without a module it reads none."""

    def __init__(self, module: Module | None = None) -> None:
        self._module = module
        self._lines = cache(self._read)

    def __call__(self, sources: Sequence[SourceLine]) -> str:
        """Return the start of the text of the first line, or nothing if it cannot be trusted."""
        text = self._lines(sources[0].file).get(sources[0].line, "").strip() if sources else ""
        return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 3]}..."

    def _read(self, file: str) -> dict[int, str]:
        path = Path(file)
        try:
            if self._module is None or path.suffix != ".py" or not path.is_file():
                return {}
            if not 0 < path.stat().st_size <= _LARGEST_FILE:
                return {}
            text = decode_source(path.read_bytes())
            is_same = _is_traced_version(self._module, file, text)
        except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
            return {}
        return dict(enumerate(text.split("\n"), 1)) if is_same else {}


def _is_traced_version(module: Module, file: str, text: str) -> bool:
    frames = frames_of(module)
    ends = frames.ends_in(file) if frames else set()
    if ends:
        with warnings.catch_warnings(action="ignore"):  # about the user's escape sequences
            nodes = (n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.expr | ast.stmt))
        return ends <= {(node.end_lineno, node.end_col_offset) for node in nodes}
    dump = module.origin.file
    if dump is None or not os.path.isabs(file):
        return False
    return os.path.getmtime(file) <= os.path.getmtime(dump) + _CLOCK_STEP
