"""Refuses, with the reason, a module that one device cannot run or that XLA would abort on."""

from __future__ import annotations

import re

from hloscope import frameworks
from hloscope.errors import HloError
from hloscope.formats.jaxlib.bridge import lacks_value
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import BITCAST, RNG, Phase, opcodes
from hloscope.ir.partial import partial_note
from hloscope.ir.shape import ELEMENT_BITS
from hloscope.ir.verify import verify
from hloscope.ir.walks import reached_from
from hloscope.wording import counted, printable

_TRANSFERS = opcodes("infeed outfeed send send-done recv recv-done")
_DEVICE_NUMBERS = opcodes("partition-id replica-id")
_ALONE_CHANGE_NOTHING = ("all-gather", "all-reduce", "all-to-all", "reduce-scatter")
_PYTHON_CALLBACK = re.compile(f"{frameworks.CALLBACK_TARGET}|xla_buffer_python")


def require_runnable(module: Module) -> None:
    """Raise `HloError` unless the module is whole, valid and for one device."""
    refusal = f"cannot run {printable(module.name)}"
    if (note := partial_note(module)) is not None:
        raise HloError(f"{refusal}: it is only part of a module ({printable(note)})")
    try:
        verify(module, semantics=True)
    except HloError as error:
        raise HloError(f"{refusal}, which is not valid: {error}") from None
    devices = module.replica_count * module.num_partitions
    for computation in (*reached_from(module.entry), module.entry):
        for instruction in computation.instructions:
            if obstacle := _obstacle(instruction, devices):
                raise HloError(printable(f"{refusal}: %{instruction.name} {obstacle}"))
    for end in (*module.entry.parameters, module.entry.root):
        if any(True in leaf.dynamic for _, leaf in end.shape.leaves()):
            raise HloError(f"{refusal}: JAX cannot pass %{end.name}, which has a dynamic shape")


def changes_only_placement(instruction: Instruction) -> bool:
    """Whether this is the marker of a `shard_map`, which on one device changes nothing."""
    return frameworks.enters_or_leaves_shard_map(instruction.custom_call_target or "")


def _obstacle(instruction: Instruction, devices: int) -> str | None:
    opcode, target = instruction.opcode, instruction.custom_call_target or ""
    if lacks_value(instruction):
        return (
            "has a value that the dump left out, and XLA would make one up. Dump with "
            "--xla_dump_hlo_as_proto or --xla_dump_large_constants."
        )
    if opcode in _TRANSFERS:
        return f"({opcode}) exchanges data with the host or another device"
    if _PYTHON_CALLBACK.match(target):
        return "calls back into the Python program that made the module"
    if target == "_xla_multi_module_call":
        return "calls another module"
    if opcode is BITCAST and instruction.shape.is_tuple != instruction.operand(0).shape.is_tuple:
        return "is a bitcast between an array and a tuple"
    kind = instruction.shape.element_type
    if opcode is RNG and ELEMENT_BITS[kind] < 32 and kind not in ("f16", "bf16"):
        return f"draws random numbers of {kind}, which XLA cannot do"
    if instruction.shape.is_unbounded:
        return "has a dimension of unknown size"
    is_shared = opcode.collective or opcode in _DEVICE_NUMBERS
    if (is_shared or changes_only_placement(instruction)) and devices > 1:
        return f"({target or opcode}) needs {counted(devices, 'device')}, and a run has one"
    if opcode.collective and opcode.phase is not Phase.DONE and not _is_alone(instruction):
        return f"({opcode}) is a collective, and a run has one device"
    return None


def _is_alone(collective: Instruction) -> bool:
    """Whether a collective has only device 0 in it, and so gives back its operands."""
    groups = (collective.attributes.text("replica_groups") or "{}").replace(" ", "")
    given = [each.shape.dimensions for each in collective.operands]
    made = [leaf.dimensions for _, leaf in collective.shape.leaves()]
    return (
        collective.opcode.collective in _ALONE_CHANGE_NOTHING
        and groups in ("{}", "{{0}}", "[1,1]<=[1]")
        and made in (given, given * 2)
    )
