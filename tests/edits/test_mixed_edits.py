"""Any sequence of edits gives results or `HloError`s, and leaves the module consistent.

HLOSCOPE_FUZZ=N makes N edits. `support.mixed_edits.run_case(case)` repeats a failed case.
"""

import os
from collections import Counter

import pytest
from support import fuzzing
from support.mixed_edits import EDITS_PER_CASE, run_case

from hloscope import edits


def test_random_sequences_of_all_edits():
    cases = range(int(os.environ.get("HLOSCOPE_FUZZ", 1000)) // EDITS_PER_CASE)
    *failures, _ = fuzzing.fuzz(cases, run_case)
    assert not failures, "\n".join(f"case {case}: {failure}" for case, failure in failures[:10])


@pytest.mark.filterwarnings("ignore::hloscope.HloWarning")
def test_each_kind_of_edit_is_made_and_many_are_refused():
    outcomes = sum(map(run_case, range(-20, 0)), Counter())
    made = {name for name, is_made in outcomes if is_made}
    assert made >= {*edits.__all__, "rewrite", "call", "fusion", "replace_computation"}
    refused = sum(count for (_, is_made), count in outcomes.items() if not is_made)
    assert 0.2 < refused / outcomes.total() < 0.8
