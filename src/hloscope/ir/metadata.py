"""An instruction's `metadata={...}`: XLA's `OpMetadata`, decoded from its text on demand."""

from __future__ import annotations

from typing import NamedTuple


class Metadata(NamedTuple):
    """What the front end recorded about an instruction. Absent fields are empty or 0."""

    op_type: str = ""
    op_name: str = ""
    source_file: str = ""
    source_line: int = 0
    source_end_line: int = 0
    source_column: int = 0
    source_end_column: int = 0
    profile_type: tuple[int, ...] = ()
    deduplicated_name: str = ""
    scheduling_name: str = ""
    stack_frame_id: int = 0
    metadata_payload: str = ""
