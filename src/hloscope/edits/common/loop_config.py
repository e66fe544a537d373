"""The tuple indices in a loop's `WhileLoopBackendConfig`, which must follow its state."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction


def can_renumber_config(loop: Instruction) -> bool:
    """Return whether the loop has no backend config, or one whose tuple indices can be found."""
    try:
        renumbered_config(loop, ())
    except (HloError, ValueError, TypeError, AttributeError, RecursionError):
        return False
    return True


def renumbered_config(loop: Instruction, remaining: Iterable[int]) -> str:
    """Return the loop's backend config for a state that has only the `remaining` elements.

    What it says of the other elements is dropped. Ask `can_renumber_config` first.
    """
    new_index = {old: str(new) for new, old in enumerate(remaining)}

    def renumbered(variable: dict[str, Any]) -> dict[str, Any] | None:
        # Proto JSON may write each key in two ways, and leaves out an index of 0.
        key = "tupleIndex" if "tupleIndex" in variable else "tuple_index"
        index = new_index.get(int(variable.get(key, 0)))
        return None if index is None else {**variable, key: index}

    result: dict[str, Any] = {}
    for key, value in json.loads(loop.attributes.get("backend_config") or "{}").items():
        if value is None:
            continue
        if key in ("known_induction_variable", "knownInductionVariable"):
            result[key] = renumbered(value)
        elif key in ("dynamic_variables", "dynamicVariables"):
            result[key] = list(filter(None, map(renumbered, value)))
        elif key in ("dynamic_variable_tuple_indices", "dynamicVariableTupleIndices"):
            result[key] = [new_index[old] for old in map(int, value) if old in new_index]
        else:
            result[key] = value
    return json.dumps({k: v for k, v in result.items() if v is not None}, separators=(",", ":"))
