"""Finds the out-of-memory errors in a log, in time linear in its length.

A log repeats an error for each process and each traceback, sometimes line by line in turn.
So a statement belongs to the current error unless it contradicts it, an entry is known by its
number, and a field goes to the last entry that came with the same prefix.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Final, NamedTuple

from hloscope.formats.oom.entries import METADATA, read_field, read_instruction
from hloscope.formats.oom.model import Extent, ListedBuffer, OutOfMemory, Reporter
from hloscope.formats.oom.signs import has_sign
from hloscope.formats.oom.statements import (
    ALLOCATOR_LIMIT,
    STATEMENTS,
    WORD_GROUPS,
    Field,
    Statement,
    Weight,
    stated_bytes,
)
from hloscope.formats.pasted.characters import plain_characters
from hloscope.formats.pasted.lines import Line, joined
from hloscope.formats.pasted.long_logs import lines_near
from hloscope.formats.pasted.wrapping import unwrapped

_LONGEST_VALUE: Final = 20_000
_LONGEST_PREFIX: Final = 500
_SAMPLE: Final = 400  # In a flood of errors the start of each chunk is enough, and far quicker.
_TIME: Final = re.compile(r"\d++:\d\d:\d\d[.,\d]*+")
_DETAILS: Final = (Field.OPERATOR, Field.SHAPE, Field.ARGUMENT_SHAPE, Field.INSTRUCTION)
_ONLY_IN_ERRORS: Final = (Field.ARGUMENT_SHAPE, Field.DATA_SIZE, Field.INSTRUCTION, Field.KIND)
_TELLING: Final = (  # the rest of an error stands close to one of these
    *(each.pattern for each in STATEMENTS if each.weight in (Weight.PROVES, Weight.DESCRIBES)),
    Field.SIZE.value,
    Field.INSTRUCTION.value,
    ALLOCATOR_LIMIT,
)
_ALL_PATTERNS: Final = (*(s.pattern for s in STATEMENTS), *(f.value for f in Field), *METADATA)
_TORN_NUMBER: Final = re.compile(r"source_line=\d++\n\d++(?:\}|$)", re.MULTILINE)


def find_errors(text: str, file: str | None) -> list[OutOfMemory]:
    """Return the distinct errors of a log: the most telling first, and else the earliest."""
    lines = plain_characters(lines_near(text, file, _may_hold_error))
    lines = unwrapped(lines, lambda line: has_sign(line) or "op_name=" in line, _is_torn)
    plain = joined(lines)
    reader = _Reader(plain)
    for mark, following in pairwise([*_marks(plain, lines), None]):
        if mark is not None:
            reader.read(mark, following)
    errors = _distinct(reader.proven)
    _add_allocator_limit(errors, plain)
    return sorted(errors, key=lambda error: (_rank(error), error.line))


def _is_torn(runs: list[list[str]]) -> bool:
    """Return whether joining the pieces of some lines brings out more of an error."""
    apart, together = ("\n".join(map(glue.join, runs)) for glue in ("\n", ""))
    if _TORN_NUMBER.search(apart):
        return True
    return any(len(each.findall(together)) > len(each.findall(apart)) for each in _ALL_PATTERNS)


def _may_hold_error(text: str) -> bool:
    if not has_sign(text) and "InUse:" not in text:
        return False
    return _tells_of_error(text[:_SAMPLE]) or _tells_of_error(text)


def _tells_of_error(text: str) -> bool:
    plain = joined(plain_characters([Line(text, 0)]))
    return any(pattern.search(plain) for pattern in _TELLING)


class _Mark(NamedTuple):
    """A statement or the title of a field, with its line and what the logger put before it."""

    what: Statement | Field
    match: re.Match[str]
    line: int
    prefix: str


def _marks(text: str, lines: list[Line]) -> Iterator[_Mark]:
    found: list[tuple[Statement | Field, re.Match[str]]] = [
        *((each, match) for each in STATEMENTS for match in each.pattern.finditer(text)),
        *((each, match) for each in Field for match in each.value.finditer(text)),
    ]
    starts = [0, *accumulate(len(line.text) + 1 for line in lines)]
    last_row, prefix = -1, ""
    for what, match in sorted(found, key=lambda each: each[1].start()):
        row = bisect_right(starts, match.start()) - 1
        if row != last_row:
            before = text[starts[row] : min(match.start(), starts[row] + _LONGEST_PREFIX)]
            last_row, prefix = row, _TIME.sub("", before).strip()
        yield _Mark(what, match, lines[row].number, prefix)


class _Reader:
    """Sorts the marks of a log into errors. `proven` has those that are errors beyond doubt."""

    def __init__(self, text: str) -> None:
        self.proven: list[OutOfMemory] = []
        self._text = text
        self._error: OutOfMemory | None = None
        self._numbers: dict[str, int] = {}  # by prefix, of the entry whose size comes next
        self._entries: dict[str, ListedBuffer | None] = {}  # by prefix, until the entry ends
        self._last_entry: ListedBuffer | None = None
        self._last_number = 0
        self._program_fits = False

    def read(self, mark: _Mark, following: _Mark | None) -> None:
        """Take in one mark. Its value is the text up to the one that follows."""
        weight = mark.what.weight if isinstance(mark.what, Statement) else None
        if weight in (Weight.CLEARS, Weight.PROVES):
            self._program_fits = weight is Weight.CLEARS
            if self._program_fits or not self._is_proven(self._error):
                self._end()  # What came before may be about another program.
        if self._program_fits:
            return
        start = mark.match.end()
        stop = following.match.start() if following else len(self._text)
        value = self._text[start : min(stop, start + _LONGEST_VALUE)]
        if isinstance(mark.what, Statement):
            self._read_statement(mark, mark.what, value)
        elif mark.what is Field.NUMBER:
            self._numbers[mark.prefix] = int(mark.match["number"] or mark.match["of_buffer"])
        elif mark.what is Field.SIZE:
            # Markdown swallows the numbers of a list. Without one, "Size:" may be anything.
            if mark.prefix in self._numbers or (following and following.what in _DETAILS):
                self._open_entry(mark)
        elif mark.what is Field.END:
            self._set_entry(mark, None)
        elif entry := self._entries.get(mark.prefix, self._last_entry):
            self._read_field(entry, mark, mark.what, value)
        elif mark.match[0].startswith("XLA"):  # An entry whose start was cut off.
            reporter = Reporter.GPU_RUNTIME if "Label" in mark.match[0] else Reporter.TPU_COMPILER
            self._prove(self._error or self._begin(OutOfMemory(mark.line, reporter)))

    def _read_statement(self, mark: _Mark, statement: Statement, value: str) -> None:
        stated = {name: text for name, text in mark.match.groupdict().items() if text}
        words = {name: stated.pop(name) for name in WORD_GROUPS if name in stated}
        if "space" in words:
            words["space"] = words["space"].lower()
        sizes = {name: stated_bytes(text) for name, text in stated.items()}
        if "used" in sizes and sizes["used"] < sizes["capacity"] and not self._error:
            return  # Someone says how much was used, and it fits.
        error = self._error
        if statement.weight in (Weight.FOLLOWS, Weight.ITEMIZES):
            if error is not None and _continues(error, statement):
                error.words, error.sizes = words | error.words, sizes | error.sizes
            return
        error = self._error_for(OutOfMemory(mark.line, statement.reporter, words, sizes))
        self._last_number = 0
        if statement.weight is not Weight.OPENS:
            self._prove(error)
        if "kernel" in words:
            error.culprit = error.culprit or ListedBuffer()
            read_instruction(error.culprit, value)
        elif statement.reporter is Reporter.TPU_ALLOCATOR:
            error.culprit = error.culprit or ListedBuffer(sizes["requested"])
            self._set_entry(mark, error.culprit)

    def _error_for(self, stated: OutOfMemory) -> OutOfMemory:
        """Add a statement to the current error, or begin another if the two disagree."""
        error = self._error
        if error is None or error.reporter is not stated.reporter:
            return self._begin(stated)
        if any(error.words.get(name, word) != word for name, word in stated.words.items()):
            return self._begin(stated)
        if any(error.sizes.get(name, size) != size for name, size in stated.sizes.items()):
            if "scoped" in stated.sizes:  # The kernel was named just before its size.
                stated = replace(stated, words=error.words | stated.words, culprit=error.culprit)
            return self._begin(stated)
        error.words |= stated.words
        error.sizes |= stated.sizes
        return error

    def _begin(self, error: OutOfMemory) -> OutOfMemory:
        self._end()
        self._error = error
        return error

    def _end(self) -> None:
        self._error, self._entries, self._last_entry = None, {}, None

    def _is_proven(self, error: OutOfMemory | None) -> bool:
        return bool(self.proven) and self.proven[-1] is error

    def _prove(self, error: OutOfMemory) -> None:
        if not self._is_proven(error):
            self.proven.append(error)

    def _open_entry(self, mark: _Mark) -> None:
        number = self._numbers.pop(mark.prefix, self._last_number + 1)
        size = stated_bytes(mark.match["size"])
        is_gpu = mark.match["size"].endswith("iB")
        error = self._error
        if error is None or error.buffers.get(number, ListedBuffer(size)).bytes != size:
            reporter = Reporter.GPU_RUNTIME if is_gpu else Reporter.TPU_COMPILER
            error = self._begin(OutOfMemory(mark.line, reporter))
        self._last_number = number
        self._set_entry(mark, error.buffers.setdefault(number, ListedBuffer(size)))

    def _set_entry(self, mark: _Mark, entry: ListedBuffer | None) -> None:
        self._entries[mark.prefix] = self._last_entry = entry

    def _read_field(self, entry: ListedBuffer, mark: _Mark, field: Field, value: str) -> None:
        if field is Field.DATA_SIZE:
            entry.data_bytes = stated_bytes(mark.match["size"])
        else:
            read_field(entry, field, value)
        if self._error is not None and field in _ONLY_IN_ERRORS:
            self._prove(self._error)


def _continues(error: OutOfMemory, statement: Statement) -> bool:
    has_total = statement.weight is not Weight.ITEMIZES or "total" in error.sizes
    return has_total and error.reporter is statement.reporter


def _distinct(errors: list[OutOfMemory]) -> list[OutOfMemory]:
    """Keep the fullest of the errors that have the same figure."""
    fullest: dict[object, OutOfMemory] = {}
    for error in errors:
        key = (error.reporter, error.words.get("space"), error.words.get("kernel"), error.need)
        if len(error.buffers) > len(fullest.setdefault(key, error).buffers):
            fullest[key] = error
    return list(fullest.values())


def _add_allocator_limit(errors: list[OutOfMemory], text: str) -> None:
    """Give a GPU's errors the size of its pool as their capacity, if the log has just one."""
    logged = ALLOCATOR_LIMIT.finditer(text)
    limits = {stated_bytes(each["limit"] or each["bytes"]) for each in logged}
    for error in errors:
        is_on_gpu = error.reporter is Reporter.GPU_RUNTIME and "space" not in error.words
        if is_on_gpu and len(limits) == 1:
            error.sizes["capacity"] = min(limits)


def _rank(error: OutOfMemory) -> int:
    need = error.need
    return len(Extent) if need is None else list(Extent).index(need.extent)
