"""What it would save to checkpoint the body of a differentiated `scan`.

The forward loop stacks each array that the backward loop needs, with one row for each trip. With
a checkpoint it stacks only its carry, and each backward trip computes its own rows again.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from operator import itemgetter

from hloscope import frameworks
from hloscope.analysis.copies.updates import Updates
from hloscope.analysis.position import Position
from hloscope.analysis.sources import user_line
from hloscope.analysis.stacks import stack_of
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.what_if import Stretch
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import WHILE, Reads
from hloscope.ir.walks import control_flow_callees
from hloscope.reports.common.totals import grouped
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import at, saving
from hloscope.reports.memory.savings.run import MOST_TRIED, Run, largest_first, total_size
from hloscope.wording import human_bytes


def scan_checkpoints(run: Run) -> Iterator[Saving]:
    """Predict the savings of the loops that hold most for the backward pass."""
    loops = (each for each in run.ranges.sequence if each.opcode is WHILE)
    scans = [_Scan(run, each) for each in loops]
    scans.sort(key=lambda each: -total_size(each.stacked))
    return (_saving(run, each) for each in scans[:MOST_TRIED] if each.stacked)


class _Scan:
    """A loop: what it has `stacked` for the backward pass, and the size of its carry."""

    def __init__(self, run: Run, loop: Instruction) -> None:
        self.loop = loop
        self.trips = run.analyses.run_counts().trip_count(loop) or 0
        self.carry_bytes = 0
        stacked: list[BufferInterval] = []
        body, updates = loop.called_computations[0], run.analyses.get(Updates)
        for index, shape in loop.shape.leaves():
            arrays = run.what_if.holding(Position(loop, index))
            writers = (value.instruction for array in arrays for value in array.values)
            results = run.ranges.dataflow.values_at(body.root, index)
            if shape.dimensions[:1] == (self.trips,) and any(map(updates.writes_part, writers)):
                stacked += arrays
            elif any(value.instruction.parent is body and not value.is_phi for value in results):
                self.carry_bytes += shape.bytes
        self.stacked = largest_first(each for each in stacked if _is_residual(run, each, loop))


def _is_residual(run: Run, array: BufferInterval, loop: Instruction) -> bool:
    """Whether a forward loop fills an array for the backward loop alone."""
    done = run.ranges.time_of(loop) or 0
    later = [step for time, step in _reads(run, array) if time > done]
    if array.kind != "temporary" or all(step.parent is loop.parent for step in later):
        return False
    named = filter(None, (step.metadata.op_name for step in later))
    is_forward = frameworks.is_forward(run.contents(array).scope)
    return is_forward and all(map(frameworks.is_backward, named))


def _saving(run: Run, scan: _Scan) -> Saving:
    stacked, carries = scan.stacked, scan.trips * scan.carry_bytes
    kept = Stretch(carries, min(each.start for each in stacked), max(each.end for each in stacked))
    size = run.what_if.fall({each: [] for each in stacked}, [kept, *_rows(run, scan)])
    lines = list(filter(None, [user_line(scan.loop)]))
    body = _body_name(run, scan.loop, stacked)
    readers = (step.metadata.op_name for _, step in _reads(run, stacked[0]))
    has_checkpoint = any(map(frameworks.is_in_checkpoint, readers))
    message = (
        f"The {scan.trips:,} trips of a scan{at(lines)} stack {human_bytes(total_size(stacked))}"
        f" for the backward pass. Put {run.checkpoint_name(stacked)}"
        f"{' with no policy around its whole' if has_checkpoint else ' around its'} body"
        f"{f', {body}' if body else ''}. That leaves {human_bytes(carries)} of carries."
    )
    sources = [*lines, *run.lines(stacked)]
    return saving(SavingKind.REMATERIALIZE, size, message, sources, run.names(stacked))


def _rows(run: Run, scan: _Scan) -> Iterator[Stretch]:
    """Yield the rows that a backward trip would compute, and hold until it last reads them.

    A step that cuts a row out of a stack holds that much already.
    """
    by_reader = grouped(scan.stacked, lambda each: max(_reads(run, each), key=itemgetter(0)))
    for (time, step), arrays in by_reader.items():
        size = total_size(arrays) // scan.trips - step.shape.bytes
        yield Stretch(max(size, 0), run.ranges.spans[step.parent][0], time)


def _reads(run: Run, array: BufferInterval) -> Iterator[tuple[int, Instruction]]:
    """Yield the steps that read an array's data, and not those that hand it on."""
    for time, step in run.readers(array):
        if step.opcode.reads is Reads.ALL and not control_flow_callees(step):
            yield time, step


def _body_name(run: Run, loop: Instruction, stacked: list[BufferInterval]) -> str:
    """Return the function that a loop calls, if the stacks of its arrays tell."""
    outside = stack_of(loop.source)
    votes: Counter[str] = Counter()
    for each in stacked:
        stack = run.contents(each).stack
        if outside and stack[: len(outside)] == outside and stack[len(outside) :]:
            votes[stack[len(outside)].function] += each.size
    name = max(votes, key=votes.__getitem__, default="")
    is_lambda = bool(name) and name == outside[-1].function
    return "" if is_lambda else frameworks.short_name(name)
