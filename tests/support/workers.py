"""Runs numbered cases in child processes, under caps on memory and time.

A crash or a hang is recorded as the failure of its case, and a new child goes on with the next.
"""

import ctypes
import multiprocessing
import resource
import signal
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import hloscope

_MOST_BYTES = 2 << 30
_MOST_SECONDS = 10
_STARTED = "started"


def run_all(run, cases, jobs=1):
    """Call `run` on each case, in `jobs` processes at once.

    Return a description of each failure by case, and the cases that gave a result. The rest
    raised `HloError`.
    """
    size = -(-len(cases) // jobs)
    shares = [cases[start : start + size] for start in range(0, len(cases), size)]
    failures, accepted = {}, []
    with ThreadPoolExecutor(jobs) as pool:
        for failed, passed in pool.map(partial(_supervise, run), shares):
            failures |= failed
            accepted += passed
    return failures, accepted


def _supervise(run, cases):
    context = multiprocessing.get_context("spawn")
    done = context.RawValue(ctypes.c_int64, 0)
    accepted = context.RawArray(ctypes.c_bool, len(cases))
    failures = {}
    while done.value < len(cases):
        messages, sender = context.Pipe(duplex=False)
        child = context.Process(
            target=_work, args=(run, cases, done, accepted, sender), daemon=True
        )
        child.start()
        sender.close()
        assert messages.recv() == _STARTED  # A child that cannot start would fail every case.
        with messages, suppress(EOFError):
            while True:
                failures |= messages.recv()
        child.join()
        if done.value < len(cases):
            is_late = child.exitcode == -signal.SIGPROF
            failures[cases[done.value]] = (
                "too slow" if is_late else f"crash, status {child.exitcode}"
            )
            done.value += 1
    return failures, [case for case, ok in zip(cases, accepted, strict=True) if ok]


def _work(run, cases, done, accepted, messages):
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore", hloscope.HloWarning)
    messages.send(_STARTED)
    for case in cases[done.value :]:
        # The signal ends the process: compiled code would not stop to run a handler.
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        try:
            try:
                run(case)
                accepted[done.value] = True
            except hloscope.HloError as error:
                str(error)
        except Exception:
            messages.send({case: traceback.format_exc(limit=-4)})
        done.value += 1
