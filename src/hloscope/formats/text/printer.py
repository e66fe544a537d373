"""A module as HLO text that XLA reads: its `ToString`, losing nothing, in linear time.

Callees come before their callers, and asynchronous operations are written out in full.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from hloscope.formats.text.frames import frames_text
from hloscope.ir.editing.names import legal_name
from hloscope.ir.module import Module
from hloscope.ir.printing import print_computation


def print_module(module: Module) -> str:
    """Return the text of a whole module, with its header and its stack-frame tables."""
    out = ["HloModule ", legal_name(module._name)]
    chunks: list[str] = []
    if module._is_scheduled:
        out.append(", is_scheduled=true")
    out += [f", {key}={text}" for key, text in module._attributes._texts.items()]
    out.append("\n\n")
    if module._frames is not None:
        out.append(frames_text(module._frames))
    entry = module.entry
    for computation in module.post_order():
        if computation is entry:
            out.append("ENTRY ")
        print_computation(computation, out, chunks)
    chunks.append("".join(out))
    return "".join(chunks)
