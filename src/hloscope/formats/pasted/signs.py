"""Detects pasted text that the parser would take without complaint, and misread.

The parser keeps unknown opcodes and reads attributes only when asked, so it does not
trip over old syntax or typographic quotes. These checks cost a few substring
searches in the first quarter of a megabyte, unless the text looks old.
"""

from __future__ import annotations

import re

from hloscope.errors import ParseError
from hloscope.ir.module import Module

PARTIAL_ADVICE = "--partial (in Python, partial=True) reads what is there"

_EXAMINED = 1 << 18
_OLD_WORDS = (
    "-than(",
    "equal-to(",
    " cross-replica-sum(",
    " generate-token(",
    " all_reduce_id=",
    " opaque=",
    " output_window_dims=",
)
_OLD_FORMS = (
    r"constant\(\({0,9}[a-z]+\d*\[",
    r"sharding=\{{1,2}[a-z]+\d*\[[\d,]+\]",
    r" iota\(\)(?!,\s*iota_dimension)",
    r" sort\([a-z]+\d*\[(?![^\n]{0,2000}to_apply)",
)
_TYPOGRAPHIC_QUOTES = ("=\u201c", "=\u201d", "=\udc93")
_SHORTENED = re.compile(
    r'(?:backend_config=[{"]?|metadata=(?:\{(?>(?:[\w =]++|"(?>(?:[^"\\\n]++|\\.)*)")*))?)'
    r"(?:\.\.\.|\u2026)"
)
_ARRAY = r"\b\w++\[[^][]*+\]"


def has_old_syntax(text: str) -> bool:
    """Return whether the text seems to use syntax that XLA dropped between 2018 and 2021."""
    part = text[:_EXAMINED]
    has_new_header = part.find("entry_computation_layout", 0, 4096) >= 0
    if not has_new_header and "} %" in part:  # Old XLA printed a shape before each operand.
        part = text
    if any(word in part for word in _OLD_WORDS):
        return True
    return not has_new_header and any(re.search(form, part) for form in _OLD_FORMS)


def needs_repair(text: str) -> bool:
    """Return whether the text has old syntax, typographic quotes or dots for a value.

    The parser would miss them.
    """
    if not text.isascii() and any(quote in text for quote in _TYPOGRAPHIC_QUOTES):
        return True
    is_small = len(text) <= _EXAMINED  # nobody edits more by hand
    if is_small and ("..." in text or not text.isascii()) and _SHORTENED.search(text):
        return True
    return has_old_syntax(text)


def lacks_entry(module: Module, text: str) -> bool:
    """Return whether a computation passed for the entry only because it came last."""
    return text.rfind("ENTRY") < 0 and not module.is_partial


def check_not_cut(module: Module, text: str, file: str | None, *, advise: bool = True) -> None:
    """Refuse a dump that stops between two computations, before its entry.

    The last computation then passes for the entry, but its shapes are not the header's.
    """
    layout = module.attributes.text("entry_computation_layout")
    if layout is None or not lacks_entry(module, text):
        return
    entry = module.entry
    shapes = " ".join(str(each.shape) for each in (*entry.parameters, entry.root))
    if re.findall(_ARRAY, layout) != re.findall(_ARRAY, shapes):
        cause = "the text is cut short: it lacks the ENTRY computation that its header describes"
        cause += f". {PARTIAL_ADVICE}" if advise else ""
        raise ParseError(cause, file, text.count("\n", 0, len(text.rstrip())) + 1)
