"""Step 3 of the dataflow: the finished tables, from positions to values and back.

Each slot now holds the id of a value set. An id below `value_count` stands for the set of just
the value with that id, which is by far the most common case and needs no storage. A higher id
names one of `merged_sets`, which all the positions that hold it share.

| Question | Where the answer is |
| --- | --- |
| The values at a position | `members(set_ids[first_slots[instruction.id] + node])` |
| Where a value is defined | `definers[value]` and `defined_at[value]` |
| A value's positions or uses | The lists of its own id, and of each merged set that contains it |

Positions and uses are indexed by set id and not by value, in one pass each on first use. That
keeps the tables linear in the module even where the full answer is quadratic, as for a loop that
rotates its state. Listing the positions or uses of one value costs the length of the list.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from hloscope.analysis.base import Analysis
from hloscope.analysis.position import Position
from hloscope.analysis.use import Use
from hloscope.analysis.values.merges import ValueSet, resolve_merges
from hloscope.analysis.values.occurrences import NO_ENTRY, Occurrences
from hloscope.analysis.values.slots import NO_SLOT, SlotTable
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import TUPLE, Reads
from hloscope.ir.shape import Index

_TOP: Final[Index] = ()


@final
class ValueTable(Analysis):
    """The tables behind a `Dataflow`, in which values and value sets are plain ints.

    It takes over the lists of `slots`. `Value` objects refer to it, but it refers to none of
    them, so a finished analysis has no cycle and is freed without the collector.
    """

    def __init__(self, module: Module, slots: SlotTable, ssa: bool, sound: bool) -> None:
        super().__init__(module)
        self.sound: Final = sound
        self.first_phi: Final[i64] = len(slots.definers)  # phis have the highest ids
        merge_sets = resolve_merges(slots, ssa)
        self.computations: Final = slots.computations
        self._holders: Final = slots.holders
        self.definers: Final = slots.definers
        self.defined_at: Final = slots.defined_at
        self.value_count: Final[i64] = len(slots.definers)
        self.first_slots: Final = slots.first_slots
        self.set_ids: Final = slots.refs  # by slot, once the loop below has replaced the merges
        # The sets that are empty or have several values. Their ids count on from `value_count`.
        self.merged_sets: Final[list[ValueSet]] = []
        # By set id, built on first use. Each is stored only when whole, since threads share it.
        self._positions: Occurrences | None = None
        self._uses: Occurrences | None = None

        set_id_of_merge = self._assign_set_ids(merge_sets)
        set_ids = self.set_ids
        for slot in range(len(set_ids)):
            ref: i64 = set_ids[slot]
            if ref < 0:
                set_ids[slot] = set_id_of_merge[~ref]
        # For each value, the ids of the merged sets that contain it. Most values are in none.
        self._sets_with: Final[list[list[int] | None]] = [None] * self.value_count
        self._index_merged_sets()
        entry = module._entry
        self.live_out: Final = self.values_in(entry.root) if entry is not None else set()

    def _assign_set_ids(self, merge_sets: list[ValueSet]) -> list[int]:
        """Return the set id of each merge, adding its set to `merged_sets` if that is new."""
        known: dict[int, int] = {}  # by the identity of the tuple, since hashing would read it all
        set_ids: list[int] = []
        for values in merge_sets:
            if len(values) == 1:
                set_ids.append(values[0])
                continue
            if id(values) not in known:
                known[id(values)] = self.set_count
                self.merged_sets.append(values)
            set_ids.append(known[id(values)])
        return set_ids

    def _index_merged_sets(self) -> None:
        for set_id, values in enumerate(self.merged_sets, self.value_count):
            for value in values:
                sets = self._sets_with[value]
                if sets is None:
                    self._sets_with[value] = [set_id]
                else:
                    sets.append(set_id)

    @property
    def set_count(self) -> i64:
        """The number of set ids: one for each value, and one for each merged set."""
        return self.value_count + len(self.merged_sets)

    def members(self, set_id: i64) -> ValueSet:
        """Return the ids of the values in a set."""
        if set_id < self.value_count:
            return (set_id,)
        return self.merged_sets[set_id - self.value_count]

    def set_id_at(self, instruction: Instruction, index: Index) -> i64:
        """Return the id of the value set at a position of an analysed instruction."""
        slot = self.first_slots[instruction._id] + instruction._shape.node_number(index)
        return self.set_ids[slot]

    def set_ids_in(self, instruction: Instruction) -> list[int]:
        """Return the set id at each node of the shape, or none if the thread is not analysed."""
        first = self.first_slots[instruction._id]
        if first == NO_SLOT:
            return []
        return [self.set_ids[first + node] for node in range(instruction._shape.node_count)]

    def values_in(self, instruction: Instruction) -> set[int]:
        """Return the ids of the values at any position of `instruction`."""
        found: set[int] = set()
        for set_id in set(self.set_ids_in(instruction)):
            found.update(self.members(set_id))
        return found

    def positions_of(self, value: i64) -> tuple[Position, ...]:
        """Return every position that may hold a value, beginning with the defining one."""
        self._check_fresh()
        listed = self._positions if self._positions is not None else self._index_positions()
        own = Position(self.definers[value], self.defined_at[value])
        sets = self._sets_with[value]
        if sets is None and listed.first[value] == NO_ENTRY:
            return (own,)
        found = [own]
        self._collect_positions(listed, value, value, found)
        if sets is not None:
            for set_id in sets:
                self._collect_positions(listed, set_id, value, found)
        return tuple(found)

    def _collect_positions(
        self, listed: Occurrences, set_id: i64, value: i64, found: list[Position]
    ) -> None:
        entry = listed.first[set_id]
        while entry != NO_ENTRY:
            holder = listed.instructions[entry]
            index = _index_of(holder, listed.nodes[entry])
            if self._is_later_position(value, holder, index):
                found.append(Position(holder, index))
            entry = listed.following[entry]

    def _is_later_position(self, value: i64, instruction: Instruction, index: Index) -> bool:
        """Return whether a position that holds `value` is listed after its defining position.

        A loop can bring a value back to its defining instruction at another index. XLA skips
        every position of that instruction, and so misses this one. The sound rules list it.
        """
        if instruction is not self.definers[value]:
            return True
        return self.sound and instruction._shape.is_tuple and index != self.defined_at[value]

    def uses_of_set(self, set_id: i64) -> tuple[Use, ...]:
        """Return the uses at the positions that hold just this set, under the sound rules."""
        self._check_fresh()
        listed = self._uses if self._uses is not None else self._index_uses()
        entry = listed.first[set_id]
        if entry == NO_ENTRY:
            return ()
        if listed.following[entry] == NO_ENTRY:  # as for most values, which then need no list
            return (_use(listed, entry),)
        found: list[Use] = []
        _collect_uses(listed, set_id, found)
        return tuple(found)

    def uses_of(self, value: i64) -> tuple[Use, ...]:
        """Return every use of a value."""
        uses = self.uses_of_set(value)
        sets = self._sets_with[value]
        if sets is not None and self._uses is not None:
            found = list(uses)
            for set_id in sets:
                _collect_uses(self._uses, set_id, found)
            uses = tuple(found)
        if not self.sound and self.definers[value]._shape.is_tuple:
            return tuple([use for use in uses if self._is_seen_by_xla(value, use)])
        return uses

    def _is_seen_by_xla(self, value: i64, use: Use) -> bool:
        """Return whether a use reads a position that XLA lists: see `_is_later_position`."""
        operand = use.instruction._operands[use.operand_number]
        return operand is not self.definers[value] or use.operand_index == self.defined_at[value]

    def _index_positions(self) -> Occurrences:
        listed = Occurrences(self.set_count, len(self._holders))
        for holder in self._holders:
            first = self.first_slots[holder._id]
            node: i64
            for node in range(holder._shape.node_count):
                listed.add(self.set_ids[first + node], holder, 0, node)
        self._positions = listed
        return listed

    def _index_uses(self) -> Occurrences:
        listed = Occurrences(self.set_count, 2 * len(self.first_slots))
        for computation in self.computations:
            user = computation._first
            while user is not None:
                if user._opcode.reads is not Reads.NOTHING:
                    self._add_uses(listed, user, user._opcode.reads is Reads.ALL)
                user = user._next
            root = computation.root
            if root._opcode is TUPLE:  # it holds all that its operands hold
                self._add_uses(listed, root, True)
            elif root._opcode.reads is not Reads.ALL:
                self._add_root_uses(listed, root)
        self._uses = listed
        return listed

    def _add_uses(self, listed: Occurrences, user: Instruction, reads_all: bool) -> None:
        """Record a use at the top of each operand and, with `reads_all`, at all its positions."""
        number: i64
        node: i64
        for number in range(len(user._operands)):
            operand = user._operands[number]
            first = self.first_slots[operand._id]
            for node in range(operand._shape.node_count if reads_all else 1):
                listed.add(self.set_ids[first + node], user, number, node)

    def _add_root_uses(self, listed: Occurrences, root: Instruction) -> None:
        """Record the further uses by a root that does not read everything.

        In XLA a root uses each value that it holds, wherever that value is in its operands.
        """
        root_sets = set(self.set_ids_in(root))
        values = self.values_in(root)
        in_root: dict[int, list[int]] = {}  # for any other set, its values that the root holds
        first_node = 1 if root._opcode.reads is Reads.TOP else 0  # the top is already listed
        for number, operand in enumerate(root._operands):
            first_slot = self.first_slots[operand._id]
            for node in range(first_node, operand._shape.node_count):
                set_id = self.set_ids[first_slot + node]
                if set_id in root_sets:
                    listed.add(set_id, root, number, node)
                    continue
                if set_id not in in_root:
                    in_root[set_id] = [each for each in self.members(set_id) if each in values]
                for value in in_root[set_id]:
                    listed.add(value, root, number, node)


def _collect_uses(listed: Occurrences, set_id: i64, found: list[Use]) -> None:
    entry = listed.first[set_id]
    while entry != NO_ENTRY:
        found.append(_use(listed, entry))
        entry = listed.following[entry]


def _use(listed: Occurrences, entry: i64) -> Use:
    user, number = listed.instructions[entry], listed.operand_numbers[entry]
    node = listed.nodes[entry]
    return Use(user, number, _index_of(user._operands[number], node) if node else _TOP)


def _index_of(instruction: Instruction, node: i64) -> Index:
    return instruction._shape.indices[node] if node else _TOP
