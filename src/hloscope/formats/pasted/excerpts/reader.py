"""Reads an excerpt, or a text that was cut short, as a partial module.

The text is taken apart, completed with stand-ins, written out again and parsed. So the parser
checks every line that is kept, and the result is as valid as any other module.
"""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from hloscope.errors import HloError, ParseError
from hloscope.formats.pasted.excerpts.completion import complete
from hloscope.formats.pasted.excerpts.gaps import Gaps
from hloscope.formats.pasted.excerpts.pieces import Piece, Signature, find_pieces
from hloscope.formats.pasted.excerpts.statements import Statement, read_attributes
from hloscope.formats.pasted.lines import Line, joined
from hloscope.formats.pasted.patterns import ELISION
from hloscope.formats.text.frames import read_frames
from hloscope.formats.text.parser import parse_module
from hloscope.ir.module import Module
from hloscope.ir.partial import NO_ENTRY_MARK, PARTIAL_MARK
from hloscope.ir.semantics.header import SIGNATURE_ATTRIBUTES
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.scanner import END, Scanner, TextError, quote
from hloscope.wording import counted, listing

_LAYOUT = "entry_computation_layout"


class Excerpt(NamedTuple):
    """The HLO of a text, by kind.

    `last_line` is the number of the text's last line, which no line break ends. `remarks` say what
    was done to the text on the way here. `is_warning` says that XLA itself quoted the lines, so
    that whoever holds them cannot add what they lack.
    """

    header: list[Line]
    tables: list[Line]
    code: list[Line]
    last_line: int
    remarks: tuple[str, ...] = ()
    is_warning: bool = False


def read_excerpt(excerpt: Excerpt, file: str | None, *, partial: bool) -> Module | None:
    """Return the partial module, or `None` if the text is not one that stand-ins can complete.

    Loose lines, and whole computations whose callees are absent, are always read. Whatever was
    meant to be whole, a computation or a module with a header, is read only with `partial`.
    """
    pieces = find_pieces(excerpt.code)
    if not pieces or not (partial or (not excerpt.header and _is_excerpt(pieces))):
        return None
    name, attributes, declared = _header(excerpt.header)
    gaps = Gaps(file, partial or excerpt.is_warning, [*excerpt.remarks])
    if partial:
        _drop_half_line(pieces[-1], excerpt.last_line)
    for piece in pieces:
        if not piece.name:
            piece.statements = _without_repeats(piece.statements)
    gaps.remarks += _cuts(pieces, has_header=bool(excerpt.header))
    completed = complete(pieces, declared, gaps)
    tables = _whole(excerpt.tables)
    if excerpt.tables and not tables:
        gaps.remarks.append("the tables of source lines are incomplete")
    if not gaps.note() and any(ELISION.match(line.text) for line in excerpt.code):
        gaps.remarks.append("lines are missing between its computations")
    if not (note := gaps.note()):
        return None
    marks = {PARTIAL_MARK: note} | ({} if completed.knows_entry else {NO_ENTRY_MARK: "true"})
    if declared is None:
        attributes = {k: v for k, v in attributes.items() if k not in SIGNATURE_ATTRIBUTES}
    entry = completed.computations[-1]
    name = name or (f"module_{entry.name}" if completed.knows_entry else "excerpt")
    first = excerpt.header[0] if excerpt.header else Line("", 1)
    lines = [first.with_text(_header_text(name, attributes, marks)), *tables]
    for piece in completed.computations:
        lines.append(piece.line.with_text(f"{'ENTRY ' * piece.is_entry}%{piece.name} {{"))
        lines += [each.line.with_text(each.text()) for each in piece.statements]
        lines.append(lines[-1].with_text(piece.closer or "}"))
    return _parsed(lines, file)


def _is_excerpt(pieces: list[Piece]) -> bool:
    """Whether each computation is whole, and the text has loose lines or names an absent callee."""
    before: set[str] = set()
    lacks_callee = False
    for piece in pieces:
        if piece.name and not _is_whole(piece):
            return False
        for each in piece.statements:
            lacks_callee |= any(not before.issuperset(n) for n in each.callees().values())
        before.add(piece.name)
    if "" in before:  # Before an entry, loose lines are a dump that has lost its start.
        return not any(piece.is_entry for piece in pieces)
    return lacks_callee


