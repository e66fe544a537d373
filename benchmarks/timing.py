"""How the suites measure, and how they print."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence

REPEATS = 5


def once(work: Callable[[], object], *, frees: bool = True) -> float:
    """The CPU seconds of one run, with the collector on, as a library user has it.

    The time includes the collection that the run's new objects have made due and,
    with `frees`, dropping the result.
    """
    gc.collect()
    start = time.process_time()
    result = work()
    if frees:
        del result
    _ = [[] for _ in range(gc.get_threshold()[0] + 1)]
    return time.process_time() - start


def cpu_seconds(work: Callable[[], object], repeats: int = REPEATS, *, frees: bool = True) -> float:
    """The least of several runs. Noise only ever adds."""
    return min(once(work, frees=frees) for _ in range(repeats))


def peak_bytes(work: Callable[[], object]) -> int:
    """The most that Python has allocated at once during a run."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, a row at a time. Floats get two decimals and `None` a dash."""
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for row in rows:
        cells = [f"{c:.2f}" if isinstance(c, float) else "-" if c is None else str(c) for c in row]
        print(f"| {' | '.join(cells)} |", flush=True)
