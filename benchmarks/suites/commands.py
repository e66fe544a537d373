"""Whole commands as processes: CPU seconds and peak memory, beside another install of hloscope.

To compare with one, such as the last release, name its Python in `HLOSCOPE_BESIDE`.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import timing

COMMANDS = ["summary", "check", "memory", "html -o -", "facts"]


def run(files: list[Path]) -> None:
    pythons = [sys.executable, *filter(None, [os.environ.get("HLOSCOPE_BESIDE")])]
    columns = [
        "source",
        "command",
        "s",
        "MB",
        *["beside, s", "beside, MB", "ratio"] * len(pythons[1:]),
    ]
    timing.print_table(columns, (row for file in files for row in _rows(pythons, file)))


def _rows(pythons: list[str], file: Path) -> Iterator[list[object]]:
    for command in COMMANDS:
        arguments = ["-m", "hloscope", *command.split(), str(file)]
        turns = [[_usage([each, *arguments]) for each in pythons] for _ in range(timing.REPEATS)]
        ours, *others = map(min, zip(*turns, strict=True))
        beside = [cell for other in others for cell in (*other, ours[0] / other[0])]
        yield [file.name, command.split()[0], *ours, *beside]


def _usage(arguments: list[str]) -> tuple[float, int]:
    """The CPU seconds and the peak MB, which is at least that of this process when it forked."""
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise RuntimeError(f"{' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024
