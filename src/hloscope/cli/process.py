"""The program's standard streams, and how it ends when a command fails."""

from __future__ import annotations

import errno
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from hloscope.cli.options import BAD_INPUT
from hloscope.cli.terminal import print_to_stderr
from hloscope.errors import HloError, HloWarning

_SIGPIPE = 13  # `signal` lacks the name on Windows


@contextmanager
def failures_reported() -> Iterator[None]:
    """Print each warning as one line. Print a failure so too, and exit with status 2.

    Ctrl-C and a closed pipe end the process without a word.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("default", HloWarning)
        warnings.showwarning = _show_warning
        try:
            yield
            return
        except HloError as error:
            cause = str(error)
        except MemoryError:
            cause = "there is not enough memory for this module"
        except KeyboardInterrupt:
            _end_by(signal.SIGINT)
        except OSError as error:
            if _is_closed_pipe(error):
                _end_by(_SIGPIPE)
            cause = f"{error.filename or 'cannot write'}: {error.strerror or error}"
    with suppress(OSError):  # standard error may be on the same full disk
        print_to_stderr(f"error: {cause}")
    raise SystemExit(BAD_INPUT)


def _show_warning(message: Warning | str, *_where: object, **_more: object) -> None:
    print_to_stderr(f"warning: {message}")


def _is_closed_pipe(error: OSError) -> bool:
    is_as_on_windows = os.name == "nt" and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or is_as_on_windows


def _end_by(number: int) -> NoReturn:
    """End the process by the signal, as other programs do, so that a shell loop stops too."""
    if sys.platform != "win32":
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(128 + number)


@contextmanager
def checked_streams() -> Iterator[None]:
    """Make each write to standard output and error either whole or an `OSError`.

    With `PYTHONUNBUFFERED`, Python drops the part of a write that a full disk refuses. A buffer
    reports it, and delays nothing, since commands flush all that they print.
    """
    sys.stderr = sys.stderr or io.StringIO()  # if it is closed, messages go nowhere
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if isinstance(stream, io.TextIOWrapper):
            if isinstance(stream.buffer, io.RawIOBase):
                buffer = io.BufferedWriter(stream.buffer)
                stream = io.TextIOWrapper(buffer, stream.encoding, line_buffering=True)
                setattr(sys, name, stream)
            stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # already raised once; keep the interpreter from reporting it again
                with suppress(OSError):
                    stream.close()
