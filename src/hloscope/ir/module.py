"""`Module`: XLA's `HloModule`."""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterable, MutableMapping
from dataclasses import replace
from typing import Any, final, overload

from mypy_extensions import i64

from hloscope.collector import collector_paused
from hloscope.errors import EditError, HloError
from hloscope.ir import pickling
from hloscope.ir.attributes import NO_ATTRIBUTES, Attributes
from hloscope.ir.computation import Computation
from hloscope.ir.editing import adoption, arguments, expect, links, preconditions
from hloscope.ir.editing.expect import Mistake
from hloscope.ir.editing.names import NameHashes, Names, checked_name
from hloscope.ir.editing.views import Snapshot
from hloscope.ir.instruction import Instruction
from hloscope.ir.origin import OUTDATED, Origin
from hloscope.ir.partial import partial_note
from hloscope.ir.semantics.control_flow import owns_callee
from hloscope.ir.semantics.header import SIGNATURE_ATTRIBUTES
from hloscope.ir.source import FrameTable, with_inline_source
from hloscope.ir.walks import callees_first, instructions_in
from hloscope.wording import did_you_mean, listing


@final
class Module:
    """A whole HLO program: XLA's `HloModule`.

    It holds computations, of which one is the `entry`, and the attributes of the `HloModule` line.
    Get one from `load`, `loads` or `build_module`. An edit that would break it raises `EditError`,
    and changes nothing.

    Examples:
        >>> module = hloscope.loads("main { x = f32[8] parameter(0)  ROOT y = f32[8] abs(x) }")
        >>> [each.name for each in module.entry.instructions]
        ['x', 'y']
        >>> module.instruction("x").users
        (<Instruction %y = f32[8] abs>,)
    """

    def __init__(self, name: str | Mistake) -> None:
        """Make an empty module. `add_computation(..., entry=True)` gives it an entry."""
        self._name = expect.one(name, str, "a name")
        self._entry: Computation | None = None
        self._is_scheduled = False
        self._attributes = NO_ATTRIBUTES
        self._frames: FrameTable | None = None
        self._origin = Origin()
        # The first shape error that the reader let through, with its place in the input, if any.
        self._reader_error = ""
        # What `verify.shape_error` last answered, and at which revision. It is only a cache.
        self._shape_error: tuple[int, str | None] = (-1, None)
        self._revision: i64 = 0
        # These tell `Analyses` what the edits since some revision cannot have changed.
        self._label_edits: i64 = 0  # how many revisions changed only a name or metadata
        self._call_edits: i64 = 0  # rises when a computation or a call comes, goes or moves
        self._computations: dict[Computation, None] = {}
        self._snapshot: tuple[Computation, ...] | None = None
        self._computation_names: Names[Computation] = Names()
        self._names: Names[Instruction] | NameHashes = NameHashes()
        # Ids are never reused, so these are the sizes that side tables need.
        self._computation_ids: i64 = 0
        self._instruction_ids: i64 = 0

    def __repr__(self) -> str:
        sizes = f"{len(self._computations)} computations, {self.instruction_count} instructions"
        return f"<Module {self._name}: {sizes}>"

    def __reduce__(self) -> tuple[object, ...]:
        return Module, (self._name,), pickling.state_of(self)

    def __setstate__(self, state: tuple[object, ...]) -> None:
        pickling.restore(self, state)

    def __deepcopy__(self, memo: dict[int, object]) -> Module:
        copy = memo.get(id(self))
        if not isinstance(copy, Module):
            copy = memo[id(self)] = self.clone()
        return copy

    @property
    def name(self) -> str:
        """The module's name. In text, each character that a name cannot have is printed as `_`."""
        return self._name

    @property
    def entry(self) -> Computation:
        """The computation that the program starts in. It is an error if there is none yet."""
        if self._entry is None:
            raise HloError(f"the module {self._name} has no entry computation yet")
        return self._entry

    @property
    def is_scheduled(self) -> bool:
        """Whether the order of the instructions is the order in which they run."""
        return self._is_scheduled

    @is_scheduled.setter
    def is_scheduled(self, value: bool) -> None:
        self._is_scheduled = value
        self._revision += 1

    @property
    def is_partial(self) -> bool:
        """Whether it was read from an excerpt or a cut text, with stand-ins for what is missing."""
        return partial_note(self) is not None

    @property
    def attributes(self) -> Attributes:
        """The attributes of the `HloModule` line, apart from `is_scheduled`."""
        return self._attributes

    @property
    def num_partitions(self) -> int:
        """How many SPMD partitions the header declares, or 1 if it does not say."""
        return int(self._attributes.get("num_partitions", 1))

    @property
    def replica_count(self) -> int:
        """How many replicas the header declares, or 1 if it does not say."""
        return int(self._attributes.get("replica_count", 1))

    @property
    def origin(self) -> Origin:
        """The file that the module was read from, and its stage and platform where known."""
        return self._origin

    @property
    def revision(self) -> int:
        """A counter that rises with every edit. Analyses use it to tell that they are stale."""
        return self._revision

    @property
    def computations(self) -> tuple[Computation, ...]:
        """Every computation, in the order in which they were added.

        It is a snapshot, so a loop over it may edit. What is added later is not in it, and
        what is removed drops out of it.
        """
        if self._snapshot is None:
            snapshot = Snapshot(self._computations)
            snapshot.is_present = self._computations.__contains__
            snapshot.count_removals = self._count_removals
            self._snapshot = snapshot
        return self._snapshot

    def _count_removals(self) -> int:
        return self._computation_ids - len(self._computations)

    @property
    def instruction_count(self) -> int:
        """The number of instructions in all computations, in constant time."""
        names = self._names
        return self._instruction_ids if isinstance(names, NameHashes) else len(names.owners)

    def computation(self, name: str) -> Computation:
        """Return the computation of this name, with or without its `%`, or raise `HloError`."""
        owners = self._computation_names.owners
        bare = name.removeprefix("%")
        if bare not in owners:
            raise HloError(f"{self._name} has no computation %{bare}.{did_you_mean(bare, owners)}")
        return owners[bare]

    def instruction(self, name: str) -> Instruction:
        """Return the instruction of this name, with or without its `%`, or raise `HloError`."""
        owners = self._instruction_names.owners
        bare = name.removeprefix("%")
        if bare not in owners:
            raise HloError(f"{self._name} has no instruction %{bare}.{did_you_mean(bare, owners)}")
        return owners[bare]

    def find(self, name: str) -> Instruction | Computation | None:
        """Return the instruction of this name, or else the computation, or else `None`."""
        bare = name.removeprefix("%")
        return self._instruction_names.owners.get(bare) or self._computation_names.owners.get(bare)

    def post_order(self) -> list[Computation]:
        """Return every computation after all that it calls, and otherwise in the module's order."""
        order = list(self._computations)
        is_sorted = all(_follows_its_callees(each) for each in order)  # true until it is edited
        return order if is_sorted else callees_first(order, ())

    def add_computation(
        self, computation: Computation | Mistake, *, entry: bool = False
    ) -> Computation:
        """Add a new or cloned computation, and return it. With `entry` it becomes the entry.

        Names that are taken get a number. Callees that a `Builder` made for it are added too.
        No two fusions or `async-start`s may share a body, so one in it that would gets a copy.
        """
        new = expect.one(computation, Computation, "what is added")
        preconditions.require_adoptable(self, new)
        name = checked_name(new._name)
        if entry and self._entry is None:
            preconditions.require_suitable_header(self._attributes, new)
        elif entry:
            self._follow_signature(new, new.root)
        self._take_in(new, name, None)
        if entry:
            self._entry = new
        return new

    def _take_in(self, computation: Computation, name: str, leaving: Computation | None) -> None:
        adoption.adopt(self, list(computation._callees))
        computation._name = name
        self._reader_error = self._reader_error or computation._reader_error
        if self._frames is None and not self._computations:
            self._frames = computation._frames
        if computation._frames is not None and computation._frames is not self._frames:
            for each in computation.instructions:
                each._metadata = with_inline_source(each._metadata, computation._frames)
        self._adopt(computation)
        self._give_own_callees(computation._sites, leaving, {})

    def _give_own_callees(
        self,
        sites: Iterable[Instruction],
        leaving: Computation | None,
        mapping: MutableMapping[Any, Any],
    ) -> None:
        """Copy the body of each new site that must be its only caller, and is not.

        The sites in `leaving` do not count, since that is about to be removed.
        """
        pending = list(sites)
        for site in pending:  # grows by the sites in the copies
            if not owns_callee(site):
                continue
            body = site._callees[0]
            staying = len(body._caller_sites) - (body._callers.get(leaving, 0) if leaving else 0)
            if staying > 1:
                copy = body._copy(body._name, None)
                self._adopt(copy)
                body._record_copy(copy, mapping)
                links.set_callees(site, site.parent, (copy, *site._callees[1:]))
                pending.extend(copy._sites)

    def remove_computation(self, computation: Computation | Mistake) -> None:
        """Remove a computation that is not the entry and that nothing calls."""
        computation = expect.one(computation, Computation, "what is removed")
        preconditions.require_in_module(self, computation)
        refusal = f"cannot remove %{computation._name} from {self._name}"
        if computation is self._entry:
            raise EditError(f"{refusal}: it is the entry")
        if computation._callers:
            sites = listing([f"%{site._name}" for site in computation.call_sites])
            raise EditError(
                f"{refusal}: it is still called by {sites}.\n"
                "Use replace_computation(), or remove its call sites first."
            )
        for site in computation._sites:
            for callee in site._callees:
                links.drop_caller(site, computation, callee)
        for instruction in computation.instructions:
            self._instruction_names.release(instruction._name)
        self._computation_names.release(computation._name)
        del self._computations[computation]
        computation._module = None
        computation._frames = self._frames
        computation._reader_error = self._reader_error
        self._snapshot = None
        self._call_edits += 1
        self._revision += 1

    def replace_computation(self, old: Computation | Mistake, new: Computation | Mistake) -> None:
        """Make every call of `old` call `new`, and remove `old`.

        `new` must have the same signature. It is added first if it is in no module.
        """
        old = expect.one(old, Computation, "what is replaced")
        new = expect.one(new, Computation, "the replacement")
        preconditions.require_in_module(self, old)
        if new is old:
            return
        if new._module is None:
            preconditions.require_adoptable(self, new)
        else:
            preconditions.require_in_module(self, new)
        preconditions.require_same_signature(old, new)
        preconditions.require_no_call_cycle(old, new)
        if new._module is None:
            self._take_in(new, checked_name(new._name), old)
        sites = old.call_sites
        for site in sites:
            callees = [new if callee is old else callee for callee in site._callees]
            links.set_callees(site, site.parent, tuple(callees))
        if old is self._entry:
            self._entry = new
        self.remove_computation(old)
        self._give_own_callees([site for site in sites if site.parent._module is self], None, {})

    @overload
    def set_attribute(self, key: str, text: str | None) -> None: ...
    @overload
    def set_attribute(self, key: str, text: object) -> None: ...
    def set_attribute(self, key: str | Mistake, text: object) -> None:
        """Set an attribute of the `HloModule` line, or with `None` remove it.

        The value is HLO text, a number, a boolean, a list, or what `attributes` gave.
        """
        key = expect.one(key, str, "an attribute's name")
        change = {key: arguments.attribute_text(key, text)}
        attributes = arguments.updated_attributes(None, self._attributes, change)
        if self._entry is not None:
            only_new = arguments.with_texts(None, NO_ATTRIBUTES, change)
            preconditions.require_suitable_header(only_new, self._entry)
        self._attributes = attributes
        self._revision += 1

    def clone(self, *, mapping: MutableMapping[Any, Any] | None = None) -> Module:
        """Return an independent copy, with the same names, order and origin.

        If you pass a dict as `mapping`, it then maps each computation and instruction to its copy.
        """
        known = expect.mapping(mapping)
        copy = Module(self._name)
        copy._is_scheduled = self._is_scheduled
        copy._attributes = self._attributes
        copy._frames = self._frames
        copy._reader_error = self._reader_error
        copies: dict[Computation, Computation] = {}
        with collector_paused():
            for computation in self.post_order():
                copies[computation] = computation._copy(computation._name, copies)
            for computation in self._computations:
                copy._adopt(copies[computation])
                if mapping is not None:
                    computation._record_copy(copies[computation], known)
        copy._entry = copies[self._entry] if self._entry is not None else None
        is_unedited = self._origin.revision == self._revision
        copy._origin = replace(self._origin, revision=copy._revision if is_unedited else OUTDATED)
        return copy

    def _follow_signature(self, entry: Computation, root: Instruction) -> None:
        """Make the header describe what is about to be the entry, and its root."""
        if any(key in self._attributes for key in SIGNATURE_ATTRIBUTES):
            from hloscope.ir.editing.signature import header_for  # which most commands never need

            self._attributes = header_for(self.entry, entry, root)

    def _adopt(self, computation: Computation) -> None:
        """Take in a computation, unchecked."""
        computation._module = self
        computation._root = computation.root
        computation._name = self._computation_names.claim(computation._name, computation)
        computation._id = self._computation_ids
        self._computation_ids += 1
        if not self._register_new_names(computation):
            for instruction in instructions_in(computation):
                self._register(instruction)
        self._computations[computation] = None
        for site in computation._sites:
            for callee in site._callees:
                links.add_caller(site, computation, callee)
        self._snapshot = None
        self._call_edits += 1
        self._revision += 1

    @property
    def _instruction_names(self) -> Names[Instruction]:
        """The instructions by name. Ask for it before an instruction is put in or taken out."""
        if not isinstance(self._names, NameHashes):
            return self._names
        names: Names[Instruction] = Names()
        for computation in self._computations:
            for instruction in instructions_in(computation):
                names.claim(instruction._name, instruction)
        self._names = names
        return names

    def _register_new_names(self, computation: Computation) -> bool:
        """Number a computation's instructions, if the hashes show that each keeps its name."""
        hashes = self._names
        if not isinstance(hashes, NameHashes):
            return False
        number = self._instruction_ids
        instruction = computation._first
        while instruction is not None:
            if not hashes.add(instruction._name):
                return False
            instruction._id = number
            number += 1
            instruction = instruction._next
        self._instruction_ids = number
        return True

    def _register(self, instruction: Instruction) -> None:
        instruction._name = self._instruction_names.claim(instruction._name, instruction)
        instruction._id = self._instruction_ids
        self._instruction_ids += 1


def _follows_its_callees(computation: Computation) -> bool:
    return all(callee._id < computation._id for callee in computation._callees)
