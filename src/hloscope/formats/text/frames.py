"""Reads and prints the four stack-frame tables that follow a module's header."""

from __future__ import annotations

from typing import Final

from librt.strings import StringWriter
from mypy_extensions import i64

from hloscope.ir.source import FrameTable
from hloscope.ir.syntax.scanner import (
    CLOSE_BRACE,
    COMMA,
    EQUALS,
    Scanner,
    TextError,
    is_digit,
    quote,
)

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
    words = tuple([key.encode() for key in keys])
    while _next_row(scanner, len(rows) + 1):
        row = [0] * len(keys)
        scanner.expect("{")
        while not scanner.accept_code(CLOSE_BRACE):
            place = scanner.accept_one_of(words)
            if place < 0:
                start = scanner.position
                key = scanner.word("a field")
                raise TextError(f"this table has no field '{key}'", start, len(key))
            if not scanner.accept_code(EQUALS):
                raise scanner.expected("'='")
            row[place] = scanner.integer()
            scanner.accept_code(COMMA)
        rows.append(row)
    return rows


def print_frames(table: FrameTable, out: StringWriter) -> None:
    """Write the tables as XLA prints them, each followed by a blank line."""
    if table.own and not table.frames:  # It is only there to say which packages are the user's.
        return
    for heading, names in (("FileNames", table.files), ("FunctionNames", table.functions)):
        out.write(heading)
        for number, name in enumerate(names, 1):
            out.write(f"\n{number} {quote(name)}")
        out.write("\n\n")
    out.write("FileLocations")
    for number, location in enumerate(table.locations, 1):
        _print_record(number, _LOCATION, location, out)
    out.write("\n\nStackFrames")
    for number, (place, parent) in enumerate(table.frames, 1):
        _print_record(number, _FRAME, (place, parent + _PARENT_OFFSET), out)
    out.write("\n\n")


def _print_record(
    number: int, keys: tuple[str, ...], row: tuple[int, ...], out: StringWriter
) -> None:
    out.write("\n")
    out.write(str(number))
    place: i64
    for place in range(len(keys)):
        out.write(" " if place else " {")
        out.write(keys[place])
        out.write("=")
        out.write(str(row[place]))
    out.write("}")
