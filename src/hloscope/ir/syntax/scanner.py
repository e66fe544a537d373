"""A cursor over HLO text, shared by the readers of shapes, attributes and modules.

It follows XLA's `HloLexer` but makes no tokens: each reader asks for what it
expects next. Characters are compared as codes, which mypyc turns into plain C.

The codes come from a *window*: a stretch of the text as bytes, which follows the cursor. Indexing
bytes and not a string saves 8% of a parse's work, and a window needs no second copy of a large
text. In it, every character beyond ASCII has the code 128.
"""

# ruff: noqa: SIM109, SIM114

from __future__ import annotations

import re
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from hloscope.errors import HloError
from hloscope.ir.shape import MAX_NESTING, TOO_DEEP

END: Final = -1
"""What `peek` gives at the end of the text."""

TAB: Final = 9
NEWLINE: Final = 10
RETURN: Final = 13
SPACE: Final = 32
QUOTE: Final = 34
HASH: Final = 35
PERCENT: Final = 37
APOSTROPHE: Final = 39
OPEN_PAREN: Final = 40
CLOSE_PAREN: Final = 41
STAR: Final = 42
COMMA: Final = 44
MINUS: Final = 45
DOT: Final = 46
SLASH: Final = 47
ZERO: Final = 48
COLON: Final = 58
LESS: Final = 60
EQUALS: Final = 61
OPEN_BRACKET: Final = 91
BACKSLASH: Final = 92
CLOSE_BRACKET: Final = 93
UNDERSCORE: Final = 95
OPEN_BRACE: Final = 123
CLOSE_BRACE: Final = 125

# Looking a code up in a table avoids branches that the processor cannot predict.
_IN_WORD: Final = bytes([chr(code).isalnum() or chr(code) in "_.-" for code in range(129)])
_IN_GROUP: Final = bytes([chr(code) not in "{}()[]\"'/" for code in range(129)])

STRING_PATTERN: Final = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
"""A regular expression for a string in double or single quotes."""

WINDOW: Final = 1 << 14
"""How many characters a scanner holds as bytes."""
_BEYOND_ASCII: Final = re.compile(r"[^\x00-\x7f]")

# An attribute puts up to two brackets around a tuple, and a layout two more inside it.
_MOST_BRACKETS: Final = MAX_NESTING + 4
_MOST_DIGITS: Final = 20
_ESCAPE: Final = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|u([0-9a-fA-F]{4})|(.))", re.S)
_ESCAPED_BYTES: Final = dict(zip(b"abfnrtv\\?'\"", b"\a\b\f\n\r\t\v\\?'\"", strict=True))
_QUOTED_BYTES: Final = {9: "\\t", 10: "\\n", 13: "\\r", 34: '\\"', 39: "\\'", 92: "\\\\"}


@mypyc_attr(native_class=False)  # a compiled subclass of a plain exception crashes the collector
class TextError(HloError):
    """An error at an offset in some text. The reader of a file turns it into a `ParseError`."""

    def __init__(self, cause: str, offset: int = 0, length: int = 1) -> None:
        super().__init__(cause)
        self.cause = cause
        self.offset = offset
        self.length = length


def is_digit(code: i64) -> bool:
    """Return whether a character code is one of the ASCII digits."""
    return 48 <= code <= 57


def starts_word(code: i64) -> bool:
    """Return whether a name may start with this character: an ASCII letter or `_`."""
    return 97 <= code <= 122 or 65 <= code <= 90 or code == UNDERSCORE


def continues_word(code: i64) -> bool:
    """Return whether a name may contain this character: a letter, a digit, `_`, `.` or `-`."""
    return 0 <= code < 128 and _IN_WORD[code] != 0


def is_space(code: i64) -> bool:
    """Return whether a character code is a space, a tab or a line break."""
    return code == SPACE or code == NEWLINE or code == TAB or code == RETURN


def unquote_bytes(literal: str) -> bytes:
    """Return the bytes that a quoted, C-escaped string stands for."""
    return _ESCAPE.sub(_unescape, literal[1:-1].encode("utf-8", "surrogateescape"))


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, point, plain = match.groups()
    if point:
        return chr(int(point, 16)).encode("utf-8", "replace")
    if plain:
        code = _ESCAPED_BYTES.get(plain[0], 256)
    else:
        code = int(octal, 8) if octal else int(hexadecimal, 16)
    if code > 255:
        raise TextError(f"{match.group().decode('utf-8', 'replace')} is not a valid escape")
    return bytes([code])


def unquote(literal: str) -> str:
    """Return the text of a quoted string. Bytes that are not UTF-8 survive as lone surrogates."""
    plain = literal[1:-1].replace("\\'", "'")  # the one escape in an argument's name, `w[\'a\']`
    if "\\" not in plain:
        return plain
    return unquote_bytes(literal).decode("utf-8", "surrogateescape")


def quote(text: str) -> str:
    """Return `text` as a quoted string, escaped as XLA escapes it."""
    plain = text.isascii() and text.isprintable()
    if plain and '"' not in text and "'" not in text and "\\" not in text:
        return f'"{text}"'
    pieces = [
        _QUOTED_BYTES.get(code) or (chr(code) if 32 <= code < 127 else f"\\{code:03o}")
        for code in text.encode("utf-8", "surrogateescape")
    ]
    return '"' + "".join(pieces) + '"'


