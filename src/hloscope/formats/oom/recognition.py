"""Keeps an out-of-memory error from being read as a program, whose instructions it quotes."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Final

from hloscope.errors import ParseError
from hloscope.formats.files.choosing import Option, pick
from hloscope.formats.files.streams import decoded, encoded
from hloscope.formats.oom.model import DUMP_FLAGS, OutOfMemory, OutOfMemoryText
from hloscope.formats.oom.signs import has_sign
from hloscope.ir import unchecked
from hloscope.ir.module import Module
from hloscope.ir.origin import Companion

_MODULE: Final = re.compile(  # A sentence that only has one of these words does not match.
    r"HloModule\s++%?[\w.-]++(?<!\.)(?![ \t]*+[\w:])|ENTRY\s++%?[\w.-]++\s*+[({]"
    r"|module @|func\.func "
)


def read_unless_error(
    text: str, file: str | None, wanted: str | int | None, read: Callable[[], Module]
) -> Module:
    """Return the module that `read` finds in `text`, or raise `OutOfMemoryText` for an error.

    Beside an error, only a module or a whole computation is read, and has the log as a companion.
    Words that give no size and quote no instruction only mention an error, so any HLO is read.
    `wanted` chooses among several errors, by their module's name or their number in the log.
    """
    errors = _errors_in(text, file)
    if not errors:
        return read()
    has_module = _MODULE.search(text) is not None
    is_mention = "XLA label" not in text and not any(each.need or each.culprit for each in errors)
    if not (has_module or is_mention or "ROOT " in text):
        raise _exception(errors, file, wanted)
    try:
        module = read()
    except ParseError as error:
        if is_mention and error.line is not None:
            raise
        found = _exception(errors, file, None if has_module else wanted)
        if has_module:
            where = f" (line {error.line})" if error.line else ""
            found.cause += f". The module beside it cannot be read: {error.cause}{where}"
        raise found from None
    if module.is_partial and not (has_module or is_mention):
        raise _exception(errors, file, wanted)
    companions = dict(module.origin.companions)
    companions[Companion.ERROR_LOG] = partial(encoded, text)
    unchecked.set_origin(module, replace(module.origin, companions=companions))
    return module


def error_beside(module: Module) -> OutOfMemoryText | None:
    """Return the error in the log that a module was read from, if there was one."""
    log = module.origin.companions.get(Companion.ERROR_LOG)
    file = module.origin.file
    return _exception(_errors_in(decoded(log()), file), file, None) if log else None


def _errors_in(text: str, file: str | None) -> list[OutOfMemory]:
    if not has_sign(text):
        return []
    from hloscope.formats.oom.reader import find_errors

    return find_errors(text, file)


def _exception(
    errors: list[OutOfMemory], file: str | None, wanted: str | int | None
) -> OutOfMemoryText:
    in_order = sorted(errors, key=lambda error: error.line)
    chosen = errors[0]
    if wanted is not None:
        options = [
            Option(f"error {number} (line {error.line})", (error.module,), number)
            for number, error in enumerate(in_order, 1)
        ]
        chosen = in_order[pick(wanted, options, "error", file)]
    cause = (
        "this is an out-of-memory error, not a program. `hloscope memory` answers from it;"
        f" for anything else, run again with {DUMP_FLAGS} and pass that folder"
    )
    found = OutOfMemoryText(cause, file, chosen.line)
    found.chosen, found.errors = chosen, tuple(in_order)
    return found
