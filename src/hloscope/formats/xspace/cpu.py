"""The events of XLA's CPU backend, which are on the host's threads.

An instruction that is split among threads has an event for its launch alone. A mark, `end: NAME`,
follows on the thread that finishes it, but only after that thread has run whatever was waiting.
So the instruction ended when that task of the thread pool began other work, or else at the mark.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from hloscope.formats.xspace.activity import Device, Events, Nesting
from hloscope.formats.xspace.lines import Kind, Line, LineReader
from hloscope.formats.xspace.planes import Plane

_PRODUCER, _CONSUMER, _RUN = "_p", "_c", "run_id"  # the first two link a launch with its mark
_END_MARK = "end: "
_TASK_START = "ThreadpoolListener::StartRegion"


class _Launch(NamedTuple):
    """An event whose mark did not follow at once. It has a `place` among the `events`."""

    events: Events
    place: int


class _Work(NamedTuple):
    """Where the events of one kind are recorded, and the ids of the runs that they are part of."""

    events: Events
    runs: set[int]


class _Thread(NamedTuple):
    """When a thread began each task, and each instruction or mark, in order."""

    tasks: list[int]
    steps: list[int]


def cpu_devices(plane: Plane, *, is_alone: bool) -> list[Device]:
    """Return the devices whose work is on the host's plane.

    That plane also has a GPU's launches, which name their instruction too. They name no device,
    but nor do the CPU's events in an old XLA, so those count only in a profile that `is_alone`.
    """
    if "hlo_op" not in plane.stat_names.values():
        return []
    if not is_alone and "device_ordinal" not in plane.stat_names.values():
        return []
    return _Reader(plane, is_alone).read()


class _Reader:
    def __init__(self, plane: Plane, is_alone: bool) -> None:
        self._lines = LineReader(plane, [_PRODUCER, _CONSUMER, _RUN])
        self._is_alone = is_alone
        self._devices: dict[str, Device] = {}
        self._work: list[_Work | None] = []  # by kind
        self._launches: dict[int, _Launch] = {}
        self._marks: dict[int, tuple[_Thread, int]] = {}

    def read(self) -> list[Device]:
        for line in self._lines.lines():
            self._read_thread(line)
        for link, (events, place) in self._launches.items():
            if link in self._marks:
                events.ends[place] = _finish(*self._marks[link], launched=events.ends[place])
        return [self._devices[name] for name in sorted(self._devices, key=lambda n: (len(n), n))]

    def _read_thread(self, line: Line) -> None:
        thread, kinds = _Thread([], []), self._lines.kinds
        found: list[tuple[int, int, Events, int | None]] = []
        marks: dict[int, int] = {}
        for kind, start, end, numbers in line.events:
            if kind == len(self._work):
                self._work.append(self._work_of(kinds[kind]))
            if work := self._work[kind]:
                found.append((start, end, work.events, numbers.get(_PRODUCER)))
                if _RUN in numbers:
                    work.runs.add(numbers[_RUN])
            elif _CONSUMER in numbers and kinds[kind].name.startswith(_END_MARK):
                marks[numbers[_CONSUMER]] = start
            elif kinds[kind].name == _TASK_START:
                thread.tasks.append(start)
        found.sort(key=lambda each: (each[0], -each[1]))
        thread.tasks.sort()
        thread.steps.extend(sorted([*(each[0] for each in found), *marks.values()]))
        nesting = Nesting()
        for number, (start, end, events, link) in enumerate(found):
            nesting.add(events, start, end)
            # What a loop waits for has events of its own.
            is_outer = number + 1 < len(found) and found[number + 1][0] < end
            is_done = link in marks and marks[link] <= end
            if link is not None and is_done:
                del marks[link]
            elif link is not None and not is_outer:
                self._launches[link] = _Launch(events, len(events.ends) - 1)
        self._marks.update({link: (thread, time) for link, time in marks.items()})

    def _work_of(self, kind: Kind) -> _Work | None:
        stats = kind.stats
        is_old = self._is_alone and "correlation_id" not in stats
        if "hlo_op" not in stats or not ("device_ordinal" in stats or is_old):
            return None
        name = f"CPU:{stats.get('device_ordinal', 0)!s}"
        device, operation = self._devices.setdefault(name, Device(name, "cpu")), kind.operation()
        runs = device.runs[operation.program] if operation.program else set()
        return _Work(device.operations[operation], runs)


def _finish(thread: _Thread, mark: int, *, launched: int) -> int:
    """Return when an instruction ended whose mark is at `mark` on `thread`."""
    if mark <= launched:
        return launched
    task = bisect_right(thread.tasks, mark)
    since = max(launched, thread.tasks[task - 1]) if task else launched
    return thread.steps[bisect_left(thread.steps, since)]
