"""Cutting a small module out of a large one: XLA's `ExtractModule`.

Linear in what is cut out.
"""

from __future__ import annotations

from hloscope.collector import collector_paused
from hloscope.errors import HloError, warn
from hloscope.ir import unchecked
from hloscope.ir.computation import Computation
from hloscope.ir.editing import ordering
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT, PARAMETER
from hloscope.ir.syntax.literal import is_elided
from hloscope.ir.walks import all_instructions, reached_from
from hloscope.passes.common.constraints import holds_buffer, is_in_flight
from hloscope.wording import did_you_mean, listing

_DEVICE_ATTRIBUTES = ("num_partitions", "replica_count", "frontend_attributes")


def extract(
    module: Module,
    target: str | Computation | Instruction,
    *,
    depth: int | None = 0,
    strip_metadata: bool = False,
) -> Module:
    """A new module whose entry is a computation, or computes one instruction.

    An instruction comes with `depth` levels of its operands, or with `None` all
    of them. Beyond that, scalar constants come along and everything else becomes
    a parameter. An asynchronous operation comes whole. A name that both a
    computation and an instruction have means the computation. `module` is not changed.
    """
    if depth is not None and depth < 0:
        raise HloError(f"the depth must be 0 or more, not {depth}")
    found = _named(module, target) if isinstance(target, str) else target
    if (found if isinstance(found, Computation) else found.parent).module is not module:
        raise HloError(f"%{found.name} is not in the module {module.name}")
    with collector_paused():
        entry = found.clone(found.name) if isinstance(found, Computation) else _cut(found, depth)
        result = _module_around(entry, f"{module.name}.{found.name}")
    for parameter in filter(holds_buffer, entry.parameters):
        raise HloError(
            f"cannot cut at %{parameter.name}: it is a buffer, which XLA's entry may not take. "
            "Extract with a greater depth, or a computation further out."
        )
    for key in module.attributes if found is module.entry else _DEVICE_ATTRIBUTES:
        unchecked.copy_attribute(result, module, key)
    result.is_scheduled = module.is_scheduled
    if strip_metadata:
        _strip(result)
    else:
        unchecked.share_frames(result, module)
    _warn_of_elided_constants(result)
    return result


def _named(module: Module, name: str) -> Computation | Instruction:
    bare = name.removeprefix("%")
    computations, instructions = module._computation_names.owners, module._instruction_names.owners
    found = computations.get(bare) or instructions.get(bare)
    if found is None:
        suggestion = did_you_mean(bare, {**computations, **instructions})
        raise HloError(f"{module.name} has no computation or instruction %{bare}.{suggestion}")
    return found


def _cut(target: Instruction, depth: int | None) -> Computation:
    """A computation in no module, of `target` and its inputs."""
    inside = _inputs(target, depth)
    outside = {each for member in inside for each in member._operands if each not in inside}
    cut = Computation("main", thread=target.parent.thread)
    twins: dict[Instruction, Instruction] = {}
    for original in ordering.in_order([*inside, *outside]):
        if original in inside or (original.opcode is CONSTANT and not original.shape.dimensions):
            operands = [twins[operand] for operand in original._operands]
            twins[original] = twin = original.clone(operands=operands, into=cut)
            for predecessor in original.control_predecessors:
                if predecessor in inside:
                    twin.add_control_predecessor(twins[predecessor])
        else:
            twins[original] = _stand_in(original, cut)
    cut.root = twins[_finished(target)[-1]]
    return cut


def _finished(instruction: Instruction) -> list[Instruction]:
    """The instruction and, if it starts an asynchronous operation, the rest of that."""
    chain = [instruction]
    while is_in_flight(chain[-1]) and chain[-1].user_count:
        chain.append(chain[-1].users[0])
    return chain


def _inputs(target: Instruction, depth: int | None) -> set[Instruction]:
    inside = set(_finished(target))
    level = list(inside)
    steps = 0
    while level:
        may_go_on = depth is None or steps < depth
        following: list[Instruction] = []
        for instruction in level:  # grows, since an operation's own start costs no step
            is_continuation = instruction.opcode.is_continuation
            for number, operand in enumerate(instruction._operands):
                is_part = is_in_flight(operand) or (is_continuation and number == 0)
                if operand not in inside and (is_part or may_go_on):
                    inside.add(operand)
                    (level if is_part else following).append(operand)
        level = following
        steps += 1
    return inside


def _stand_in(original: Instruction, cut: Computation) -> Instruction:
    texts = {"metadata": original._metadata}
    if sharding := original.attributes.text("sharding"):
        texts["sharding"] = sharding
    opcode = "after-all" if original.shape.element_type == "token" else PARAMETER
    return cut.add(opcode, original.shape, name=original.name, attributes=texts)


def _module_around(entry: Computation, name: str) -> Module:
    """A module of `entry` and of copies of all that it calls in another module."""
    result = Module(name)
    twins: dict[Computation, Computation] = {}
    for callee in sorted(reached_from(entry), key=lambda callee: (callee._level, callee._id)):
        twins[callee] = unchecked.adopt_copy(result, callee, twins)
    result.add_computation(entry._copy(entry.name, twins), entry=True)
    return result


def _strip(module: Module) -> None:
    for instruction in all_instructions(module):
        instruction.set_attribute("metadata", None)
        if "origin" in instruction.attributes:
            instruction.set_attribute("origin", None)
        for key in ("sharding", "domain"):
            if "metadata=" in (instruction.attributes.text(key) or ""):
                instruction.set_attribute(key, _bare_text(instruction, key))
    for key in ("origin_recovery_table", "debug_attributes"):
        module.set_attribute(key, None)


def _bare_text(instruction: Instruction, key: str) -> str:
    """An attribute that holds shardings, without the metadata that they can carry."""
    value = instruction.attributes[key]
    if key == "sharding":
        return str(value)
    return f'{{kind="{value.kind}", entry={value.entry}, exit={value.exit}}}'


def _warn_of_elided_constants(module: Module) -> None:
    elided = [f"%{each.name}" for each in all_instructions(module) if is_elided(each.literal or "")]
    if elided:
        warn(
            f"the dump left out the value of {listing(elided)}, so XLA will make one up. "
            "Extract from the .hlo.pb file, or dump with --xla_dump_large_constants=true."
        )
