"""The `structure` section: the module as it was read."""

from __future__ import annotations

from typing import Any

from hloscope.analysis.base import Rules
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT
from hloscope.ir.shape import array_shape


def structure(module: Module, rules: Rules) -> dict[str, Any]:
    return {
        "entry": module.entry.name,
        "is_scheduled": module.is_scheduled,
        "computations": {each.name: _computation(each, rules) for each in module.computations},
    }


def _computation(computation: Computation, rules: Rules) -> dict[str, Any]:
    return {
        "root": computation.root.name,
        "parameters": [parameter.name for parameter in computation.parameters],
        "thread": computation.thread,
        "instructions": {each.name: _instruction(each, rules) for each in computation.instructions},
    }


def _instruction(instruction: Instruction, rules: Rules) -> dict[str, Any]:
    return {
        "opcode": instruction.opcode.name,
        "shape": _shape_text(instruction, rules),
        "operands": [operand.name for operand in instruction.operands],
        "control_predecessors": sorted(each.name for each in instruction.control_predecessors),
        "calls": [callee.name for callee in instruction.called_computations],
    }


def _shape_text(instruction: Instruction, rules: Rules) -> str:
    shape = instruction.shape
    if rules == "xla" and instruction.opcode is CONSTANT and shape.layout is not None:
        # XLA's parser forgets that a constant is packed, since its literals never are.
        unpacked = shape.layout._replace(element_bits=0)
        shape = array_shape(
            shape.element_type, shape.dimensions, dynamic=shape.dynamic, layout=unpacked
        )
    return str(shape)
