"""The cells of the running notebook, which Python knows as temporary files.

`/tmp/ipykernel_81/2907.py` is shown as `Cell In[3]`, as in IPython's tracebacks.
"""

from __future__ import annotations

import linecache
import re
import sys

_CELL_FILE = re.compile(r"ipykernel_\d|ipython-input-\d")


def cell_names_in(text: str) -> dict[str, str]:
    """Return the names of the cells by their files, unless the text clearly has no such file.

    A cell is recognized by its code, since IPython 7 has no public way to name a file.
    """
    ipython = sys.modules.get("IPython")
    shell = ipython and _CELL_FILE.search(text) and ipython.get_ipython()
    if not shell:
        return {}
    numbers = {code.strip(): n for n, code in enumerate(shell.history_manager.input_hist_parsed)}
    files = filter(_CELL_FILE.search, list(linecache.cache))
    codes = {file: "".join(linecache.getlines(file)).strip() for file in files}
    return {file: f"Cell In[{numbers[code]}]" for file, code in codes.items() if code in numbers}


def with_cell_names(text: str) -> str:
    """Replace each cell's file by the cell's name."""
    for file, name in cell_names_in(text).items():
        text = text.replace(file, name)
    return text
