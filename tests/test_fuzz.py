"""Damaged input gives a result or an `HloError`, and nothing else.

HLOSCOPE_FUZZ=N runs N cases on every core, and HLOSCOPE_FUZZ_SEEDS lists more folders of inputs to
start from. With the same folders, `support.fuzzing.run_case(case)` repeats a case that failed, and
`input_of(case)` gives its input.
"""

import os
import signal
from collections import defaultdict

from support import fuzzing, workers

_LONG_RUN = os.environ.get("HLOSCOPE_FUZZ")


def test_damaged_input():
    cases, jobs = (range(int(_LONG_RUN)), os.cpu_count()) if _LONG_RUN else (range(1000), 1)
    failures, accepted = workers.run_all(fuzzing.run_case, cases, jobs)
    assert not failures, _by_cause(failures)
    # Damage that is always refused, or never, would try too little.
    for outcome in (accepted, set(cases).difference(accepted)):
        assert set(map(fuzzing.kind_of, outcome)) == set(fuzzing.KINDS)


def test_a_worker_that_dies_fails_only_its_case():
    cases = [signal.SIGCHLD, signal.SIGKILL, signal.SIGPROF, signal.SIGURG]  # two do no harm
    assert workers.run_all(signal.raise_signal, cases, jobs=2) == (
        {signal.SIGKILL: "crash, status -9", signal.SIGPROF: "too slow"},
        [signal.SIGCHLD, signal.SIGURG],
    )


def _by_cause(failures):
    """One failure for each place where any arose, with the first few of its cases."""
    alike = defaultdict(list)
    for case, failure in failures.items():
        alike[failure.rpartition('  File "')[2].partition("\n")[0]].append(case)
    return "\n".join(
        f"{len(cases)} like these: {[(case, fuzzing.kind_of(case)) for case in cases[:5]]}\n"
        + failures[cases[0]]
        for cases in alike.values()
    )
