"""Which devices a collective joins: the rules for its replica groups and source-target pairs.

XLA takes a count of 1 in the header to mean that the count is not set, and so do these rules.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from hloscope.ir.attributes import Attributes
from hloscope.ir.opcodes import ALL_REDUCE, Opcode
from hloscope.ir.replica_groups import ReplicaGroups
from hloscope.ir.syntax import attribute_table

if TYPE_CHECKING:
    from hloscope.ir.instruction import Instruction


def _groups(attributes: Attributes) -> ReplicaGroups | None:
    groups: ReplicaGroups | None = attributes.get("replica_groups")
    return groups if groups is not None and groups.group_count else None


def _spans_partitions(opcode: Opcode, attributes: Attributes) -> bool:
    """Return whether the groups list replicas, each of which brings all of its partitions."""
    return (
        "channel_id" in attributes
        and attribute_table.takes(opcode, "use_global_device_ids")
        and not attributes.get("use_global_device_ids")
    )


def _members(collective: Instruction) -> tuple[int, str]:
    """Return how many ids a collective can name, and what they are the ids of."""
    module, attributes = collective.parent.module, collective.attributes
    if attributes.get("use_global_device_ids"):
        return module.replica_count * module.num_partitions, "devices"
    if "channel_id" not in attributes or _spans_partitions(collective.opcode, attributes):
        return module.replica_count, "replicas"
    return module.num_partitions, "partitions"


def stated_group_size(opcode: Opcode, attributes: Attributes) -> int | None:
    """Return how many devices a group has, or `None` if only the module's header can tell."""
    groups = _groups(attributes)
    return None if groups is None or _spans_partitions(opcode, attributes) else groups.group_size


def group_size(collective: Instruction) -> int | None:
    """Return XLA's `GetSubgroupSize`, or `None` if it rests on counts that the module has lost."""
    opcode, attributes = collective.opcode, collective.attributes
    stated = stated_group_size(opcode, attributes)
    module = collective.parent.module
    has_counts = "num_partitions" in module.attributes or "replica_count" in module.attributes
    may_have_lost_them = module.is_partial or not collective._line  # most protos do not hold them
    if stated is not None or (may_have_lost_them and not has_counts):
        return stated
    groups = _groups(attributes)
    size = _members(collective)[0] if groups is None else groups.group_size
    return size * module.num_partitions if _spans_partitions(opcode, attributes) else size


def check_groups(collective: Instruction) -> str | None:
    """Check that the replica groups name each device once, and are as large as each other."""
    attributes = collective.attributes
    groups = _groups(attributes)
    if attributes.get("use_global_device_ids"):
        if "channel_id" not in attributes:
            return "needs a channel_id to go with use_global_device_ids=true"
        if groups is None:
            return "needs replica_groups to go with use_global_device_ids=true"
    if groups is None:
        return None
    total = groups.group_count * groups.group_size
    if groups.is_listed:  # an iota is right as it is written
        total = sum(map(len, groups.groups))
        may_differ = collective.opcode.collective == ALL_REDUCE.name
        if problem := _listed_problem(groups.groups, total, may_differ):
            return problem
    count, noun = _members(collective)
    if count not in (1, total):
        return f"has replica_groups of {total} {noun} in all, but the module has {count}"
    return None


def _listed_problem(
    groups: tuple[tuple[int, ...], ...], total: int, may_differ: bool
) -> str | None:
    if not all(groups):
        return "has an empty replica group, but each needs a member"
    seen: set[int] = set()
    for member in (each for group in groups for each in group):
        if member in seen or not 0 <= member < total:
            how = "twice " * (member in seen)
            return f"has {member} {how}in its replica_groups, which must hold 0 to {total - 1} once"
        seen.add(member)
    smallest, largest = min(map(len, groups)), max(map(len, groups))
    if smallest != largest and not may_differ:
        return f"has replica groups of {smallest} and of {largest}, but they must have one size"
    return None


def check_pairs(permute: Instruction) -> str | None:
    """Check that each device of a permute exists, and sends and receives once for each slice."""
    allowed = 1
    if permute.attributes.get("slice_sizes"):
        offsets = permute.operand(2).shape.elements
        is_nested = permute.operand(0).shape.is_tuple and offsets
        allowed = len(offsets[0].elements if is_nested else offsets)
    count, noun = _members(permute)
    pairs = permute.attributes["source_target_pairs"]
    for side, role in enumerate(("source", "target")):
        for device, times in Counter(pair[side] for pair in pairs).items():
            if device < 0:
                return f"has the {role} {device}, but {noun} are numbered from 0"
            if 1 != count <= device:
                return f"has the {role} {device}, but the module has {count} {noun}"
            if times > allowed:
                return f"has {device} as a {role} {times} times, but may have it {allowed} at most"
    return None
