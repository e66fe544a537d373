"""Test cases that are small .hlo files, each opening with its own expectation.

    // One sentence on the fact that this case pins down.
    // run: liveness --rules xla
    // live: %kept %spare
    // run: liveness --rules sound
    // dead: %spare %pair{1}
    HloModule barrier
    ...

A `run:` line names a subject and its options. The `key: words` lines under it are
checks, whose meaning the test file supplies:

    @each_run(Path(__file__).parent / "liveness")
    def test_case(run):
        liveness = Liveness(run.module, **run.options)
        run.check(live=lambda words: ..., dead=lambda words: ...)
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pytest

from hloscope.formats.text.parser import parse_module

_DIRECTIVE = re.compile(r"// ([a-z][a-z_-]*):(.*)")


@dataclass
class Run:
    """One `run:` line and the checks under it."""

    path: Path
    command: str
    checks: list[tuple[str, list[str]]] = field(default_factory=list)

    @property
    def subject(self):
        return self.command.split()[0]

    @property
    def options(self):
        """`--rules xla --ssa` as `{"rules": "xla", "ssa": True}`."""
        pairs = [option.partition(" ") for option in self.command.split(" --")[1:]]
        return {key.replace("-", "_"): value.strip() or True for key, _, value in pairs}

    @cached_property
    def module(self):
        """The file's module, parsed anew for each run."""
        return parse_module(self.path.read_text(), file=str(self.path))

    def check(self, **checkers):
        """Call the checker named by each check's key with its words, less any `%`."""
        assert self.checks, f"{self.path}: nothing is checked under 'run: {self.command}'"
        for key, words in self.checks:
            assert key in checkers, f"{self.path}: '{key}' is not one of {sorted(checkers)}"
            assert checkers[key](words) is not False, f"{self.path}: {key}: {' '.join(words)}"


def read_runs(path):
    """The runs in the comment lines that open a file."""
    runs = []
    for line in path.read_text().splitlines():
        if not line.startswith("//"):
            break
        match = _DIRECTIVE.fullmatch(line)
        if match is None:
            continue
        key, rest = match[1].replace("-", "_"), match[2].strip()
        if key == "run":
            runs.append(Run(path, rest))
        else:
            assert runs, f"{path}: '{key}:' comes before any 'run:'"
            runs[-1].checks.append((key, rest.replace("%", "").split()))
    assert runs, f"{path} has no 'run:' line"
    return runs


def each_run(folder):
    """Parametrize a test's argument `run` with every run of every .hlo file in `folder`."""
    runs = [run for path in sorted(Path(folder).glob("*.hlo")) for run in read_runs(path)]
    assert runs, f"{folder} has no cases"
    ids = [f"{run.path.stem}: {run.command}" for run in runs]
    return pytest.mark.parametrize("run", runs, ids=ids)
