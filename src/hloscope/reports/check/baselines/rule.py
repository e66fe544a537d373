"""Compares a module with its baseline, one rule to a figure, or writes the baseline.

A figure that is a lower bound can pass only while it leaves out no more than the baseline's did,
since whoever committed the file accepted that much. It warns all the same.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction

from hloscope.analysis.cache import Analyses
from hloscope.analysis.sources import SourceLine, few_lines
from hloscope.analysis.target import target_of
from hloscope.errors import warn
from hloscope.ir.opcodes import WHILE
from hloscope.reports.check.baselines import model
from hloscope.reports.check.baselines.file import read_baseline, write_baseline
from hloscope.reports.check.baselines.measuring import baseline_of
from hloscope.reports.check.baselines.model import FIGURES, Baseline
from hloscope.reports.check.model import Rule
from hloscope.reports.check.outcomes import PARTIAL, UNPARTITIONED, undecided, warn_not_compiled
from hloscope.reports.diff.growth import growth_by_line
from hloscope.reports.diff.lines import paired_lines
from hloscope.wording import how_sure, listing, percent

RULE = "baseline"
"""The name of the rule about the file as a whole, and the first word of the others."""

_MOST_LINES_NAMED = 5


def baseline_rules(analyses: Analyses, path: str, tolerance: Fraction) -> Iterator[Rule]:
    """Yield the outcome for each figure of a valid module, or why they cannot be compared."""
    old = read_baseline(path)
    if reason := _why_unfit(analyses):
        yield undecided(RULE, reason)
        return
    new = baseline_of(analyses, estimate=old.evidence == model.ESTIMATE)
    if old.stage != new.stage or not _is_same_platform(old, new):
        yield undecided(RULE, f"{path} is of {_what(old)}, and this is {_what(new)}")
        return
    _warn_if_uncompiled(analyses, new)
    comparison = _Comparison(old, new, tolerance)
    rules = [comparison.rule(figure) for figure in FIGURES]
    if old.module != new.module:
        yield undecided(RULE, f"{path} is of the module {old.module}, and this is {new.module}")
        rules = [rule for rule in rules if rule.outcome == "broken"]
    yield from rules


def update_rule(analyses: Analyses, path: str) -> Rule:
    """Write the baseline of a valid module, unless nothing could be judged by it."""
    if reason := _why_unfit(analyses):
        return undecided(RULE, f"{path} was not written: {reason}")
    new = baseline_of(analyses)
    has_changed = write_baseline(path, new)
    _warn_if_uncompiled(analyses, new)
    for figure in new.uncounted:
        _warn_of_lower_bound(new, figure)
    figures = ", ".join(f"{each.title} {_amount(new, key)}" for key, each in FIGURES.items())
    done = f"wrote {path}" if has_changed else f"{path} is up to date"
    return Rule(RULE, "passed", f"{done}: {figures}")


def _why_unfit(analyses: Analyses) -> str | None:
    if analyses.module.is_partial:
        return PARTIAL
    if not target_of(analyses).is_partitioned:
        return UNPARTITIONED
    return analyses.module.origin.doubt


def _is_same_platform(old: Baseline, new: Baseline) -> bool:
    """A text may not name its platform. Once compiled, only the CPU's shows no trace of it."""
    guess = "cpu" if new.stage == model.COMPILED else old.platform or new.platform
    return (old.platform or guess) == (new.platform or guess)


def _what(baseline: Baseline) -> str:
    article = "a" if baseline.stage == model.COMPILED else "an"
    platform = f"the {baseline.platform.upper()}" if baseline.platform else "an unknown platform"
    return f"{article} {baseline.stage} module for {platform}"


def _amount(baseline: Baseline, figure: str) -> str:
    is_estimate = figure == model.PEAK and baseline.evidence != model.EXACT
    roughly = how_sure(figure in baseline.uncounted, is_estimate)
    return roughly + FIGURES[figure].format(baseline.totals[figure])


