"""The `hlo_baseline` fixture, in runs of pytest of their own."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.traced import chain

pytest_plugins = ["pytester"]

PLUGIN = "hloscope.pytest_plugin"
TESTS = """
import pytest

@pytest.mark.parametrize("case", ["a/b", "a:b", "A/B", "x" * 300])
def test_step(hlo_baseline, case):
    hlo_baseline("step.hlo")

class TestPair:
    def test_step(self, hlo_baseline):
        hlo_baseline("step.hlo", tolerance="50%")
        hlo_baseline("step.hlo", name="eval", tolerance="50%", forbid="sort")
"""


@pytest.fixture
def run(pytester, monkeypatch):
    """Run pytest on a program of some size. Naming the plugin does no harm if it is installed."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("COLUMNS", "500")

    def with_size(size, *options):
        (pytester.path / "step.hlo").write_text(chain((3, "add", size)))
        return pytester.runpytest_subprocess("-p", PLUGIN, *options)

    return with_size


def test_from_no_baseline_to_a_failure_and_a_gain(pytester, run):
    pytester.makepyfile(test_model=TESTS)
    result = run(100)
    result.assert_outcomes(failed=5)
    result.stdout.fnmatch_lines(["*no baseline here yet; pytest --hloscope-update writes one"])

    result = run(100, "--hloscope-update", "-p", "xdist", "-n", "2")
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines(["*TestPair::test_step: baseline: wrote *"])
    names = {path.name.lower() for path in (pytester.path / "baselines" / "test_model").iterdir()}
    assert len(names) == 6
    assert {"testpair.test_step.json", "testpair.test_step.eval.json"} < names

    result = run(120)
    result.assert_outcomes(failed=4, passed=1)
    result.stdout.fnmatch_lines(["*FLOPs: grew*f.py:3 (+20 FLOP)", "*--hloscope-update rewrites*"])

    result = run(90)
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines(["*FLOPs: fell*; pytest --hloscope-update keeps the gain"])


def test_two_programs_cannot_share_a_file(pytester, run):
    pytester.makepyfile("""
        def test_twice(hlo_baseline):
            hlo_baseline("step.hlo", baseline="mine.json")
            hlo_baseline("step.hlo", baseline="mine.json")
        """)
    run(100, "--hloscope-update").stdout.fnmatch_lines(["*has used*mine.json already*"])
    assert (pytester.path / "mine.json").exists()


def test_pytest_finds_it_and_pays_next_to_nothing_for_it():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["pytest11"] == {PLUGIN: PLUGIN}
    code = f"import sys, {PLUGIN}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("hloscope", "jax", "numpy", "click", "google.protobuf")
    assert {name for name in loaded if name.startswith(heavy)} == {"hloscope", PLUGIN}


def test_a_test_cannot_update_its_own_baseline(pytester, run):
    pytester.makepyfile("def test_it(hlo_baseline): hlo_baseline('step.hlo', update=True)")
    run(100).stdout.fnmatch_lines(["*can never fail; run pytest --hloscope-update"])
