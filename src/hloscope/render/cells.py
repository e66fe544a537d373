"""The cells of the running notebook, which Python knows as temporary files.

`/tmp/ipykernel_81/2907.py` is shown as `Cell In[3]`, as in IPython's tracebacks.
"""

from __future__ import annotations

import linecache
import re
import sys

_CELL_FILE = re.compile(r"ipykernel_\d|<ipython-input-\d")


def cell_name(file: str) -> str | None:
    """Return the name of the cell that a file stands for, if it is one of this kernel's."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    label = shell and shell.compile.format_code_name(file)
    return " ".join(label) if label else None


def cell_names_in(text: str) -> dict[str, str]:
    """Return the names of the cells by their files, unless the text clearly has no such file."""
    if "IPython" not in sys.modules or not _CELL_FILE.search(text):
        return {}
    return {file: name for file in list(linecache.cache) if (name := cell_name(file))}


def with_cell_names(text: str) -> str:
    """Replace each cell's file by the cell's name."""
    for file, name in cell_names_in(text).items():
        text = text.replace(file, name)
    return text
