"""Finds the *residuals*: the arrays that are held from the forward pass into the backward one.

HLO does not tell one call of a function from the next, so calls are told by what repeats: a
function that makes the same array from the same line eight times has run eight times.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cache, cached_property
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import NamedTuple

from hloscope import frameworks
from hloscope.analysis.stacks import Stack, stack_of
from hloscope.buffers.intervals import BufferInterval, bytes_over_time, total_size
from hloscope.ir.source import Frame
from hloscope.ir.walks import op_name_of
from hloscope.reports.memory.savings.run import Run, is_carried

_SMALLEST_SHARE = 20_000  # An array of less than the peak over this is not worth attributing.
_NEARLY_ALL_PERCENT = 90
_AT_ONCE_PERCENT = 40
_IN_TURN_PERCENT = 75
_LARGE_PART_PERCENT = 10
_ONE_SITE_PERCENT = 75


class Function(NamedTuple):
    """A function on a Python stack."""

    file: str
    name: str
    is_users: bool

    @property
    def can_be_wrapped(self) -> bool:
        """Whether the user can put a checkpoint around it: it is theirs, or a library's layer."""
        return self.is_users or frameworks.is_layer_call(self.name)


def _function(call: Frame) -> Function:
    return Function(call.file, call.function, is_users=call.line > 0)


