"""From when to when each value needs its memory: XLA's `HloLiveRange`, for a whole module.

>>> module = hloscope.loads('''
... HloModule example, is_scheduled=true
... ENTRY main {
...   a = f32[8] iota(), iota_dimension=0
...   b = f32[8] negate(a)
...   c = f32[8] sine(b)
...   ROOT d = f32[8] add(a, c)
... }''')
>>> ranges = hloscope.LiveRanges(module)
>>> {str(value): ranges.range_of(value) for value in ranges.dataflow.values}
{'a{}': (0, 3), 'b{}': (1, 2), 'c{}': (2, 3), 'd{}': (3, 4)}
>>> ranges.live_at(1)
(<Value %a{}>, <Value %b{}>)

A range starts where the value is defined, and ends at the last instruction that holds or uses it.
One backward pass over the flattened schedule finds that last time for each value set, so the cost
is linear in the positions and operands, and no value's positions or uses are ever listed.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from hloscope.analysis.base import Analysis, Rules
from hloscope.analysis.values.aliasing import Aliasing, donations, require_ssa_dataflow
from hloscope.analysis.values.dataflow import Dataflow, Value
from hloscope.analysis.values.flattened_schedule import NO_TIME, FlattenedSchedule
from hloscope.analysis.values.slots import defines_every_position
from hloscope.analysis.values.value_table import ValueTable
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CALL, PARAMETER, WHILE, Reads


@final
class LiveRanges(Analysis):
    """The live range of each SSA value of a scheduled module: XLA's `HloLiveRange`.

    A time is an index into `sequence`, and a range includes both of its ends. The ranges in one
    buffer are trimmed so that each ends no later than the next starts. Pass `aliasing` to build
    on one that you have.

    Attributes:
        aliasing: The buffers within which the ranges are trimmed.
        dataflow: The SSA dataflow whose values have the ranges.
        rules: Whether the rules are the sound ones or XLA's.
    """

    def __init__(
        self, module: Module, *, rules: Rules = "sound", aliasing: Aliasing | None = None
    ) -> None:
        super().__init__(module)
        require_schedule(module)
        with collector_paused():
            if aliasing is None:
                aliasing = Aliasing(module, rules=rules)
            require_ssa_dataflow(aliasing.dataflow, module, rules)
            self.aliasing: Final[Aliasing] = aliasing
            self.dataflow: Final[Dataflow] = aliasing.dataflow
            self.rules: Final[Rules] = rules
            table = aliasing.dataflow._table
            self._schedule: Final = FlattenedSchedule(module, table.sound)
            self._sequence: Final = tuple(self._schedule.sequence)
            untrimmed = _UntrimmedRanges(table, self._schedule)
            # By `Value.id`. A value that starts at `NO_TIME` has no range.
            self._starts: Final = untrimmed.starts
            self._ends: Final = untrimmed.ends
            # The ids of the values by level and bucket, as `_fill_buckets` describes.
            self._buckets: dict[tuple[int, int], list[int]] | None = None
            for buffer in aliasing._shared_buffers:
                self._trim(buffer.values)

    def _trim(self, values: tuple[Value, ...]) -> None:
        """Remove the overlaps among the values of one buffer: XLA's `NormalizeAliasedBuffers`.

        Each value ends when the next starts, at the latest, and the next takes over the rest of
        its range.
        """
        starts = self._starts
        ends = self._ends
        ordered = [(starts[v.id], ends[v.id], v.id) for v in values if starts[v.id] != NO_TIME]
        ordered.sort()
        for place in range(1, len(ordered)):
            earlier = ordered[place - 1][2]
            later = ordered[place][2]
            ends[later] = max(ends[earlier], ends[later])
            ends[earlier] = min(ends[earlier], starts[later])

    @property
    def sequence(self) -> tuple[Instruction, ...]:
        """The flattened schedule, with each control-flow callee just before its first caller.

        Its length is the time at which the program has ended.
        """
        self._check_fresh()
        return self._sequence

    @property
    def spans(self) -> Mapping[Computation, tuple[int, int]]:
        """The first time of each computation in `sequence`, and one past its last."""
        self._check_fresh()
        return MappingProxyType(self._schedule.spans)

    def time_of(self, inst: Instruction) -> int | None:
        """Return the index of an instruction in `sequence`.

        It is `None` in a computation that is embedded, or that the entry does not reach.
        """
        time = self._schedule.times[self._instruction_id(inst)]
        return None if time == NO_TIME else time

    def range_of(self, value: Value) -> tuple[int, int] | None:
        """Return the first and last time of a value, or `None` if its definition has no time."""
        number = self.dataflow._id_of(value)
        start = self._starts[number]
        return None if start == NO_TIME else (start, self._ends[number])

    def live_at(self, time: int) -> tuple[Value, ...]:
        """Return the values whose ranges include `time`, by rising id.

        The first call indexes all ranges. Later ones cost about the length of the answer.
        """
        values = self.dataflow.values
        buckets = self._buckets if self._buckets is not None else self._fill_buckets()
        found: list[int] = []
        for level in range(len(self._sequence).bit_length() + 1):
            for bucket in ((time >> level) - 1, time >> level):
                numbers = buckets.get((level, bucket), [])
                found.extend([n for n in numbers if self._starts[n] <= time <= self._ends[n]])
        return tuple([values[number] for number in sorted(found)])

    def _fill_buckets(self) -> dict[tuple[int, int], list[int]]:
        """Index the ranges for `live_at`.

        A range shorter than `2**level` goes into the bucket `start >> level` of the lowest such
        level. So at each level, only two buckets can hold a range that includes a given time.
        """
        buckets: dict[tuple[int, int], list[int]] = {}
        for number in range(len(self._starts)):
            start: int = self._starts[number]
            if start != NO_TIME:
                level = int(self._ends[number] - start).bit_length()
                buckets.setdefault((level, start >> level), []).append(number)
        self._buckets = buckets
        return buckets


def start_time(ranges: LiveRanges, value: Value) -> int:
    """Return the first time of a value of `ranges.dataflow`, or `NO_TIME` if it has no range.

    Unlike `range_of`, it checks nothing and builds no pair, so it suits loops over all values.
    """
    return ranges._starts[value.id]


def end_time(ranges: LiveRanges, value: Value) -> int:
    """Return the last time of a value of `ranges.dataflow`. It is meaningless without a range."""
    return ranges._ends[value.id]


def require_schedule(module: Module) -> None:
    """Raise unless the order of the module's instructions is a schedule."""
    if not module._is_scheduled:
        raise HloError(
            f"{module._name} has no schedule, so its values have no live ranges. "
            "Give it one with hloscope.passes.schedule()."
        )


