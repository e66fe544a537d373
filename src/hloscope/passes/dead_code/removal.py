"""Removing what is not needed: XLA's `HloDCE` and `HloModuleDCE`, on the sound rules.

A round asks `Liveness` what is needed, under the extra demands of a `Policy`,
and then edits each computation once. It is linear. A round can leave plumbing
for the next to remove, so rounds repeat until one changes nothing: two or three,
and two more each time that removing an idle loop shows another to be idle.
"""

from __future__ import annotations

from hloscope.analysis.liveness.liveness import liveness_with_demands
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL, TUPLE, WHILE
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.constraints import GROWTH_LIMIT, follows_values, owns_callee
from hloscope.passes.dead_code.narrowing import Narrowing
from hloscope.passes.dead_code.restrictions import Policy
from hloscope.passes.flatten import growth, unshare
from hloscope.passes.tuples import try_to_fold


@follows_values
def remove_dead_code(module: Module) -> Changes:
    """Remove the instructions and computations that neither the result nor an effect needs.

    Tuples and fusions lose their dead elements, outputs and parameters. Loops,
    conditionals and calls keep their signatures, and so all that they are given.
    """
    log = Log()
    _remove(module, log, across_calls=False).explain(log)
    return log.result()


@follows_values
def remove_dead_loop_state(module: Module, *, limit: int = GROWTH_LIMIT) -> Changes:
    """Do what `remove_dead_code` does, and narrow loops, conditionals and calls too.

    They lose the state, arguments and results that nothing needs, at any depth
    of nesting. Loops and conditionals that share computations first get their
    own, if that lets anything go and adds at most `limit` instructions.
    """
    log = Log()
    policy = _remove(module, log, across_calls=True)
    if policy.sharing and growth(module, _needs_its_own, limit) > limit:
        for site in policy.sharing:
            log.skip(site.name, "it shares a computation, and cloning would pass the limit")
    elif policy.sharing:
        trial = module.clone()
        unshare(trial, _needs_its_own, Log())
        if _round(Policy(trial, across_calls=True), Log()):
            unshare(module, _needs_its_own, log)
            policy = _remove(module, log, across_calls=True)
    policy.explain(log)
    return log.result()


def _needs_its_own(site: Instruction) -> bool:
    return site.opcode is WHILE or site.opcode is CONDITIONAL or owns_callee(site)


def _remove(module: Module, log: Log, *, across_calls: bool) -> Policy:
    """Remove all that can be, and return the policy that kept the rest."""
    with collector_paused():
        while _round(policy := Policy(module, across_calls=across_calls), log):
            pass
    return policy


def _round(policy: Policy, log: Log) -> bool:
    module = policy.module
    revision = module.revision
    Narrowing(policy, liveness_with_demands(policy.effects, policy.demands), log).apply()
    if policy.across_calls and module.revision == revision:
        for loop in _idle_loops(policy):
            for user in loop.users:
                log.change("replaced", user.name, f"with what went into %{loop.name}")
                user.replace_operand(0, loop.operands[0])
                try_to_fold(user, log)
    return module.revision != revision


def _idle_loops(policy: Policy) -> list[Instruction]:
    """The loops without effects that are asked only for state which they never change."""
    return [
        site
        for computation in policy.module.computations
        for site in computation._sites
        if site.opcode is WHILE
        and site is not computation.root
        and policy.may_narrow(site)
        and not policy.effects.has_side_effect(site)
        and all(_is_invariant(site, user.tuple_index) for user in site.users)
    ]


def _is_invariant(loop: Instruction, index: int | None) -> bool:
    body = loop._callees[0]
    if index is None or body.root.opcode is not TUPLE:
        return False
    update = body.root._operands[index]
    return update.tuple_index == index and update._operands[0] is body._parameters[0]
