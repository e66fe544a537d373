"""Keeps what an earlier run left in a dump folder out of an answer.

XLA never clears a folder, and every run numbers its modules alike. So a run that writes fewer
files than the one before, because it has other flags or ends early, leaves old files among its
own. That two files disagree is told from their contents. Which is the newer is told from the
options that the last run wrote, or else from their times, which copies and archives may lose.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from hloscope.errors import HloError, ParseError, warn
from hloscope.formats.dump.outline import Outline, is_whole, outline_of, takes_other_arguments
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.files.streams import decoded
from hloscope.wording import printable

_FORMAT_FLAG = re.compile(rb"^xla_dump_hlo_as_(text|proto): true", re.MULTILINE)
_SECONDS_BETWEEN_RUNS = 1
_ROUNDING_IN_ARCHIVES = 2  # seconds
_SLOWEST_COPY = 10 << 20  # bytes a second
_SECONDS_TO_COPY_A_MODULE = 600
ADVICE = "Dump each run to an empty folder"


class OtherStage(NamedTuple):
    """A stage to hold another against: the same module, or one from `before` or `after` it."""

    relation: str
    files: Mapping[str, StoredFile]


class Choice(NamedTuple):
    """The `kind` of file to load, and the `rejected` one whose companions must not be used."""

    kind: str
    rejected: str | None = None
    doubt: str | None = None


def choose_format(files: Mapping[str, StoredFile], options: StoredFile | None) -> Choice:
    """Choose between the text and the proto of a stage, and warn if one is damaged or stale.

    Where both will do it is the first of `files`. `options` is the module's `.debug_options`.
    """
    preferred = next(iter(files))
    if len(files) == 1:
        return Choice(preferred)
    flags = _formats_of_last_run(options)
    if preferred == "text" and len(flags) == 2 and _is_whole_text(files["text"]):
        return Choice("text")  # The last run wrote it first, so a large proto need not be read.
    outlines: dict[str, Outline] = {}
    damage: dict[str, str] = {}
    size = 0
    for kind, file in files.items():
        try:
            data = file.read()
            size += len(data)
            outlines[kind] = outline = outline_of(data, file.name)
            if not outline.is_whole:
                raise ParseError(
                    f"this is {'cut short or damaged' if data else 'empty'}", file.name
                )
        except HloError as error:
            damage[kind] = str(error).partition(";")[0]
    if len(outlines) == 2 and outlines["text"].differs_from(outlines["proto"]):
        return _newer_format(files, flags, size)
    if len(damage) == 1:
        ((broken, cause),) = damage.items()
        whole = _other(broken)
        doubt = None
        if flags == {broken}:
            doubt = printable(f"{files[whole].name} is from an earlier run")
        warn(printable(f"{cause}; reading {files[whole].name} instead"))
        return Choice(whole, broken, doubt)
    # Even with one outline, the source lines and the large constants may have changed.
    return Choice(flags.pop() if len(flags) == 1 else preferred)


def _is_whole_text(file: StoredFile) -> bool:
    try:
        return is_whole(decoded(file.read()))
    except HloError:
        return False


def _other(kind: str) -> str:
    return "text" if kind == "proto" else "proto"


def _formats_of_last_run(options: StoredFile | None) -> set[str]:
    """Return the formats that the last run wrote, or none if that is not known."""
    with suppress(HloError):
        data = options.read() if options else b""
        if b"xla_dump_to:" in data:
            return {kind.decode() for kind in _FORMAT_FLAG.findall(data)} or {"text"}
    return set()


def _newer_format(files: Mapping[str, StoredFile], flags: set[str], size: int) -> Choice:
    text, proto = files["text"], files["proto"]
    lead, margin = _lead(text, proto), _SECONDS_BETWEEN_RUNS + size / _SLOWEST_COPY
    if len(flags) == 1:
        (newer,) = flags
    elif lead >= margin:
        newer = "text"
    elif lead <= -margin and not flags:  # A run that writes both writes the text first.
        newer = "proto"
    else:
        doubt = printable(
            f"{text.name} and {proto.name} are of different runs, and nothing shows which is newer"
        )
        warn(f"{doubt}; reading the text. {ADVICE}, or name the file that you mean")
        return Choice("text", "proto", doubt)
    stale = files[_other(newer)]
    warn(
        printable(
            f"{stale.name} is stale: an earlier run left it, and it holds another program."
            f" Reading {files[newer].name}. {ADVICE}"
        )
    )
    return Choice(newer, _other(newer))


def _lead(file: StoredFile, other: StoredFile) -> float:
    """Return by how many seconds at least `file` was written after `other`, or before it."""
    if file.modified is None or other.modified is None:
        return 0
    lead = file.modified - other.modified
    rounding = 0 if file.member is None else _ROUNDING_IN_ARCHIVES
    return lead - max(-rounding, min(lead, rounding))


def is_later(file: StoredFile, other: StoredFile) -> bool:
    """Return whether `file` was written so long after `other` that a new run may lie between."""
    return _lead(file, other) >= _SECONDS_BETWEEN_RUNS


def compare_stages(file: StoredFile, kind: str, stage: OtherStage) -> str | None:
    """Warn if `file` and another stage are of different runs. Return why `file` may be stale."""
    other = stage.files.get(kind) or next(iter(stage.files.values()))
    is_same = stage.relation == "same"
    if not (differ(file.read, other) if is_same else takes_other_arguments(file, other)):
        if stage.relation != "after" and _lead(other, file) > _SECONDS_TO_COPY_A_MODULE:
            cause = f"{file.name} may be stale: it is older than {other.name}, an earlier stage"
            warn(printable(f"{cause}. {ADVICE}"))
        return None
    if is_later(file, other):
        warn(printable(f"{other.name} is stale: an earlier run left it. {ADVICE}"))
        return None
    if is_later(other, file):
        doubt = f"{file.name} is stale: a later run wrote another program to {other.name}"
    else:
        doubt = f"{file.name} and {other.name} are of different runs, and either may be stale"
    warn(printable(f"{doubt}. {ADVICE}"))
    return printable(doubt)


def read_if_same(read: Callable[[], bytes], file: StoredFile) -> bytes:
    """Return what `read` does, or raise `HloError` if that is not the module in `file`."""
    data = read()
    if differ(lambda: data, file):
        raise HloError(printable(f"it is stale: {file.name} holds another program"))
    return data


def differ(read: Callable[[], bytes], other: StoredFile) -> bool:
    """Return whether what `read` gives is shown to be another module than the one in `other`."""
    try:
        return outline_of(read(), None).differs_from(outline_of(other.read(), other.name))
    except HloError:
        return False  # It shows nothing, and whoever loads that file is told why.
