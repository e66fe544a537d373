"""Any sequence of edits gives results or `HloError`s, and leaves the module consistent.

HLOSCOPE_FUZZ=N makes N edits, on every core. `support.mixed_edits.run_case(case)` repeats a case
that failed.
"""

import os

import pytest
from support import workers
from support.mixed_edits import EDITS_PER_CASE, run_case

from hloscope import edits

_LONG_RUN = os.environ.get("HLOSCOPE_FUZZ")


def test_random_sequences_of_all_edits():
    count, jobs = (int(_LONG_RUN), os.cpu_count()) if _LONG_RUN else (1000, 1)
    cases = range(count // EDITS_PER_CASE + 1)
    failures, passed = workers.run_all(run_case, cases, jobs)
    assert not failures, "\n".join(f"case {case}: {failures[case]}" for case in [*failures][:10])
    assert len(passed) == len(cases)


@pytest.mark.filterwarnings("ignore::hloscope.HloWarning")
def test_each_kind_of_edit_is_made_and_some_are_refused():
    names = [*edits.__all__, "rewrite", "call", "fusion", "replace_computation"]
    unseen = {(name, True) for name in names} | {("outline", False), ("call", False)}
    for case in range(300):
        unseen.difference_update(run_case(case) if unseen else ())
    assert not unseen
