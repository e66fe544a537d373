from pathlib import Path

import pytest
from support.random_modules import random_module

from hloscope import HloError, Liveness, Position
from hloscope.reports.why import why

CASES = Path(__file__).parents[1] / "analysis" / "liveness"


def test_a_live_position_has_a_chain_with_reasons():
    report = why(CASES / "dead_carry.hlo", "%limit")
    assert report.is_live
    assert report.reason == "It leads to %out, the module's result."
    assert [(step.reason, step.position) for step in report.chain] == [
        ("", "limit"),
        ("read by", "goes_on"),
        ("is the condition of", "loop"),
        ("unpacked by", "out"),
    ]


def test_a_chain_can_end_in_an_effect():
    report = why(CASES / "effect_below_a_call.hlo", "limit")
    assert report.reason == "It leads to %sent, which has a side effect."
    assert report.chain[-1].reason == "is needed to run"


@pytest.mark.parametrize("position", ["first_right", "loop{2}", "state{ 2 }", "squared"])
def test_a_dead_position_names_its_readers_through_the_loop(position):
    report = why(CASES / "dead_carry.hlo", position)
    assert not report.is_live
    (reader,) = report.readers
    assert reader.position == "squared"
    assert "only feeds the loop state %loop{2}" in reader.reason


def test_a_dead_call_is_the_reader_and_not_its_live_callee():
    (reader,) = why(CASES / "shared_callee.hlo", "ignored").readers
    assert (reader.position, reader.reason) == ("unused", "nothing needs its result")


def test_a_dead_result_of_something_that_runs():
    report = why(CASES / "effect_below_a_call.hlo", "report")
    assert "runs all the same, for the side effect of %sent" in report.reason


@pytest.mark.parametrize(
    ("position", "message"),
    [
        ("squard", "Did you mean %squared"),
        ("loop{3}", r"%loop: .* has no index \{3\}"),
        ("loop{-1}", "write it as name or"),
        ("", "write it as name or"),
        ("body", "is a computation, not an instruction. Its root is %next"),
    ],
)
def test_bad_positions(position, message):
    with pytest.raises(HloError, match=message):
        why(CASES / "dead_carry.hlo", position)


@pytest.mark.parametrize("seed", range(12))
def test_no_reader_of_a_dead_position_runs(seed):
    module = random_module(seed)
    liveness = Liveness(module)
    for position in liveness.dead_positions()[::9]:
        report = why(module, position)
        assert not report.is_live
        for reader in report.readers:
            assert not liveness.runs(module.instruction(reader.position))
    assert why(module, Position(module.entry.root)).reason == "It is the module's result."
