"""Decides whether a command fails on a candidate as it did on the input."""

from __future__ import annotations

import signal
from collections.abc import Callable, Sequence

from hloscope.cli.trials.messages import gist, message_lines
from hloscope.cli.trials.running import Run, run
from hloscope.errors import HloError
from hloscope.formats.saving import save
from hloscope.ir.module import Module
from hloscope.reports.shrink import Failure
from hloscope.shrinking.survey import names_in

_PLACEHOLDER = "{}"
_NOT_RUN = (126, 127)  # what a shell exits with if it cannot run a program
_PATIENCE = 5  # a run may take this many times as long as those on the input
_LEAST_SECONDS = 10.0
_MOST_LINES = 20
_LONGEST_LINE = 400


class Judge:
    """A command, and the failure that it must repeat.

    Each module is written to `path`. `limit` is the seconds for one run, and `match` a text to
    look for in place of comparing messages, or empty. `poll` may raise to end a run.
    """

    def __init__(
        self,
        words: Sequence[str],
        path: str,
        *,
        limit: float | None,
        match: str,
        poll: Callable[[], None],
    ) -> None:
        self.limit = limit
        self._words = [word.replace(_PLACEHOLDER, path) for word in words]
        if not any(_PLACEHOLDER in word for word in words):
            self._words.append(path)
        self._path = path
        self._match = match
        self._poll = poll
        self._names: set[str] = set()
        self._expected: object = None

    def learn(self, module: Module) -> Failure:
        """Run the command twice on the input, and return how it fails. It must, and alike."""
        self._names = names_in(module)
        first = self._run(module)
        failure = self._failure(first)
        program = repr(self._words[0])
        if first.status == 0:
            raise HloError(
                f"{program} succeeds on the input, so there is no failure to keep. "
                "It must exit with a status other than 0 on a module that has the fault."
            )
        if self._match and not first.has_match:
            raise HloError(f"{program} does not print {self._match!r} on the input. It {failure}")
        if first.status in _NOT_RUN and not self._match:
            raise HloError(f"{program} could not run a program. It {failure}")
        self._expected = self._signature(first, module)
        second = self._run(module)
        if self._signature(second, module) != self._expected:
            advice = "\nIf these are the same failure, give a text that both print to --match."
            raise HloError(
                f"{program} does not fail in the same way twice on the input.\n"
                f"First it {failure}\nThen it {self._failure(second)}"
                + (advice if first.status == second.status else "")
            )
        if self.limit is None:
            self.limit = max(_LEAST_SECONDS, _PATIENCE * max(first.seconds, second.seconds))
        return failure

    def fails_alike(self, candidate: Module) -> bool:
        """Run the command on a candidate, and return whether it fails as `learn` found."""
        return self._signature(self._run(candidate), candidate) == self._expected

    def _run(self, module: Module) -> Run:
        save(module, self._path)
        return run(self._words, self.limit, self._match, self._poll)

    def _signature(self, done: Run, module: Module) -> object:
        if self._match:
            return done.status, done.has_match
        names = self._names | names_in(module)
        return done.status, {gist(line, names) for line in self._message(done)}

    def _message(self, done: Run) -> list[str]:
        if done.status is None:  # how far it got is a matter of chance
            return []
        return message_lines(done.stdout, done.stderr)

    def _failure(self, done: Run) -> Failure:
        status = done.status
        lines = [self._match] if self._match and done.has_match else self._message(done)
        return Failure(
            exit_status=status if status is not None and status >= 0 else None,
            signal=_signal_name(-status) if status is not None and status < 0 else None,
            timed_out=status is None,
            message=tuple(
                line.replace(self._path, _PLACEHOLDER)[:_LONGEST_LINE]
                for line in lines[-_MOST_LINES:]
            ),
        )


def _signal_name(number: int) -> str:
    names = {each.value: each.name for each in signal.Signals}
    return names.get(number, f"signal {number}")
