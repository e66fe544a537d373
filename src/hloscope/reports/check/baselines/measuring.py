"""Takes the figures of a baseline from the reports that own them."""

from __future__ import annotations

import re
from collections import Counter

from hloscope.analysis.cache import Analyses
from hloscope.analysis.cost.analysis import cost_analysis_of
from hloscope.analysis.sources import SourceLine
from hloscope.analysis.target import target_of
from hloscope.ir.opcodes import WHILE
from hloscope.reports.check.baselines import model
from hloscope.reports.collectives import bytes_moved, collectives_report
from hloscope.reports.copies import copies
from hloscope.reports.diff.causes import flop_shares, peak_shares
from hloscope.reports.diff.growth import summed
from hloscope.reports.diff.lines import lines_of
from hloscope.reports.memory import peak

# PyTorch/XLA and TensorFlow number their modules by what else was built before.
_SERIAL_NUMBERS = re.compile(r"\.\d+$|_\d+__.*")


def baseline_of(analyses: Analyses, *, estimate: bool = False) -> model.Baseline:
    """Measure a valid module. With `estimate`, the peak is our model's, whatever else is known."""
    held = peak(analyses, estimate=estimate)
    sent = analyses.get(collectives_report).collectives
    copied = copies(analyses).copies
    shares = {
        model.PEAK: peak_shares(analyses, estimate=estimate).by_source,
        model.COLLECTIVE_BYTES: summed((_name(each.sources), bytes_moved(each)) for each in sent),
        model.COPIES: summed((_name(each.sources), 1) for each in copied),
        model.COPY_BYTES: summed((_name(each.sources), each.total_bytes) for each in copied),
        model.FLOPS: flop_shares(analyses).by_source,
    }
    uncounted = {
        model.PEAK: Counter("buffers" for _ in held.omissions),
        model.COLLECTIVE_BYTES: Counter(
            WHILE.name for each in sent if each.runs is None and bytes_moved(each)
        ),
        model.COPY_BYTES: Counter(WHILE.name for each in copied if each.runs is None),
        model.FLOPS: Counter(
            each.custom_call_target or each.opcode.name
            for each in cost_analysis_of(analyses).uncounted
        ),
    }
    target = target_of(analyses)
    inexact = model.ASSIGNMENT if held.evidence == "assignment" else model.ESTIMATE
    return model.Baseline(
        module=_SERIAL_NUMBERS.sub("", analyses.module.name),
        platform=target.platform,
        stage=model.COMPILED if target.is_optimized else model.UNCOMPILED,
        evidence=model.EXACT if held.exact else inexact,
        totals={figure: parts.total() for figure, parts in shares.items()},
        uncounted={key: dict(sorted(kinds.items())) for key, kinds in uncounted.items() if kinds},
        lines=tuple(lines_of(analyses, shares)),
    )


def _name(sources: tuple[SourceLine, ...]) -> str:
    return str(sources[0]) if sources else ""
