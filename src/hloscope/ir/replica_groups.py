"""The devices that take part in a collective together: XLA's `CollectiveDeviceListBase`.

Lists, iotas and mesh axes all become one kind of value. The last two are
expanded only when `groups` is read.
"""

from __future__ import annotations

from typing import Final, final

from hloscope.ir import devices
from hloscope.ir.devices import DeviceOrder


@final
class ReplicaGroups:
    """The `replica_groups` of a collective: which devices take part in it together.

    Two values are equal when their groups are, however they were written.

    Attributes:
        group_count: How many groups there are. With none, all devices take part as one.
        group_size: How many devices the largest group has.
    """

    def __init__(
        self, text: str, listed: tuple[tuple[int, ...], ...], order: DeviceOrder, group_size: int
    ) -> None:
        self.group_size: Final = group_size
        self.group_count: Final[int] = order.size // group_size if order.size else len(listed)
        self._text: Final = text
        self._order: Final = order
        self._groups = listed

    @property
    def is_listed(self) -> bool:
        """Whether the text names each id, as opposed to giving an iota."""
        return not self._order.size or bool(self._order.listed)

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The ids in each group. Raises `HloError` for more than 4,194,304 devices."""
        if self._order.size and not self._groups:
            self._groups = devices.in_groups(devices.device_ids(self._order), self.group_size)
        return self._groups

    @property
    def groups_key(self) -> tuple[object, ...]:
        """A hashable value to compare in place of `groups`, which need not list them all."""
        order = self._order
        if not order.size:
            ids = tuple([each for group in self._groups for each in group])
            if not ids or len(ids) != self.group_count * self.group_size:
                return self._groups
            order = DeviceOrder(len(ids), ids)
        return self.group_size, devices.devices_key(order)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<ReplicaGroups {self._text}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ReplicaGroups):
            return False
        if self.group_count != other.group_count or self.group_size != other.group_size:
            return False
        return self._text == other._text or self.groups_key == other.groups_key

    def __hash__(self) -> int:
        return hash((self.group_count, self.group_size))

    def __reduce__(self) -> tuple[object, ...]:
        return ReplicaGroups, (self._text, self._groups, self._order, self.group_size)
