from pathlib import Path

import pytest

import hloscope

CASES = Path(__file__).parents[2] / "analysis" / "copies" / "cases"


@pytest.mark.parametrize(
    ("position", "name"),
    [("turned", "turned"), ("f", "wrapped"), ("done", "start"), ("g", None), ("inner", None)],
)
def test_why_explains_a_copy_by_any_of_its_names(position, name):
    copy = hloscope.why(CASES / "changes.hlo", position).copy
    assert (copy and copy.name) == name


def test_a_loop_of_unknown_length_counts_once_and_says_so():
    text = (CASES / "swap.hlo").read_text().partition(", backend_config")[0] + "\n}"
    report = hloscope.copies(hloscope.loads(text))
    assert {copy.runs for copy in report.copies} == {None}
    assert (report.total.bytes, report.total.unknown_runs) == (3 * 256, 3)


def test_a_misspelt_cause_is_refused():
    with pytest.raises(hloscope.HloError, match="Did you mean layout"):
        hloscope.copies(CASES / "changes.hlo").of_cause("layuot")


def test_a_copied_tuple_is_shown_as_one():
    pair = "(f32[8]{0}, f32[4]{0})"
    report = hloscope.copies(f"ENTRY e {{ x = {pair} parameter(0)  ROOT y = {pair} copy(x) }}")
    assert "%y    tuple  unknown" in str(report)
