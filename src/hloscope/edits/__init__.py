"""Edits that reach across computations, and so cannot be made one instruction at a time.

Each checks first and then changes, costs what it touches, and keeps the instructions that the
caller holds, the schedule, the shardings and the entry's donations.
"""

from hloscope.edits.loops import add_loop_state, remove_loop_state
from hloscope.edits.movable import movable_instructions
from hloscope.edits.outlining import outline
from hloscope.edits.outputs import add_output, remove_output
from hloscope.edits.parameters import add_parameter, remove_parameter
from hloscope.edits.unused import remove_unused

__all__ = [
    "add_loop_state",
    "add_output",
    "add_parameter",
    "movable_instructions",
    "outline",
    "remove_loop_state",
    "remove_output",
    "remove_parameter",
    "remove_unused",
]
