"""What `hloscope shrink` did, as plain data."""

from __future__ import annotations

from dataclasses import dataclass

from hloscope.reports.common.base import Report


@dataclass(frozen=True)
class Failure:
    """How a command ended, by one of the first three fields, and the lines of its message.

    It prints as the rest of a sentence that starts with "It".
    """

    exit_status: int | None
    signal: str | None
    timed_out: bool
    message: tuple[str, ...]

    def __str__(self) -> str:
        ending = f"is killed by {self.signal}" if self.signal else f"exits with {self.exit_status}"
        ending = "runs out of time" if self.timed_out else ending
        if not self.message:
            return f"{ending}, with no message."
        return "\n  ".join([f"{ending}, and prints:", *self.message])


@dataclass(frozen=True)
class ShrinkReport(Report):
    """The module that was written to `output`, and the failure that it still causes.

    `tries` counts the candidates that the command ran on. `stopped_by` is `None` if the search
    ran to its end, and otherwise `"the time limit"` or the name of a signal.
    """

    module: str
    output: str
    computations: int
    instructions: int
    instructions_before: int
    failure: Failure
    tries: int
    stopped_by: str | None
