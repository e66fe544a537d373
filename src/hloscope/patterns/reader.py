"""Reads the text of a pattern, and refuses one that is misspelt or could match nothing.

pattern   = [name ":"] choice {"|" choice}
choice    = shape | [shape] (name | "_" | number | operation)
operation = (opcode {"|" opcode} | "_") "(" operands and then attributes ")"
operand   = pattern | "..." | "*" name [":" pattern]
attribute = key "=" (value | "%" name)
"""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from functools import partial

from hloscope.errors import HloError, ParseError
from hloscope.ir.opcodes import (
    CALLEE_LISTS,
    CONSTANT,
    OPCODES,
    PARAMETER,
    VARIADIC,
    Opcode,
)
from hloscope.ir.shape import ELEMENT_BITS, MAX_NESTING
from hloscope.ir.syntax import attribute_table, grammars
from hloscope.ir.syntax.scanner import PERCENT, Scanner, TextError, is_digit, starts_word
from hloscope.patterns import values
from hloscope.patterns.nodes import (
    ANYTHING,
    AllOf,
    AnyOf,
    Capture,
    Items,
    Node,
    Operation,
    Part,
    Run,
    Test,
)
from hloscope.patterns.shapes import read_shape, sees_shape
from hloscope.wording import counted, did_you_mean

_LABEL = re.compile(r"%?[\w.-]+\s*:")
_KEY = re.compile(r"[\w.-]+\s*=")
_WORD_BEFORE_OPERANDS = re.compile(r"[A-Za-z_][\w.-]*\s*\(")
_WORDS_BEFORE_OPERANDS = re.compile(r"([\w.-]+)(\s*\|\s*[\w.-]+)+\s*\(")
_NUMBER = re.compile(r"(-?(inf|nan|\d+(\.\d*)?([eE][-+]?\d+)?)|true|false)(?![\w.-])", re.ASCII)
_INSTRUCTION = "an instruction"
_CALLEE_KEYS = frozenset(key for opcode in OPCODES.values() for key in opcode.callee_attributes)


@dataclass(frozen=True, slots=True)
class Pattern:
    """A pattern that has been read. `depth` is how many levels of operands it looks at."""

    node: Node
    names: tuple[str, ...]
    depth: int


def read_pattern(text: object) -> Pattern:
    """Return the pattern that `text` stands for, or raise `ParseError`."""
    if not isinstance(text, str):
        raise HloError(f'a pattern is text, such as "add(x, y)", not {type(text).__name__}')
    return _read(text)


@functools.lru_cache(maxsize=1024)
def _read(text: str) -> Pattern:
    try:
        return _Reader(text).read()
    except TextError as error:
        before = text[: error.offset].split("\n")
        line, column = len(before), len(before[-1]) + 1
        excerpt = text.split("\n")[line - 1]
        raise ParseError(error.cause, "pattern", line, column, excerpt, error.length) from None


