"""Undoes what terminals, browsers and word processors do to the characters of a text."""

from __future__ import annotations

import html
import re

from hloscope.formats.pasted.lines import Line, joined
from hloscope.formats.pasted.patterns import outside_strings

_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b]*+(?:\x07|\x1b\\)|\([0-B]|[=>])"
)
# The escape character is often lost or written out on the way.
_BROKEN_COLOUR = re.compile(
    r"(?:\^\[|\u241b|\ufffd|\u2190|\\(?:x1[bB]|u001[bB]|033))\[[\d;]*+[mK]|(?<!\x1b)\[\d[\d;]*+m"
)
_BROKEN_RESET = re.compile(r"\[(?<!\x1b\[)(?:0m|00m|39m|(?<=\^\[)\[)")
_MARKUP_SIGNS = ("-&gt;", "=&quot;", "=&#34;", "&nbsp;", "<br", "</span>", "</code>", "</pre>")
_TAG = re.compile(r"</?(?:span|code|pre|div|p|a|b|i|em|font|td|tr)(?:\s[^<>]*+)?>")
_BREAK = re.compile(r"<br ?/?>")
_EATEN_STARS = re.compile(r"(?<![\w*])/index=\d++/")  # Markdown's rendering of /*index=5*/
_LATE_FENCE = re.compile(r"(?<=\}) ?(?=```)")
_FRAME = "|\u2502\u2503"

_PLAIN = str.maketrans(
    dict.fromkeys("\xa0\udca0\u1680\u202f\u205f\u3000\u2028\u2029\x0c\x0b\x85", " ")
    | dict.fromkeys(map(chr, range(0x2000, 0x200B)), " ")
    | dict.fromkeys("\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\xad\x1a", "")
    | dict.fromkeys("\u201c\u201d\u201e\udc93\udc94", '"')
    | dict.fromkeys("\u2018\u2019\udc91\udc92", "'")
    | dict.fromkeys("\u2010\u2011\u2013\u2212\udc96", "-")
    | {"\u2192": "->", "\u2264": "<=", "\u21d0": "<=", "\udc85": "..."}
)
"""Maps typographic characters, and their Windows-1252 bytes, to the ASCII that they replaced."""


def plain_characters(lines: list[Line]) -> list[Line]:
    """Return `lines` without colour codes, HTML, frames and typographic characters."""
    whole = joined(lines)
    if any(sign in whole for sign in _MARKUP_SIGNS):
        lines = [
            line.with_text(html.unescape(_TAG.sub("", piece)))
            for line in lines
            for piece in _BREAK.split(line.text)
        ]
    if _BROKEN_RESET.search(whole):
        lines = [line.with_text(_BROKEN_COLOUR.sub("", line.text)) for line in lines]
    if "}```" in whole or "} ```" in whole:  # a chat's closing fence, on the last line of code
        lines = [line.with_text(piece) for line in lines for piece in _LATE_FENCE.split(line.text)]
    if all(line.text.lstrip()[:2] in ("//", "") for line in lines):  # all of it commented out
        lines = [line.tail(line.text.find("//") + 2) for line in lines]
    return [line.with_text(_plain(line.text)) for line in lines]


def _plain(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        text = _TERMINAL_CODE.sub("", text)
        text = outside_strings(lambda code: code.translate(_PLAIN), text.replace("\r", " "))
    if text.rstrip().endswith(tuple(_FRAME)):
        text = text.rstrip().rstrip(_FRAME + " ")
    return _EATEN_STARS.sub("", text) if "/index=" in text else text
