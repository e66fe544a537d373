"""Turns the contents of one file into a module, trying clean text before anything else.

Clean text costs one decoding and one parse, and its bytes are gone before the parse starts.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from hloscope.errors import ParseError
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.files.streams import decoded
from hloscope.formats.pasted.signs import check_not_cut, lacks_entry, needs_repair
from hloscope.formats.single import confirm_module
from hloscope.formats.text.parser import parse_module
from hloscope.formats.workload import add_to_workload
from hloscope.ir import unchecked
from hloscope.ir.module import Module
from hloscope.ir.origin import Companion, Origin

_MLIR_BYTECODE = b"ML\xefR"


def read_file(file: StoredFile, *, strict: bool) -> Module | str:
    """Return the module in a binary file, or the text of any other file for `to_module`."""
    data = file.read()
    if data.startswith(b"HloModule"):
        return decoded(data)
    if data.startswith(_MLIR_BYTECODE):
        return _read_stablehlo(data, file.name)
    from hloscope.formats.proto.sniff import looks_like_proto

    if not looks_like_proto(data):
        return decoded(data)
    from hloscope.formats.proto.reader import read_proto

    return read_proto(data, file=file.name, strict=strict)


def to_module(
    content: Module | str,
    file: str | None,
    *,
    strict: bool,
    partial: bool = False,
    wanted: str | int | None = None,
) -> Module:
    """Parse `content` if it is text. `wanted` chooses among several modules, or confirms one."""
    if isinstance(content, str):
        module = _read_text(content, file, strict, partial and not strict, wanted)
    else:
        module = confirm_module(content, wanted, file)
    add_to_workload(module.instruction_count)
    return module


def _read_stablehlo(source: str | bytes, file: str | None) -> Module:
    from hloscope.formats.jaxlib.bridge import stablehlo_to_module

    return stablehlo_to_module(source, file=file)


def _read_text(
    text: str, file: str | None, strict: bool, partial: bool, wanted: str | int | None
) -> Module:
    """Read the module in some text, repairing it only if that is needed and `strict` is off."""
    failure = None
    if strict or not needs_repair(text):
        try:
            module = parse_module(text, strict=strict, file=file)
        except ParseError as error:
            failure = ParseError(*error.args)  # Without the traceback, which holds half a module.
        else:
            if not (partial and lacks_entry(module, text)):
                check_not_cut(module, text, file, advise=not strict)
                return confirm_module(module, wanted, file)
    from hloscope.formats.oom.recognition import read_unless_error

    return read_unless_error(
        text, file, wanted, lambda: _read_repaired(text, file, strict, partial, wanted, failure)
    )


def _read_repaired(
    text: str,
    file: str | None,
    strict: bool,
    partial: bool,
    wanted: str | int | None,
    failure: ParseError | None,
) -> Module:
    """Read text that is not a clean module, or say what it is. `failure` is the parser's error."""
    from hloscope.formats.pasted import diagnosis
    from hloscope.formats.pasted.reader import read_pasted, stablehlo_in

    if cause := diagnosis.binary_cause(text):
        raise ParseError(cause, file)
    if mlir := stablehlo_in(text, anywhere=False):
        return confirm_module(_read_stablehlo(mlir, file), wanted, file)
    if not strict and (pasted := read_pasted(text, file, wanted, failure, partial)):
        return pasted
    if not strict and (mlir := stablehlo_in(text, anywhere=True)):
        return confirm_module(_read_stablehlo(mlir, file), wanted, file)
    cause = diagnosis.text_cause(text)
    if cause is None:
        raise failure or ParseError(diagnosis.NO_HLO, file)
    raise ParseError(cause, file)


def add_file_origin(
    module: Module,
    file: str | None,
    stage: str | None,
    platform: str | None,
    companions: Mapping[Companion, Callable[[], bytes]],
) -> Module:
    """Add what a file's name and companions say to the origin that the module's reader set."""
    known = module.origin
    origin = Origin(
        file=file,
        stage=stage or known.stage,
        platform=platform or known.platform,
        revision=module.revision,
        companions={**companions, **known.companions},
    )
    unchecked.set_origin(module, origin)
    return module
