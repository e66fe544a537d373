"""From the contents of one file to a module: clean text first, then everything else.

Clean text costs one decoding and one parse, and its bytes are gone before the parse starts.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping

from hloscope.formats.choosing import Option, pick
from hloscope.formats.stored import StoredFile
from hloscope.formats.text.parser import parse_module
from hloscope.ir.module import Module
from hloscope.ir.origin import Companion, Origin

_MLIR_BYTECODE = b"ML\xefR"


def read_module(file: StoredFile, *, strict: bool, wanted: str | int | None = None) -> Module:
    """The module in a file. `wanted` chooses among several, or confirms the only one."""
    data = file.read()
    encoding = json.detect_encoding(data)
    if encoding == "utf-8" and not data.startswith(b"HloModule"):
        module = _read_binary(data, file.name, strict)
        if module is not None:
            return confirmed(module, wanted, file.name)
    text = data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "replace")
    del data
    return read_text(text, file.name, strict=strict, wanted=wanted)


def _read_binary(data: bytes, file: str | None, strict: bool) -> Module | None:
    from hloscope.formats.proto.sniff import looks_like_proto

    if data.startswith(_MLIR_BYTECODE):
        return _read_stablehlo(data, file)
    if looks_like_proto(data):
        from hloscope.formats.proto.reader import read_proto

        return read_proto(data, file=file, strict=strict)
    return None


def _read_stablehlo(source: str | bytes, file: str | None) -> Module:
    from hloscope.formats.jaxlib_bridge import stablehlo_to_module

    return stablehlo_to_module(source, file=file)


def read_text(text: str, file: str | None, *, strict: bool, wanted: str | int | None) -> Module:
    """The module in some text, which is repaired only if it has to be and `strict` is off."""
    return confirmed(parse_module(text, strict=strict, file=file), wanted, file)


def confirmed(module: Module, wanted: str | int | None, file: str | None) -> Module:
    """`module`, the only one in its source, unless the user asked for another."""
    if wanted is not None:
        pick(wanted, [Option(module.name, (module.name,), 1)], "module", file)
    return module


def set_origin(
    module: Module,
    file: str | None,
    stage: str | None,
    platform: str | None,
    companions: Mapping[Companion, Callable[[], bytes]],
) -> Module:
    """Add what the file's name and neighbours say to what the module's reader found."""
    known = module._origin
    module._origin = Origin(
        file=file,
        stage=stage or known.stage,
        platform=platform or known.platform,
        revision=module._revision,
        companions={**companions, **known.companions},
    )
    return module
