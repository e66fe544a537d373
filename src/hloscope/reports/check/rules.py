"""Whether each limit that a user sets is passed, broken or undecided.

A rule passes only if the module shows that it holds. Where it passes on evidence
that compiling can still change, it warns. A part of a module can break a rule, but not pass one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from hloscope.analysis.cache import Analyses
from hloscope.analysis.sources import cached_sources, few_lines
from hloscope.analysis.target import target_of
from hloscope.buffers.footprint import footprint
from hloscope.errors import warn
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CUSTOM_CALL, OPCODES
from hloscope.ir.partial import is_stand_in
from hloscope.ir.walks import instructions_with
from hloscope.reports.check.arguments import why_replicas_are_unknown
from hloscope.reports.check.checkpoints import why_checkpoints_are_unknown
from hloscope.reports.check.forbidden import forbidden_calls, targets_in
from hloscope.reports.check.limits import Limits
from hloscope.reports.check.memory_use import lines_at_peak, why_fit_is_unknown
from hloscope.reports.check.model import Finding, FindingKind, Outcome, Rule
from hloscope.reports.check.outcomes import PARTIAL, UNPARTITIONED, undecided, warn_not_compiled
from hloscope.reports.check.partial import least_peak_bytes
from hloscope.reports.check.precision import why_types_are_unknown
from hloscope.reports.collectives import CollectivesReport, bytes_moved, collectives_report
from hloscope.reports.memory import peak
from hloscope.wording import counted, how_sure, human_bytes, human_flops, listing

_MADE_BY_COMPILING = (
    FindingKind.COPY_IN_LOOP,
    FindingKind.LARGE_TEMPORARY,
    FindingKind.LAYOUT_COPY,
    FindingKind.TILE_PADDING,
    FindingKind.UNUSABLE_DONATION,
    FindingKind.USELESS_CHECKPOINT,
)
# Each says why the lack of such a finding proves nothing, if it does not.
_DOUBTS: dict[str, Callable[[Analyses], str | None]] = {
    FindingKind.OUT_OF_MEMORY: why_fit_is_unknown,
    FindingKind.REPLICATED_ARRAY: why_replicas_are_unknown,
    FindingKind.USELESS_CHECKPOINT: why_checkpoints_are_unknown,
    FindingKind.WIDE_PRODUCT: why_types_are_unknown,
}
_UNASSIGNED = (
    "only XLA's buffer assignment tells, and the source has none;"
    " check the dump folder or the compiled function"
)


class RuleChecker:
    """Compares one valid module, whose findings are known, with a user's limits."""

    def __init__(self, analyses: Analyses, findings: Sequence[Finding]) -> None:
        self._analyses = analyses
        self._module = analyses.module
        self._findings = findings
        self._target = target_of(analyses)

    @property
    def _collectives(self) -> CollectivesReport:
        return self._analyses.get(collectives_report)

    def check(self, limits: Limits) -> Iterator[Rule]:
        """Yield the outcome of each rule that `limits` sets."""
        doubt = self._module.origin.doubt
        for rule in self._outcomes(limits):
            if doubt:
                yield undecided(rule.rule, f"{rule.message}, but {doubt}")
            elif rule.outcome == "passed" and self._module.is_partial:
                yield undecided(rule.rule, f"{rule.message}, but {PARTIAL}")
            else:
                yield rule
        if limits.baseline is not None:
            # No other rule needs this, and `check` should start quickly.
            from hloscope.reports.check.baselines.rule import baseline_rules, update_rule

            if limits.update:
                yield update_rule(self._analyses, limits.baseline)
            else:
                yield from baseline_rules(self._analyses, limits.baseline, limits.tolerance)

    def _outcomes(self, limits: Limits) -> Iterator[Rule]:
        if limits.max_peak is not None:
            yield self._max_peak(limits.max_peak, minds_allocated=limits.max_allocated is None)
        if limits.max_allocated is not None:
            yield self._max_allocated(limits.max_allocated)
        yield from map(self._forbid, limits.forbid)
        if limits.max_collective_bytes is not None:
            yield self._max_collective_bytes(limits.max_collective_bytes)
        if limits.max_flops is not None:
            yield self._max_flops(limits.max_flops)
        yield from map(self._fail_on, limits.fail_on)

    def _max_peak(self, limit: int, *, minds_allocated: bool) -> Rule:
        rule = f"max-peak {human_bytes(limit)}"
        found = peak(self._analyses)
        about = "" if found.exact else "about "
        what = "peak of HBM" if self._target.platform == "tpu" else "peak"
        message = f"the {what} is {about}{_size_and_excess(found.peak_bytes, limit)}"
        if found.evidence == "unscheduled":  # which includes every module that is not optimized
            warn_not_compiled(
                self._analyses, rule, "the peak is a rough figure from before fusion and scheduling"
            )
        if found.peak_bytes > limit:
            if self._module.is_partial and least_peak_bytes(self._analyses) <= limit:
                return undecided(rule, f"{message}, but only with the module's stand-ins")
            return Rule(rule, "broken", message, lines_at_peak(self._analyses))
        if found.omissions:
            return undecided(rule, f"{message}, without {' and '.join(found.omissions)}")
        allocated = footprint(self._analyses).allocated_bytes or 0
        if minds_allocated and allocated > limit:
            warn(
                f"{rule} holds, but with alignment and fragmentation XLA allocates"
                f" {_size_and_excess(allocated, limit)}; --max-allocated puts a limit on that"
            )
        return Rule(rule, "passed", message)

    def _max_allocated(self, limit: int) -> Rule:
        rule = f"max-allocated {human_bytes(limit)}"
        allocated = footprint(self._analyses).allocated_bytes
        if allocated is None:
            return undecided(rule, _UNASSIGNED)
        message = f"XLA allocates {_size_and_excess(allocated, limit)}"
        if allocated > limit:
            return Rule(rule, "broken", message, lines_at_peak(self._analyses))
        return Rule(rule, "passed", message)

    def _forbid(self, name: str) -> Rule:
        rule = f"forbid {name}"
        opcode = OPCODES.get(name, CUSTOM_CALL)
        if opcode.collective == name:
            records = self._collectives.of_kind(name)
            names = [each.name for each in records]
            sources = few_lines(line for each in records for line in each.sources[:1])
        else:
            found = self._instructions(name)
            names = [each.name for each in found]
            sources = cached_sources(self._analyses).first_of(found)
        if names:
            message = f"found {len(names):,}: {listing(f'%{each}' for each in names)}"
            return Rule(rule, "broken", message, sources)
        if opcode.collective and not self._target.is_partitioned:
            return undecided(rule, UNPARTITIONED)
        if not self._target.is_optimized:
            warn_not_compiled(self._analyses, rule, "XLA may still add some")
        # A target cannot be checked for its spelling, so show what there is instead.
        others = [] if name in OPCODES else targets_in(self._module)
        hint = f" among the calls of {listing(others, most=8)}" if others else ""
        return Rule(rule, "passed", f"found none{hint}")

    def _instructions(self, name: str) -> list[Instruction]:
        """Return the instructions that have this opcode, or else the calls with this target."""
        if name in OPCODES:
            found = instructions_with(self._module, OPCODES[name])
        else:
            found = forbidden_calls(name, self._module)
        return [each for each in found if not is_stand_in(each)]

    def _max_collective_bytes(self, limit: int) -> Rule:
        rule = f"max-collective-bytes {human_bytes(limit)}"
        records = self._collectives.collectives
        sizes = list(map(bytes_moved, records))
        unknown = [each for each in records if each.runs is None and bytes_moved(each)]
        at_least = "at least " if unknown else ""
        message = f"collectives move {at_least}{_size_and_excess(sum(sizes), limit)}"
        if sum(sizes) > limit:
            largest = sorted(zip(sizes, records, strict=True), key=lambda pair: -pair[0])
            sources = few_lines(line for _, each in largest for line in each.sources[:1])
            return Rule(rule, "broken", message, sources)
        if not self._target.is_partitioned:
            return undecided(rule, UNPARTITIONED)
        if unknown and not self._module.is_partial:
            names = listing(f"%{each.name}" for each in unknown)
            return undecided(rule, f"{message}, but a loop of unknown length runs {names}")
        return Rule(rule, "passed", message)

    def _max_flops(self, limit: int) -> Rule:
        # No other rule needs these, and `check` should start quickly.
        from hloscope.analysis.cost.analysis import cost_analysis_of
        from hloscope.reports.cost.report import costliest_lines

        rule = f"max-flops {human_flops(limit)}"
        costs = cost_analysis_of(self._analyses)
        flops = costs.total.flops
        excess = f", {human_flops(flops - limit)} over" if flops > limit else ""
        roughly = how_sure(bool(costs.uncounted), bool(costs.estimated))
        message = f"it computes {roughly}{human_flops(flops)}{excess}"
        if costs.estimated:
            message += f", with {_with_reasons(costs.estimated)}"
        if excess and self._target.is_partitioned:
            return Rule(rule, "broken", message, costliest_lines(self._analyses))
        if excess:
            return undecided(rule, f"{message}, but that is before it is split among devices")
        if costs.uncounted:
            missing = _with_reasons(costs.uncounted)
            return undecided(rule, f"{message}, but that leaves out {missing}")
        if not self._target.is_optimized:
            warn_not_compiled(self._analyses, rule, "XLA may still add or remove arithmetic")
        return Rule(rule, "passed", message)

    def _fail_on(self, kind: str) -> Rule:
        rule = f"fail-on {kind}"
        found = [each for each in self._findings if each.kind == kind]
        if not found and kind in _DOUBTS and (reason := _DOUBTS[kind](self._analyses)):
            return undecided(rule, reason)
        outcome: Outcome = "broken" if found else "passed"
        if not found and kind in _MADE_BY_COMPILING and not self._target.is_optimized:
            warn_not_compiled(
                self._analyses, rule, "this kind of waste may show only after compiling"
            )
        sources = few_lines(line for each in found for line in each.sources)
        return Rule(rule, outcome, counted(len(found), "finding"), sources)


def _size_and_excess(size: int, limit: int) -> str:
    """Format a size, and by how much it is over the limit, which rounding could hide."""
    excess = f", {human_bytes(size - limit)} over" if size > limit else ""
    return human_bytes(size) + excess


def _with_reasons(reasons: Mapping[Instruction, str]) -> str:
    return listing((f"%{each.name} ({why})" for each, why in reasons.items()), most=3)
