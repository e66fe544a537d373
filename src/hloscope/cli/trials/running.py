"""Runs a command once, in bounded time and memory, and leaves none of its processes behind."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO

from hloscope.errors import HloError

_KEPT_BYTES = 1 << 20  # of each end of each stream
_CHUNK_BYTES = 1 << 16
_POLL_SECONDS = 0.05
_DRAIN_SECONDS = 1.0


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
    """Keeps the start and the end of a pipe, and notes whether `wanted` went by.

    It reads in a thread, since Windows cannot wait for several pipes at once.
    """

    def __init__(self, pipe: IO[bytes] | None, wanted: bytes) -> None:
        self.has_match = False
        self._wanted = wanted
        self._overlap = b""
        self._kept = bytearray()
        self._is_cut = False
        self._is_finished = False
        self._reader = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while (chunk := pipe.read(_CHUNK_BYTES)) and not self._is_finished:
                self._add(chunk)

    def _add(self, chunk: bytes) -> None:
        if self._wanted and not self.has_match:
            window = self._overlap + chunk
            self.has_match = self._wanted in window
            self._overlap = window[-len(self._wanted) :]
        self._kept += chunk
        if len(self._kept) > 3 * _KEPT_BYTES:
            del self._kept[_KEPT_BYTES:-_KEPT_BYTES]
            self._is_cut = True

    def finish(self) -> str:
        """Return the text. A process that was not killed may hold the pipe open, so wait little."""
        self._reader.join(_DRAIN_SECONDS)
        self._is_finished = True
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
    process = _start(words)
    try:
        out, err = (_Capture(pipe, os.fsencode(match)) for pipe in (process.stdout, process.stderr))
        while process.poll() is None and (limit is None or time.monotonic() - start < limit):
            poll()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
        status, seconds = process.returncode, time.monotonic() - start
    finally:
        _kill_group(process)
    return Run(status, out.finish(), err.finish(), out.has_match or err.has_match, seconds)


def _start(words: Sequence[str]) -> subprocess.Popen[bytes]:
    """Start a command in a process group of its own, which also keeps Ctrl-C from it."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        return subprocess.Popen(
            words,
            bufsize=0,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=flags,
        )
    except OSError as error:
        raise HloError(f"cannot run {words[0]!r}: {error.strerror}") from None


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    """Kill a command and what it started. Windows finds those only while the command lives."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):  # all have ended
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    process.wait()