class _Reader:
    """A reader of one pattern, by recursive descent."""

    def __init__(self, text: str) -> None:
        self._scanner = Scanner(text)
        self._kinds: dict[str, str] = {}  # what each name stands for, in words
        self._enclosing: list[Node] = []  # the labels of the patterns that are being read
        self._nesting = 0
        self._depth = 0

    def read(self) -> Pattern:
        """Read all of the text."""
        node = self._pattern()
        if self._scanner.accept(","):
            raise self._scanner.error("attributes go inside the parentheses, after the operands")
        self._scanner.expect_end()
        if isinstance(node, Capture):  # it would match everything, which hides a misspelt opcode
            suggestion = did_you_mean(node.name, OPCODES, prefix="")
            raise TextError(f"a pattern needs an opcode, as in add(...), or else _.{suggestion}")
        return Pattern(node, tuple(self._kinds), self._depth)

    def _sees(self, form: re.Pattern[str]) -> re.Match[str] | None:
        self._scanner.peek()
        return form.match(self._scanner.text, self._scanner.position)

    def _pattern(self) -> Node:
        if self._nesting > MAX_NESTING // 2:
            raise self._scanner.error(f"patterns may nest at most {MAX_NESTING // 2} deep")
        self._depth = max(self._depth, self._nesting)
        if not self._sees(_LABEL):
            return self._choices()
        label = self._name(_INSTRUCTION, is_label=True)
        self._scanner.expect(":")
        self._enclosing.append(label)
        return AllOf((self._choices(), self._enclosing.pop()))

    def _choices(self) -> Node:
        start, known = self._scanner.position, dict(self._kinds)
        choices = [self._choice()]
        while self._scanner.accept("|"):
            captured, self._kinds = self._kinds, dict(known)
            choices.append(self._choice())
            for name, _ in sorted(captured.items() ^ self._kinds.items()):
                raise TextError(
                    f"each alternative must capture the same names, but only one has '{name}'."
                    + did_you_mean(name, OPCODES, prefix=""),
                    start,
                    self._scanner.position - start,
                )
        return choices[0] if len(choices) == 1 else AnyOf(tuple(choices))

    def _choice(self) -> Node:
        scanner = self._scanner
        if self._sees(_LABEL):
            raise scanner.error("a pattern has one name with a colon, before all its alternatives")
        if not sees_shape(scanner):
            return self._value()
        start = scanner.position
        shape = read_shape(scanner, partial(self._name, "a size"))
        if label := self._sees(_LABEL):
            written = scanner.text[start : label.start()].strip()
            cause = f"the name goes before the shape. Write '{label[0]} {written}'"
            raise TextError(cause, label.start(), len(label[0]))
        goes_on = starts_word(scanner.peek()) or scanner.sees("%") or self._sees(_NUMBER)
        return AllOf((shape, self._value())) if goes_on else shape

    def _value(self) -> Node:
        if self._sees(_NUMBER):
            self._depth = max(self._depth, self._nesting + 1)
            return Test(partial(values.is_all, self._number()))
        words = self._sees(_WORDS_BEFORE_OPERANDS)  # `add|xor(`, but also `x | negate(`
        if self._sees(_WORD_BEFORE_OPERANDS) or (words and words[1] in OPCODES):
            return self._operation()
        return self._name(_INSTRUCTION)

    def _number(self) -> float:
        found = self._sees(_NUMBER)
        assert found is not None
        text, scanner = found[0], self._scanner
        if text in ("true", "false"):
            return grammars.boolean(scanner)
        if text.lstrip("-").isdigit():
            return scanner.integer()
        scanner.position = found.end()
        return float(text)

    def _name(self, kind: str, *, is_label: bool = False) -> Node:
        """Read a name that stands for `kind` of thing, or `_`."""
        scanner = self._scanner
        is_marked = scanner.peek() == PERCENT or is_label
        start, name = scanner.position, scanner.name("a pattern")
        may_be_slip = not is_marked and name not in self._kinds
        if name == "_":
            return ANYTHING
        if may_be_slip and name in OPCODES:
            operands = "..." if OPCODES[name].arity else ""
            cause = f"'{name}' is an opcode. Write {name}({operands}), or %{name} for a name"
        elif may_be_slip and name in ELEMENT_BITS:
            cause = f"'{name}' is an element type. Write {name}[...], or %{name} for a name"
        elif not name.isidentifier():
            suggestion = did_you_mean(name, OPCODES, prefix="")
            cause = f"'{name}' is neither an opcode nor a name that Python allows.{suggestion}"
        elif Capture(name) in self._enclosing:
            cause = f"'{name}' cannot be a part of itself"
        elif self._kinds.setdefault(name, kind) != kind:
            cause = f"'{name}' stands for {self._kinds[name]}, so it cannot be {kind} too"
        else:
            return Capture(name)
        raise TextError(cause, start, scanner.position - start)

    def _operation(self) -> Node:
        scanner = self._scanner
        start = scanner.position
        opcodes = [] if scanner.accept_word("_") else self._opcodes()
        scanner.expect("(", "after the opcode")
        self._nesting += 1
        conditions = self._constant_or_number(opcodes)
        operands: list[Node] = []
        settings: dict[str, Node] = {}
        is_ordered = False
        is_first = not conditions
        while not scanner.accept(")"):
            if not is_first:
                scanner.expect(",", "or ')'")
            is_first = False
            if not self._sees(_KEY):
                operands.append(self._operand())
            elif scanner.accept_word("ordered"):
                scanner.expect("=")
                is_ordered = grammars.boolean(scanner)
            else:
                self._setting(opcodes, settings)
        self._nesting -= 1
        items = Items(operands)
        for opcode in opcodes:
            if problem := _count_problem(opcode, items):
                raise TextError(problem, start, scanner.position - start)
        conditions += settings.values()
        required = AllOf(tuple(conditions)) if conditions else None
        return Operation(frozenset(opcodes) or None, items, required, is_ordered)

    def _opcodes(self) -> list[Opcode]:
        scanner = self._scanner
        opcodes: list[Opcode] = []
        while not opcodes or scanner.accept("|"):
            name = scanner.word("an opcode")
            if name not in OPCODES:
                suggestion = did_you_mean(name, OPCODES, prefix="")
                cause = f"'{name}' is not an opcode that hloscope knows.{suggestion}"
                raise TextError(cause, scanner.position - len(name), len(name))
            opcodes.append(OPCODES[name])
        return opcodes

    def _constant_or_number(self, opcodes: list[Opcode]) -> list[Node]:
        """Read what HLO writes in the parentheses of a `constant` or a `parameter`, if anything."""
        scanner = self._scanner
        if opcodes == [PARAMETER] and is_digit(scanner.peek()):
            number = scanner.integer()
            return [Test(lambda parameter: parameter.parameter_number == number)]
        if opcodes == [CONSTANT] and self._sees(_NUMBER):
            return [Test(partial(values.is_all, self._number()))]
        if opcodes == [CONSTANT] and (scanner.sees("{") or scanner.sees("(")):
            start = scanner.position
            scanner.position = scanner.group_end(start)
            return [Test(partial(values.has_literal, scanner.text[start : scanner.position]))]
        return []

    def _operand(self) -> Node:
        scanner = self._scanner
        if scanner.accept("..."):
            return Run()
        if not scanner.accept("*"):
            return self._pattern()
        self._depth = max(self._depth, self._nesting)
        label = self._name("several instructions", is_label=True)
        count = len(self._kinds)
        each = self._pattern() if scanner.accept(":") else None
        name = label.name if isinstance(label, Capture) else None
        return Run(name, each, least=int(len(self._kinds) > count))  # or its names had no value

    def _setting(self, opcodes: list[Opcode], settings: dict[str, Node]) -> None:
        """Read an attribute, a callee or the number of users into `settings`."""
        scanner = self._scanner
        start, key = scanner.position, scanner.word("an attribute")
        if problem := f"'{key}' is given twice" if key in settings else _key_problem(key, opcodes):
            raise TextError(problem, start, len(key))
        scanner.expect("=")
        is_named = scanner.peek() == PERCENT
        if key == "users":
            wanted = self._name("a count") if is_named else _equal_to(self._count())
            settings[key] = Part(lambda instruction: instruction.user_count, wanted)
        elif key not in _CALLEE_KEYS:
            wanted = self._name("an attribute") if is_named else _equal_to(self._decoded(key))
            settings[key] = Part(partial(values.attribute, key), wanted)
        elif is_named:
            settings[key] = Part(partial(values.callee, key), self._name("a callee"))
        elif key in CALLEE_LISTS or isinstance(root := self._pattern(), Capture):
            raise TextError(f"write {key}=%name to capture what is called", start, len(key))
        else:
            settings[key] = Part(partial(values.callee, key), Part(lambda c: c.root, root))

    def _count(self) -> int:
        if not is_digit(self._scanner.peek()):
            raise self._scanner.expected("a number of users")
        return self._scanner.integer()

    def _decoded(self, key: str) -> object:
        scanner = self._scanner
        start = scanner.position
        scanner.position = scanner.value_end(start)
        try:
            return attribute_table.decode(key, scanner.text[start : scanner.position])
        except TextError as error:
            cause = f"cannot read {key}: {error.cause}"
            raise TextError(cause, start + error.offset, error.length) from None