def _warn_if_uncompiled(analyses: Analyses, baseline: Baseline) -> None:
    if baseline.stage == model.UNCOMPILED:
        warn_not_compiled(analyses, RULE, "compiling changes the peak and adds the copies")


def _warn_of_lower_bound(baseline: Baseline, figure: str) -> None:
    kinds = _kinds(baseline.uncounted[figure])
    warn(f"{RULE} {FIGURES[figure].title} guards only a lower bound, which leaves out {kinds}")


def _kinds(uncounted: Mapping[str, int]) -> str:
    """Describe what a figure leaves out."""
    return listing(
        ("the later trips of a loop of unknown length" if kind == WHILE.name else kind)
        + (f" ({count:,} times)" if count > 1 else "")
        for kind, count in uncounted.items()
    )


class _Comparison:
    """Two baselines of one platform and stage. The newer one has all of its lines."""

    def __init__(self, old: Baseline, new: Baseline, tolerance: Fraction) -> None:
        self._old = old
        self._new = new
        self._tolerance = tolerance
        self._pairs = paired_lines(old.lines, new.lines)

    def rule(self, figure: str) -> Rule:
        """Return the outcome for one figure."""
        old, new = self._old, self._new
        rule = f"{RULE} {FIGURES[figure].title}"
        before, after = old.totals[figure], new.totals[figure]
        is_tolerated = abs(after - before) <= before * self._tolerance
        message = self._change(figure, is_tolerated)
        if figure == model.PEAK and _strength(new) < _strength(old):
            return undecided(
                rule,
                f"{message}, but the baseline has better evidence ({old.evidence}) than this source"
                f" ({new.evidence}); check the kind of source that it was written from",
            )
        if after > before and not is_tolerated:
            culprits, sources = self._culprits(figure)
            return Rule(rule, "broken", f"{message}: {culprits}", sources)
        if unseen := Counter(new.uncounted.get(figure)) - Counter(old.uncounted.get(figure)):
            return undecided(rule, f"{message}, but it now also leaves out {_kinds(unseen)}")
        if figure in new.uncounted:
            _warn_of_lower_bound(new, figure)
        return Rule(
            rule, "passed", message if is_tolerated else f"{message}; --update keeps the gain"
        )

    def _change(self, figure: str, is_tolerated: bool) -> str:
        before, after = self._old.totals[figure], self._new.totals[figure]
        if before == after:
            return f"still {_amount(self._new, figure)}"
        verb, size = "grew" if after > before else "fell", abs(after - before)
        share = f" ({percent(size, before)})" if before else ""
        text = (
            f"{verb} by {FIGURES[figure].format(size)}{share},"
            f" from {_amount(self._old, figure)} to {_amount(self._new, figure)}"
        )
        return f"{text}, within {float(100 * self._tolerance):g}%" if is_tolerated else text

    def _culprits(self, figure: str) -> tuple[str, tuple[SourceLine, ...]]:
        """Name the lines that grew most. One that the file leaves out may have had a little."""
        old = self._old
        unlisted = old.totals[figure] - sum(line.shares.get(figure, 0) for line in old.lines)
        little = max(0, min([unlisted, *(line.shares[figure] for line in old.largest(figure))]))
        changes = growth_by_line(figure, old.lines, self._new.lines, self._pairs)
        sure = [(each.change - (0 if each.before else little), each) for each in changes]
        grown = sorted((pair for pair in sure if pair[0] > 0), key=lambda pair: -pair[0])
        texts = (
            f"{each.name or 'what has no line'}"
            f" ({how_sure(least < each.change, False)}+{FIGURES[figure].format(least)})"
            for least, each in grown
        )
        culprits = listing(texts, most=_MOST_LINES_NAMED)
        sources = few_lines(each.source for _, each in grown if each.source)
        return culprits or "no line that the baseline lists grew", sources


def _strength(baseline: Baseline) -> int:
    return model.EVIDENCE.index(baseline.evidence)
