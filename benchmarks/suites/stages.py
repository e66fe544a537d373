"""Each stage's CPU time over XLA's. The two take turns, and the least time of each counts."""

import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import hloscope
from benchmarks import timing, work
from benchmarks.peer import Peer, scheduled_by_xla

Ratio = Callable[[Path], float | None]


def run(files: list[Path]) -> None:
    # Each module gets a process of its own, as it does in XLA. One whose heap earlier modules
    # have cut up takes up to half as long again to walk a module.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        by_stage = zip(*pool.map(_ratios, files), strict=True)
    columns = ["stage", *(file.stem for file in files), "geometric mean"]
    timing.print_table(columns, map(_row, STAGES, by_stage))


def _ratios(file: Path) -> list[float | None]:
    return [ratio(file) for ratio in STAGES.values()]


def _row(name: str, ratios: Sequence[float | None]) -> list[object]:
    known = [ratio for ratio in ratios if ratio is not None]
    return [name, *ratios, geometric_mean(known) if known else None]


def _parse(file: Path) -> float | None:
    read = partial(hloscope.loads, file.read_text(), strict=True)
    return _ratio(file, "parse", lambda: timing.once(read, frees=False))


def _analysis(ours: Callable[[hloscope.Module], object], theirs: str, file: Path) -> float | None:
    job = partial(ours, hloscope.loads(file.read_text()))
    return _ratio(file, theirs, lambda: timing.once(job))


def _live_ranges(file: Path) -> float | None:
    """On XLA's schedule, with the aliasing already built on both sides."""
    text = scheduled_by_xla(file)
    if text is None:
        return None
    module = hloscope.loads(text)
    job = partial(hloscope.LiveRanges, module, aliasing=hloscope.Aliasing(module))
    with tempfile.NamedTemporaryFile("w") as scheduled:
        print(text, file=scheduled, flush=True)
        return _ratio(Path(scheduled.name), "live_ranges", lambda: timing.once(job))


def _verifier(file: Path) -> float | None:
    """Both sides read the module again for each turn, so no attribute has been decoded yet."""
    text = file.read_text()
    return _ratio(file, "verify", lambda: timing.once(partial(work.verifier, hloscope.loads(text))))


def _ratio(file: Path, stage: str, our_seconds: Callable[[], float]) -> float | None:
    our_times, their_times = [], []
    with Peer(file) as peer:
        for _ in range(timing.REPEATS):
            seconds = peer.seconds(stage)
            if not seconds:
                return None
            their_times.append(seconds)
            our_times.append(our_seconds())
    return min(our_times) / min(their_times)


STAGES: dict[str, Ratio] = {
    "strict parse": _parse,
    "print": partial(_analysis, hloscope.dumps, "print"),
    "call graph": partial(_analysis, work.call_graph, "call_graph"),
    "domains": partial(_analysis, work.domains, "domains"),
    "dataflow": partial(_analysis, work.dataflow, "dataflow_with_uses"),
    "liveness": partial(_analysis, work.liveness, "dataflow_with_uses"),
    "liveness, XLA's rules": partial(_analysis, work.xla_liveness, "dataflow_with_uses"),
    "aliasing": partial(_analysis, work.aliasing, "alias"),
    "live ranges": _live_ranges,
    "full verifier": _verifier,
    "cost": partial(_analysis, work.cost, "cost"),
    "cost, XLA's rules": partial(_analysis, work.xla_cost, "cost"),
    "reachability": partial(_analysis, work.reachability, "reachability"),
}
