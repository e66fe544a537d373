"""Reading a proto, which jaxlib makes from each file, against reading the same module as text."""

import warnings
from pathlib import Path

import hloscope
from benchmarks.timing import cpu_seconds, print_table
from hloscope.formats.jaxlib.bridge import to_proto_bytes

TARGET = 5


def row(path: Path) -> tuple[object, ...]:
    module = hloscope.load(path)
    try:
        with warnings.catch_warnings(action="ignore", category=hloscope.HloWarning):
            proto = to_proto_bytes(module)
    except hloscope.HloError:  # the file is newer than the installed jaxlib
        return path.name, module.instruction_count, None, None, None
    text = hloscope.dumps(module)
    from_text = cpu_seconds(lambda: hloscope.loads(text))
    from_proto = cpu_seconds(lambda: hloscope.loads(proto))
    times = (1000 * from_text, 1000 * from_proto, from_proto / from_text)
    return path.name, module.instruction_count, *times


def run(files: list[Path]) -> None:
    columns = ["file", "instructions", "text, ms", "proto, ms", f"ratio (at most {TARGET})"]
    print_table(columns, map(row, files))
