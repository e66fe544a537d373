"""Reads HLO out of pasted text: repair the characters, find the module, parse it.

Every step is linear in the text, and errors point into the text as it was given.
"""

from __future__ import annotations

import re
from typing import NoReturn

from hloscope.collector import collector_paused
from hloscope.errors import ParseError
from hloscope.formats.pasted.blocks import Block, Kind, find_blocks
from hloscope.formats.pasted.characters import plain_characters
from hloscope.formats.pasted.deletions import without_leftovers
from hloscope.formats.pasted.diagnosis import is_other_code
from hloscope.formats.pasted.lines import (
    Line,
    in_place,
    joined,
    line_starts,
    relocated,
)
from hloscope.formats.pasted.long_logs import GAP, lines_near
from hloscope.formats.pasted.loose import are_buffer_labels, companions_of, newer_side, with_names
from hloscope.formats.pasted.old_syntax import modernized
from hloscope.formats.pasted.patterns import (
    ELISION,
    INSTRUCTION,
    WARNING,
    bracket_balance,
    has_dots,
)
from hloscope.formats.pasted.quoted import string_at, unquoted
from hloscope.formats.pasted.sections import Section, choose, group, whole_modules
from hloscope.formats.pasted.signs import PARTIAL_ADVICE, check_not_cut, has_old_syntax
from hloscope.formats.pasted.wrapping import unwrapped_hlo
from hloscope.formats.single import confirm_module
from hloscope.formats.text.parser import parse_module
from hloscope.ir.module import Module

_DEEPEST_QUOTING = 4
_HLO_WORDS = ("HloModule", "ENTRY", "ROOT", "Names", "{file_", "*/", ") -> ", " = ()")
# Looking for this first spares most logs the search for `_TYPE`, which takes 30 ms a megabyte.
_DIMENSIONS = re.compile(r"\[(?<=[\w>]\[)")
# An element type before its dimensions, or before whatever a highlighter puts between the two.
_TYPE = re.compile(r"(?:pred|token|opaque|bf16|[sufc]\d\w{0,15}+)(?:[\[<\\^]|[^ -~\n])")
_MLIR_START = re.compile(
    r"^[ \t]*+(?:#loc\d*+ = |(?:builtin\.)?module (?:@|attributes |\{)"
    r'|"builtin\.module"|func\.func )',
    re.MULTILINE,
)
_MLIR_LEAD = re.compile(r"(?:\s*+(?://|#(?!loc)\w++ = ).*+)*\s*+")
_QUOTED_MLIR = re.compile(r"""["'](?:#loc\d*+ = |module @)""")
_LOOSE = (Kind.STRAY, Kind.QUOTE)
_LACKS = re.compile(
    r"cut short|shortened|missing from the text|before this use\.$|has no parameter"
    r"|open the computation %(?:FunctionNames|FileLocations|StackFrames),"
)
_FENCE = re.compile(r"^[ \t]*+(?:```|~~~)", re.MULTILINE)


def read_pasted(
    text: str, file: str | None, wanted: str | int | None, failure: ParseError | None, partial: bool
) -> Module | None:
    """Read the module in `text`, or return `None` if it has no HLO.

    `failure` is the error that parsing the text unrepaired gave, if that was tried. `wanted`
    chooses among several modules, or must match the only one. `partial` allows a text that is cut.
    """
    if "HloModule" not in text and ("=" not in text or "(" not in text):
        return None
    with collector_paused():
        try:
            lines, found = hlo_in(text, file)
        except ParseError as over_limit:
            raise failure if failure and text.startswith("HloModule") else over_limit from None
        given = in_place(lines)
        sections, strays = group(found)
        blocks = _chosen_blocks(sections, strays, given, text, file, wanted, partial)
        if not blocks:
            return None
        try:
            module = _read_whole(blocks, given, text, file, failure)
        except ParseError as error:
            module = _read_part(blocks, given, file, partial) or _refuse(error, blocks, partial)
        else:
            if partial and not module.is_partial and not any(each.is_entry for each in blocks):
                module = _read_part(blocks, given, file, partial) or module
    return module if len(whole_modules(sections)) > 1 else confirm_module(module, wanted, file)


def _read_whole(
    blocks: list[Block], given: list[Line], text: str, file: str | None, failure: ParseError | None
) -> Module:
    """Parse the blocks as a module that lacks nothing, or as XLA's module of one instruction."""
    first = blocks[0]
    if first.kind is Kind.TAIL:
        raise ParseError(
            "the text is cut short at its start: it begins inside a computation,"
            " without the line `name {` that opens it",
            file,
            first.lines[0].number,
        )
    lines = in_place(_tidied([line for block in blocks for line in block.lines]))
    clean = joined(lines)
    if failure is not None and clean.rstrip() == text.rstrip():
        raise _with_hint(failure, clean)
    if first.kind in _LOOSE and (
        clean.rstrip().endswith(".") or has_dots(clean.partition("),")[2])
    ):
        raise ParseError("this instruction runs into other text", file, first.lines[0].number)
    try:
        module = parse_module(clean, file=file, starts=line_starts(lines, len(given)))
        check_not_cut(module, clean, file)
    except ParseError as error:
        raise relocated(_with_hint(error, clean), lines, given) from None
    return module


