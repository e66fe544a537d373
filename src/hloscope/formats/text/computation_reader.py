"""Reads computations and their instructions into a module, in one pass.

It recurses only where the text nests (inline instructions and computations), to a fixed depth.
"""

# ruff: noqa: SIM109, SLF001

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.errors import HloError
from hloscope.formats.text import shorthand
from hloscope.formats.text.attribute_reader import AttributeList, AttributeReader
from hloscope.formats.text.line_counter import LineCounter
from hloscope.formats.text.opcode_word import OpcodeWord
from hloscope.formats.text.operand_reader import OperandReader
from hloscope.formats.text.scope import Scope
from hloscope.ir.attributes import NO_ATTRIBUTES
from hloscope.ir.computation import Computation
from hloscope.ir.editing import links
from hloscope.ir.editing.names import is_reserved, unreserved
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import (
    ASYNC_DONE,
    ASYNC_START,
    CALLEE_LISTS,
    CONDITIONAL,
    CONSTANT,
    DOMAIN,
    GET_TUPLE_ELEMENT,
    OPCODES,
    PARAMETER,
    Phase,
    opcode_named,
)
from hloscope.ir.semantics.inference import infer
from hloscope.ir.semantics.problems import (
    Level,
    Violation,
    applicable,
    collect_problems,
    problems,
    reader_level,
)
from hloscope.ir.shape import MAX_NESTING, Shape, tuple_shape
from hloscope.ir.syntax.literal import check_literal
from hloscope.ir.syntax.scanner import (
    CLOSE_BRACE,
    CLOSE_PAREN,
    COLON,
    COMMA,
    END,
    EQUALS,
    OPEN_BRACE,
    OPEN_BRACKET,
    OPEN_PAREN,
    PERCENT,
    Scanner,
    TextError,
    is_digit,
    starts_word,
)
from hloscope.ir.syntax.shape_reader import ShapeReader
from hloscope.wording import did_you_mean

MAX_INLINE_DEPTH: Final = 50
"""How deep instructions and computations may be written inside one another."""

MAX_INFERRED_ELEMENTS: Final = 1_000_000
"""How many tuple elements the shapes that a text leaves out may have in all."""

_NOT_YET_INFERRED: Final = tuple_shape([])
_NO_OPERANDS: Final[list[Instruction]] = []  # shared, since no edit makes a list longer
_LONGEST_HEAD: Final = 200


@final
class _Head:
    """The `shape opcode(` with which a definition starts."""

    def __init__(self, shape: Shape, word: OpcodeWord) -> None:
        self.shape: Final = shape
        self.word: Final = word


