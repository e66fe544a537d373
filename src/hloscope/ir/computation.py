"""`Computation`: XLA's `HloComputation`, which counts its callers and callees."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterable, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, Final, SupportsIndex, final

from mypy_extensions import i64

from hloscope.errors import EditError, HloError
from hloscope.ir.attributes import NO_ATTRIBUTES, Attributes
from hloscope.ir.editing import arguments, expect, links, ordering, preconditions
from hloscope.ir.editing.expect import Mistake
from hloscope.ir.editing.names import checked_name
from hloscope.ir.editing.views import CallCounts, Snapshot
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import PARAMETER, Opcode
from hloscope.ir.printing import computation_text
from hloscope.ir.shape import Shape, array_shape
from hloscope.ir.source import FrameTable
from hloscope.ir.walks import MAIN_THREAD, instructions_in, module_order
from hloscope.wording import listing

if TYPE_CHECKING:
    from hloscope.ir.module import Module

_UNDECLARED: Final = array_shape("token")  # what inference sees of a shape that was left out


@final
class Computation:
    """A function in an HLO program: XLA's `HloComputation`.

    It takes `parameters` and returns the value of its `root`. Its `instructions` are always in an
    order in which they could run, and edits keep it so.

    Examples:
        >>> double = hloscope.Computation("double")
        >>> x = double.add("parameter", "f32[8]", name="x")
        >>> double.root = double.add("add", None, [x, x], name="sum")
        >>> print(double.root.to_text())
        %sum = f32[8]{0} add(%x, %x)
    """

    def __init__(self, name: str | Mistake, *, thread: str | Mistake = MAIN_THREAD) -> None:
        """Make an empty computation in no module.

        Until `Module.add_computation` adds it, what it calls does not count it as a caller.
        """
        self._name = expect.one(name, str, "a name")
        self._thread = expect.one(thread, str, "a thread")
        self._module: Module | None = None
        self._id: i64 = -1  # dense in the module, and rising in the module's order
        self._level: i64 = 0  # higher than that of every callee
        self._root: Instruction | None = None
        self._parameters: list[Instruction] = []
        self._first: Instruction | None = None
        self._last: Instruction | None = None
        self._size: i64 = 0
        self._removals: i64 = 0  # how many instructions have been removed, which snapshots watch
        self._snapshot: tuple[Instruction, ...] | None = None
        self._sites: dict[Instruction, None] = {}  # own instructions that call something
        self._async_starts: i64 = 0  # how many of those are an `async-start`
        self._callees: dict[Computation, int] = {}
        self._callers: dict[Computation, int] = {}
        self._caller_sites: dict[Instruction, None] = {}
        self._is_implicit = False  # whether a builder made it, so that it joins with its caller
        # Outside a module, these two are those of the module that the computation came from.
        self._frames: FrameTable | None = None
        self._reader_error = ""

    def __repr__(self) -> str:
        return f"<Computation %{self._name} with {self._size} instructions>"

    def __reduce__(self) -> tuple[object, ...]:
        return self.module.computation, (self._name,)

    def __deepcopy__(self, memo: dict[int, object]) -> Computation:
        return self.module.__deepcopy__(memo).computation(self._name)

    @property
    def name(self) -> str:
        """The name without its `%`, unique in the module."""
        return self._name

    @property
    def id(self) -> int:
        """A small number for indexing side tables, which rises in the module's order.

        It is unique in the module and never reused. It is -1 until the computation joins one.
        """
        return self._id

    @property
    def is_entry(self) -> bool:
        """Whether this is the entry computation of a module."""
        return self._module is not None and self._module._entry is self

    @property
    def thread(self) -> str:
        """XLA's execution thread: `"main"`, unless the computation runs on another processor."""
        return self._thread

    @property
    def module(self) -> Module:
        """The module that holds this computation. It is an error if none does."""
        if self._module is None:
            raise HloError(f"%{self._name} is not in a module; add it with add_computation()")
        return self._module

    @property
    def root(self) -> Instruction:
        """The instruction whose value the computation returns. Until one is set, it is the last.

        Assign to change it. While anything calls the computation, the shape must stay the same.
        """
        root = self._root or self._last
        if root is None:
            raise HloError(f"%{self._name} has no instructions yet")
        return root

    @root.setter
    def root(self, new: Instruction | Mistake) -> None:
        root = expect.one(new, Instruction, "a root")
        preconditions.require_member(self, root)
        if not root._shape.compatible(self.root._shape):
            if self._callers:
                raise EditError(
                    f"cannot make %{root._name} the root of %{self._name}: "
                    f"its callers expect {self.root._shape._bare}, not {root._shape._bare}. "
                    "Use edits.add_output() or edits.remove_output()."
                )
            if self.is_entry:
                self.module._follow_signature(self, root)
        self._root = root
        self._touch()

    @property
    def parameters(self) -> tuple[Instruction, ...]:
        """The `parameter` instructions, in the order of their numbers."""
        return tuple(self._parameters)

    @property
    def parameter_count(self) -> int:
        """`len(parameters)`, in constant time."""
        return len(self._parameters)

    def parameter(self, i: int | SupportsIndex) -> Instruction:
        """Return parameter number `i`, in constant time."""
        number = i if isinstance(i, int) else expect.integer(i, "a parameter's number")
        if not 0 <= number < len(self._parameters):
            raise HloError(f"%{self._name} has no parameter {i}: it has {len(self._parameters)}")
        return self._parameters[number]

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """Every instruction, each after its operands and control predecessors.

        In a scheduled module this is the schedule. It is a snapshot, so a loop over it
        may edit. What is added later is not in it, and what is removed drops out of it.
        """
        if self._snapshot is None:
            snapshot = Snapshot(instructions_in(self))
            snapshot.is_present = self._holds
            snapshot.count_removals = self._count_removals
            self._snapshot = snapshot
        return self._snapshot

    def _holds(self, instruction: Instruction) -> bool:
        return instruction._parent is self

    def _count_removals(self) -> int:
        return self._removals

    @property
    def instruction_count(self) -> int:
        """`len(instructions)`, in constant time."""
        return self._size

    @property
    def callees(self) -> Mapping[Computation, int]:
        """The computations that this one calls, each with the number of times that it is named."""
        return CallCounts(self._callees)

    @property
    def callers(self) -> Mapping[Computation, int]:
        """The computations that call this one, each with the number of times that it names it."""
        return CallCounts(self._callers)

    @property
    def call_sites(self) -> tuple[Instruction, ...]:
        """The instructions that call this computation, each once, in the module's order."""
        return tuple(sorted(self._caller_sites, key=module_order))

    @property
    def call_site_count(self) -> int:
        """`len(call_sites)`, in constant time."""
        return len(self._caller_sites)

    def to_text(self) -> str:
        """Return the computation as HLO, without its callees: XLA's `ToString`."""
        return computation_text(self)

    def add(
        self,
        opcode: Opcode | str | Mistake,
        shape: Shape | str | Mistake | None,
        operands: Iterable[Instruction] = (),
        *,
        name: str | Mistake | None = None,
        calls: Iterable[Computation] = (),
        attributes: Mapping[str, object] | Attributes | None = None,
        literal: object = None,
        before: Instruction | Mistake | None = None,
    ) -> Instruction:
        """Add an instruction and return it. A `shape` of `None` is inferred.

        `attributes` maps names to values, as in `{"dimensions": [0]}`, and may hold `"metadata"`.
        `calls` are the computations that it calls, and `literal` is a constant's value. A parameter
        takes the next number. The instruction goes before `before`, or else last, and moves to just
        before its first user when it gets one. `Builder` does the same with fewer words.
        """
        row = expect.opcode(opcode)
        given = (
            arguments.as_given(attributes)
            if isinstance(attributes, Attributes)
            else attributes or {}
        )
        if not isinstance(given, Mapping):
            raise EditError(f"attributes must be a dict, not {given!r:.80}")
        keys = expect.many(given, str, "the attributes' names")
        texts = {key: arguments.attribute_text(key, given[key]) for key in keys}
        metadata = arguments.checked_metadata(texts.pop("metadata", None))
        instruction = Instruction(
            checked_name(name or row.name),
            row,
            _UNDECLARED if shape is None else expect.shape(shape),
            expect.many(operands, Instruction, "the operands"),
            arguments.updated_attributes(row, NO_ATTRIBUTES, texts),
        )
        instruction._callees = tuple(expect.many(calls, Computation, "the callees"))
        instruction._metadata = metadata
        if shape is None:
            instruction._shape = arguments.inferred_shape(instruction)
        instruction._literal = arguments.lenient_literal_text(instruction, literal)
        anchor = None if before is None else expect.one(before, Instruction, "before")
        arguments.require_own_thread(instruction, instruction._attributes)
        self._check_and_insert(instruction, anchor, None, [])
        return instruction

    def remove(self, inst: Instruction | Mistake) -> None:
        """Remove an instruction that nothing uses.

        Its control successors then wait for its control predecessors. A parameter can be removed
        only if the computation is not the entry and nothing calls it. Later ones are renumbered.
        """
        inst = expect.one(inst, Instruction, "what is removed")
        preconditions.require_member(self, inst)
        refusal = f"cannot remove %{inst._name} from %{self._name}"
        if inst.user_count:
            raise EditError(
                f"{refusal}: it is still used by {listing([f'%{u._name}' for u in inst.users])}.\n"
                "Call replace_all_uses_with() on it first, or remove its users."
            )
        if inst is self._root:
            raise EditError(f"{refusal}: it is the root. Set another root first.")
        if inst._opcode is PARAMETER:
            preconditions.require_free_signature(self, refusal)
        for predecessor in inst.control_predecessors:
            for successor in inst.control_successors:
                links.add_control_edge(predecessor, successor)
        self._erase(inst)

    def replace(self, old: Instruction | Mistake, new: Instruction | Mistake) -> None:
        """Put `new` in the place of `old`, and remove `old`.

        `new` takes over the uses, the control successors and the root, and those
        successors keep waiting for the predecessors of `old`. If `new` comes after
        `old`, as a freshly added instruction does, it waits for them too, and
        takes the metadata and the sharding where it has none.
        """
        old = expect.one(old, Instruction, "what is replaced")
        new = expect.one(new, Instruction, "the replacement")
        preconditions.require_member(self, old)
        preconditions.require_substitute(old, new)
        if new is old:
            return
        refusal = f"cannot replace %{old._name} with %{new._name}"
        if old._opcode is PARAMETER:
            preconditions.require_free_signature(self, refusal)
        moved = ordering.in_the_way([new], old)
        if old in moved:
            raise EditError(f"{refusal}, which depends on it. Use replace_all_uses_with().")
        if moved:
            ordering.move_before(self, moved, old)
            self._inherit(old, new)
        old.replace_all_uses_with(new)
        for successor in old.control_successors:
            links.add_control_edge(new, successor)
        self.remove(old)

    def _inherit(self, old: Instruction, new: Instruction) -> None:
        """Give `new` the control predecessors of `old`, and any metadata and sharding it lacks."""
        for predecessor in old.control_predecessors:
            links.add_control_edge(predecessor, new)
        new._metadata = new._metadata or old._metadata
        sharding = old._attributes.text("sharding")
        if sharding is not None and "sharding" not in new._attributes:
            new._attributes = arguments.with_texts(
                new._opcode, new._attributes, {"sharding": sharding}
            )

    def reorder(self, instructions: Iterable[Instruction]) -> None:
        """Put the instructions in this order, which must be a valid schedule of them all."""
        order = expect.many(instructions, Instruction, "the order")
        preconditions.require_valid_order(self, order)
        self._first = self._last = None
        for instruction in order:
            ordering.append(self, instruction)
        if self._sites:
            self._touch_calls()
        self._touch()

    def rename(self, name: str | Mistake) -> None:
        """Change the name. If the module has it already, it gets a free number, as in `body.1`."""
        new = checked_name(name)
        if self._module is not None:
            self._module._computation_names.release(self._name)
            new = self._module._computation_names.claim(new, self)
        self._name = new
        self._touch_labels()

    def clone(
        self, name: str | Mistake | None = None, *, mapping: MutableMapping[Any, Any] | None = None
    ) -> Computation:
        """Return a copy that calls the same computations. `Module.add_computation` adds it.

        `mapping` is a dict from originals to copies. The copy calls what it maps each callee to,
        and it then also maps this computation and its instructions to their copies.
        """
        known = expect.mapping(mapping)
        callees = {callee: known.get(callee, callee) for callee in self._callees}
        for before, after in callees.items():
            if after is not before:
                preconditions.require_same_signature(
                    before, expect.one(after, Computation, "a callee")
                )
        copy = self._copy(checked_name(name or f"{self._name}.clone"), callees)
        copy._frames = self._frame_table()
        module = self._module
        copy._reader_error = self._reader_error if module is None else module._reader_error
        if mapping is not None:
            self._record_copy(copy, known)
        return copy

    def _record_copy(self, copy: Computation, mapping: MutableMapping[Any, Any]) -> None:
        """Enter this computation and its instructions in `mapping`, given a fresh copy."""
        mapping[self] = copy
        mapping.update(zip(self.instructions, copy.instructions, strict=True))

    def _frame_table(self) -> FrameTable | None:
        return self._frames if self._module is None else self._module._frames

    def _copy(self, name: str, callees: dict[Computation, Computation] | None) -> Computation:
        """Return a copy in no module, which calls what `callees` maps each callee to, if given."""
        copy = Computation(name, thread=self._thread)
        copies: dict[Instruction, Instruction] = {}
        instruction = self._first
        while instruction is not None:
            new = instruction._copy([copies[operand] for operand in instruction._operands])
            if callees is not None and new._callees:
                new._callees = tuple([callees[callee] for callee in new._callees])
            new._line = instruction._line
            copy._insert(new, None)
            for predecessor in instruction._predecessors or ():
                links.add_control_edge(copies[predecessor], new)
            copies[instruction] = new
            instruction = instruction._next
        copy._parameters = [copies[parameter] for parameter in self._parameters]
        copy._root = copies[self._root] if self._root is not None else None
        return copy

    def _check_and_insert(
        self,
        instruction: Instruction,
        before: Instruction | None,
        original: Instruction | None,
        predecessors: list[Instruction],
    ) -> None:
        """Add a new instruction, or a copy of `original`, unless that would be invalid."""
        preconditions.require_addable(self, instruction, original)
        for predecessor in predecessors:
            preconditions.require_member(self, predecessor)
        if before is not None:
            preconditions.require_member(self, before)
            moved = preconditions.plan_move(instruction._operands + predecessors, [before])
            ordering.move_before(self, moved, before)
        if instruction._opcode is PARAMETER:
            instruction._number = len(self._parameters)
            self._parameters.append(instruction)
        self._insert(instruction, before)
        for predecessor in predecessors:
            links.add_control_edge(predecessor, instruction)
        self._touch()

    def _insert(self, instruction: Instruction, before: Instruction | None) -> None:
        """Link in a new instruction, unchecked. The caller keeps `_parameters` right."""
        if self._module is not None:
            self._module._register(instruction)
        instruction._parent = self
        self._size += 1
        if before is None:
            ordering.append(self, instruction)
        else:
            ordering.insert_before(self, instruction, before)
        for operand in instruction._operands:
            links.add_use(operand, instruction)
        if instruction._callees:
            links.add_calls(instruction, self)

    def _erase(self, instruction: Instruction) -> None:
        """Unlink an instruction that has no users, unchecked."""
        if self._module is not None:
            self._module._instruction_names.release(instruction._name)
        for predecessor in instruction.control_predecessors:
            links.drop_control_edge(predecessor, instruction)
        for successor in instruction.control_successors:
            links.drop_control_edge(instruction, successor)
        if instruction._opcode is PARAMETER:
            del self._parameters[instruction._number]
            for later in self._parameters[instruction._number :]:
                later._number -= 1
        links.set_operands(instruction, [])
        links.set_callees(instruction, self, ())
        ordering.unlink(self, instruction)
        instruction._parent = None
        self._size -= 1
        self._removals += 1
        self._touch()

    def _touch(self) -> None:
        """Record an edit."""
        if self._module is not None:
            self._module._revision += 1

    def _touch_labels(self) -> None:
        """Record an edit that changed only a name or metadata."""
        if self._module is not None:
            self._module._revision += 1
            self._module._label_edits += 1

    def _touch_calls(self) -> None:
        """Record that the edit under way adds, removes, redirects or moves a call."""
        if self._module is not None:
            self._module._call_edits += 1
