"""Which arguments of a partitioned module several devices hold identical copies of.

>>> from hloscope.analysis.replication import replicated_arguments
>>> module = hloscope.loads('''
... HloModule step, num_partitions=4
... ENTRY main_spmd {
...   w = f32[8] parameter(0), sharding={replicated}
...   x = f32[4] parameter(1), sharding={devices=[2,2]<=[4] last_tile_dim_replicate}
...   ROOT y = f32[2] parameter(2), sharding={devices=[4]<=[4]}
... }''')
>>> replicated_arguments(hloscope.Analyses(module))
{<Position %w{}>: 4, <Position %x{}>: 2}

The number of copies is the factor by which sharding the argument over all devices would shrink it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from hloscope.analysis.cache import Analyses
from hloscope.analysis.position import Position
from hloscope.analysis.target import target_of
from hloscope.ir.partial import program_arguments
from hloscope.ir.sharding import Sharding


def replicated_arguments(
    analyses: Analyses, recorded: Sequence[Sharding] = ()
) -> dict[Position, int]:
    """Return each array among the arguments that has several copies, and how many it has.

    There are none before partitioning, when shardings may still change, nor where no sharding
    is known. JAX 0.12 leaves none on the parameters, so pass `recorded_shardings(module)`,
    from `formats/argument_shardings.py`, as `recorded`.
    """
    shardings = argument_shardings(analyses, recorded)
    # A module that was saved without its configuration has lost `num_partitions`.
    devices = max([analyses.module.num_partitions, *map(_devices, shardings.values())])
    copies = {position: _copies(sharding, devices) for position, sharding in shardings.items()}
    return {position: count for position, count in copies.items() if count > 1}


def argument_shardings(
    analyses: Analyses, recorded: Sequence[Sharding]
) -> dict[Position, Sharding]:
    """Return the final sharding of each array among the arguments, as far as that is known."""
    if not target_of(analyses).is_partitioned:
        return {}
    found: dict[Position, Sharding] = {}
    for number, parameter in enumerate(program_arguments(analyses.module)):
        sharding = recorded[number] if recorded else parameter.sharding
        if sharding is None:
            continue
        shape = parameter.shape
        # XLA counts an empty tuple as a leaf.
        leaves = [index for index in shape.indices if not shape.subshape(index).elements]
        parts = sharding.spread_over(shape).elements or (sharding,)
        for index, part in zip(leaves, parts, strict=False):
            if shape.subshape(index).is_array:
                found[Position(parameter, index)] = part
    return found


def _devices(sharding: Sharding) -> int:
    return math.prod(sharding.tile_dimensions) * math.prod([n for _, n in sharding.subgroups])


def _copies(sharding: Sharding, devices: int) -> int:
    if sharding.kind == "replicated":
        return devices
    return dict(sharding.subgroups).get("replicated", 1)