@final
class Scanner:
    """A cursor at `position` in `text`. Every reading method first skips spaces and comments."""

    def __init__(self, text: str, position: i64 = 0) -> None:
        self.text: Final = text
        self.position: i64 = position
        self.end: Final[i64] = len(text)
        self._window = b""
        self._window_start: i64 = 0
        self._window_end: i64 = 0

    def at(self, position: i64) -> i64:
        """Return the character code at `position`, or `END`."""
        if position < self._window_start or position >= self._window_end:
            return self._move_window(position)
        return self._window[position - self._window_start]

    def _move_window(self, position: i64) -> i64:
        """Make the window start at `position`, and return the code there."""
        if position >= self.end:
            return END
        piece = self.text[position : position + WINDOW]
        if not piece.isascii():
            piece = _BEYOND_ASCII.sub("\x80", piece)
        self._window = piece.encode("latin-1")
        self._window_start = position
        self._window_end = position + len(piece)
        return self._window[0]

    def peek(self) -> i64:
        """Skip spaces and comments, and return the code of the next character, or `END`."""
        code = self.at(self.position)
        return code if code > SPACE and code != SLASH else self._skip_blanks(code)

    def _skip_blanks(self, code: i64) -> i64:
        while True:
            if is_space(code):
                self.position += 1
            elif code == SLASH and self._starts_comment(self.position):
                self.position = self._comment_end(self.position)
            else:
                return code
            code = self.at(self.position)

    def accept_code(self, code: i64) -> bool:
        """Step over the one character `code`, if it comes next."""
        if self.peek() != code:
            return False
        self.position += 1
        return True

    def sees(self, token: str) -> bool:
        """Return whether `token` stands right at the cursor. Nothing is skipped."""
        position = self.position
        length: i64 = len(token)
        offset: i64 = 0
        while offset < length:
            if self.at(position + offset) != ord(token[offset]):
                return False
            offset += 1
        return True

    def accept(self, token: str) -> bool:
        """Step over the punctuation `token`, if it comes next."""
        self.peek()
        if not self.sees(token):
            return False
        self.position += len(token)
        return True

    def accept_word(self, word: str) -> bool:
        """Step over `word`, if it comes next and is not just the start of a longer one."""
        if (
            self.peek() != ord(word[0])
            or not self.sees(word)
            or continues_word(self.at(self.position + len(word)))
        ):
            return False
        self.position += len(word)
        return True

    def accept_one_of(self, words: tuple[bytes, ...]) -> i64:
        """Step over one of `words`, and return its place among them, or -1 if none comes next.

        It makes no string of the word, which saves a quarter of the work on a table of frames.
        """
        self.peek()
        start = self.position
        length = self.word_end(start) - start
        place: i64
        for place in range(len(words)):
            word = words[place]
            if len(word) == length and all(word[n] == self.at(start + n) for n in range(length)):
                self.position += length
                return place
        return -1

    def expect(self, token: str, purpose: str = "") -> None:
        """Step over `token`, or fail. `purpose` ends the message: "to close the operands"."""
        if not self.accept(token):
            raise self.expected(f"'{token}' {purpose}".rstrip())

    def expect_end(self) -> None:
        """Fail unless only spaces and comments remain."""
        if self.peek() != END:
            raise self.expected("nothing more")

    def word_end(self, position: i64) -> i64:
        """Return where the run of name characters at `position` ends."""
        return self._run_end(position, _IN_WORD)

    def _run_end(self, position: i64, table: bytes) -> i64:
        """Return where the run of characters that are true in `table` ends."""
        while position < self.end:
            if position < self._window_start or position >= self._window_end:
                self._move_window(position)
            window, start = self._window, self._window_start
            for offset in range(position - start, self._window_end - start):
                code: i64 = window[offset]
                if not table[code]:
                    return start + offset
            position = self._window_end
        return position

    def word(self, what: str = "a name") -> str:
        """Read an identifier, such as an opcode, a keyword or an attribute's name."""
        if not starts_word(self.peek()):
            raise self.expected(what)
        start = self.position
        self.position = self.word_end(start + 1)
        return self.text[start : self.position]

    def name(self, what: str = "a name") -> str:
        """Read the name of an instruction or computation, and drop its optional `%`."""
        if self.peek() == PERCENT and starts_word(self.at(self.position + 1)):
            start = self.position + 1
            self.position = self.word_end(start)
            return self.text[start : self.position]
        return self.word(what)

    def skip_name(self, what: str) -> None:
        """Step over a name without making a string of it."""
        self.accept_code(PERCENT)
        start = self.position
        if not starts_word(self.at(start)):
            raise self.expected(what)
        self.position = self.word_end(start)

    def integer(self, what: str = "an integer") -> int:
        """Read a decimal integer of at most 20 digits. `what` names it in an error message."""
        negative = self.peek() == MINUS
        first = self.position + 1 if negative else self.position
        position = first
        value = 0
        while is_digit(code := self.at(position)):
            if position - first >= _MOST_DIGITS:
                raise self.error("this integer does not fit in 64 bits")
            value = value * 10 + int(code - ZERO)
            position += 1
        if position == first:
            raise self.expected(what)
        self.position = position
        return -value if negative else value

    def integers(self, opening: str = "{", closing: str = "}") -> tuple[int, ...]:
        """Read a bracketed list of integers with commas between them."""
        self.expect(opening)
        values: list[int] = []
        if not self.accept(closing):
            values.append(self.integer())
            while self.accept_code(COMMA):
                values.append(self.integer())
            self.expect(closing, "or ','")
        return tuple(values)

    def string(self) -> str:
        """Read a string in double or single quotes, and return it unescaped."""
        code = self.peek()
        if code != QUOTE and code != APOSTROPHE:
            raise self.expected("a quoted string")
        start = self.position
        self.position = self.string_end(start)
        try:
            return unquote(self.text[start : self.position])
        except TextError as error:
            raise TextError(error.cause, start, self.position - start) from None

    def string_end(self, start: i64) -> i64:
        """Return the position after the quote that closes the string which opens at `start`."""
        text = self.text
        mark = text[start]
        position = start
        while True:
            position = text.find(mark, position + 1)
            if position < 0:
                raise TextError("this string is never closed", start)
            before = position - 1
            while ord(text[before]) == BACKSLASH:
                before -= 1
            if (position - before) & 1:
                return position + 1

    def group_end(self, start: i64, deepest: i64 = _MOST_BRACKETS) -> i64:
        """Return the position after the bracket that closes the one at `start`.

        Brackets inside strings and comments do not count. The rest may nest `deepest` deep.
        """
        position = start
        depth: i64 = 0
        while position < self.end:
            code = self.at(position)
            position += 1
            if code == OPEN_BRACE or code == OPEN_PAREN or code == OPEN_BRACKET:
                depth += 1
                if depth > deepest:
                    raise TextError(TOO_DEEP, position - 1)
            elif code == CLOSE_BRACE or code == CLOSE_PAREN or code == CLOSE_BRACKET:
                depth -= 1
                if depth == 0:
                    return self._checked_close(start, position)
            elif code == QUOTE or code == APOSTROPHE:
                position = self.string_end(position - 1)
            elif code == SLASH and self._starts_comment(position - 1):
                position = self._comment_end(position - 1)
            position = self._run_end(position, _IN_GROUP)
        raise TextError(f"this '{self.text[start]}' is never closed; is the text cut short?", start)

    def value_end(self, position: i64) -> i64:
        """Return where the attribute value at `position` ends, whatever its grammar.

        That is at the first comma, space or closing bracket outside strings and
        brackets. Spaces before an opening bracket belong to the value.
        """
        while position < self.end:
            position = self.word_end(position)
            code = self.at(position)
            if code == OPEN_BRACE or code == OPEN_PAREN or code == OPEN_BRACKET:
                position = self.group_end(position)
            elif code == QUOTE or code == APOSTROPHE:
                position = self.string_end(position)
            elif code == SPACE:
                after = position + 1
                while self.at(after) == SPACE:
                    after += 1
                code = self.at(after)
                if code != OPEN_BRACE and code != OPEN_BRACKET and code != LESS:
                    break
                position = after
            elif code == COMMA or code == CLOSE_BRACE or code == CLOSE_PAREN or code == SLASH:
                break
            elif code < SPACE or code == CLOSE_BRACKET:
                break
            else:
                position += 1
        return position

    def error(self, cause: str) -> TextError:
        """Return an error that points at the next word or character."""
        self.peek()
        start = self.position
        return TextError(cause, start, max(1, self.word_end(start + 1) - start))

    def expected(self, what: str) -> TextError:
        """Return an error that says what should come next, and what does."""
        code = self.peek()
        if code == END:
            return self.error(f"expected {what}, but the text ends here; is it cut short?")
        if self.sees("...") or self.text.startswith("\u2026", self.position):
            return self.error(f"expected {what}, found '...'; the text looks shortened")
        start = self.position
        stop = self.word_end(start + 1) if continues_word(code) or code == PERCENT else start + 1
        return self.error(f"expected {what}, found '{self.text[start:stop][:40]}'")

    def _checked_close(self, start: i64, stop: i64) -> i64:
        # In ASCII each closing bracket comes one or two codes after its opening one.
        distance = self.at(stop - 1) - self.at(start)
        if distance != 1 and distance != 2:
            raise TextError(
                f"this '{self.text[start]}' is closed by '{self.text[stop - 1]}'", start
            )
        return stop

    def _starts_comment(self, position: i64) -> bool:
        code = self.at(position + 1)
        return code == STAR or code == SLASH

    def _comment_end(self, start: i64) -> i64:
        if self.at(start + 1) == SLASH:
            position = start
            while position < self.end and self.at(position) not in (NEWLINE, RETURN):
                position += 1
            return position
        stop: i64 = self.text.find("*/", start + 2)
        if stop < 0:
            raise TextError("this comment is never closed", start, 2)
        return stop + 2
