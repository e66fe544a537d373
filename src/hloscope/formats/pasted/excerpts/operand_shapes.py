"""Shape inference backwards: the shapes of operands that an instruction's own line fixes.

XLA no longer prints a shape before each operand. Where the opcode leaves any choice that an answer
could rest on, such as the type that a `convert` takes or the layout that a `copy` does, there is no
rule here.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hloscope.errors import HloError
from hloscope.formats.pasted.excerpts.statements import Statement
from hloscope.ir.chains import is_async_shape
from hloscope.ir.opcodes import OPCODES, Opcode, Phase, by_opcode, opcodes
from hloscope.ir.shape import Shape, array_shape
from hloscope.ir.syntax import attribute_table
from hloscope.ir.syntax.scanner import TextError

_Shapes = list[Shape | None]

_CHANGES_TYPE = opcodes(
    "abs bitcast-convert clamp complex convert copy imag is-finite real stochastic-convert"
)
_KEEPS_OPERANDS = (OPCODES["all-gather-start"], OPCODES["collective-permute-start"])


def fixed_operand_shapes(statement: Statement) -> _Shapes:
    """Return the shape that each operand must have, or `None` where that is open."""
    opcode, shape, count = statement.word.opcode, statement.shape, len(statement.operands)
    rule = _RULES.get(opcode)
    if rule is None and opcode.is_elementwise and opcode not in _CHANGES_TYPE:
        rule = _like_result
    try:
        if opcode.phase is Phase.START and is_async_shape(shape):
            found: _Shapes = list(shape.elements[0].elements)
        elif opcode in _KEEPS_OPERANDS:
            found = [shape.elements[0]]
        else:
            found = rule(statement) if rule else []
    except (HloError, TextError, LookupError, ValueError):  # the line is not valid
        found = []
    return found if len(found) == count else [None] * count


def _attribute(statement: Statement, key: str) -> Any:
    return attribute_table.decode(key, statement.attributes[key])


def _array(like: Shape, sizes: list[int], element_type: str = "") -> Shape:
    if not like.is_array or "<=" in str(like) or like.is_unbounded or min(sizes, default=0) < 0:
        raise ValueError
    return array_shape(element_type or like.element_type, sizes)


def _like_result(statement: Statement) -> _Shapes:
    return [statement.shape] * len(statement.operands)


def _like_each_result(statement: Statement) -> _Shapes:
    shape = statement.shape
    return list(shape.elements) if shape.is_tuple else [shape]


def _like_the_other(statement: Statement) -> _Shapes:
    return [each.shape for each in reversed(statement.operands)]


def _select(statement: Statement) -> _Shapes:
    shape = statement.shape
    return [_array(shape, list(shape.dimensions), "pred"), shape, shape]


def _broadcast(statement: Statement) -> _Shapes:
    shape = statement.shape
    return [_array(shape, [shape.dimensions[each] for each in _attribute(statement, "dimensions")])]


def _transpose(statement: Statement) -> _Shapes:
    pairs = zip(_attribute(statement, "dimensions"), statement.shape.dimensions, strict=True)
    return [_array(statement.shape, [size for _, size in sorted(pairs)])]


def _pad(statement: Statement) -> _Shapes:
    sizes = []
    for size, pad in zip(statement.shape.dimensions, _attribute(statement, "padding"), strict=True):
        inner, rest = divmod(size - pad.low - pad.high + pad.interior, max(pad.interior, 0) + 1)
        sizes.append(-1 if rest else inner)
    return [_array(statement.shape, sizes), _array(statement.shape, [])]


def _initial_values(statement: Statement) -> _Shapes:
    results = statement.shape.elements or (statement.shape,)
    return [*[None] * len(results), *(_array(each, []) for each in results)]


def _reduce_window(statement: Statement) -> _Shapes:
    """A stride rounds down, so only a window without one tells the size of its input."""
    window = _attribute(statement, "window")
    if any(each.stride != 1 or each.base_dilation != 1 for each in window):
        return _initial_values(statement)
    sizes = [
        size + (each.size - 1) * each.window_dilation - each.padding_low - each.padding_high
        for size, each in zip(statement.shape.dimensions, window, strict=True)
    ]
    return [_array(statement.shape, sizes), _array(statement.shape, [])]


def _gathered_or_scattered(statement: Statement) -> _Shapes:
    """Only global ids, or no channel, make the listed groups the true ones."""
    attributes = statement.attributes
    devices = _attribute(statement, "replica_groups").group_size
    is_global = "channel_id" not in attributes or attributes.get("use_global_device_ids") == "true"
    (dimension,) = _attribute(statement, "dimensions")
    found: _Shapes = []
    for result in statement.shape.elements or (statement.shape,):
        sizes = list(result.dimensions)
        if not devices or not is_global:
            return []
        if statement.opcode == "reduce-scatter":
            sizes[dimension] *= devices
        else:
            sizes[dimension] = -1 if sizes[dimension] % devices else sizes[dimension] // devices
        found.append(_array(result, sizes))
    return found


_RULES: dict[Opcode, Callable[[Statement], _Shapes]] = by_opcode(
    {
        "all-gather reduce-scatter": _gathered_or_scattered,
        "all-reduce all-reduce-start all-to-all collective-broadcast sort tuple": _like_each_result,
        "broadcast": _broadcast,
        "cholesky domain opt-barrier reverse while": _like_result,
        "collective-permute": lambda statement: [statement.shape],
        "compare": _like_the_other,
        "copy-start": lambda statement: [statement.shape.elements[1]],
        "pad": _pad,
        "reduce": _initial_values,
        "reduce-window": _reduce_window,
        "select": _select,
        "transpose": _transpose,
    }
)
