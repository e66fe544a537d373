"""Writes a serialized `OpMetadata` as text, as XLA's `OpMetadataToString` does."""

from __future__ import annotations

from typing import Final

from hloscope.formats.proto.fields import braced, decode, payload_bytes, quoted
from hloscope.formats.proto.schema import message_class
from hloscope.formats.proto.wire import DELIMITED, VARINT, fields_of

_ORDER: Final = """op_type op_name source_file source_line source_end_line source_column
    source_end_column profile_type deduplicated_name scheduling_name stack_frame_id
    metadata_payload""".split()  # noqa: SIM905
_SCHEMA: Final = message_class("OpMetadata").DESCRIPTOR.fields_by_name
_PLACES: Final[dict[int, int]] = {  # by tag
    field.number << 3 | (VARINT if field.type == field.TYPE_INT64 else DELIMITED): place
    for place, field in enumerate([_SCHEMA[name] for name in _ORDER])
}
_PROFILE_TYPE: Final = 5 << 3 | DELIMITED
_PAYLOAD: Final = 20 << 3 | DELIMITED


def metadata_text(data: bytes, payloads: list[bytes]) -> str:
    """Return the fields in braces, or an empty string if HLO text can hold none of them."""
    values = [""] * len(_ORDER)
    has_rare_fields = False
    fields = fields_of("OpMetadata", data)
    while tag := fields.next():
        place = _PLACES.get(tag)
        if tag | DELIMITED == _PROFILE_TYPE or tag == _PAYLOAD:
            has_rare_fields = True
        elif place is not None and tag & 7 == VARINT:
            values[place] = str(fields.value) if fields.value else ""
        elif place is not None:
            values[place] = "" if fields.is_empty() else quoted(fields.contents())
    if has_rare_fields:
        _add_rare_fields(data, payloads, values)
    inside = " ".join([f"{_ORDER[place]}={value}" for place, value in enumerate(values) if value])
    return f"{{{inside}}}" if inside else ""


def _add_rare_fields(data: bytes, payloads: list[bytes], values: list[str]) -> None:
    proto = decode("OpMetadata", data)
    if proto.profile_type:
        values[_ORDER.index("profile_type")] = braced(proto.profile_type)
    if proto.HasField("metadata_payload"):
        payload = payload_bytes(proto.metadata_payload, payloads)
        values[_ORDER.index("metadata_payload")] = quoted(payload)
