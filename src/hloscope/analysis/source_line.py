"""`SourceLine`, which reports hand to users. It is here so as to stay uncompiled."""

from __future__ import annotations

import dataclasses


@dataclasses.dataclass(frozen=True)
class SourceLine:
    """A line of the user's program. It prints as `file:line`.

    `function` is the function that the line is in, and is empty if the module does not record it.
    """

    file: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"
