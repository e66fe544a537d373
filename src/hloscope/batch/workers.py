"""The executor behind a sweep: the caller's, or a process pool that is replaced if it breaks.

The pool's processes leave Ctrl-C to their parent, and never outlive it.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from hloscope.errors import HloError, warn

R = TypeVar("R")


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers:
    """Runs calls on `executor`, or without one on `count` processes that can reach `function`."""

    def __init__(self, executor: Executor | None, count: int, function: Callable[..., Any]) -> None:
        self.count = count
        self._executor = executor
        self._function = function
        self._pool: ProcessPoolExecutor | None = None
        self._is_proven = False
        if executor is None:
            self._check_pickles()

    def submit(self, call: Callable[..., R], *arguments: object) -> Future[R]:
        """Start a call. If the executor is broken, the future says so."""
        if self._executor is None:
            self._executor = self._pool = self._new_pool()
        try:
            with _interrupts_held() if self._pool is not None else nullcontext():
                return self._executor.submit(call, *arguments)
        except BrokenExecutor as error:
            refused: Future[R] = Future()
            refused.set_exception(error)
            return refused

    def cancel(self, futures: list[Future[Any]]) -> None:
        """Withdraw calls from the caller's executor. Those of the pool end when it closes."""
        if self._pool is None:
            for future in futures:
                future.cancel()

    def replace_if_broken(self) -> None:
        """Make sure that the next call can run. Nothing may be in flight."""
        if not isinstance(self.submit(int).exception(), BrokenExecutor):
            return
        if self._pool is None:
            self._check_pickles()
            self.count = min(self.count, usable_cores())
            message = "the executor broke and takes no more work; local processes do the rest"
            warn(message)
        self.close()
        self._executor = None
        if not self._is_proven and self.submit(callable, self._function).exception():
            raise HloError(
                "worker processes cannot start or cannot import the report function. Define it in"
                ' a module, and call sweep() under `if __name__ == "__main__":`'
            )
        self._is_proven = True

    def close(self) -> None:
        """End the pool at once, whatever it is doing. The caller's executor stays as it is."""
        if self._pool is not None:
            # Before Python 3.14 there is no public way to stop a call that has begun.
            for process in list(self._pool._processes.values()):
                process.kill()
            self._pool.shutdown()
            self._pool = None

    def _check_pickles(self) -> None:
        try:
            pickle.dumps(self._function)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise HloError(
                f"cannot send the report function to other processes ({error}). Define it at the"
                " top of a module, or pass a ThreadPoolExecutor or Dask's executor"
            ) from None

    def _new_pool(self) -> ProcessPoolExecutor:
        # A fork starts at once, but is safe only with no other thread, and JAX starts many.
        can_fork = os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")) == 1
        context = multiprocessing.get_context("fork" if can_fork else "spawn")
        return ProcessPoolExecutor(self.count, context, _prepare_worker)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put off Ctrl-C while processes start: Python drops one that lands in a fork's handlers."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Only modules are left to collect: seldom, as that is slow, but before they pile up.
    gc.freeze()
    gc.set_threshold(100_000, 1, 1)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
