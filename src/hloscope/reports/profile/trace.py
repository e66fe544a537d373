"""A profile as a whole: its devices, its programs, and the module of the one in question."""

from __future__ import annotations

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NoReturn

from hloscope.analysis.cache import Analyses
from hloscope.analysis.target import target_of
from hloscope.errors import HloError, ParseError, warn
from hloscope.formats.dump.model import DumpedModule
from hloscope.formats.dump.profiles import profiled_modules, traced_files
from hloscope.formats.files.choosing import Option, pick
from hloscope.formats.files.locating import locate
from hloscope.formats.files.stored import is_dump
from hloscope.formats.folder import list_dump
from hloscope.formats.xspace.activity import Device, Events, ProgramKey
from hloscope.formats.xspace.devices import read_devices
from hloscope.reports.common.subject import analyses_of
from hloscope.reports.diff.modules import fingerprint
from hloscope.wording import listing, printable

_HOW_TO_TRACE = (
    "Run the function inside `with jax.profiler.trace(...)`, and wait there for its result with"
    " block_until_ready"
)


class Trace:
    """The profiles of all the hosts of one run."""

    def __init__(self, source: object) -> None:
        if not isinstance(source, str | os.PathLike | bytes) and not hasattr(source, "read"):
            raise HloError(f"a trace is a path, bytes or a file, not a {type(source).__name__}")
        root = locate(source)
        self.name = root.name
        files = traced_files(root)
        self._modules = list(profiled_modules(files, len(posixpath.dirname(next(iter(files))))))
        names = {each.id: each.name for each in self._modules}
        self.programs: dict[ProgramKey, list[Events]] = defaultdict(list)
        self._devices: dict[ProgramKey, list[Device]] = defaultdict(list)
        for path, file in files.items():
            host = f"{posixpath.basename(path).partition('.xplane')[0]}/" if len(files) > 1 else ""
            for device in read_devices(file):
                self._add(_named(device, host, names))
        if not self.programs:
            raise ParseError(f"no program of XLA's ran in this profile. {_HOW_TO_TRACE}", self.name)

    def _add(self, device: Device) -> None:
        for operation, events in device.operations.items():
            if operation.program is not None:
                self.programs[operation.program].append(events)
        for program in {each.program for each in device.operations if each.program is not None}:
            self._devices[program].append(device)

    def slowest_first(self) -> list[ProgramKey]:
        """Return the programs that ran."""
        times = {key: sum(each.own_time for each in found) for key, found in self.programs.items()}
        return sorted(times, key=lambda key: (-times[key], key.label))

    def devices_of(self, program: ProgramKey, wanted: str | int | None = None) -> list[Device]:
        """Return the devices that ran a program, or the one of them that is `wanted`."""
        found = self._devices[program]
        if wanted is None:
            return found
        options = [Option(each.name, (each.name,), _ordinal(each)) for each in found]
        return [found[pick(wanted, options, "device", program.label)]]

    def subject(self, dump: object, wanted: str | int | None) -> tuple[ProgramKey, Analyses]:
        """Return the program that is `wanted`, or else the slowest, with its module.

        The module is the profile's own, unless there is a `dump`.
        """
        programs = self.slowest_first()
        if wanted is not None:
            options = [Option(each.label, (each.name,), each.id) for each in programs]
            programs = [programs[pick(wanted, options, "program", self.name)]]
        if dump is None:
            return programs[0], self._own_module(programs[0]) or self._refuse(programs[0])
        if isinstance(dump, str | os.PathLike) and is_dump(dump):
            listed = list_dump(dump).modules
            name = self._first_of(programs, [each.name for each in listed]).name
            candidates = [Analyses(each.stage().load()) for each in listed if each.name == name]
        else:
            candidates = [analyses_of(dump, None, None)]
            name = self._first_of(programs, [candidates[0].module.name]).name
        return self._best_pair([each for each in programs if each.name == name], candidates)

    def _own_module(self, program: ProgramKey) -> Analyses | None:
        def is_it(each: DumpedModule) -> bool:
            return each.name == program.name and program.id in (None, each.id)

        found = [each for each in self._modules if is_it(each)]
        if len({each.id for each in found}) > 1:  # Those with one id are of several hosts.
            labels = listing(each.label for each in found)
            warn(printable(f"{program.label} may be any of {labels}; taking the first"))
        return Analyses(found[0].stage().load()) if found else None

    def _refuse(self, program: ProgramKey) -> NoReturn:
        raise ParseError(
            printable(
                f"this profile has the times of {program.label} but not its HLO. Pass as well the"
                " folder that XLA_FLAGS=--xla_dump_to=FOLDER fills, or the compiled function"
            ),
            self.name,
        )

    def _first_of(self, programs: Sequence[ProgramKey], names: Sequence[str]) -> ProgramKey:
        found = next((each for each in programs if each.name in names), None)
        if found is None:
            ran = listing(each.label for each in programs)
            raise HloError(
                printable(
                    f"the dump has {listing(dict.fromkeys(names))}, but the profile has {ran}"
                )
            )
        return found

    def _best_pair(
        self, programs: Sequence[ProgramKey], candidates: Sequence[Analyses]
    ) -> tuple[ProgramKey, Analyses]:
        """Pair namesakes up. Two compilations share most names, so equal structure goes first."""
        compiled = [each for each in candidates if target_of(each).is_optimized is not False]
        if not compiled:
            raise HloError(
                printable(
                    f"{programs[0].name} is not compiled, so it lacks the instructions that ran."
                    " Pass its stage after_optimizations, or the result of compile()"
                )
            )
        by_structure = {fingerprint(each, payloads=False): each for each in reversed(compiled)}
        own = [(each, self._own_module(each)) for each in programs]
        for program, module in own:
            if same := module and by_structure.get(fingerprint(module, payloads=False)):
                return program, same
        ran = self._names_in(programs[0])
        ranked = sorted(
            by_structure.values(), key=lambda each: sum(each.module.find(n) is None for n in ran)
        )
        if own[0][1] is not None:
            warn(printable(f"the dump's {programs[0].name} differs from the one that was traced"))
        elif len(ranked) > 1:
            count = f"{len(ranked):,} compilations of {programs[0].name}"
            warn(printable(f"the dump has {count}; taking the one whose names fit the events best"))
        return programs[0], ranked[0]

    def _names_in(self, program: ProgramKey) -> set[str]:
        operations = (each for device in self._devices[program] for each in device.operations)
        return {each.hlo_op for each in operations if each.program == program}


def _ordinal(device: Device) -> int | None:
    number = re.search(r":(\d{1,9})$", device.name)
    return int(number[1]) if number else None


def _named(device: Device, host: str, names: dict[int | None, str]) -> Device:
    """Return a device with its host in its name, and with names for programs that have only ids."""

    def with_name(program: ProgramKey) -> ProgramKey:
        return program._replace(name=program.name or names.get(program.id, ""))

    named = Device(host + device.name, device.platform)
    for operation, events in device.operations.items():
        program = operation.program and with_name(operation.program)
        known = named.operations.setdefault(operation._replace(program=program), events)
        if known is not events:
            known.extend(events)
    for program, runs in device.runs.items():
        named.runs[with_name(program)] |= runs
    return named
