"""Runs a command once, in bounded time and memory, and leaves none of its processes behind."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hloscope.errors import HloError

_KEPT_BYTES = 1 << 20  # of each end of each stream
_CHUNK_BYTES = 1 << 16
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Run:
    """How a command ended.

    Attributes:
        status: Its exit status, minus the signal that killed it, or `None` if time ran out.
        stdout, stderr: What it printed, without the middle of a long text.
        has_match: Whether the text that was looked for is anywhere in either.
    """

    status: int | None
    stdout: str
    stderr: str
    has_match: bool
    seconds: float


class _Capture:
    """The start and the end of a stream, and whether `wanted` went by."""

    def __init__(self, wanted: bytes) -> None:
        self.has_match = False
        self._wanted = wanted
        self._overlap = b""
        self._kept = bytearray()
        self._is_cut = False

    def add(self, chunk: bytes) -> None:
        if self._wanted and not self.has_match:
            window = self._overlap + chunk
            self.has_match = self._wanted in window
            self._overlap = window[-len(self._wanted) :]
        self._kept += chunk
        if len(self._kept) > 3 * _KEPT_BYTES:
            del self._kept[_KEPT_BYTES:-_KEPT_BYTES]
            self._is_cut = True

    def text(self) -> str:
        kept = self._kept
        if self._is_cut:  # the two lines at the cut are broken
            head, tail = kept[:_KEPT_BYTES], kept[_KEPT_BYTES:]
            kept = head.rpartition(b"\n")[0] + b"\n" + tail.partition(b"\n")[2]
        return kept.decode("utf-8", "replace")


def run(words: Sequence[str], limit: float | None, match: str, poll: Callable[[], None]) -> Run:
    """Run a command with no shell and no input, for at most `limit` seconds.

    `poll` is called many times a second, and may raise to end the run. However the run ends,
    the command's whole process group is killed.
    """
    start = time.monotonic()
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # which also keeps the terminal's Ctrl-C from it
        )
    except OSError as error:
        raise HloError(f"cannot run {words[0]!r}: {error.strerror}") from None
    out, err = _Capture(os.fsencode(match)), _Capture(os.fsencode(match))
    with process, selectors.DefaultSelector() as selector:
        try:
            for stream, capture in ((process.stdout, out), (process.stderr, err)):
                assert stream is not None
                selector.register(stream, selectors.EVENT_READ, capture)
            while process.poll() is None and (limit is None or time.monotonic() - start < limit):
                poll()
                if selector.get_map():
                    _read(selector, _POLL_SECONDS)
                else:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
            status, seconds = process.returncode, time.monotonic() - start
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # all have ended
                os.killpg(process.pid, signal.SIGKILL)
        # A process that left the group may hold a pipe open, so take only what is there.
        for _ in range(_KEPT_BYTES // _CHUNK_BYTES):
            _read(selector, 0)
    return Run(status, out.text(), err.text(), out.has_match or err.has_match, seconds)


def _read(selector: selectors.BaseSelector, seconds: float) -> None:
    for key, _ in selector.select(seconds):
        chunk = os.read(key.fd, _CHUNK_BYTES)
        if chunk:
            key.data.add(chunk)
        else:
            selector.unregister(key.fileobj)
