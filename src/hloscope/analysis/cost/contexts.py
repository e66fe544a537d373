"""On whose behalf each computation runs: the lines, stacks and op names of the calls that reach it.

Until XLA inlines it, one copy of a jitted function such as `jnp.where` serves every caller, in
the forward pass and the backward. Its cost belongs to each of them in turn.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hloscope import frameworks
from hloscope.analysis.cost.figures import MOST
from hloscope.analysis.sources import SourceLine, user_line
from hloscope.analysis.stacks import Stack, stack_of, stack_within
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import ASYNC_START, CALL
from hloscope.ir.walks import control_flow_callees, op_name_of, sites_in

# Nested calls can double the number of contexts at each level, so this bounds the work.
_MOST_INLINED = 500_000
_MOST_INLINED_PER_INSTRUCTION = 10
_LONGEST_OP_NAME = 2_000


class Context(NamedTuple):
    """The innermost line of the user's on a chain of calls, and its op names and stacks, joined."""

    line: SourceLine | None = None
    op_name: str = ""
    is_async: bool = False
    stack: Stack = ()


class Contexts(NamedTuple):
    """How often each computation is reached in each context, callers first.

    If there were too many, some `are_merged` into the empty context.
    """

    of: dict[Computation, dict[Context, int]]
    are_merged: bool

    def shared(self) -> dict[Computation, Context]:
        """Return what all the contexts of each computation agree on."""
        return {computation: _shared(contexts) for computation, contexts in self.of.items()}


def _shared(contexts: Iterable[Context]) -> Context:
    first, *others = contexts
    differing = {
        field: blank
        for field, blank in Context._field_defaults.items()
        if any(getattr(each, field) != getattr(first, field) for each in others)
    }
    return first._replace(**differing)


def _once_each(site: Instruction) -> Iterable[tuple[Computation, int]]:
    return [(callee, 1) for callee in control_flow_callees(site)]


def find_contexts(
    module: Module, calls: Callable[[Instruction], Iterable[tuple[Computation, int]]] = _once_each
) -> Contexts:
    """Follow the calls from the entry. `calls` gives a site's callees, each with a multiplier."""
    pending: dict[Computation, Counter[Context]] = {module.entry: Counter([Context()])}
    found: dict[Computation, dict[Context, int]] = {}
    budget = _MOST_INLINED + _MOST_INLINED_PER_INSTRUCTION * module.instruction_count
    are_merged = False
    for computation in reversed(module.post_order()):
        if computation not in pending:
            continue
        contexts = {each: min(count, MOST) for each, count in pending.pop(computation).items()}
        extra = (len(contexts) - 1) * computation.instruction_count
        if extra > budget:
            contexts, extra, are_merged = {Context(): sum(contexts.values())}, 0, True
        budget -= extra
        found[computation] = contexts
        for site in sites_in(computation):
            for callee, times in calls(site):
                if times:
                    reached = pending.setdefault(callee, Counter())
                    for context, count in contexts.items():
                        reached[_inside(site, context)] += count * times
    return Contexts(found, are_merged)


def _inside(site: Instruction, context: Context) -> Context:
    """Return the context of the callees of a site that runs in `context`."""
    op_name = context.op_name
    # Op names inside a loop or a branch are whole already. Only those in a call start afresh.
    if site.opcode is CALL and len(op_name) < _LONGEST_OP_NAME and (own := op_name_of(site)):
        op_name = frameworks.within(op_name, own)
    is_async = context.is_async or site.opcode is ASYNC_START
    stack = stack_within(context.stack, stack_of(site.source))
    return Context(user_line(site) or context.line, op_name, is_async, stack)
