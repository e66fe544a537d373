"""`shrink`: delta debugging over the instructions of a module.

>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[8] parameter(0)
...   y = f32[8] negate(x)
...   z = f32[8] sine(y)
...   ROOT w = f32[8] add(z, y)
... }''')
>>> small = hloscope.shrink(module, lambda candidate: candidate.find("z") is not None)
>>> for instruction in small.entry.instructions:
...     print(instruction.to_text())
%input.1 = f32[8]{0} parameter(0)
%z = f32[8]{0} sine(%input.1)

A *round* tries to drop each half of the parts, then each half of the halves that had to stay,
and so on. Finding k parts among n takes about 2k log(n/k) tries. Any set of parts gives a
candidate, so no part stays only because another one needs it. Rounds take turns through the
styles, and one that meets much resistance gives up early, until no other does better.
"""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from hloscope.collector import collector_paused
from hloscope.errors import HloError
from hloscope.formats.files.streams import encoded
from hloscope.formats.saving import dumps
from hloscope.ir.module import Module
from hloscope.ir.opcodes import opcodes
from hloscope.ir.verifier.regressions import KnownProblems
from hloscope.ir.walks import all_instructions
from hloscope.shrinking.candidate import build
from hloscope.shrinking.plan import Plan, Style
from hloscope.shrinking.survey import Part, Survey, names_in
from hloscope.wording import counted

_STYLES = (
    Style(),
    Style(is_bare=True),
    Style(is_bare=True, keeps_shapes=True),
    Style(bridges=False),
    Style(adds_inputs=False),
)
_LAST_RESORT = Style(is_bare=True, keeps_shapes=True, takes_tuples=True)
_FIRST_BREADTH = 8
_MOST_BREADTH = 128  # for all styles but the first, since a large result makes each of them slow

# An operation weighs more than the plumbing that it takes to go without it.
_PLUMBING = opcodes("constant get-tuple-element parameter tuple")
_OPERATION_WEIGHT = 4


def shrink(module: Module, predicate: Callable[[Module], object]) -> Module:
    """Return a small module on which `predicate` is still true. `module` is not changed.

    The predicate is called first with a copy of the module, and it is an error if it is false
    there. Then it is called with ever smaller candidates, each of them once, and may edit or
    keep them. On those an `HloError`, as from `instruction(name)`, counts as false, and any other
    exception is passed on. A candidate passes XLA's verifier, apart from any problem that the
    module had too. The instructions that stay keep their names and metadata.
    """
    if not isinstance(module, Module):
        raise HloError(f"expected a Module, not {type(module).__name__}; read one with load()")
    if not callable(predicate):
        raise HloError(f"the predicate must be a function of a module, not {predicate!r:.80}")
    search = Search(module.clone(), partial(_holds, predicate))
    if not predicate(module.clone()):
        raise HloError(
            f"the predicate is false on {module.name} itself, so there is nothing to keep. "
            "It must be true of a module that has the fault."
        )
    search.run()
    return search.best


def _holds(predicate: Callable[[Module], object], candidate: Module) -> bool:
    try:
        return bool(predicate(candidate.clone()))
    except HloError:  # the candidate lacks what the predicate asked the input for
        return False
    except Exception as error:
        size = counted(candidate.instruction_count, "instruction")
        error.add_note(
            f"The predicate raised this on a candidate of {size}, and not on the input. A "
            "candidate may lack any instruction and take other arguments, so use find(name), "
            "and return False where the fault cannot be looked for."
        )
        raise


class _Size(NamedTuple):
    weight: int
    characters: int


class Search:
    """One search, which can be left by an exception at any moment.

    `test` must not edit a candidate, and is taken to be true of `module`. `poll` is called before
    each candidate is built, since many are never tested.

    Attributes:
        best: The smallest module so far of which the test is true.
    """

    def __init__(
        self,
        module: Module,
        test: Callable[[Module], bool],
        poll: Callable[[], None] = lambda: None,
    ) -> None:
        self.best = module
        self._test = test
        self._poll = poll
        self._most_instructions = module.instruction_count
        self._known = KnownProblems(module)
        self._names = names_in(module)
        self._size = _Size(_weight(module), len(dumps(module)))
        self._tried: set[bytes] = set()

    def run(self) -> None:
        """Shrink `best` until no one part of it can be dropped."""
        self._take_turns(_STYLES)
        start = self.best
        self._take_turns([_LAST_RESORT])
        if self.best is not start:
            self._take_turns(_STYLES)

    def _take_turns(self, styles: Sequence[Style]) -> None:
        breadth = _FIRST_BREADTH
        exhausted: set[Style] = set()  # those that can do nothing with the present `best`
        while len(exhausted) < len(styles):
            weight = self._size.weight
            for style in styles:
                start = self.best
                if style in exhausted:
                    continue
                most = breadth if style is _STYLES[0] else min(breadth, _MOST_BREADTH)
                is_complete = self._round(style, most)
                if self.best is not start:
                    exhausted.clear()
                elif is_complete or most < breadth:
                    exhausted.add(style)
            if 2 * self._size.weight > weight:
                breadth *= 4

    def _round(self, style: Style, breadth: int) -> bool:
        """Drop all that can go and return true, or give up if over `breadth` runs are left."""
        survey = Survey(self.best)
        kept = dict.fromkeys(survey.parts)
        runs: deque[list[Part]] = deque([survey.parts])
        while runs and len(runs) <= breadth:
            self._poll()
            run = runs.popleft()
            dropped = set(run)
            rest = [part for part in kept if part not in dropped]
            with collector_paused():
                candidate = build(Plan(survey, rest, style), self._names)
            if self._accepts(candidate):
                kept = dict.fromkeys(rest)
            elif len(run) > 1:
                middle = len(run) // 2
                runs += [run[middle:], run[:middle]]
        return not runs

    def _accepts(self, candidate: Module) -> bool:
        """Test a candidate that is new, smaller and valid, and return whether it is now best."""
        weight = _weight(candidate)
        if weight > self._size.weight or candidate.instruction_count > self._most_instructions:
            return False
        text = dumps(candidate)
        size, digest = _Size(weight, len(text)), _digest(text)
        if digest in self._tried or size >= self._size:
            return False
        self._tried.add(digest)
        if self._known.new_in(candidate) or not self._test(candidate):
            return False
        self.best, self._size = candidate, size
        return True


def _weight(module: Module) -> int:
    instructions = all_instructions(module)
    return sum(1 if each.opcode in _PLUMBING else _OPERATION_WEIGHT for each in instructions)


def _digest(text: str) -> bytes:
    return hashlib.sha256(encoded(text)).digest()
