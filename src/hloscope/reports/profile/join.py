"""Matches one device's events with a module's instructions, and counts how often each ran."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from hloscope.analysis.cache import Analyses
from hloscope.formats.xspace.activity import Device, Events, Operation, ProgramKey
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import FUSION
from hloscope.ir.walks import all_instructions, control_flow_callees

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
        joined.runs.update(self._runs(joined.matched, len(device.runs.get(self._program, ()))))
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

    def _runs(
        self, matched: Mapping[Instruction, list[Events]], executions: int
    ) -> dict[Instruction, int]:
        """Tell runs from events. A library may launch one kernel many times, but a fusion does not.

        So any other instruction ran about as often as the rarest one beside it, and no more
        often than the `executions` allow, where the profile tells those.
        """
        fewest = {each: min(len(e.starts) for e in events) for each, events in matched.items()}
        passes: dict[Computation, int] = {}
        for each, count in fewest.items():
            most = executions * (self._counts.runs(each) or 0) or count
            passes[each.parent] = min(count, passes.get(each.parent, most))
        return {
            each: count if each.opcode is FUSION else count // round(count / passes[each.parent])
            for each, count in fewest.items()
        }
