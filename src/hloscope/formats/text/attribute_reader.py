"""Reads `key=value` pairs into shared `Attributes`.

The lists seen so far form a tree with one root per opcode, in which each pair's
text leads to the next list. So a pair that was seen before costs one lookup,
and each distinct value is validated once.
"""

# ruff: noqa: SLF001

from __future__ import annotations

import re
from typing import Final, final

from mypy_extensions import i64

from hloscope.ir.attributes import NO_ATTRIBUTES, Attributes, Decoded, decode_once
from hloscope.ir.computation import Computation
from hloscope.ir.opcodes import Opcode
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.metadata_reader import check_metadata
from hloscope.ir.syntax.scanner import (
    COMMA,
    EQUALS,
    NEWLINE,
    OPEN_BRACE,
    OPEN_PAREN,
    STRING_PATTERN,
    Scanner,
    TextError,
)
from hloscope.ir.syntax.shape_reader import ShapeReader
from hloscope.wording import did_you_mean

MAX_ATTRIBUTES: Final = 200
"""How many attributes one instruction may have. The most that any opcode takes is about 25."""

_LONGEST_LINE: Final = 4096
# A GPU's scheduler writes each instruction's name into its metadata. No two are then alike, and
# looking for repeats would only fill a table as large as the module.
_OWN_NAME: Final = "scheduling_name="
_STRING_OR_NAME: Final = re.compile(
    rf"{STRING_PATTERN}|%?(?<![\w.-])([A-Za-z_][\w.-]*)(?![\w.=\[-])", re.ASCII
)


@final
class AttributeList:
    """The pairs read so far on one instruction. `opcodes` says who may take them."""

    def __init__(self, opcodes: tuple[Opcode | None, ...], texts: dict[str, str]) -> None:
        self.opcodes: Final = opcodes
        self.texts: Final = texts
        self.longer: Final[dict[str, AttributeList]] = {}
        self.has_unknown = False
        # The computations that unknown attributes name, and the text around those names.
        self.callees: tuple[Computation, ...] = ()
        self.callee_gaps: dict[str, tuple[str, ...]] = {}
        self.finished: Attributes | None = None
        self.level: i64 = 0  # the `applicable` rules of an instruction with just these pairs


