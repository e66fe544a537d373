"""Tells whether two files of a dump hold one program, for far less than loading both.

An outline has what XLA writes alike in a module's text and in its proto: the arguments, the
donations, each instruction's name and array shape, and the scalar constants. It errs one
way only. Files whose outlines differ are of different programs, but not the reverse.
"""

from __future__ import annotations

import functools
import math
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, repeat
from typing import TYPE_CHECKING, NamedTuple

from hloscope.collector import collector_paused
from hloscope.errors import HloError, ParseError
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.files.streams import decoded
from hloscope.formats.proto.sniff import looks_like_proto

if TYPE_CHECKING:
    from hloscope.formats.proto.schema import Message

_ARRAY = r"\w++\[[^][\n]*+\]"
_NAME = r"\n  (?:ROOT )?%?([\w.-]++) = "
_INSTRUCTION = re.compile(rf"{_NAME}(?:({_ARRAY})|\(|b\()")
_NUMBER = r"-?\d++(?:\.\d++)?(?:e[-+]\d++)?"
_CONSTANT = re.compile(rf"\n  %?([\w.-]++) = [sf]32\[\]\S*+ constant\(({_NUMBER})\)")
_SCALARS = ("s32[]", "f32[]")
_ARGUMENTS = re.compile(r"entry_computation_layout=\{\((.*?)\)->")
_DONATION = re.compile(r"\{([\d, ]*+)\}: \((\d{1,9}), \{")
_PARTITIONING = re.compile(rb"num_partitions=|_spmd|devices=\[|xla\.sdy")
_LONGEST_HEADER = 1 << 20


class Outline(NamedTuple):
    """The outline of one file. `printed` are those `instructions` that its text must have too."""

    is_proto: bool
    is_whole: bool
    arguments: list[str] | None
    donations: set[tuple[str, int]]
    instructions: set[tuple[str, str]]
    printed: set[tuple[str, str]]
    constants: dict[str, float]

    def differs_from(self, other: Outline) -> bool:
        """Return whether the files cannot be of the same module at the same stage."""
        if not (self.instructions and other.instructions):
            return False
        have_headers = self.arguments is not None and other.arguments is not None
        if have_headers and (self.arguments, self.donations) != (other.arguments, other.donations):
            return True
        return (
            self._has_more_than(other)
            or other._has_more_than(self)
            or any(
                not math.isclose(
                    value, other.constants.get(name, value), rel_tol=1e-5, abs_tol=1e-37
                )
                for name, value in self.constants.items()
            )
        )

    def _has_more_than(self, other: Outline) -> bool:
        expected = self.instructions if other.is_proto else self.printed
        return other.is_whole and not expected <= other.instructions


def outline_of(data: bytes, file: str | None) -> Outline:
    """Return the outline of a text or a proto. A damaged proto raises `ParseError`."""
    with collector_paused():
        return _of_proto(data, file) if looks_like_proto(data) else _of_text(decoded(data))


def is_whole(text: str) -> bool:
    """Return whether a dump's text goes on to the end of its entry computation."""
    return 0 <= text.rfind("ENTRY ") < text.rfind("\n}")


def instruction_texts(text: str) -> dict[str, str]:
    """Return what follows the `=` of each instruction in a dump's text, by its name."""
    _, *parts = re.split(_NAME, text)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _of_text(text: str) -> Outline:
    header = text[: text.find("\n") + 1]
    instructions = set(_INSTRUCTION.findall(text, 0, text.rfind("\n")))
    return Outline(
        is_proto=False,
        is_whole=is_whole(text),
        arguments=_arguments_in(header),
        donations={(index.replace(" ", ""), int(n)) for index, n in _DONATION.findall(header)},
        instructions=instructions,
        printed=instructions,
        constants={name: float(value) for name, value in _CONSTANT.findall(text)},
    )


def _arguments_in(header: str) -> list[str] | None:
    start = header.find("entry_computation_layout=")
    layout = _ARGUMENTS.match(header, start) if start >= 0 else None
    return re.findall(rf"\b{_ARRAY}", layout[1]) if layout else None


