"""Gives every operand in one piece a definition: a line of the text, or else a stand-in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import TypeVar

from hloscope.formats.pasted.excerpts.gaps import Gaps
from hloscope.formats.pasted.excerpts.operand_shapes import fixed_operand_shapes
from hloscope.formats.pasted.excerpts.statements import (
    MARKED,
    Operand,
    Statement,
    parameter,
    stand_in,
)
from hloscope.ir.opcodes import GET_TUPLE_ELEMENT, Phase
from hloscope.ir.shape import Shape, shape_at

_T = TypeVar("_T")
_PREDECESSORS = "control-predecessors"


class Names:
    """Hands out names that none of those `written` has, unless it is the first to claim its own."""

    def __init__(self, written: Iterable[str]) -> None:
        self._taken = set(written)
        self._claimed: set[str] = set()
        self._suffixes = count(1)

    def claim(self, name: str) -> str:
        """Return a written name, or for any but its first claim a new one."""
        if name in self._claimed:
            return self.new(name)
        self._claimed.add(name)
        self._taken.add(name)
        return name

    def new(self, wanted: str) -> str:
        """Return `wanted`, with a suffix if it is taken."""
        name = wanted
        while name in self._taken:
            name = f"{wanted}.{next(self._suffixes)}"
        self._taken.add(name)
        self._claimed.add(name)
        return name


def needs_first(items: Iterable[_T], needs: Callable[[_T], Iterable[_T]]) -> list[_T]:
    """Return the items in their order, but each after what it needs, except around a cycle."""
    order: list[_T] = []
    seen: set[_T] = set()
    pending: list[tuple[_T | None, Iterator[_T]]] = [(None, iter(items))]
    while pending:
        item, rest = pending[-1]
        following = next((each for each in rest if each not in seen), None)
        if following is not None:
            seen.add(following)
            pending.append((following, iter(needs(following))))
            continue
        pending.pop()
        if item is not None:
            order.append(item)
    return order


def defined(
    statements: list[Statement], names: Names, gaps: Gaps, *, as_parameters: bool
) -> list[Statement]:
    """Return the statements in an order that XLA reads, with stand-ins for the absent operands.

    Those are parameters if `as_parameters`, which only a computation that nothing calls allows.
    """
    _find_definitions(statements)
    ordered = needs_first(statements, lambda s: filter(None, (o.definition for o in s.operands)))
    placed: dict[Statement, None] = {}
    for statement in ordered:
        for operand in statement.operands:
            if operand.definition not in placed:
                operand.definition = None
        placed[statement] = None
    inferred = _find_shapes(ordered)
    result: list[Statement] = []
    stand_ins: dict[tuple[str, str], Statement] = {}
    earlier: dict[str, Statement] = {}
    for statement in ordered:
        _replace_if_unusable(statement, gaps)
        for operand in statement.operands:
            if operand.definition is None and operand.shape is not None:
                key = (_label(operand), operand.shape.without_layout)
                if not operand.name or key not in stand_ins:
                    name = names.new(key[0] or "operand")
                    stand_ins[key] = _value(statement, name, operand.shape, as_parameters)
                    result.append(stand_ins[key])
                    gaps.values.append(name)
                    gaps.inferred += [name] * (key[0] in inferred)
                operand.definition, operand.elements = stand_ins[key], ()
        _drop_absent_predecessors(statement, earlier)
        earlier[statement.name] = statement
        statement.name = names.claim(statement.name)
        result.append(statement)
    return result


def _find_definitions(statements: list[Statement]) -> None:
    """Link each operand to the last earlier line of its name, or else to the first later one."""
    by_name = {each.name: each for each in reversed(statements)}
    for statement in statements:
        for operand in statement.operands:
            found = by_name.get(operand.name)
            shape = None if found is None else shape_at(found.shape, operand.elements)
            if shape is not None and (operand.shape is None or operand.shape.compatible(shape)):
                operand.definition, operand.shape = found, shape
        by_name[statement.name] = statement


def _label(operand: Operand) -> str:
    return "_".join([operand.name, *map(str, operand.elements)])


def _find_shapes(statements: list[Statement]) -> set[str]:
    """Give absent operands the shape that any line writes or fixes. Return the names inferred."""
    absent = [o for each in statements for o in each.operands if o.definition is None and o.name]
    known = {_label(each): each.shape for each in absent if each.shape is not None}
    written = set(known)
    for statement in statements:
        if statement.defect is None and any(each.shape is None for each in statement.operands):
            for operand in statement.operands:
                operand.shape = operand.shape or known.get(_label(operand))
            shapes = fixed_operand_shapes(statement)
            for operand, shape in zip(statement.operands, shapes, strict=True):
                if operand.shape is None and shape is not None:
                    operand.shape = known[_label(operand)] = shape
    for operand in absent:
        operand.shape = operand.shape or known.get(_label(operand))
    return known.keys() - written


def _replace_if_unusable(statement: Statement, gaps: Gaps) -> None:
    """Turn a statement into a stand-in if it is damaged, or needs an operand that is unknown."""
    opcode = statement.word.opcode
    unknown = [each.name for each in statement.operands if each.shape is None]
    if statement.defect is not None:
        gaps.lose(statement.name, statement.line, statement.defect)
    elif (opcode is GET_TUPLE_ELEMENT and unknown) or _lacks_start(statement):
        gaps.values.append(statement.name)  # It only hands on a value, so nothing more is lost.
    elif unknown:
        why = f"uses %{unknown[0]}, which is not in this text, and whose shape it does not tell"
        gaps.lose(statement.name, statement.line, f"{why}: add the line that defines it")
    else:
        return
    statement.become_stand_in()


def _lacks_start(statement: Statement) -> bool:
    if not statement.word.opcode.is_continuation or not statement.operands:
        return False
    start = statement.operands[0].definition
    if start is None:
        return True
    return statement.word.is_async and start.word.opcode.phase is Phase.WHOLE


def _value(user: Statement, name: str, shape: Shape, as_parameter: bool) -> Statement:
    if not as_parameter:
        return stand_in(user.line, name, shape)
    made = parameter(user.line, name, shape, 0)
    made.attributes.update(MARKED)
    return made


def _drop_absent_predecessors(statement: Statement, earlier: dict[str, Statement]) -> None:
    written = re.findall(r"[\w.-]+", statement.attributes.pop(_PREDECESSORS, ""))
    if kept := [f"%{earlier[name].name}" for name in written if name in earlier]:
        statement.attributes[_PREDECESSORS] = f"{{{', '.join(kept)}}}"
