"""Checks `module=` and `stage=` against a source that holds only one module.

There is nothing to choose from in such a source, but a choice that it does not meet is
refused: the user would otherwise get an answer about a module that they did not ask for.
"""

from __future__ import annotations

from hloscope.errors import HloError
from hloscope.formats.dump_names import name_of_file
from hloscope.formats.files.choosing import Option, matching, pick, plain_stage, stage_option
from hloscope.ir.module import Module
from hloscope.wording import printable


def is_named_by_file(wanted: str | int | None, file: str | None) -> bool:
    """Return whether `wanted` is the id or the label that XLA put in the name of a dump's file."""
    name = name_of_file(file)
    if name is None:
        return False
    label = f"module_{name.module_id:04}"
    is_id = str(wanted).zfill(10) == f"{name.module_id:010}"
    return is_id or wanted in (label, f"{label}.{name.module_name}")


def confirm_module(module: Module, wanted: str | int | None, file: str | None) -> Module:
    """Return `module`, or raise `HloError` if `wanted` asks for another.

    It answers to its name, to a fragment of its name, and to its position, which is 1.
    """
    if wanted is not None and not is_named_by_file(wanted, file):
        pick(wanted, [Option(module.name, (module.name,), 1)], "module", file)
    return module


def confirm_stage(wanted: str | int | None, file: str | None, stage: str | None = None) -> None:
    """Raise `HloError` unless the module is known to be at the stage `wanted`.

    The name of a dump's file tells its stage. For any other source it is `stage`, if known.
    """
    if wanted is None or wanted in ("first", "last"):
        return
    name = name_of_file(file)
    step, pass_name = None, None
    if name is not None:
        stage, step, pass_name = name.stage, name.step, name.pass_name
    if stage is None or not matching(plain_stage(wanted), [stage_option(stage, step, pass_name)]):
        actual = f" it is at the stage {stage}, and" if stage else ""
        raise HloError(
            printable(
                f"cannot choose the stage '{wanted}' of {file or 'this input'}:{actual}"
                " only a dump folder has stages to choose from"
            )
        )
