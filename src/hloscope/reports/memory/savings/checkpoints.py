"""What it would save to checkpoint a function that is not the body of a `scan`.

Each function on the Python stacks of the residuals is a candidate. With a checkpoint, each of its
calls keeps only its input, and the rest of its residuals are live once in each pass.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from hloscope import frameworks
from hloscope.buffers.intervals import BufferInterval, total_size
from hloscope.buffers.what_if import Stretch
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.residuals import ForwardPass, Function, Residuals, median_time
from hloscope.reports.memory.savings.run import MOST_TRIED, Run, largest_first
from hloscope.wording import human_bytes

_LEAST_PERCENT = 10
_NEAR_PERCENT = 3


class _Plan(NamedTuple):
    """A checkpoint around each of the `calls`, each of which is a list of its residuals.

    If the loop may lie deeper than the function, `below` has the functions under it.
    """

    residuals: Residuals
    calls: list[list[BufferInterval]]
    kept_bytes: int
    fall: int
    below: set[Function]


def checkpoints(run: Run) -> Iterator[Saving]:
    """Predict the saving of the one checkpoint that saves most."""
    peak, forward = run.what_if.usage.peak_bytes, ForwardPass(run)
    least = max(peak * _LEAST_PERCENT // 100, 1)
    if forward.held_bytes < least:
        return
    candidates = [r for r in forward.by_function() if r.size >= least and not r.only_calls]
    # A CPU needs a loop to make a scan of. In what is recomputed, a pair is most likely no loop.
    plans = [
        _plan(run, forward, residuals, calls)
        for residuals in candidates[-MOST_TRIED:]
        for calls in residuals.by_call()
        if len(calls) >= (3 if _is_recomputed(run, calls) else 2 if run.may_be_on_cpu else 1)
    ]
    plans = [each for each in plans if not _has_better_name(each, plans)]
    if plans:
        yield _saving(run, _best(plans, peak))


def _plan(
    run: Run, forward: ForwardPass, residuals: Residuals, calls: list[list[BufferInterval]]
) -> _Plan:
    change: dict[BufferInterval, list[Stretch]] = {}
    inputs: list[Stretch] = []
    last_made = forward.turn
    for arrays in calls:
        first = median_time(arrays, attrgetter("start"))
        again = max(median_time(arrays, attrgetter("end")), first + 1)
        for each in arrays:
            made = Stretch(each.size, min(each.start, first), first)
            change[each] = [made, Stretch(each.size, again, max(each.end, again))]
        # A call's input is the least that is unread at any step since the call before it.
        starts = [each.start for each in arrays]
        unread = forward.unread_bytes[min(last_made, *starts) : max(starts) + 1]
        inputs.append(Stretch(min(*unread, max(a.size for a in arrays)), first + 1, again - 1))
        last_made = max(starts)
    kept_bytes = sum(each.size for each in inputs)
    below = residuals.loop_below(calls) if len(calls) > 1 else set()
    return _Plan(residuals, calls, kept_bytes, run.what_if.fall(change, inputs), below)


def _has_better_name(plan: _Plan, plans: list[_Plan]) -> bool:
    """Whether a plan's function only leads to another, which has much of the same saving."""
    deeper = (each for each in plans if each.residuals.depth > plan.residuals.depth)
    return any(
        each.residuals.function in plan.below and 2 * each.fall >= plan.fall for each in deeper
    )


def _best(plans: list[_Plan], peak: int) -> _Plan:
    """Of those that save about the most, return the user's innermost, which recomputes least."""
    enough = max(each.fall for each in plans) - peak * _NEAR_PERCENT // 100
    near = [each for each in reversed(plans) if each.fall >= enough]
    chosen = max(near, key=lambda each: each.residuals.function.is_users).residuals
    return max((each for each in near if each.residuals is chosen), key=attrgetter("fall"))


def _is_recomputed(run: Run, calls: list[list[BufferInterval]]) -> bool:
    """Whether most of some residuals are what a checkpoint computes again."""
    arrays = list(chain.from_iterable(calls))
    again = (each for each in arrays if frameworks.is_recomputed(run.contents(each).scope))
    return 2 * total_size(again) > total_size(arrays)


def _has_checkpoint(run: Run, arrays: list[BufferInterval]) -> bool:
    """Whether most of some residuals are a checkpoint's, even if XLA does not recompute them."""
    inside = (each for each in arrays if frameworks.is_in_checkpoint(run.last_op_name(each)))
    return 2 * total_size(inside) > total_size(arrays) or _is_recomputed(run, [arrays])


def _on_loop(plan: _Plan, name: str, holds: str, checkpoint: str, needs_scan: bool) -> str:
    """Say what repeats, and then what to do: first the scan, where nothing is saved without it."""
    found = f"{name} repeats its work, and {holds}."
    if plan.below:
        found = (
            f"Something that {name} calls repeats its work, and {holds}."
            " The module does not show which function has the loop."
        )
    may_be_body = not plan.below and not plan.residuals.runs_once
    if needs_scan:
        loop = "the loop that calls it, or the one within it," if may_be_body else "the loop"
        return (
            f"{found} With JAX 0.10 on a CPU, a checkpoint alone saves little: make {loop} a"
            f" jax.lax.scan over weights that are stored stacked, with {checkpoint} around its"
            " body."
        )
    where = "each call or, if the loop is within it, around " if may_be_body else ""
    return f"{found} Put {checkpoint} around {where}the loop's body, and not the whole loop."


def _saving(run: Run, plan: _Plan) -> Saving:
    arrays, function = largest_first(chain.from_iterable(plan.calls)), plan.residuals.function
    name = frameworks.short_name(function.name)
    if function.is_users and name != function.file:
        name += f", in {function.file},"
    holds = f"holds {human_bytes(total_size(arrays))} for the backward pass"
    checkpoint = run.checkpoint_name(arrays)
    if len(plan.calls) == 1:
        message = f"{name} {holds}. Put {checkpoint} around it."
    else:
        has_one = _has_checkpoint(run, arrays)
        holds += ", despite a checkpoint" if has_one else ""
        checkpoint = "the checkpoint" if has_one else checkpoint
        message = _on_loop(plan, name, holds, checkpoint, run.may_be_on_cpu)
    message += f" That leaves about {human_bytes(plan.kept_bytes)} of inputs."
    lines, names = run.lines(arrays), run.names(arrays)
    return saving(SavingKind.REMATERIALIZE, plan.fall, message, lines, names)
