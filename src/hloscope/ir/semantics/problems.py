"""What is wrong with one instruction. The readers, the edits and the verifier all ask here.

>>> from hloscope.ir.semantics.problems import Level, problems
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT y = f32[3] negate(x)
... }''')
>>> problems(module.entry.root, Level.FORM | Level.SHAPES)
[]
>>> print(*problems(module.entry.root, Level.ALL))
%y has the shape f32[3], but its inferred shape is f32[8]

| Who asks | What it refuses |
| --- | --- |
| A reader | `FORM`. It notes the first problem of `SHAPES`, for the analyses that follow values. |
| A strict reader | Also `STRICT` |
| `verify` | `FORM`, `SHAPES` and `CALLEES` |
| `add` and `clone` | What `verify` does, and `STRICT` apart from `OMISSIONS` |
| `set_attribute` | `ATTRIBUTES` and `OVERSIGHTS` |
| `verify(semantics=True)`, `check` | `ALL` apart from `OVERSIGHTS`, and the rules in `verifier` |

Each question costs time linear in the instruction's operands and shape.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from mypy_extensions import i64

from hloscope.errors import HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.opcodes import CONDITIONAL, CUSTOM_CALL, VARIADIC, Flow, Opcode
from hloscope.ir.semantics import control_flow, tuples
from hloscope.ir.semantics.inference import infer, is_known_form, rules_of
from hloscope.ir.semantics.rules import Check, InferenceError, Rules, shown
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.sharding_reader import newer_metadata_field
from hloscope.ir.walks import own_callee_count
from hloscope.wording import counted

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


@final
class Level:
    """The kinds of rule, as bits to combine with `|`.

    They are plain integers because a reader tests them for every instruction.
    """

    FORM: Final = 1
    """The numbers of operands and callees, and the links of an asynchronous chain."""
    SHAPES: Final = 2
    """A value keeps its shape as it passes through tuples, calls, loops and branches."""
    CALLEES: Final = 4
    """A reducer or a comparator takes as many scalars as it is given."""
    REQUIRED: Final = 8
    """The attributes that the opcode always needs are there."""
    ATTRIBUTES: Final = 16
    """The operands and each attribute suit the opcode."""
    CONFLICTS: Final = 32
    """No two attributes contradict each other."""
    OMISSIONS: Final = 64
    """An attribute that the operands or another attribute call for is there."""
    OVERSIGHTS: Final = 128
    """An attribute has no part that XLA would silently ignore, or that only a newer XLA knows."""
    RESULT: Final = 256
    """A computed result has the inferred shape, where that is certain."""
    VERIFIER: Final = 512
    """The rules of an opcode that only XLA's verifier applies, and not its parser."""

    STRICT: Final = ATTRIBUTES | CONFLICTS | OMISSIONS | OVERSIGHTS
    """What a strict reader demands of the attributes, once it has found and read them."""
    ALL: Final = FORM | SHAPES | CALLEES | REQUIRED | STRICT | RESULT | VERIFIER


_ON_ANY_OPCODE: Final = ("parameter_replication", "sharding", "domain")
"""The attributes that `_apply_row` checks whatever the row says."""

_IN_THE_TABLE: Final = Level.CALLEES | Level.REQUIRED | Level.STRICT | Level.RESULT | Level.VERIFIER


@final
class Violation:
    """A broken rule. `message` continues a sentence that starts with the instruction's name."""

    def __init__(self, instruction: Instruction, message: str, level: int) -> None:
        self.instruction: Final = instruction
        self.message: Final = message
        self.level: Final = level

    def __str__(self) -> str:
        return f"%{self.instruction._name} {self.message}"

    def __repr__(self) -> str:
        return f"<Violation {self}>"


def problems(instruction: Instruction, level: int) -> list[Violation]:
    """Return the rules that an instruction breaks, of the kinds that `level` has bits for.

    The other rules assume the right form, so a problem of `FORM` is returned alone.
    Leave that bit out only if the form is known to be right.
    """
    found: list[Violation] = []
    collect_problems(instruction, level, found)
    return found


