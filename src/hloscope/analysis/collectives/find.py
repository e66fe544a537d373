"""Finds the collectives of a module, each once, however it is wrapped.

>>> from hloscope.analysis.collectives.find import collectives_in
>>> module = hloscope.loads('''
... ENTRY main {
...   x = f32[4] parameter(0)
...   start = (f32[4], f32[8]) all-gather-start(x), dimensions={0}, replica_groups={{0,1}}
...   ROOT done = f32[8] all-gather-done(start)
... }''')
>>> (gather,) = collectives_in(hloscope.Analyses(module))
>>> gather.kind, gather.done.name, [shape.without_layout for shape in gather.received]
('all-gather', 'done', ['f32[8]'])

A `send` or a `recv` between devices counts as a collective, and a transfer to or from the host
does not. Every report takes its collectives from here. The cost is one pass over the module.
"""

# ruff: noqa: SLF001

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Final, final

from hloscope.analysis.async_chains import links_from, moves_slices
from hloscope.analysis.cache import Analyses
from hloscope.analysis.collectives import custom_calls, fused
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.module import Module
from hloscope.ir.opcodes import (
    ASYNC_START,
    CUSTOM_CALL,
    FUSION,
    OPCODES,
    RECV,
    SEND,
    Flow,
    InPlace,
    Phase,
)
from hloscope.ir.shape import Shape
from hloscope.ir.walks import enclosing_fusion, offloaded_callee, only_site, users_of

KINDS: Final = frozenset(
    [SEND.name, RECV.name, *[row.collective for row in OPCODES.values() if row.collective]]
)
"""The kinds of collective that hloscope knows. A module from a newer XLA may have others."""


@final
class CollectiveOp:
    """One collective: the `instruction` that communicates, and its `kind`, such as `all-gather`.

    If it is asynchronous, `start` is the instruction itself, or the `async-start` or the fusion
    that begins it. `done` waits for that, unless a later trip of a loop does.
    """

    def __init__(self, instruction: Instruction, kind: str, start: Instruction | None) -> None:
        self._shards: Final = fused.scattered_shards(instruction)
        self.instruction: Final = instruction
        self.kind: Final[str] = "reduce-scatter" if self._shards else kind
        self.start: Final = start
        self.done: Instruction | None = None if start is None else _done_of(start)

    @property
    def launch(self) -> Instruction | None:
        """The instruction after which data can move: the start, or an update that adds operands."""
        start = self.start
        if start is None or start._opcode is not ASYNC_START:
            return start
        binding = [link for link in links_from(start) if len(link._operands) > 1]
        return binding[-1] if binding else start

    @property
    def result(self) -> Instruction:
        """The instruction whose users read what arrives."""
        return self.done or enclosing_fusion(self.instruction) or self.instruction

    @property
    def sent(self) -> tuple[Instruction, ...]:
        """The operands that hold data, without the buffers to write into and the offsets."""
        instruction = self.instruction
        operands = instruction.operands
        if instruction.opcode.in_place is InPlace.SECOND or moves_slices(instruction):
            return operands[:1]
        return operands[:-1] if instruction.attributes.get("has_dynamic_root") else operands

    @property
    def received(self) -> tuple[Shape, ...]:
        """The shapes of the arrays that arrive on one device."""
        opcode, shape = self.instruction.opcode, self.instruction.shape
        if self._shards or opcode is SEND:
            return self._shards
        if opcode is RECV:
            return tuple(shape.elements[:1])
        # A start holds (operands, result, ...), except that of a reduction, which is its result.
        if opcode.phase is Phase.START and not opcode.callee_attributes and len(shape.elements) > 1:
            shape = shape.elements[1]
        return tuple(shape.elements) if shape.is_tuple else (shape,)


def collectives_in(analyses: Analyses) -> list[CollectiveOp]:
    """Return the module's collectives in the order in which they first start.

    One in a computation that several `async-start`s share is listed once for each of them.
    """
    return analyses.get(_find_collectives)


