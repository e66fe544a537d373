"""JAX's asynchronous collectives, which are custom calls until the compiler replaces them.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[4] parameter(0)
...   future = f32[8] custom-call(x), custom_call_target="all-gather-start",
...     frontend_attributes={async_collective_config={"replica_groups": [[0, 1]]}}
...   ROOT whole = f32[8] custom-call(future), custom_call_target="all-gather-done"
... }''')
>>> (gather,) = hloscope.collectives(module).collectives
>>> gather.kind, gather.groups, gather.done
('all-gather', [[0, 1]], 'whole')

The target is the kind and the phase, the start has the result's shape, and the attributes are
in one JSON object.
"""

from __future__ import annotations

import json
from typing import Any, Final

from hloscope import frameworks
from hloscope.analysis.position import Position
from hloscope.analysis.provenance import (
    VIEWS,
    CallStack,
    EdgeKind,
    FlowEdge,
    passes_on,
    sources,
    walk_back,
)
from hloscope.errors import HloError
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import OPCODES

_KINDS: Final = [name for name, row in OPCODES.items() if row.collective == name]
_CONFIG: Final = "async_collective_config"

STARTED_KINDS: Final = {f"{kind}-start": kind for kind in _KINDS}
"""The kind of collective that a custom call starts, by its target."""

DONE_TARGETS: Final = frozenset([f"{kind}-done" for kind in _KINDS])
"""The targets of the custom calls that wait for one."""


def awaited_by(done: Instruction) -> Instruction:
    """Return what a done waits for, looking back through barriers and sharding annotations."""

    def step(position: Position, call_stack: CallStack) -> list[FlowEdge]:
        each = position.instruction
        if passes_on(each.opcode, VIEWS):
            return sources(position, call_stack)
        if each is done or frameworks.is_sharding_annotation(each.custom_call_target or ""):
            behind = [Position(operand, position.index) for operand in each.operands[:1]]
            return [FlowEdge(EdgeKind.FORWARD, source, call_stack) for source in behind]
        return []

    walk = walk_back(Position(done), follow=VIEWS, limit=done.parent.instruction_count, step=step)
    return walk.ends[0].position.instruction


def config_of(start: Instruction) -> dict[str, Any]:
    """Return a start's settings. Its `replica_groups` or `permutation` holds lists of ids."""
    text = start.attributes.get("frontend_attributes", {}).get(_CONFIG, "{}")
    try:
        config = json.loads(text)
    except (ValueError, RecursionError):
        config = None
    if not (
        isinstance(config, dict)
        and _is_id_lists(config.get("replica_groups", []))
        and _is_id_lists(config.get("permutation", []))
    ):
        raise HloError(f"cannot read the devices in the {_CONFIG} of %{start.name}: {text[:80]}")
    return config


def _is_id_lists(value: object) -> bool:
    return isinstance(value, list) and all(
        isinstance(ids, list) and all(isinstance(each, int) for each in ids) for ids in value
    )
