"""The grammars of attributes that tie values together: aliases, the entry's layout, origins."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Final, NamedTuple, TypeVar

from mypy_extensions import mypyc_attr

from hloscope.ir.shape import Shape
from hloscope.ir.syntax import grammars
from hloscope.ir.syntax.grammars import Choice, Grammar, error_since, next_offset
from hloscope.ir.syntax.scanner import (
    CLOSE_BRACE,
    CLOSE_PAREN,
    COMMA,
    OPEN_BRACE,
    OPEN_PAREN,
    Scanner,
)
from hloscope.ir.syntax.shape_reader import ShapeReader

T = TypeVar("T")

_BETWEEN_ELEMENTS: Final = re.compile(r"(?<=[)}])(?=[({])")


class Alias(NamedTuple):
    """Part of the result shares a parameter's buffer. `kind` is `may-alias` or `must-alias`."""

    output_index: tuple[int, ...]
    parameter_number: int
    parameter_index: tuple[int, ...]
    kind: str


class Donor(NamedTuple):
    """Part of a parameter whose buffer the compiler may reuse."""

    parameter_number: int
    parameter_index: tuple[int, ...]


class OperandAlias(NamedTuple):
    """Part of an instruction's result is written over part of an operand."""

    output_index: tuple[int, ...]
    operand_number: int
    operand_index: tuple[int, ...]


class ComputationLayout(NamedTuple):
    """The shapes, with their layouts, of the entry's parameters and result."""

    parameters: tuple[Shape, ...]
    result: Shape


class OriginalArray(NamedTuple):
    """An array of the module as it was before optimization."""

    instruction_name: str
    shape_index: tuple[int, ...]


@mypyc_attr(native_class=False)  # a compiled class cannot inherit from `tuple`
class NestedLeaves(tuple[OriginalArray, ...]):
    """The leaves of an origin that is neither one array nor a flat tuple of several.

    `template` is its tuples with `{}` for each leaf, so that it can be written back.
    """

    template: str


class Origin(NamedTuple):
    """Where each leaf of a result comes from. A leaf with no name has no known origin."""

    leaves: tuple[OriginalArray, ...]
    call_hierarchy: str = ""
    is_synthetic_call: bool = False


class Recovery(NamedTuple):
    """`replaced` can be computed from `replacement`, by the HLO in `module` if there is any."""

    replaced: OriginalArray
    replacement: OriginalArray
    module: str


def _entries(
    scanner: Scanner, entry: Callable[[Scanner], T], opening: str = "{", closing: str = "}"
) -> tuple[T, ...]:
    """Read a list that may have a comma after its last item."""
    values: list[T] = []
    more = grammars.opens(scanner, opening, closing)
    while more:
        values.append(entry(scanner))
        more = grammars.continues(scanner, closing) and not scanner.accept(closing)
    return tuple(values)


def _operand_and_index(scanner: Scanner) -> tuple[int, tuple[int, ...]]:
    """Read the start of a pair, `(2, {0,1}`. The caller reads the rest, which may name a kind."""
    scanner.expect("(")
    number = grammars.int64(scanner)
    scanner.expect(",", "before the shape index")
    return number, grammars.integers(scanner)


def _output_index(scanner: Scanner) -> tuple[int, ...]:
    index = grammars.integers(scanner)
    scanner.expect(":", "after the output's index")
    return index


_ALIAS_KIND: Final = Choice("may-alias must-alias")


def _alias(scanner: Scanner) -> Alias:
    output = _output_index(scanner)
    number, index = _operand_and_index(scanner)
    kind = _ALIAS_KIND(scanner) if scanner.accept_code(COMMA) else "may-alias"
    scanner.expect(")")
    return Alias(output, number, index, kind)


def _donor(scanner: Scanner) -> Donor:
    number, index = _operand_and_index(scanner)
    scanner.expect(")")
    return Donor(number, index)


def _operand_alias(scanner: Scanner) -> OperandAlias:
    output = _output_index(scanner)
    number, index = _operand_and_index(scanner)
    scanner.expect(")")
    return OperandAlias(output, number, index)


def aliases(scanner: Scanner) -> tuple[Alias, ...]:
    """Read the header's `input_output_alias`, such as `{ {0}: (1, {}, may-alias) }`."""
    return _entries(scanner, _alias)


def donors(scanner: Scanner) -> tuple[Donor, ...]:
    """Read the header's `buffer_donor`, such as `{ (0, {}), (2, {1}) }`."""
    return _entries(scanner, _donor)


def operand_aliases(scanner: Scanner) -> tuple[OperandAlias, ...]:
    """Read an `output_to_operand_aliasing`, such as `{{0}: (1, {})}`."""
    return _entries(scanner, _operand_alias)


