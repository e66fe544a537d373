"""`diff` after one edit and a renaming of everything, against the time to load both modules."""

import tempfile
from pathlib import Path

import hloscope
from benchmarks.timing import cpu_seconds, print_table

TARGET = 8


def edited(path: Path) -> hloscope.Module:
    """The module with one instruction inserted in its middle, and with new names."""
    module = hloscope.load(path)
    instructions = [each for body in module.computations for each in body.instructions]
    fitting = [each for each in instructions if each.opcode.is_elementwise and each.users]
    chosen = fitting[len(fitting) // 2]
    chosen.replace_all_uses_with(chosen.parent.add("copy", chosen.shape, [chosen]))
    for number, instruction in enumerate(instructions):
        instruction.rename(f"renamed_{number}")
    return module


def row(path: Path, other: Path) -> tuple[object, ...]:
    hloscope.save(edited(path), other)
    loading = cpu_seconds(lambda: (hloscope.load(path), hloscope.load(other)), 3, frees=False)
    whole = cpu_seconds(lambda: hloscope.diff(path, other), 3)
    report = hloscope.diff(path, other)
    reported = len(report.added + report.removed + report.changed)
    return path.name, report.before.instructions, reported, loading, whole, whole / loading


def run(files: list[Path]) -> None:
    columns = ["file", "instructions", "reported", "load both, s", "load and diff, s"]
    with tempfile.TemporaryDirectory() as folder:
        rows = (row(path, Path(folder, "edited.hlo")) for path in files)
        print_table([*columns, f"ratio (at most {TARGET})"], rows)
