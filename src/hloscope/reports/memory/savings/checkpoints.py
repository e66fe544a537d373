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
from hloscope.analysis.target import target_of
from hloscope.buffers.intervals import BufferInterval, total_size
from hloscope.buffers.what_if import Stretch
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.residuals import ForwardPass, Residuals, median_time
from hloscope.reports.memory.savings.run import MOST_TRIED, Run, largest_first
from hloscope.wording import human_bytes

_LEAST_PERCENT = 10
_NEAR_PERCENT = 3

_ON_CPU = (
    " With JAX 0.10 on a CPU, a checkpoint saves only inside a jax.lax.scan: make the loop one,"
    " over weights that are stored stacked."
)


class _Plan(NamedTuple):
    """A checkpoint around each of the `calls`, each of which is a list of its residuals."""

    residuals: Residuals
    calls: list[list[BufferInterval]]
    kept_bytes: int
    fall: int


def checkpoints(run: Run) -> Iterator[Saving]:
    """Predict the saving of the one checkpoint that saves most."""
    peak, forward = run.what_if.usage.peak_bytes, ForwardPass(run)
    least = max(peak * _LEAST_PERCENT // 100, 1)
    if forward.held_bytes < least:
        return
    candidates = [r for r in forward.by_function() if r.size >= least and not r.only_calls]
    on_cpu = target_of(run.analyses).platform in ("cpu", None)
    # A CPU needs a loop to make a scan of. In what is recomputed, a pair is most likely no loop.
    plans = [
        _plan(run, forward, residuals, calls)
        for residuals in candidates[-MOST_TRIED:]
        for calls in residuals.by_call()
        if len(calls) >= (3 if _is_recomputed(run, calls) else 2 if on_cpu else 1)
    ]
    if plans:
        yield _saving(run, _best(plans, peak), on_cpu)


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
    return _Plan(residuals, calls, kept_bytes, run.what_if.fall(change, inputs))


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


def _saving(run: Run, plan: _Plan, on_cpu: bool) -> Saving:
    arrays, function = largest_first(chain.from_iterable(plan.calls)), plan.residuals.function
    name = frameworks.short_name(function.name)
    if function.is_users and name != function.file:
        name += f", in {function.file},"
    holds = f"holds {human_bytes(total_size(arrays))} for the backward pass"
    put = f"Put {run.checkpoint_name(arrays)} around"
    if len(plan.calls) == 1:
        message = f"{name} {holds}. {put} it."
    else:
        despite = ", despite a checkpoint" if _is_recomputed(run, plan.calls) else ""
        where = (
            "" if plan.residuals.runs_once else " each call or, if the loop is within it, around"
        )
        message = f"{name} repeats its work, and {holds}{despite}. {put}{where} the loop's body."
    message += f" That leaves about {human_bytes(plan.kept_bytes)} of inputs."
    message += _ON_CPU if on_cpu else ""
    lines, names = run.lines(arrays), run.names(arrays)
    return saving(SavingKind.REMATERIALIZE, plan.fall, message, lines, names)
