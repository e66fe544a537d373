"""Cuts a Python stack down to the calls that mean something to the user.

>>> from hloscope.analysis.stacks import stack_of
>>> module = hloscope.loads('''
... HloModule m
... FileNames 1 "train.py" 2 "flax/nnx/transforms/autodiff.py" 3 "flax/nnx/nn/linear.py"
... FunctionNames 1 "step" 2 "GradFn.__call__" 3 "step.<locals>.<lambda>" 4 "Linear.__call__"
... FileLocations
...   1 {file_name_id=1 function_name_id=1 line=9}
...   2 {file_name_id=2 function_name_id=2 line=88}
...   3 {file_name_id=1 function_name_id=3 line=8}
...   4 {file_name_id=3 function_name_id=4 line=422}
... StackFrames
...   1 {file_location_id=1 parent_frame_id=1}
...   2 {file_location_id=2 parent_frame_id=2}
...   3 {file_location_id=3 parent_frame_id=3}
...   4 {file_location_id=4 parent_frame_id=4}
... ENTRY main {
...   x = f32[8] parameter(0)
...   ROOT y = f32[8] negate(x), metadata={stack_frame_id=4}
... }''')
>>> [(call.function, call.line) for call in stack_of(module.entry.root.source)]
[('step', 9), ('step', 8), ('Linear.__call__', 0)]
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeAlias

from hloscope import frameworks
from hloscope.ir.source import MOST_FRAMES, Frame, Source

Stack: TypeAlias = tuple[Frame, ...]
"""Calls, outermost first. A library's has the line 0, so that each of its functions is one call."""


@lru_cache(maxsize=4096)
def stack_of(source: Source | None) -> Stack:
    """Return the user's calls and the libraries' functions, without the frameworks' plumbing."""
    return () if source is None else _without_repeats(_calls(source))[::-1]


def stack_within(caller: Stack, stack: Stack) -> Stack:
    """Return the whole stack of an instruction, given that of the call that reaches it.

    In a jitted function that another calls, stacks start afresh until XLA inlines it.
    """
    if not caller or not stack or caller[0] == stack[0]:
        return stack or caller
    return _without_repeats(caller + stack)[-MOST_FRAMES:]


def innermost_function(stack: Stack) -> str:
    """Return the name of the last function on a stack, which is empty if the stack is."""
    return stack[-1].function if stack else ""


def _calls(source: Source) -> Iterator[Frame]:
    """Yield the calls that matter, innermost first. Those below the user's line are a library's."""
    is_below = True
    owns_layers = source.is_user and frameworks.whose_code(source.file) is frameworks.Code.FRAMEWORK
    for file, line, function, _ in source.stack:
        is_users = source.is_user and (file, line) == source[:2]
        is_below = is_below and not is_users
        if is_users or frameworks.whose_code(file) is not frameworks.Code.FRAMEWORK:
            yield Frame(file, 0 if is_below else line, frameworks.named_function(function) or file)
        elif layer := frameworks.layer_name(file, function):
            yield Frame(file, line if owns_layers and not is_below else 0, layer)


def _without_repeats(calls: Iterable[Frame]) -> Stack:
    """Keep one of each run of calls that directly repeats, as JAX's do around a loop."""
    kept: list[Frame] = []
    last_at: dict[Frame, int] = {}
    for call in calls:
        period = len(kept) - last_at.get(call, len(kept))
        last_at[call] = len(kept)
        kept.append(call)
        if period and kept[-period:] == kept[-2 * period : -period]:
            del kept[-period:]
            last_at.update((kept[at], at) for at in range(len(kept) - period, len(kept)))
    return tuple(kept)
