"""The memory report beside loading, and our schedules beside XLA's."""

from pathlib import Path

from benchmarks.peer import scheduled_by_xla
from benchmarks.timing import cpu_seconds, once, print_table
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.heap import minimum_bytes
from hloscope.formats.loading import load, loads
from hloscope.passes import flatten_call_graph, schedule
from hloscope.reports.memory import memory


def run(files: list[Path]) -> None:
    print("The report, from the module's text alone, in CPU seconds:\n")
    print_table(["module", "evidence", "load", "report", "report / load"], map(_timed, files))
    print("\nThe least memory that each schedule needs, by XLA's measure:\n")
    columns = ["module", "XLA's bytes", "our bytes", "ours / XLA's", "our seconds"]
    print_table(columns, map(_scheduled, files))


def _timed(file: Path) -> list[object]:
    loading = cpu_seconds(lambda: load(file), 3, frees=False)
    module = load(file)
    reporting = cpu_seconds(lambda: memory(module, estimate=True), 3)
    evidence = "schedule" if module.is_scheduled else "unscheduled"
    return [file.stem, evidence, loading, reporting, reporting / loading]


def _scheduled(file: Path) -> list[object]:
    module = load(file)
    flatten_call_graph(module)
    seconds = once(lambda: schedule(module))
    ours = minimum_bytes(LiveRanges(module, rules="xla"))
    text = scheduled_by_xla(file)
    theirs = None if text is None else minimum_bytes(LiveRanges(loads(text), rules="xla"))
    return [file.stem, theirs, ours, ours / theirs if theirs else None, seconds]
