"""`Dump`, which `list_dump` returns: the modules of a source, and the choice of one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hloscope.formats.dump.default import default_module
from hloscope.formats.dump.model import DumpedModule, Stage, stage_options
from hloscope.formats.files.choosing import Option, matching, pick, plain_stage
from hloscope.ir.origin import FINAL_STAGE


@dataclass(frozen=True)
class Dump:
    """The modules in a folder, an archive, a profile or a text, listed but not yet read.

    `modules` is sorted by folder and then by id. `path` is `None` if the source has no name.
    """

    path: str | None
    modules: tuple[DumpedModule, ...]

    def module(
        self, wanted: str | int | None = None, stage: str | int | None = None
    ) -> DumpedModule:
        """Return the module with this id, name or unique fragment.

        The default is the largest module, among those that have `stage` if one is given.
        If there are several profiles or runs, it is taken from the newest.
        """
        modules = [each for each in self.modules if _is_spelled(each, stage)] or self.modules
        if wanted is not None:
            return modules[pick(wanted, module_options(modules), "module", self.path)]
        having = [
            each
            for each in modules
            if stage is None or matching(plain_stage(stage), stage_options(each))
        ]
        return default_module(having or modules, self.modules, self.path)

    def choose(self, module: str | int | None = None, stage: str | int | None = None) -> Stage:
        """Return the stage that `load` would read for this `module` and `stage`."""
        return self.module(module, stage).stage(stage)


def module_options(modules: Sequence[DumpedModule]) -> list[Option]:
    """Return the words and numbers that each module answers to."""
    return [
        Option(each.label, (each.name, each.label.partition(".")[0]), each.id) for each in modules
    ]


def _is_spelled(module: DumpedModule, stage: str | int | None) -> bool:
    """Return whether `stage` is as one of the module's files has it: "cpu_after_optimizations"."""
    has_target = str(stage).endswith(f"_{FINAL_STAGE}")
    return has_target and any(f"{stage}." in (each.file.name or "") for each in module.stages)
