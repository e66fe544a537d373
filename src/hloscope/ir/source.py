"""Which line of the user's program made an instruction: XLA's `StackFrameIndexProto`."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final, NamedTuple, final

from hloscope import frameworks
from hloscope.ir.syntax.metadata_reader import frame_id_in, parse_metadata
from hloscope.ir.syntax.scanner import STRING_PATTERN, quote

# Each frame gets a stack of its own, so without a limit one long chain would take quadratic space.
MOST_FRAMES: Final = 250

_STRING_OR_FRAME_ID: Final = re.compile(rf"({STRING_PATTERN})|stack_frame_id=\d+")


class Frame(NamedTuple):
    """One call on a Python stack. `function` is empty and `column` 0 where they are unknown."""

    file: str
    line: int
    function: str = ""
    column: int = 0


class Source(NamedTuple):
    """The line of your program that made an instruction.

    It is the innermost frame of the stack that is in your own files, or failing that in an
    installed package other than the framework.

    Attributes:
        function: The name of the function around the line, or the empty text if it is unknown.
        column: The column on the line, or 0 if it is unknown.
        stack: All the frames, innermost first.
        is_user: False if every frame is in the framework, so that this line is the framework's.
    """

    file: str
    line: int
    function: str
    column: int
    stack: tuple[Frame, ...]
    is_user: bool


@final
class FrameTable:
    """A module's stack frames. Ids count from 1, and 0 means none.

    A location is (file id, function id, line, end line, column, end column). A
    frame is (location id, parent frame id), with the parent as protos hold it.
    The packages in `own` count as the user's code.
    """

    def __init__(
        self,
        files: list[str],
        functions: list[str],
        locations: list[tuple[int, int, int, int, int, int]],
        frames: list[tuple[int, int]],
        own: tuple[str, ...] = (),
    ) -> None:
        self.files: Final = files
        self.functions: Final = functions
        self.locations: Final = locations
        self.frames: Final = frames
        self.own: Final = own
        self._sources: dict[int, Source | None] = {}

    def __reduce__(self) -> tuple[object, ...]:
        tables = self.files, self.functions, self.locations, self.frames
        return FrameTable, ((*tables, self.own) if self.own else tables)

    def call_ends(self) -> dict[str, set[tuple[int, int]]]:
        """Return the line and column at which each call ends, by file, where that is recorded."""
        ends: dict[str, set[tuple[int, int]]] = {}
        for file_id, _, _, end_line, _, end_column in self.locations:
            if end_line > 0 and end_column > 0:
                ends.setdefault(_entry(self.files, file_id), set()).add((end_line, end_column))
        return ends

    def source(self, frame_id: int) -> Source | None:
        """Return the source of the stack whose innermost frame has this id, or `None`.

        An id that is out of range, or that repeats, ends the stack.
        """
        if frame_id not in self._sources:
            self._sources[frame_id] = _nearest_to_user(self._stack(frame_id), self.own)
        return self._sources[frame_id]

    def _stack(self, frame_id: int) -> list[Frame]:
        stack: list[Frame] = []
        seen: set[int] = set()
        while 0 < frame_id <= len(self.frames) and frame_id not in seen and len(seen) < MOST_FRAMES:
            seen.add(frame_id)
            location_id, frame_id = self.frames[frame_id - 1]
            if 0 < location_id <= len(self.locations):
                file_id, function_id, line, _, column, _ = self.locations[location_id - 1]
                file = _entry(self.files, file_id)
                stack.append(Frame(file, line, _entry(self.functions, function_id), column))
        return stack


def source_of(text: str, frames: FrameTable | None) -> Source | None:
    """Return the source in metadata text: from the table or, failing that, the older fields."""
    source = frames.source(frame_id_in(text)) if frames is not None else None
    if source is not None or "source_" not in text:
        return source
    metadata = parse_metadata(text)
    own = frames.own if frames is not None else ()
    return inline_source(metadata.source_file, metadata.source_line, metadata.source_column, own)


@lru_cache(maxsize=4096)
def inline_source(
    source_file: str, line: int, column: int = 0, own: tuple[str, ...] = ()
) -> Source | None:
    """Return the source that the older fields state, which have no stack but the one frame."""
    if not source_file:
        return None
    function, file = frameworks.function_and_file(source_file)
    return _nearest_to_user([Frame(file, line, function, column)], own)


def with_inline_source(text: str, frames: FrameTable) -> str:
    """Replace the `stack_frame_id` in metadata text by the file and line that it stands for.

    An instruction needs this when it moves to a module with another table of frames.
    """
    metadata = parse_metadata(text)
    source = frames.source(metadata.stack_frame_id)
    inline = ""
    if source is not None and not metadata.source_file:
        inline = f"source_file={quote(source.file)} source_line={source.line}"
    return _STRING_OR_FRAME_ID.sub(lambda match: match[1] or inline, text)


def _entry(names: list[str], number: int) -> str:
    return names[number - 1] if 0 < number <= len(names) else ""


def _nearest_to_user(stack: list[Frame], own: tuple[str, ...]) -> Source | None:
    stack = [frame for frame in stack if frame.file != frameworks.NO_SOURCE_FILE]
    if not stack:
        return None
    distances = [frameworks.whose_code(frame.file, own) for frame in stack]
    nearest = min(distances)
    file, line, function, column = stack[distances.index(nearest)]
    return Source(file, line, function, column, tuple(stack), nearest != frameworks.Code.FRAMEWORK)
