"""`largest_fit`, which compiles a program at a few sizes to find the largest that fits."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from numbers import Integral
from typing import Final

from hloscope.analysis.target import memory_space_on
from hloscope.batch.size_search import Point, search
from hloscope.errors import HloError
from hloscope.formats.files.stored import is_dump
from hloscope.formats.folder import list_dump
from hloscope.formats.oom.model import Extent
from hloscope.formats.sizes import parse_size
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.fit import FitReport, FitTrial
from hloscope.reports.memory import MemoryReport, holders, memory
from hloscope.reports.memory.capacity import capacity_text
from hloscope.reports.memory.from_error import ErrorReport
from hloscope.wording import how_sure, human_bytes

_OUT_OF_MEMORY: Final = "RESOURCE_EXHAUSTED"
_LONGEST_QUOTE: Final = 200


def largest_fit(
    compile: Callable[[int], object],
    capacity: int | float | str | None = None,
    *,
    multiple_of: int = 1,
    lowest: int = 1,
    highest: int = 2**24,
) -> FitReport:
    """Find the largest size at which a program fits in `capacity`, in a few compiles.

    `compile(size)` returns a compiled program, or anything else that `load` reads. `capacity` is
    in bytes or as in "14GiB", and defaults to the device's where the program tells it. A compile
    that raises RESOURCE_EXHAUSTED does not fit, and any other exception passes through.

    Only multiples of `multiple_of` from `lowest` to `highest` are tried. The answer was compiled
    and fits, and the next size was compiled and does not. Larger sizes are assumed not to fit.
    """
    for name, value in {"multiple_of": multiple_of, "lowest": lowest, "highest": highest}.items():
        if not isinstance(value, Integral) or value < 1:
            raise HloError(f"{name} must be a positive integer, not {value!r}")
    if not callable(compile):
        raise HloError(f"pass a function from a size to a program, not a {type(compile).__name__}")
    step = int(multiple_of)
    first, last = -(-int(lowest) // step), int(highest) // step
    if first > last:
        raise HloError(f"no multiple of {step:,} lies between {lowest:,} and {highest:,}")
    trials = _Trials(compile, None if capacity is None else parse_size(capacity))
    found = search(lambda count: trials.measure(count * step)._replace(size=count), first, last)
    if found is None:
        return trials.report(None, first * step)
    return trials.report(found * step, None if found == last else (found + 1) * step)


class _Trials:
    """Compiles sizes and keeps their verdicts. Of the programs, it keeps only one memory report."""

    def __init__(self, compile: Callable[[int], object], capacity: int | None) -> None:
        self._compile = compile
        self._capacity = capacity
        self._by_size: dict[int, FitTrial] = {}
        self._closest: MemoryReport | None = None  # the last that fitted, or else the first

    def measure(self, size: int) -> Point:
        """Compile one size, and tell the search how far from the capacity it is."""
        report: MemoryReport | None
        try:
            program = self._compile(size)
        except Exception as error:
            if _OUT_OF_MEMORY not in str(error):
                raise
            report = _read_error(str(error))
            trial = _refused(size, str(error), report)
            if report and trial.peak_bytes and self._capacity is None:
                self._capacity = report.capacity_bytes
        else:
            analyses = analyses_of(program, None, None)
            _require_one_compilation(program, analyses.module.name)
            report = holders(analyses)
            trial = self._judge(size, report, analyses.module.origin.doubt)
        self._by_size[size] = trial
        if trial.fits or self._closest is None:
            self._closest = report
        if trial.needed_bytes is None or self._capacity is None:
            return Point(size, trial.fits, None)
        excess = trial.needed_bytes - self._capacity
        # A compiler may refuse what is within the capacity that the user gave.
        return Point(size, trial.fits, excess if trial.fits == (excess <= 0) else None)

    def _judge(self, size: int, report: MemoryReport, doubt: str | None) -> FitTrial:
        if self._capacity is None:
            self._capacity = report.capacity_bytes
        if self._capacity is None:
            raise HloError(
                f"{report.module} does not tell how much memory its device has:"
                ' pass a capacity, such as "14GiB"'
            )
        needed = report.allocated_bytes or report.peak_bytes
        fits = needed <= self._capacity
        device = report.device if self._capacity == report.capacity_bytes else None
        about = how_sure(report.may_be_low, report.allocated_bytes is None)
        share = capacity_text(needed, self._capacity, device)
        return FitTrial(
            size=size,
            fits=fits,
            peak_bytes=report.peak_bytes,
            needed_bytes=needed,
            evidence=report.evidence,
            reason=f"it needs {about}{human_bytes(needed)}, {share}",
            doubt=doubt or _doubt(report, fits),
        )

    def report(self, size: int | None, next_size: int | None) -> FitReport:
        """Return the report for the two sizes that the search ended on."""
        best, beyond = self._by_size.get(size or 0), self._by_size.get(next_size or 0)
        doubts = [
            f"{each.size:,} is unconfirmed: {each.doubt}."
            for each in (best, beyond)
            if each and each.doubt
        ]
        closest = self._closest
        return FitReport(
            size=size,
            peak_bytes=best.peak_bytes if best else None,
            needed_bytes=best.needed_bytes if best else None,
            next_size=next_size,
            reason=beyond.reason if beyond else None,
            confirmed=not doubts,
            capacity_bytes=self._capacity,
            platform=closest.platform if closest else None,
            device=closest.device if closest else None,
            trials=tuple(self._by_size.values()),
            notes=(*doubts, *self._notes_on_growth(), *self._notes_on_program()),
            partial=closest.partial if closest else False,
            partial_note=closest.partial_note if closest else None,
        )

    def _notes_on_growth(self) -> Iterator[str]:
        trials = [self._by_size[size] for size in sorted(self._by_size)]
        needs = [(each.size, each.needed_bytes) for each in trials if each.needed_bytes]
        if len(trials) > 1 and trials[-1].fits and len({need for _, need in needs}) <= 1:
            yield "The memory does not grow with the size. Does the function use its argument?"
        for (smaller, before), (larger, after) in pairwise(needs):
            if after < before and not trials[-1].fits:
                yield (
                    f"{larger:,} needs less than {smaller:,}, so a size beyond the answer may fit"
                    " too. To look there, raise `lowest`."
                )
                break

    def _notes_on_program(self) -> Iterator[str]:
        report, capacity = self._closest, self._capacity
        if report is None or isinstance(report, ErrorReport):
            return
        if report.platform == "cpu":
            yield (
                "Compiled for CPU, so only a guide to an accelerator: large programs' CPU peaks"
                " were 0.5 to 1.8 times the GPU's."
            )
        if report.rematerialized:
            yield (
                "XLA recomputes arrays to save memory at this size, so a smaller one may be faster."
                " It does more of that as the size grows, so a larger one may fit too."
            )
        if report.evidence == "schedule":
            yield "With no buffer assignment, the figures are estimates without fragmentation."
        if capacity and report.capacity_bytes and capacity > report.capacity_bytes:
            yield "The capacity is more than that of the device that XLA compiled for."


def _require_one_compilation(program: object, name: str) -> None:
    """Refuse a dump that several sizes were compiled into, since its default may be any of them."""
    if isinstance(program, (str, os.PathLike)) and is_dump(os.fspath(program)):
        count = sum(each.name == name for each in list_dump(program).modules)
        if count > 1:
            raise HloError(
                f"{program} holds {count:,} compilations of {name}: dump each size to a new"
                " folder, or return the compiled function"
            )


def _doubt(report: MemoryReport, fits: bool) -> str | None:
    """Return why the verdict on a program may be wrong, if it may."""
    if report.partial:
        return "the module is partial"
    if report.evidence == "unscheduled":
        return "the program is not compiled, so its peak is rough. Return lower(...).compile()"
    if fits and report.may_be_low:
        return "its peak leaves out what could not be counted, which `memory` names"
    if fits and any(each.bytes is None for each in report.scoped_vmem):
        return "the source does not tell whether its kernels fit in scoped VMEM"
    is_over_device = report.peak_bytes > (report.capacity_bytes or report.peak_bytes)
    if not fits and report.evidence == "schedule" and is_over_device:
        return "no error refused it, and the estimate may be high. A whole dump has the exact peak"
    return None


def _read_error(message: str) -> ErrorReport | None:
    with suppress(HloError):
        report = memory(f"{message}\n")  # one line could be taken for a path
        if isinstance(report, ErrorReport):
            return report
    return None


def _refused(size: int, message: str, report: ErrorReport | None) -> FitTrial:
    """Return the trial of a compile that ran out of memory."""
    quote = message[message.index(_OUT_OF_MEMORY) :].splitlines()[0][:_LONGEST_QUOTE]
    is_main = report and report.space == memory_space_on(report.platform, 0).label
    is_whole = report and is_main and report.extent == Extent.PROGRAM.value
    is_proof = report and report.capacity_bytes and report.peak_bytes >= report.capacity_bytes
    needed = report.peak_bytes if report and is_whole else None
    return FitTrial(
        size=size,
        fits=False,
        peak_bytes=needed,
        needed_bytes=needed,
        evidence="error",
        reason=f"the compile failed: {report.headline if report else quote}",
        doubt=None if is_proof else "the error does not show that the program itself is too large",
    )