def _equal_to(wanted: object) -> Node:
    return Test(lambda found: found == wanted)


def _keys(opcode: Opcode) -> tuple[str, ...]:
    return (*attribute_table.keys_of(opcode), *opcode.callee_attributes, "users", "ordered")


def _key_problem(key: str, opcodes: list[Opcode]) -> str | None:
    """Return why `key` does not suit each of `opcodes`, or any opcode if none is given."""
    rows = {opcode.name: _keys(opcode) for opcode in opcodes} or {
        "an instruction": tuple(sorted({key for each in OPCODES.values() for key in _keys(each)}))
    }
    for name, keys in rows.items():
        if key not in keys:
            return f"{name} takes no attribute '{key}'.{did_you_mean(key, keys, prefix='')}"
    return None


def _count_problem(opcode: Opcode, operands: Items) -> str | None:
    """Return why no instruction of this opcode has so many operands, if none has."""
    if opcode.arity == VARIADIC:
        least, bound = opcode.min_operands, "at least "
        fits = operands.runs > 0 or operands.least >= least
    else:
        least, bound = opcode.arity, ""
        fits = operands.least <= least if operands.runs else operands.least == least
    if fits:
        return None
    hint = " Write ... for any others." if operands.least < least else ""
    return f"{opcode} takes {bound}{counted(least, 'operand')}, not {operands.least}.{hint}"