def _is_simple(instruction: Instruction) -> bool:
    """Return whether an instruction defines one array, and reads all of its operands."""
    if instruction._shape.is_tuple or instruction._opcode.reads is not Reads.ALL:
        return False
    return defines_every_position(instruction)


@final
class _UntrimmedRanges:
    """The start and end of each value, by its id, before overlaps within buffers are removed.

    `ends` has an entry for every value set. After the sweep, those of the merged sets are passed
    on to their members. Native vectors take a third less time here than lists of ints do.
    """

    def __init__(self, table: ValueTable, schedule: FlattenedSchedule) -> None:
        self._table: Final = table
        self._schedule: Final = schedule
        self.starts: Final = vec[i64]([NO_TIME] * table.value_count)
        self.ends: Final = vec[i64]([NO_TIME] * table.set_count)
        self._sweep()
        for offset, members in enumerate(table.merged_sets):
            for value in members:
                self._extend(value, self.ends[table.value_count + offset])
        self._extend_arguments()

    def _sweep(self) -> None:
        """Visit the schedule backwards, so that most ends are written only once."""
        schedule = self._schedule
        current: Computation | None = None
        root: Instruction | None = None
        start: i64 = 0
        end: i64 = 0
        done_time: i64 = NO_TIME
        time: i64 = len(schedule.sequence)
        for instruction in reversed(schedule.sequence):
            time -= 1
            if instruction._parent is not current:
                current = instruction.parent
                root = current.root
                start = schedule.spans[current][0]
                end = schedule.spans[current][1]
                done_time = schedule.async_done_time(current)
            if done_time == NO_TIME and instruction is not root and _is_simple(instruction):
                self._add_simple(instruction, time)
                continue
            defined = start if instruction._opcode is PARAMETER else time
            seen = end if instruction is root else time
            self._add_positions(instruction, defined, seen, done_time)
            self._add_uses(instruction, time)

    def _add_simple(self, instruction: Instruction, time: i64) -> None:
        """Do the work of `_add_positions` and `_add_uses` for an instruction that `_is_simple`."""
        table = self._table
        value = table.set_ids[table.first_slots[instruction._id]]
        self.starts[value] = time
        self._extend(value, time)
        self._add_uses(instruction, time)

    def _add_positions(
        self, instruction: Instruction, defined: i64, seen: i64, done_time: i64
    ) -> None:
        """Keep the values in `instruction` live until `seen`, and start those that it defines."""
        table = self._table
        first: i64 = table.first_slots[instruction._id]
        for slot in range(first, first + instruction._shape.node_count):
            set_id: i64 = table.set_ids[slot]
            self._extend(set_id, seen)
            if set_id < table.value_count:
                self._begin(set_id, instruction, defined, done_time)
            elif instruction._opcode is PARAMETER:
                # If its computation is called in both contexts, it defines one value of the set.
                for value in table.members(set_id):
                    self._begin(value, instruction, defined, done_time)

    def _begin(self, value: i64, instruction: Instruction, defined: i64, done_time: i64) -> None:
        """Start a value if `instruction` defines it. In async work, it lasts until the done."""
        if self._table.definers[value] is instruction:
            self.starts[value] = defined
            if done_time != NO_TIME:
                self._extend(value, done_time)

    def _add_uses(self, user: Instruction, time: i64) -> None:
        """Keep the values that `user` reads live until it has read them."""
        reads = user._opcode.reads
        if reads is Reads.NOTHING:
            return
        if user._callees:
            time = self._time_of_use(user, time)
        table = self._table
        for operand in user._operands:
            first: i64 = table.first_slots[operand._id]
            count: i64 = 1 if reads is Reads.TOP else operand._shape.node_count
            for slot in range(first, first + count):
                self._extend(table.set_ids[slot], time)

    def _time_of_use(self, site: Instruction, time: i64) -> i64:
        """Return the time until which a call site needs its operands, or `NO_TIME`.

        A `call` or `while` needs them only until its callee has taken them over. That is true
        only of the site before which the callee was placed, but XLA assumes it of every `call`.
        """
        opcode = site._opcode
        if opcode is not CALL and opcode is not WHILE:
            return time
        callee = site._callees[0]
        is_first_site = self._schedule.first_sites[callee] is site
        if opcode is CALL:
            return NO_TIME if is_first_site or not self._table.sound else time
        return self._schedule.parameter_times[callee] if is_first_site else time

    def _extend(self, set_id: i64, time: i64) -> None:
        if self.ends[set_id] < time:
            self.ends[set_id] = time

    def _extend_arguments(self) -> None:
        """Keep each argument that is not donated live to the end, since the caller owns it."""
        table = self._table
        donated = [argument for _, argument in donations(table.module)]
        donated_sets = {table.set_id_at(each.instruction, each.index) for each in donated}
        for parameter in table.module.entry._parameters:
            for set_id in table.set_ids_in(parameter):
                if set_id not in donated_sets:
                    for value in table.members(set_id):
                        self._extend(value, len(self._schedule.sequence))
