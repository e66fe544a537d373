"""A module of a dump, and its stages, each of which loads by itself."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from hloscope.errors import ParseError
from hloscope.formats.contents import add_file_origin, read_file, to_module
from hloscope.formats.dump.runs import OtherStage, choose_format, compare_stages, read_if_same
from hloscope.formats.files.choosing import Option, pick, plain_stage, stage_option
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.text.line_counter import renumber_lines
from hloscope.ir import unchecked
from hloscope.ir.module import Module
from hloscope.ir.origin import FINAL_STAGE, Companion

_WRITTEN_WITH = {
    "proto": (Companion.ASSIGNMENT_PROTO, Companion.MODULE_PROTO),
    "text": (Companion.ASSIGNMENT_TEXT, Companion.VALUES_TEXT, Companion.LIVE_RANGE_TEXT),
}


@dataclass(frozen=True)
class Stage:
    """One module at one point of its compilation, not yet read. It can be sent to another process.

    Attributes:
        name: The stage as XLA names it, such as "after_optimizations".
        files: Its file in each format that exists: "proto", "text" or "stablehlo". The first is
            the one that `load` prefers.
        size: The bytes of its file, or of the text if there are several.
        platform: "cpu", "gpu" or "tpu", if the dump tells.
        step: Its number, if it was dumped between two passes.
        pipeline: The pipeline that those passes belong to.
        pass_name: The pass that ran last, or "pipeline-start".
    """

    name: str
    files: Mapping[str, StoredFile]
    size: int
    companions: Mapping[Companion, Callable[[], bytes]] = field(repr=False)
    platform: str | None = None
    step: int | None = None
    pipeline: str | None = None
    pass_name: str | None = None
    # The `.debug_options` file and another stage show whether a file is left from an earlier run.
    options: StoredFile | None = field(default=None, repr=False)
    other_stage: OtherStage | None = field(default=None, repr=False)
    # Of a module that was cut out of a longer text: where each of its lines was.
    line_numbers: Sequence[int] = field(default=(), repr=False)
    is_from_profile: bool = field(default=False, repr=False)

    @property
    def file(self) -> StoredFile:
        """The file that `load` reads, unless it is damaged or stale."""
        return next(iter(self.files.values()))

    def load(self, *, strict: bool = False, partial: bool = False) -> Module:
        """Read the module at this stage. `strict` and `partial` are as for `hloscope.load`."""
        kind, rejected, doubt = choose_format(self.files, self.options)
        file = self.files[kind]
        if self.other_stage is not None:
            doubt = compare_stages(file, kind, self.other_stage) or doubt
        unused = _WRITTEN_WITH[rejected] if rejected else ()
        companions = {key: read for key, read in self.companions.items() if key not in unused}
        if late := companions.get(Companion.CODEGEN_MODULE):
            companions[Companion.CODEGEN_MODULE] = functools.partial(read_if_same, late, file)
        module = self._read(file, strict, partial)
        origin = add_file_origin(module, file.name, self.name, self.platform, companions).origin
        origin = replace(origin, doubt=doubt, is_from_profile=self.is_from_profile)
        unchecked.set_origin(module, origin)
        return module

    def _read(self, file: StoredFile, strict: bool, partial: bool) -> Module:
        try:
            module = to_module(
                read_file(file, strict=strict), file.name, strict=strict, partial=partial
            )
        except ParseError as error:
            if not (self.line_numbers and error.line):
                raise
            line = self.line_numbers[min(error.line, len(self.line_numbers)) - 1]
            place = (error.file, line, error.column, error.excerpt, error.length)
            raise ParseError(error.cause, *place) from None
        if self.line_numbers:
            renumber_lines(module, self.line_numbers)
        return module


@dataclass(frozen=True)
class DumpedModule:
    """A module of a dump, with its `stages` in the order of compilation.

    `label` is unique in the dump, while several modules may share a `name`. `id` is the number
    that XLA gave it, or its position in a text of several modules, or else `None`.
    """

    id: int | None
    name: str
    label: str
    stages: tuple[Stage, ...]
    # When its profile was taken, in a form that sorts.
    run: str = field(default="", repr=False)

    @property
    def size(self) -> int:
        """The bytes of the last stage's file."""
        return self.stages[-1].size

    @property
    def passes(self) -> tuple[Stage, ...]:
        """The stages that were dumped pass by pass."""
        return tuple(stage for stage in self.stages if stage.step is not None)

    def stage(self, wanted: str | int | None = None) -> Stage:
        """Return the stage with this name, step, pass name or unique fragment.

        The default is `after_optimizations`, which has the buffer assignment, or else the last.
        "first" and "last" choose those stages.
        """
        if wanted is None:
            return next((s for s in self.stages if s.name == FINAL_STAGE), self.stages[-1])
        if wanted in ("first", "last"):
            return self.stages[0 if wanted == "first" else -1]
        return self.stages[pick(plain_stage(wanted), stage_options(self), "stage", self.label)]


def stage_options(module: DumpedModule) -> list[Option]:
    """Return the words and numbers that each stage answers to."""
    return [stage_option(each.name, each.step, each.pass_name) for each in module.stages]
