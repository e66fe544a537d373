"""Sorts the lines of an incomplete text into computations, and runs of lines that are in none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hloscope.errors import HloError
from hloscope.formats.pasted.excerpts.statements import Statement, read_statement
from hloscope.formats.pasted.lines import Line, joined
from hloscope.formats.pasted.patterns import (
    ELISION,
    INSTRUCTION,
    OPENER,
    STRING,
    bracket_balance,
    without_comment,
)
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.scanner import END, Scanner, TextError
from hloscope.ir.syntax.shape_reader import ShapeReader

_CLOSER = re.compile(rf'\}}(\s*+,\s*+execution_thread={STRING}(?<="))?')
_ATTRIBUTE = re.compile(r"[a-z_-]++=")


class Signature(NamedTuple):
    """The shapes that a computation takes and returns, and its parameters' names if known."""

    parameters: tuple[Shape, ...]
    result: Shape
    names: tuple[str, ...] = ()


@dataclass(eq=False)
class Piece:
    """What the text has of one computation. Without a `name`, its first line is missing.

    `gaps` are the lines where something was left out or is not HLO, each with the number of
    statements before it. `closer` is the closing brace, with any thread.
    """

    line: Line
    name: str = ""
    is_entry: bool = False
    signature: Signature | None = None
    statements: list[Statement] = field(default_factory=list)
    gaps: list[tuple[Line, int]] = field(default_factory=list)
    closer: str = ""

    @property
    def is_cut(self) -> bool:
        """Whether lines of the computation may be missing."""
        return bool(self.gaps) or not (self.name and self.closer)


def find_pieces(lines: list[Line]) -> list[Piece]:
    """Return the pieces that have anything in them, in order. The time is linear."""
    finder = _Finder()
    for chunk in _chunks(lines):
        finder.read(chunk)
    pieces = finder.pieces
    gaps = (line for piece in pieces for line, _ in piece.gaps)
    if not any(each.closer for each in pieces) and not any(ELISION.match(x.text) for x in gaps):
        roots = sum(each.is_root for piece in pieces for each in piece.statements)
        if roots > 1 or sum(bool(each.name) for each in pieces) > 1:  # as `grep` finds lines
            pieces = list(map(_loose, pieces))
    parts = (part for piece in pieces for part in _parted_at_gaps(piece))
    return [each for each in map(_without_loose_opener, parts) if each.name or each.statements]


def _chunks(lines: list[Line]) -> Iterator[Line]:
    """Join each line with those that it runs on to. A bracket left open harms only its own."""
    chunk: list[Line] = []
    depth = 0
    for line in lines:
        text = without_comment(line.text).strip() if '"' not in line.text else line.text.strip()
        if not text:
            continue
        runs_on = depth > 0 or text[0] == "," or (chunk and chunk[-1].text[-1] in ",=")
        if chunk and (not runs_on or _starts_afresh(line.text, text)):
            yield chunk[0].with_text(joined(chunk))
            chunk, depth = [], 0
        chunk.append(line.with_text(text))
        depth += bracket_balance(text) - (
            text[-1] == "{" and OPENER.search(chunk[0].text) is not None
        )
    if chunk:
        yield chunk[0].with_text(joined(chunk))


def _starts_afresh(line: str, text: str) -> bool:
    if _ATTRIBUTE.match(text):
        return False
    is_mark = line.rstrip() == "}" or ELISION.match(text)
    return bool(is_mark or INSTRUCTION.search(text) or OPENER.match(text))


