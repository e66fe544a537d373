"""Reads how a partitioned module's arguments are sharded from the proto that came with it.

The partitioner notes that in `spmd_parameters_shardings`, which HLO text has no place for. From
JAX 0.12 on it also takes the shardings off the parameters, so only the proto still tells.
"""

from __future__ import annotations

from hloscope.errors import HloError, warn
from hloscope.formats.assignment.companions import companion_bytes
from hloscope.ir.module import Module
from hloscope.ir.origin import Companion
from hloscope.ir.sharding import Sharding
from hloscope.ir.syntax.scanner import Scanner, TextError
from hloscope.ir.syntax.sharding_reader import read_sharding


def recorded_shardings(module: Module) -> tuple[Sharding, ...]:
    """Return the sharding of each entry parameter, or none if there is no current proto to tell.

    The proto is read only if there are several devices and a parameter has lost its sharding.
    """
    origin, parameters = module.origin, module.entry.parameters
    has_proto = Companion.MODULE_PROTO in origin.companions and origin.revision == module.revision
    is_needed = module.num_partitions > 1 and any(each.sharding is None for each in parameters)
    if not (has_proto and is_needed):
        return ()
    try:
        recorded = _read(companion_bytes(origin.companions, Companion.MODULE_PROTO))
    except (HloError, TextError) as error:
        warn(f"cannot read how the arguments of {module.name} are sharded: {error}")
        return ()
    return recorded if len(recorded) == len(parameters) else ()


def _read(proto: bytes) -> tuple[Sharding, ...]:
    from hloscope.formats.proto.devices import sharding_text
    from hloscope.formats.proto.fields import decode

    recorded: list[bytes] = decode("HloModuleProto", proto).spmd_parameters_shardings[:]
    read = {
        data: read_sharding(Scanner(sharding_text(decode("OpSharding", data))))
        for data in dict.fromkeys(recorded)
    }
    return tuple([read[data] for data in recorded])
