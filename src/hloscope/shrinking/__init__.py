"""Shrinking a module while a fault stays in it.

`search` chooses which parts to keep. `survey` lists them, `plan` works out what follows from a
choice, and `candidate` builds that module with the help of the other files.
"""

from hloscope.shrinking.search import shrink

__all__ = ["shrink"]
