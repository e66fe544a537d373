"""Cut a small module out of a large one, as XLA's `ExtractModule` does.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   y = f32[8] negate(x)
...   ROOT z = f32[8] sine(y)
... }''')
>>> for instruction in hloscope.extract(module, "z").entry.instructions:
...     print(instruction.to_text())
%y = f32[8]{0} parameter(0)
%z = f32[8]{0} sine(%y)

Instructions are copied as they were read, so the result keeps syntax from a newer XLA and any
error that the reader let through. Once the target is found, the time is linear in the result,
apart from one pass over a scheduled module if the result holds shardings.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Literal

from hloscope.analysis.target import PARTITIONED_SUFFIX, Target
from hloscope.collector import collector_paused
from hloscope.edits.common.constraints import has_buffer_shape, is_in_flight
from hloscope.errors import EditError, HloError, warn
from hloscope.ir import unchecked
from hloscope.ir.chains import next_steps
from hloscope.ir.computation import Computation
from hloscope.ir.editing import expect
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CONSTANT, OPCODES, PARAMETER
from hloscope.ir.syntax.literal import is_elided
from hloscope.ir.walks import all_instructions, module_order
from hloscope.wording import did_you_mean, listing

_AFTER_ALL = OPCODES["after-all"]

# The header attributes that stay true of a module with another entry.
_DEVICE_ATTRIBUTES = ("num_partitions", "replica_count", "frontend_attributes")


def extract(
    module: Module,
    target: str | Computation | Instruction,
    *,
    depth: int | Literal["all"] | None = 0,
    strip_metadata: bool = False,
) -> Module:
    """Return a new module whose entry is a computation, or computes one instruction.

    An instruction comes with `depth` levels of its operands, or with `"all"` or `None` all
    of them. Beyond that, scalar constants come along and everything else becomes
    a parameter. An asynchronous operation comes whole. A name that both a
    computation and an instruction have means the computation. `module` is not changed.
    """
    depth = None if depth is None or depth == "all" else expect.integer(depth, "the depth")
    if depth is not None and depth < 0:
        raise HloError(f"the depth must be 0 or more, not {depth}")
    found = _find(module, target) if isinstance(target, str) else target
    if (found if isinstance(found, Computation) else found.parent).module is not module:
        raise HloError(f"%{found.name} is not in the module {module.name}")
    result = Module(f"{module.name}.{found.name}")
    with collector_paused():
        entry = found if isinstance(found, Computation) else _cut(found, depth)
        unchecked.adopt_as_entry(result, entry, module)
    for parameter in filter(has_buffer_shape, entry.parameters):
        raise HloError(
            f"cannot cut at %{parameter.name}: it is a buffer, which XLA's entry may not take. "
            "Extract with a greater depth, or a computation further out."
        )
    for key in module.attributes if found is module.entry else _DEVICE_ATTRIBUTES:
        unchecked.copy_attribute(result, module, key)
    result.is_scheduled = module.is_scheduled
    _keep_partitioned(result, module)
    if strip_metadata:
        _strip_metadata(result)
    else:
        unchecked.share_frames(result, module)
    _warn_of_elided_constants(result)
    return result


def _find(module: Module, name: str) -> Computation | Instruction:
    """Return the computation of this name, or else the instruction."""
    bare = name.removeprefix("%")
    computations = {computation.name: computation for computation in module.computations}
    found = computations.get(bare) or module.find(name)
    if found is None:
        names = [*computations, *(each.name for each in all_instructions(module))]
        suggestion = did_you_mean(bare, dict.fromkeys(names))
        raise HloError(f"{module.name} has no computation or instruction %{bare}.{suggestion}")
    return found


def _cut(target: Instruction, depth: int | None) -> Computation:
    """Return a new computation, in no module, of `target` and `depth` levels of its operands."""
    inside = _within_depth(target, depth)
    inputs = {operand for each in inside for operand in each.operands}
    cut = Computation("main", thread=target.parent.thread)
    copy_of: dict[Instruction, Instruction] = {}
    for original in sorted(inside | inputs, key=module_order):
        if original in inside or (original.opcode is CONSTANT and not original.shape.rank):
            operands = [copy_of[operand] for operand in original.operands]
            copy_of[original] = copy = unchecked.append_copy(original, operands, cut)
            for predecessor in original.control_predecessors:
                if predecessor in inside:
                    copy.add_control_predecessor(copy_of[predecessor])
        else:
            copy_of[original] = _add_placeholder(original, cut)
    cut.root = copy_of[_rest_of_operation(target)[-1]]
    return cut


def _rest_of_operation(instruction: Instruction) -> list[Instruction]:
    """Return the instruction and, if it is asynchronous, the updates and the done after it."""
    chain = [instruction]
    while is_in_flight(chain[-1]) and chain[-1].user_count:
        chain.append((next_steps(chain[-1]) or _carriers(chain[-1]) or chain[-1].users)[0])
    return chain


def _carriers(instruction: Instruction) -> list[Instruction]:
    """Return the users that continue what an instruction has in flight, or that pass it on."""
    users = instruction.users if is_in_flight(instruction) else ()
    return [each for each in users if each.opcode.is_continuation or is_in_flight(each)]


def _within_depth(target: Instruction, depth: int | None) -> set[Instruction]:
    """Return `target` and `depth` levels of operands. An asynchronous operation is one level."""
    level = _rest_of_operation(target)
    inside = set(level)
    steps = 0
    while level:
        may_go_deeper = depth is None or steps < depth
        next_level: list[Instruction] = []
        for instruction in level:  # grows by the other parts of asynchronous operations
            later = [each for each in _carriers(instruction) if each not in inside]
            inside.update(later)
            level += later
            is_continuation = instruction.opcode.is_continuation
            for number, operand in enumerate(instruction.operands):
                is_same_operation = is_in_flight(operand) or (is_continuation and number == 0)
                if operand not in inside and (is_same_operation or may_go_deeper):
                    inside.add(operand)
                    (level if is_same_operation else next_level).append(operand)
        level = next_level
        steps += 1
    return inside


def _add_placeholder(original: Instruction, cut: Computation) -> Instruction:
    """Add a parameter that stands for `original`, or an `after-all` if that is a token."""
    is_token = original.shape.element_type == "token"
    placeholder = cut.add(_AFTER_ALL if is_token else PARAMETER, original.shape)
    unchecked.inherit_name(placeholder, original)
    unchecked.inherit_metadata(placeholder, original)
    unchecked.set_attribute(placeholder, "sharding", original.attributes.text("sharding"))
    return placeholder


def _keep_partitioned(result: Module, source: Module) -> None:
    """Give the entry the partitioner's suffix if a piece of a compiled module would not look it.

    Parameters keep their shardings after partitioning, and alone those suggest that it is to come.
    """
    if source.is_scheduled and not Target(result).is_partitioned and Target(source).is_partitioned:
        with suppress(EditError):  # the readers accept a few names that `rename` refuses
            result.entry.rename(result.entry.name + PARTITIONED_SUFFIX)


def _strip_metadata(module: Module) -> None:
    for instruction in all_instructions(module):
        instruction.set_attribute("metadata", None)
        if "origin" in instruction.attributes:
            unchecked.set_attribute(instruction, "origin", None)
        for key in ("sharding", "domain"):
            if "metadata=" in (instruction.attributes.text(key) or ""):
                unchecked.set_attribute(instruction, key, _without_metadata(instruction, key))
    for key in ("origin_recovery_table", "debug_attributes"):
        module.set_attribute(key, None)


def _without_metadata(instruction: Instruction, key: str) -> str | None:
    """Return the text of a `sharding` or `domain`, less the metadata that shardings can carry."""
    value = instruction.attributes[key]
    if key == "sharding":
        return str(value)
    if value.kind != "sharding":  # Its sides are any text, which is the user's own.
        return instruction.attributes.text(key)
    return f'{{kind="sharding", entry={value.entry}, exit={value.exit}}}'


def _warn_of_elided_constants(module: Module) -> None:
    elided = [f"%{each.name}" for each in all_instructions(module) if is_elided(each.literal or "")]
    if elided:
        warn(
            f"the dump left out the value of {listing(elided)}, so XLA will make one up. "
            "Extract from the .hlo.pb file, or dump with --xla_dump_large_constants=true."
        )