class _Finder:
    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self._shapes: dict[str, Shape] = {}

    def read(self, line: Line) -> None:
        """Take in the openers, statements and closing braces of one chunk."""
        scanner = Scanner(line.text)
        shapes = ShapeReader(scanner, self._shapes)
        last: Statement | None = None
        while _has_more(scanner):
            start = scanner.position
            if closer := _CLOSER.match(line.text, start):
                self._open_piece(line).closer = closer[0]
                scanner.position = closer.end()
            elif INSTRUCTION.match(line.text, start):
                last = read_statement(scanner, shapes, line)
                if last is None:
                    self._note_gap(line)
                    return
                self._open_piece(line).statements.append(last)
            elif opener := OPENER.search(line.text, start) if last is None else None:
                if not self._open(scanner, shapes, line, opener):
                    return
            else:
                self._skip_other_text(scanner, line, last)

    def _skip_other_text(self, scanner: Scanner, line: Line, last: Statement | None) -> None:
        """Go on to the next instruction. A message may go on after one, but a computation not."""
        if last is not None and _ATTRIBUTE.match(line.text, scanner.position):
            last.defect = "has an attribute with no comma before it"
        elif last is not None and self.pieces[-1].name and not self.pieces[-1].closer:
            last.defect = last.defect or "is followed by something that is not HLO"
        elif last is None:
            self._note_gap(line)
        following = INSTRUCTION.search(line.text, scanner.position + 1)
        scanner.position = following.start() if following else scanner.end

    def _open(
        self, scanner: Scanner, shapes: ShapeReader, line: Line, opener: re.Match[str]
    ) -> bool:
        """Start a computation, and return whether all of its first line is there."""
        piece = Piece(line, opener["name"], opener["entry"] is not None)
        scanner.position = opener.end("name")
        try:
            piece.signature = _read_signature(scanner, shapes) if scanner.accept("(") else None
            scanner.expect("{")
        except (TextError, HloError):
            self.pieces.append(Piece(line))
            return False
        self.pieces.append(piece)
        return True

    def _open_piece(self, line: Line) -> Piece:
        if not self.pieces or self.pieces[-1].closer:
            self.pieces.append(Piece(line))
        return self.pieces[-1]

    def _note_gap(self, line: Line) -> None:
        piece = self._open_piece(line)
        piece.gaps.append((line, len(piece.statements)))


def _has_more(scanner: Scanner) -> bool:
    try:
        return scanner.peek() != END
    except TextError:  # a comment that is cut short
        return False


def _read_signature(scanner: Scanner, shapes: ShapeReader) -> Signature:
    names: list[str] = []
    parameters: list[Shape] = []
    while not scanner.accept(")"):
        scanner.accept(",")
        names.append(scanner.name())
        scanner.accept(":")
        parameters.append(shapes.read())
    scanner.expect("->")
    return Signature(tuple(parameters), shapes.read(), tuple(names))


def _parted_at_gaps(piece: Piece) -> list[Piece]:
    """Part a computation at the first gap that may have swallowed its end and another's start.

    The entry comes last, so all that follows its first line is its own.
    """
    if piece.is_entry or not piece.name:
        return [piece]
    statements = piece.statements
    after_gaps = {count for _, count in piece.gaps} - {len(statements)}
    starts = sorted(after_gaps)
    names = set(piece.signature.names if piece.signature else ())
    numbers: set[int | None] = set()
    for start, stop in zip([0, *starts], [*starts, len(statements)], strict=True):
        run = statements[start:stop]
        if start in after_gaps and run and not _belongs(run, piece.signature, names, numbers):
            rest = Piece(run[0].line, statements=statements[start:], closer=piece.closer)
            piece.statements, piece.closer = statements[:start], ""
            return [piece, rest]
        names.update(each.name for each in run)
        numbers.update(each.parameter_number for each in run)
    return [piece]


def _belongs(
    run: list[Statement], signature: Signature | None, names: set[str], numbers: set[int | None]
) -> bool:
    """Whether the lines after a gap show that they go on with the computation before it."""
    roots = [each for each in run if each.is_root]
    if signature is not None and not all(signature.result.compatible(r.shape) for r in roots):
        return False
    for each in run:
        number = each.parameter_number
        if number is not None and (number in numbers or (signature and each.name not in names)):
            return False
    own = {each.name for each in run}
    uses = {operand.name for each in run for operand in each.operands} - own
    return bool(signature and roots) or not names.isdisjoint(uses)


def _without_loose_opener(piece: Piece) -> Piece:
    """Drop a first line that `grep` found by itself. A true first instruction has no operands."""
    is_loose = not piece.statements or (piece.statements[0].operands and not piece.closer)
    follows_gap = any(not count and ELISION.match(line.text) for line, count in piece.gaps)
    return _loose(piece) if piece.name and is_loose and not follows_gap else piece


def _loose(piece: Piece) -> Piece:
    return Piece(piece.line, statements=piece.statements, gaps=piece.gaps)