def collect_problems(instruction: Instruction, level: i64, found: list[Violation]) -> None:
    """Put the instruction's `problems` in the empty list `found`.

    A reader passes the same list each time: a new one per instruction costs 2% of a parse.
    """
    if level & Level.FORM:
        message = _form_problem(instruction)
        if message is not None:
            found.append(Violation(instruction, message, Level.FORM))
            return
    flow = instruction._opcode.flow
    if level & Level.SHAPES and flow is not Flow.COMPUTE and flow is not Flow.PARAMETER:
        message = _shape_problem(instruction, flow)
        if message is not None:
            found.append(Violation(instruction, message, Level.SHAPES))
    if level & _IN_THE_TABLE:
        _apply_row(instruction, level, found)


def reader_level(strict: bool) -> int:
    """Return the rules that a reader applies. It refuses every problem but those of `SHAPES`."""
    return Level.FORM | Level.SHAPES | (Level.STRICT if strict else 0)


def applicable(level: int, opcode: Opcode, attributes: Attributes) -> int:
    """Return `level`, without `STRICT` if no such rule is about this opcode or these attributes.

    A strict reader asks once for each list of attributes, which saves it 3% of its work.
    """
    if not level & Level.STRICT or any(key in attributes for key in _ON_ANY_OPCODE):
        return level
    rules = rules_of(opcode)
    is_restricted = rules.checks or rules.conflicts or rules.omissions or rules.oversights
    return level if is_restricted else level & ~Level.STRICT


def is_tolerated(problem: Violation) -> bool:
    """Return whether XLA's verifier overlooks a problem of `SHAPES`, as XLA's own tests rely on."""
    instruction = problem.instruction
    return problem.level == Level.SHAPES and (
        instruction._opcode.flow is Flow.BITCAST or control_flow.is_overlooked_by_xla(instruction)
    )


def _form_problem(instruction: Instruction) -> str | None:
    opcode = instruction._opcode
    operands = len(instruction._operands)
    if operands != opcode.arity and (opcode.arity != VARIADIC or operands < opcode.min_operands):
        takes = f"at least {opcode.min_operands}" if opcode.min_operands else str(opcode.arity)
        return f"has {counted(operands, 'operand')}, but {opcode.name} takes {takes}"
    if opcode is CONDITIONAL:
        return control_flow.selector_problem(instruction)
    if (instruction._callees or opcode.callee_attributes) and opcode is not CUSTOM_CALL:
        callees = own_callee_count(instruction)
        wanted = len(opcode.callee_attributes)
        if callees != wanted:
            return f"calls {counted(callees, 'computation')}, but {opcode.name} calls {wanted}"
    return control_flow.chain_problem(instruction) if opcode.is_async else None


def _shape_problem(instruction: Instruction, flow: Flow) -> str | None:
    """Apply the rule for the way in which values flow through the instruction.

    Every read asks this, so it goes by the opcode's role, and does not load the table.
    """
    if flow is Flow.ELEMENT:
        operand = instruction._operands[0]
        return tuples.element_problem(operand, instruction._number, instruction._shape)
    if flow is Flow.TUPLE:
        return tuples.tuple_problem(instruction._shape, instruction._operands)
    if flow is Flow.FORWARD or flow is Flow.COPY:
        return tuples.forwarding_problem(instruction)
    if flow is Flow.BITCAST:
        return tuples.bitcast_problem(instruction)
    if flow is Flow.CALL or flow is Flow.FUSION:
        return control_flow.call_problem(instruction)
    if flow is Flow.WHILE:
        return control_flow.loop_problem(instruction) or tuples.forwarding_problem(instruction)
    if flow is Flow.CONDITIONAL:
        return control_flow.branch_problem(instruction)
    return control_flow.async_problem(instruction)


