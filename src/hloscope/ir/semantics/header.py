"""What a module's header must say about its entry computation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.ir.attributes import Attributes
from hloscope.ir.shape import Shape, index_text

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation

SIGNATURE_ATTRIBUTES: Final = (
    "entry_computation_layout",
    "input_output_alias",
    "buffer_donor",
    "allow_spmd_sharding_propagation_to_parameters",
    "allow_spmd_sharding_propagation_to_output",
)
"""The header attributes that describe the entry's parameters and result."""


def alias_problem(header: Attributes, entry: Computation) -> str | None:
    """Say, in a sentence, why XLA's parser would refuse the aliases and donors, if it would."""
    aliases = header.get("input_output_alias", ())
    outputs = set(entry.root.shape.indices) if aliases else set()
    for alias in aliases:
        if alias.output_index not in outputs:
            index = index_text(alias.output_index)
            return f"input_output_alias names the output {index}, which the entry's result lacks"
    for donor in (*aliases, *header.get("buffer_donor", ())):
        if donor.parameter_number < 0:
            return f"the header names the parameter {donor.parameter_number}"
    return None


def layout_problem(header: Attributes, entry: Computation) -> str | None:
    """Say, in a sentence, that `entry_computation_layout` does not fit the entry, if so."""
    layout = header.get("entry_computation_layout")
    if layout is None:
        return None
    actual = [each.shape for each in (*entry.parameters, entry.root)]
    stated = [*layout.parameters, layout.result]
    if len(actual) == len(stated) and all(map(Shape.compatible, actual, stated)):
        return None
    return f"entry_computation_layout is not the signature of %{entry.name}"
