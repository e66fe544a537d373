"""Reads the attributes of the `HloModule` line, and the stack frames, from an `HloModuleProto`."""

from __future__ import annotations

import textwrap
from collections.abc import Callable

from hloscope.formats.proto.fields import (
    braced,
    decoded,
    enum_name,
    json_or_quoted,
    take_unknown_fields,
)
from hloscope.formats.proto.schema import Message
from hloscope.formats.proto.shapes import ShapeDecoder
from hloscope.formats.proto.structured import frontend_attributes_text, original_array_text
from hloscope.ir.shape import join_numbered
from hloscope.ir.source import FrameTable
from hloscope.ir.syntax.enums import numbered

_MUST_ALIAS = 2
_LOG_MODES = numbered("none default fusion_debugger no_fusion guaranteed")


def header_texts(
    proto: Message, shapes: ShapeDecoder, module_text: Callable[[bytes], str]
) -> dict[str, str]:
    """Return the header's attributes in XLA's order. `module_text` prints a nested module.

    The computations must have been taken out of `proto`, or their forms count as unknown.
    """
    unknown = take_unknown_fields(proto)
    devices = proto.device_assignment
    texts = {
        "input_output_alias": _spaced([_alias(each) for each in proto.input_output_alias.entries]),
        "buffer_donor": _spaced([_donor(each) for each in proto.buffer_donor.entries]),
        "entry_computation_layout": _layout(proto.host_program_shape, shapes),
        "replica_count": _count(devices.replica_count),
        "num_partitions": _count(devices.computation_count),
        "frontend_attributes": frontend_attributes_text(proto.frontend_attributes),
        "backend_config": json_or_quoted(proto.backend_config) if proto.backend_config else None,
        "origin_recovery_table": _recovery_table(proto.original_value_recovery_table, module_text),
        "debug_attributes": _debug_table(proto.debug_attributes),
    }
    return {key: text for key, text in texts.items() if text is not None} | unknown


def frame_table(index: Message) -> FrameTable | None:
    """Convert a `StackFrameIndexProto` to a table, or return `None` if it has no frames."""
    if not index.stack_frames:
        return None
    return FrameTable(
        [decoded(name) for name in index.file_names],
        [decoded(name) for name in index.function_names],
        [
            (at.file_name_id, at.function_name_id, at.line, at.end_line, at.column, at.end_column)
            for at in index.file_locations
        ],
        [(frame.file_location_id, frame.parent_frame_id) for frame in index.stack_frames],
    )


def _spaced(items: list[str]) -> str | None:
    return "{ " + ", ".join(items) + " }" if items else None


def _count(count: int) -> str | None:
    return str(count) if count > 1 else None


def _alias(entry: Message) -> str:
    kind = "must-alias" if entry.kind == _MUST_ALIAS else "may-alias"
    parameter = f"{entry.parameter_number}, {braced(entry.parameter_shape_index)}"
    return f"{braced(entry.output_shape_index)}: ({parameter}, {kind})"


def _donor(entry: Message) -> str:
    return f"({entry.parameter_number}, {braced(entry.parameter_shape_index)})"


def _layout(signature: Message, shapes: ShapeDecoder) -> str:
    parameters = join_numbered([str(shapes.shape(data)) for data in signature.parameters])
    return f"{{({parameters})->{shapes.shape(signature.result)}}}"


def _recovery_table(table: Message, module_text: Callable[[bytes], str]) -> str | None:
    lines = []
    for entry in table.entries:
        arrays = (entry.old_original_array, entry.new_original_array)
        line = "  " + " : ".join([original_array_text(array) for array in arrays])
        if entry.recovery_module:
            text = module_text(entry.recovery_module).replace("\\", "\\\\").replace('"', '\\"')
            line += f',\n  "\n{textwrap.indent(text, "    ")}\n  "'
        lines.append(line + "\n")
    return "{\n" + "".join(lines) + "}" if lines else None


def _debug_table(entries: Message) -> str | None:
    lines = [
        f"  {original_array_text(entry.original_array)}:"
        f"({','.join([_debug_attributes(each) for each in entry.debug_attributes])})"
        for entry in entries
        if entry.debug_attributes
    ]
    return "{\n" + ",\n".join(lines) + "\n}" if lines else None


def _debug_attributes(debug: Message) -> str:
    values = {
        "log_mode": debug.log_mode and enum_name(debug.log_mode, _LOG_MODES),
        "callback_id": debug.callback_id,
        "partitioned": debug.partitioned and "true",
        "op_id": debug.op_id,
    }
    return "{" + ",".join([f"{key}={value}" for key, value in values.items() if value]) + "}"
