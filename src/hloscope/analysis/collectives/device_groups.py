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
`replica * num_partitions + partition`. The cost is that of the text, until groups are listed.

A header without `replica_count` and `num_partitions` need not mean one device: PyTorch/XLA and
old versions of XLA write neither. Groups that depend on such a count take it from the shapes and
groups of the module's collectives, and are unknown if none of those tells.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import Final, NamedTuple

from hloscope.analysis.collectives.custom_calls import config_of
from hloscope.analysis.collectives.find import CollectiveOp
from hloscope.ir.module import Module
from hloscope.ir.opcodes import CUSTOM_CALL, FUSION, OPCODES, Opcode
from hloscope.ir.replica_groups import ReplicaGroups
from hloscope.ir.shape import total_elements
from hloscope.ir.syntax import attribute_table

_PAIR: Final = re.compile(r"\{\s*([0-9]{1,18})\s*,\s*([0-9]{1,18})\s*\}")
_SEND_PAIRS: Final = "_xla_send_recv_source_target_pairs"

# With the opcode, the shapes and whether there is a channel, these are all that groups depend on.
_DECIDING_ATTRIBUTES: Final = (
    "replica_groups",
    "source_target_pairs",
    "use_global_device_ids",
    "frontend_attributes",
)


class _Mode(Enum):
    """What the ids count: XLA's `CollectiveOpGroupMode`. Its parser ignores `mode=`."""

    CROSS_REPLICA = auto()
    CROSS_PARTITION = auto()
    CROSS_REPLICA_AND_PARTITION = auto()
    FLATTENED_ID = auto()


class Groups(NamedTuple):
    """Groups that hold `total` ids, `largest` of them in one. Only `listed` costs that much."""

    total: int
    largest: int
    listed: Callable[[], list[list[int]]]


_NONE: Final = Groups(0, 0, list)


class _Written(NamedTuple):
    """The ids that a collective lists, or `None` if they are missing. `_NONE` means all ids."""

    mode: _Mode
    ids: Groups | None
    highest: int = 0
    are_pairs: bool = False


class _Counts(NamedTuple):
    """How many of each a program has, or 0 where that is not known."""

    replicas: int = 0
    partitions: int = 0
    devices: int = 0


class Participants(NamedTuple):
    """The `groups` of a collective, which are `[source, target]` pairs for a permute or a send.

    There are none if they are unknown. `is_local` says that no data leaves any device.
    """

    groups: Groups
    is_local: bool


