"""`Statement`: one instruction's text, taken apart without looking up any name that it uses."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache

from hloscope.errors import HloError
from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.patterns import has_dots
from hloscope.formats.text.opcode_word import OpcodeWord
from hloscope.formats.text.shorthand import split_shorthand
from hloscope.ir.opcodes import CALLEE_LISTS, CONSTANT, CUSTOM_CALL, PARAMETER, opcode_named
from hloscope.ir.partial import STAND_IN_MARK
from hloscope.ir.shape import Shape
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.scanner import END, Scanner, TextError
from hloscope.ir.syntax.shape_reader import ShapeReader

MARKED = {"frontend_attributes": f'{{{STAND_IN_MARK}="true"}}'}
"""The attribute by which a stand-in is known."""

_UNKNOWN_CODE = {"custom_call_target": '"stand-in"', "custom_call_has_side_effect": "true"}
_DISPENSABLE = ("metadata", "backend_config", "frontend_attributes", "sharding", "origin")
_KEY = re.compile(r"([A-Za-z_][\w-]*+)\s*+=(?!\s*+(?:\(*+\w++\[[\d,]*+\]\S*+\s++[\w-]++\())")
_PLAIN_VALUE = re.compile(r"[\w%.?>+\u2026-]++(?![\[({<=])")
_ELEMENTS = re.compile(r"(?:#\d{1,9})*+")
_DOTS = re.compile(r"[\s,]*+(?:\.\.\.|\u2026)")


@dataclass(eq=False)
class Operand:
    """An operand as it is written: its name, its shape or both, and any `#1` after the name."""

    name: str
    shape: Shape | None = None
    elements: tuple[int, ...] = ()
    definition: Statement | None = None

    @staticmethod
    def of(definition: Statement) -> Operand:
        """Return a use of a statement's result."""
        return Operand(definition.name, definition.shape, (), definition)


@dataclass(eq=False)
class Statement:
    """An instruction. `argument` is a parameter's number or a constant's value.

    `defect` says why only the name and the shape can be relied on. It continues a sentence that
    starts with the name.
    """

    line: Line
    name: str
    shape: Shape
    opcode: str
    operands: list[Operand] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    argument: str = ""
    is_root: bool = False
    defect: str | None = None

    @property
    def word(self) -> OpcodeWord:
        """What the opcode stands for."""
        return _word(self.opcode)

    @property
    def parameter_number(self) -> int | None:
        """The number of a parameter, or `None` for any other instruction."""
        return int(self.argument) if self.opcode == PARAMETER.name and self.argument else None

    def callees(self) -> dict[str, list[str]]:
        """Return the names of the computations that each attribute calls."""
        return {
            key: re.findall(r"[\w.-]+", value)
            for key, value in self.attributes.items()
            if key in self.word.callee_numbers and (key in CALLEE_LISTS or value[0] != "{")
        }

    def become_stand_in(self) -> None:
        """Keep only what is known of the result, and the operands that are there."""
        kept = {k: v for k, v in self.attributes.items() if k in ("metadata", "sharding")}
        self.opcode, self.argument, self.defect = CUSTOM_CALL.name, "", None
        self.operands = [each for each in self.operands if each.definition is not None]
        self.attributes = {**_UNKNOWN_CODE, **MARKED, **kept}

    def text(self) -> str:
        """Return the statement as HLO text."""
        inside = self.argument or ", ".join(map(_operand_text, self.operands))
        attributes = "".join(f", {key}={value}" for key, value in self.attributes.items())
        root = "ROOT " if self.is_root else ""
        return f"{root}%{self.name} = {self.shape} {self.opcode}({inside}){attributes}"


def stand_in(
    line: Line, name: str, shape: Shape, reads: list[Statement] | None = None
) -> Statement:
    """Return a statement for unknown code that gives a value of this shape, and has effects."""
    statement = Statement(line, name, shape, "", list(map(Operand.of, reads or ())))
    statement.become_stand_in()
    return statement


def parameter(line: Line, name: str, shape: Shape, number: int) -> Statement:
    """Return the statement of a parameter."""
    return Statement(line, name, shape, PARAMETER.name, argument=str(number))


def _operand_text(operand: Operand) -> str:
    name = operand.definition.name if operand.definition else operand.name
    return f"%{name}" + "".join(f"#{index}" for index in operand.elements)


@lru_cache(maxsize=512)
def _word(text: str) -> OpcodeWord:
    opcode = opcode_named(text)
    pair = None if opcode.is_known else split_shorthand(text)
    return OpcodeWord(opcode) if pair is None else OpcodeWord(*pair)


