"""Damaged input gives a result or an `HloError`, and nothing else.

HLOSCOPE_FUZZ=N runs N cases, and HLOSCOPE_FUZZ_SEEDS names more folders of .hlo files to start
from. With the same folders, `support.fuzzing.input_of(case)` gives the input of a failed case.
"""

import os

from support import fuzzing


def test_damaged_input():
    *failures, (_, counts) = fuzzing.fuzz(range(int(os.environ.get("HLOSCOPE_FUZZ", 1000))))
    assert not failures, "\n".join(f"case {case}: {failure}" for case, failure in failures[:10])
    # Damage that is always refused, or never, would try too little.
    assert set(counts) == {(kind, ok) for kind in fuzzing.KINDS for ok in (True, False)}
