"""Each stage's CPU time over XLA's. The two take turns, and the least time of each counts."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import hloscope
from benchmarks import timing, work
from benchmarks.peer import Peer, scheduled_by_xla

# The column, what we run on a module, and the stage of XLA's that it is divided by.
STAGES = [
    ("print", hloscope.dumps, "print"),
    ("call graph", work.call_graph, "call_graph"),
    ("domains", work.domains, "domains"),
    ("dataflow", work.dataflow, "dataflow_with_uses"),
    ("liveness", work.liveness, "dataflow_with_uses"),
    ("liveness, XLA's rules", work.xla_liveness, "dataflow_with_uses"),
    ("aliasing", work.aliasing, "alias"),
]


def run(files: list[Path]) -> None:
    ratios = {file.stem: _ratios(file) for file in files}
    columns = [
        [r for r in column if r is not None] for column in zip(*ratios.values(), strict=True)
    ]
    means = [geometric_mean(column) if column else None for column in columns]
    timing.print_table(
        ["module", "strict parse", *(name for name, _, _ in STAGES), "live ranges"],
        [*([name, *row] for name, row in ratios.items()), ["geometric mean", *means]],
    )


def _ratios(file: Path) -> list[float | None]:
    text = file.read_text()
    ratios = [_ratio(file, "parse", lambda: hloscope.loads(text, strict=True), frees=False)]
    module = hloscope.loads(text)
    ratios += [_ratio(file, theirs, partial(ours, module)) for _, ours, theirs in STAGES]
    del module
    return [*ratios, _live_range_ratio(file)]


def _live_range_ratio(file: Path) -> float | None:
    """On XLA's schedule, with the aliasing already built on both sides."""
    text = scheduled_by_xla(file)
    if text is None:
        return None
    module = hloscope.loads(text)
    aliasing = hloscope.Aliasing(module)
    with tempfile.NamedTemporaryFile("w") as scheduled:
        print(text, file=scheduled, flush=True)
        ours = partial(hloscope.LiveRanges, module, aliasing=aliasing)
        return _ratio(Path(scheduled.name), "live_ranges", ours)


def _ratio(file: Path, stage: str, ours: Callable[[], object], frees: bool = True) -> float | None:
    our_times, their_times = [], []
    with Peer(file) as peer:
        for _ in range(timing.REPEATS):
            seconds = peer.seconds(stage)
            if not seconds:
                return None
            their_times.append(seconds)
            our_times.append(timing.once(ours, frees=frees))
    return min(our_times) / min(their_times)
