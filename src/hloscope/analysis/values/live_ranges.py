"""From when to when each value needs its memory: XLA's `HloLiveRange`, for a whole module.

One pass over the flattened schedule finds the last time at which each holding is
seen. It needs neither the positions nor the uses of single values.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Final, cast, final

from mypy_extensions import i64

from hloscope.analysis.base import Analysis, Rules
from hloscope.analysis.values.aliasing import Aliasing, donations, require_ssa_dataflow
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.flattened_schedule import FlattenedSchedule
from hloscope.analysis.values.slots import defines_every_position
from hloscope.analysis.values.value_table import ValueTable
from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import PARAMETER, Flow, Reads


@final
class LiveRanges(Analysis):
    """The live range of each SSA value of a scheduled module.

    Times index `sequence`, and a range includes both of its ends. Ranges in one
    buffer are trimmed so that each ends no later than the next starts. Pass
    `aliasing` to build on one that you have.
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
            self.aliasing: Final = aliasing
            self.dataflow: Final = aliasing.dataflow
            self.rules: Final[Rules] = rules
            table = aliasing.dataflow._table
            self._schedule: Final = FlattenedSchedule(module, table.sound)
            self._sequence: Final = tuple(self._schedule.sequence)
            bounds = _Bounds(table, self._schedule)
            # By `Value.id`. A start of -1 means that the value has no range.
            self._starts: Final = bounds.starts
            self._ends: Final = bounds.ends
            self._buckets: dict[tuple[int, int], list[int]] | None = None
            for buffer in aliasing._shared_buffers:
                self._trim(buffer.values)

    def _trim(self, values: tuple[Value, ...]) -> None:
        """Hand a buffer from value to value, the last keeping it as long as any needs it."""
        starts = self._starts
        ends = self._ends
        turns = sorted([(starts[v.id], ends[v.id], v.id) for v in values if starts[v.id] >= 0])
        for turn in range(1, len(turns)):
            earlier = turns[turn - 1][2]
            later = turns[turn][2]
            ends[later] = max(ends[earlier], ends[later])
            ends[earlier] = min(ends[earlier], starts[later])

    @property
    def sequence(self) -> tuple[Instruction, ...]:
        """The flattened schedule. Its length is the time at which the program has ended."""
        self._check_fresh()
        return self._sequence

    @property
    def spans(self) -> Mapping[Computation, tuple[int, int]]:
        """For each computation in `sequence`, its first time and one past its last."""
        self._check_fresh()
        return MappingProxyType(self._schedule.spans)

    def time_of(self, inst: Instruction) -> int | None:
        """Where an instruction stands in `sequence`; `None` if it is embedded or never runs."""
        time = self._schedule.times[self._instruction_id(inst)]
        return time if time >= 0 else None

    def range_of(self, value: Value) -> tuple[int, int] | None:
        """The first and last time of a value; `None` if it is embedded or never made."""
        number = self.dataflow._id_of(value)
        start = self._starts[number]
        return (start, self._ends[number]) if start >= 0 else None

    def live_at(self, time: int) -> tuple[Value, ...]:
        """The values whose ranges include `time`. Costs about the length of the answer."""
        values = self.dataflow.values
        buckets = self._buckets if self._buckets is not None else self._fill_buckets()
        found: list[int] = []
        for level in range(len(self._sequence).bit_length() + 1):
            for bucket in ((time >> level) - 1, time >> level):
                numbers = buckets.get((level, bucket), [])
                found.extend([n for n in numbers if self._starts[n] <= time <= self._ends[n]])
        return tuple([values[number] for number in sorted(found)])

    def _fill_buckets(self) -> dict[tuple[int, int], list[int]]:
        """File each range by its length and start, both rounded to a power of two."""
        buckets: dict[tuple[int, int], list[int]] = {}
        for number, start in enumerate(self._starts):
            if start >= 0:
                level = (self._ends[number] - start).bit_length()
                buckets.setdefault((level, start >> level), []).append(number)
        self._buckets = buckets
        return buckets


def start_time(ranges: LiveRanges, value: Value) -> int:
    """Return the first time of a value of `ranges.dataflow` that is known to have a range."""
    return ranges._starts[value.id]


def end_time(ranges: LiveRanges, value: Value) -> int:
    """Return the last time of a value of `ranges.dataflow` that is known to have a range."""
    return ranges._ends[value.id]