def _of_proto(data: bytes, file: str | None) -> Outline:
    from hloscope.formats.proto.fields import Corrupt, decode

    with _reading_proto(file):
        proto = _module_proto(data, file)
        whole = decode("ComputationOutline", b"".join(proto.computations)).instructions
        names, opcodes, shapes = whole.name[:], whole.opcode[:], whole.shape[:]
        # A computation comes after those that it calls, so the entry is nearly always the last.
        computations = (decode("ComputationOutline", c) for c in reversed(proto.computations))
        entry = next((each for each in computations if each.id == proto.entry_computation_id), None)
        if entry is None or not len(names) == len(opcodes) == len(shapes):
            raise Corrupt("it lacks its entry, or the name, opcode or shape of an instruction")
        arrays = {shape: _array_text(shape) for shape in dict.fromkeys(shapes)}
        rows = list(zip(names, map(arrays.__getitem__, shapes), strict=True))
        steps = entry.instructions
        printed = zip(steps.name, steps.opcode, steps.shape, strict=False)
        constants = [row for row, op in zip(rows, opcodes, strict=True) if op == "constant"]
        return Outline(
            is_proto=True,
            is_whole=True,
            arguments=_arguments_of(proto),
            donations={
                (",".join(map(str, each.output_shape_index)), each.parameter_number)
                for each in proto.input_output_alias.entries
            },
            instructions=set(rows),
            printed={(n, arrays[shape]) for n, op, shape in printed if op != "get-tuple-element"},
            constants=_scalars(constants, whole.literal),
        )


def _array_text(shape: bytes) -> str:
    """Return a serialized shape as text without its layout, or "" if it is no array."""
    from hloscope.formats.proto.fields import decode
    from hloscope.formats.proto.shapes import type_name

    proto = decode("ShapeProto", shape)
    element_type = type_name(proto.element_type)
    if element_type in ("tuple", "buffer"):
        return ""
    pairs = zip(proto.dimensions, chain(proto.is_dynamic_dimension, repeat(False)), strict=False)
    sizes = ["?" if size < 0 else f"<={size}" if bound else str(size) for size, bound in pairs]
    return f"{element_type}[{','.join(sizes)}]"


def _scalars(constants: list[tuple[str, str]], literals: Sequence[bytes]) -> dict[str, float]:
    """Return the finite scalars by name. Only a literal for each constant shows whose is whose."""
    from hloscope.formats.proto.fields import decode

    @functools.cache
    def value_of(data: bytes) -> float:
        literal = decode("LiteralProto", data)
        is_float = len(literal.f32s) == struct.calcsize("f")
        return next(iter(struct.unpack("<f", literal.f32s) if is_float else literal.s32s), math.nan)

    pairs = zip(constants, literals, strict=True) if len(constants) == len(literals) else ()
    values = {name: value_of(literal) for (name, array), literal in pairs if array in _SCALARS}
    return {name: value for name, value in values.items() if math.isfinite(value)}


def _module_proto(data: bytes, file: str | None) -> Message:
    from hloscope.formats.proto.fields import CutShort, decode
    from hloscope.formats.proto.reader import split_proto

    proto = decode("ModuleOutline", split_proto(data, file=file)[0])
    if not proto.HasField("host_program_shape"):
        raise CutShort("it is cut short")
    return proto


def _arguments_of(proto: Message) -> list[str]:
    from hloscope.formats.proto.shapes import ShapeDecoder

    shapes = map(ShapeDecoder().shape, proto.host_program_shape.parameters)
    return re.findall(rf"\b{_ARRAY}", " ".join(map(str, shapes)))


@contextmanager
def _reading_proto(file: str | None) -> Iterator[None]:
    try:
        yield
    except ParseError:
        raise
    except HloError as error:
        raise ParseError(f"this HLO proto is corrupt: {error}", file) from None


def takes_other_arguments(one: StoredFile, other: StoredFile) -> bool:
    """Return whether two stages cannot be of one compilation, going by their arguments.

    Passes keep the entry's arguments, except that the partitioner shrinks them.
    """
    first, second = _arguments(one), _arguments(other)
    if first is None or second is None or first == second:
        return False
    if _types_and_ranks(first) != _types_and_ranks(second):
        return True
    return not any(_PARTITIONING.search(file.read()) for file in (one, other))


def _arguments(file: StoredFile) -> list[str] | None:
    try:
        head = file.head(_LONGEST_HEADER)
        if looks_like_proto(head):
            return _arguments_of(_module_proto(file.read(), file.name))
    except HloError:
        return None  # It shows nothing, and whoever loads that file is told why.
    return _arguments_in(head[: head.find(b"\n") + 1].decode(errors="replace"))


def _types_and_ranks(arrays: list[str]) -> list[str]:
    return [re.sub(r"(?<=[\[,])[^],]++", "N", each) for each in arrays]
