"""The device that a module was compiled for, as the files beside it describe that."""

from __future__ import annotations

from hloscope.analysis.cache import Analyses
from hloscope.formats.device_files import Device, device_of


def cached_device(analyses: Analyses) -> Device:
    """Return the device. Its files are read once for all the reports on a module."""
    return analyses.get(_device)


def _device(analyses: Analyses) -> Device:
    return device_of(analyses.module.origin)
