"""Measures a module at each pass of its compilation.

It reads the files that `--xla_dump_hlo_pass_re` leaves, each once and in parallel.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor

from hloscope.batch.sweep import Task, run_tasks
from hloscope.errors import HloError
from hloscope.formats.dump.listing import Dump
from hloscope.formats.folder import list_dump
from hloscope.ir.origin import FINAL_STAGE, FIRST_STAGE
from hloscope.reports.diff.measures import Measures, measure
from hloscope.reports.diff.passes import PassHistoryReport, PassStep
from hloscope.reports.sweep import Answer
from hloscope.wording import printable

_ENDS = (FIRST_STAGE, FINAL_STAGE)


def pass_history(
    source: str | os.PathLike[str],
    *,
    module: str | int | None = None,
    executor: Executor | None = None,
    jobs: int | None = None,
) -> PassHistoryReport:
    """Measure one module of a dump at each of its stages, to show which pass changed what.

    Dump with `--xla_dump_hlo_pass_re='.*'` to get a stage for each pass. The default `module` is
    the largest that was dumped so. `executor` and `jobs` mean what they do for `sweep`.
    """
    tasks = stage_tasks(list_dump(source), module)
    return history_of(tasks, run_tasks(tasks, measure, executor=executor, jobs=jobs))


def stage_tasks(dump: Dump, module: str | int | None, *, partial: bool = False) -> list[Task]:
    """Return a task for each stage of one module. It is an error if it has only one.

    By default that is the largest module that was dumped pass by pass, or else the largest.
    """
    with_passes = [each for each in dump.modules if each.passes]
    if module is None and with_passes:
        chosen = max(with_passes, key=lambda each: each.size)
    else:
        chosen = dump.module(module)
    if len(chosen.stages) < 2:
        raise HloError(
            printable(f"{dump.path} holds {chosen.label} at only one stage.")
            + " Dump with --xla_dump_hlo_pass_re='.*', name two sources to compare,"
            + " or compare the compilations of each function with --all"
        )
    stages = chosen.stages
    if chosen.passes:  # other files from the middle repeat a pass, and do not say which
        stages = tuple(s for s in stages if s.step is not None or s.name in _ENDS)
    return [Task(chosen.label, stage, partial) for stage in stages]


def history_of(tasks: Sequence[Task], answers: Iterable[Answer[Measures]]) -> PassHistoryReport:
    """Join the answers to the tasks of `stage_tasks` into one report."""
    pairs = list(zip((task.stage for task in tasks), answers, strict=True))
    steps = tuple(
        PassStep(stage.name, stage.step, stage.pipeline, stage.pass_name, each.report, each.error)
        for stage, each in pairs
    )
    note = "; ".join(f"{each.stage}: {each.partial_note}" for _, each in pairs if each.partial)
    return PassHistoryReport(tasks[0].module, steps, partial=bool(note), partial_note=note or None)
