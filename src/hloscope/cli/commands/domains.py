"""`hloscope domains`."""

from __future__ import annotations

import click

from hloscope.analysis.sources import first_line
from hloscope.cli.options import Input, reads_source, shows_report
from hloscope.cli.output import Output
from hloscope.reports.domains import DomainsReport, Edge, Region, domains
from hloscope.wording import counted, human_bytes

_LONGEST_SHARDING = 64


@click.command("domains")
@reads_source
@shows_report
def command(source: Input, out: Output) -> None:
    """Where does the sharding change, and what shares a domain?"""
    out.show(domains(source.load()), _render)


def _render(report: DomainsReport, out: Output) -> None:
    stated = [region for region in report.regions if region.sharding is not None]
    if not stated and not report.edges:
        out.line(f"{report.module} has no shardings and no domain instructions.")
        out.note(f"Its {counted(len(report.regions), 'domain')} are just the connected parts.")
        return
    out.heading(
        f"{report.module}: {counted(len(report.regions), 'region')}, "
        f"{len(stated):,} with a sharding, and {counted(len(report.edges), 'edge')} between them"
    )
    if report.is_isolated:
        out.note("The module has no domain instructions, so the boundaries follow its shardings.")
    changes = [edge for edge in report.edges if None not in (edge.before, edge.after)]
    open_ends = [edge for edge in report.edges if None in (edge.before, edge.after)]
    brief = Output(limit=out.limit and max(1, out.limit // 2))
    if changes:
        _render_edges("Where the sharding changes", changes, out, out)
    else:
        out.line("No value goes straight from one stated sharding to another.")
    if open_ends:
        _render_edges(
            "Where one side is left to the compiler", open_ends, out, brief if changes else out
        )
    out.heading(f"Regions with a sharding ({len(stated):,})")
    columns = [">Size", "Largest", ">Instructions?", "In?", "Source", "Sharding"]
    brief.table(columns, (_region_row(region, out) for region in stated), len(stated))


def _render_edges(title: str, edges: list[Edge], out: Output, table: Output) -> None:
    out.heading(f"{title} ({len(edges):,}, {human_bytes(sum(edge.bytes for edge in edges))})")
    columns = [">Size", "Value", "Read by", "Source", "From", "To"]
    table.table(columns, (_edge_row(edge, out) for edge in edges), len(edges))


def _edge_row(edge: Edge, out: Output) -> list[object]:
    others = f" +{len(edge.readers) - 1:,}" if edge.readers[1:] else ""
    return [
        human_bytes(edge.bytes),
        f"%{edge.value}",
        f"%{edge.readers[0]}{others}" if edge.readers else None,
        first_line(edge.sources),
        _shortened(edge.before, out),
        _shortened(edge.after, out),
    ]


def _region_row(region: Region, out: Output) -> list[object]:
    return [
        human_bytes(region.bytes),
        f"%{region.largest}",
        len(region.instructions),
        f"%{region.computation}",
        first_line(region.sources),
        _shortened(region.sharding, out),
    ]


def _shortened(sharding: str | None, out: Output) -> str:
    """A tuple's sharding can fill a screen by itself."""
    if sharding is not None and out.limit is not None and len(sharding) > _LONGEST_SHARDING:
        return sharding[: _LONGEST_SHARDING - 3] + "..."
    return sharding or "none"
