"""What it would save to checkpoint the body of a differentiated `scan`.

The forward loop stacks each array that the backward loop needs, with one row for each trip. With
a checkpoint it stacks only its carry, and each backward trip computes its own rows again. If the
carries are most of it, a scan of scans keeps about twice the square root of their number.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from operator import itemgetter

from hloscope import frameworks
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import SAME_DATA
from hloscope.analysis.sources import user_line
from hloscope.analysis.stacks import stack_of
from hloscope.buffers.intervals import BufferInterval, total_size
from hloscope.buffers.what_if import Stretch
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CALL, DYNAMIC_UPDATE_SLICE, WHILE, Reads
from hloscope.ir.shape import Shape
from hloscope.ir.walks import control_flow_callees, op_name_of
from hloscope.reports.common.phrases import at
from hloscope.reports.common.totals import grouped
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.run import MOST_TRIED, Run, largest_first
from hloscope.wording import human_bytes

_LEAST_TRIPS_TO_NEST = 32
_MOSTLY_PERCENT = 75


def scan_checkpoints(run: Run) -> Iterator[Saving]:
    """Predict the savings of the loops that hold most for the backward pass."""
    is_filled = cache(partial(_is_filled_by_rows, run))  # One array may pass through every loop.
    scans = [_Scan(run, each, is_filled) for each in run.ranges.sequence if each.opcode is WHILE]
    scans.sort(key=lambda each: -total_size(each.stacks))
    return (each.saving() for each in scans[:MOST_TRIED] if each.stacks)


class _Scan:
    """A loop, its carry, and the `stacks` that it fills for the backward pass alone.

    Each stack comes with its versions: itself, and what XLA casts or reorders it to between loops.
    """

    def __init__(
        self, run: Run, loop: Instruction, is_filled: Callable[[BufferInterval], bool]
    ) -> None:
        self._run = run
        self._loop = loop
        self._trips = run.analyses.run_counts().trip_count(loop) or 0
        self._carry: list[Shape] = []
        self.stacks: dict[BufferInterval, list[BufferInterval]] = {}
        body, values_at = loop.called_computations[0], run.ranges.dataflow.values_at
        for index, shape in loop.shape.leaves():
            if values_at(body.root, index) == values_at(body.parameter(0), index):
                continue
            arrays = run.what_if.holding(Position(loop, index))
            if shape.dimensions[:1] != (self._trips,) or not any(map(is_filled, arrays)):
                self._carry.append(shape)
            elif frameworks.is_forward(run.contents(arrays[0]).scope):
                versions = self._versions(arrays[0])
                if self._is_residual(versions):
                    self.stacks[arrays[0]] = versions

    def saving(self) -> Saving:
        """Predict the saving of a checkpoint around the body, or else of a scan of scans."""
        run, trips = self._run, self._trips
        stacks = largest_first(self.stacks)
        held, carry = total_size(stacks), sum(each.bytes for each in self._carry)
        has_checkpoint = self._has_checkpoint(stacks[0])
        # Under a checkpoint, such stacks are the carries, of however many steps a trip unrolls.
        is_tight = has_checkpoint and all(map(self._has_rows_of_carry, stacks))
        left = held if is_tight else trips * carry
        checkpoint, name = run.checkpoint_name(stacks), self._body_name()
        body = f"body, {name}" if name else "body"
        if trips >= _LEAST_TRIPS_TO_NEST and 100 * left >= _MOSTLY_PERCENT * held:
            side = math.isqrt(trips - 1) + 1
            is_tight, left = False, 2 * side * left // trips
            advice = (
                f"Make it a scan of about {side:,} trips over a scan of about {side:,}, with"
                f" {checkpoint} around the outer one's body and around the inner one's {body}."
            )
        elif has_checkpoint:
            advice = f"Put {checkpoint} with no policy around its whole {body}."
        else:
            advice = f"Put {checkpoint} around its {body}."
        lines = list(filter(None, [user_line(self._loop)]))
        message = (
            f"The {trips:,} trips of a scan{at(lines)} stack {human_bytes(held)} for the backward"
            f" pass. {advice} That leaves {human_bytes(left)} of carries."
        )
        size = 0 if is_tight else self._fall(left)
        sources = chain(lines, run.lines(stacks))
        return saving(SavingKind.REMATERIALIZE, size, message, sources, run.names(stacks))

    def _fall(self, carries_bytes: int) -> int:
        """Replace the stacks by carries, and by the rows that one backward trip computes.

        A step that cuts a row out of a stack holds that much already.
        """
        arrays = list(chain.from_iterable(self.stacks.values()))
        added = [Stretch(carries_bytes, min(a.start for a in arrays), max(a.end for a in arrays))]
        by_reader = grouped(self.stacks, lambda each: max(self._reads(each), key=itemgetter(0)))
        for (time, step), stacks in by_reader.items():
            rows = total_size(self.stacks[each][-1] for each in stacks) // self._trips
            start = self._run.ranges.spans[step.parent][0]
            added.append(Stretch(max(rows - step.shape.bytes, 0), start, time))
        return self._run.what_if.fall({each: [] for each in arrays}, added)

    def _versions(self, stack: BufferInterval) -> list[BufferInterval]:
        run, count = self._run, stack.values[0].shape.element_count
        steps = (step for _, step in run.readers(stack) if step.parent is self._loop.parent)
        whole = (step for step in steps if step.shape.element_count == count)
        moves = (step for step in whole if run.only_moves(step, SAME_DATA))
        copies = (each for step in moves for each in run.what_if.holding(Position(step)))
        return list(dict.fromkeys([stack, *copies]))

    def _is_residual(self, versions: list[BufferInterval]) -> bool:
        """Whether only a backward loop reads a stack once the forward pass has filled it."""
        run = self._run
        done = run.ranges.time_of(self._loop) or 0
        later = [step for each in versions for time, step in run.readers(each) if time > done]
        users = [step for step in later if _reads_data(step)]
        between = [step for step in users if step.parent is self._loop.parent]
        if between == users or not all(run.only_moves(step, SAME_DATA) for step in between):
            return False
        names = [op_name_of(step) for step in later if step.opcode is not CALL]
        passes = set(map(frameworks.is_backward, filter(frameworks.is_differentiated, names)))
        is_temporary = all(each.kind == "temporary" for each in versions)
        return passes == {True} and is_temporary

    def _reads(self, stack: BufferInterval) -> Iterator[tuple[int, Instruction]]:
        reads = chain.from_iterable(map(self._run.readers, self.stacks[stack]))
        return ((time, step) for time, step in reads if _reads_data(step))

    def _has_checkpoint(self, stack: BufferInterval) -> bool:
        _, step = max(self._reads(stack), key=itemgetter(0))
        names = (op_name_of(each) for each in step.parent.instructions)
        return any(map(frameworks.is_in_checkpoint, names))

    def _has_rows_of_carry(self, stack: BufferInterval) -> bool:
        sizes = stack.values[0].shape.dimensions
        return any(each.rank and sizes[-each.rank :] == each.dimensions for each in self._carry)

    def _body_name(self) -> str:
        """Return the function that the loop calls, if the Python stacks of its arrays tell."""
        outside = stack_of(self._loop.source)
        votes: Counter[str] = Counter()
        for each in self.stacks:
            calls = self._run.contents(each).stack
            if outside and calls[: len(outside)] == outside and calls[len(outside) :]:
                votes[calls[len(outside)].function] += each.size
        name = max(votes, key=votes.__getitem__, default="")
        is_lambda = bool(name) and name == outside[-1].function
        return "" if is_lambda else frameworks.short_name(name)


def _is_filled_by_rows(run: Run, array: BufferInterval) -> bool:
    return any(DYNAMIC_UPDATE_SLICE in run.opcodes(each.instruction) for each in array.values)


def _reads_data(step: Instruction) -> bool:
    """Whether a step reads its operands' data, and does not just hand them on."""
    return step.opcode.reads is Reads.ALL and not control_flow_callees(step)
