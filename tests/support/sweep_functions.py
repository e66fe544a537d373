"""Report functions for sweeps. Worker processes import them, so this file imports little."""

import os
import signal
import time
import warnings
from pathlib import Path

from hloscope.errors import HloWarning


def size(module):
    return module.instruction_count


def misbehave(module):
    """Does what the module's name says."""
    if module.name == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if module.name == "raises":
        raise ValueError("no answer")
    if module.name == "warns":
        warnings.warn("look out", HloWarning, stacklevel=1)
    if module.name == "unpicklable":
        return lambda: None
    return size(module)


def die_once(marker, module):
    if not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return size(module)


def hang(module):
    """Says which process it is, and never answers."""
    os.write(1, b"%d\n" % os.getpid())
    time.sleep(600)


def spin(marker, module):
    """For a module named `spins`, never lets another thread run, as compiled code may not."""
    if module.name == "spins":
        Path(marker).touch()
        sum(range(10**15))
    return size(module)
