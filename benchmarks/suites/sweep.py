"""`summary --all` on 2,000 modules with one worker and with two, as whole processes.

This is wall time, so it needs two idle cores.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import generate
from benchmarks.timing import print_table

MODULES = 2000
TARGET = 1.7
REPEATS = 3


def fill(folder: Path, most_layers: int) -> None:
    texts = [generate.model(1 + n * most_layers // 20) for n in range(20)]
    for number in range(MODULES):
        name = f"module_{number:04}.model.cpu_after_optimizations.txt"
        (folder / name).write_text(texts[number % len(texts)])


def seconds(folder: Path, jobs: int) -> float:
    command = [sys.executable, "-m", "hloscope", "summary", str(folder), "--all", f"--jobs={jobs}"]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def row(most_layers: int) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fill(folder, most_layers)
        megabytes = sum(path.stat().st_size for path in folder.iterdir()) // 10**6
        rounds = [(seconds(folder, 1), seconds(folder, 2)) for _ in range(REPEATS)]
    one, two = map(min, zip(*rounds, strict=True))
    return MODULES, megabytes, one, two, one / two


def run(files: list[Path]) -> None:
    """The modules are generated, in two ranges of size, whatever `files` holds."""
    columns = ["modules", "MB", "one worker, s", "two workers, s", f"ratio (at least {TARGET})"]
    print_table(columns, map(row, (10, 60)))
