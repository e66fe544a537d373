"""Records how busy the machine was while a suite ran. Other work distorts every ratio."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MOST_CORES = 0.15
"""How much other work still counts as a quiet machine."""


@contextmanager
def watched() -> Iterator[None]:
    """Print the load after the block, with a warning if other programs were at work."""
    start, before = time.monotonic(), _seconds_of_others()
    yield
    cores = max(_seconds_of_others() - before, 0) / (time.monotonic() - start)
    print(f"\n{described(cores, os.getloadavg()[0])}", flush=True)


def described(cores: float, average: float) -> str:
    line = f"Load: other programs used {cores:.2f} cores, and the load average is {average:.2f}."
    if cores <= MOST_CORES:
        return line
    return f"{line}\nWARNING: the machine was not quiet, so do not rely on these figures."


def _seconds_of_others() -> float:
    """The machine's CPU time, with what its host took from it, less ours and our children's."""
    user, nice, system, _, _, irq, soft_irq, stolen = map(
        int, Path("/proc/stat").read_text().split()[1:9]
    )
    busy = (user + nice + system + irq + soft_irq + stolen) / os.sysconf("SC_CLK_TCK")
    return busy - sum(os.times()[:4])
