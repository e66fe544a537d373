"""Reads the fields of one entry in an error's list of buffers.

XLA shortens long values, and so do people, so a value that cannot be read is left unstated.
"""

from __future__ import annotations

import re
from typing import Final

from hloscope.formats.oom.model import ARGUMENT, ListedBuffer
from hloscope.formats.oom.statements import Field
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.scanner import Scanner, TextError
from hloscope.ir.syntax.shape_reader import ShapeReader

_LINE: Final = re.compile(r"""(?>(?:(?!\\[nr]|'|"(?:, ?"|\}$))[^\n])*)""", re.M)
_NAMED: Final = re.compile(r"%?(?P<name>[\w.-]++)\s++=")
_OPCODE: Final = re.compile(r"\s([a-z][a-z\d-]*+)\(")
_TARGET: Final = re.compile(r'custom_call_target=\\*+"([\w.$]++)\\*+"')
_BARE_WORD: Final = re.compile(r"[\w.-]++")
_TAG_OF_OUTPUT: Final = re.compile(r"(?:output of|scoped memory for) ([\w.-]++)")
_OP_NAME: Final = re.compile(r'op_name=(\\{0,8})"(?P<name>.*?)(?:(?<!\\)\1(?P<closed>")|$)', re.M)
_SOURCE: Final = re.compile(
    r'source_file=\\*+"(?P<file>[^"\n]*+)"\s++source_line=(?P<line>\d{1,9})(?!\d|\.\.\.)'
)

METADATA: Final = (re.compile(r'op_name=\\*+"[^"\n]*+"'), _SOURCE)
"""Patterns for the parts of an instruction's metadata that are read, when they are whole."""


def read_field(buffer: ListedBuffer, field: Field, value: str) -> None:
    """Note in `buffer` what `value`, the text after the field's title, says."""
    if field is Field.OPERATOR:
        _read_metadata(buffer, value)
    elif field is Field.INSTRUCTION:
        read_instruction(buffer, value)
    elif field is Field.KIND:
        buffer.kind = _first_line(value)
    elif field is Field.TAG:
        buffer.tag = _first_line(value)
        if named := _TAG_OF_OUTPUT.match(buffer.tag):
            buffer.name = buffer.name or named[1]
    else:
        buffer.shape = _shape(value)
        buffer.kind = ARGUMENT if field is Field.ARGUMENT_SHAPE else buffer.kind


def read_instruction(buffer: ListedBuffer, text: str) -> None:
    """Read an instruction as an error quotes it: whole, without its shapes, or as its opcode."""
    line = _first_line(text)
    if named := _NAMED.match(line):
        opcode = _OPCODE.search(line, named.end())
        buffer.name, buffer.opcode = named["name"], opcode[1] if opcode else buffer.opcode
        if target := _TARGET.search(line):
            buffer.custom_call_target = target[1]
        _read_metadata(buffer, text)
    elif _BARE_WORD.fullmatch(line):
        buffer.opcode = line
    elif not line.startswith("<"):  # as in <no-hlo-instruction>
        buffer.tag = buffer.tag or line


def _read_metadata(buffer: ListedBuffer, text: str) -> None:
    if not buffer.op_name and (op_name := _OP_NAME.search(text)) and op_name["closed"]:
        buffer.op_name = re.sub(r"\\{1,16}(?=['\"])", "", op_name["name"])
    if not buffer.source_file and (source := _SOURCE.search(text)):
        buffer.source_file = re.sub(r"\\+", r"\\", source["file"].rstrip("\\"))
        buffer.source_line = int(source["line"])


def _shape(text: str) -> Shape | None:
    try:
        return ShapeReader(Scanner(_first_line(text))).read()
    except TextError:
        return None


def _first_line(text: str) -> str:
    """Return text up to a line break, which may be escaped, or to the end of a tag or a record."""
    line = _LINE.match(text)
    return line[0].rstrip(' \t\\"') if line else ""
