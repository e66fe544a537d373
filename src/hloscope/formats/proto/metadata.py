"""Writes a serialized `OpMetadata` as text, as XLA's `OpMetadataToString` does."""

from __future__ import annotations

from typing import Final

from hloscope.formats.proto.fields import braced, decode, payload_bytes, quoted
from hloscope.formats.proto.schema import Message

_ORDER: Final = """op_type op_name source_file source_line source_end_line source_column
    source_end_column profile_type deduplicated_name scheduling_name stack_frame_id
    metadata_payload""".split()  # noqa: SIM905
_PLACES: Final = {name: place for place, name in enumerate(_ORDER)}


def metadata_text(data: bytes, payloads: list[bytes]) -> str:
    """Return the fields in braces, or an empty string if HLO text can hold none of them."""
    parts = [""] * len(_ORDER)
    for field, value in decode("OpMetadata", data).ListFields():
        name: str = field.name
        parts[_PLACES[name]] = f"{name}={_value_text(name, value, payloads)}"
    inside = " ".join([part for part in parts if part])
    return "{" + inside + "}" if inside else ""


def _value_text(name: str, value: Message, payloads: list[bytes]) -> str:
    if isinstance(value, bytes):
        return quoted(value)
    if isinstance(value, int):
        return str(value)
    return braced(value) if name == "profile_type" else quoted(payload_bytes(value, payloads))