class Residuals:
    """What a checkpoint around one function would free. `depth` is its place on the stack."""

    def __init__(self, function: Function, depth: int) -> None:
        self.function = function
        self.depth = depth
        self.size = 0
        self._by_site: dict[tuple[Stack, Hashable], list[BufferInterval]] = {}
        self._left_to_callees: Counter[int] = Counter()  # by the line of the call

    def add(self, array: BufferInterval, stack: Stack, operation: Hashable) -> None:
        """Add the next array in time, which `operation` makes under `stack` from here on."""
        self.size += array.size
        self._by_site.setdefault((stack, operation), []).append(array)
        if any(each.is_users and each != self.function for each in map(_function, stack)):
            self._left_to_callees[stack[0].line] += array.size

    @property
    def only_calls(self) -> bool:
        """Whether one line leaves nearly all to the user's other code, as in a training step."""
        most = max(self._left_to_callees.values(), default=0)
        return 100 * most >= _NEARLY_ALL_PERCENT * self.size

    @property
    def runs_once(self) -> bool:
        """Whether some line of the function repeats nothing, so that any loop is within it."""
        counts: Counter[int] = Counter()
        for (stack, _), arrays in self._by_site.items():
            counts[stack[0].line] = max(counts[stack[0].line], len(arrays))
        return 1 in counts.values()

    def by_call(self) -> Iterator[list[list[BufferInterval]]]:
        """Yield ways to share the arrays out among the calls, or the trips of a loop within.

        A line that makes two arrays doubles its count, and fusion lowers some counts. So the ways
        go by the least count that is a loop's at all, and by the least that holds much memory.
        """
        sizes: Counter[int] = Counter()
        for arrays in self._by_site.values():
            sizes[len(arrays)] += total_size(arrays)
        looped = Counter({count: size for count, size in sizes.items() if count > 2})
        usual = looped if 2 * looped.total() > sizes.total() else sizes
        heavy = min(count for count, size in usual.items() if 4 * size >= max(usual.values()))
        # A pair of arrays from one site, with little else, is no evidence of a loop.
        is_one_site = (
            100 * max(map(total_size, self._by_site.values())) >= _ONE_SITE_PERCENT * self.size
        )
        for count in dict.fromkeys([min(usual), heavy]):
            calls: list[list[BufferInterval]] = [[] for _ in range(count)]
            for arrays in self._by_site.values():
                for number, array in enumerate(arrays if 2 * len(arrays) > count else ()):
                    calls[number * count // len(arrays)].append(array)
            if _take_turns(calls) and not (count == 2 and is_one_site):
                yield calls

    def loop_below(self, calls: list[list[BufferInterval]]) -> set[Function]:
        """Return the functions under one of its calls, if only that call's arrays take turns.

        Nothing then shows that this function has the loop, or is in it. If anything else of its
        takes turns too, the loop is no deeper than the function, and the set is empty.
        """
        stacks = {a: stack for (stack, _), arrays in self._by_site.items() for a in arrays}
        sizes: Counter[Stack] = Counter()
        in_turn: Counter[Stack] = Counter()
        for array, is_in_turn in _turns(calls):
            sizes[_call(stacks[array])] += array.size
            in_turn[_call(stacks[array])] += array.size * is_in_turn
        # What is outside the loop is partly in turn by chance, and the more so the smaller it is.
        large = sizes.total() * _LARGE_PART_PERCENT // 100
        looped = [
            call
            for call, size in sizes.items()
            if 100 * in_turn[call] >= (50 if size >= large else _IN_TURN_PERCENT) * size
        ]
        under = (stack[1:] for stack, _ in self._by_site if [_call(stack)] == looped)
        return {_function(call) for stack in under for call in stack}


def _call(stack: Stack) -> Stack:
    """Return the first line of a stack, and the function that it calls, if any."""
    return (stack[0], *(callee._replace(line=0) for callee in stack[1:2]))


def _take_turns(calls: list[list[BufferInterval]]) -> bool:
    """Whether each supposed call makes its arrays between those of its neighbours.

    A loop makes A, B, A, B. Code that merely makes two of each makes A, A, B, B.
    """
    if any(later - earlier <= 1 for earlier, later in pairwise(_bounds(calls))):
        return False  # A call of one step has nothing to free.
    in_turn = (array for array, is_in_turn in _turns(calls) if is_in_turn)
    return 100 * total_size(in_turn) >= _IN_TURN_PERCENT * sum(map(total_size, calls))


def _turns(calls: list[list[BufferInterval]]) -> Iterator[tuple[BufferInterval, bool]]:
    """Yield each array, and whether it is made between the calls next to its own."""
    bounds = _bounds(calls)
    for number, call in enumerate(calls):
        yield from ((a, bounds[number] < a.start < bounds[number + 2]) for a in call)


def _bounds(calls: list[list[BufferInterval]]) -> list[float]:
    return [-math.inf, *(median_time(call, attrgetter("start")) for call in calls), math.inf]


def median_time(arrays: list[BufferInterval], time_of: Callable[[BufferInterval], int]) -> int:
    """Return the median time by bytes. A scheduler moves single arrays far from the others."""
    ordered = sorted(arrays, key=time_of)
    sums = list(accumulate(each.size for each in ordered))
    return time_of(ordered[bisect_left(sums, sums[-1] / 2)])


class ForwardPass:
    """The forward pass of a run, apart from loop state.

    Its `turn` is the step at which it holds most, which is where the backward pass starts.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        least = run.what_if.usage.peak_bytes // _SMALLEST_SHARE
        self._arrays = [a for a in run.what_if.temporaries if a.size > least and not is_carried(a)]
        op_names = {each: op_name_of(each.values[0].instruction) for each in self._arrays}
        forward = {a: name for a, name in op_names.items() if frameworks.is_forward(name)}
        self._forward = forward
        self._reads_forward = cache(lambda step: not forward.keys().isdisjoint(run.operands(step)))
        self._recomputed = [a for a, n in forward.items() if frameworks.is_recomputed(n)]
        held = bytes_over_time(list(forward), len(run.ranges.sequence))
        self.held_bytes = max(held)
        self.turn = held.index(self.held_bytes)

    def by_function(self) -> list[Residuals]:
        """Return the residuals of each function that has any, the outermost function first."""
        run = self._run
        found: dict[Function, Residuals] = {}
        held = (each for each in self._arrays if self._is_held(each) and self._can_free(each))
        for array in sorted(held, key=lambda each: each.start):
            contents = run.contents(array)
            stack, source = contents.stack, contents.value.instruction.source
            operation = contents.label, source and (source.line, source.column)
            reads = (run.main_source(step) for t, step in run.readers(array) if t <= self.turn)
            readers = [set(map(_function, each)) for each in map(stack_of, reads) if each]
            for function, depth in {_function(call): n for n, call in enumerate(stack)}.items():
                is_result = not all(function in each for each in readers)
                if function.can_be_wrapped and not is_result:
                    residuals = found.setdefault(function, Residuals(function, depth))
                    residuals.add(array, stack[depth:], operation)
        return sorted(found.values(), key=lambda each: each.depth)

    @cached_property
    def unread_bytes(self) -> list[int]:
        """For each step, the bytes that the forward pass has made and has yet to read itself."""
        spans = []
        for array in (each for each in self._forward if each.start <= self.turn):
            last = max((t for t, _ in self._run.readers(array) if t <= self.turn), default=0)
            if last > array.start:
                spans.append(BufferInterval("temporary", array.size, 0, array.start, last - 1, []))
        return bytes_over_time(spans, len(self._run.ranges.sequence))

    def _is_held(self, array: BufferInterval) -> bool:
        return array.start <= self.turn <= array.end

    def _can_free(self, array: BufferInterval) -> bool:
        """Whether a new checkpoint could free an array. What a working one keeps stays."""
        run = self._run
        scope = run.contents(array).scope
        if frameworks.is_recomputed(scope):
            return self._recomputes_at_once and not frameworks.is_recomputed_per_trip(scope)
        if self._recomputed and frameworks.is_in_checkpoint(run.last_op_name(array)):
            return False
        # XLA makes other arrays ahead of the backward pass. A checkpoint delays those that need it.
        return frameworks.is_forward(scope) or self._reads_forward(array.values[0].instruction)

    @cached_property
    def _recomputes_at_once(self) -> bool:
        """Whether much of what checkpoints recompute is held together, and not layer by layer."""
        at_once = total_size(filter(self._is_held, self._recomputed))
        return 100 * at_once >= _AT_ONCE_PERCENT * total_size(self._recomputed)
