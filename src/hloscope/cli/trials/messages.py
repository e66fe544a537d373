"""A failed command's error message, and the part of it that stays as its module shrinks.

>>> from hloscope.cli.trials.messages import gist
>>> gist("F0612 09:14:02 771 xla/fusion.cc:88] Check failed: %dot.5 has 3 users", set())
'F# fusion.cc:88] Check failed: # has # user'

The choices lean towards telling failures apart. A search that takes two for different only
stops early, but one that takes two for the same ends at another fault than the user's.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container

from hloscope.ir.opcodes import OPCODES

_LONGEST_LINE = 10_000
_LONGEST_GIST = 400

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ERROR = re.compile(
    r"^[EF]\d{4} |: [EF] \S+\]"  # the two prefixes of XLA's logs
    r"|(?i:error\b|exception\b|fatal|\bfail|abort|assert|panic|crash|\bfault|invalid|mismatch"
    r"|internal|unimplemented|unsupported|exhausted|\bcannot\b)"
)
_CHATTER = re.compile(
    r"[IW]\d{4} |\S+ \S+: [IW] \S+\]|(?i:warning|info|debug)\b"
    r"|@ +0x|#\d+ +0x"  # a native stack, which varies with the path to the same fault
    r"|HloModule |ENTRY |%\S+ \(.*\{$|(?:ROOT )?\S+ = (?:\(.*\)|\w+\[\S*) [a-z-]+\("  # HLO
    r"|\d+ [\"{]|[\W\d]*$"
)
_PYTHON_SOURCE = re.compile(r'^(  File ".*\n)(?:    .*\n)+', re.MULTILINE)
_PYTHON_FRAME = re.compile(r'File "(?:[^"]*[/\\])?([^"/\\]*)", line (\d+)')

_TOKEN = re.compile(
    r"(?P<place>(?<![\w.-])[\w.-]+\.(?:cc|cpp|cu|c|h|rs|go|py):\d+)"
    r"|(?P<code>\b[A-Z]\d{3,4}\b(?! \d\d:)"  # but not the date in a log's prefix
    r"|\b(?i:code|errno|signal|status)[ :=]+-?\d{1,5}\b(?![.:]\d))"
    rf"|(?P<folder>(?<![\w.~+-])[\w.~+-]*[/{re.escape(os.sep)}])"
    r"|(?P<shape>\b[a-z]\w*\[[\d,<=? ]*\](?:\{[^{}]*\})?)"
    r"|(?P<word>%?\w(?:[\w.-]*\w)?)"
)
_COMMENT = re.compile(r"/\*index=\d+\*/")
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_UNIT = re.compile(r"# ?(?:[KMGT]i?B?|B|bytes?|[mun]?s|min)\b")
_PLURAL = re.compile(r"(?<![\w.%-])(\d+ [a-z]{2,})s\b")
_BLANKS = re.compile(r"[-+]?#(?:[-+:.,\s]*#)*")


def message_lines(stdout: str, stderr: str) -> list[str]:
    """Return the lines that say how a command failed, in order and each once.

    They are those that read like errors, with the last line of standard error. If none reads so,
    they are all of standard error and the last line of standard output.
    """
    out, err = _lines(stdout), _lines(stderr)
    frames = [found for line in err if (found := _PYTHON_FRAME.match(line))]
    errors = [*_errors(out), *_errors(err)]
    chosen = [*errors, *err[-1:]] if errors else [*out[-1:], *err]
    if frames:  # two asserts differ only by their lines
        chosen.append(f"raised at {frames[-1][1]}:{frames[-1][2]}")
    return list(dict.fromkeys(chosen))


def _lines(text: str) -> list[str]:
    text = _PYTHON_SOURCE.sub(r"\1", _COLOUR.sub("", text))
    lines = [line.strip()[:_LONGEST_LINE] for line in text.splitlines()]
    return [line for line in lines if not _CHATTER.match(line)]


def _errors(lines: list[str]) -> list[str]:
    """Return the lines that read like errors, and those that such a line announces by a colon."""
    found, is_announced = [], False
    for line in lines:
        is_error = _ERROR.search(line) is not None
        if (is_error or is_announced) and not line.startswith('File "'):
            found.append(line)
        is_announced = is_error and line.endswith(":")
    return found


def gist(line: str, names: Container[str]) -> str:
    """Return a line with `#` for its paths, numbers, shapes and `names` of instructions.

    Opcodes stay, and so do error codes and a place in a program's source, such as a failed check's.
    """
    path_end = -1

    def replaced(token: re.Match[str]) -> str:
        nonlocal path_end
        text, kind = token[0], token.lastgroup
        if kind == "folder":
            path_end = token.end()
            return ""
        if kind == "place" or (kind == "code" and text not in names):
            return text
        is_name = text.startswith("%") or (text in names and text not in OPCODES)
        if kind == "shape" or is_name or token.start() == path_end:
            return "#"
        return _NUMBER.sub("#", text)

    text = _PLURAL.sub(r"\1", " ".join(_COMMENT.sub("", line).split()))
    return _BLANKS.sub("#", _UNIT.sub("#", _TOKEN.sub(replaced, text)))[:_LONGEST_GIST]
