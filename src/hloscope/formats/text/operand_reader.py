"""Finds the instruction that an operand names, and makes those that `%tuple#1` stands for."""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.formats.text.scope import Scope
from hloscope.ir.attributes import NO_ATTRIBUTES, Attributes
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT, PARAMETER
from hloscope.ir.semantics.tuples import element_problem
from hloscope.ir.shape import Shape
from hloscope.ir.syntax.scanner import (
    CLOSE_BRACE,
    COMMA,
    HASH,
    PERCENT,
    Scanner,
    TextError,
    is_digit,
    starts_word,
)


@final
class OperandReader:
    """Reads references to instructions at a scanner's cursor."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._elements: Final[dict[tuple[Instruction, int], Instruction]] = {}
        self._index_attributes: Final[dict[int, Attributes]] = {}

    def named(self, scope: Scope, declared: Shape | None) -> Instruction:
        """Read the name of an operand. `declared` is the shape written before it."""
        scanner = self._scanner
        code = scanner.peek()
        start = scanner.position
        if declared is not None and scope.is_open and code != PERCENT and not starts_word(code):
            return _parameter(scope, f"_{len(scope.parameters)}", declared)
        name = scanner.name("an operand")
        operand = scope.names.get(name)
        if operand is None:
            if declared is None or not scope.is_open:
                raise scope.undefined(name, start, scanner.position)
            return _parameter(scope, name, declared)
        while scanner.at(scanner.position) == HASH:
            operand = self._element(scope, operand)
        if declared is None or declared is operand._shape or declared.compatible(operand._shape):
            return operand
        cause = f"%{name} is {operand._shape._bare[:200]}, not {declared._bare[:200]}"
        raise TextError(cause, start, scanner.position - start)

    def listed(self, scope: Scope) -> list[Instruction]:
        """Read a list of instructions, `{%a, %b}`."""
        scanner = self._scanner
        scanner.expect("{", "to open a list of instructions")
        found: list[Instruction] = []
        while not scanner.accept_code(CLOSE_BRACE):
            if found and not scanner.accept_code(COMMA):
                raise scanner.expected("',' or '}'")
            found.append(self.named(scope, None))
        return found

    def name_elements(self, module: Module) -> None:
        """Name the made-up instructions last, so that no written name has to change."""
        for (operand, index), element in self._elements.items():
            names = module._instruction_names
            names.release(element._name)
            element._name = names.claim(f"{operand._name}_{index}", element)

    def _element(self, scope: Scope, operand: Instruction) -> Instruction:
        scanner = self._scanner
        start: i64 = scanner.position
        scanner.position += 1
        if not is_digit(scanner.at(scanner.position)):
            raise scanner.expected("a tuple index after '#'")
        index = scanner.integer()
        element = self._elements.get((operand, index))
        if element is not None:
            return element
        if index >= len(operand._shape.elements):
            cause = f"this {element_problem(operand, index, operand._shape)}"
            raise TextError(cause, start, scanner.position - start)
        if index not in self._index_attributes:
            self._index_attributes[index] = Attributes({"index": str(index)})
        element = self._elements[operand, index] = Instruction(
            f"{operand._name}#{index}",  # no text can hold this name, so it clashes with none
            GET_TUPLE_ELEMENT,
            operand._shape.elements[index],
            [operand],
            self._index_attributes[index],
        )
        element._number = index
        scope.computation._insert(element, None)
        return element


def _parameter(scope: Scope, name: str, shape: Shape) -> Instruction:
    parameter = scope.names[name] = Instruction(name, PARAMETER, shape, [], NO_ATTRIBUTES)
    parameter._number = len(scope.parameters)
    scope.add_parameter(parameter, 0)
    scope.computation._insert(parameter, None)
    return parameter
