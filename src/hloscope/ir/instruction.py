"""`Instruction`: XLA's `HloInstruction`, as one class with the opcode as data."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable, Iterable, MutableMapping
from typing import TYPE_CHECKING, Any, Final, SupportsIndex, final, overload

from mypy_extensions import i64

from hloscope.errors import EditError, HloError
from hloscope.ir.attributes import Attributes
from hloscope.ir.editing import arguments, expect, links, ordering, preconditions
from hloscope.ir.editing.expect import Mistake
from hloscope.ir.editing.names import checked_name
from hloscope.ir.metadata import Metadata
from hloscope.ir.opcodes import (
    CONDITIONAL,
    CONSTANT,
    CUSTOM_CALL,
    FUSION,
    GET_TUPLE_ELEMENT,
    PARAMETER,
    WHILE,
    Effect,
    Opcode,
)
from hloscope.ir.printing import instruction_text
from hloscope.ir.shape import Shape
from hloscope.ir.sharding import Sharding
from hloscope.ir.source import Source, source_of, with_inline_source
from hloscope.ir.syntax.metadata_reader import parse_metadata

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation

_SPARE_USERS: Final = " To leave it as it is, name it in replace_all_uses_with(..., except_for=)."


@final
class Instruction:
    """One operation in a computation, and the value that it gives: XLA's `HloInstruction`.

    Make one with a `Builder`, `Computation.add` or `clone`. Sequences such as `operands` and
    `users` are snapshots, so a loop over one may edit the module.

    Examples:
        >>> text = "main { x = f32[8] parameter(0)  y = f32[2] slice(x), slice={[0:2]} }"
        >>> y = hloscope.loads(text).instruction("y")
        >>> y.opcode == "slice", y.shape.dimensions, y.operand(0).name
        (True, (2,), 'x')
        >>> y.attributes["slice"][0].limit
        2
    """

    def __init__(
        self,
        name: str,
        opcode: Opcode,
        shape: Shape,
        operands: list[Instruction],
        attributes: Attributes,
    ) -> None:
        # Compiled fields lie in this order. With those that every walk reads first, the analyses
        # miss the cache less often and take about a twentieth less time.
        self._next: Instruction | None = None
        self._opcode = opcode
        self._shape = shape
        self._operands = operands
        self._id: i64 = -1  # dense in the module: an index for side tables
        self._attributes = attributes
        self._callees: tuple[Computation, ...] = ()
        self._parent: Computation | None = None
        self._name = name
        self._metadata = ""  # its text, braces included
        self._predecessors: dict[Instruction, None] | None = None
        self._rank: i64 = 0
        self._number: i64 = -1  # a parameter's number, or the index of a get-tuple-element
        self._literal = ""  # the text of a constant's value
        self._literal_source: Callable[[], str] | None = None  # or what writes it when asked
        self._line: i64 = 0  # where it was in the text that it was read from, or 0
        self._previous: Instruction | None = None
        self._only_user: Instruction | None = None
        self._use_counts: dict[Instruction, int] | None = None
        # An index of the operands, which `links.operand_numbers` builds for a wide instruction.
        self._operand_numbers: dict[Instruction, set[int]] | None = None
        self._successors: dict[Instruction, None] | None = None

    def __repr__(self) -> str:
        return f"<Instruction %{self._name} = {self._shape._bare[:80]} {self._opcode.name}>"

    def __reduce__(self) -> tuple[object, ...]:
        return self.parent.module.instruction, (self._name,)

    def __deepcopy__(self, memo: dict[int, object]) -> Instruction:
        return self.parent.module.__deepcopy__(memo).instruction(self._name)

    @property
    def name(self) -> str:
        """The name without its `%`, unique in the module."""
        return self._name

    @property
    def id(self) -> int:
        """A small number for indexing side tables: XLA's `unique_id`.

        It is unique in the module and never reused. It is -1 until the computation joins one.
        """
        return self._id

    @property
    def opcode(self) -> Opcode:
        """What the instruction does. It equals its name, as in `opcode == "while"`."""
        return self._opcode

    @property
    def shape(self) -> Shape:
        """The shape of the result."""
        return self._shape

    @property
    def parent(self) -> Computation:
        """The computation that holds this instruction. It is an error once that has removed it."""
        if self._parent is None:
            raise self._removed()
        return self._parent

    def _removed(self) -> HloError:
        return HloError(f"%{self._name} has been removed from its computation")

    @property
    def operands(self) -> tuple[Instruction, ...]:
        """The operands in order, copied on each read. `operand(i)` copies nothing."""
        return tuple(self._operands)

    @property
    def operand_count(self) -> int:
        """`len(operands)`, in constant time."""
        return len(self._operands)

    def operand(self, i: int | SupportsIndex) -> Instruction:
        """Return operand number `i`, counting from 0, in constant time."""
        number = i if isinstance(i, int) else expect.integer(i, "an operand's number")
        if not 0 <= number < len(self._operands):
            raise HloError(f"%{self._name} has no operand {i}: it has {len(self._operands)}")
        return self._operands[number]

    @property
    def users(self) -> tuple[Instruction, ...]:
        """The instructions that have this one as an operand, each once, oldest first."""
        if self._use_counts is not None:
            return tuple(self._use_counts)
        return () if self._only_user is None else (self._only_user,)

    @property
    def user_count(self) -> int:
        """`len(users)`, in constant time."""
        if self._use_counts is not None:
            return len(self._use_counts)
        return 0 if self._only_user is None else 1

    @property
    def called_computations(self) -> tuple[Computation, ...]:
        """The computations that this calls, in XLA's order: a `while` has its body first."""
        return self._callees

    @property
    def while_body(self) -> Computation:
        """The body of a `while`. It is an error to ask any other instruction."""
        self._require(WHILE, "body")
        return self._callees[0]

    @property
    def while_condition(self) -> Computation:
        """The condition of a `while`. It is an error to ask any other instruction."""
        self._require(WHILE, "condition")
        return self._callees[1]

    @property
    def branch_computations(self) -> tuple[Computation, ...]:
        """The branches of a `conditional`. It is an error to ask any other instruction.

        Branch `i` takes operand `i + 1`. With a `pred` selector, the true branch is first.
        """
        self._require(CONDITIONAL, "branches")
        return self._callees[: len(self._operands) - 1]

    @property
    def fused_computation(self) -> Computation:
        """The body of a `fusion`. It is an error to ask any other instruction."""
        self._require(FUSION, "fused computation")
        return self._callees[0]

    def _require(self, opcode: Opcode, part: str) -> None:
        """Raise unless this has `opcode`, and still has the callees that removal takes away."""
        if self._parent is None:
            raise self._removed()
        if self._opcode is not opcode:
            raise HloError(
                f"%{self._name} has no {part}: its opcode is {self._opcode}, not {opcode}"
            )

    @property
    def fusion_kind(self) -> str | None:
        """`"kLoop"`, `"kInput"`, `"kOutput"` or `"kCustom"`; `None` unless this is a `fusion`."""
        return self._attributes.text("kind") if self._opcode is FUSION else None

    @property
    def custom_call_target(self) -> str | None:
        """The name of what a `custom-call` calls; `None` for any other instruction."""
        if self._opcode is not CUSTOM_CALL:
            return None
        target: str | None = self._attributes.get("custom_call_target")
        return target

    @property
    def control_predecessors(self) -> tuple[Instruction, ...]:
        """The instructions that must run before this one, although it may not read them."""
        return tuple(self._predecessors or ())

    @property
    def control_successors(self) -> tuple[Instruction, ...]:
        """The instructions that have this one as a control predecessor."""
        return tuple(self._successors or ())

    @property
    def attributes(self) -> Attributes:
        """The attributes by name, decoded, as in `attributes["dimensions"]`.

        Callees, control predecessors and metadata have properties of their own.
        """
        return self._attributes

    @property
    def sharding(self) -> Sharding | None:
        """How the result is spread over devices, or `None` if the instruction does not say."""
        sharding: Sharding | None = self._attributes.get("sharding")
        return sharding

    @property
    def metadata(self) -> Metadata:
        """What the framework recorded, such as `op_name`. Fields that it left out are empty."""
        return parse_metadata(self._metadata)

    @property
    def source(self) -> Source | None:
        """The line of your program that made this, with its stack, or `None` if that is unknown."""
        frames = self.parent._frame_table()
        return source_of(self._metadata, frames) if self._metadata else None

    @property
    def parameter_number(self) -> int | None:
        """Which parameter of its computation this is; `None` unless it is a `parameter`."""
        return self._number if self._opcode is PARAMETER else None

    @property
    def tuple_index(self) -> int | None:
        """Which element a `get-tuple-element` picks; `None` for any other instruction."""
        return self._number if self._opcode is GET_TUPLE_ELEMENT else None

    @property
    def literal(self) -> str | None:
        """The value of a `constant` as HLO text; `None` for any other instruction.

        It has `...` in it where the dump left the value out.
        """
        source = self._literal_source
        if source is not None:
            self._literal = source()
            self._literal_source = None
        return self._literal if self._opcode is CONSTANT else None

    @property
    def has_side_effect(self) -> bool:
        """Whether this instruction does more than give its value, as an `outfeed` does.

        What it calls does not count: `SideEffects` looks there too. An instruction with an unknown
        opcode or attribute is assumed to have a side effect.
        """
        effect = self._opcode.effect
        attributes = self._attributes
        if effect is Effect.ALWAYS or attributes._has_unknown:
            return True
        if effect is Effect.NEVER:
            return False
        if effect is Effect.DECLARED:
            return bool(attributes.get("custom_call_has_side_effect"))
        if attributes.get("constrain_layout"):
            return True
        module = self.parent._module
        return "channel_id" in attributes and (module is None or module.num_partitions == 1)

    def comes_before(self, other: Instruction) -> bool:
        """Return whether this stands before `other` in their computation, in constant time."""
        if self.parent is not other.parent:
            raise HloError(f"%{self._name} and %{other._name} are in different computations")
        return self._rank < other._rank

    def to_text(self, *, metadata: bool = True) -> str:
        """Return the instruction as one line of HLO, without `ROOT`: XLA's `ToString`."""
        if self._parent is None:  # it has lost its operands and callees
            raise self._removed()
        return instruction_text(self, metadata=metadata)

    def replace_operand(self, i: int | SupportsIndex, new: Instruction | Mistake) -> None:
        """Make `new` operand number `i`. It must have the old operand's shape, layout aside."""
        computation = preconditions.require_parent(self)
        number = expect.integer(i, "an operand's number")
        operand = expect.one(new, Instruction, "an operand")
        if not 0 <= number < len(self._operands):
            raise EditError(f"%{self._name} has no operand {i}: it has {len(self._operands)}")
        preconditions.require_substitute(self._operands[number], operand)
        ordering.move_before(computation, preconditions.plan_move([operand], [self]), self)
        links.set_operand(self, number, operand)
        computation._touch()

    def replace_all_uses_with(
        self, new: Instruction | Mistake, *, except_for: Iterable[Instruction] = ()
    ) -> None:
        """Make every user read `new` instead, and make `new` the root if this was.

        If `new` is itself a user it keeps reading this instruction, as in XLA, which is how one
        instruction is put after another. To put several, name the first of them in `except_for`.
        """
        computation = preconditions.require_parent(self)
        substitute = expect.one(new, Instruction, "the replacement")
        spared = {substitute, *expect.many(except_for, Instruction, "except_for")}
        self._redirect([user for user in self.users if user not in spared], substitute)
        if computation._root is self:
            computation._root = substitute

    def replace_uses_with(self, new: Instruction | Mistake, users: Iterable[Instruction]) -> None:
        """Make only these users read `new` instead. The root stays as it is."""
        preconditions.require_parent(self)
        chosen = list(dict.fromkeys(expect.many(users, Instruction, "the users")))
        for user in chosen:
            if not links.operand_numbers(user, self):
                raise EditError(f"%{user._name} does not use %{self._name}")
        self._redirect(chosen, expect.one(new, Instruction, "the replacement"))

    def _redirect(self, users: list[Instruction], new: Instruction) -> None:
        preconditions.require_substitute(self, new)
        if new is self:
            return
        computation = self.parent
        if users:
            waiting = ordering.in_order(users)
            moved = preconditions.plan_move([new], waiting, _SPARE_USERS)
            ordering.move_before(computation, moved, waiting[0])
        for user in users:
            for number in links.operand_numbers(user, self):
                links.set_operand(user, number, new)
        computation._touch()

    def replace_callee(self, old: Computation | Mistake, new: Computation | Mistake) -> None:
        """Call `new` wherever this instruction calls `old`. The signatures must agree."""
        preconditions.require_parent(self)
        before, after = expect.computations([old, new], "the callees")
        if before not in self._callees:
            raise EditError(f"%{self._name} does not call %{before._name}")
        self.set_called_computations([after if each is before else each for each in self._callees])

    def set_called_computations(self, callees: Iterable[Computation]) -> None:
        """Replace the callees, in order. Each must have the signature of the one it replaces."""
        computation = preconditions.require_parent(self)
        new = tuple(expect.computations(callees, "the callees"))
        if len(new) != len(self._callees):
            raise EditError(f"%{self._name} has {len(self._callees)} callees, not {len(new)}")
        for before, after in zip(self._callees, new, strict=True):
            if after is not before:
                preconditions.require_callable(computation, after)
                preconditions.require_same_signature(before, after)
        links.set_callees(self, computation, new)
        computation._touch()

    def add_control_predecessor(self, predecessor: Instruction | Mistake) -> None:
        """Make this run after `predecessor`, which is moved ahead of it if need be."""
        computation = preconditions.require_parent(self)
        earlier = expect.one(predecessor, Instruction, "a control predecessor")
        preconditions.require_member(computation, earlier)
        ordering.move_before(computation, preconditions.plan_move([earlier], [self]), self)
        links.add_control_edge(earlier, self)
        computation._touch()

    def remove_control_predecessor(self, predecessor: Instruction | Mistake) -> None:
        """Stop waiting for `predecessor`. The order of the computation stays as it is."""
        computation = preconditions.require_parent(self)
        earlier = expect.one(predecessor, Instruction, "a control predecessor")
        if earlier not in (self._predecessors or ()):
            raise EditError(f"%{earlier._name} is not a control predecessor of %{self._name}")
        links.drop_control_edge(earlier, self)
        computation._touch()

    @overload
    def set_attribute(self, key: str, text: str | None) -> None: ...
    @overload
    def set_attribute(self, key: str, text: object) -> None: ...
    def set_attribute(self, key: str | Mistake, text: object) -> None:
        """Set an attribute, or with `None` remove it. The key `"metadata"` sets the metadata.

        The value is HLO text such as `"{0,1}"`, a number, a boolean, a list, a dict, or what
        `attributes` gave.
        """
        computation = preconditions.require_parent(self)
        key = expect.one(key, str, "an attribute's name")
        value = arguments.attribute_text(key, text)
        if key == "metadata":
            self._metadata = arguments.checked_metadata(value)
            computation._touch_labels()
            return
        attributes = arguments.updated_attributes(self._opcode, self._attributes, {key: value})
        preconditions.require_suitable_attributes(self, attributes)
        arguments.require_own_thread(self, attributes)
        if self._opcode is GET_TUPLE_ELEMENT:
            self._number = preconditions.checked_tuple_index(self, attributes)
        self._attributes = attributes
        computation._touch()

    def rename(self, name: str | Mistake) -> None:
        """Change the name. If the module has it already, it gets a free number, as in `sum.1`."""
        preconditions.require_parent(self)
        self._rename(checked_name(name))

    def _rename(self, name: str) -> None:
        module = self.parent._module
        if module is not None:
            module._instruction_names.release(self._name)
            name = module._instruction_names.claim(name, self)
        self._name = name
        self.parent._touch_labels()

    def clone(
        self,
        *,
        operands: Iterable[Instruction] | None = None,
        into: Computation | Mistake | None = None,
        before: Instruction | Mistake | None = None,
        mapping: MutableMapping[Any, Any] | None = None,
    ) -> Instruction:
        """Add a copy to this computation, or to `into`, and return it.

        The copy reads `operands`, or else the same ones, and goes before `before`, or else last.
        It calls the same computations, except that a `fusion` or an `async-start` gets a body of
        its own. A parameter's copy becomes the last parameter.

        `mapping` is a dict from originals to copies, for cloning several instructions in turn.
        Operands, callees and control predecessors are looked up in it, and the copy is added to it.
        The copy has only the control predecessors that it maps.
        """
        if into is None:
            computation = preconditions.require_parent(self)
        else:
            computation = expect.computations([into], "into")[0]
        anchor = None if before is None else expect.one(before, Instruction, "before")
        known = expect.mapping(mapping)
        given = [known.get(each, each) for each in self._operands] if operands is None else operands
        copy = self._copy(expect.many(given, Instruction, "the operands"))
        callees = [known.get(each, each) for each in self._callees]
        copy._callees = tuple(expect.computations(callees, "the callees"))
        waits = [known[each] for each in self._predecessors or () if each in known]
        frames = self._parent._frame_table() if self._parent is not None else None
        if frames is not None and frames is not computation._frame_table():
            copy._metadata = with_inline_source(copy._metadata, frames)
        preconditions.require_not_continued(copy)
        predecessors = expect.many(waits, Instruction, "the control predecessors")
        computation._check_and_insert(copy, anchor, self, predecessors)
        if computation._module is not None:
            computation._module._give_own_callees([copy], None, known)
        known[self] = copy
        return copy

    def _copy(self, operands: list[Instruction]) -> Instruction:
        """Return a copy with other operands, which is in no computation and nobody's user yet."""
        copy = Instruction(self._name, self._opcode, self._shape, operands, self._attributes)
        copy._callees = self._callees
        copy._metadata = self._metadata
        copy._literal = self._literal
        copy._literal_source = self._literal_source
        copy._number = self._number
        return copy
