"""That the benchmarks which need no XLA still run, and that they notice a busy machine."""

import sys

import pytest

import hloscope
from benchmarks import generate, load, timing, work
from benchmarks.suites import commands

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


def test_a_busy_machine_gets_a_warning():
    assert "WARNING" not in load.described(0.02, 1.0)
    assert "WARNING" in load.described(0.9, 2.0)


@on_linux
def test_the_load_is_recorded(capsys):
    with load.watched():
        pass
    assert "Load: other programs used" in capsys.readouterr().out


def test_the_stages_give_whole_answers():
    module = hloscope.loads(generate.model(2))
    assert work.verifier(module) == []
    assert work.cost(module).flops > 0
    assert work.xla_cost(module).flops > 0


@on_linux
def test_commands_are_timed_beside_another_install(tmp_path, monkeypatch, capsys):
    file = tmp_path / "model.hlo"
    file.write_text(generate.model(1))
    monkeypatch.setattr(timing, "REPEATS", 1)
    monkeypatch.setattr(commands, "COMMANDS", ["summary"])
    monkeypatch.setenv("HLOSCOPE_BESIDE", sys.executable)
    commands.run([file])
    header, _, row = capsys.readouterr().out.splitlines()
    assert "ratio" in header
    assert row.count("|") == header.count("|")