def _is_whole(piece: Piece) -> bool:
    names: set[str] = set()
    for each in piece.statements:
        is_sound = each.defect is None and each.name not in names
        if not is_sound or any(operand.name not in names for operand in each.operands):
            return False
        names.add(each.name)
    return not piece.is_cut and sum(each.is_root for each in piece.statements) < 2


def _drop_half_line(piece: Piece, last_line: int) -> None:
    """Drop the line that a text stops in, unless no answer could rest on what it may have lost."""
    if not piece.name or piece.closer or not piece.statements:
        return
    last = piece.statements[-1]
    owner, text = last.word.owner, last.line.text
    # XLA prints an opcode's own attributes before the metadata.
    is_simple = owner.is_known and attribute_table.keys_of(owner) == attribute_table.COMMON
    is_safe = text.endswith((")", "}", '"')) and (is_simple or "metadata" in last.attributes)
    if last.line.number + text.count("\n") >= last_line and (last.defect or not is_safe):
        piece.statements.pop()


def _without_repeats(statements: list[Statement]) -> list[Statement]:
    """Keep one of the lines that are quoted twice, as a repeated warning does, or shortened."""
    sound = {each.name for each in statements if each.defect is None}
    kept: dict[str, Statement] = {}
    for each in statements:
        if each.defect is None or each.name not in sound:
            kept.setdefault(each.text().removeprefix("ROOT "), each)
    return list(kept.values())


def _cuts(pieces: list[Piece], *, has_header: bool) -> list[str]:
    """Say, in clauses, where the text is not whole."""
    loose = sum(len(each.statements) for each in pieces if not each.name)
    clauses = [f"it has {counted(loose, 'instruction')} outside any computation"] * bool(loose)
    if cut := [f"%{each.name[:60]}" for each in pieces if each.name and each.is_cut]:
        clauses.append(f"lines are missing from {listing(cut, most=3)}")
    if not any(each.is_entry for each in pieces) and (has_header or not loose):
        clauses.append("the ENTRY computation is missing")
    return clauses


def _header(lines: list[Line]) -> tuple[str, dict[str, str], Signature | None]:
    """Return a module's name, the attributes that can be read, and the entry's signature."""
    scanner = Scanner(joined(lines))
    name = ""
    attributes: dict[str, str] = {}
    try:
        if scanner.accept_word("HloModule"):
            name = scanner.name()
            read_attributes(scanner, attributes)
        layout = attribute_table.decode(_LAYOUT, attributes.get(_LAYOUT, ""))
    except (TextError, HloError):
        return name, attributes, None
    return name, attributes, Signature(tuple(layout.parameters), layout.result)


def _header_text(name: str, attributes: dict[str, str], marks: dict[str, str]) -> str:
    others = attributes.get("frontend_attributes", "{}")[1:-1].strip()
    entries = [others] * bool(others)
    entries += [f"{key}={quote(value)}" for key, value in marks.items() if key not in others]
    attributes = {**attributes, "frontend_attributes": f"{{{','.join(entries)}}}"}
    return f"HloModule {name}" + "".join(f", {key}={value}" for key, value in attributes.items())


def _whole(tables: list[Line]) -> list[Line]:
    """Return the stack-frame tables if all of them are there, and otherwise nothing."""
    scanner = Scanner(joined(tables))
    try:
        read_frames(scanner)
        return tables if scanner.peek() == END else []
    except (TextError, HloError):
        return []


def _parsed(lines: list[Line], file: str | None) -> Module:
    """Parse the lines, each on the line that it came from where the order allows."""
    parts, number = [], 1
    for line in lines:
        parts.append("\n" * max(line.number - number, 0) + f"{line.text} ")
        number = max(number, line.number) + line.text.count("\n")
    text = "".join(parts)
    offsets = list(accumulate(map(len, parts), initial=0))
    starts = list(zip(offsets, [line.first_number for line in lines], strict=False))
    try:
        return parse_module(text, file=file, starts=starts)
    except ParseError as error:
        before = text.split("\n")[: (error.line or 1) - 1]
        offset = sum(map(len, before)) + len(before) + (error.column or 1) - 1
        index = bisect_right(offsets, offset) - 1
        raise ParseError(error.cause, file, lines[min(index, len(lines) - 1)].number) from None
