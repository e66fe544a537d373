"""Records in a module's header that its schedule is hloscope's own.

XLA schedules a module last, so `is_scheduled=true` is how a compiled module is recognized once
it has been printed. The mark withdraws that evidence. It is a frontend attribute because those
survive text, protos and pickles, and XLA accepts any of them. The other attributes keep their text.
"""

from __future__ import annotations

import re

from hloscope.ir import unchecked
from hloscope.ir.module import Module
from hloscope.ir.origin import SCHEDULE_MARK

_KEY = "frontend_attributes"
_ENTRY = f'{SCHEDULE_MARK}="true"'
_ENTRY_WITH_COMMA = re.compile(rf",\s*{_ENTRY}|{_ENTRY}\s*,?")


def add_schedule_mark(module: Module) -> None:
    """Mark the module, unless it is marked already."""
    others = (module.attributes.text(_KEY) or "{}").strip()[1:-1].strip()
    if SCHEDULE_MARK not in others:
        entries = f"{others},{_ENTRY}" if others else _ENTRY
        unchecked.set_header_attribute(module, _KEY, f"{{{entries}}}")


def remove_schedule_mark(module: Module) -> None:
    """Take the mark off, if the module has it."""
    text, count = _ENTRY_WITH_COMMA.subn("", module.attributes.text(_KEY) or "")
    if count:
        unchecked.set_header_attribute(module, _KEY, None if text == "{}" else text)
