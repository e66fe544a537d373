"""Seeded changes to a module's text: those that change nothing, and single real edits."""

import re

from hloscope.formats.text.parser import parse_module
from hloscope.formats.text.printer import print_module
from hloscope.ir.opcodes import Phase

_OTHER_OPCODE = {"add": "maximum", "subtract": "add", "multiply": "add", "negate": "abs"}


def disguised(module, rng):
    """A copy with new names, no metadata, and its computations and instructions in a new order.

    Returns it with a mapping from the old names of instructions to the new.
    """
    copy = module.clone()
    instructions = [each for computation in copy.computations for each in computation.instructions]
    names = {}
    for number, instruction in enumerate(rng.sample(instructions, len(instructions))):
        old = instruction.name
        instruction.rename(f"v{number}x")
        instruction.set_attribute("metadata", None)
        names[old] = instruction.name
    for number, computation in enumerate(rng.sample(copy.computations, len(copy.computations))):
        computation.rename(f"c{number}x")
        if not copy.is_scheduled:
            shuffle(computation, rng)
    head, *blocks = re.split(r"(?m)^(?=(?:ENTRY )?%c\d+x )", print_module(copy))
    texts = {re.search(r"c\d+x", block)[0]: block for block in blocks}
    order = _random_order({each: set(each.callees) for each in copy.computations}, rng)
    return parse_module(head + "".join(texts[each.name] for each in order)), names


def shuffle(computation, rng):
    """Put the instructions in another valid order."""
    inputs = {i: {*i.operands, *i.control_predecessors} for i in computation.instructions}
    computation.reorder(_random_order(inputs, rng))


def _random_order(needs, rng):
    """Each item after those that it needs."""
    waiting = {item: len(needed) for item, needed in needs.items()}
    needers = {item: [] for item in needs}
    for item, needed in needs.items():
        for other in needed:
            needers[other].append(item)
    ready = [item for item in needs if not waiting[item]]
    while ready:
        item = ready.pop(rng.randrange(len(ready)))
        yield item
        for other in needers[item]:
            waiting[other] -= 1
            if not waiting[other]:
                ready.append(other)


def edit_one(module, rng):
    """Edit, insert or remove one instruction. Returns its list in a diff, and its name."""
    instructions = [each for body in module.computations for each in body.instructions]
    while True:
        outcome = rng.choice(EDITS)(rng.choice(instructions), rng)
        if outcome is not None:
            return outcome


def change_opcode(instruction, rng):
    opcode = _OTHER_OPCODE.get(instruction.opcode.name)
    if opcode is None or instruction.control_successors:
        return None
    new = instruction.parent.add(opcode, instruction.shape, instruction.operands)
    instruction.parent.replace(instruction, new)
    return "changed", new.name


def change_constant(instruction, rng):
    if instruction.literal is None or instruction.shape.dimensions or instruction.shape.is_tuple:
        return None
    if instruction.shape.element_type not in ("s32", "f32", "bf16"):
        return None
    literal = rng.choice([text for text in "012" if text != instruction.literal])
    new = instruction.parent.add("constant", instruction.shape, literal=literal)
    instruction.parent.replace(instruction, new)
    return "changed", new.name


def change_attribute(instruction, rng):
    if instruction.tuple_index is not None and not instruction.users:
        return None
    instruction.set_attribute("frontend_attributes", '{edited="yes"}')
    return "changed", instruction.name


def swap_operands(instruction, rng):
    if len(instruction.operands) < 2:
        return None
    first, second = rng.sample(range(len(instruction.operands)), 2)
    a, b = instruction.operands[first], instruction.operands[second]
    if a.shape != b.shape or (a.opcode == b.opcode and a.operands == b.operands):
        return None
    instruction.replace_operand(first, b)
    instruction.replace_operand(second, a)
    return "changed", instruction.name


def insert(instruction, rng):
    is_used = instruction.users or instruction is instruction.parent.root
    if not is_used or not instruction.shape.is_array or instruction.opcode.phase is Phase.START:
        return None
    new = instruction.parent.add("negate", instruction.shape, [instruction])
    instruction.replace_all_uses_with(new)
    return "added", new.name


def remove(instruction, rng):
    operands = instruction.operands
    if not instruction.opcode.is_elementwise or operands[0].shape != instruction.shape:
        return None
    instruction.replace_all_uses_with(operands[0])
    for predecessor in instruction.control_predecessors:
        instruction.remove_control_predecessor(predecessor)
    for successor in instruction.control_successors:
        successor.remove_control_predecessor(instruction)
    instruction.parent.remove(instruction)
    return "removed", instruction.name


EDITS = [change_opcode, change_constant, change_attribute, swap_operands, insert, remove]