@final
class AttributeReader:
    """Extends lists by the pair at a scanner's cursor."""

    def __init__(
        self,
        scanner: Scanner,
        shapes: ShapeReader,
        computations: dict[str, Computation],
        strict: bool,
    ) -> None:
        self._scanner = scanner
        self._shapes = shapes
        self._computations = computations
        self._strict = strict
        self._values: dict[str, str] = {}  # by the text of the whole pair
        self._decoded: Decoded = {}
        self._metadata: dict[str, str] = {}  # one object for each text
        self._may_repeat = True
        self.unknown: dict[str, int] = {}  # where each unknown attribute first stands

    def extended_as_before(self, shorter: AttributeList) -> AttributeList | None:
        """Return `shorter` plus the pair at the cursor, if a quick look finds that list known."""
        scanner = self._scanner
        if not shorter.longer or (scanner.peek() == ord("m") and scanner.sees("metadata=")):
            return None
        start = scanner.position
        if scanner.sees("backend_config="):  # long, and last on its line: skip the scan
            stop: i64 = scanner.text.find("\n", start, start + _LONGEST_LINE)
        else:
            stop = scanner.word_end(start)
            is_list = scanner.at(stop) == EQUALS and scanner.at(stop + 1) == OPEN_BRACE
            stop = scanner.group_end(stop + 1) if is_list else scanner.word_end(stop + 1)
        if stop <= 0 or (scanner.at(stop) != COMMA and scanner.at(stop) != NEWLINE):
            return None
        longer = shorter.longer.get(scanner.text[start:stop])
        if longer is not None:
            scanner.position = stop
        return longer

    def extended(self, shorter: AttributeList, key: str, start: i64) -> AttributeList:
        """Return `shorter` plus the pair that begins at `start`. The cursor is at its value."""
        scanner = self._scanner
        value_start = scanner.position
        stop = scanner.position = self._value_end(key, value_start)
        pair = scanner.text[start:stop]
        longer = shorter.longer.get(pair)
        if longer is None:
            value = self._values.get(pair)
            if value is None:
                value = self._values[pair] = self._checked_value(key, value_start, stop)
            longer = shorter.longer[pair] = self._new_list(shorter, key, value, start)
        return longer

    def metadata(self, line_end: i64) -> str:
        """Read the metadata at the cursor, as text. `line_end` is a guess at where it ends."""
        scanner = self._scanner
        if scanner.peek() != OPEN_BRACE:
            raise scanner.expected("'{' to open the metadata")
        start = scanner.position
        is_guessed = self._may_repeat and 0 < line_end - start < _LONGEST_LINE
        text = scanner.text[start:line_end] if is_guessed else ""
        known = self._metadata.get(text)
        if known is not None:
            scanner.position = line_end
            return known
        scanner.position = scanner.group_end(start)
        if scanner.position - start != len(text):
            text = scanner.text[start : scanner.position]
        if self._may_repeat:
            known = self._metadata.setdefault(text, text)
            if known is not text:
                return known
            self._may_repeat = _OWN_NAME not in text
        if self._strict:
            try:
                check_metadata(text)
            except TextError as error:
                raise TextError(error.cause, start + error.offset, error.length) from None
        return text

    def finish(self, pairs: AttributeList, name_start: i64) -> Attributes:
        """Return the `Attributes` of a whole list. A strict read demands the required keys."""
        if pairs.finished is not None:
            return pairs.finished
        opcode = pairs.opcodes[0]
        for key in attribute_table.required(opcode):
            if self._strict and key not in pairs.texts:
                raise TextError(f"{opcode} needs the attribute '{key}'", name_start)
        attributes = NO_ATTRIBUTES
        if pairs.texts:
            attributes = Attributes(pairs.texts, pairs.has_unknown)
            attributes._callee_gaps = pairs.callee_gaps
            attributes._decoded = self._decoded
        pairs.finished = attributes
        return attributes

    def _value_end(self, key: str, start: i64) -> i64:
        scanner = self._scanner
        if key == "literal" and scanner.peek() != OPEN_PAREN:  # a shape, a space, and the value
            self._shapes.read()
            scanner.peek()
            return scanner.value_end(scanner.position)
        stop = scanner.value_end(start)
        if scanner.sees("mesh["):  # a mesh may list its devices after a comma
            scanner.position = stop
            if scanner.accept_code(COMMA) and scanner.accept_word("device_ids"):
                return scanner.value_end(scanner.position)
        return stop

    def _checked_value(self, key: str, start: i64, stop: i64) -> str:
        scanner = self._scanner
        if stop == start:
            raise scanner.expected(f"a value for '{key}'")
        value = scanner.text[start:stop]
        if self._strict:
            try:
                decode_once(self._decoded, key, value)
            except TextError as error:
                cause = f"cannot read {key}: {error.cause}"
                raise TextError(cause, start + error.offset, error.length) from None
        return value

    def _new_list(self, shorter: AttributeList, key: str, value: str, start: i64) -> AttributeList:
        if key in shorter.texts:
            raise TextError(f"the attribute '{key}' is given twice", start, len(key))
        if len(shorter.texts) >= MAX_ATTRIBUTES:
            owner = "the header" if shorter.opcodes[0] is None else "an instruction"
            raise TextError(f"{owner} may have at most {MAX_ATTRIBUTES} attributes", start)
        texts = shorter.texts.copy()
        texts[key] = value
        longer = AttributeList(shorter.opcodes, texts)
        longer.has_unknown = shorter.has_unknown
        longer.callees = shorter.callees
        longer.callee_gaps = shorter.callee_gaps
        for opcode in shorter.opcodes:
            if attribute_table.takes(opcode, key):
                return longer
        self._keep_unknown(longer, key, start)
        return longer

    def _keep_unknown(self, pairs: AttributeList, key: str, start: i64) -> None:
        """Note an unknown attribute, and take any computation that it names for a callee."""
        opcode = pairs.opcodes[0]
        if self._strict:
            advice = did_you_mean(key, attribute_table.keys_of(opcode), prefix="")
            cause = f"{opcode or 'the header'} takes no attribute '{key}'.{advice}"
            raise TextError(cause, start, len(key))
        if opcode is None or opcode.is_known:
            self.unknown.setdefault(f"attribute '{key}' of {opcode or 'the header'}", start)
        pairs.has_unknown = True
        value = pairs.texts[key]
        callees: list[Computation] = []
        gaps: list[str] = []
        gap_start = 0
        for match in _STRING_OR_NAME.finditer(value):
            callee = self._computations.get(match.group(1) or "")
            if callee is not None:
                callees.append(callee)
                gaps.append(value[gap_start : match.start()])
                gap_start = match.end()
        if callees:
            pairs.callees = (*pairs.callees, *callees)
            pairs.callee_gaps = {**pairs.callee_gaps, key: (*gaps, value[gap_start:])}
