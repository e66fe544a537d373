"""How `domains` shows regions and the edges between them."""

from __future__ import annotations

from hloscope.render.layout import Column
from hloscope.render.output import DEFAULT_ROWS, Output, sources_text
from hloscope.reports.domains import DomainsReport, Edge, Region
from hloscope.wording import counted, human_bytes

_LONGEST_SHARDING = 64
_DEFAULT_MINOR_ROWS = 5
_EDGE_COLUMNS = (Column("Size", right=True), "Value", "Read by", "Source", "From", "To")
_REGION_COLUMNS = (
    Column("Size", right=True),
    "Largest",
    Column("Instructions", right=True, optional=True),
    Column("In", optional=True),
    "Source",
    "Sharding",
)


def render(report: DomainsReport, out: Output) -> None:
    """Write where the sharding changes, and the regions that have one."""
    stated = [region for region in report.regions if region.sharding is not None]
    if not stated and not report.edges:
        out.line(f"{report.module} has no shardings and no domain instructions.")
        out.note(f"Each connected part is a domain, and it has {len(report.regions):,}.")
        return
    out.heading(
        f"{report.module}: {counted(len(report.regions), 'region')}, "
        f"{len(stated):,} with a sharding, and {counted(len(report.edges), 'edge')} between them"
    )
    if report.is_isolated:
        out.note("The module has no domain instructions, so the boundaries follow its shardings.")
    changes = [edge for edge in report.edges if None not in (edge.before, edge.after)]
    open_ends = [edge for edge in report.edges if None in (edge.before, edge.after)]
    if changes:
        _render_edges("Where the sharding changes", changes, out, DEFAULT_ROWS)
    else:
        out.line("No value goes straight from one stated sharding to another.")
    if open_ends:
        default_rows = _DEFAULT_MINOR_ROWS if changes else DEFAULT_ROWS
        _render_edges("Where one side is left to the compiler", open_ends, out, default_rows)
    out.heading(f"Regions with a sharding ({len(stated):,})")
    rows = (_region_row(region, out) for region in stated)
    out.table(_REGION_COLUMNS, rows, len(stated), default_rows=_DEFAULT_MINOR_ROWS)


def _render_edges(title: str, edges: list[Edge], out: Output, default_rows: int) -> None:
    out.heading(f"{title} ({len(edges):,}, {human_bytes(sum(edge.bytes for edge in edges))})")
    rows = (_edge_row(edge, out) for edge in edges)
    out.table(_EDGE_COLUMNS, rows, len(edges), default_rows=default_rows)


def _edge_row(edge: Edge, out: Output) -> list[object]:
    others = f" +{len(edge.readers) - 1:,}" if edge.readers[1:] else ""
    return [
        human_bytes(edge.bytes),
        f"%{edge.value}",
        f"%{edge.readers[0]}{others}" if edge.readers else None,
        sources_text(edge.sources),
        _shortened(edge.before, out),
        (f"{_shortened(edge.via, out)}, then " if edge.via else "") + _shortened(edge.after, out),
    ]


def _region_row(region: Region, out: Output) -> list[object]:
    return [
        human_bytes(region.bytes),
        f"%{region.largest}",
        len(region.instructions),
        f"%{region.computation}",
        sources_text(region.sources),
        _shortened(region.sharding, out),
    ]


def _shortened(sharding: str | None, out: Output) -> str:
    """Cut a long sharding short, since that of a tuple can fill a screen by itself."""
    if sharding is not None and not out.is_full and len(sharding) > _LONGEST_SHARDING:
        return sharding[: _LONGEST_SHARDING - 3] + "..."
    return sharding or "none"