def _apply_row(instruction: Instruction, level: i64, found: list[Violation]) -> None:
    """Add to `found` what the rules in the opcode's row of the table find."""
    rules = rules_of(instruction._opcode)
    texts = instruction._attributes._texts
    if level & Level.CALLEES and instruction._callees:
        _add(found, instruction, _scalars_problem(instruction, rules), Level.CALLEES)
    if level & Level.REQUIRED:
        _add(found, instruction, _required_problem(instruction), Level.REQUIRED)
    if level & Level.ATTRIBUTES:
        if rules.checks:
            _apply_checks(instruction, rules.checks, Level.ATTRIBUTES, found)
        if "parameter_replication" in texts:
            _apply_checks(instruction, (tuples.replication_problem,), Level.ATTRIBUTES, found)
    if level & Level.CONFLICTS and rules.conflicts:
        _apply_checks(instruction, rules.conflicts, Level.CONFLICTS, found)
    if level & Level.OMISSIONS and rules.omissions:
        _apply_checks(instruction, rules.omissions, Level.OMISSIONS, found)
    if level & Level.OVERSIGHTS and rules.oversights:
        _apply_checks(instruction, rules.oversights, Level.OVERSIGHTS, found)
    if level & Level.OVERSIGHTS and texts:
        _add(found, instruction, _sharding_metadata_problem(instruction), Level.OVERSIGHTS)
    if level & Level.VERIFIER and rules.verifies and is_known_form(instruction):
        for check in rules.verifies:
            if not found:
                _apply_checks(instruction, (check,), Level.VERIFIER, found)
    if level & Level.RESULT and not found:
        _add(found, instruction, _result_problem(instruction, rules), Level.RESULT)


def _apply_checks(
    instruction: Instruction, checks: tuple[Check, ...], level: int, found: list[Violation]
) -> None:
    for check in checks:
        try:
            _add(found, instruction, check(instruction), level)
        except HloError:  # an attribute cannot be read, and a newer XLA may have written it
            continue


def _add(found: list[Violation], instruction: Instruction, message: str | None, level: int) -> None:
    if message is not None:
        found.append(Violation(instruction, message, level))


def _scalars_problem(instruction: Instruction, rules: Rules) -> str | None:
    scalar_count = rules.scalar_count
    if scalar_count is None:
        return None
    given = scalar_count(len(instruction._operands))
    for callee in instruction._callees[: own_callee_count(instruction)]:
        taken = len(callee._parameters)
        if taken != given:
            return f"passes {given} scalars to %{callee._name}, which takes {taken}"
    return None


def _sharding_metadata_problem(instruction: Instruction) -> str | None:
    texts = instruction._attributes._texts
    text = texts.get("sharding") or texts.get("domain")
    field = newer_metadata_field(text) if text is not None and "metadata=" in text else None
    return None if field is None else f"has the unknown field '{field}' in a sharding's metadata"


def _required_problem(instruction: Instruction) -> str | None:
    for key in attribute_table.required(instruction._opcode):
        if key not in instruction._attributes._texts:
            return f"needs the attribute '{key}'"
    return None


def _result_problem(instruction: Instruction, rules: Rules) -> str | None:
    accepts = rules.accepts
    if accepts is None or not _is_certain(instruction):
        return None
    try:
        inferred = infer(instruction)
    except InferenceError as error:
        return f"is not a valid {instruction._opcode.name}: {error}"
    except HloError:  # an attribute cannot be read, or the rule does not cover this case
        return None
    declared = instruction._shape
    if accepts(declared, inferred):
        return None
    return f"has the shape {shown(declared)}, but its inferred shape is {shown(inferred)}"


def _is_certain(instruction: Instruction) -> bool:
    """Return whether the instruction has nothing for which XLA has rules that hloscope lacks."""
    has_buffer = any(operand._shape.is_buffer for operand in instruction._operands)
    return is_known_form(instruction) and not (has_buffer or instruction._shape.is_buffer)
