import random

import pytest
from support import exercises, samples
from support.excerpts import cut
from support.pastes import CHANGES, GLOG, MODULE

import hloscope
from hloscope import ParseError, dumps, loads
from hloscope.ir.partial import is_stand_in, knows_entry, knows_result, partial_note
from hloscope.ir.verify import verify
from hloscope.ir.walks import all_instructions

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.HloWarning")

CUTS = {
    "at a line": MODULE[: MODULE.index("  %zero")],
    "in a line": MODULE[: MODULE.index("custom_call_target") + 9],
    "before the entry": MODULE[: MODULE.index("ENTRY")],
    "in the middle": MODULE[: MODULE.index("  %square")] + "...\n" + MODULE[MODULE.index("  %z") :],
    "at the start": MODULE[MODULE.index("  %b =") :],
    "in the tables": MODULE[MODULE.index("FileLocations") :],
}


@pytest.mark.parametrize("text", CUTS.values(), ids=CUTS)
@pytest.mark.parametrize("change", [str, GLOG, CHANGES["markdown"]])
def test_a_cut_text_needs_the_flag_that_its_error_suggests(text, change):
    with pytest.raises(ParseError, match="--partial"):
        loads(change(text))
    module = loads(change(text), partial=True)
    hloscope.verify(module)
    assert module.is_partial


def test_the_flag_changes_nothing_in_a_whole_text():
    assert dumps(loads(MODULE, partial=True)) == dumps(loads(MODULE))


def test_a_typo_is_not_blamed_on_a_cut():
    with pytest.raises(ParseError, match=r"Did you mean %zero\?\n"):
        loads(MODULE.replace("%note, %zero", "%note, %zeros"))


def test_the_header_keeps_the_signature_true():
    for text in (CUTS["at a line"], CUTS["before the entry"]):
        report = hloscope.summary(loads(text, partial=True))
        assert (report.argument_bytes, report.output_bytes) == (128, 16)


def test_without_a_signature_the_result_is_unknown():
    module = loads(samples.CALLS[: samples.CALLS.index("  spare")], partial=True)
    assert knows_entry(module)
    assert not knows_result(module)
    assert "lines are missing from %main" in partial_note(module)


def test_half_a_line_is_not_taken_for_all_of_it():
    text = "ENTRY e {\n  t = (s8[], s8[]) parameter(0)\n  x = s8[] get-tuple-element(t), index=1"
    assert loads(text, partial=True).find("x") is None
    assert loads(text + "\n", partial=True).instruction("x").tuple_index == 1


def test_dots_may_swallow_the_end_of_one_computation_and_the_start_of_another():
    text = MODULE[: MODULE.index("  %b =")] + "...\n" + MODULE[MODULE.index("  %zero") :]
    module = loads(text, partial=True)
    assert module.instruction("zero").parent is not module.computation("plus")
    assert hloscope.RunCounts(module).runs(module.instruction("zero")) is None


def _real_texts():
    paths = sorted(samples.EXAMPLE.glob("*optimizations.txt"))
    assert paths
    return [MODULE, samples.CALLS, *(path.read_text() for path in paths)]


def _assert_true_to(whole, module):
    """What is not a stand-in is as it is in the whole module, and nothing more is dead."""
    hloscope.verify(module)
    verify(module, semantics=True)
    exercises.prints_what_it_reads(module)
    if not module.is_partial:
        return
    liveness, whole_liveness = hloscope.Liveness(module), hloscope.Liveness(whole)
    for each in all_instructions(module):
        if is_stand_in(each) or each.parameter_number is not None:
            continue
        original = whole.find(each.name)
        if isinstance(original, hloscope.Instruction):
            assert (each.opcode, each.shape) == (original.opcode, original.shape)
            assert dict(each.attributes) == dict(original.attributes)
            assert liveness.is_live(each) or not whole_liveness.is_live(original)


def test_every_prefix_is_a_partial_module_or_a_clear_error():
    whole = loads(MODULE)
    first = MODULE.index("\n", MODULE.index("  %a ="))
    for end in range(len(MODULE.rstrip())):
        try:
            module = loads(MODULE[:end], partial=True)
        except ParseError:
            assert end < first
        else:
            assert module.is_partial
            _assert_true_to(whole, module)


@pytest.mark.parametrize("seed", range(60))
def test_every_report_runs_on_any_part(seed):
    rng = random.Random(seed)
    text = rng.choice(_real_texts())
    part = cut(text, rng)
    if not any(" = " in line and line.endswith("\n") for line in part.splitlines(True)[1:]):
        return
    module = loads(part, partial=True)
    _assert_true_to(loads(text), module)
    for name in exercises.REPORTS:
        assert getattr(hloscope, name)(module).partial == module.is_partial
