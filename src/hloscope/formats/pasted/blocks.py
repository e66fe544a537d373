"""Finds the headers, source tables and computations among other text, in one pass.

Between them anything may stand. Inside a computation only log messages are left
out; whatever else is there goes to the parser, so that damage is reported.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from hloscope.formats.pasted import patterns
from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import (
    ELISION,
    FENCE,
    HEADER,
    INSTRUCTION,
    NAME,
    OPENER,
    without_comment,
)
from hloscope.formats.pasted.prefixes import Prefix, is_log_line, prefix_like, without

_MAY_BE_HLO = re.compile(
    rf"\s*+(?:$|ROOT\b|[%,={{}}()]|/[/*]|->|{NAME}(?:\s++=|[(\[]))"
    r"|.*?(?i:truncated|omitted|elided|snip)"
)
_COMPUTATION_ATTRIBUTES = re.compile(rf"(?>(?:\s*+,\s*+\w++=(?:{patterns.STRING}|\S*+))*)")
_HEADER_ATTRIBUTE = re.compile(r"\b(?:is_scheduled|entry_computation_layout)=")
_CUT_OPENER = re.compile(r"\s*+(?:%|ENTRY\b)")
_BARE_WORD = re.compile(r"\s*+[A-Za-z]++\s++")
_COMMENTS = re.compile(r"(?:\s*+/\*.*?\*/)+")
_LOOKAHEAD = 50
_LONGEST_SENTENCE = 5000


class Kind(Enum):
    """The kind of HLO that a block of lines holds."""

    HEADER = auto()
    MENTION = auto()
    """Perhaps a header, perhaps a sentence that ends in "HloModule something"."""
    TABLE = auto()
    COMPUTATION = auto()
    TAIL = auto()
    """Instructions and a closing brace, with nothing that opens them."""
    STRAY = auto()
    """Instructions outside any computation, each at the start of its line."""
    QUOTE = auto()
    """Instructions, or the attributes of a header, that a message or a sentence quotes."""
    ELISION = auto()


@dataclass
class Block:
    """A run of HLO lines. `after_prose` says that other text stands before it."""

    kind: Kind
    after_prose: bool
    lines: list[Line] = field(default_factory=list)
    name: str = ""
    is_entry: bool = False


def find_blocks(lines: list[Line]) -> list[Block]:
    """Return the runs of HLO among `lines`, in order, with any log prefix taken off."""
    return _Finder(lines).run()


class _Finder:
    def __init__(self, lines: list[Line]) -> None:
        self._pending = lines[::-1]
        self._blocks: list[Block] = []
        self._prefix: Prefix | None = None
        self._after_prose = False

    def run(self) -> list[Block]:
        while self._pending:
            line = self._pending.pop()
            bare = without(self._prefix, line)
            if bare.text.lstrip().startswith("/*"):
                self._skip_comment(bare)
            elif bare.text.strip() and not bare.text.lstrip().startswith("//"):
                self._classify(line, bare)
            elif bare is not line and OPENER.match(line.text.lstrip()):
                self._classify(line, line)
        return self._blocks

    def _skip_comment(self, line: Line) -> None:
        while "*/" not in line.text and self._pending and not HEADER.search(self._pending[-1].text):
            line = self._pending.pop()
        if "*/" in line.text:
            end = line.text.index("*/") + 2
            more = _COMMENTS.match(line.text, end)
            self._push_rest(line, more.end() if more else end)

    def _push_rest(self, line: Line, offset: int) -> None:
        if line.text[offset:].strip():
            self._pending.append(line.tail(offset))

    def _classify(self, line: Line, bare: Line) -> None:
        text = without_comment(line.text)
        instruction = INSTRUCTION.search(text)
        limit = instruction.start() if instruction else len(text)
        last = self._blocks[-1].kind if self._blocks else None
        if (header := HEADER.search(text)) and header.start() < limit:
            self._header(line, header)
        elif last is Kind.TABLE and (row := patterns.TABLE_ROW.search(text, 0, limit)):
            self._blocks[-1].lines.append(line.tail(row.start()))
        elif title := patterns.TABLE_TITLE.search(text):
            self._begin(Kind.TABLE).lines.append(line.tail(title.start()))
        elif (opener := OPENER.search(text)) and opener.start() < limit and self._opens(opener):
            self._computation(line, opener)
        elif self._brace_follows(bare):
            self._pending[-1] = line.with_text(text + " {")
        elif instruction:
            self._stray(line, instruction.start())
        elif self._is_after_stray() and bare.text.lstrip().startswith("}"):
            self._blocks[-1].kind = Kind.TAIL
            self._blocks[-1].lines.append(bare)
        elif ELISION.match(bare.text):
            self._begin(Kind.ELISION).lines.append(bare)
        elif _CUT_OPENER.match(bare.text) and self._blocks and not self._after_prose:
            self._body(self._begin(Kind.COMPUTATION), bare, "")
        elif _HEADER_ATTRIBUTE.search(text) and "`" not in text:
            self._begin(Kind.QUOTE).lines.append(bare)
        elif text == line.text:
            self._after_prose = True

    def _begin(self, kind: Kind) -> Block:
        self._blocks.append(Block(kind, self._after_prose))
        self._after_prose = False
        return self._blocks[-1]

    def _header(self, line: Line, header: re.Match[str]) -> None:
        start = line.text.index("HloModule", header.start())
        lead, line = line.text[:start], line.tail(start)
        in_sentence = lead.rstrip()[-1:].isalpha() and "=" not in line.text
        if in_sentence and line.text.rstrip().endswith((":", ".")):
            self._after_prose = True
            return
        block = self._begin(Kind.MENTION if in_sentence else Kind.HEADER)
        block.name = "".join(patterns.WORD.findall(line.text[:1000])[1:2])
        self._prefix = None if in_sentence else prefix_like(lead)
        if opener := OPENER.search(line.text, len("HloModule ")):
            self._push_rest(line, opener.start())
            block.lines.append(line.with_text(line.text[: opener.start()]))
        else:
            self._statement(block, line)

    def _brace_follows(self, bare: Line) -> bool:
        """Return whether a line is a computation's name, with its brace alone on the next line."""
        following = self._unprefixed(self._pending[-1]).text if self._pending else ""
        return following.strip() == "{" and OPENER.fullmatch(bare.text.strip() + " {") is not None

    def _is_after_stray(self) -> bool:
        last = self._blocks[-1].kind if self._blocks else None
        return last in (Kind.STRAY, Kind.QUOTE) and not self._after_prose

    def _stray(self, line: Line, start: int) -> None:
        self._prefix = prefix_like(line.text[:start])
        kind = Kind.QUOTE if self._prefix else Kind.STRAY
        block = self._blocks[-1] if self._is_after_stray() else self._begin(kind)
        line = line.tail(start)
        code, _, rest = line.text.partition("`")
        self._statement(block, line.with_text(code))
        if len(rest) < _LONGEST_SENTENCE and INSTRUCTION.search(rest):
            self._pending.append(line.tail(len(code) + 1))

    def _statement(self, block: Block, line: Line) -> None:
        """Take a header or an instruction, with the lines that it runs on to."""
        depth = 0
        while True:
            if block.kind is Kind.HEADER:
                depth += self._take(block, line)
            else:
                block.lines.append(line)
                depth += patterns.bracket_balance(line.text)
            while self._pending and not self._unprefixed(self._pending[-1]).text.strip():
                self._pending.pop()
            if not self._pending:
                return
            following = self._unprefixed(self._pending[-1])
            runs_on = depth > 0 or _ends_open(block) or following.text.lstrip().startswith(",")
            if not runs_on or _interrupts(following.text) or INSTRUCTION.search(following.text):
                return
            line = following
            self._pending.pop()

    def _take(self, block: Block, line: Line) -> int:
        """Add a line, and those that a string in it runs on to. Return their bracket balance."""
        text, balance = line.text, 0
        while True:
            block.lines.append(line)
            balance += patterns.bracket_balance(text)
            if not (self._pending and patterns.ends_in_string(text)):
                return balance
            if FENCE.search(self._pending[-1].text):
                return balance
            line = without(self._prefix, self._pending.pop())
            text = f'"{line.text}'

    def _opens(self, opener: re.Match[str]) -> bool:
        if INSTRUCTION.search(opener.string):
            return True
        if "`" in opener.string[opener.end() :]:
            return False
        if opener["signature"] or opener["entry"]:
            return True
        prefix = prefix_like(opener.string[: opener.start()])
        following = (without(prefix, line).text for line in self._pending[: -_LOOKAHEAD - 1 : -1])
        first = next((text for text in following if without_comment(text).strip()), "")
        inner = OPENER.search(first)
        return INSTRUCTION.search(first) is not None and not (inner and inner["instruction"])

    def _computation(self, line: Line, opener: re.Match[str]) -> None:
        lead = line.text[: opener.start()]
        follows_hlo = self._blocks and not self._after_prose and self._prefix is None
        block = self._begin(Kind.COMPUTATION)
        block.name, block.is_entry = opener["name"], opener["entry"] is not None
        # In the midst of plain HLO, one odd word is a mistyped ENTRY rather than a prefix.
        is_repeated = self._pending and self._pending[-1].text.startswith(lead)
        is_typo = follows_hlo and _BARE_WORD.fullmatch(lead) and not is_repeated
        self._prefix = None if is_typo else prefix_like(lead)
        self._body(block, line if is_typo else line.tail(opener.start()), lead)

    def _body(self, block: Block, line: Line | None, lead: str) -> None:
        """Take a computation from its first line to its closing brace, or to where it stops."""
        depth = 0
        has_instruction = is_between = False
        while line is not None:
            first = None if has_instruction else INSTRUCTION.search(without_comment(line.text))
            has_instruction = has_instruction or first is not None
            may_close = line.text.count("}") > line.text.count("{") or line.text.lstrip()[:1] == "}"
            if has_instruction and (first or may_close):
                end = patterns.closing_brace(line.text, depth, first.start() if first else 0)
                if end is not None:
                    self._close(block, line, end)
                    return
            depth += self._take(block, line)
            if line.text.strip():
                is_between = depth == 1 and not _ends_open(block)
            line = self._next_inside(is_between, None if has_instruction else lead)

    def _close(self, block: Block, line: Line, end: int) -> None:
        attributes = _COMPUTATION_ATTRIBUTES.match(line.text, end)
        end = attributes.end() if attributes else end
        if len(line.text) - end > 1000 and (pieces := _split_at_openers(line, end)):
            self._pending.extend(reversed(pieces))
        else:
            self._push_rest(line, end)
        block.lines.append(line.with_text(line.text[:end]))

    def _next_inside(self, is_between: bool, lead: str | None) -> Line | None:
        """Take the computation's next line, skipping log messages, or return `None` at its end.

        Until the prefix is known, `lead` is the text before the computation's first line.
        """
        while self._pending and not _interrupts(self._pending[-1].text):
            raw = self._pending.pop()
            if lead is not None and (instruction := INSTRUCTION.search(without_comment(raw.text))):
                self._learn_prefix(raw.text[: instruction.start()].partition("/*")[0], lead)
            line = self._unprefixed(raw)
            is_logged = self._prefix is not None or is_log_line(line.text)
            if not (is_between and is_logged) or _may_be_hlo(line.text):
                return line
        return None

    def _learn_prefix(self, example: str, lead: str) -> None:
        """Adopt what stands before a first instruction, if the line before or after has it too."""
        prefix = prefix_like(example)
        may_be_hlo = _BARE_WORD.fullmatch(example)
        following = self._pending[-1].text if self._pending and not may_be_hlo else ""
        if prefix is None or prefix.match(lead) or prefix.match(following):
            self._prefix = prefix

    def _unprefixed(self, line: Line) -> Line:
        if self._prefix is None or INSTRUCTION.match(line.text.lstrip()):
            return line
        return without(self._prefix, line)


def _split_at_openers(line: Line, start: int) -> list[Line]:
    """Split the rest of a line before each computation on it, so that it is copied only once."""
    cuts = sorted({start, *(each.start() for each in OPENER.finditer(line.text, start))})
    return [
        Line(line.text[begin:end], line.number, line.start + begin, line.wrap)
        for begin, end in zip(cuts, [*cuts[1:], len(line.text)], strict=True)
    ]


def _interrupts(text: str) -> bool:
    """Return whether a line shows that the HLO before it has stopped."""
    if "HloModule" not in text and "```" not in text and "~~~" not in text:
        return False
    return not INSTRUCTION.search(text) and bool(FENCE.search(text) or HEADER.search(text))


def _ends_open(block: Block) -> bool:
    return without_comment(block.lines[-1].text).rstrip().endswith((",", "="))


def _may_be_hlo(text: str) -> bool:
    if _MAY_BE_HLO.match(text) or ELISION.match(text) or INSTRUCTION.search(text):
        return True
    return text.rstrip().endswith("}") and "{" not in text