def _find_collectives(analyses: Analyses) -> list[CollectiveOp]:
    found: list[CollectiveOp] = []
    known_starts: dict[Computation, tuple[Instruction, ...]] = {}
    chains: dict[Hashable, deque[CollectiveOp]] = {}
    futures: dict[Instruction, CollectiveOp] = {}
    for instruction in _in_execution_order(analyses.module):
        kind = _kind(instruction)
        if kind is None:
            if futures and instruction.custom_call_target in custom_calls.DONE_TARGETS:
                awaited = futures.get(custom_calls.awaited_by(instruction))
                if awaited is not None:
                    awaited.done = instruction
        elif instruction._opcode is CUSTOM_CALL:
            futures[instruction] = CollectiveOp(instruction, kind, instruction)
            found.append(futures[instruction])
        elif (link := fused.chain_link(instruction)) is not None:
            found.extend(_follow_chain(instruction, kind, link, chains))
        elif instruction.opcode.phase is Phase.START:
            found.append(CollectiveOp(instruction, kind, instruction))
        elif starts := _starts_around(instruction.parent, known_starts):
            found.extend([CollectiveOp(instruction, kind, start) for start in starts])
        else:
            found.append(CollectiveOp(instruction, kind, None))
    return found


def _follow_chain(
    copy: Instruction, kind: str, link: fused.ChainLink, chains: dict[Hashable, deque[CollectiveOp]]
) -> list[CollectiveOp]:
    """Take in a link of a chain of fusions, and return the collective that it begins, if any.

    `chains` holds those that are not done yet. Where the start is missing, the first link counts.
    """
    begun: list[CollectiveOp] = []
    if link.phase is Phase.START or link.key not in chains:
        begun.append(CollectiveOp(copy, kind, link.fusion if link.phase is Phase.START else None))
    waiting = chains.setdefault(link.key, deque())
    waiting.extend(begun)
    if link.phase is Phase.DONE and waiting:
        oldest = waiting.popleft()
        start = oldest.start
        if start is not None and start._parent is link.fusion._parent:
            oldest.done = link.fusion
    return begun


def _done_of(start: Instruction) -> Instruction | None:
    """Return the done opcode that waits for a start opcode, if it is in the same computation."""
    phase = start._opcode.phase
    for link in links_from(start) if phase is Phase.START else []:
        for each in (link, *users_of(link)):
            if each.opcode.phase is Phase.DONE:
                return each
    return None


def _in_execution_order(module: Module) -> Iterator[Instruction]:
    """Yield the collectives and the calls, with callees at their first call and dead code last.

    The order of the computations would not do: a text and its proto differ in it.
    """
    pending: list[Computation | Instruction] = [*reversed(module.computations), module.entry]
    entered: set[Computation] = set()
    while pending:
        item = pending.pop()
        if isinstance(item, Instruction):
            yield item
            pending.extend(reversed(item.called_computations))
        elif item not in entered:
            entered.add(item)
            instruction = item._last  # `instructions` would keep a snapshot of each computation
            while instruction is not None:
                is_call = bool(instruction._callees) or instruction._opcode is CUSTOM_CALL
                if is_call or _kind(instruction) is not None:
                    pending.append(instruction)
                instruction = instruction._previous


def _kind(instruction: Instruction) -> str | None:
    """Return the kind of collective that an instruction is or starts, if any."""
    opcode = instruction.opcode
    if opcode.collective:
        return None if opcode.phase is Phase.DONE else opcode.collective
    if opcode is SEND or opcode is RECV:
        return None if instruction.attributes.get("is_host_transfer") else opcode.name
    if opcode is CUSTOM_CALL:
        return custom_calls.STARTED_KINDS.get(instruction.custom_call_target or "")
    if opcode is FUSION:
        return "reduce-scatter" if fused.is_scatter_by_name(instruction) else None
    if not opcode.is_known and "replica_groups" in instruction.attributes:  # from a newer XLA
        return opcode.name.removesuffix("-start")
    return None


def _starts_around(
    computation: Computation, known: dict[Computation, tuple[Instruction, ...]]
) -> tuple[Instruction, ...]:
    """Return the `async-start`s that run a computation, directly or through calls and fusions."""
    climbed: list[Computation] = []
    while computation not in known:
        climbed.append(computation)
        site = only_site(computation)
        if site is not None and _runs_in_line(site):
            computation = site.parent
        else:
            sites = computation.call_sites
            known[computation] = sites if all(s.opcode is ASYNC_START for s in sites) else ()
    for each in climbed:
        known[each] = known[computation]
    return known[computation]


def _runs_in_line(site: Instruction) -> bool:
    """Return whether a call is part of whatever starts its caller, rather than a start itself."""
    if site._opcode is ASYNC_START:  # work that was handed to a SparseCore is started there again
        outer = only_site(site.parent)
        return outer is not None and offloaded_callee(outer) is not None
    flow = site._opcode.flow
    return flow is Flow.CALL or flow is Flow.FUSION or offloaded_callee(site) is not None
