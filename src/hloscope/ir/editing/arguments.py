"""Turns the names, numbers and text that users pass to an edit into parts of the IR.

An argument that cannot be read is an `EditError`. Whether the part suits the module is a
question for `preconditions`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING

from hloscope.errors import EditError, HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.opcodes import CONSTANT, OPCODES, Opcode
from hloscope.ir.semantics.inference import infer
from hloscope.ir.semantics.problems import Level, problems
from hloscope.ir.shape import Shape
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.literal import check_literal
from hloscope.ir.syntax.metadata_reader import check_metadata
from hloscope.wording import did_you_mean

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def known_opcode(name: str) -> Opcode:
    """Return the opcode of this name, which must be in the table."""
    if name not in OPCODES:
        suggestion = did_you_mean(name, OPCODES, prefix="")
        raise EditError(f"'{name}' is not an opcode that hloscope knows.{suggestion}")
    return OPCODES[name]


def attribute_text(key: str, value: object) -> str | None:
    """Return the value of the attribute `key`, or of the metadata, as HLO text."""
    return as_text(value)


def inferred_shape(instruction: Instruction) -> Shape:
    """Return the shape of a new instruction that was given none."""
    refusal = f"cannot infer the shape of %{instruction._name}"
    for problem in problems(instruction, Level.FORM):
        raise EditError(f"{refusal}: it {problem.message}")
    try:
        return infer(instruction)
    except HloError as error:
        raise EditError(f"{refusal}: {error}") from None


def as_text(value: object) -> str | None:
    """Return a number, a boolean or a nested list as HLO text. Text and `None` stay as they are.

    A `dict` becomes JSON, which is how a `backend_config` is written.
    """
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict):
        try:
            return json.dumps(value, separators=(",", ":"), allow_nan=False)
        except (TypeError, ValueError) as error:
            raise EditError(f"cannot write this dict as JSON: {error}") from None
    if isinstance(value, list | tuple):
        return "{" + ",".join([str(as_text(item)) for item in value]) + "}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def literal_text(instruction: Instruction, value: object) -> str:
    """Return the text of a new constant's value, or the empty text for any other instruction."""
    literal = as_text(value)
    if (instruction._opcode is CONSTANT) != (literal is not None):
        raise EditError("a constant needs a literal, and nothing else takes one")
    if literal is not None:
        try:
            check_literal(instruction._shape, literal)
        except HloError as error:
            raise EditError(f"cannot read the literal {literal[:80]}: {error}") from None
    return literal or ""


def checked_metadata(text: str | None) -> str:
    """Return `text` if it can be read as metadata, or the empty text if there is none."""
    if not text:
        return ""
    try:
        check_metadata(text)
    except HloError as error:
        raise EditError(f"cannot read metadata={text[:80]}: {error}") from None
    return text


def updated_attributes(
    opcode: Opcode | None, attributes: Attributes, changes: Mapping[str, str | None]
) -> Attributes:
    """Return `attributes` with changes that the opcode must take and that must be readable.

    An opcode of `None` stands for the module's header.
    """
    for key, text in changes.items():
        if key in attributes._callee_gaps:
            raise EditError(f"'{key}' names computations; use replace_callee()")
        if text is None:
            continue
        if key not in attributes and not attribute_table.takes(opcode, key):
            raise EditError(f"{opcode or 'the header'} takes no attribute '{key}'")
        try:
            attribute_table.decode(key, text)
        except HloError as error:
            raise EditError(f"cannot read {key}={text[:80]}: {error}") from None
    updated = with_texts(opcode, attributes, changes)
    for key in attribute_table.required(opcode):
        if key not in updated:
            raise EditError(f"{opcode} needs the attribute '{key}'")
    return updated


def with_texts(
    opcode: Opcode | None, attributes: Attributes, changes: Mapping[str, str | None]
) -> Attributes:
    """Return `attributes` with changes that are known to be valid. `None` removes a key."""
    if not changes:
        return attributes
    merged = {**attributes._texts, **changes}
    texts = {key: text for key, text in merged.items() if text is not None}
    taken = attribute_table.keys_of(opcode)
    updated = Attributes(texts, any(key not in taken for key in texts))
    updated._callee_gaps = attributes._callee_gaps
    return updated