def require_schedule(module: Module) -> None:
    """Refuse a module whose order of instructions is not a schedule."""
    if not module._is_scheduled:
        raise HloError(
            f"{module._name} has no schedule, so its values have no live ranges. "
            "Give it one with hloscope.passes.schedule()."
        )


def _is_simple(instruction: Instruction) -> bool:
    """Whether an instruction makes one new array, and reads its operands at its own time."""
    if instruction._shape.is_tuple or instruction._opcode.reads is not Reads.ALL:
        return False
    return defines_every_position(instruction)


@final
class _Bounds:
    """The ranges before trimming. While it works, `ends` has a row for each holding."""

    def __init__(self, table: ValueTable, schedule: FlattenedSchedule) -> None:
        self._table: Final = table
        self._schedule: Final = schedule
        self.starts: Final[list[int]] = [-1] * table.value_count
        self.ends: Final[list[int]] = [-1] * table.set_count
        self._sweep()
        for offset, members in enumerate(table.merged_sets):
            for value in members:
                self._extend(value, self.ends[table.value_count + offset])
        del self.ends[table.value_count :]
        self._keep_arguments()

    def _sweep(self) -> None:
        """Go through the schedule backwards, so that most ends are written only once."""
        schedule = self._schedule
        current: Computation | None = None
        root: Instruction | None = None
        start: i64 = 0
        end: i64 = 0
        busy_until: i64 = -1
        time: i64 = len(schedule.sequence)
        for instruction in reversed(schedule.sequence):
            time -= 1
            if instruction._parent is not current:
                current = instruction.parent
                root = current.root
                start = schedule.spans[current][0]
                end = schedule.spans[current][1]
                busy_until = schedule.busy_until(current)
            if busy_until < 0 and instruction is not root and _is_simple(instruction):
                self._add_simple(instruction, time)
                continue
            born = start if instruction._opcode is PARAMETER else time
            self._add_positions(instruction, born, end if instruction is root else time, busy_until)
            self._add_uses(instruction, time)

    def _add_simple(self, instruction: Instruction, time: i64) -> None:
        """What the general steps do for most instructions, with one int object for all writes."""
        now: object = time
        ends = cast("list[object]", self.ends)
        first_slots = self._table.first_slots
        holdings = self._table.set_ids
        value: i64 = holdings[first_slots[instruction._id]]
        cast("list[object]", self.starts)[value] = now
        if self.ends[value] < time:
            ends[value] = now
        for operand in instruction._operands:
            if operand._shape.is_tuple:
                self._add_uses(instruction, time)
                return
            holding: i64 = holdings[first_slots[operand._id]]
            if self.ends[holding] < time:
                ends[holding] = now

    def _add_positions(self, instruction: Instruction, born: i64, seen: i64, busy: i64) -> None:
        table = self._table
        first: i64 = table.first_slots[instruction._id]
        for slot in range(first, first + instruction._shape.node_count):
            holding: i64 = table.set_ids[slot]
            self._extend(holding, seen)
            if holding < table.value_count:
                self._begin(holding, instruction, born, busy)
            elif instruction._opcode is PARAMETER:  # in both contexts, it adds a value of its own
                for value in table.members(holding):
                    self._begin(value, instruction, born, busy)

    def _begin(self, value: i64, instruction: Instruction, born: i64, busy: i64) -> None:
        if self._table.definers[value] is instruction:
            self.starts[value] = born
            if busy >= 0:
                self._extend(value, busy)

    def _add_uses(self, user: Instruction, time: i64) -> None:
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
        """A call or loop lets go of its operands once its callee has them.

        That holds only if the callee was laid out for this site, which XLA does not ask of a call.
        """
        flow = site._opcode.flow
        if flow is not Flow.CALL and flow is not Flow.WHILE:
            return time
        callee = site._callees[0]
        is_own = self._schedule.first_sites[callee] is site
        if flow is Flow.CALL:
            return -1 if is_own or not self._table.sound else time
        return self._schedule.arrivals[callee] if is_own else time

    def _extend(self, holding: i64, time: i64) -> None:
        if self.ends[holding] < time:
            self.ends[holding] = time

    def _keep_arguments(self) -> None:
        """An argument that is not donated belongs to the caller, and so outlives the program."""
        table = self._table
        donated = [argument for _, argument in donations(table.module)]
        given_up = {table.set_id_at(position.instruction, position.index) for position in donated}
        for parameter in table.module.entry._parameters:
            for holding in table.set_ids_in(parameter):
                if holding not in given_up:
                    for value in table.members(holding):
                        self._extend(value, len(self._schedule.sequence))
