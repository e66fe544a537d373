"""Time and memory at ten times the size, as multiples. Linear growth gives about 10.

The table of the reports also runs alone:

    python -m benchmarks.suites.growth [--size N] [FORM]...

From 1,000 to 10,000, a report may take 15 times the time and 12 times the memory. That takes
minutes for each form, so the default size is smaller. Its multiples of memory run high, since
small ints are free and small sets grow fourfold.
"""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import click

import hloscope
from benchmarks import generate, programs, reports, timing, work

STAGES = {
    "print": hloscope.dumps,
    "call graph": work.call_graph,
    "domains": work.domains,
    "liveness": work.liveness,
    "dataflow": work.dataflow,
    "SSA dataflow": work.ssa_dataflow,
}
# Answers that are themselves quadratic: every value of a rotating loop is at every position, and
# the parameter of each rung of a ladder holds a value from every rung above.
NOT_LINEAR = {
    ("rotated loop state", "dataflow"),
    ("diamonds", "dataflow"),
    ("diamonds", "SSA dataflow"),
}

# Two things are not linear in the size of the text.
#
# `memory` and `cost` follow each call of a shared computation, so they are linear in the inlined
# size. Past `MOST_GROWTH` and `_MOST_INLINED` they stop telling calls apart, and get faster again.
#
# Where the operands of one step cannot all be overwritten by its results, or on a GPU, the model of
# memory tries each with each, as XLA's `BufferAssigner` does. XLA's own GPU fusions have at most 96
# of the two together.
PROGRAMS: dict[str, Callable[[int], str]] = {
    "training": programs.training,
    "undonated": partial(programs.training, donated=False),
    "scan": programs.scan,
    "rotating scan": partial(programs.scan, rotated=True),
    "half-dead scan": partial(programs.scan, used_every=2),
    "fused scan": partial(programs.scan, fused=True),
    "loops": programs.loops,
    "shared loops": partial(programs.loops, shared=True),
    "branches": programs.branches,
    "barriers": programs.barriers,
    "decoding": programs.decoding,
    "in flight": programs.in_flight,
    "combined": programs.combined,
    "shared layer": programs.shared_layer,
    "shared copy": programs.shared_copy,
    "residuals": programs.residuals,
    "ladder": programs.ladder,
    "literal": programs.literal,
}
PROGRAM_SIZE = 500

# A cell that has taken this long takes no more turns, once it has had two.
_SECONDS_PER_CELL = 0.2


def run(files: list[Path]) -> None:
    real = min(files, key=lambda file: file.stat().st_size)
    forms: list[tuple[str, Callable[[int], str], int]] = [
        (f"{real.stem} repeated", partial(generate.repeated, real.read_text()), 10),
        ("chain", generate.chain, 1_000_000),
        ("nested calls", generate.nested_calls, 10_000),
        ("small computations", generate.many_computations, 50_000),
        ("call sites", generate.many_call_sites, 50_000),
        ("loop state", generate.wide_loop, 10_000),
        ("rotated loop state", partial(generate.wide_loop, rotated=True), 10_000),
        ("diamonds", generate.diamonds, 1_000),
    ]
    print("Each cell is time, then memory.\n")
    timing.print_table(["form", "size", "parse", *STAGES, "queries"], (_row(*f) for f in forms))
    print()
    edits = [_edit_seconds(count) for count in (5_000, 50_000)]
    timing.print_table(
        ["operation", "5,000 computations, microseconds", "50,000"],
        [[name, *(each[name] * 1e6 for each in edits)] for name in edits[0]],
    )
    print()
    print_reports(PROGRAMS, PROGRAM_SIZE)


def print_reports(forms: Iterable[str], size: int) -> None:
    """Print the table of every report on some of the `PROGRAMS`."""
    columns = ["form", "size", *reports.jobs(programs.training(1))]
    timing.print_table(columns, (_reports_row(name, size) for name in forms))


def _reports_row(name: str, size: int) -> list[str]:
    small, large = (reports.jobs(PROGRAMS[name](each)) for each in (size // 10, size))
    return [name, f"{size:,}", *map(_multiples, small.values(), large.values())]


def _row(name: str, make: Callable[[int], str], size: int) -> list[str | None]:
    texts = make(size // 10), make(size)
    cells: list[str | None] = [_on_both(partial(hloscope.loads, strict=True), *texts)]
    small, large = map(hloscope.loads, texts)
    for stage, job in STAGES.items():
        cells.append(None if (name, stage) in NOT_LINEAR else _on_both(job, small, large))
    cells.append(_on_both(_queries, small, large) if len(small.computations) > 3 else None)
    return [name, f"{size:,}", *cells]


def _on_both(job: Callable[..., object], small: object, large: object) -> str:
    return _multiples(partial(job, small), partial(job, large))


def _multiples(*jobs: Callable[[], object]) -> str:
    """The two sizes take turns, so that a change in the machine's speed touches both."""
    turns: list[list[float]] = []
    for _ in range(timing.REPEATS):
        turns.append([timing.once(each) for each in jobs])
        if len(turns) > 1 and sum(map(sum, turns)) > _SECONDS_PER_CELL:
            break
    seconds = [min(column) for column in zip(*turns, strict=True)]
    peaks = [timing.peak_bytes(each) for each in jobs]
    return f"{seconds[1] / seconds[0]:.1f}, {peaks[1] / peaks[0]:.1f}"


def _queries(module: hloscope.Module) -> None:
    """`can_reach` and `dominates`, both ways between the entry and every computation."""
    graph = hloscope.CallGraph(module)
    entry = module.entry
    for other in module.computations:
        graph.can_reach(entry, other), graph.can_reach(other, entry)
        graph.dominates(entry, other), graph.dominates(other, entry)


def _edit_seconds(count: int) -> dict[str, float]:
    module = hloscope.loads(generate.many_computations(count))
    entry, first, second = module.entry, module.computation("c0"), module.computation("c1")
    site = first.call_sites[0]
    operations = {
        "add and remove a call": lambda: entry.remove(site.clone(before=site)),
        "change a callee and back": lambda: (
            site.replace_callee(first, second),
            site.replace_callee(second, first),
        ),
        "read callers and callees": lambda: (dict(first.callers), dict(first.callees)),
    }
    return {
        name: timing.cpu_seconds(lambda job=job: [job() for _ in range(1000)]) / 1000
        for name, job in operations.items()
    }


@click.command()
@click.argument("forms", nargs=-1, type=click.Choice(list(PROGRAMS)))
@click.option("--size", default=PROGRAM_SIZE, type=click.IntRange(10), show_default=True)
def main(forms: tuple[str, ...], size: int) -> None:
    """Print how each report grows on FORMS, or on all, from a tenth of the size to the size."""
    print_reports(forms or PROGRAMS, size)


if __name__ == "__main__":
    main()