class DeviceGroups:
    """The groups of one module's collectives. Those that are written alike share one answer."""

    def __init__(self, module: Module, collectives: Sequence[CollectiveOp]) -> None:
        self._module = module
        self._collectives = collectives
        self._has_counts = any(k in module.attributes for k in ("replica_count", "num_partitions"))
        self._known: dict[tuple[object, ...], Participants] = {}

    def of(self, collective: CollectiveOp) -> Participants:
        """Return the devices that take part in one of the collectives."""
        key = _key(collective)
        if key not in self._known:
            self._known[key] = self._participants(collective)
        return self._known[key]

    def _participants(self, collective: CollectiveOp) -> Participants:
        mode, ids, highest, are_pairs = _as_written(collective)
        if ids is None:
            return Participants(_NONE, is_local=False)
        if are_pairs:
            is_local = all(len(set(pair)) == 1 for pair in ids.listed())
            return Participants(self._as_devices(mode, ids, highest), is_local)
        size = _size_by_shapes(collective)
        if ids is _NONE:
            groups = self._everyone(mode, size)
        elif mode is _Mode.CROSS_REPLICA_AND_PARTITION and not self._has_counts:
            groups = self._with_every_partition(ids, size)
        else:
            groups = self._as_devices(mode, ids, highest)
        return Participants(groups, size <= 1 and groups.largest == 1)

    def _everyone(self, mode: _Mode, size: int) -> Groups:
        """Return the groups that an empty list stands for, given the size that shapes show."""
        replicas, partitions = self._module.replica_count, self._module.num_partitions
        stated = _members(mode, _Counts(replicas, partitions, replicas * partitions))
        count = stated if stated > 1 else size or _members(mode, self._inferred)
        if not count and not self._has_counts:
            return _NONE
        if mode is _Mode.CROSS_REPLICA_AND_PARTITION:
            mode = _Mode.FLATTENED_ID
        count = count or 1
        return self._as_devices(mode, Groups(count, count, lambda: [[*range(count)]]), count - 1)

    def _with_every_partition(self, replicas: Groups, size: int) -> Groups:
        """Widen groups of replicas to all of their partitions, which the header does not count."""
        largest = replicas.largest or 1
        # `{{0}}` is how a partitioned program says all devices. Larger groups can stand as written.
        partitions = size // largest or (1 if largest > 1 else self._inferred.partitions)
        return _across_both(replicas, partitions) if partitions else _NONE

    def _as_devices(self, mode: _Mode, groups: Groups, highest: int) -> Groups:
        replicas, partitions = self._module.replica_count, self._module.num_partitions
        count = partitions if mode is _Mode.CROSS_PARTITION else replicas
        # Old and pasted text lacks the counts. Ids beyond them can only be meant as they stand.
        if mode is _Mode.FLATTENED_ID or highest >= count or not groups.total:
            return groups
        if mode is _Mode.CROSS_PARTITION:
            return _in_each_replica(groups, replicas, partitions)
        if mode is _Mode.CROSS_REPLICA:
            return _in_each_partition(groups, partitions)
        return _across_both(groups, partitions)

    @cached_property
    def _inferred(self) -> _Counts:
        """The counts that the collectives show between them."""
        distinct = {_key(each): each for each in self._collectives}
        shown = [_counts_shown_by(each) for each in distinct.values()]
        replicas, partitions, devices = map(max, zip(_Counts(), *shown, strict=True))
        return _Counts(
            replicas or (partitions and devices // partitions),
            partitions or (replicas and devices // replicas),
            devices or replicas * partitions,
        )


def _key(collective: CollectiveOp) -> tuple[object, ...]:
    instruction = collective.instruction
    texts = map(instruction.attributes.text, _DECIDING_ATTRIBUTES)
    has_channel = "channel_id" in instruction.attributes
    return (instruction.opcode, collective.kind, has_channel, _size_by_shapes(collective), *texts)


def _in_each_replica(groups: Groups, replicas: int, partitions: int) -> Groups:
    def listed() -> list[list[int]]:
        ids = groups.listed()
        return [[r * partitions + p for p in each] for r in range(replicas) for each in ids]

    return Groups(groups.total * replicas, groups.largest, listed)


def _in_each_partition(groups: Groups, partitions: int) -> Groups:
    def listed() -> list[list[int]]:
        ids = groups.listed()
        return [[r * partitions + p for r in each] for each in ids for p in range(partitions)]

    return Groups(groups.total * partitions, groups.largest, listed)


def _across_both(groups: Groups, partitions: int) -> Groups:
    def listed() -> list[list[int]]:
        ids = groups.listed()
        return [[r * partitions + p for r in each for p in range(partitions)] for each in ids]

    return Groups(groups.total * partitions, groups.largest * partitions, listed)


def _members(mode: _Mode, counts: _Counts) -> int:
    """Return how many devices there are in a group of all ids."""
    if mode is _Mode.CROSS_REPLICA:
        return counts.replicas
    return counts.partitions if mode is _Mode.CROSS_PARTITION else counts.devices


def _counts_shown_by(collective: CollectiveOp) -> _Counts:
    """Return what one collective shows. Groups list every id once, but pairs may leave some out."""
    mode, ids, _, are_pairs = _as_written(collective)
    if ids is None or are_pairs:
        return _Counts()
    listed, size = ids.total, _size_by_shapes(collective)
    if mode is _Mode.CROSS_REPLICA:
        return _Counts(replicas=listed or size)
    if mode is _Mode.CROSS_PARTITION:
        return _Counts(partitions=listed or size)
    if mode is _Mode.CROSS_REPLICA_AND_PARTITION and listed:
        return _Counts(listed, size // ids.largest)
    return _Counts(devices=listed or size)


def _size_by_shapes(collective: CollectiveOp) -> int:
    """Return how many devices a group must have for the shapes to fit, or 0 if any number may."""
    sent = [each.shape for each in collective.sent]
    if collective.kind == "all-to-all":  # with no dimension to split, each device gets an operand
        instruction = collective.instruction
        is_by_operand = instruction.shape.is_tuple and "dimensions" not in instruction.attributes
        return len(sent) if is_by_operand else 0
    if collective.kind not in ("all-gather", "reduce-scatter"):
        return 0
    before = sum(map(total_elements, sent))
    after = sum(shape.element_count for shape in collective.received)
    whole, part = (after, before) if collective.kind == "all-gather" else (before, after)
    return whole // part if part and not whole % part else 0


def _as_written(collective: CollectiveOp) -> _Written:
    opcode, attributes = collective.instruction.opcode, collective.instruction.attributes
    if opcode is FUSION:  # whose body is missing
        return _Written(_Mode.FLATTENED_ID, None)
    if opcode is CUSTOM_CALL:
        config = config_of(collective.instruction)
        is_global = config.get("use_global_device_ids") is True
        mode = _mode(OPCODES[collective.kind], "channel_id" in config, is_global)
        are_pairs = "permutation" in config
        return _from_lists(mode, config.get("permutation", config.get("replica_groups")), are_pairs)
    is_global = attributes.get("use_global_device_ids") is True
    mode = _mode(opcode, "channel_id" in attributes, is_global)
    if "source_target_pairs" in attributes:
        return _from_lists(mode, attributes["source_target_pairs"], True)
    if attribute_table.takes(opcode, "is_host_transfer"):
        text = attributes.get("frontend_attributes", {}).get(_SEND_PAIRS, "")
        pairs = [[int(source), int(target)] for source, target in _PAIR.findall(text)]
        return _from_lists(mode, pairs or None, True)
    if attribute_table.takes(opcode, "source_target_pairs"):  # which an excerpt may have lost
        return _Written(mode, None)
    groups: ReplicaGroups | None = attributes.get("replica_groups")
    if groups is None or groups.is_listed:
        return _from_lists(mode, groups.groups if groups else (), False)
    total = groups.group_count * groups.group_size
    ids = Groups(total, groups.group_size, lambda: [*map(list, groups.groups)])
    return _Written(mode, ids, total - 1)


def _from_lists(mode: _Mode, lists: Sequence[Sequence[int]] | None, are_pairs: bool) -> _Written:
    if not lists:
        return _Written(mode, None if lists is None else _NONE, 0, are_pairs)
    ids = Groups(sum(map(len, lists)), max(map(len, lists)), lambda: [*map(list, lists)])
    # An empty group is invalid, and leaves the ids as they stand.
    return _Written(mode, ids, max(max(each, default=sys.maxsize) for each in lists), are_pairs)


def _mode(opcode: Opcode, has_channel: bool, uses_global_ids: bool) -> _Mode:
    if uses_global_ids or not opcode.is_known:
        return _Mode.FLATTENED_ID
    if not has_channel:
        return _Mode.CROSS_REPLICA
    if attribute_table.takes(opcode, "use_global_device_ids"):
        return _Mode.CROSS_REPLICA_AND_PARTITION
    return _Mode.CROSS_PARTITION
