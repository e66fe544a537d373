"""Chooses which instructions outside any computation to read, from a text that has no module."""

from __future__ import annotations

import re

from hloscope.formats.pasted.blocks import Block, Kind
from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import INSTRUCTION, WORD
from hloscope.formats.pasted.sections import Section, quotation_key

_OLD_SIDE = re.compile(r"\s*+[-<]\s*+$")
_NEW_SIDE = re.compile(r"\s*+[+>]\s*+$")
_NAMELESS = re.compile(r"(?: for conv| Conv:) (?=\(\w++\[[^=]{0,500}?\) custom-call\()")


def with_names(lines: list[Line]) -> list[Line]:
    """Name the convolutions that the GPU's autotuner quotes without a name."""
    return [
        line.with_text(_NAMELESS.sub(r"\g<0>%conv = ", line.text))
        if ") custom-call(" in line.text
        else line
        for line in lines
    ]


def are_buffer_labels(strays: list[Block], given: list[Line]) -> bool:
    """Whether the instructions only label buffers, as they do in an out-of-memory error."""
    return any("XLA label:" in given[line.number - 1].text for b in strays for line in b.lines)


def companions_of(section: Section, strays: list[Block], partial: bool) -> list[Block] | None:
    """Return the loose lines to read with computations that are no module, or `None` for none.

    They belong together if the lines call one of them, or if either is known to be incomplete.
    """
    if section.has_header or section.has_entry:
        return None
    known = {quotation_key(line.text) for line in section.lines}
    new = [
        Block(block.kind, block.after_prose, lines)
        for block in strays
        if (lines := [each for each in block.lines if quotation_key(each.text) not in known])
    ]
    words = (word for block in new for line in block.lines for word in WORD.findall(line.text))
    has_tail = any(block.kind is Kind.TAIL for block in section.blocks)
    return new if partial or has_tail or not section.computations.isdisjoint(words) else None


def newer_side(lines: list[Line], given: list[Line]) -> list[Line]:
    """Return the lines, without those that a diff removes if it also adds some."""
    leads = [
        given[line.number - 1].text[: line.start] if INSTRUCTION.match(line.text) else ""
        for line in lines
    ]
    if not any(map(_NEW_SIDE.match, leads)):
        return lines
    return [line for line, lead in zip(lines, leads, strict=True) if not _OLD_SIDE.match(lead)]
