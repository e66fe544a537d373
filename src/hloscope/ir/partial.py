"""The marks of a *partial* module: one that was read from an excerpt, or from a text that was cut.

>>> from hloscope.ir.partial import is_stand_in
>>> module = hloscope.loads('''
... %wide = f32[8] convert(bf16[8] %x)
... %sum = f32[] reduce(%wide, f32[] %zero), dimensions={0}, to_apply=%add''')
>>> module.is_partial, [each.name for each in module.entry.instructions if is_stand_in(each)]
(True, ['x', 'zero'])

*Stand-ins* take the place of what is missing, so the module is valid and every analysis runs. The
marks are frontend attributes, because those survive text, protos and pickles, and XLA accepts them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from hloscope.errors import HloError
from hloscope.ir.walks import all_instructions

if TYPE_CHECKING:
    from hloscope.ir.computation import Computation
    from hloscope.ir.instruction import Instruction
    from hloscope.ir.module import Module

PARTIAL_MARK: Final = "hloscope_partial"
"""In the header. Its value says what is missing."""

NO_ENTRY_MARK: Final = "hloscope_entry_unknown"
"""In the header: the module's entry is not known to be the program's."""

STAND_IN_MARK: Final = "hloscope_stand_in"
"""On an instruction that the text did not have."""

_KEY: Final = "frontend_attributes"


def partial_note(module: Module) -> str | None:
    """Return what a partial module lacks, in words, or `None` if the module is whole."""
    if PARTIAL_MARK not in (module.attributes.text(_KEY) or ""):
        return None
    try:
        note: str | None = module.attributes[_KEY].get(PARTIAL_MARK)
    except HloError:
        return "its header marks it so"
    return note


def knows_entry(module: Module) -> bool:
    """Whether the entry is the program's own, so that it runs once and takes its arguments."""
    return NO_ENTRY_MARK not in (module.attributes.text(_KEY) or "")


def knows_result(module: Module) -> bool:
    """Whether the shape of the entry's root is that of the program's result."""
    root = module.entry.root
    is_lost = is_stand_in(root) and root.shape.is_tuple and not root.shape.elements
    return knows_entry(module) and not is_lost


def knows_donations(module: Module) -> bool:
    """Whether all donations are known. The header lists them, and a partial module may lack it."""
    return "entry_computation_layout" in module.attributes or partial_note(module) is None


def program_arguments(module: Module) -> tuple[Instruction, ...]:
    """Return the entry's parameters, unless they may be any computation's, or stand-ins."""
    return tuple(module.entry.parameters) if knows_entry(module) else ()


def is_stand_in(instruction: Instruction) -> bool:
    """Whether an instruction takes the place of a missing value, of missing lines or of a call."""
    return STAND_IN_MARK in (instruction.attributes.text(_KEY) or "")


def open_computations(module: Module) -> list[Computation]:
    """Return the computations that lack instructions, any of which may read any of their values.

    It takes one pass over a partial module, and none over a whole one.
    """
    if partial_note(module) is None:
        return []
    found = [] if knows_entry(module) else [module.entry]
    found += [each.parent for each in all_instructions(module) if is_stand_in(each)]
    return list(dict.fromkeys(found))
