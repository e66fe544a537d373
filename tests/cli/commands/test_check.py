import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from hloscope.cli.main import main

CASES = Path(__file__).parents[2] / "analysis" / "copies" / "cases"
LOOP = CASES / "read_after_update.hlo"
INVALID = "HloModule bad\nENTRY main {\n x = f32[4] parameter(0)\n ROOT t = (f32[5]) tuple(x)\n}"


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == status, result.output
    return result.stdout


def test_findings_alone_exit_0():
    (finding,) = json.loads(run("check", LOOP, "--json", "--min-size", 0))["findings"]
    assert {"kind", "bytes", "message", "sources"} <= finding.keys()
    output = run("check", LOOP, "--min-size", 0)
    assert "twice in every trip of a loop, 5.00 KiB in all" in output
    assert finding["advice"] in output


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--max-peak 1GiB --forbid sort", 0),
        ("--max-peak 100", 1),
        ("--forbid sort --forbid copy", 1),
        ("--min-size 0 --fail-on copy-in-loop", 1),
        ("--max-peak lots", 2),
        ("--forbid cpoy", 2),
        ("--fail-on copies", 2),
    ],
)
def test_exit_status(options, status):
    assert ("broken" in run("check", LOOP, *options.split(), status=status)) == (status == 1)


def test_an_invalid_module_exits_1_and_an_unreadable_one_2(tmp_path):
    path = tmp_path / "bad.hlo"
    path.write_text(INVALID)
    assert "bad is not valid" in run("check", path, status=1)
    path.write_text(INVALID[:-9])
    assert not run("check", path, status=2)


def test_a_whole_folder(tmp_path):
    shutil.copy(LOOP, tmp_path / "module_0001.loop.before_optimizations.txt")
    shutil.copy(CASES / "changes.hlo", tmp_path / "module_0002.other.before_optimizations.txt")
    sweep = ("check", tmp_path, "--all", "--jobs", 1)
    assert "2 modules checked: 0 failed, 0 findings" in run(*sweep)
    assert "forbid while: found 1: %loop" in run(*sweep, "--forbid", "while", status=1)
    (tmp_path / "module_0003.bad.before_optimizations.txt").write_text(INVALID)
    modules = json.loads(run(*sweep, "--json", status=1))["modules"]
    assert [each["report"]["ok"] for each in modules] == [True, True, False]
    (tmp_path / "module_0004.cut.before_optimizations.txt").write_text(INVALID[:-9])
    assert "1 module could not be read" in run(*sweep, status=2)