def read_statement(scanner: Scanner, shapes: ShapeReader, line: Line) -> Statement | None:
    """Read the instruction at the cursor, up to whatever follows its attributes.

    Return `None` if it does not get as far as `name = shape opcode(`.
    """
    try:
        is_root = scanner.accept_word("ROOT")
        name = scanner.name()
        scanner.expect("=")
        statement = Statement(line, name, shapes.read(), scanner.word(), is_root=is_root)
        scanner.expect("(")
    except (TextError, HloError):
        return None
    try:
        end = scanner.group_end(scanner.position - 1)
        if statement.word.opcode is not CONSTANT and has_dots(scanner.text[scanner.position : end]):
            statement.defect, scanner.position = "has dots for some of its operands", end
        else:
            _read_operands(scanner, shapes, statement)
        read_attributes(scanner, statement.attributes)
        is_shortened = _DOTS.match(scanner.text, scanner.position) is not None
        statement.defect = statement.defect or _lack(statement, is_shortened)
    except (TextError, HloError) as error:
        statement.defect = f"cannot be read: {getattr(error, 'cause', error)}"
        scanner.position = scanner.end
    return statement


def _read_operands(scanner: Scanner, shapes: ShapeReader, statement: Statement) -> None:
    start = scanner.position
    if statement.word.opcode is PARAMETER:
        statement.argument = str(abs(scanner.integer("the parameter's number")))
    elif statement.word.opcode is CONSTANT:
        scanner.position = scanner.group_end(start - 1) - 1
        statement.argument = scanner.text[start : scanner.position].strip()
    else:
        while scanner.peek() != ord(")"):
            if statement.operands:
                scanner.expect(",", "or ')' after an operand")
            statement.operands.append(_read_operand(scanner, shapes))
    scanner.expect(")")


def _read_operand(scanner: Scanner, shapes: ShapeReader) -> Operand:
    is_name = scanner.peek() == ord("%") or not shapes.sees_shape()
    shape = None if is_name else shapes.read()
    if shape is not None and scanner.peek() in (ord(","), ord(")")):
        return Operand("", shape)
    name = scanner.name("an operand")
    elements = _ELEMENTS.match(scanner.text, scanner.position)
    assert elements is not None
    scanner.position = elements.end()
    return Operand(name, shape, tuple(map(int, elements[0].split("#")[1:])))


def read_attributes(scanner: Scanner, attributes: dict[str, str]) -> None:
    """Add each `, key=value` at the cursor. A full stop or a quote after the last is left."""
    while scanner.accept(","):
        scanner.peek()
        if key := _KEY.match(scanner.text, scanner.position):
            if key[1] in attributes:
                raise HloError(f"the attribute '{key[1]}' is given twice")
            scanner.position = key.end()
            value = _read_value(scanner, key[1])
            if not has_dots(value) or key[1] == "literal":
                attributes[key[1]] = value
            elif key[1] not in _DISPENSABLE:
                raise HloError(f"its attribute '{key[1]}' is shortened")


def _read_value(scanner: Scanner, key: str) -> str:
    first, start = scanner.peek(), scanner.position
    if first == ord("{"):
        stop = scanner.group_end(start)
    elif first == ord('"'):
        stop = scanner.string_end(start)
    elif key == "literal" and first != ord("("):
        ShapeReader(scanner).read()
        scanner.peek()
        stop = scanner.value_end(scanner.position)
    elif plain := _PLAIN_VALUE.match(scanner.text, start):
        stop = plain.end()
    else:
        stop = scanner.value_end(start)
    value = scanner.text[start:stop]
    value = value.rstrip(".;:") or value
    if first == END or not value:
        raise scanner.expected(f"a value for '{key}'")
    scanner.position = start + len(value)
    return value


def _lack(statement: Statement, is_shortened: bool) -> str | None:
    """Say what the line lacks that XLA would have printed, and that an answer would rest on."""
    owner, attributes = statement.word.owner, statement.attributes
    wanted = list(attribute_table.required(owner))
    if owner is not CUSTOM_CALL and "true_computation" not in attributes:
        wanted += owner.callee_attributes
    if is_shortened and attribute_table.takes(owner, "replica_groups"):
        wanted.append("replica_groups")
    absent = [key for key in wanted if key not in attributes]
    return f"lacks its attribute '{absent[0]}'" if absent else None