@final
class ComputationReader:
    """Adds the computations at a scanner's cursor to `module`."""

    def __init__(
        self, scanner: Scanner, lines: LineCounter, module: Module, strict: bool, wraps: bool
    ) -> None:
        self._scanner = scanner
        self._lines = lines
        self._module = module
        self._strict = strict
        self._level: Final[i64] = reader_level(strict)
        self._problems: Final[list[Violation]] = []  # empty between instructions
        self._computations: Final[dict[str, Computation]] = {}  # by their written names
        self._opcode_words: Final[dict[str, OpcodeWord]] = {}
        self._heads: Final[dict[str, _Head]] = {}
        self._literals: Final[dict[str, Shape]] = {}  # those checked so far
        self._inferred_elements: i64 = 0
        self.shapes: Final = ShapeReader(scanner)
        self.operands: Final = OperandReader(scanner)
        self.attributes: Final = AttributeReader(scanner, self.shapes, self._computations, strict)
        self.chains: Final = shorthand.Chains(module, wraps)
        self.shape_error: TextError | None = None  # the first, which `verify` will report

    def computation(self) -> Computation:
        """Read `%name (signature) -> shape { ... }`."""
        scanner = self._scanner
        scanner.peek()
        start = scanner.position
        name = scanner.name("a computation")
        if name in self._computations:
            raise TextError(f"the computation %{name} is defined twice", start, len(name))
        result = self._signature() if scanner.peek() == OPEN_PAREN else None
        computation = self._body(Scope(unreserved(name), 0), start)
        if result is not None and not result.compatible(computation.root._shape):
            root = computation.root
            raise TextError(
                f"%{name} is declared to return {result._bare[:200]}, "
                f"but its root %{root._name} is {root._shape._bare[:200]}",
                start,
            )
        if scanner.accept_code(COMMA):
            scanner.expect("execution_thread", "after the computation")
            scanner.expect("=")
            computation._thread = scanner.string()
        self._computations[name] = computation
        return computation

    def lone_instruction(self, name: str) -> Computation:
        """Read one instruction into a computation of its own, with its operands as parameters."""
        scope = Scope(name, 0)
        scope.is_open = True
        self._module._computation_names.claim(name, scope.computation)  # before any inline one
        if self.shapes.sees_shape():
            self._definition(scope, name, self._scanner.position, True)
        else:
            self._instruction(scope)
        self._module._computation_names.release(name)
        self._module._adopt(scope.close(0))
        return scope.computation

    def _signature(self) -> Shape:
        """Read a signature and return the result's shape. As in XLA, the parameters are ignored."""
        scanner = self._scanner
        scanner.position += 1
        more = not scanner.accept_code(CLOSE_PAREN)
        while more:
            scanner.skip_name("a parameter's name")
            scanner.accept_code(COLON)
            self.shapes.read()
            more = scanner.accept_code(COMMA)
            if not more and not scanner.accept_code(CLOSE_PAREN):
                raise scanner.expected("',' or ')' in the signature")
        scanner.expect("->", "before the result's shape")
        return self.shapes.read()

    def _body(self, scope: Scope, start: i64) -> Computation:
        scanner = self._scanner
        name = scope.computation._name
        if not scanner.accept_code(OPEN_BRACE):
            raise scanner.expected(f"'{{' to open the computation %{name}")
        if scanner.peek() == CLOSE_BRACE:
            raise scanner.error(f"the computation %{name} has no instructions")
        while not scanner.accept_code(CLOSE_BRACE):
            if scanner.position == scanner.end:
                raise scanner.expected(f"'}}' to close %{name}")
            self._instruction(scope)
        self._module._adopt(scope.close(start))
        return scope.computation

    def _instruction(self, scope: Scope) -> None:
        """Read `ROOT %name = ...`."""
        scanner = self._scanner
        is_root = scanner.accept_word("ROOT")
        if is_root:
            scanner.peek()
        start = scanner.position
        name = scanner.name("an instruction")
        if not scanner.accept_code(EQUALS):
            raise scanner.expected(f"'=' after %{name}")
        instruction = self._definition(scope, name, start, True)
        computation = scope.computation
        count = len(scope.names)
        scope.names[name] = instruction
        if len(scope.names) == count:
            raise TextError(f"%{name} is defined twice in %{computation._name}", start, len(name))
        if self._strict and is_reserved(name):
            raise TextError(
                f"XLA does not allow an instruction to be named {name}", start, len(name)
            )
        if is_root:
            if computation._root is not None:
                cause = f"%{computation._name} already has a ROOT, %{computation._root._name}"
                raise TextError(cause, start, len(name))
            computation._root = instruction

    def _definition(self, scope: Scope, name: str, start: i64, has_attributes: bool) -> Instruction:
        """Read `shape opcode(operands), attributes`. If `name` is empty, one is made up."""
        head = self._head()
        word = head.word
        opcode = word.opcode
        name = name or f"{opcode.name}.anon"
        instruction = Instruction(name, opcode, head.shape, _NO_OPERANDS, NO_ATTRIBUTES)
        instruction._line = self._lines.line_at(start)
        if opcode is PARAMETER:
            self._parameter_number(scope, instruction)
        elif opcode is CONSTANT:
            self._literal(instruction)
        else:
            instruction._operands = self._operands(scope)
        if opcode.collective and opcode.phase is not Phase.WHOLE:
            word = self._native_or_wrapped(instruction, word)
        pairs = self._attributes(scope, instruction, word, start, has_attributes)
        if not pairs.level:
            pairs.level = applicable(self._level, instruction._opcode, instruction._attributes)
        try:
            self._complete(instruction, word, pairs.level, start)
        except HloError as error:
            raise TextError(f"%{name} {error}", start, len(name)) from None
        scope.computation._insert(instruction, None)
        return instruction

    def _complete(self, instruction: Instruction, word: OpcodeWord, level: i64, start: i64) -> None:
        """Work out what the text leaves implicit, and apply the opcode's rules.

        An error continues a sentence that starts with the instruction's name.
        """
        if word.is_async:
            self.chains.link(instruction, word.wrapped, self._strict)
        elif word.opcode is GET_TUPLE_ELEMENT:
            if "index" not in instruction._attributes._texts:
                raise HloError("needs the attribute 'index'")
            instruction._number = min(max(instruction._attributes["index"], -1), 1 << 62)
        if instruction._shape is _NOT_YET_INFERRED or word.has_fixed_shape:
            is_left_out = instruction._shape is _NOT_YET_INFERRED
            _infer_shape(instruction, word)
            self._inferred_elements += instruction._shape.node_count - 1 if is_left_out else 0
            if self._inferred_elements > MAX_INFERRED_ELEMENTS:
                most = f"over {MAX_INFERRED_ELEMENTS:,} tuple elements"
                raise HloError(f"brings the shapes that are left out to {most}; write them out")
        collect_problems(instruction, level, self._problems)
        while self._problems:
            problem = self._problems.pop(0)
            if problem.level != Level.SHAPES:
                self._problems.clear()
                raise HloError(problem.message)
            self._note_shape_error(instruction, problem, start)
        if word.is_async:
            for problem in self.chains.wrapped_problems(instruction):
                self._note_shape_error(instruction, problem, start)
        elif self._strict and word.opcode is DOMAIN:
            _require_sharding_domain(instruction)

    def _note_shape_error(self, instruction: Instruction, problem: Violation, start: i64) -> None:
        if self.shape_error is None:
            self.shape_error = TextError(f"%{instruction._name} {problem.message}", start)

    def _head(self) -> _Head:
        """Read `shape opcode(`. Few are distinct, so each is parsed once and then looked up."""
        scanner = self._scanner
        is_tuple = scanner.peek() == OPEN_PAREN
        start = scanner.position
        stop: i64 = 0
        if not is_tuple:  # where it ends if it is written as XLA writes it
            space: i64 = scanner.text.find(" ", start, start + _LONGEST_HEAD)
            if space > 0:
                stop = scanner.word_end(space + 1) + 1
        text = scanner.text[start:stop]
        head = self._heads.get(text)
        if head is not None:
            scanner.position = stop
            return head
        shape = self.shapes.read() if self.shapes.sees_shape() else _NOT_YET_INFERRED
        head = _Head(shape, self._opcode_word())
        if scanner.position == stop:
            self._heads[text] = head
        return head

    def _opcode_word(self) -> OpcodeWord:
        """Read the opcode and its opening parenthesis."""
        scanner = self._scanner
        text = scanner.word("an opcode")
        start = scanner.position - len(text)
        if not scanner.accept_code(OPEN_PAREN):
            if scanner.peek() == OPEN_BRACKET:
                raise TextError(f"'{text}' is not an element type", start, len(text))
            raise scanner.expected(f"'(' after the opcode '{text}'")
        word = self._opcode_words.get(text)
        if word is None:
            word = self._opcode_words[text] = self._new_opcode_word(text, start)
        return word

    def _new_opcode_word(self, word: str, start: i64) -> OpcodeWord:
        if word in OPCODES:
            return OpcodeWord(OPCODES[word])
        pair = shorthand.split_shorthand(word)
        if pair is not None:
            return OpcodeWord(pair[0], pair[1])
        if self._strict:
            advice = did_you_mean(word, OPCODES, prefix="")
            raise TextError(f"'{word}' is not an opcode.{advice}", start, len(word))
        self.attributes.unknown[f"opcode '{word}'"] = start
        return OpcodeWord(opcode_named(word))

    def _native_or_wrapped(self, instruction: Instruction, native: OpcodeWord) -> OpcodeWord:
        """Decide whether, say, `all-reduce-start` is that opcode or an `async-start`."""
        if not self.chains.is_wrapped_collective(instruction):
            return native
        key = f"async {native.opcode.name}"
        if key not in self._opcode_words:
            opcode = ASYNC_START if native.opcode.phase is Phase.START else ASYNC_DONE
            self._opcode_words[key] = OpcodeWord(opcode, OPCODES[native.opcode.collective])
        instruction._opcode = self._opcode_words[key].opcode
        return self._opcode_words[key]

    def _parameter_number(self, scope: Scope, parameter: Instruction) -> None:
        scanner = self._scanner
        if not is_digit(scanner.peek()):
            raise scanner.expected("the parameter's number")
        start = scanner.position
        parameter._number = min(scanner.integer(), 1 << 62)
        scope.add_parameter(parameter, start)
        if not scanner.accept_code(CLOSE_PAREN):
            raise scanner.expected("')' after the parameter's number")

    def _literal(self, constant: Instruction) -> None:
        scanner = self._scanner
        start = scanner.position
        scanner.position = scanner.group_end(start - 1, MAX_NESTING + 1)
        text = scanner.text[start : scanner.position - 1]
        constant._literal = text.strip()
        if self._strict and self._literals.get(text) is not constant._shape:
            try:
                check_literal(constant._shape, text)
            except TextError as error:
                raise TextError(error.cause, start + error.offset, error.length) from None
            self._literals[text] = constant._shape
        elif not constant._literal:
            raise TextError("this constant has no value", start)

    def _operands(self, scope: Scope) -> list[Instruction]:
        """Read up to the closing parenthesis. A list made whole has no spare room to pay for."""
        scanner = self._scanner
        if scanner.accept_code(CLOSE_PAREN):
            return _NO_OPERANDS
        first = self._operand(scope)
        operands = [first, self._operand(scope)] if self._has_more_operands() else [first]
        while len(operands) > 1 and self._has_more_operands():
            operands.append(self._operand(scope))
        if not scanner.accept_code(CLOSE_PAREN):
            raise scanner.expected("',' or ')' after an operand")
        return operands

    def _has_more_operands(self) -> bool:
        return self._scanner.accept_code(COMMA) and self._scanner.peek() != CLOSE_PAREN

    def _operand(self, scope: Scope) -> Instruction:
        """Read a name, with or without a shape before it, or an instruction written inline."""
        scanner = self._scanner
        if scanner.peek() == PERCENT:
            return self.operands.named(scope, None)
        start = scanner.position
        after_word = scanner.at(scanner.word_end(start))
        if after_word == COMMA or after_word == CLOSE_PAREN:
            return self.operands.named(scope, None)
        has_shape = after_word == OPEN_BRACKET or self.shapes.sees_shape()
        shape = self.shapes.read() if has_shape else None
        if shape is not None and not scope.is_open:
            scanner.accept_code(COMMA)  # XLA lets one slip in between a shape and its name
        is_word = starts_word(scanner.peek())
        if not is_word or scanner.at(scanner.word_end(scanner.position)) != OPEN_PAREN:
            return self.operands.named(scope, shape)
        scanner.position = start
        scope.depth = self._deeper(scope)
        inline = self._definition(scope, "", start, False)
        scope.depth -= 1
        return inline

    def _deeper(self, scope: Scope) -> i64:
        if scope.depth >= MAX_INLINE_DEPTH:
            raise self._scanner.error(f"inline text may nest at most {MAX_INLINE_DEPTH} deep")
        return scope.depth + 1

    def _attributes(
        self, scope: Scope, instruction: Instruction, word: OpcodeWord, start: i64, written: bool
    ) -> AttributeList:
        """Set the attributes, the metadata, the callees and the control predecessors."""
        scanner = self._scanner
        pairs = word.no_attributes
        has_predecessors = False
        callees: dict[str, list[Computation]] | None = None
        while written and scanner.accept_code(COMMA):
            longer = self.attributes.extended_as_before(pairs)
            if longer is not None:
                pairs = longer
                continue
            key = "metadata" if scanner.accept_word("metadata") else scanner.word("an attribute")
            key_start = scanner.position - len(key)
            if not scanner.accept_code(EQUALS):
                raise scanner.expected(f"'=' after '{key}'")
            if scanner.peek() == END:
                raise scanner.expected(f"a value for '{key}'")
            if key == "metadata":
                is_repeat = bool(instruction._metadata)
                instruction._metadata = self.attributes.metadata(self._lines.line_end)
            elif key == "control-predecessors":
                is_repeat, has_predecessors = has_predecessors, True
                for predecessor in self.operands.listed(scope):
                    links.add_control_edge(predecessor, instruction)
            elif key in word.callee_numbers:
                callees = callees or {}
                is_repeat = key in callees
                callees[key] = self._callees(scope, key)
            else:
                is_repeat = False
                pairs = self.attributes.extended(pairs, key, key_start)
            if is_repeat:
                raise TextError(f"the attribute '{key}' is given twice", key_start, len(key))
        instruction._attributes = self.attributes.finish(pairs, start)
        if callees is not None:
            instruction._callees = _in_callee_order(instruction, word, callees, start)
        if pairs.has_unknown:
            instruction._callees = (*instruction._callees, *pairs.callees)
        return pairs

    def _callees(self, scope: Scope, key: str) -> list[Computation]:
        if key not in CALLEE_LISTS:
            return [self._callee(scope)]
        scanner = self._scanner
        scanner.expect("{", "to open a list of computations")
        callees: list[Computation] = []
        while not scanner.accept_code(CLOSE_BRACE):
            if callees:
                scanner.expect(",", "or '}'")
            callees.append(self._callee(scope))
        return callees

    def _callee(self, scope: Scope) -> Computation:
        scanner = self._scanner
        is_inline = scanner.peek() == OPEN_BRACE
        start = scanner.position
        if is_inline:
            return self._body(Scope("_", self._deeper(scope)), start)
        name = scanner.name("the name of a computation")
        callee = self._computations.get(name)
        if callee is None:
            raise TextError(
                f"the computation %{name} is not defined before this use; is it missing from "
                f"the text?{did_you_mean(name, self._computations)}",
                start,
                scanner.position - start,
            )
        return callee


