"""Fetches the value and the operands that one instruction has at one tick."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import WHILE
from hloscope.jax.portable import Portable
from hloscope.jax.running import Program
from hloscope.jax.search.graph import producer
from hloscope.jax.search.probe import Block, Probe
from hloscope.jax.writer import Writer, array


class Snapshot(NamedTuple):
    """An instruction as it ran once."""

    value: Any
    operands: list[tuple[Instruction, Any]]
    iterations: list[int]


def capture(program: Program, arguments: list[Any], target: Instruction, tick: int) -> Snapshot:
    """Compile and run a module that keeps what `target` has at `tick`."""
    probe = _Capture(program.portable, target)
    at = import_module("numpy").int64(tick)
    _, came, value, *rest = program.compile(probe.write())([at, *arguments])
    if not came:
        raise HloError(
            f"cannot search {program.original.name}: its loops or branches went another way "
            "when it was run again"
        )
    operands = list(zip(probe.operands, rest, strict=False))
    return Snapshot(value, operands, [int(each) for each in rest[len(operands) :]])


class _Capture(Probe):
    """The state is the tick to wait for, whether it came, and then all that is kept."""

    def __init__(self, portable: Portable, target: Instruction) -> None:
        super().__init__(portable)
        self._target = target
        self.operands = [each for each in producer(target).operands if each.shape.is_array]

    def start(self, out: Writer) -> list[Instruction]:
        shapes = [each.shape for each in (self._target, *self.operands)]
        shapes = [array("pred"), *(array(s.element_type, s.dimensions) for s in shapes)]
        callers = self.portable.places[self._target].callers()
        shapes += [array("s64") for each in callers if each.opcode is WHILE]
        return [out.parameter(array("s64")), *map(out.blank, shapes)]

    def observe(self, block: Block, old: Instruction) -> None:
        if old is self._target:
            out, (tick, *kept) = block.out, block.state
            is_now = out.compare(block.tick, "EQ", tick)
            values = [block.slots[each].value for each in (old, *self.operands)]
            block.state = [tick] + [
                out.select(out.broadcast(is_now, new.shape.dimensions), new, before)
                for new, before in zip([is_now, *values, *block.iterations], kept, strict=True)
            ]
