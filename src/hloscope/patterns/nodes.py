"""The parts of a pattern, each of which yields every way in which it matches.

A part takes the `State` so far and yields new ones, so backtracking is only asking for the next.
Recursion follows the nesting of the pattern, never the module.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import Opcode
from hloscope.ir.walks import operands_of

_Trail: TypeAlias = "tuple[Instruction, _Trail] | None"


class State(NamedTuple):
    """A match so far. It is never changed, so no step has to be undone."""

    captures: dict[str, Any]
    trail: _Trail = None

    def opened(self) -> list[Instruction]:
        """Return the instructions whose operands were matched."""
        found, trail = [], self.trail
        while trail is not None:
            instruction, trail = trail
            found.append(instruction)
        return found


class Node(ABC):
    """A part of a pattern."""

    @abstractmethod
    def solve(self, value: Any, state: State) -> Iterable[State]:
        """Return `state` as each way of matching `value` extends it."""

    def opcodes(self) -> frozenset[Opcode] | None:
        """Return the only opcodes that can match, or `None` if this does not tell."""
        return None


_Goal: TypeAlias = tuple[Node, Any]


def _solve_all(goals: Sequence[_Goal], state: State) -> Iterator[State]:
    """Yield each way of matching every node with its value."""
    choices: list[Iterator[State]] = [iter((state,))]
    while choices:
        reached = next(choices[-1], None)
        if reached is None:
            choices.pop()
        elif len(choices) > len(goals):
            yield reached
        else:
            node, value = goals[len(choices) - 1]
            choices.append(iter(node.solve(value, reached)))


@dataclass(frozen=True, slots=True)
class Test(Node):
    """A condition that captures nothing."""

    holds: Callable[[Any], bool]

    def solve(self, value: Any, state: State) -> Iterable[State]:
        return (state,) if self.holds(value) else ()


ANYTHING = Test(lambda _: True)


@dataclass(frozen=True, slots=True)
class Capture(Node):
    """A name, which must stand for the same thing wherever it occurs."""

    name: str

    def solve(self, value: Any, state: State) -> Iterable[State]:
        if self.name not in state.captures:
            return (State({**state.captures, self.name: value}, state.trail),)
        return (state,) if state.captures[self.name] == value else ()


ABSENT = object()
"""What a `Part` is given by a value that has no such part."""


@dataclass(frozen=True, slots=True)
class Part(Node):
    """A pattern for a part of the value, such as an attribute or a dimension."""

    select: Callable[[Any], object]
    pattern: Node

    def solve(self, value: Any, state: State) -> Iterable[State]:
        part = self.select(value)
        return () if part is ABSENT else self.pattern.solve(part, state)


@dataclass(frozen=True, slots=True)
class AllOf(Node):
    """Patterns that must all match one value."""

    parts: tuple[Node, ...]

    def solve(self, value: Any, state: State) -> Iterable[State]:
        return _solve_all([(part, value) for part in self.parts], state)

    def opcodes(self) -> frozenset[Opcode] | None:
        return next(filter(None, [part.opcodes() for part in self.parts]), None)


@dataclass(frozen=True, slots=True)
class AnyOf(Node):
    """Alternatives, which are tried from left to right."""

    choices: tuple[Node, ...]

    def solve(self, value: Any, state: State) -> Iterable[State]:
        for choice in self.choices:
            yield from choice.solve(value, state)

    def opcodes(self) -> frozenset[Opcode] | None:
        each = [choice.opcodes() for choice in self.choices]
        return None if None in each else frozenset().union(*filter(None, each))


@dataclass(frozen=True, slots=True)
class Run(Node):
    """Any number of neighbouring items, which `name` captures and which each match `each`."""

    name: str | None = None
    each: Node | None = None
    least: int = 0

    def solve(self, value: tuple[Sequence[Any], int, int], state: State) -> Iterable[State]:
        items, start, stop = value
        states: Iterable[State] = (state,)
        if self.each is not None and start < stop:
            states = _solve_each(self.each, items, range(start, stop), state)
        for reached in states:
            if self.name is None:
                yield reached
            else:
                yield from Capture(self.name).solve(tuple(items[start:stop]), reached)


def _solve_each(node: Node, items: Sequence[Any], span: range, state: State) -> Iterator[State]:
    """Match every item. The first settles all the captures, so only it needs backtracking."""
    for reached in node.solve(items[span[0]], state):
        for index in span[1:]:
            following = next(iter(node.solve(items[index], reached)), None)
            if following is None:
                break
            reached = following
        else:
            yield reached


class Items(Node):
    """A list, of operands or of dimensions, in which each `Run` takes any number."""

    def __init__(self, parts: Sequence[Node]) -> None:
        self.parts = parts
        self.runs = sum(isinstance(part, Run) for part in parts)
        self.least = sum(part.least if isinstance(part, Run) else 1 for part in parts)

    def solve(self, value: Sequence[Any], state: State) -> Iterable[State]:
        spare = len(value) - self.least
        if spare < 0 or (spare and not self.runs):
            return ()
        if not self.runs:
            return _solve_all(list(zip(self.parts, value, strict=True)), state)
        return self._solve_each_split(value, spare, state)

    def _solve_each_split(self, items: Sequence[Any], spare: int, state: State) -> Iterator[State]:
        places = range(spare + 1 if self.runs > 1 else 0)
        for cuts in combinations_with_replacement(places, self.runs - 1):
            extras = (high - low for low, high in zip((0, *cuts), (*cuts, spare), strict=True))
            singles: list[_Goal] = []
            runs: list[_Goal] = []  # these come last, since each may cost the whole list
            start = 0
            for part in self.parts:
                if isinstance(part, Run):
                    stop = start + part.least + next(extras)
                    runs.append((part, (items, start, stop)))
                    start = stop
                else:
                    singles.append((part, items[start]))
                    start += 1
            yield from _solve_all(singles + runs, state)


@dataclass(frozen=True, slots=True)
class Operation(Node):
    """An instruction with one of some opcodes, or with any, and its operands."""

    allowed: frozenset[Opcode] | None
    operands: Items
    conditions: Node | None
    is_ordered: bool

    def solve(self, value: Instruction, state: State) -> Iterable[State]:
        if self.allowed is not None and value.opcode not in self.allowed:
            return ()
        return self._solve_inside(value, State(state.captures, (value, state.trail)))

    def _solve_inside(self, instruction: Instruction, state: State) -> Iterator[State]:
        operands = operands_of(instruction)
        swaps = instruction.opcode.is_commutative and not self.is_ordered
        states = (state,) if self.conditions is None else self.conditions.solve(instruction, state)
        for reached in states:
            yield from self.operands.solve(operands, reached)
            if swaps and operands[0] is not operands[1]:
                yield from self.operands.solve(operands[::-1], reached)

    def opcodes(self) -> frozenset[Opcode] | None:
        return self.allowed
