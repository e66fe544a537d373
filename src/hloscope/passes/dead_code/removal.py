"""Remove what is not needed, as XLA's `HloDCE` and `HloModuleDCE` do, under the sound rules.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   y = f32[8] negate(x)
...   pair = (f32[8], f32[8]) tuple(x, y)
...   ROOT first = f32[8] get-tuple-element(pair), index=0
... }''')
>>> print(hloscope.passes.remove_dead_code(module))
narrowed %pair from 2 to 1 elements, 32 bytes less
removed %y

A round works out what is live, given the `Restrictions` on what may be narrowed, and then
edits each computation once, in linear time. It can leave unused tuples for the next round
to remove, so rounds repeat until one changes nothing. That takes two or three rounds, and
as many again if that leaves loops that only hand back their input, which all go at once.
"""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.collector import collector_paused
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONDITIONAL, WHILE
from hloscope.ir.semantics.control_flow import owns_callee
from hloscope.passes.changes import Changes, Log
from hloscope.passes.common.guards import GROWTH_LIMIT, requires_consistent_shapes
from hloscope.passes.dead_code.narrowing import Narrowing
from hloscope.passes.dead_code.redundant_loops import bypass_redundant_loops
from hloscope.passes.dead_code.restrictions import Restrictions
from hloscope.passes.flatten import unshare_callees, unsharing_growth


@requires_consistent_shapes
def remove_dead_code(module: Module) -> Changes:
    """Remove the instructions and computations that neither the result nor an effect needs.

    Tuples and fusions lose their dead elements, outputs and parameters. Loops,
    conditionals and calls keep their signatures, and so all that they are given.
    """
    log = Log()
    _run_to_fixed_point(Analyses(module), log, across_calls=False).report_skipped(log)
    return log.result()


@requires_consistent_shapes
def remove_dead_loop_state(module: Module, *, limit: int = GROWTH_LIMIT) -> Changes:
    """Do what `remove_dead_code` does, and narrow loops, conditionals and calls too.

    They lose the state, arguments and results that nothing needs, at any depth
    of nesting. Loops and conditionals that share computations first get their
    own, if that lets anything go and adds at most `limit` instructions.
    """
    log = Log()
    analyses = Analyses(module)
    restrictions = _run_to_fixed_point(analyses, log, across_calls=True)
    sharing = restrictions.sharing_sites
    if sharing and unsharing_growth(module, _needs_own_callees, limit) > limit:
        for site in sharing:
            log.skip(site.name, "it shares a computation, and cloning would pass the limit")
    elif sharing and _unsharing_helps(module):
        unshare_callees(module, _needs_own_callees, log)
        restrictions = _run_to_fixed_point(analyses, log, across_calls=True)
    restrictions.report_skipped(log)
    return log.result()


def _needs_own_callees(site: Instruction) -> bool:
    return site.opcode is WHILE or site.opcode is CONDITIONAL or owns_callee(site)


def _unsharing_helps(module: Module) -> bool:
    """Return whether anything more could go if no computations were shared. It tries on a clone."""
    trial = module.clone()
    unshare_callees(trial, _needs_own_callees, Log())
    return _run_round(Restrictions(Analyses(trial), across_calls=True), Log())


def _run_to_fixed_point(analyses: Analyses, log: Log, *, across_calls: bool) -> Restrictions:
    """Run rounds until one changes nothing, and return the restrictions that keep the rest."""
    with collector_paused():
        while True:
            restrictions = Restrictions(analyses, across_calls=across_calls)
            if not _run_round(restrictions, log):
                return restrictions


def _run_round(restrictions: Restrictions, log: Log) -> bool:
    """Run one round, and return whether it changed the module."""
    module = restrictions.analyses.module
    revision = module.revision
    Narrowing(restrictions, log).apply()
    if restrictions.across_calls and module.revision == revision:
        bypass_redundant_loops(restrictions, log)
    return module.revision != revision
