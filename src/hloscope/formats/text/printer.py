"""A module as HLO text that XLA reads: its `ToString`, losing nothing, in linear time.

Callees come before their callers, and asynchronous operations are written out in full.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from librt.strings import StringWriter

from hloscope.formats.text.frames import print_frames
from hloscope.ir.editing.names import legal_name
from hloscope.ir.module import Module
from hloscope.ir.printing import print_computation


def print_module(module: Module) -> str:
    """Return the text of a whole module, with its header and its stack-frame tables."""
    _ = module.entry  # a module without one has no text
    out = StringWriter()
    out.write(f"HloModule {legal_name(module._name)}")
    if module._is_scheduled:
        out.write(", is_scheduled=true")
    for key, text in module._attributes._texts.items():
        out.write(f", {key}={text}")
    out.write("\n\n")
    if module._frames is not None:
        print_frames(module._frames, out)
    for computation in module.post_order():
        print_computation(computation, out)
    return out.getvalue()
