"""Step 3 of the dataflow: the finished tables, from positions to values and back.

Each slot now holds the id of a value set. An id below `value_count` stands for the set of just
the value with that id, which is by far the most common case and needs no storage. A higher id
names one of `merged_sets`, which all the positions that hold it share.

| Question | Where the answer is |
| --- | --- |
| The values at a position | `members(set_ids[first_slots[instruction.id] + node])` |
| Where a value is defined | `definers[value]` and `defined_at[value]` |
| A value's positions or uses | The rows of its own id, and of each merged set that contains it |

Positions and uses are indexed by set id and not by value, in one pass each on first use. That
keeps the tables linear in the module even where the full answer is quadratic, as for a loop that
rotates its state. Listing the positions or uses of one value costs the length of the list.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from typing import Final, Generic, TypeVar, final

from mypy_extensions import i64

from hloscope.analysis.base import Analysis
from hloscope.analysis.position import Position
from hloscope.analysis.use import Use
from hloscope.analysis.values.merges import ValueSet, resolve_merges
from hloscope.analysis.values.slots import NO_SLOT, SlotTable, defines_every_position
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Reads
from hloscope.ir.shape import Index

_Item = TypeVar("_Item")


@final
class _Rows(Generic[_Item]):
    """A list of items for each number from 0 to `count`.

    Most rows hold one item, which is stored without a list around it. A list for each would
    double the memory, and give the cycle collector that many more objects to visit.
    """

    def __init__(self, count: int) -> None:
        self._rows: Final[list[_Item | list[_Item] | None]] = [None] * count

    def add(self, number: i64, item: _Item) -> None:
        """Append an item to a row."""
        row = self._rows[number]
        if row is None:
            self._rows[number] = item
        elif isinstance(row, list):
            row.append(item)
        else:
            self._rows[number] = [row, item]

    def has(self, number: i64) -> bool:
        """Return whether a row has any item."""
        return self._rows[number] is not None

    def row(self, number: i64) -> tuple[_Item, ...]:
        """Return the items of a row, in the order in which they were added."""
        row = self._rows[number]
        if row is None:
            return ()
        return tuple(row) if isinstance(row, list) else (row,)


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
        self.definers: Final = slots.definers
        self.defined_at: Final = slots.defined_at
        self.value_count: Final[i64] = len(slots.definers)
        self.first_slots: Final = slots.first_slots
        self.set_ids: Final = slots.refs  # by slot, once the loop below has replaced the merges
        # The sets that are empty or have several values. Their ids count on from `value_count`.
        self.merged_sets: Final[list[ValueSet]] = []
        # By set id, built on first use. The row of a single value omits its defining position.
        self._positions: _Rows[Position] | None = None
        self._uses: _Rows[Use] | None = None

        set_id_of_merge = self._assign_set_ids(merge_sets)
        set_ids = self.set_ids
        for slot in range(len(set_ids)):
            ref: i64 = set_ids[slot]
            if ref < 0:
                set_ids[slot] = set_id_of_merge[~ref]
        self._sets_with: Final = self._index_merged_sets()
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

    def _index_merged_sets(self) -> _Rows[int]:
        """Return the ids of the merged sets that contain each value."""
        rows: _Rows[int] = _Rows(self.value_count)
        for set_id, values in enumerate(self.merged_sets, self.value_count):
            for value in values:
                rows.add(value, set_id)
        return rows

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
        return self.set_ids[first : first + instruction._shape.node_count]

    def values_in(self, instruction: Instruction) -> set[int]:
        """Return the ids of the values at any position of `instruction`."""
        found: set[int] = set()
        for set_id in set(self.set_ids_in(instruction)):
            found.update(self.members(set_id))
        return found

    def positions_of(self, value: i64) -> tuple[Position, ...]:
        """Return every position that may hold a value, beginning with the defining one."""
        self._check_fresh()
        rows = self._positions if self._positions is not None else self._index_positions()
        positions: tuple[Position, ...] = (Position(self.definers[value], self.defined_at[value]),)
        if rows.has(value):
            positions += rows.row(value)
        if not self._sets_with.has(value):
            return positions
        found = list(positions)
        for set_id in self._sets_with.row(value):
            for position in rows.row(set_id):
                if self._is_later_position(value, position.instruction, position.index):
                    found.append(position)
        return tuple(found)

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
        rows = self._uses if self._uses is not None else self._index_uses()
        return rows.row(set_id)

    def uses_of(self, value: i64) -> tuple[Use, ...]:
        """Return every use of a value."""
        self._check_fresh()
        rows = self._uses if self._uses is not None else self._index_uses()
        uses = rows.row(value)
        if self._sets_with.has(value):
            found = list(uses)
            for set_id in self._sets_with.row(value):
                found.extend(rows.row(set_id))
            uses = tuple(found)
        if not self.sound and self.definers[value]._shape.is_tuple:
            return tuple([use for use in uses if self._is_seen_by_xla(value, use)])
        return uses

    def _is_seen_by_xla(self, value: i64, use: Use) -> bool:
        """Return whether a use reads a position that XLA lists: see `_is_later_position`."""
        operand = use.instruction._operands[use.operand_number]
        return operand is not self.definers[value] or use.operand_index == self.defined_at[value]

    def _index_positions(self) -> _Rows[Position]:
        rows: _Rows[Position] = _Rows(self.set_count)
        with collector_paused():
            for computation in self.computations:
                instruction = computation._first
                while instruction is not None:
                    if not defines_every_position(instruction):
                        self._add_positions(rows, instruction)
                    instruction = instruction._next
        self._positions = rows
        return rows

    def _add_positions(self, rows: _Rows[Position], instruction: Instruction) -> None:
        slot: i64 = self.first_slots[instruction._id]
        for index in instruction._shape.indices:
            set_id: i64 = self.set_ids[slot]
            if set_id >= self.value_count or self._is_later_position(set_id, instruction, index):
                rows.add(set_id, Position(instruction, index))
            slot += 1

    def _index_uses(self) -> _Rows[Use]:
        rows: _Rows[Use] = _Rows(self.set_count)
        with collector_paused():
            for computation in self.computations:
                user = computation._first
                while user is not None:
                    self._add_uses(rows, user)
                    user = user._next
                if computation.root._opcode.reads is not Reads.ALL:
                    self._add_root_uses(rows, computation.root)
        self._uses = rows
        return rows

    def _add_uses(self, rows: _Rows[Use], user: Instruction) -> None:
        """Record a use at each position of an operand that the opcode of `user` reads."""
        reads = user._opcode.reads
        if reads is Reads.NOTHING:
            return
        for number, operand in enumerate(user._operands):
            slot: i64 = self.first_slots[operand._id]
            if reads is Reads.TOP or not operand._shape.is_tuple:
                rows.add(self.set_ids[slot], Use(user, number, ()))
            else:
                for index in operand._shape.indices:
                    rows.add(self.set_ids[slot], Use(user, number, index))
                    slot += 1

    def _add_root_uses(self, rows: _Rows[Use], root: Instruction) -> None:
        """Record the further uses by a root, such as a `tuple`, that does not read everything.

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
                use = Use(root, number, operand._shape.indices[node])
                if set_id in root_sets:
                    rows.add(set_id, use)
                    continue
                if set_id not in in_root:
                    in_root[set_id] = [each for each in self.members(set_id) if each in values]
                for value in in_root[set_id]:
                    rows.add(value, use)
