"""`copies` and `donation`, and the other commands that repeat what they say."""

import json
from pathlib import Path

from click.testing import CliRunner

from hloscope.cli.main import main

CASES = Path(__file__).parents[2] / "analysis" / "copies" / "cases"
LOOP = CASES / "read_after_update.hlo"


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == status, result.output
    return result.stdout


def test_copies_and_why_give_the_same_reason():
    reason = json.loads(run("copies", LOOP, "--json"))["copies"][0]["reason"]
    assert "%update overwrites the array, and %read reads the old one afterwards" in reason
    assert reason in run("copies", LOOP)
    assert reason in run("why", LOOP, "saved")


def test_memory_points_to_donation_when_it_would_save_bytes():
    path = CASES / "read_only.hlo"
    assert "512 B of arguments could be donated" in run("memory", path)
    assert "output 0 is its next version" in run("donation", path)
    assert "hloscope donation" not in run("memory", CASES / "unordered_read.hlo")
