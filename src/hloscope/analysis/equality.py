"""Whether two instructions or computations are the same: XLA's `Identical` and `Equal`.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   a = f32[4] slice(x), slice={[0:4]}
...   b = f32[4] slice(x), slice={ [0:4] }, metadata={op_name="again"}
...   ROOT c = f32[4] slice(x), slice={[4:8]}
... }''')
>>> a, b, c = map(module.instruction, "abc")
>>> hloscope.identical(a, b), hloscope.identical(a, c)
(True, False)

It compares the labels that `diff` does. Unlike a fingerprint, it hashes no structure, counts no
two elided constants as equal, and needs no module. The time is linear in what is compared.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress

from hloscope.analysis.diff.labels import UNKNOWN_VALUE, Labels
from hloscope.errors import HloError
from hloscope.ir.computation import Computation
from hloscope.ir.defaults import default
from hloscope.ir.editing import expect
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.partial import is_stand_in
from hloscope.ir.walks import all_instructions, callees_first

_RANGES = ("padding", "slice", "window")  # parts of which may be left out


def identical(a: Instruction | Computation, b: Instruction | Computation) -> bool:
    """Return whether two instructions, or two computations, are the same apart from their names.

    Instructions must have the very same operands, and equal opcodes, shapes with layouts,
    attributes, values and callees. Computations must have such instructions, joined alike, control
    edges included. Metadata does not count, nor order, except that of twins in dead code.
    Identical instructions can still give different values, as two `rng`s do.
    """
    keys = _Keys()
    if isinstance(a, Instruction) and isinstance(b, Instruction):
        is_alike = a.operands == b.operands and a.parent.thread == b.parent.thread
        return is_alike and keys.of_operation(a) == keys.of_operation(b)
    if isinstance(a, Computation) and isinstance(b, Computation):
        is_as_long = a.instruction_count == b.instruction_count
        return is_as_long and keys.of_computation(a) == keys.of_computation(b)
    raise HloError(f"identical() takes two instructions or two computations, not {a!r} and {b!r}")


def operation_keys(module: Module) -> dict[Instruction, int]:
    """Return a number for each instruction, equal for those that differ at most in their operands.

    So `(keys[x], x.operands)` is a dict key that stands for everything `identical` to `x`.
    """
    keys, instructions = _Keys(), all_instructions(expect.one(module, Module, "the module"))
    return {instruction: keys.of_operation(instruction) for instruction in instructions}


class _Keys:
    """Numbers operations and computations, so that equal ones get one number."""

    def __init__(self) -> None:
        self._labels = Labels()
        self._numbers: dict[Hashable, int] = {}
        self._computations: dict[Computation, int] = {}

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def of_operation(self, instruction: Instruction) -> int:
        value = self._labels.value(instruction)
        if value == UNKNOWN_VALUE or is_stand_in(instruction):
            return self._number(instruction)
        callees = [self.of_computation(callee) for callee in instruction.called_computations]
        operation = (instruction.opcode.name, instruction.shape, self._of_attributes(instruction))
        return self._number((*operation, value, instruction.parameter_number, *callees))

    def _of_attributes(self, instruction: Instruction) -> Hashable:
        """Return the labels' texts, without defaults and with one spelling for ranges."""
        texts = self._labels.attributes(instruction)
        for key in list(texts):
            with suppress(HloError, KeyError):  # unreadable, or a payload: compared as written
                value = instruction.attributes[key]
                if key in _RANGES:
                    texts[key] = repr(value)
                elif (implied := default(key, instruction)) is not None and value == implied:
                    del texts[key]
        return tuple(texts.items())

    def of_computation(self, computation: Computation) -> int:
        for each in callees_first([computation], self._computations):
            operations = {i: self.of_operation(i) for i in each.instructions}
            places = self._places(each, operations)
            steps = [_step(instruction, operations, places) for instruction in places]
            self._computations[each] = self._number((each.thread, *steps))
        return self._computations[computation]

    def _places(
        self, computation: Computation, operations: dict[Instruction, int]
    ) -> dict[Instruction, int]:
        """Number the instructions in an order that does not depend on the one they stand in."""
        places: dict[Instruction, int] = {}
        _place([computation.root, *computation.parameters], places)
        # What the root does not read is sorted by a key that covers all that it needs.
        keys = {instruction: -1 - place for instruction, place in places.items()}
        rest = [each for each in computation.instructions if each not in places]
        for each in rest:
            keys[each] = self._number(_step(each, operations, keys))
        waiting = {each: sorted(keys[s] for s in each.control_successors) for each in rest}
        _place(sorted(rest, key=lambda i: (i.user_count, keys[i], waiting[i])), places)
        return places


def _place(starts: list[Instruction], places: dict[Instruction, int]) -> None:
    """Give the next numbers to each start, and then to its operands, breadth first."""
    for start in starts:
        pending = [start]
        for instruction in pending:  # grows
            if instruction not in places:
                places[instruction] = len(places)
                pending += instruction.operands


def _step(
    instruction: Instruction, operations: dict[Instruction, int], names: dict[Instruction, int]
) -> Hashable:
    """Describe an instruction by its operation, and by the `names` of all that it needs."""
    operands = tuple([names[operand] for operand in instruction.operands])
    earlier = frozenset([names[each] for each in instruction.control_predecessors])
    return operations[instruction], operands, earlier
