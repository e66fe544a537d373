"""Reads a `Module` from any of XLA's protos that holds one: `HloModule::CreateFromProto`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hloscope.collector import collector_paused
from hloscope.errors import HloError, ParseError, warn
from hloscope.formats.proto.builder import Builder
from hloscope.formats.proto.fields import Corrupt, CutShort, decode
from hloscope.formats.proto.forms import FormDecoder
from hloscope.formats.proto.header import frame_table, header_texts
from hloscope.formats.proto.schema import Message
from hloscope.formats.proto.shapes import ShapeDecoder
from hloscope.formats.proto.sniff import find_envelope
from hloscope.ir import unchecked
from hloscope.ir.editing.names import legal_name
from hloscope.ir.module import Module
from hloscope.ir.origin import Companion, Origin
from hloscope.wording import listing, printable

_PLATFORMS = {"cpu": "cpu", "host": "cpu", "cuda": "gpu", "rocm": "gpu", "gpu": "gpu", "tpu": "tpu"}


class _Contents(NamedTuple):
    module: bytes
    assignment: bytes = b""
    platform: str = ""


def read_proto(data: bytes, *, file: str | None = None, strict: bool = False) -> Module:
    """Read an `HloModuleProto`, an `HloProto` or a snapshot, whichever `data` is.

    A buffer assignment beside the module goes to the companions of its origin.
    Unknown opcodes and fields are kept and warned about, or refused if `strict`.
    """
    with _as_parse_errors(file), collector_paused():
        contents = _unwrap(data)
        module, unknown = _read_module(contents.module, file, strict)
    if unknown:
        message = (
            f"{file or module.name}: hloscope does not know the {listing(unknown, most=8)}. "
            "It assumes that an instruction with such a part has side effects."
        )
        warn(printable(message))
    companions = proto_companions(module, contents.module, contents.assignment)
    platform = platform_named(contents.platform)
    unchecked.set_origin(module, Origin(file, None, platform, module.revision, companions))
    return module


def split_proto(data: bytes, *, file: str | None = None) -> tuple[bytes, bytes]:
    """Return the serialized module in `data`, and its serialized buffer assignment or `b""`."""
    with _as_parse_errors(file):
        contents = _unwrap(data)
    return contents.module, contents.assignment


def proto_companions(
    module: Module, data: bytes, assignment: bytes
) -> dict[Companion, Callable[[], bytes]]:
    """Return what to keep of a module's serialized `data` and of its assignment, if it has one.

    Without an assignment, the data still tells how the arguments were sharded.
    """
    if assignment:
        return {
            Companion.ASSIGNMENT_PROTO: lambda: assignment,
            Companion.MODULE_PROTO: lambda: data,
        }
    return {Companion.MODULE_PROTO: lambda: data} if module.num_partitions > 1 else {}


def platform_named(name: str) -> str | None:
    """Return "cpu", "gpu" or "tpu" for a name such as "CUDA", or `None` for an unknown name."""
    return _PLATFORMS.get(name.lower())


@contextmanager
def _as_parse_errors(file: str | None) -> Iterator[None]:
    try:
        yield
    except CutShort:
        cause = "this HLO proto is cut short; copy or dump it again, and pass the whole file"
        raise ParseError(cause, file) from None
    except Corrupt as damage:
        raise ParseError(f"this HLO proto is corrupt: {damage}", file) from None
    except HloError as error:
        raise ParseError(str(error), file) from None


def _unwrap(data: bytes) -> _Contents:
    envelope = find_envelope(data)
    if envelope is None:
        raise HloError("this is not an HloModuleProto, an HloProto or a snapshot of one")
    if envelope.stop > len(data):
        raise CutShort
    data = data[envelope.start : envelope.stop]
    if envelope.depth == 0:
        return _Contents(data)
    platform = ""
    if envelope.depth == 2:
        snapshot = decode("HloSnapshot", data)
        data, platform = snapshot.hlo, snapshot.execution_platform
    proto = decode("HloProto", data)
    return _Contents(proto.hlo_module, proto.buffer_assignment, platform)


def _read_module(data: bytes, file: str | None, strict: bool) -> tuple[Module, list[str]]:
    """Return the module, and a description of each thing in it that hloscope does not know."""
    try:
        return _build(decode("ModuleHeader", data), file, strict)
    except HloError:
        decode("HloModuleProto", data)  # If the encoding is damaged anywhere, that is the cause.
        raise


def _build(proto: Message, file: str | None, strict: bool) -> tuple[Module, list[str]]:
    if not proto.HasField("host_program_shape"):  # it follows the computations
        raise CutShort
    shapes = ShapeDecoder()
    payloads = list(proto.payloads)
    forms = FormDecoder(shapes, payloads, strict)
    schedules = {entry.key: entry.value.instruction_ids[:] for entry in proto.schedule.sequences}
    builder = Builder(shapes, forms, payloads, schedules, strict)
    module = Module(legal_name(proto.name))
    for computation in proto.computations:
        unchecked.adopt(module, builder.computation(computation))
    entry = builder.computations.get(proto.entry_computation_id)
    if entry is None:
        if not proto.entry_computation_id:
            raise CutShort
        raise Corrupt(f"no computation has the entry's id, {proto.entry_computation_id}")
    error = builder.shape_error
    proto.ClearField("computations")
    unchecked.finish_module(
        module,
        entry,
        forms.attributes(None, header_texts(proto, shapes, _recovery_text)),
        frames=frame_table(proto.stack_frame_index),
        is_scheduled=proto.HasField("schedule"),
        shape_error=printable(f"{file}: {error}") if file and error else error,
    )
    if shapes.lost_fields:
        forms.note_unknown("field of a shape (dropped)")
    return module, list(forms.unknown)


def _recovery_text(data: bytes) -> str:
    from hloscope.formats.text.printer import print_module

    if decode("HloModuleProto", data).original_value_recovery_table.entries:
        raise Corrupt("a module in its recovery table has such a table too")
    return print_module(_read_module(data, None, strict=False)[0])
