"""The note that a command was slow because hloscope is not compiled."""

import pytest
from support.samples import CALLS, hloscope_command

import hloscope

INSTRUCTIONS = hloscope.loads(CALLS).instruction_count


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch, tmp_path):
    """Make two small modules count as much work, and one not."""
    monkeypatch.setattr("hloscope.cli.main._SLOW_UNCOMPILED", 2 * INSTRUCTIONS)
    monkeypatch.setattr(hloscope, "is_compiled", lambda: False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.hlo").write_text(CALLS)
    (tmp_path / "b.hlo").write_text(CALLS.replace("abs(", "sine("))


@pytest.mark.parametrize(
    ("words", "status"),
    [("facts a.hlo b.hlo", 0), ("diff a.hlo b.hlo --json", 1), ("summary . --all", 0)],
)
def test_it_is_said_once_and_changes_nothing_else(words, status, monkeypatch):
    slow = hloscope_command(*words.split())
    (note,) = slow.stderr.splitlines()
    assert f"not compiled, so reading {2 * INSTRUCTIONS} instructions" in note
    assert "HLOSCOPE_COMPILE=1" in note
    monkeypatch.setattr(hloscope, "is_compiled", lambda: True)
    fast = hloscope_command(*words.split())
    assert (fast.stderr, fast.stdout, fast.exit_code) == ("", slow.stdout, status)
    assert slow.exit_code == status


def test_little_work_is_silent_however_long_the_text_and_whatever_ran_before():
    padded = CALLS.replace("abs(a)", f'abs(a), backend_config="{"x" * 1_000_000}"')
    assert [hloscope_command("dead", "-", stdin=padded).stderr for _ in range(2)] == ["", ""]
