"""The two conversions that only XLA itself can do: from StableHLO, and to a proto.

jaxlib aborts the whole process on some input, so it runs in a child process, which
takes about half a second to start.
"""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Callable

from hloscope.errors import HloError, ParseError, warn
from hloscope.formats.jaxlib import worker
from hloscope.formats.proto.fields import decode
from hloscope.formats.proto.reader import read_proto
from hloscope.formats.proto.schema import Message
from hloscope.formats.text.printer import print_module
from hloscope.ir import unchecked
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.origin import Origin
from hloscope.ir.syntax.literal import is_elided
from hloscope.ir.walks import all_instructions
from hloscope.wording import listing, printable

_LOCATED = re.compile(r"(?:-:|was parsing )(\d+):(\d+): error: ([^\n]*)")
_STATUS = re.compile(r"^[A-Z_]+: ")
_DEVICE_COUNT = re.compile(r"\bmhlo\.(num_partitions|num_replicas) = (\d{1,9}) : i32")
_LONGEST_CAUSE = 200
_MOST_DEVICES = 1 << 24


class _Refusal(Exception):
    """jaxlib's reason for not converting something, with its place if it gave one."""

    def __init__(self, message: str) -> None:
        located = _LOCATED.search(message)
        self.line = int(located[1]) if located else 0
        self.column = int(located[2]) if located else 0
        cause = located[3] if located else _STATUS.sub("", message).partition("\n")[0]
        self.cause = cause.partition(" Allowed attributes")[0][:_LONGEST_CAUSE].rstrip(". ")

    def excerpt(self, text: str) -> str:
        lines = text.split("\n", self.line)
        return lines[self.line - 1].rstrip() if 0 < self.line <= len(lines) else ""


def stablehlo_to_module(text_or_bytecode: str | bytes, *, file: str | None = None) -> Module:
    """Convert a StableHLO module to unoptimized HLO, with the source locations that it has."""
    _require_jaxlib(f"{file}: reading StableHLO" if file else "reading StableHLO")
    text = text_or_bytecode if isinstance(text_or_bytecode, str) else ""
    source = text_or_bytecode if isinstance(text_or_bytecode, bytes) else _encoded(text)
    try:
        data = _convert(worker.from_stablehlo, source, isolated=True)
    except _Refusal as refusal:
        cause = f"{_jaxlib()} cannot convert this StableHLO: {refusal.cause}"
        place = (refusal.line or None, refusal.column or None)
        raise ParseError(cause, file, *place, refusal.excerpt(text)) from None
    module = read_proto(data, file=file)
    set_device_counts(module, text)
    unchecked.set_origin(module, Origin(file, revision=module.revision))
    return module


def set_device_counts(module: Module, stablehlo_attributes: str) -> None:
    """Copy the numbers of partitions and replicas, which the conversion to HLO leaves behind."""
    counts = dict(_DEVICE_COUNT.findall(stablehlo_attributes))
    for key, name in (("replica_count", "num_replicas"), ("num_partitions", "num_partitions")):
        if int(counts.get(name, 1)) > 1:
            module.set_attribute(key, counts[name])


def to_proto_bytes(module: Module, *, isolated: bool = True) -> bytes:
    """Return the module as a serialized `HloModuleProto`.

    A constant whose value the dump left out gets no value, and a warning.
    `isolated=False` saves the child process, for modules that this jaxlib itself made.
    """
    _require_jaxlib("writing a proto")
    text = print_module(module)
    try:
        data = _convert(worker.from_hlo_text, _encoded(text), isolated=isolated)
    except _Refusal as refusal:
        refused = re.match(r"\s*(?:ROOT )?(%\S+) = ", refusal.excerpt(text))
        message = (
            f"{_jaxlib()} cannot make a proto of {module.name}: {refusal.cause}"
            f"{f' (at {refused[1]})' if refused else ''}. If the module comes from a newer "
            "XLA, upgrade jaxlib; or save it as text."
        )
        raise HloError(printable(message)) from None
    elided = [each.name for each in all_instructions(module) if lacks_value(each)]
    if not elided and module.replica_count == module.num_partitions == 1:
        return data
    proto = decode("HloModuleProto", data)
    _drop_values(proto, elided)
    _assign_devices(proto, module.replica_count, module.num_partitions)
    return bytes(proto.SerializeToString())


def lacks_value(instruction: Instruction) -> bool:
    """Return whether the dump has `{...}` in place of an instruction's literal."""
    return is_elided(instruction.literal or instruction.attributes.text("literal") or "")


def _drop_values(proto: Message, names: list[str]) -> None:
    """Remove the values that XLA's parser made up in place of each `{...}`, and warn of it."""
    if not names:
        return
    warn(
        f"the dump left out the value of {listing([f'%{name}' for name in names])}, so the proto "
        "has none and cannot be run. Start from a dump made with --xla_dump_hlo_as_proto."
    )
    unknown = set(names)
    for computation in proto.computations:
        for instruction in computation.instructions:
            if instruction.name in unknown:
                instruction.ClearField("literal")


def _assign_devices(proto: Message, replicas: int, partitions: int) -> None:
    """Add XLA's default assignment: a proto has no other place for the two counts."""
    if replicas * partitions == 1:
        return
    if not 0 < replicas * partitions <= _MOST_DEVICES or replicas < 0:
        raise HloError(f"a proto cannot have {replicas:,} replicas of {partitions:,} partitions")
    assignment = proto.device_assignment
    assignment.replica_count = replicas
    assignment.computation_count = partitions
    for first in range(0, replicas * partitions, replicas):
        assignment.computation_devices.add(replica_device_ids=range(first, first + replicas))


def _convert(conversion: Callable[[bytes], bytes], source: bytes, *, isolated: bool) -> bytes:
    if not isolated:
        try:
            return conversion(source)
        except Exception as error:
            raise _Refusal(str(error)) from None
    command = [sys.executable, "-P", worker.__file__, conversion.__name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    try:
        child = subprocess.run(command, input=source, capture_output=True, env=environment)
    except OSError as error:
        raise HloError(f"cannot start Python to run jaxlib: {error}") from None
    if child.returncode == worker.REFUSED:
        raise _Refusal(child.stdout.decode("utf-8", "replace"))
    if child.returncode:
        raise _Refusal(f"it crashed with status {child.returncode}")
    return child.stdout


def _require_jaxlib(purpose: str) -> None:
    try:
        found = importlib.util.find_spec("jaxlib._hlo") is not None
    except ImportError:
        found = False
    if not found:
        advice = "install it with: pip install -U jax"
        raise HloError(printable(f"{purpose} needs jaxlib 0.10.2 or later; {advice}"))


def _jaxlib() -> str:
    try:
        return f"jaxlib {importlib.metadata.version('jaxlib')}"
    except importlib.metadata.PackageNotFoundError:
        return "jaxlib"


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")
