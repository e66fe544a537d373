"""Which devices take part in a collective together: XLA's `GetParticipatingFlattenedIdGroups`.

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

DECIDING_ATTRIBUTES: Final = (
    "replica_groups",
    "source_target_pairs",
    "use_global_device_ids",
    "mode",
    "frontend_attributes",
)
"""With the opcode and whether there is a channel, all that the groups depend on."""


def device_groups(collective: Instruction) -> list[list[int]]:
    """The groups of devices; for a permute, send or receive, `[source, target]` pairs."""
    module = collective.parent.module
    replicas, partitions = module.replica_count, module.num_partitions
    mode = _mode(collective)
    if mode == "cross_partition":
        count = partitions
    else:
        count = replicas * partitions if mode == "flattened_id" else replicas
    if replicas * partitions > MAX_LISTED_DEVICES:
        raise HloError(f"{module._name} has too many devices to list: {replicas * partitions:,}")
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
    """What the ids count: XLA's `CollectiveOpGroupMode`."""
    attributes = collective._attributes
    stated = attributes.text("mode")
    if stated is not None:
        return stated
    if attributes.get("use_global_device_ids") is True or not collective._opcode.is_known:
        return "flattened_id"
    if "channel_id" not in attributes:
        return "cross_replica"
    if attribute_table.takes(collective._opcode, "use_global_device_ids"):
        return "cross_replica_and_partition"
    return "cross_partition"


def _as_written(collective: Instruction, count: int) -> list[list[int]]:
    attributes = collective._attributes
    if "source_target_pairs" in attributes:
        return [list(pair) for pair in attributes["source_target_pairs"]]
    if "replica_groups" in attributes and attributes["replica_groups"].group_count:
        return [list(group) for group in attributes["replica_groups"].groups]
    if attribute_table.takes(collective._opcode, "is_host_transfer"):
        pairs = attributes.get("frontend_attributes", {}).get(_SEND_PAIRS, "")
        return [[int(source), int(target)] for source, target in _PAIR.findall(pairs)]
    return [list(range(count))]
