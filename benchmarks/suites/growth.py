"""Time and memory at ten times the size, as multiples. Linear growth gives about 10."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import hloscope
from benchmarks import generate, timing, work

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


def _row(name: str, make: Callable[[int], str], size: int) -> list[str | None]:
    texts = make(size // 10), make(size)
    cells: list[str | None] = [_multiples(partial(hloscope.loads, strict=True), *texts)]
    small, large = map(hloscope.loads, texts)
    for stage, job in STAGES.items():
        cells.append(None if (name, stage) in NOT_LINEAR else _multiples(job, small, large))
    cells.append(_multiples(_queries, small, large) if len(small.computations) > 3 else None)
    return [name, f"{size:,}", *cells]


def _multiples(job: Callable[[Any], object], small: object, large: object) -> str:
    """The two sizes take turns, so that a change in the machine's speed touches both."""
    jobs = partial(job, small), partial(job, large)
    turns = [[timing.once(each) for each in jobs] for _ in range(timing.REPEATS)]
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