def _in_callee_order(
    site: Instruction, word: OpcodeWord, written: dict[str, list[Computation]], start: i64
) -> tuple[Computation, ...]:
    """Return the callees that each attribute named, in XLA's order."""
    numbers = word.callee_numbers
    if word.owner is CONDITIONAL and site._operands:
        by_pred = site._operands[0]._shape._bare == "pred[]"
        if by_pred == ("branch_computations" in written):
            form = "true_computation and false_computation" if by_pred else "branch_computations"
            raise TextError(f"%{site._name} needs {form}, to suit its selector", start)
    if len(written) == 1:
        for callees in written.values():
            return tuple(callees)
    by_number = {numbers[key]: callees for key, callees in written.items()}
    if len(by_number) < len(written):
        raise TextError(f"%{site._name} names its callees in two ways", start)
    return tuple([callee for number in sorted(by_number) for callee in by_number[number]])


def _infer_shape(instruction: Instruction, word: OpcodeWord) -> None:
    """Set a shape that the text leaves out, or that XLA's parser does not take from the text."""
    for problem in problems(instruction, Level.FORM):
        raise HloError(problem.message)
    if instruction._shape is _NOT_YET_INFERRED:
        from hloscope.formats.text.implicit_shapes import omitted_shape  # no dump needs it

        instruction._shape = omitted_shape(instruction)
    if word.has_fixed_shape:
        instruction._shape = infer(instruction)


def _require_sharding_domain(domain: Instruction) -> None:
    """Refuse a domain of the user's own kind, which is valid but which XLA's parser cannot read."""
    kind = domain._attributes["domain"].kind
    if kind != "sharding":
        raise HloError(f"has the kind '{kind}', but XLA reads only 'sharding'")
