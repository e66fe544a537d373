"""XLA's C++ as a child process. The driver in xla/ is built on first use."""

import functools
import subprocess
from pathlib import Path


@functools.cache
def driver() -> str:
    script = Path(__file__).parent / "xla" / "build.sh"
    return subprocess.check_output(["bash", script], text=True).strip()


def scheduled_by_xla(file: Path) -> str | None:
    """The module flattened and scheduled by XLA, or `None` if XLA gives up."""
    done = subprocess.run([driver(), "schedule", file], capture_output=True, text=True)
    return done.stdout if done.returncode == 0 else None


class Peer:
    """XLA with one file loaded. Use it in a `with` block."""

    def __init__(self, file: Path) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [driver(), "serve", file], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0
        )

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *_error: object) -> None:
        self._process.kill()
        self._process.communicate()

    def seconds(self, stage: str) -> float | None:
        """The CPU time of one run, or `None` if XLA cannot read the file or aborts."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        try:
            self._process.stdin.write(f"{stage}\n".encode())
        except BrokenPipeError:
            return None
        answer = self._process.stdout.readline()
        return float(answer) if answer else None
