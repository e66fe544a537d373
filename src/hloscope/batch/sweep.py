"""Asks one question of every module in a dump, in parallel, on any `Executor`.

Workers get file names and send back reports, so each holds one module at a time.
Small files travel in batches. When a batch fails as a whole, as it does when its
worker dies, its files are run again one by one with nothing else running, so
that only the file that caused the failure loses its answer.
"""

from __future__ import annotations

import gc
import os
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from hloscope.batch.workers import Workers, usable_cores
from hloscope.errors import HloError, HloWarning, warn
from hloscope.formats.folder import Stage, list_dump
from hloscope.formats.workload import add_to_workload, measured_workload
from hloscope.ir.module import Module
from hloscope.reports.common.subject import marked
from hloscope.reports.sweep import Answer

R = TypeVar("R")

_BATCH_BYTES = 1 << 20
_BATCH_FILES = 16
_BATCHES_AHEAD = 16  # per worker: enough to keep the others busy behind one large module


class Task(NamedTuple):
    """A stage to load, the label of its module, and whether a text that was cut will do."""

    module: str
    stage: Stage
    partial: bool = False

    def answer(self, **outcome: Any) -> Answer[Any]:
        """Return this task's answer, with the given `report`, `error` and `warnings`."""
        return Answer(self.module, self.stage.name, self.stage.file.name, **outcome)


class _Outcome(NamedTuple):
    """What a worker sends back for a batch: the answers, and how many instructions it read."""

    answers: list[Answer[Any]]
    instructions: int


def sweep(
    source: str | os.PathLike[str],
    report_function: Callable[[Module], R],
    *,
    executor: Executor | None = None,
    jobs: int | None = None,
    stage: str | int | None = None,
    strict: bool = False,
    partial: bool = False,
) -> Generator[Answer[R], None, None]:
    """Call `report_function` on each module that `list_dump` finds, and yield answers in order.

    Each module is taken at its default stage, or at `stage`. Without an `executor`,
    `jobs` processes do the work, one per core by default; with one, `jobs` is how
    many workers to keep busy. Answers come lazily, and closing the generator stops
    the work. A bad file or a dead worker gives an answer with an `error`.
    `strict` and `partial` are as for `load`.
    """
    tasks = tasks_in(source, stage, partial=partial)
    return run_tasks(tasks, report_function, executor=executor, jobs=jobs, strict=strict)


def tasks_in(
    source: str | os.PathLike[str], stage: str | int | None = None, *, partial: bool = False
) -> list[Task]:
    """Return a task per module. Modules that lack `stage` are left out, with a warning."""
    tasks: list[Task] = []
    refusals: list[HloError] = []
    for module in list_dump(source).modules:
        try:
            tasks.append(Task(module.label, module.stage(stage), partial))
        except HloError as error:
            refusals.append(error)
    if not tasks:
        raise refusals[0]
    if refusals:
        warn(f"left out {len(refusals):,} of the modules; the first because: {refusals[0]}")
    return tasks


def run_tasks(
    tasks: Sequence[Task],
    report_function: Callable[[Module], R],
    *,
    executor: Executor | None = None,
    jobs: int | None = None,
    strict: bool = False,
) -> Generator[Answer[R], None, None]:
    """Do what `sweep` does, for stages that the caller has chosen."""
    if jobs is not None and jobs < 1:
        raise HloError(f"jobs must be at least 1, not {jobs}")
    count = max(1, min(jobs or usable_cores(), len(tasks)))
    workers = Workers(executor, count, report_function)
    return _Sweep(workers, report_function, strict).answers(_batches(tasks, count))


