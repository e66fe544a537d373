"""The `structure` section: the module as it was read."""

from __future__ import annotations

from typing import Any

from hloscope.analysis.base import Rules
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module


def structure(module: Module, rules: Rules) -> dict[str, Any]:
    return {
        "entry": module.entry.name,
        "is_scheduled": module.is_scheduled,
        "computations": {each.name: _computation(each) for each in module.computations},
    }


def _computation(computation: Computation) -> dict[str, Any]:
    return {
        "root": computation.root.name,
        "parameters": [parameter.name for parameter in computation.parameters],
        "thread": computation.thread,
        "instructions": {each.name: _instruction(each) for each in computation.instructions},
    }


def _instruction(instruction: Instruction) -> dict[str, Any]:
    return {
        "opcode": instruction.opcode.name,
        "shape": str(instruction.shape),
        "operands": [operand.name for operand in instruction.operands],
        "control_predecessors": sorted(each.name for each in instruction.control_predecessors),
        "calls": [callee.name for callee in instruction.called_computations],
    }
