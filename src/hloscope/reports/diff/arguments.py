"""Which arguments were added, removed or changed, under their Python names.

Arguments are paired by name, so a new one does not disturb those after it. Those without a name
are paired by their shapes, and then in order. The time is linear in the arguments.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, TypeAlias

from hloscope import frameworks
from hloscope.analysis.arguments import argument_text, python_name
from hloscope.analysis.cache import Analyses
from hloscope.analysis.donation import DonationPairing
from hloscope.analysis.position import Position
from hloscope.analysis.replication import argument_shardings
from hloscope.analysis.target import target_of
from hloscope.formats.argument_shardings import recorded_shardings
from hloscope.ir.partial import knows_donations, knows_entry
from hloscope.ir.sharding import Sharding
from hloscope.reports.common.totals import grouped

ArgumentChangeKind: TypeAlias = Literal[
    "added", "removed", "reshaped", "retyped", "resharded", "donated", "undonated"
]

_WHOLE = "{replicated}"


@dataclass(frozen=True)
class ArgumentChange:
    """One thing that changed about an argument, from one module to the other."""

    name: str
    """The argument's Python name, or else its position after a `%`."""
    kind: ArgumentChangeKind
    """`added`, `removed`, `reshaped`, `retyped`, `resharded`, `donated` or `undonated`."""
    before: str
    """Its shape in the older module, or if `resharded` its sharding. It is empty if `added`.

    In a partitioned module, a shape is that of one device's part.
    """
    after: str
    """The same in the newer module. It is empty if `removed`."""


@dataclass(frozen=True, eq=False)
class _Argument:
    """`sharding` and `is_donated` are `None` where the module does not tell."""

    position: Position
    name: str | None
    sharding: Sharding | str | None
    tiles: tuple[int, ...]
    is_donated: bool | None

    @property
    def shape(self) -> str:
        return self.position.shape.without_layout


def argument_changes(old: Analyses, new: Analyses) -> tuple[ArgumentChange, ...]:
    """Return the changes in the order of the newer module's arguments, and removals last."""
    if not (knows_entry(old.module) and knows_entry(new.module)):
        return ()
    before, after = _arguments(old), _arguments(new)
    pairs = _paired(before, after)
    changes: list[ArgumentChange] = []
    for now in after:
        name = argument_text(now.position)
        if now in pairs:
            changes += [ArgumentChange(name, *each) for each in _changes(pairs[now], now)]
        else:
            changes.append(ArgumentChange(name, "added", "", now.shape))
    kept = set(pairs.values())
    removed = (each for each in before if each not in kept)
    changes += [ArgumentChange(argument_text(e.position), "removed", e.shape, "") for e in removed]
    return tuple(changes)


def _arguments(analyses: Analyses) -> list[_Argument]:
    module, pairing = analyses.module, analyses.get(DonationPairing)
    final = argument_shardings(analyses, recorded_shardings(module))
    is_partitioned = target_of(analyses).is_partitioned
    found = []
    for each in pairing.arguments:
        sharding = final.get(each) if is_partitioned else _asked_sharding(each)
        is_alone = sharding is None and is_partitioned and module.num_partitions == 1
        if is_alone or (isinstance(sharding, Sharding) and sharding.kind == "replicated"):
            sharding = _WHOLE
        tiles = final[each].tile_dimensions if each in final else ()
        is_donated = each in pairing.aliased or each in pairing.donors
        donation = is_donated if knows_donations(module) else None
        found.append(_Argument(each, python_name(each), sharding, tiles, donation))
    return found


def _asked_sharding(argument: Position) -> Sharding | str | None:
    """Return the sharding of an argument before partitioning, which may be in Shardy's notation."""
    parameter = argument.instruction
    shardy = parameter.attributes.get("frontend_attributes", {}).get(frameworks.SHARDY_SHARDING)
    if shardy is None:
        return parameter.sharding and parameter.sharding.single
    return shardy.removeprefix("#sdy.sharding") if frameworks.shardy_splits(shardy) else _WHOLE


def _paired(before: list[_Argument], after: list[_Argument]) -> dict[_Argument, _Argument]:
    """Return the old argument that each new one was. Names count only if both sides have some."""
    has_names = all(any(each.name for each in side) for side in (before, after))
    keys: tuple[Callable[[_Argument], Hashable], ...] = (
        lambda each: (has_names and each.name, each.shape),
        lambda each: has_names and each.name,
    )
    # Among as many as before, the position says more than a shape that is the same by chance.
    is_in_step = len(before) == len(after) and not has_names
    pairs: dict[_Argument, _Argument] = {}
    for key in keys[is_in_step:]:
        kept = set(pairs.values())
        old = grouped((each for each in before if each not in kept), key)
        for value, new in grouped((each for each in after if each not in pairs), key).items():
            pairs.update(zip(new, old.get(value, ()), strict=False))
    return pairs


def _changes(was: _Argument, now: _Argument) -> Iterator[tuple[ArgumentChangeKind, str, str]]:
    old, new = was.position.shape, now.position.shape
    is_resharded = None not in (was.sharding, now.sharding) and was.sharding != now.sharding
    if _whole_dimensions(was, is_resharded) != _whole_dimensions(now, is_resharded):
        yield "reshaped", was.shape, now.shape
    if old.element_type != new.element_type:
        yield "retyped", was.shape, now.shape
    if is_resharded:
        yield "resharded", str(was.sharding), str(now.sharding)
    if {was.is_donated, now.is_donated} == {False, True}:
        yield "donated" if now.is_donated else "undonated", was.shape, now.shape


def _whole_dimensions(argument: _Argument, is_resharded: bool) -> list[int]:
    """Return the dimensions before any cut, if that changed, since a new cut is no new shape."""
    tiles = argument.tiles if is_resharded else ()
    sizes = zip_longest(argument.position.shape.dimensions, tiles, fillvalue=1)
    return [size * count for size, count in sizes]
