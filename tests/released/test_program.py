"""What was written against the first release, commit d18fb6b, still works."""

import subprocess
import sys
from pathlib import Path

from support.promises import broken_promises

HERE = Path(__file__).parent
ROOT = HERE.parents[1]


def lines_of(path):
    return path.read_text(encoding="utf-8").splitlines()


def test_its_program_prints_the_same_answers_and_fingerprints():
    command = [sys.executable, HERE / "program.py"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.splitlines() == lines_of(HERE / "program.v1.txt"), done.stderr


def test_its_names_flags_and_keys_are_all_kept():
    released, now = lines_of(HERE / "public.v1.txt"), lines_of(HERE.parent / "public.txt")
    assert broken_promises(released, now) == []
