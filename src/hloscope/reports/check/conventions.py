"""The names by which findings know a callback, a cast and the checkpoint of a loop's body."""

from __future__ import annotations

import re

_CALLBACK_TARGET = re.compile(r"xla_(ffi_)?(partitioned_)?python_\w+_callback")
_CALLBACK_HANDLER = re.compile(r'_xla_host_transfer_handler_name="(pjrt|tf)_rendezvous"')
_RECOMPUTED_PER_TRIP = re.compile(r"transpose\(jvp\(.*while.*rematted_computation")


def is_callback_target(target: str) -> bool:
    """Whether a custom call with this target calls into Python, as on a CPU or a GPU."""
    return _CALLBACK_TARGET.fullmatch(target) is not None


def is_callback_transfer(frontend_attributes: str) -> bool:
    """Whether a TPU's transfer with these attributes serves a callback, and not other slices."""
    return _CALLBACK_HANDLER.search(frontend_attributes) is not None


def is_cast(op_name: str) -> bool:
    """Whether an op name is that of `astype` or of a promotion."""
    return op_name.endswith("convert_element_type")


def is_recomputed_per_trip(op_name: str) -> bool:
    """Whether an op name is part of a `checkpoint` that lies inside a differentiated loop."""
    return _RECOMPUTED_PER_TRIP.search(op_name) is not None
