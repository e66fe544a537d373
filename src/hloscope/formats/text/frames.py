"""Reads and prints the four stack-frame tables that follow a module's header."""

from __future__ import annotations

from typing import Final

from hloscope.ir.source import FrameTable
from hloscope.ir.syntax.scanner import CLOSE_BRACE, COMMA, Scanner, TextError, is_digit, quote

_LOCATION: Final = ("file_name_id", "function_name_id", "line", "end_line", "column", "end_column")
_FRAME: Final = ("file_location_id", "parent_frame_id")

_PARENT_OFFSET: Final = 1
"""XLA's text has every `parent_frame_id` one higher than the frame that it means."""


def read_frames(scanner: Scanner) -> FrameTable | None:
    """Read the tables at the cursor, if there are any."""
    if not scanner.accept_word("FileNames"):
        return None
    files = _names(scanner)
    _heading(scanner, "FunctionNames")
    functions = _names(scanner)
    _heading(scanner, "FileLocations")
    locations = [(r[0], r[1], r[2], r[3], r[4], r[5]) for r in _records(scanner, _LOCATION)]
    _heading(scanner, "StackFrames")
    frames = [(row[0], row[1] - _PARENT_OFFSET) for row in _records(scanner, _FRAME)]
    return FrameTable(files, functions, locations, frames)


def _heading(scanner: Scanner, word: str) -> None:
    if not scanner.accept_word(word):
        raise scanner.expected(f"the table '{word}'")


def _next_row(scanner: Scanner, number: int) -> bool:
    if not is_digit(scanner.peek()):
        return False
    start = scanner.position
    if scanner.integer() != number:
        raise TextError(f"expected row {number} of this table; were rows cut out?", start)
    return True


def _names(scanner: Scanner) -> list[str]:
    names: list[str] = []
    while _next_row(scanner, len(names) + 1):
        names.append(scanner.string())
    return names


def _records(scanner: Scanner, keys: tuple[str, ...]) -> list[list[int]]:
    rows: list[list[int]] = []
    while _next_row(scanner, len(rows) + 1):
        row = [0] * len(keys)
        scanner.expect("{")
        while not scanner.accept_code(CLOSE_BRACE):
            start = scanner.position
            key = scanner.word("a field")
            if key not in keys:
                raise TextError(f"this table has no field '{key}'", start, len(key))
            scanner.expect("=")
            row[keys.index(key)] = scanner.integer()
            scanner.accept_code(COMMA)
        rows.append(row)
    return rows


def frames_text(table: FrameTable) -> str:
    """Return the tables as XLA prints them, each followed by a blank line."""
    if table.own and not table.frames:  # It is only there to say which packages are the user's.
        return ""
    frames = [(location, parent + _PARENT_OFFSET) for location, parent in table.frames]
    sections = {
        "FileNames": [quote(name) for name in table.files],
        "FunctionNames": [quote(name) for name in table.functions],
        "FileLocations": [_record_text(_LOCATION, row) for row in table.locations],
        "StackFrames": [_record_text(_FRAME, row) for row in frames],
    }
    lines: list[str] = []
    for heading, rows in sections.items():
        lines += [heading, *[f"{number} {row}" for number, row in enumerate(rows, 1)], ""]
    return "\n".join(lines) + "\n"


def _record_text(keys: tuple[str, ...], row: tuple[int, ...]) -> str:
    return "{" + " ".join([f"{key}={row[n]}" for n, key in enumerate(keys)]) + "}"
