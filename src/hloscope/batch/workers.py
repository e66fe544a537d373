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
from multiprocessing.context import BaseContext
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar, cast

from hloscope.errors import HloError, warn

R = TypeVar("R")

_MOST_WORKERS_ON_WINDOWS = 61  # `ProcessPoolExecutor` refuses more


def usable_cores() -> int:
    """Return the number of cores that this process may run on."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers:
    """Runs calls on `executor` or, without one, on a pool of `count` local processes.

    `function` is what the calls will run. It is an error if local processes cannot receive it.
    """

    def __init__(self, executor: Executor | None, count: int, function: Callable[..., Any]) -> None:
        self.count = count
        self._executor = executor
        self._function = function
        self._pool: _KillablePool | None = None
        self._can_start = False
        if executor is None:
            self._check_pickles()

    def submit(self, call: Callable[..., R], *arguments: object) -> Future[R]:
        """Start a call. If the executor is broken, the future holds that error."""
        if self._executor is None:
            self._executor = self._pool = _KillablePool(self.count)
        try:
            with _interrupts_held() if self._pool is not None else nullcontext():
                return self._executor.submit(call, *arguments)
        except BrokenExecutor as error:
            refused: Future[R] = Future()
            refused.set_exception(error)
            return refused

    def cancel(self, futures: list[Future[Any]]) -> None:
        """Cancel calls on the caller's executor. Calls on the pool end when it is closed."""
        if self._pool is None:
            for future in futures:
                future.cancel()

    def replace_if_broken(self) -> None:
        """Replace a broken executor by a new pool. No call may be running meanwhile."""
        if not isinstance(self.submit(int).exception(), BrokenExecutor):
            return
        if self._pool is None:
            self._check_pickles()
            self.count = min(self.count, usable_cores())
            warn("the executor broke and takes no more work; local processes do the rest")
        self.close()
        self._executor = None
        if not self._can_start and self.submit(callable, self._function).exception():
            raise HloError(
                "worker processes cannot start or cannot import the report function. Define it in"
                ' a module, and call sweep() under `if __name__ == "__main__":`'
            )
        self._can_start = True

    def close(self) -> None:
        """End the pool at once, whatever it is doing. The caller's executor stays as it is."""
        if self._pool is not None:
            self._pool.kill()
            self._pool = None

    def _check_pickles(self) -> None:
        try:
            pickle.dumps(self._function)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise HloError(
                f"cannot send the report function to other processes ({error}). Define it at the"
                " top of a module, or pass a ThreadPoolExecutor or Dask's executor"
            ) from None


class _KillablePool(ProcessPoolExecutor):
    """A pool that can stop calls that have begun, as the standard one can only from Python 3.14."""

    def __init__(self, count: int) -> None:
        # A fork starts at once, but is safe only with no other thread, and JAX starts many.
        can_fork = os.path.isdir("/proc/self/task") and len(os.listdir("/proc/self/task")) == 1
        self._recorder = _RecordingContext("fork" if can_fork else "spawn")
        if sys.platform == "win32":
            count = min(count, _MOST_WORKERS_ON_WINDOWS)
        super().__init__(count, cast("BaseContext", self._recorder), _prepare_worker)

    def kill(self) -> None:
        """Kill the processes, and wait until they have ended."""
        for process in self._recorder.processes:
            if process.pid is not None:  # it has none if it failed to start
                process.kill()
        self.shutdown()


class _RecordingContext:
    """A `multiprocessing` context that lists the processes which are made through it."""

    def __init__(self, start_method: str) -> None:
        self._context: Any = multiprocessing.get_context(start_method)
        self.processes: list[BaseProcess] = []

    def Process(self, *arguments: Any, **options: Any) -> BaseProcess:
        """Make a process, under the name by which a pool asks its context for one."""
        self.processes.append(self._context.Process(*arguments, **options))
        return self.processes[-1]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Delay Ctrl-C while processes start, since Python drops one that lands in a fork handler."""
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
    # From here on only modules become garbage. Collecting them is slow, so do it seldom.
    gc.freeze()
    gc.set_threshold(100_000, 1, 1)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
