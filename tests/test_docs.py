"""Runs the examples of the README and the docs, in a folder that holds a copy of examples/.

A page's `python` blocks run in order in one namespace. In `console` blocks, each
line shown under a command must appear in its output, with `...` standing for anything.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page_id(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def run_session(text):
    for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        program = f'hloscope() {{ python -m hloscope "$@"; }}\n{command}'
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "PYTHONIOENCODING": "utf-8"}
        done = subprocess.run(
            ["sh", "-c", program], capture_output=True, encoding="utf-8", env=environment
        )
        output = " ".join((done.stderr + done.stdout).split())
        assert done.returncode in (0, 1) or any("error" in line for line in shown), output
        assert "Traceback" not in output
        for line in shown:
            pieces = [re.escape(piece.strip()) for piece in " ".join(line.split()).split("...")]
            assert re.search(".*".join(pieces), output), f"{command}\n{line}\n{done.stdout}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=page_id
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "examples" / "tutorials")
    namespace = {"__name__": "docs"}
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        if block[1] == "console":
            run_session(block[2])
        else:
            blank_lines = "\n" * text.count("\n", 0, block.start(2))
            exec(compile(blank_lines + block[2], str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_architecture_maps_each_folder_and_names_only_real_paths():
    package = ROOT / "src" / "hloscope"
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    paths = set(re.findall(r"`([\w./]+(?:/|\.pyi?))`", text))
    folders = {f"{each.parent.relative_to(package)}/" for each in package.glob("*/**/__init__.py")}
    assert folders - paths == set()
    assert [p for p in paths if not (package / p).exists() and not (ROOT / p).exists()] == []