def _tidied(lines: list[Line]) -> list[Line]:
    lines = without_leftovers(lines)
    return modernized(lines) if has_old_syntax(joined(lines)) else lines


def _read_part(
    blocks: list[Block], given: list[Line], file: str | None, partial: bool
) -> Module | None:
    from hloscope.formats.pasted.excerpts.reader import Excerpt, read_excerpt

    header: list[Line] = []
    tables: list[Line] = []
    code: list[Line] = []
    by_kind = {Kind.HEADER: header, Kind.MENTION: header, Kind.TABLE: tables}
    for block in blocks:
        by_kind.get(block.kind, code).extend(block.lines)
    kept = newer_side(code, given)
    remarks = ("the lines that the diff removes were left out",) * (len(kept) < len(code))
    is_warning = not partial and WARNING.search(joined(given)) is not None
    excerpt = Excerpt(_tidied(header), tables, _tidied(kept), len(given), remarks, is_warning)
    return read_excerpt(excerpt, file, partial=partial)


def _refuse(error: ParseError, blocks: list[Block], partial: bool) -> NoReturn:
    """Raise an error, with the advice of `--partial` if something seems to be missing."""
    cause = error.cause
    is_cut = _LACKS.search(cause) or any(map(_looks_cut, blocks))
    has_code = any(INSTRUCTION.search(line.text) for block in blocks for line in block.lines)
    if is_cut and has_code and not partial and PARTIAL_ADVICE not in cause:
        cause += f"{'' if cause.endswith(('?', '.')) else '.'} {PARTIAL_ADVICE}"
    raise ParseError(cause, *error.args[1:]) from None


def _looks_cut(block: Block) -> bool:
    texts = [line.text.strip() for line in block.lines if line.text.strip()]
    if block.kind is Kind.COMPUTATION and len(texts) > 1 and bracket_balance(texts[-1]) >= 0:
        return True
    return any(map(ELISION.match, texts))


def _with_hint(error: ParseError, text: str) -> ParseError:
    """Add that the text may be cut short, if it fails in a last line that closes nothing."""
    lines = text.rstrip().split("\n")
    if error.line != len(lines) or "short" in error.cause:
        return error
    if bracket_balance(lines[-1]) < 0 or (len(lines) == 1 and not text.startswith("HloModule")):
        return error
    cause = f"{error.cause.rstrip('.?')}; the text stops on this line, so is it cut short?"
    return ParseError(cause, error.file, error.line, error.column, error.excerpt, error.length)


def hlo_in(text: str, file: str | None, first: int = 1) -> tuple[list[Line], list[Block]]:
    """Return the lines that were searched, numbered from `first`, and the repaired HLO in them."""
    for has_sign in (_may_hold_hlo, bool):  # Nothing is skipped if some HLO ran on into a gap.
        lines = lines_near(text, file, has_sign, first)
        blocks = find_blocks(with_names(_repaired(lines, file)))
        if not any(GAP in line.text for block in blocks for line in block.lines):
            break
    return lines, blocks


def _may_hold_hlo(text: str) -> bool:
    if "=" in text and _DIMENSIONS.search(text) and _TYPE.search(text):
        return True
    return any(word in text for word in _HLO_WORDS)


def _repaired(given: list[Line], file: str | None) -> list[Line]:
    """Return the lines in plain characters, unwrapped, and out of any strings that held them."""
    lines = unwrapped_hlo(plain_characters(given))
    for _ in range(_DEEPEST_QUOTING + 1):
        inner = unquoted(lines)
        if inner is None or inner == lines:
            return lines
        lines = plain_characters(inner)
    cause = f"this HLO is in strings that nest over {_DEEPEST_QUOTING} deep; save it as plain text"
    raise ParseError(cause, file)


def _chosen_blocks(
    sections: list[Section],
    strays: list[Block],
    given: list[Line],
    text: str,
    file: str | None,
    wanted: str | int | None,
    partial: bool,
) -> list[Block]:
    """Return the blocks of the module that is wanted, or else all the instructions in the text."""
    if not sections:
        # XLA's reports on buffers quote instructions too.
        has_code = any(INSTRUCTION.search(line.text) for block in strays for line in block.lines)
        is_report = is_other_code(text) or are_buffer_labels(strays, given)
        return strays if has_code and not is_report else []
    loose = companions_of(sections[0], strays, partial) if len(sections) == 1 else None
    if loose is None or are_buffer_labels(loose, given):
        return choose(sections, strays, wanted, file).blocks
    return sorted([*loose, *sections[0].blocks], key=lambda block: block.lines[0].number)


def stablehlo_in(text: str, *, anywhere: bool) -> str | None:
    """Return `text` if it is MLIR. With `anywhere`, look for MLIR in a fence, a string or prose."""
    if not anywhere:
        lead = _MLIR_LEAD.match(text, 0, 1 << 16)
        line_start = text.rfind("\n", 0, lead.end() if lead else 0) + 1
        return text if _MLIR_START.match(text, line_start) else None
    start = _MLIR_START.search(text)
    if start is None:
        quoted = _QUOTED_MLIR.search(text)
        return string_at(text, quoted.start()) if quoted else None
    fence = _FENCE.search(text, start.start())
    blank_lines = "\n" * text.count("\n", 0, start.start())
    return blank_lines + text[start.start() : fence.start() if fence else len(text)]
