"""How this copy of hloscope was built."""

from __future__ import annotations

from hloscope.ir.syntax import scanner


def is_compiled() -> bool:
    """Whether mypyc compiled the hot layers. Without a C compiler they run as plain Python."""
    return not (scanner.__file__ or "").endswith(".py")
