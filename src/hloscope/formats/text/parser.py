"""Reads HLO text into a `Module`: XLA's `HloParser`, in one pass and linear time.

This takes clean text. Repairing what people paste is the business of `formats.pasted`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final

from hloscope.collector import collector_paused
from hloscope.errors import ParseError, warn
from hloscope.formats.text.attribute_reader import AttributeList
from hloscope.formats.text.computation_reader import ComputationReader
from hloscope.formats.text.frames import read_frames
from hloscope.formats.text.line_counter import LineCounter, LineStarts
from hloscope.ir.attributes import Attributes
from hloscope.ir.module import Module
from hloscope.ir.origin import Origin
from hloscope.ir.partial import NO_ENTRY_MARK, PARTIAL_MARK
from hloscope.ir.semantics.header import alias_problem
from hloscope.ir.syntax.scanner import COMMA, END, EQUALS, PERCENT, Scanner, TextError, starts_word
from hloscope.wording import listing

_LONGEST_EXCERPT: Final = 100_000
_ONE_INSTRUCTION: Final = (
    f'{{{PARTIAL_MARK}="it is one instruction, with parameters as stand-ins for its operands",'
    f'{NO_ENTRY_MARK}="true"}}'
)


def parse_module(
    text: str, *, strict: bool = False, file: str | None = None, starts: LineStarts | None = None
) -> Module:
    """Read a module. The header may be missing, and the text may be a single instruction.

    `starts` gives instructions their lines, where the text is not as the user holds it.
    """
    with collector_paused():
        try:
            module, reader = _read(text, starts, strict, False)
            if reader.chains.wraps_collectives and reader.chains.assumed_native:
                module, reader = _read(text, starts, strict, True)
        except TextError as error:
            raise _located(error, text, file) from None
    module._origin = Origin(file, revision=module._revision)
    if reader.shape_error is not None:
        module._reader_error = str(_located(reader.shape_error, text, file)).partition("\n")[0]
    if reader.attributes.unknown:
        _warn_of(reader.attributes.unknown, text, file)
    return module


def _read(
    text: str, starts: LineStarts | None, strict: bool, wraps_collectives: bool
) -> tuple[Module, ComputationReader]:
    scanner = Scanner(text)
    module = Module("_")
    reader = ComputationReader(
        scanner, LineCounter(text, starts), module, strict, wraps_collectives
    )
    has_header = scanner.accept_word("HloModule")
    if has_header:
        _header(scanner, module, reader)
    module._frames = read_frames(scanner)
    if not has_header and _sees_instruction(scanner, reader):
        module._entry = reader.lone_instruction("_")
        module._is_scheduled = True
        if scanner.peek() != END:
            raise scanner.error("several instructions need a computation around them: main { ... }")
        if not strict:  # XLA takes it for a whole module, but no program is one line long
            module._attributes = Attributes({"frontend_attributes": _ONE_INSTRUCTION})
    else:
        _computations(scanner, module, reader)
        if not has_header:
            module._name = f"module_{module.entry._name}"
    reader.chains.spread_threads()
    reader.operands.name_elements(module)
    problem = alias_problem(module._attributes, module.entry) if strict else None
    if problem is not None:
        raise TextError(problem, max(text.find("HloModule"), 0))
    return module, reader


def _header(scanner: Scanner, module: Module, reader: ComputationReader) -> None:
    module._name = scanner.name("the module's name")
    pairs = AttributeList((None,), {})
    scanner.accept(":")  # XLA lexes `name:` as one token, and old text has it
    while scanner.accept_code(COMMA):
        key = scanner.word("an attribute of the module")
        start = scanner.position - len(key)
        scanner.expect("=", f"after '{key}'")
        if key != "is_scheduled":
            scanner.peek()
            pairs = reader.attributes.extended(pairs, key, start)
        elif scanner.accept_word("true"):
            module._is_scheduled = True
        elif not scanner.accept_word("false"):
            raise scanner.expected("true or false")
    module._attributes = reader.attributes.finish(pairs, 0)


def _sees_instruction(scanner: Scanner, reader: ComputationReader) -> bool:
    code = scanner.peek()
    if code != PERCENT and reader.shapes.sees_shape():
        return True
    start = scanner.position
    found = scanner.accept_word("ROOT")
    if not found and (code == PERCENT or starts_word(code)):
        scanner.name()
        found = scanner.peek() == EQUALS
    scanner.position = start
    return found


def _computations(scanner: Scanner, module: Module, reader: ComputationReader) -> None:
    if scanner.peek() == END:
        raise scanner.error("there is no computation here; is the text cut short?")
    while True:
        start = scanner.position
        if scanner.accept_word("HloModule"):
            raise TextError("a second module starts here", start, len("HloModule"))
        is_entry = scanner.accept_word("ENTRY")
        if is_entry and module._entry is not None:
            raise TextError(f"%{module._entry._name} is already the ENTRY", start, len("ENTRY"))
        computation = reader.computation()
        at_end = scanner.peek() == END
        if is_entry or (at_end and module._entry is None):
            module._entry = computation
        if at_end:
            return


def _located(error: TextError, text: str, file: str | None) -> ParseError:
    """Turn an error at an offset into one with a line, a column and an excerpt."""
    offset = error.offset if error.offset < len(text) else len(text.rstrip())
    line_start = text.rfind("\n", 0, offset) + 1
    line_end = text.find("\n", offset)
    excerpt = text[line_start : line_end if line_end >= 0 else len(text)].rstrip("\r")
    line = text.count("\n", 0, offset) + 1
    column = offset - line_start + 1
    shown = excerpt if len(excerpt) <= _LONGEST_EXCERPT else ""
    return ParseError(error.cause, file, line, column, shown, error.length)


def _warn_of(unknown: dict[str, int], text: str, file: str | None) -> None:
    line = text.count("\n", 0, min(unknown.values())) + 1
    place = f"{file}:{line}" if file else f"line {line}"
    warn(
        f"{place}: hloscope does not know the {listing(unknown, most=8)}. It keeps what it does "
        "not know, and assumes that it has side effects and reads all of its operands."
    )
