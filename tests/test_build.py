"""The compiled install holds what pyproject.toml says that it does."""

import importlib
import re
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
