"""The compiled install holds what pyproject.toml says that it does."""

import importlib
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import hloscope

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "hloscope"
LAYERS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["hloscope"]
FILES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("[!_]*.py"))


def is_hot(file):
    return any(map(file.is_relative_to, LAYERS["hot"])) and file.as_posix() not in LAYERS["cold"]


def is_binary(file):
    module = importlib.import_module(".".join(["hloscope", *file.with_suffix("").parts]))
    return not module.__file__.endswith(".py")


def test_the_lists_name_only_what_exists():
    assert [name for name in LAYERS["hot"] + LAYERS["cold"] if not (PACKAGE / name).exists()] == []


@pytest.mark.skipif(not hloscope.is_compiled(), reason="this install is not compiled")
def test_exactly_the_hot_files_ship_compiled():
    assert list(filter(is_binary, FILES)) == list(filter(is_hot, FILES))


def test_only_compiled_files_may_read_private_names():
    waives = re.compile(r"# *(ruff: *)?noqa\b(?!:)|noqa:.*SLF|getattr\([^,]+, \"_[a-z]")
    waiving = [file for file in FILES if waives.search((PACKAGE / file).read_text("utf-8"))]
    # JAX has no public way to ask a lowering for its platform or its hidden arguments.
    assert [file.as_posix() for file in waiving if not is_hot(file)] == ["formats/jaxlib/live.py"]


FREED_AT_EVERY_DEPTH = """
import hloscope

module = hloscope.loads("main { x = f32[8] parameter(0) ROOT y = f32[8] abs(x) }")
for depth in range(120):
    value = hloscope.Dataflow(module).values[0]
    nested = [value, *value.uses, *value.positions, *hloscope.CallGraph(module).nodes]
    del value
    for _ in range(depth):
        nested = [nested]
    del nested
"""


def test_results_can_be_freed_deep_inside_other_objects():
    checked = {**os.environ, "PYTHONMALLOC": "debug"}  # aborts on a write outside an object
    command = [sys.executable, "-c", FREED_AT_EVERY_DEPTH]
    done = subprocess.run(command, env=checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
