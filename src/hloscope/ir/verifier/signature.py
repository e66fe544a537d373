"""The rules for what the header says of the entry: its layouts, its aliases and its donors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Final

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.semantics.rules import shown
from hloscope.ir.shape import COMBINED, Index, Shape, index_text, shape_at
from hloscope.ir.syntax.shape_reader import parse_shape
from hloscope.ir.verifier.faults import Fault

_LAYOUT: Final = "entry_computation_layout"
_EACH_ONCE: Final = "a layout must list each dimension once"
_LAID_OUT: Final = re.compile(
    r"\b\w++\[(?P<sizes>[^\[\]]*+)\]\{(?P<order>-?\d{1,19}(?:, ?-?\d{1,19})*+)"
)


def signature_faults(module: Module) -> Iterator[Fault]:
    """Check the header against the entry. A fault is laid on the parameter or root concerned."""
    entry = module.entry
    ends = (*entry.parameters, entry.root)
    shapes = [each.shape for each in ends]
    try:
        layout = module.attributes.get(_LAYOUT)
    except HloError:
        yield from _order_faults(module.attributes.text(_LAYOUT) or "")
        return
    if layout is None and _has_own_config(module):
        shapes = [_row_major(shape) for shape in shapes]
    if layout is not None and len(layout.parameters) != len(ends) - 1:
        lists = f"entry_computation_layout lists {len(layout.parameters)} parameters"
        yield Fault(None, f"{lists}, but %{entry.name} takes {len(ends) - 1}")
    elif layout is not None:
        for number, stated in enumerate((*layout.parameters, layout.result)):
            if stated.compatible(shapes[number]):
                shapes[number] = stated
            else:
                says = f"entry_computation_layout says {shown(stated)}"
                yield Fault(ends[number], f"has the shape {shown(shapes[number])}, but {says}")
    for each, shape in dict.fromkeys(zip(ends, shapes, strict=True)):
        for _, leaf in shape.leaves():
            if demand := _layout_demand(leaf):
                yield Fault(each, f"has {leaf} in the entry's signature, but {demand}")
                break
    yield from _alias_faults(module, ends, shapes)


def _has_own_config(module: Module) -> bool:
    """Return whether XLA's parser forgets the entry's layouts, if the header does not give them."""
    flags = [key for key in module.attributes if key.startswith("allow_spmd_sharding_propagation")]
    counts = (module.num_partitions, module.replica_count)
    return bool(flags or counts != (1, 1) or module.attributes.get("alias_passthrough_params"))


def _row_major(shape: Shape) -> Shape:
    return parse_shape(shape.without_layout)


def _order_faults(text: str) -> Iterator[Fault]:
    """Say if a header cannot be read for a layout's numbers. No newer syntax explains those."""
    for array in _LAID_OUT.finditer(text):
        rank = len(array["sizes"].split(",")) if array["sizes"].strip() else 0
        if sorted(map(int, array["order"].split(","))) != list(range(rank)):
            yield Fault(None, f"{_LAYOUT} has {array[0]}}}, but {_EACH_ONCE}")
            return


def _layout_demand(array: Shape) -> str | None:
    """Return the rule of XLA's `ValidateLayoutForShape` that a layout breaks, if any."""
    layout = array.layout
    if layout is None:
        return None
    if len(set(layout.minor_to_major)) != array.rank:
        return _EACH_ONCE
    if any(not tile or any(n < 1 and n != COMBINED for n in tile) for tile in layout.tiles):
        return "the sizes of a tile must be positive"
    if layout.tail_padding < 1 or layout.element_bits < 0:
        return "tail padding and the size of an element must be positive"
    if layout.index_type or layout.pointer_type:
        return "only a sparse array has an index type or a pointer type"
    return None


def _alias_faults(
    module: Module, ends: tuple[Instruction, ...], shapes: list[Shape]
) -> Iterator[Fault]:
    root, result = ends[-1], shapes[-1]
    parameters = shapes[:-1]
    aliased: set[tuple[int, Index]] = set()
    for alias in module.attributes.get("input_output_alias", ()):
        number, index = alias.parameter_number, alias.parameter_index
        pair = (
            f"has its output {index_text(alias.output_index)} aliased to {_part(number, index)} "
            "in input_output_alias"
        )
        lack = _lack(result, alias.output_index) or _parameter_lack(parameters, number, index)
        if lack is not None:
            yield Fault(root, f"{pair}, but {lack}")
            continue
        output, given = result.subshape(alias.output_index), parameters[number].subshape(index)
        if (number, index) in aliased:
            yield Fault(root, f"{pair}, but another output has taken that")
        elif alias.kind == "must-alias" and output != given:
            yield Fault(root, f"{pair}, but must-alias needs one shape, not {output} and {given}")
        aliased.add((number, index))
    for number, index in module.attributes.get("buffer_donor", ()):
        lack = _parameter_lack(parameters, number, index)
        if lack is None and (number, index) in aliased:
            lack = "input_output_alias has taken that"
        if lack is not None and 0 <= number < len(parameters):
            yield Fault(ends[number], f"has {index_text(index)} listed in buffer_donor, but {lack}")
        elif lack is not None:
            yield Fault(None, f"buffer_donor lists {_part(number, index)}, but {lack}")


def _part(number: int, index: Index) -> str:
    return f"parameter {number}" + f" at {index_text(index)}" * bool(index)


def _parameter_lack(parameters: list[Shape], number: int, index: Index) -> str | None:
    if not 0 <= number < len(parameters):
        return f"the entry takes only {len(parameters)}"
    return _lack(parameters[number], index)


def _lack(shape: Shape, index: Index) -> str | None:
    part = shape_at(shape, index)
    if part is not None and part.is_array:
        return None
    return f"{shown(shape)} has no array at {index_text(index)}"
