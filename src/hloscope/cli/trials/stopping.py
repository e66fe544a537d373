"""Ends a long search in good order, when its time is up or a signal asks for it."""

from __future__ import annotations

import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

TIME_LIMIT = "the time limit"


class Stopped(Exception):
    """The search must end. `cause` is `TIME_LIMIT`, or the name of a signal."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


class Stopper:
    """Notes a signal and acts on it only when polled, so no file is left half written."""

    def __init__(self, seconds: float | None) -> None:
        self._deadline = math.inf if seconds is None else time.monotonic() + seconds
        self._signal: signal.Signals | None = None

    @property
    def is_signalled(self) -> bool:
        """Whether a signal has come."""
        return self._signal is not None

    def poll(self) -> None:
        """Raise `Stopped` if the search must end."""
        if self._signal is not None:
            raise Stopped(self._signal.name)
        if time.monotonic() > self._deadline:
            raise Stopped(TIME_LIMIT)

    @contextmanager
    def holding_signals(self) -> Iterator[None]:
        """Hold back Ctrl-C, `kill` and a hang-up for the block, and then deliver any that came."""
        held = [signal.SIGINT, signal.SIGTERM]
        if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
            held.append(signal.SIGHUP)  # unless it is ignored, as it is under `nohup`
        handlers = {number: signal.signal(number, self._note) for number in held}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        if self._signal is not None:
            sys.stdout.flush()
            signal.raise_signal(self._signal)

    def _note(self, number: int, _frame: object) -> None:
        self._signal = signal.Signals(number)
