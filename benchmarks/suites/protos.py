"""Reading a proto, which jaxlib makes from each file, against reading the same module as text."""

import statistics
import warnings
from functools import partial
from pathlib import Path

import hloscope
from benchmarks.timing import REPEATS, once, print_table
from hloscope.formats.jaxlib.bridge import to_proto_bytes

TARGET = 1.7


def row(path: Path) -> tuple[object, ...]:
    module = hloscope.load(path)
    try:
        with warnings.catch_warnings(action="ignore", category=hloscope.HloWarning):
            proto = to_proto_bytes(module)
    except hloscope.HloError:  # the file is newer than the installed jaxlib
        return path.name, module.instruction_count, None, None, None
    text = hloscope.dumps(module)
    turns = [[once(partial(hloscope.loads, x)) for x in (text, proto)] for _ in range(REPEATS)]
    from_text, from_proto = map(min, zip(*turns, strict=True))
    times = (1000 * from_text, 1000 * from_proto, from_proto / from_text)
    return path.name, module.instruction_count, *times


def run(files: list[Path]) -> None:
    columns = ["file", "instructions", "text, ms", "proto, ms", f"ratio (at most {TARGET})"]
    rows = [row(path) for path in files]
    ratios = [each[-1] for each in rows if each[-1] is not None]
    mean = statistics.geometric_mean(ratios) if ratios else None
    print_table(columns, [*rows, ("geometric mean", None, None, None, mean)])
