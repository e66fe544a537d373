"""Skipping the long stretches of a log changes no answer and no line number."""

import textwrap
import warnings
from pathlib import Path

import pytest

import hloscope
from hloscope import ParseError
from hloscope.formats.pasted import long_logs

MODULE = """HloModule m
ENTRY main {
  x = f32[8] parameter(0)
  ROOT y = f32[8] negate(x)
}
"""
LINES = 50_000
FILLERS = ["\n" * LINES, "x\n" * LINES, "I0412 08:15:03.44 a.py:8] Failed to f(x)=[1]\n" * LINES]
each_filler = pytest.mark.parametrize("filler", FILLERS, ids=["blank", "letters", "prefixes"])


@pytest.fixture(autouse=True)
def _low_limit(monkeypatch):
    monkeypatch.setattr(long_logs, "MOST_OTHER_LINES", LINES // 2)


@each_filler
def test_modules_and_errors_keep_their_lines(filler):
    with pytest.raises(ParseError, match="%z") as raised:
        hloscope.loads(f"log\n{filler}{MODULE.replace('(x)', '(z)')}{filler}")
    assert raised.value.line == LINES + 5
    log = f"log\n{filler}{MODULE}{filler}{MODULE}{filler}"
    labels = [each.label for each in hloscope.list_dump(log.encode()).modules]
    assert labels == [f"1: m (line {LINES + 2})", f"2: m (line {2 * LINES + 7})"]


@each_filler
def test_an_out_of_memory_error_is_found(filler):
    error = (Path(__file__).parents[3] / "examples/errors/tpu.log").read_text()
    assert hloscope.memory(filler + error + filler).peak_bytes == hloscope.memory(error).peak_bytes


def test_hlo_that_runs_on_without_a_sign_is_read_whole():
    numbers = "\n".join(textwrap.wrap(", ".join(map(str, range(9000))), 30))
    module = hloscope.loads(f"log\nmain {{\n  c = s32[9000] constant({{{numbers}}})\n}}\nlog\n")
    assert module.entry.root.literal.count(",") == 8999


@pytest.mark.parametrize(
    ("line", "limit"),
    [("ROOT\n", "25,000 lines of other"), ("ROOT = \\n" * 9, "100,000 lines for")],
)
def test_the_limits(line, limit, monkeypatch):
    monkeypatch.setattr(long_logs, "MOST_LINES", 2 * LINES)
    with pytest.raises(ParseError, match=f"over the limit of {limit}"):
        hloscope.loads("log\n" + line * LINES + MODULE)


def test_the_search_stops_at_the_limit():
    searched = []
    with pytest.raises(ParseError, match="over the limit"):
        long_logs.lines_near("x\n" * 100 * LINES, None, lambda chunk: not searched.append(chunk))
    assert sum(chunk.count("\n") for chunk in searched) < LINES


@pytest.mark.parametrize(
    "parts", [["%a = () tuple()"], ["add (a: f32[]) -> f32[] {", "ROOT a = f32[] parameter(0)\n}"]]
)
def test_hlo_without_a_typed_assignment_is_still_found(parts):
    noise = "I0412 08:15:03.44 a.py:8] working\n" * 1500
    with warnings.catch_warnings(action="ignore", category=hloscope.HloWarning):
        module = hloscope.loads(noise + noise.join(f"{part}\n" for part in parts) + noise)
    assert module.entry.root.name == "a"
    assert len(parts) == 1 or module.entry.name == "add"
