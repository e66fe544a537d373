"""Picks the rules of the backend that a module is compiled for."""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.analysis.target import target_of
from hloscope.analysis.values.buffer_sharing import BufferSharing
from hloscope.analysis.values.gpu_sharing import backend_hint


def buffer_sharing_of(analyses: Analyses) -> BufferSharing:
    """Return the rules by which the module's backend lets a result overwrite an operand."""
    return analyses.get(_buffer_sharing)


def _buffer_sharing(analyses: Analyses) -> BufferSharing:
    return BufferSharing(analyses.aliasing(), backend_hint(target_of(analyses).platform))
