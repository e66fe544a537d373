"""Lists the modules in files that XLA did not name: one each, or several in a log or the like.

A text is searched once, and each of its stages holds the lines of its own module.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.formats.dump.model import DumpedModule, Stage
from hloscope.formats.dump_names import Lookup, find_companions, split_format
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.files.streams import decoded, encoded
from hloscope.formats.files.tree import Found
from hloscope.formats.pasted.diagnosis import starts_like_hlo
from hloscope.formats.proto.sniff import looks_like_proto

if TYPE_CHECKING:
    from hloscope.formats.pasted.lines import Line

_SNIFFED_BYTES = 1 << 16
_HEADER = re.compile(r"\nHloModule ")
_STAGE = "as_saved"
_DEVICE_ORDINAL = re.compile(r"\.\d+$")  # PyTorch/XLA appends it: graphs.txt.0


def holds_module(path: str, file: StoredFile, *, is_beside_dump: bool) -> bool:
    """Tell by its suffix or its start whether a file in a folder holds a module."""
    stem, kind = split_format(path)
    if kind is None:
        stem, kind = split_format(path := _DEVICE_ORDINAL.sub("", stem))
    if kind is None or path.startswith(".hlo", len(stem)):
        return kind is not None
    if is_beside_dump:
        return False  # These are XLA's reports, and there may be thousands.
    try:
        return kind == "stablehlo" or starts_like_hlo(file.head(_SNIFFED_BYTES))
    except HloError:
        return False  # Nothing says that this unreadable file was meant as HLO.


def saved_modules(path: str, found: Found, label: str, lookup: Lookup) -> list[DumpedModule]:
    """Return the modules in the file at `path`. Without a `label`, the file is the whole source."""
    stem, kind = split_format(path)
    if kind in ("text", None) and (several := _several(found.file, label)):
        return several
    companions = find_companions(stem, lookup, with_proto=kind == "text")
    stage = Stage(_STAGE, {kind or "text": found.file}, found.size, companions)
    name = posixpath.basename(stem)
    return [DumpedModule(None, name, label or posixpath.basename(path), (stage,))]


def _several(file: StoredFile, prefix: str) -> list[DumpedModule]:
    """Return the modules of a text if it has more than one, labelled as `load` lists them."""
    try:
        data = file.read()
    except HloError:
        return []  # Loading it will say why.
    text = "" if looks_like_proto(data) else decoded(data)
    del data
    if text.count("HloModule") < 2 and text.count("ENTRY") < 2:
        return []
    from array import array

    from hloscope.formats.pasted.lines import joined

    modules = []
    with collector_paused():
        for number, (name, lines) in enumerate(_modules_in(text, file.name), 1):
            piece = encoded(joined(lines) + "\n")
            numbers = array("I", [line.number for line in lines])
            files = {"text": StoredFile(file.name, piece)}
            stage = Stage(_STAGE, files, len(piece), {}, line_numbers=numbers)
            label = posixpath.join(prefix, f"{number}: {name} (line {numbers[0]})")
            modules.append(DumpedModule(None if prefix else number, name, label, (stage,)))
    return modules if len(modules) > 1 else []


def _modules_in(text: str, file: str | None) -> Iterator[tuple[str, list[Line]]]:
    """Yield the name and the repaired lines of each module, as `load` would find them.

    A header always starts a module, so a long file is searched from one header to the next.
    """
    from hloscope.formats.pasted.reader import hlo_in
    from hloscope.formats.pasted.sections import group

    starts = [0, *(header.start() + 1 for header in _HEADER.finditer(text)), len(text)]
    first = 1
    for start, stop in pairwise(starts):
        lines, blocks = hlo_in(text[start:stop], file, first)
        first = lines[-1].number
        for section in group(blocks)[0]:
            if section.has_header or section.has_entry:
                yield section.name, section.lines
