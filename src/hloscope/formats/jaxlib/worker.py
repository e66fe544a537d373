"""The only calls into jaxlib's private converters, as functions and as a program.

`python worker.py NAME` converts standard input to standard output. It imports
nothing from hloscope, so that the process starts as fast as jaxlib allows.
"""

from __future__ import annotations

import sys
from importlib import import_module

REFUSED = 3
"""The exit status when jaxlib raised an error, whose message is then the output."""


def from_hlo_text(source: bytes) -> bytes:
    """Convert HLO text to a serialized `HloModuleProto`."""
    module = import_module("jaxlib._hlo").hlo_module_from_text(source.decode())
    return bytes(module.as_serialized_hlo_module_proto())


def from_stablehlo(source: bytes) -> bytes:
    """Convert StableHLO text or bytecode to a serialized `HloModuleProto`."""
    import_module("jaxlib._hlo")  # it registers the type of the result
    computation = import_module("jaxlib._jax").mlir.mlir_module_to_xla_computation(
        source, use_tuple_args=False, return_tuple=False
    )
    return bytes(computation.as_hlo_module().as_serialized_hlo_module_proto())


if __name__ == "__main__":
    convert = {each.__name__: each for each in (from_hlo_text, from_stablehlo)}[sys.argv[1]]
    try:
        sys.stdout.buffer.write(convert(sys.stdin.buffer.read()))
    except Exception as error:
        sys.stdout.buffer.write(str(error).encode("utf-8", "replace"))
        sys.exit(REFUSED)
