"""Which devices take part in a collective together: XLA's `GetParticipatingFlattenedIdGroups`.

>>> module = hloscope.loads('''
... HloModule m, replica_count=2, num_partitions=3
... ENTRY main {
...   x = f32[4] parameter(0)
...   ROOT y = f32[8] all-gather(x), dimensions={0}, replica_groups={{0,1}}
... }''')
>>> hloscope.collectives(module).collectives[0].groups
[[0, 3], [1, 4], [2, 5]]

The ids in `replica_groups` count replicas, partitions or devices, depending on
the other attributes. Here they all become devices, numbered
`replica * num_partitions + partition`. The cost is that of the answer.
"""

from __future__ import annotations

import re
from typing import Final

from hloscope.errors import HloError
from hloscope.ir.devices import MAX_LISTED_DEVICES
from hloscope.ir.instruction import Instruction
from hloscope.ir.syntax import attribute_table

_PAIR: Final = re.compile(r"\{\s*([0-9]{1,18})\s*,\s*([0-9]{1,18})\s*\}")
_SEND_PAIRS: Final = "_xla_send_recv_source_target_pairs"

# With the opcode and whether there is a channel, these are all that the groups depend on.
_DECIDING_ATTRIBUTES: Final = (
    "replica_groups",
    "source_target_pairs",
    "use_global_device_ids",
    "mode",
    "frontend_attributes",
)


class DeviceGroups:
    """The groups of one module's collectives. Those that are written alike share one list."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], list[list[int]]] = {}

    def of(self, collective: Instruction) -> list[list[int]]:
        """Return the groups, which for a permute, send or receive are `[source, target]` pairs."""
        attributes = collective.attributes
        texts = map(attributes.text, _DECIDING_ATTRIBUTES)
        key = (collective.opcode, "channel_id" in attributes, *texts)
        if key not in self._known:
            self._known[key] = _device_groups(collective)
        return self._known[key]


def _device_groups(collective: Instruction) -> list[list[int]]:
    module = collective.parent.module
    replicas, partitions = module.replica_count, module.num_partitions
    mode = _mode(collective)
    if mode == "cross_partition":
        count = partitions
    else:
        count = replicas * partitions if mode == "flattened_id" else replicas
    if replicas * partitions > MAX_LISTED_DEVICES:
        raise HloError(f"{module.name} has too many devices to list: {replicas * partitions:,}")
    groups = _as_written(collective, count)
    # Old and pasted text lacks the counts. Ids beyond them can only be meant as they stand.
    if mode == "flattened_id" or any(max(group, default=0) >= count for group in groups):
        return groups
    if mode == "cross_partition":
        return [[r * partitions + p for p in group] for r in range(replicas) for group in groups]
    if mode == "cross_replica":
        return [[r * partitions + p for r in group] for group in groups for p in range(partitions)]
    return [[r * partitions + p for r in group for p in range(partitions)] for group in groups]


def _mode(collective: Instruction) -> str:
    """Return what the ids count, as XLA's `CollectiveOpGroupMode`."""
    attributes = collective.attributes
    stated = attributes.text("mode")
    if stated is not None:
        return stated
    if attributes.get("use_global_device_ids") is True or not collective.opcode.is_known:
        return "flattened_id"
    if "channel_id" not in attributes:
        return "cross_replica"
    if attribute_table.takes(collective.opcode, "use_global_device_ids"):
        return "cross_replica_and_partition"
    return "cross_partition"


def _as_written(collective: Instruction, count: int) -> list[list[int]]:
    """Return the ids that the attributes list. Where they list none, all `count` form a group."""
    attributes = collective.attributes
    if "source_target_pairs" in attributes:
        return [list(pair) for pair in attributes["source_target_pairs"]]
    if "replica_groups" in attributes and attributes["replica_groups"].group_count:
        return [list(group) for group in attributes["replica_groups"].groups]
    if attribute_table.takes(collective.opcode, "is_host_transfer"):
        pairs = attributes.get("frontend_attributes", {}).get(_SEND_PAIRS, "")
        return [[int(source), int(target)] for source, target in _PAIR.findall(pairs)]
    return [list(range(count))]
