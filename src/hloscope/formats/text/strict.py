"""What XLA's parser refuses in an instruction or header whose attributes each decode by themselves.

These are the checks between attributes, and between an attribute and the
operands. They cost one table look-up for most opcodes. The structure that every
module must have, strict or not, is checked in `ir`.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import RECV, RNG_BIT_GENERATOR, SEND
from hloscope.ir.shape import index_text


def strict_fault(instruction: Instruction) -> str:
    """What is wrong, as the rest of a sentence that starts with the instruction; or nothing."""
    for check in _CHECKS.get(instruction._opcode.name, ()):
        fault = check(instruction)
        if fault:
            return fault
    if "parameter_replication" in instruction._attributes._texts:
        return _replication(instruction)
    return ""


def header_fault(module: Module) -> str:
    """What is wrong with the header's aliases and donors, as a sentence; or nothing."""
    aliases = module.attributes.get("input_output_alias", ())
    outputs = set(module.entry.root._shape.indices) if aliases else set()
    for alias in aliases:
        if alias.output_index not in outputs:
            index = index_text(alias.output_index)
            return f"input_output_alias names the output {index}, which the entry's result lacks"
    for entry in (*aliases, *module.attributes.get("buffer_donor", ())):
        if entry.parameter_number < 0:
            return f"the header names the parameter {entry.parameter_number}"
    return ""


def _replication(instruction: Instruction) -> str:
    if instruction.parameter_number is None:
        return "is not a parameter, so it cannot have parameter_replication"
    flags = len(instruction._attributes["parameter_replication"])
    leaves = sum([not shape.is_tuple for shape in instruction._shape.subshapes])
    if flags != leaves:
        return f"has {leaves} leaf buffers, but parameter_replication lists {flags}"
    return ""


def _one_dimension(instruction: Instruction) -> str:
    dimensions: tuple[int, ...] | None = instruction._attributes.get("dimensions")
    if dimensions is not None and len(dimensions) != 1:
        return f"takes exactly one dimension, not {len(dimensions)}"
    return ""


def _broadcast(instruction: Instruction) -> str:
    if "dimensions" in instruction._attributes._texts:
        return ""
    shape = instruction._operands[0]._shape
    if shape.dimensions or not shape.is_array:
        return "needs the attribute 'dimensions', because its operand is not a scalar"
    return ""


def _group_mode(instruction: Instruction) -> str:
    attributes = instruction._attributes
    if attributes.get("mode") == "rotate":
        return "cannot use the mode rotate"
    implies_mode = "channel_id" in attributes or "mode" in attributes
    if attributes.get("use_global_device_ids") and not implies_mode:
        return "needs a channel_id to go with use_global_device_ids=true"
    return ""


def _shuffle(instruction: Instruction) -> str:
    mode = instruction._attributes["mode"]
    return "" if mode == "rotate" else f"cannot use the mode {mode}"


def _compare(instruction: Instruction) -> str:
    texts = instruction._attributes._texts
    return "cannot have both a type and an order" if "type" in texts and "order" in texts else ""


def _permute(instruction: Instruction) -> str:
    sizes = instruction._attributes.get("slice_sizes")
    if sizes is None:
        return ""
    if sizes and not isinstance(sizes[0], tuple):
        return "needs slice_sizes to be a list of lists"
    if len(instruction._operands) != 4:
        return f"has slice_sizes, so it takes 4 operands, not {len(instruction._operands)}"
    return ""


def _gather(instruction: Instruction) -> str:
    sizes = instruction._attributes["slice_sizes"]
    if sizes and isinstance(sizes[0], tuple):
        return "needs slice_sizes to be a list of integers"
    return ""


def _algorithm(instruction: Instruction) -> str:
    name = instruction._attributes.get("algorithm")
    is_random = instruction._opcode is RNG_BIT_GENERATOR
    if name is not None and name.startswith("rng_") != is_random:
        return f"cannot use the algorithm {name}"
    return ""


def _same_channel(instruction: Instruction) -> str:
    start = instruction._operands[0]
    if start._opcode is not SEND and start._opcode is not RECV:
        return ""
    if instruction._attributes.get("channel_id") != start._attributes.get("channel_id"):
        return f"must have the channel_id of %{start.name}"
    return ""


def _inputs_and_initial_values(instruction: Instruction) -> str:
    if len(instruction._operands) % 2:
        return "needs one initial value for each input"
    return ""


def _scatter(instruction: Instruction) -> str:
    if len(instruction._operands) % 2 == 0:
        return "needs its inputs, the indices, and one update for each input"
    return ""


def _scan(instruction: Instruction) -> str:
    carries = instruction._attributes["num_carries"]
    operands = len(instruction._operands)
    if not 0 <= carries <= operands:
        return f"cannot have {carries} carries among {operands} operands"
    parameters = len(instruction.called_computations[0].parameters)
    if parameters != operands:
        return f"has {operands} operands, but its computation takes {parameters}"
    return ""


def _start_indices(instruction: Instruction, arrays: int) -> str:
    operands = instruction._operands
    rank = len(operands[0]._shape.dimensions)
    count = len(operands) - arrays
    if count == rank or (count == 1 and len(operands[-1]._shape.dimensions) == 1):
        return ""
    return f"has {count} start indices for an operand of rank {rank}"


def _dynamic_slice(instruction: Instruction) -> str:
    return _start_indices(instruction, 1)


def _dynamic_update_slice(instruction: Instruction) -> str:
    return _start_indices(instruction, 2)


def _layout_constraints(instruction: Instruction) -> str:
    shapes = instruction._attributes.get("operand_layout_constraints")
    if shapes is None:
        return ""
    operands = instruction._operands
    if len(shapes) != len(operands):
        return f"has {len(operands)} operands, but {len(shapes)} operand_layout_constraints"
    for number, operand in enumerate(operands):
        if not operand._shape.compatible(shapes[number]):
            return f"constrains operand {number} to {shapes[number]}, but it is {operand._shape}"
    return ""


def _domain(instruction: Instruction) -> str:
    kind = instruction._attributes["domain"].kind
    return "" if kind == "sharding" else f"has the kind '{kind}', but XLA reads only 'sharding'"


_CHECKS: Final[dict[str, tuple[Callable[[Instruction], str], ...]]] = {
    "all-gather": (_one_dimension,),
    "all-gather-start": (_one_dimension,),
    "all-reduce": (_group_mode,),
    "all-reduce-start": (_group_mode,),
    "all-to-all": (_one_dimension,),
    "broadcast": (_broadcast,),
    "collective-permute": (_permute,),
    "collective-permute-start": (_permute,),
    "compare": (_compare,),
    "concatenate": (_one_dimension,),
    "convolution": (_algorithm,),
    "custom-call": (_layout_constraints,),
    "domain": (_domain,),
    "dot": (_algorithm,),
    "dynamic-slice": (_dynamic_slice,),
    "dynamic-update-slice": (_dynamic_update_slice,),
    "gather": (_gather,),
    "get-dimension-size": (_one_dimension,),
    "ragged-all-to-all": (_one_dimension,),
    "recv-done": (_same_channel,),
    "reduce": (_inputs_and_initial_values,),
    "reduce-scatter": (_one_dimension, _group_mode),
    "reduce-window": (_inputs_and_initial_values,),
    "rng-bit-generator": (_algorithm,),
    "scaled-dot": (_algorithm,),
    "scan": (_one_dimension, _scan),
    "scatter": (_scatter,),
    "send-done": (_same_channel,),
    "set-dimension-size": (_one_dimension,),
    "shuffle": (_shuffle,),
    "sort": (_one_dimension,),
}
