"""`Gaps`: the record of what a text lacks, from which a partial module's note is written."""

from __future__ import annotations

from dataclasses import dataclass, field

from hloscope.errors import ParseError
from hloscope.formats.pasted.lines import Line
from hloscope.formats.pasted.signs import PARTIAL_ADVICE
from hloscope.wording import counted, listing


@dataclass
class Gaps:
    """What is missing, by kind. Unless `may_lose_lines`, a line that cannot be kept is an error."""

    file: str | None
    may_lose_lines: bool
    remarks: list[str] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    inferred: list[str] = field(default_factory=list)
    computations: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    callers: int = 0

    def lose(self, name: str, line: Line, why: str) -> None:
        """Note that only the result of an instruction is kept, or raise if that is not allowed."""
        if not self.may_lose_lines:
            cause = f"%{name} {why.rstrip('.?')}. {PARTIAL_ADVICE}, with a stand-in for this line"
            raise ParseError(cause, self.file, line.number)
        self.replaced.append(name)

    def note(self) -> str:
        """Return all that is missing, as clauses of one sentence. It is empty if nothing is."""
        absent = [*_named("value", self.values), *_named("computation", self.computations)]
        absent += [f"the callers of {counted(self.callers, 'computation')}"] * bool(self.callers)
        clauses = list(self.remarks)
        if absent:
            clauses.append(f"stand-ins take the place of {', and of '.join(absent)}")
        clauses += [f"{each} had to be inferred" for each in _named("shape", self.inferred, "of ")]
        clauses += [
            f"only the result is known of {x}" for x in _named("instruction", self.replaced)
        ]
        return "; ".join(clauses)


def _named(noun: str, names: list[str], link: str = "") -> list[str]:
    if not names:
        return []
    shown = listing([f"%{name[:60]}" for name in names], most=3)
    return [f"the {noun}{'s' * (len(names) > 1)} {link}{shown}"]
