"""How `collectives` shows what is sent between devices."""

from __future__ import annotations

from hloscope.analysis.sources import SourceLine, first_line
from hloscope.render.layout import Column
from hloscope.render.output import Output, runs_text
from hloscope.reports.collectives import (
    Collective,
    CollectivesReport,
    CollectiveTotal,
    bytes_moved,
)
from hloscope.wording import human_bytes, listing

_MOST_DEVICES_LISTED = 8
_TOTAL_COLUMNS = (
    "kind",
    Column("count", right=True),
    Column("runs", right=True),
    Column("in", right=True),
    Column("out", right=True),
)
_COLUMNS = (
    "name",
    Column("kind", optional=True),
    Column("in", right=True),
    Column("out", right=True),
    Column("runs", right=True),
    "groups",
    "shape",
    "source",
    "meanwhile",
)


def render(report: CollectivesReport, out: Output) -> None:
    """Write the totals by kind, and then the costliest collectives."""
    if not report.collectives:
        yet = "" if report.is_partitioned else " yet: it is not partitioned"
        out.line(f"{report.module} has no collectives{yet}.")
        return
    out.heading(f"Collectives of {report.module}, per device and execution")
    out.table(_TOTAL_COLUMNS, (_total_row(kind, total) for kind, total in report.totals.items()))
    if report.total.unknown_runs:
        cause = "an unknown caller or loop" if report.partial else "a loop of unknown length"
        out.caveat(f"  + means at least: what {cause} runs is counted once.")
    out.heading("Costliest first, with the sizes of one run")
    ranked = sorted(report.collectives, key=bytes_moved, reverse=True)
    out.table(_COLUMNS, (_row(each, out.is_full) for each in ranked), len(ranked))
    if report.unlisted:
        out.caveat(f"  {report.unlisted:,} of the unknown groups have too many devices to list.")
    if any(each.done for each in ranked) and not (report.is_scheduled and report.is_optimized):
        state = "is not compiled" if report.is_scheduled else "has no schedule"
        out.caveat(f"  The module {state} yet, so 'meanwhile' is only the order of its text.")


def _total_row(kind: str, total: CollectiveTotal) -> tuple[object, ...]:
    sums = (f"{total.runs:,}", human_bytes(total.bytes_in), human_bytes(total.bytes_out))
    return kind, total.count, *(f"{text}+" if total.unknown_runs else text for text in sums)


def _row(collective: Collective, full: bool) -> tuple[object, ...]:
    return (
        f"%{collective.name}",
        collective.kind,
        human_bytes(collective.bytes_in),
        human_bytes(collective.bytes_out),
        runs_text(collective.runs, collective.in_branch),
        groups_text(collective, full),
        collective.shape + (f" +{collective.arrays - 1:,}" if collective.arrays > 1 else ""),
        _source(collective),
        _meanwhile(collective, full),
    )


def _source(collective: Collective) -> str:
    """Say where the data is made and where it is used.

    A collective that the partitioner added comes from two lines whose shardings disagree.
    """
    made, used = collective.made_at, collective.used_at
    own = first_line(collective.sources)
    start = collective.argument or made
    if own is not None and str(own) not in (str(made), str(used)):  # the user wrote it
        return f"{own}, of {collective.argument}" if collective.argument else str(own)
    if start is None or used is None or str(start) == str(used):
        return f"for {used}" if start is None and used is not None else str(start or "")
    is_same_file = isinstance(start, SourceLine) and start.file == used.file
    return f"{start} -> {f'line {used.line}' if is_same_file else used}"


def groups_text(collective: Collective, full: bool = False) -> str:
    """Format the groups of devices, in a few words unless they are wanted in `full`."""
    groups = collective.groups
    if not groups:
        return "unknown" if collective.bytes_in or collective.bytes_out else "none"
    if not full and len(groups) == 1 and groups[0][3:] and groups[0] == [*range(len(groups[0]))]:
        return f"{{0..{groups[0][-1]}}}"
    if full or sum(map(len, groups)) <= _MOST_DEVICES_LISTED:
        return ",".join(f"{{{','.join(map(str, group))}}}" for group in groups)
    first = ",".join(map(str, groups[0][:2])) + (",.." if len(groups[0]) > 2 else "")
    least, most = min(map(len, groups)), max(map(len, groups))
    size = f"{most:,}" if least == most else f"{least:,} to {most:,}"
    return f"{len(groups):,} of {size}, from {{{first}}}"


def _meanwhile(collective: Collective, full: bool) -> str:
    if collective.done is None:
        return ""
    names = [f"%{name}" for name in collective.between[: None if full else 1]]
    if collective.between_count > len(names):
        names.append(f"{collective.between_count - len(names):,} more")
    return listing(names, most=len(names)) or "nothing"