def computation_layout(scanner: Scanner) -> ComputationLayout:
    """Read the header's `entry_computation_layout`, such as `{(f32[8]{0})->f32[]}`."""
    # One reader for all shapes, because thousands of parameters share a few shapes.
    reader = ShapeReader(scanner)
    scanner.expect("{")
    parameters = _entries(scanner, lambda _: reader.read(), "(", ")")
    scanner.expect("->", "before the result's shape")
    result = reader.read()
    scanner.expect("}")
    return ComputationLayout(parameters, result)


def flags(scanner: Scanner) -> tuple[bool, ...]:
    """Read a list of booleans. A single one needs no braces."""
    if scanner.peek() == OPEN_BRACE:
        return grammars.booleans(scanner)
    return (grammars.boolean(scanner),)


def frontend_attributes(scanner: Scanner) -> Mapping[str, str]:
    """Read `{key="value"}` pairs, whose values are strings or JSON objects."""
    return grammars.named_values(scanner, grammars.json_or_string)


def statistics(scanner: Scanner) -> Mapping[str, float]:
    """Read `{key=1.5}` pairs, whose values are numbers."""
    return grammars.named_values(scanner, grammars.float64)


def _original_array(scanner: Scanner) -> OriginalArray:
    if not grammars.opens(scanner):
        return OriginalArray("", ())
    name = scanner.string()
    index = grammars.integers(scanner) if scanner.peek() == OPEN_BRACE else ()
    scanner.expect("}")
    return OriginalArray(name, index)


def origin(scanner: Scanner) -> Origin:
    """Read an `origin`, such as `{({"a"}, {"b" {0}})}`, and flatten its tuples to their leaves."""
    start = next_offset(scanner)
    scanner.expect("{")
    if scanner.accept("["):
        if not scanner.accept_word("synthetic_call"):
            raise scanner.expected("synthetic_call")
        scanner.expect("]")
        scanner.expect("}")
        return Origin((), "", True)
    leaves: list[OriginalArray] = []
    call_hierarchy = ""
    depth = 0
    template = ""
    while not scanner.accept_code(CLOSE_BRACE):
        if scanner.accept_code(OPEN_PAREN):
            depth += 1
            template += "("
        elif depth and scanner.accept_code(CLOSE_PAREN):
            depth -= 1
            template += ")"
        elif not scanner.accept_code(COMMA):
            leaves.append(_original_array(scanner))
            template += "{}"
        elif not depth:
            scanner.expect("[", "before the call hierarchy")
            call_hierarchy = scanner.string()
            scanner.expect("]")
    if depth:
        raise error_since(scanner, start, "a '(' in this origin is never closed")
    if template == ("{}" if len(leaves) == 1 else f"({'{}' * len(leaves)})"):
        return Origin(tuple(leaves), call_hierarchy)
    nested = NestedLeaves(leaves)
    nested.template = _BETWEEN_ELEMENTS.sub(", ", template)
    return Origin(nested, call_hierarchy)


def recovery_table(scanner: Scanner) -> tuple[Recovery, ...]:
    """Read the header's `origin_recovery_table`. The modules in it stay text."""
    rows: list[Recovery] = []
    scanner.expect("{")
    while not scanner.accept_code(CLOSE_BRACE):
        replaced = _original_array(scanner)
        scanner.expect(":")
        replacement = _original_array(scanner)
        module = scanner.string() if scanner.accept_code(COMMA) else ""
        rows.append(Recovery(replaced, replacement, module))
    return tuple(rows)


_DEBUG_FIELDS: Final[dict[str, Grammar]] = {
    "log_mode": Choice("default fusion_debugger"),
    "callback_id": grammars.int64,
    "partitioned": grammars.boolean,
    "op_id": grammars.int64,
}


def _debug_fields(scanner: Scanner) -> Mapping[str, Any]:
    return MappingProxyType(grammars.fields(scanner, _DEBUG_FIELDS))


def _debug_entry(scanner: Scanner) -> tuple[OriginalArray, tuple[Mapping[str, Any], ...]]:
    array = _original_array(scanner)
    scanner.expect(":")
    if scanner.peek() == OPEN_PAREN:
        return array, grammars.items(scanner, _debug_fields, "(", ")")
    return array, (_debug_fields(scanner),)


def debug_attributes(scanner: Scanner) -> Mapping[OriginalArray, tuple[Mapping[str, Any], ...]]:
    """Read the header's `debug_attributes`, which map original arrays to their debug settings."""
    return MappingProxyType(dict(grammars.items(scanner, _debug_entry)))
