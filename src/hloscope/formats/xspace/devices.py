"""Reads when each device of a profile ran what, as XProf's `xplane_to_op_metrics_db.cc` does.

A GPU has a line for each stream, whose events are kernels. A TPU has its instructions on the line
"XLA Ops", with a loop's body inside the loop. The time is linear in the events, apart from sorting.
"""

from __future__ import annotations

import re
from bisect import bisect_right

from hloscope.formats.files.stored import StoredFile
from hloscope.formats.xspace.activity import Device, Events, Nesting, Operation, ProgramKey
from hloscope.formats.xspace.cpu import cpu_devices
from hloscope.formats.xspace.lines import Event, Kind, LineReader
from hloscope.formats.xspace.planes import Plane
from hloscope.formats.xspace.programs import name_and_id
from hloscope.formats.xspace.wire import EVENT_METADATA, HOST_PLANE, LINES, open_profile

_DEVICE = re.compile(r"/device:((GPU|TPU):\d+)")  # which leaves out a TPU's SparseCores
_TPU_OPERATIONS, _TPU_PROGRAMS = "XLA Ops", "XLA Modules"
_DEVICE_START, _DEVICE_DURATION = "device_offset_ps", "device_duration_ps"

# XProf may add lines to a GPU's plane that show the same kernels again, grouped in other ways.
_DERIVED_IDS = range(0xDEADBEEF, 0xDEADBEEF + 1000)
_DERIVED_NAMES = re.compile(
    r"XLA |Framework |TensorFlow |Steps|Source code|Launch Stats|_counters_"
)


def read_devices(file: StoredFile) -> list[Device]:
    """Return the devices of one host that did any work."""
    devices: list[Device] = []
    with open_profile(file) as wire:
        hosts: list[Plane] = []
        for name, end in wire.planes():
            if name == HOST_PLANE:
                hosts.append(Plane(wire, end, wants=[LINES, EVENT_METADATA]))
            elif match := _DEVICE.fullmatch(name):
                device = Device(match[1], match[2].lower())
                read = _read_gpu if device.platform == "gpu" else _read_tpu
                read(Plane(wire, end, wants=[LINES, EVENT_METADATA]), device)
                devices.append(device)
        devices = [each for each in devices if each.operations]
        is_alone = not devices
        for plane in hosts:
            devices += cpu_devices(plane, is_alone=is_alone)
    return devices


def _read_gpu(plane: Plane, device: Device) -> None:
    """Kernels of one stream may overlap, but none is part of another."""
    reader = LineReader(plane)
    by_kind: list[Events] = []
    for line in reader.lines():
        if line.id in _DERIVED_IDS or _DERIVED_NAMES.match(line.name):
            continue
        for kind, start, end, _ in line.events:
            if kind == len(by_kind):
                by_kind.append(device.operations[reader.kinds[kind].operation()])
            by_kind[kind].starts.append(start)
            by_kind[kind].ends.append(end)


def _read_tpu(plane: Plane, device: Device) -> None:
    reader = LineReader(plane, [_DEVICE_START, _DEVICE_DURATION])
    runs: list[tuple[int, int, int]] = []
    found: list[tuple[int, int, int, int]] = []
    for line in reader.lines():
        if line.name == _TPU_PROGRAMS:
            runs += ((start, end, kind) for kind, start, end, _ in line.events)
        elif line.name == _TPU_OPERATIONS:
            found += map(_on_device_clock, line.events)
    runs.sort()
    found.sort()
    programs = {kind: ProgramKey(*name_and_id(reader.kinds[kind].name)) for _, _, kind in runs}
    by_id = {each.id: each for each in programs.values() if each.id is not None}
    operations = [_tpu_operation(kind, by_id) for kind in reader.kinds]
    nesting = Nesting()
    for start, negated_end, kind, on_host in found:
        operation = operations[kind]
        if operation.program is None:  # so it is that of the run around the event
            run = bisect_right(runs, on_host, key=lambda each: each[0]) - 1
            if run >= 0 and on_host <= runs[run][1]:
                operation = operation._replace(program=programs[runs[run][2]])
        nesting.add(device.operations[operation], start, -negated_end)
    for start, _, kind in runs:
        device.runs[programs[kind]].add(start)


def _on_device_clock(event: Event) -> tuple[int, int, int, int]:
    """Return a key that sorts outer events first, and then the start by the host's clock."""
    kind, start, end, numbers = event
    if len(numbers) < 2:
        return start, -end, kind, start
    begun = numbers[_DEVICE_START]
    return begun, -begun - max(numbers[_DEVICE_DURATION], 0), kind, start


def _tpu_operation(kind: Kind, programs: dict[int, ProgramKey]) -> Operation:
    """An event is named by its instruction's whole text, and has the bare name to display."""
    program, hlo_op, _ = kind.operation()
    name = hlo_op or kind.display_name or kind.name.partition(" = ")[0].removeprefix("%")
    if program is not None and program.id is not None:
        program = programs.get(program.id, program)
    return Operation(program, name, name)