def _batches(tasks: Sequence[Task], jobs: int) -> Iterator[list[Task]]:
    most = max(1, min(_BATCH_FILES, len(tasks) // (8 * jobs)))
    batch: list[Task] = []
    size = 0
    for task in tasks:
        if batch and (len(batch) == most or size + task.stage.size > _BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(task)
        size += task.stage.size
    if batch:
        yield batch


class _Sweep(Generic[R]):
    """One sweep under way. It keeps the submitted batches in order, and retries failed ones."""

    def __init__(self, workers: Workers, function: Callable[[Module], R], strict: bool) -> None:
        self._workers = workers
        self._function = function
        self._strict = strict
        self._pending: deque[tuple[list[Task], Future[_Outcome]]] = deque()
        self._unexplained: BaseException | None = None  # a failure that no single file repeated

    def answers(self, batches: Iterator[list[Task]]) -> Generator[Answer[R], None, None]:
        pending = self._pending
        with closing(self._workers):
            try:
                while True:
                    room = _BATCHES_AHEAD * self._workers.count - len(pending)
                    pending.extend((batch, self._submit(batch)) for batch in islice(batches, room))
                    if not pending:
                        break
                    failure = _failure(pending[0][1])
                    batch, future = pending.popleft()
                    yield from _received(future) if failure is None else self._redo(batch, failure)
            finally:
                self._workers.cancel([future for _, future in pending])
        if self._unexplained is not None:
            warn(f"{_describe(self._unexplained)}; its files were run again")

    def _submit(self, batch: list[Task]) -> Future[_Outcome]:
        # Dask takes calls with equal arguments for one, and would hand back the old outcome.
        attempt = uuid.uuid4().hex
        return self._workers.submit(_answer_all, batch, self._function, self._strict, attempt)

    def _redo(self, batch: list[Task], failure: BaseException) -> list[Answer[R]]:
        """Run a failed batch file by file, and resubmit the batches that failed with it."""
        lost = [place for place, (_, future) in enumerate(self._pending) if _failure(future)]
        self._workers.replace_if_broken()
        self._unexplained = failure
        answers = [self._run_alone(task) for task in batch]
        for place in lost:
            again = self._pending[place][0]
            self._pending[place] = (again, self._submit(again))
        return answers

    def _run_alone(self, task: Task) -> Answer[R]:
        future = self._submit([task])
        failure = _failure(future)
        if failure is None:
            return _received(future)[0]
        self._workers.replace_if_broken()
        self._unexplained = None
        return task.answer(error=_describe(failure))


def _received(future: Future[_Outcome]) -> list[Answer[Any]]:
    answers, instructions = future.result()
    add_to_workload(instructions)
    return answers


def _failure(future: Future[Any]) -> BaseException | None:
    """Wait for a future, and return what went wrong with it, if anything did."""
    try:
        return future.exception()
    except CancelledError as error:
        return error


def _describe(error: BaseException) -> str:
    if isinstance(error, HloError):
        return str(error)
    if isinstance(error, BrokenExecutor):
        return "a worker died, perhaps for lack of memory"
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _answer_all(
    batch: list[Task], function: Callable[[Module], R], strict: bool, _attempt: str
) -> _Outcome:
    with measured_workload() as workload:
        answers = [_answer(task, function, strict) for task in batch]
    if sum(task.stage.size for task in batch) >= _BATCH_BYTES:
        gc.collect()  # a module is full of cycles; free it before the next one is loaded
    return _Outcome(answers, workload.instructions)


def _answer(task: Task, function: Callable[[Module], R], strict: bool) -> Answer[R]:
    # Catching warnings changes the whole process, which threads that share it cannot do safely.
    is_alone = threading.current_thread() is threading.main_thread()
    with warnings.catch_warnings(record=True) if is_alone else nullcontext(None) as caught:
        if is_alone:
            warnings.simplefilter("always", HloWarning)
        try:
            module = task.stage.load(strict=strict, partial=task.partial)
            answer = marked(task.answer(report=function(module)), module)
        except Exception as failure:
            answer = task.answer(error=_describe(failure))
    messages = dict.fromkeys(str(warning.message) for warning in caught or ())
    return replace(answer, warnings=tuple(messages))
