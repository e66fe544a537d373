"""Whole processes, over Python with jaxlib parsing the same module as we print it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import hloscope
from benchmarks import timing

JAXLIB = (
    "import sys; from jaxlib import _hlo; m = _hlo.hlo_module_from_text(open(sys.argv[1]).read())"
)
LOAD = "import sys, hloscope; m = hloscope.load(sys.argv[1])"
# The process reports its own peak: what `wait` gives includes the parent's, from before exec.
PEAK = "; print(next(l.split()[1] for l in open('/proc/self/status') if l.startswith('VmHWM')))"


def run(files: list[Path]) -> None:
    columns = ["module", "summary, s", "jaxlib, s", "ratio", "load, MB", "jaxlib, MB", "ratio"]
    timing.print_table(columns, map(_row, files))


def _row(file: Path) -> list[object]:
    with tempfile.NamedTemporaryFile(suffix=".hlo") as printed:
        Path(printed.name).write_text(hloscope.dumps(hloscope.load(file)))
        # jaxlib gets the file as it is, unless that is in a syntax too new for it.
        readable = subprocess.run([sys.executable, "-c", JAXLIB, file], capture_output=True)
        theirs = printed.name if readable.returncode else str(file)
        turns = [
            (_wall_seconds("-m", "hloscope", "summary", file), _wall_seconds("-c", JAXLIB, theirs))
            for _ in range(timing.REPEATS)
        ]
        our_peak, their_peak = _peak_mb(LOAD, str(file)), _peak_mb(JAXLIB, printed.name)
    ours, xla = map(min, zip(*turns, strict=True))
    return [file.stem, ours, xla, ours / xla, our_peak, their_peak, our_peak / their_peak]


def _wall_seconds(*arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
    return time.perf_counter() - start


def _peak_mb(program: str, file: str) -> int:
    return int(subprocess.check_output([sys.executable, "-c", program + PEAK, file])) // 1024
