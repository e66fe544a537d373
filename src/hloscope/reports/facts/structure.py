"""The `structure` section: the module as it was read."""

from __future__ import annotations

from typing import Any

from hloscope.analysis.base import Rules
from hloscope.analysis.cache import Analyses
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, RECV, SEND
from hloscope.ir.shape import array_shape, tuple_shape, with_element_bits
from hloscope.reports.facts.members import Members


def structure(analyses: Analyses, rules: Rules) -> Members:
    """Describe every computation and instruction by name, with its operands and callees."""
    module = analyses.module
    yield "entry", module.entry.name
    yield "is_scheduled", module.is_scheduled
    yield "computations", ((each.name, _computation(each, rules)) for each in module.computations)


def _computation(computation: Computation, rules: Rules) -> Members:
    yield "root", computation.root.name
    yield "parameters", [parameter.name for parameter in computation.parameters]
    yield "thread", computation.thread
    yield "instructions", ((i.name, _instruction(i, rules)) for i in computation.instructions)


def _instruction(instruction: Instruction, rules: Rules) -> dict[str, Any]:
    return {
        "opcode": instruction.opcode.name,
        "shape": _shape_text(instruction, rules),
        "operands": [operand.name for operand in instruction.operands],
        "control_predecessors": sorted(each.name for each in instruction.control_predecessors),
        "calls": [callee.name for callee in instruction.called_computations],
    }


def _shape_text(instruction: Instruction, rules: Rules) -> str:
    """Return the shape, under XLA's rules without what its parser forgets."""
    shape, opcode = instruction.shape, instruction.opcode
    if rules == "xla" and opcode is CONSTANT:  # that it is packed, since literals never are
        shape = with_element_bits(shape, 0)
    elif rules == "xla" and opcode in (SEND, RECV) and len(shape.elements) == 3:
        data, _, token = shape.elements  # the context's memory space
        shape = tuple_shape([data, array_shape("u32"), token])
    return str(shape)
