"""What an out-of-memory error states, as plain data. `None` and "" stand for "not stated"."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Final, NamedTuple

from hloscope import frameworks
from hloscope.errors import ParseError
from hloscope.ir.shape import Shape

ARGUMENT: Final = "entry parameter"
"""The `kind` of a buffer that a GPU's error lists as a parameter of the entry."""

DUMP_FOLDER: Final = "/tmp/hlo"
DUMP_FLAGS: Final = (
    f'XLA_FLAGS="--xla_dump_to={DUMP_FOLDER} --xla_dump_hlo_as_text --xla_dump_hlo_as_proto"'
)


class Reporter(Enum):
    """The part of XLA that raised an error. One error has the sentences of only one."""

    TPU_COMPILER = "tpu compiler"
    TPU_ALLOCATOR = "tpu allocator"
    TPU_RUNTIME = "tpu runtime"
    GPU_RUNTIME = "gpu runtime"
    CPU_RUNTIME = "cpu runtime"

    @property
    def platform(self) -> str:
        """`"tpu"`, `"gpu"` or `"cpu"`."""
        return self.value.partition(" ")[0]


class Extent(Enum):
    """What an error's figure covers, from the one that tells most to the one that tells least."""

    PROGRAM = "program"
    KERNEL = "kernel"
    TEMPORARIES = "temporaries"
    LISTED_BUFFERS = "listed buffers"
    ALLOCATION = "allocation"


class Need(NamedTuple):
    """How much memory was needed, and for what."""

    extent: Extent
    bytes: int


@dataclass
class ListedBuffer:
    """A buffer or a kernel that an error names. `kind` and `tag` are the error's own words."""

    bytes: int = 0
    data_bytes: int | None = None
    shape: Shape | None = None
    name: str = ""
    opcode: str = ""
    custom_call_target: str = ""
    kind: str = ""
    tag: str = ""
    op_name: str = ""
    source_file: str = ""
    source_line: int = 0


@dataclass
class OutOfMemory:
    """One error, which begins on `line` of its log.

    `words` and `sizes` are keyed by the names of the groups in `statements.py`, and `buffers`
    by their numbers in the error's list. `culprit` is the one kernel or array that did not fit.
    """

    line: int
    reporter: Reporter
    words: dict[str, str] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    buffers: dict[int, ListedBuffer] = field(default_factory=dict)
    culprit: ListedBuffer | None = None

    @property
    def module(self) -> str:
        """The module's name, if it is stated or the op names agree on it, and otherwise empty."""
        listed = [*self.buffers.values(), *filter(None, [self.culprit])]
        names = {frameworks.module_name(each.op_name) for each in listed} - {""}
        return self.words.get("module") or (names.pop() if len(names) == 1 else "")

    @property
    def need(self) -> Need | None:
        """The most telling figure that the error has, or `None` if it has none."""
        sizes = self.sizes
        listed = sum(each.bytes for each in self.buffers.values())
        requested = sizes.get("requested", 0)
        candidates = (
            (Extent.PROGRAM, sizes.get("used") or sizes.get("total")),
            (Extent.PROGRAM, sizes.get("tensor_core", 0) + sizes.get("sparse_core", 0)),
            (Extent.KERNEL, sizes.get("scoped")),
            (Extent.TEMPORARIES, sizes.get("requirement")),
            (Extent.LISTED_BUFFERS, listed if listed >= requested else None),
            (Extent.ALLOCATION, requested),
        )
        return next((Need(extent, size) for extent, size in candidates if size), None)


class OutOfMemoryText(ParseError):
    """The input is an out-of-memory error and not a program, so only `memory` can answer.

    `errors` are the distinct errors of the log, in order, and `chosen` is the one to answer from.
    """

    chosen: OutOfMemory
    errors: tuple[OutOfMemory, ...]
