"""An instruction's `metadata={...}`: XLA's `OpMetadata`, decoded from its text on demand."""

from __future__ import annotations

from typing import NamedTuple


class Metadata(NamedTuple):
    """What the framework recorded about an instruction: XLA's `OpMetadata`.

    Absent fields are empty or 0. For the line of your program, use `Instruction.source`.

    Attributes:
        op_type: The framework's kind of operation, such as `aten__add`.
        op_name: The operation and the scopes around it, such as `jit(step)/layer_0/dot_general`.
        source_file: The file that made it, where the module has no table of stack frames.
        source_line: The first line of that code.
        source_end_line: Its last line.
        source_column: The column at which it starts.
        source_end_column: The column at which it ends.
        profile_type: The kinds of profile that guided its compilation, as XLA numbers them.
        deduplicated_name: The name shared by instructions whose code XLA generates only once.
        scheduling_name: The name that it had when XLA scheduled it.
        stack_frame_id: Its innermost frame in the module's table of stack frames.
        metadata_payload: Free text that the framework attached.
    """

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
