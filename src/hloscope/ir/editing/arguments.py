"""Turns the names, numbers and text that users pass to an edit into parts of the IR.

An argument that cannot be read is an `EditError`. Whether the part suits the module is a
question for `preconditions`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Final

from hloscope.errors import EditError, HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.chains import chain_start, next_steps
from hloscope.ir.opcodes import CONSTANT, Opcode
from hloscope.ir.semantics.inference import infer
from hloscope.ir.semantics.problems import Level, problems
from hloscope.ir.shape import Shape
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.as_read import ReadLiteral, ReadString, looks_written
from hloscope.ir.syntax.literal import check_literal, require_shallow
from hloscope.ir.syntax.metadata_reader import check_metadata, parse_metadata
from hloscope.ir.syntax.tidying import is_one_value, is_tidy, tidied, tidied_literal
from hloscope.ir.walks import MAIN_THREAD
from hloscope.wording import did_you_mean

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction

_MAY_HOLD_JSON: Final = ("backend_config", "frontend_attributes")
_THREAD: Final = "async_execution_thread"


def attribute_text(key: str, value: object) -> str | None:
    """Return the value of the attribute `key`, or of the metadata, as HLO text on one line.

    The value is as it was decoded, or is HLO text. Where the attribute is a string, text starts
    with a quote, or for JSON with a brace, and any other `str` is the string itself.
    """
    if value is None:
        return None
    is_string = attribute_table.is_string(key)
    if isinstance(value, ReadString) and not attribute_table.is_known(key) and key != "metadata":
        return value  # whose type shows that the key is no typo
    try:
        if isinstance(value, ReadString if is_string else ReadLiteral) and vars(value):
            return _tidied(key, vars(value)["written"])
        if isinstance(value, str) and (not is_string or looks_written(key, value)):
            return _tidied(key, _plain(value))
        return _tidied(key, _written(key, value))
    except (HloError, UnicodeError) as error:
        shown = value[:80] if isinstance(value, str) else "..."
        raise EditError(f"cannot read {key}={shown}: {error}") from None


def as_given(attributes: Attributes) -> Mapping[str, object]:
    """Return another instruction's attributes as an edit takes them, unknown ones included."""
    return {
        key: text if attribute_table.is_known(key) else attributes[key]
        for key, text in attributes._texts.items()
    }


def as_text(value: object) -> str | None:
    """Return a number, a boolean or a nested list as HLO text. `None` stays as it is."""
    return None if value is None else _written("", value)


def _written(key: str, value: object) -> str:
    from hloscope.ir.syntax.attribute_writer import write_attribute  # few commands need it

    return write_attribute(key, value)


def _tidied(key: str, text: str) -> str:
    # The spaces in JSON are part of the value, so it goes in quotes if it must.
    if key in _MAY_HOLD_JSON and not (is_tidy(text) and is_one_value(text)):
        return _plain(_written(key, attribute_table.decode(key, text)))
    return tidied(text)


def inferred_shape(instruction: Instruction) -> Shape:
    """Return the shape of a new instruction that was given none."""
    refusal = f"cannot infer the shape of %{instruction._name}"
    for problem in problems(instruction, Level.FORM):
        raise EditError(f"{refusal}: it {problem.message}")
    try:
        return infer(instruction)
    except HloError as error:
        raise EditError(f"{refusal}: {error}") from None


def literal_text(instruction: Instruction, value: object) -> str:
    """Return the text of a new constant's value, or the empty text for any other instruction.

    The value is HLO text, a number, a nested list or an array.
    """
    if (instruction._opcode is CONSTANT) != (value is not None):
        raise EditError("a constant needs a literal, and nothing else takes one")
    if value is None:
        return ""
    shape = instruction._shape
    try:
        require_shallow(shape)
        if isinstance(value, str):
            check_literal(shape, value)
            return tidied_literal(value)
        from hloscope.ir.syntax.literal_writer import write_literal  # few commands need it

        return write_literal(shape, value)
    except HloError as error:
        shown = value[:80] if isinstance(value, str) else f"of {shape.without_layout}"
        raise EditError(f"cannot read the literal {shown}: {error}") from None


def lenient_literal_text(instruction: Instruction, value: object) -> str:
    """Return `literal_text`, but also for the numbers that XLA's parser wraps or saturates.

    Programs write `-1` for the largest `u64`, as HLO text may. Such a number cannot fill an array,
    since XLA would take it for the first element only.
    """
    try:
        return literal_text(instruction, value)
    except EditError:
        if isinstance(value, list | tuple) or not instruction._shape.rank:
            with suppress(HloError, ValueError):  # the latter for an integer too long to print
                return literal_text(instruction, as_text(value))
        raise


def require_own_thread(instruction: Instruction, attributes: Attributes) -> None:
    """Refuse attributes that put one step of an asynchronous operation on another thread."""
    if not instruction._opcode.is_async or not instruction._operands:
        return
    start = chain_start(instruction)
    thread = (attributes if start is instruction else start._attributes).get(_THREAD, MAIN_THREAD)
    steps = [instruction]
    for step in steps:  # grows by the steps that follow
        own = (attributes if step is instruction else step._attributes).get(_THREAD, thread)
        if own != thread:
            raise EditError(
                f"%{step._name} cannot be on the thread '{own}' "
                f"while its start, %{start._name}, is on '{thread}'"
            )
        steps.extend(next_steps(step))


def checked_metadata(text: str | None) -> str:
    """Return `text` if it can be read as metadata, or the empty text if there is none."""
    if not text:
        return ""
    try:
        check_metadata(text)
        _require_int32_fields(text)
    except HloError as error:
        raise EditError(f"cannot read metadata={text[:80]}: {error}") from None
    return text


def _require_int32_fields(metadata: str) -> None:
    for value in parse_metadata(metadata):
        if isinstance(value, int) and not -(2**31) <= value < 2**31:
            raise HloError(f"{value} does not fit in 32 bits")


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
        was_read = key in attributes or isinstance(text, ReadString)
        if not was_read and not attribute_table.takes(opcode, key):
            advice = did_you_mean(key, attribute_table.keys_of(opcode), prefix="")
            raise EditError(f"{opcode or 'the header'} takes no attribute '{key}'.{advice}")
        try:
            attribute_table.decode(key, text)
        except HloError as error:
            raise EditError(f"cannot read {key}={text[:80]}: {error}") from None
        # The reader knows that a literal has a space in it, and that a mesh may have a comma.
        joined = text.replace(", device_ids=", "=", 1) if text.startswith("mesh[") else text
        if key != "literal" and not is_one_value(joined):
            raise EditError(f"cannot read {key}={text[:80]}: HLO would not take it for one value")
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
    texts = {key: _plain(text) for key, text in merged.items() if text is not None}
    taken = attribute_table.keys_of(opcode)
    updated = Attributes(texts, any(key not in taken for key in texts))
    updated._callee_gaps = attributes._callee_gaps
    return updated


def _plain(text: str) -> str:
    """Return a string as a plain `str`, whatever its class."""
    return "".join([text, ""])
