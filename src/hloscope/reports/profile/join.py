"""Matches one device's events with a module's instructions, and counts how often each ran."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.formats.xspace.activity import Device, Events, Operation, ProgramKey
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import FUSION
from hloscope.ir.walks import all_instructions, control_flow_callees
from hloscope.reports.common.totals import grouped

COMMAND_BUFFER = "command_buffer"
"""What the name of a GPU's recorded sequence of kernels starts with."""


class Joined(NamedTuple):
    """The events of one device: the module's by instruction, the `unmatched`, and all `others`.

    `by_kernel_name` are the instructions that only their kernels' names pointed to.
    """

    device: Device
    matched: dict[Instruction, list[Events]]
    runs: dict[Instruction, int]
    by_kernel_name: set[Instruction]
    unmatched: dict[Operation, Events]
    others: list[Events]


class Joiner:
    """Joins the events of one program to its module."""

    def __init__(self, analyses: Analyses, program: ProgramKey) -> None:
        self._module = analyses.module
        self._counts = analyses.run_counts()
        self._program = program

    def join(self, device: Device) -> Joined:
        """Return the events of a device, sorted out."""
        joined = Joined(device, defaultdict(list), {}, set(), {}, [])
        for operation, events in device.operations.items():
            if operation.program not in (None, self._program):
                joined.others.append(events)
                continue
            named = self._module.find(operation.hlo_op) if operation.program else None
            found = named if isinstance(named, Instruction) else None
            if inner := self._by_kernel_name(operation, found):
                joined.by_kernel_name.add(found := inner)
            if found is None:
                joined.unmatched[operation] = events
            else:
                joined.matched[found].append(events)
        joined.runs.update(self._runs(joined))
        return joined

    def _by_kernel_name(
        self, operation: Operation, named: Instruction | None
    ) -> Instruction | None:
        """All kernels of a CUDA graph name the graph, but a fusion's kernel is named after it."""
        if named is None and not operation.hlo_op.startswith(COMMAND_BUFFER):
            return None
        if named is not None and not control_flow_callees(named):
            return None
        return self._fusions.get(operation.kernel.removesuffix(".kd"))

    @cached_property
    def _fusions(self) -> dict[str, Instruction | None]:
        """The fusions by the names of their kernels. A name that two would have is no one's."""
        found: dict[str, Instruction | None] = {}
        for each in all_instructions(self._module):
            if each.opcode is FUSION:
                name = re.sub(r"\W", "_", each.name)
                found[name] = None if name in found else each
        return found

    def _runs(self, joined: Joined) -> dict[Instruction, int]:
        """Tell runs from events. A library may launch one kernel many times, but a fusion does not.

        A trace may end midway, so the runs of one computation's instructions can differ by one.
        """
        counts = {each: min(len(e.starts) for e in found) for each, found in joined.matched.items()}
        executions = len(joined.device.runs.get(self._program, ()))
        runs: dict[Instruction, int] = {}
        for computation, members in grouped(counts, lambda each: each.parent).items():
            fusions = [e for e in members if e.opcode is FUSION and e not in joined.by_kernel_name]
            most = executions * (self._counts.runs(computation) or 0)
            if most and not self._counts.in_branch(computation):
                passes = most
            else:
                seen = max(map(counts.__getitem__, fusions), default=0)
                seen = seen or min(map(counts.__getitem__, members))
                passes = min(seen, most or seen)
            for each in members:
                per_run = 1 if each.opcode is FUSION else math.ceil(counts[each] / passes - 0.5)
                runs[each] = counts[each] // max(per_run, 1)
        return runs
