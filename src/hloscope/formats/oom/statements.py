"""The wording of XLA's out-of-memory errors, as patterns whose groups name what is stated.

Each is found by its words and not by its place in a line, so a logger's prefixes, lost line
breaks and the escapes of a quoted string do not hide it. Every repeat is bounded.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import Final, NamedTuple

from hloscope.formats.oom.model import Reporter
from hloscope.formats.sizes import parse_size

_GAP: Final = r"(?:\s|\\{1,8}[nrt]){1,200}+"
_WORD_START: Final = r"(?:(?<![\w.])|(?<=\\[nt]))"
_GROUPS: Final = {
    "": r"[0-9]{1,20}(?:\.[0-9]{1,9})?(?:\s?[KMGTP]iB|[BKMGTP](?![A-Za-z]))",
    "#": r"[0-9]{1,20}+",
    ":": r"[\w.-]{0,200}\w",
}

WORD_GROUPS: Final[tuple[str, ...]] = ("space", "module", "kernel")
"""The groups of a statement that hold a word. The others hold a size."""


def _pattern(text: str) -> re.Pattern[str]:
    """Compile a pattern in which a space stands for any gap.

    `<name>` is a group for a size with its unit, `<#name>` for a number, and `<:name>` for a word.
    """
    text = re.sub(r"<([#:]?)(\w+)>", lambda name: f"(?P<{name[2]}>{_GROUPS[name[1]]})", text)
    return re.compile(text.replace(" ", _GAP))


def stated_bytes(group: str) -> int:
    """Return the bytes in a group that holds a size. A line may break before its unit."""
    return parse_size("".join(group.split()))


class Weight(Enum):
    """How much a statement says about the text around it."""

    PROVES = auto()
    """It says that memory ran out."""

    DESCRIBES = auto()
    """It is part of an error, whose top may be cut off, unless the program is known to fit."""

    CLEARS = auto()
    """It says that the figures which follow are those of a program that compiled."""

    OPENS = auto()
    """It may begin an error, but XLA also logs it when all is well."""

    FOLLOWS = auto()
    """Its words are so plain that they count only inside an error."""

    ITEMIZES = auto()
    """It is a word and a size, and counts only after the total of which it is a part."""


class Statement(NamedTuple):
    """A sentence about the error as a whole."""

    reporter: Reporter
    weight: Weight
    pattern: re.Pattern[str]


def _statements(reporter: Reporter, weight: Weight, *texts: str) -> list[Statement]:
    return [Statement(reporter, weight, _pattern(text)) for text in texts]


STATEMENTS: Final = (
    *_statements(
        Reporter.TPU_COMPILER,
        Weight.PROVES,
        r"Ran out of memory in memory space <:space>"
        r"(?: while allocating on stack for (?=%?<:kernel>))?",
        r"Used <used> of <capacity> (?=hbm|[vsc]mem|host|sflag)<:space>",
        r"temporaries \(<used>\) exceeds available <:space> \(<capacity>\)",
        r"TensorCore <:space> usage: <tensor_core>, SparseCore Hbm usage:? <sparse_core>,"
        r" exceeding available bytes: <capacity>",
        r"Scoped allocation with size <scoped> and limit <capacity>(?: exceeded scoped <:space>)?",
    ),
    *_statements(
        Reporter.TPU_COMPILER,
        Weight.DESCRIBES,
        r"Total <:space> usage (?:>|\\{1,8}u003e)= <total>",
        r"Largest program allocations in <:space>\*{0,2}:",
    ),
    *_statements(Reporter.TPU_COMPILER, Weight.CLEARS, r"XLA::TPU program [A-Z]{3,5} usage:"),
    *_statements(
        Reporter.TPU_COMPILER, Weight.OPENS, r"Program <:space> requirement <requirement>"
    ),
    *_statements(
        Reporter.TPU_COMPILER,
        Weight.ITEMIZES,
        r"reserved <reserved>",
        r"program <program>",
        r"arguments <arguments>",
    ),
    *_statements(
        Reporter.TPU_COMPILER,
        Weight.FOLLOWS,
        r"Output size <outputs>",
        r"% fragmentation \(<fragmentation>\)",
        r"HLO module: <:module>",
    ),
    *_statements(
        Reporter.TPU_ALLOCATOR,
        Weight.PROVES,
        r"Allocation \(size=<#requested>\) would exceed memory \(size=<#capacity>\)",
    ),
    *_statements(Reporter.TPU_ALLOCATOR, Weight.FOLLOWS, r", space=<:space>"),
    *_statements(
        Reporter.TPU_RUNTIME,
        Weight.PROVES,
        r"(?:Error loading program \\{0,8}'<:module>\\{0,8}': )?"
        r"Attempting to (?:allocate|reserve) <requested>(?: at the bottom of memory)?\."
        r" That was not possible\. There are <free> free",
    ),
    *_statements(
        Reporter.GPU_RUNTIME,
        Weight.PROVES,
        r"Out of (?:(?=host)<:space> )?memory while trying to allocate <requested>",
        r"Out of memory while trying to allocate <#requested> bytes",
        r"Failed to allocate request for [\d.]{1,30}[KMGTP]?i?B \(<#requested>B\) on device",
        r"BufferAssignment OOM Debugging",
    ),
    *_statements(Reporter.GPU_RUNTIME, Weight.DESCRIBES, r"Peak buffers:"),
    *_statements(
        Reporter.GPU_RUNTIME,
        Weight.OPENS,
        r"parameter allocation: <arguments>",
        r"constant allocation: <constants>",
        r"maybe_live_out allocation: <outputs>",
        r"preallocated temp allocation: <temporaries>",
        r"total allocation: <total>",
    ),
    *_statements(
        Reporter.CPU_RUNTIME, Weight.PROVES, r"Out of memory allocating <#requested> bytes"
    ),
)


class Field(Enum):
    """A part of an entry in the list of buffers. Its value runs up to the next part."""

    NUMBER = _pattern(rf"{_WORD_START}(?:<#number>\.(?= Size:)|Buffer <#of_buffer>:)")
    SIZE = _pattern(r"Size:(?<![A-Za-z]{2}Size:) <size>")
    OPERATOR = _pattern(r"Operator:")
    SHAPE = _pattern(r"Shape: |shape = \\{0,8}'?(?=\w{2,16}\[)")
    ARGUMENT_SHAPE = _pattern(r"Entry Parameter Subshape: ")
    DATA_SIZE = _pattern(r"Unpadded size: <size>")
    INSTRUCTION = _pattern(r"XLA [Ll]abel: |'\] :: ")
    KIND = _pattern(r"Allocation type: ")
    TAG = _pattern(r"Tag: |tag = \\{0,8}'")
    END = _pattern(r"={20,200}+")


ALLOCATOR_LIMIT: Final = _pattern(r"Limit: (?:<limit>|<#bytes>)(?s:.){1,300}?InUse:")
"""The size of the GPU's pool, in the statistics that its allocator may log near an error."""
