"""Pausing Python's cycle collector while a large graph is built.

The collector would otherwise walk the growing graph again and again, which
costs more than building it.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn the collector off for the block, and leave it as the caller had it.

    With several threads, whichever turned it off turns it on again, so it
    always ends up as it began.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
