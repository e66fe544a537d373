"""What all reports share: their base class, source lines, sums and units."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from enum import Enum
from typing import Any, TypeVar

from hloscope.formats.dump_names import FINAL_STAGE
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import Flow
from hloscope.ir.source import Source

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_MOST_SOURCES = 8

_Item = TypeVar("_Item")
_Key = TypeVar("_Key", bound=Hashable)


class Report:
    """The answer to one question: a frozen dataclass of plain data."""

    def to_json(self) -> dict[str, Any]:
        """What `--json` prints, as dicts, lists, strings and numbers."""
        data: dict[str, Any] = plain_data(self)
        return data

    def _repr_html_(self) -> str:
        """The tables that a notebook shows."""
        from hloscope.reports.notebook import report_html

        return report_html(self)


def plain_data(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if fields := fields_in(value):
        return {name: plain_data(item) for name, item in fields.items()}
    if isinstance(value, Mapping):
        return {str(plain_data(key)): plain_data(item) for key, item in value.items()}
    return [plain_data(item) for item in value]


def fields_in(record: Any) -> dict[str, Any]:
    """The fields of a dataclass or a named tuple, by name. Anything else has none."""
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return record._asdict() if hasattr(record, "_asdict") else {}


@dataclasses.dataclass(frozen=True)
class SourceLine:
    """A line of the user's program. It prints as `file:line`."""

    file: str
    line: int
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def sources_of(instruction: Instruction) -> tuple[SourceLine, ...]:
    """The lines that made an instruction, the most telling first.

    After its own comes, for a fusion or an asynchronous wrapper, the line of the
    root inside and then those with the most instructions. The framework's lines
    are given only where there is none of the user's.
    """
    own = instruction.source
    found = [own] if own is not None else []
    if instruction.opcode.flow in (Flow.FUSION, Flow.ASYNC_START):
        found += _sources_inside(instruction)
    found = [source for source in found if source.is_user] or found
    lines = {(s.file, s.line): _line(s) for s in reversed(found)}
    order = dict.fromkeys((source.file, source.line) for source in found)
    return tuple(lines[place] for place in order)[:_MOST_SOURCES]


def first_line(sources: tuple[SourceLine, ...]) -> SourceLine | None:
    """The most telling of some lines, if there are any."""
    return sources[0] if sources else None


def user_line(instruction: Instruction) -> SourceLine | None:
    """The instruction's own line, unless it has none or only the framework's."""
    source = instruction.source
    return _line(source) if source is not None and source.is_user else None


def _line(source: Source) -> SourceLine:
    return SourceLine(source.file, source.line, source.function)


def _sources_inside(wrapper: Instruction) -> list[Source]:
    bodies = [wrapper.called_computations[0]]
    root = bodies[0].root
    if root.opcode.flow is Flow.FUSION:  # an asynchronous fusion
        bodies.append(root.called_computations[0])
    counts = Counter(each.source for body in bodies for each in body.instructions)
    ranked = [*(body.root.source for body in bodies), *(s for s, _ in counts.most_common())]
    return [source for source in ranked if source is not None]


def is_optimized(module: Module) -> bool:
    """Whether XLA is done with a module. Scheduling is its last step."""
    return module.is_scheduled or FINAL_STAGE in (module.origin.stage or "")


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    """The items by key. Both the groups and their members keep the order they came in."""
    groups: dict[_Key, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def counted_runs(runs: int | None) -> int:
    """What a total multiplies by: under a loop of unknown length, a thing counts once."""
    return 1 if runs is None else runs


def human_bytes(count: int) -> str:
    """A size in binary units, to three figures: `1.50 MiB`."""
    power = min(max(abs(count).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    if power == 0:
        return f"{count} B"
    if abs(count).bit_length() > 100:
        return "over 1e12 EiB"
    size = count / 1024**power
    decimals = 0 if abs(size) >= 99.95 else 1 if abs(size) >= 9.995 else 2
    return f"{size:.{decimals}f} {_UNITS[power]}"
