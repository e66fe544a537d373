"""Undoes what terminals, browsers and word processors do to the characters of a text."""

from __future__ import annotations

import html
import re

from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import INSTRUCTION, STRING, bracket_balance

# Colours and links; the escape character itself is often lost or spelled out on the way.
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|\([0-B]|[=>])"
    r"|(?:\^\[|\u241b|\ufffd|\u2190)\[[\d;]*+[mK]|\[\d[\d;]{0,20}m(?![\w\]])|\[\d[\d;]{1,20}m(?!\])"
)
_MARKUP_SIGN = re.compile(r"-&gt;|=&quot;|=&#34;|&nbsp;|<br ?/?>|</span>|</code>|</pre>")
_TAG = re.compile(r"</?(?:span|code|pre|div|p|a|b|i|em|font|td|tr)(?:\s[^<>]*+)?>")
_BREAK = re.compile(r"<br ?/?>")
_STRING = re.compile(f"({STRING})")
_EATEN_STARS = re.compile(r"(?<![\w*])/index=\d++/")  # Markdown's rendering of /*index=5*/
_NARROWEST_TERMINAL = 40

_PLAIN = str.maketrans(
    dict.fromkeys("\xa0\udca0\u1680\u202f\u205f\u3000\u2028\u2029\x0c\x0b\x85", " ")
    | dict.fromkeys(map(chr, range(0x2000, 0x200B)), " ")
    | dict.fromkeys("\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\xad\x1a", "")
    | dict.fromkeys("\u201c\u201d\u201e\udc93\udc94", '"')
    | dict.fromkeys("\u2018\u2019\udc91\udc92", "'")
    | dict.fromkeys("\u2010\u2011\u2013\u2212\udc96", "-")
    | {"\u2192": "->", "\u2264": "<=", "\u21d0": "<=", "\udc85": "..."}
)
"""Typography, and the bytes that Windows-1252 has for it, as the ASCII that it replaced."""


def plain_characters(lines: list[Line]) -> list[Line]:
    """`lines` without colour codes, HTML, frames and typographic characters."""
    if any(_MARKUP_SIGN.search(line.text) for line in lines):
        lines = [
            line.saying(html.unescape(_TAG.sub("", piece)))
            for line in lines
            for piece in _BREAK.split(line.text)
        ]
    return [line.saying(_plain(line.text)) for line in lines]


def _plain(text: str) -> str:
    if not (text.isascii() and text.isprintable()) or "[0m" in text or "^[" in text:
        text = _TERMINAL_CODE.sub("", text)
        # A progress bar leaves its old states before a carriage return.
        text = text.replace("\r", " ")
        pieces = _STRING.split(text)
        pieces[::2] = [piece.translate(_PLAIN) for piece in pieces[::2]]
        text = "".join(pieces)
        if text.rstrip().endswith(("\u2502", "\u2503")):
            text = text.rstrip()[:-1]
    return _EATEN_STARS.sub("", text) if "/index=" in text else text


def unwrapped(lines: list[Line]) -> list[Line]:
    """`lines` joined again, if a terminal broke them all at its right edge."""
    width = max((len(line.text) for line in lines if INSTRUCTION.search(line.text)), default=0)
    if width < _NARROWEST_TERMINAL:
        return lines
    breaks = {
        index
        for index, line in enumerate(lines[1:], 1)
        if len(lines[index - 1].text) == width and line.text and not INSTRUCTION.search(line.text)
    }
    torn = sum(
        bracket_balance(lines[index - 1].text) > 0 and not lines[index].text[0].isspace()
        for index in breaks
    )
    if torn < 2:
        return lines
    runs: list[list[Line]] = []
    for index, line in enumerate(lines):
        if index in breaks:
            runs[-1].append(line)
        else:
            runs.append([line])
    return [
        Line("".join(line.text for line in run), run[0].number, run[0].start, width)
        if len(run) > 1
        else run[0]
        for run in runs
    ]
