"""Why a copy is there: the decisions of XLA's `CopyInsertion`, read back from its result.

XLA copies wherever two values might be forced into one buffer, and then removes
each copy whose two sides it can show never to be live together. So the cause of a
copy that stayed is whatever keeps its source and its result apart. Each rule here
names the instructions that prove its cause. What no rule proves is unknown.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

from hloscope import frameworks
from hloscope.analysis.arguments import argument_text, is_argument
from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.accesses import (
    MOST_LEVELS,
    MOST_READERS,
    Claims,
    Traffic,
    Write,
    does_read,
)
from hloscope.analysis.copies.find import BufferCopy, copies_in
from hloscope.analysis.copies.kinds import Cause
from hloscope.analysis.position import Position
from hloscope.analysis.target import target_of
from hloscope.analysis.values.aliasing import Buffer, donations
from hloscope.analysis.values.buffer_sharing import BufferSharing
from hloscope.analysis.values.dataflow import Value
from hloscope.analysis.values.gpu_sharing import backend_hint
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONSTANT, Flow
from hloscope.ir.shape import HOST_MEMORY_SPACE, Index, Shape, index_text
from hloscope.ir.walks import first_site, users_of


class Verdict(NamedTuple):
    """In `reason`, `{reader}` and `{writer}` stand for those, and `{0}` and on for `details`."""

    cause: Cause
    reason: str
    reader: Instruction | None = None
    writer: Instruction | None = None
    details: tuple[str, ...] = ()


_UNKNOWN = Verdict(Cause.UNKNOWN, "The cause is not known.")
_CONSTRAINT = Verdict(
    Cause.SHARDING_CONSTRAINT,
    "It stands for a sharding constraint. XLA removes it while compiling, unless it needs a copy.",
)


class _Case(NamedTuple):
    """A plain copy that `at` makes from the buffer `source` into the buffer `target`."""

    at: Instruction
    original: Value
    source: Buffer
    target: Buffer
    claims: Claims


class Causes:
    """Explains the copies of one module. Only a plain copy makes it analyse the buffers."""

    def __init__(self, analyses: Analyses) -> None:
        self._analyses = analyses
        self._module = analyses.module
        self._target = target_of(analyses)

    @cached_property
    def _traffic(self) -> Traffic:
        return Traffic(self._analyses.aliasing(), copies_in(self._analyses))

    @cached_property
    def _donated(self) -> dict[Position, Index]:
        return {argument: output.index for output, argument in donations(self._module)}

    @cached_property
    def _sharing(self) -> BufferSharing:
        return BufferSharing(self._traffic.aliasing, backend_hint(self._target.platform))

    def explain(self, move: BufferCopy) -> tuple[Verdict, Position]:
        """The cause of a copy, and the position that it copies, behind any other copies."""
        direct = move.source or Position(move.copy._operands[0])
        if not move.is_plain:
            return _changed(move), direct
        fallback = _CONSTRAINT if _is_constraint(move.copy) else _UNKNOWN
        if fallback is _CONSTRAINT and not self._target.is_optimized:
            return fallback, direct
        traffic = self._traffic
        source, result = traffic.value(direct), traffic.value(move.result)
        if source is None or result is None or move.after.is_tuple:
            return fallback, direct
        original = traffic.original(source)
        at = move.site
        buffer_of = traffic.aliasing.buffer_of
        claims = traffic.claims(original, at.parent)
        case = _Case(at, original, buffer_of(source), buffer_of(result), claims)
        verdict = (
            self._read_only(case)
            or self._moved_state(case)
            or self._duplicate(case)
            or self._overwritten(case)
            or self._saved(case)
            or self._written_late(case)
            or self._passed_through_branch(case)
        )
        return verdict or fallback, original.defining_position

    def _read_only(self, case: _Case) -> Verdict | None:
        """Constants and the caller's arguments cannot be overwritten, nor handed back.

        Inside a loop or a branch, donating the argument would not spare the copy.
        """
        original, claims = case.original, case.claims
        position = original.defining_position
        is_callers = is_argument(original) and position not in self._donated
        if original.instruction._opcode is CONSTANT:
            cause, subject = Cause.CONSTANT, f"%{original.instruction.name} is a constant"
        elif is_callers and case.at.parent is self._module.entry:
            cause = Cause.NOT_DONATED
            subject = f"The argument {argument_text(position)} is not donated"
        else:
            return None
        write = self._traffic.next_write(case.target, case.at) or next(
            iter(claims.overwrites), None
        )
        if write is None:
            reason = "{0}, and a result needs a buffer of its own."
            return Verdict(cause, reason, details=(subject,)) if claims.results else None
        reason, reader = "{0}, and {writer} writes over it.", None
        if cause is Cause.NOT_DONATED:
            reader = self._traffic.in_the_way(claims.readers, write.by)
            reason += " Donating is not enough while {reader} needs the old one." if reader else ""
        return Verdict(cause, reason, reader, self._writer(write), (subject,))

    def _moved_state(self, case: _Case) -> Verdict | None:
        """Each element of a loop's state keeps its buffer, as does each donated argument."""
        computation, results = case.at.parent, case.claims.results
        if results and case.claims.overwrites:
            return None  # the array is wanted both as it is and updated
        after = self._slot(case.target, computation)
        if after is None and results:  # a stop on the way, as in a swap
            after = results[0]
        return self._arrival(case.original, after, computation) or self._makes_room(case)

    def _makes_room(self, case: _Case) -> Verdict | None:
        """The array is put aside because another one moves into its place."""
        write = self._traffic.next_write(case.source, case.at)
        if write is None or not self._traffic.is_copy(write.made):
            return None
        computation = case.at.parent
        return self._arrival(write.made, self._slot(case.source, computation), computation)

    def _arrival(self, value: Value, after: Index | None, where: Computation) -> Verdict | None:
        """The verdict if a value that goes to the slot `after` has left another for good."""
        earliest = self._traffic.earliest(value, where)
        before = self._slot(self._traffic.aliasing.buffer_of(earliest), where)
        if before is None or after is None or after == before:
            return None
        if _has(self._traffic.claims(earliest, where).results, before):
            return None
        places = (index_text(before), index_text(after))
        if where is self._module.entry:
            reason = "Donated arrays change places: what lies in output {0} is returned as {1}."
            return Verdict(Cause.DONATED_ELSEWHERE, reason, details=places)
        reason = "Loop state changes places: what lies in element {0} goes on as element {1}."
        return Verdict(Cause.LOOP_STATE, reason, details=places)

    def _slot(self, buffer: Buffer, computation: Computation) -> Index | None:
        """The element of a loop's state, or the output for a donation, that a buffer is."""
        if computation is self._module.entry:
            return self._donated_buffers.get(buffer)
        places = self._traffic.places(computation.root, buffer) if _is_body(computation) else []
        return places[0][0] if places else None

    @cached_property
    def _donated_buffers(self) -> dict[Buffer, Index]:
        buffers_at = self._traffic.aliasing.buffers_at
        return {b: out for given, out in self._donated.items() for b in buffers_at(*given)}

    def _duplicate(self, case: _Case) -> Verdict | None:
        """Two results, or two things that are overwritten, cannot be one buffer."""
        results, overwrites = case.claims.results, case.claims.overwrites
        if len(results) > 1 and self._traffic.places(case.at.parent.root, case.target):
            reason = "The same array is both element {0} and element {1} of the result."
            return Verdict(Cause.DUPLICATE, reason, details=tuple(map(index_text, results[:2])))
        if len(overwrites) < 2:
            return None
        own = self._traffic.next_write(case.target, case.at) or overwrites[0]
        other = overwrites[-1] if overwrites[-1].made != own.made else overwrites[0]
        if own.by is other.by:
            reason = "{writer} takes the same array twice, and writes over each."
            return Verdict(Cause.DUPLICATE, reason, writer=own.by)
        reason = "{writer} and {reader} each write over the same array, so each needs its own."
        return Verdict(Cause.DUPLICATE, reason, self._writer(other), self._writer(own))

    def _overwritten(self, case: _Case) -> Verdict | None:
        """The array is overwritten in place while something else still needs it."""
        if not case.claims.overwrites:
            return None
        write = case.claims.overwrites[0]
        writer, site, claims = self._writer(write), write.by, case.claims
        for _ in range(MOST_LEVELS):
            reader = self._traffic.in_the_way(claims.readers, site)
            if reader is not None:
                return _conflict(reader, writer, site)
            if claims.results:
                later = "the loop's next trip" if _is_body(site.parent) else "the result"
                reason = "{writer} overwrites the array in place, but {0} needs the old one."
                return Verdict(Cause.CONFLICT, reason, site.parent.root, writer, (later,))
            if case.original.instruction.parent is site.parent or not site.parent._caller_sites:
                break
            site = next(iter(site.parent._caller_sites))
            claims = self._traffic.claims(case.original, site.parent)
        readers = case.claims.readers
        start = bisect_left(readers, write.by._rank, key=lambda each: each._rank)
        if readers[start : start + 2] == [write.by, write.by]:  # the copy, and the array itself
            reason = "{writer} overwrites the array in place, and {reader} also takes the old one."
            return Verdict(Cause.CONFLICT, reason, write.by, writer)
        return None

    def _saved(self, case: _Case) -> Verdict | None:
        """The source's buffer gets its next value while the old one is still read."""
        traffic = self._traffic
        write = traffic.next_write(case.source, case.at)
        if write is None or traffic.original(write.made) == case.original:  # only copied back
            return None
        return self._clash(case.claims.readers, write, case.original)

    def _written_late(self, case: _Case) -> Verdict | None:
        """The array could not be made in its final buffer, whose old value was still read."""
        home = self._traffic.aliasing.buffer_of(case.original)
        writes = self._traffic.writes(home, case.at.parent)
        if not writes:
            return None
        readers = self._traffic.last_readers(case.target, case.at)
        return self._clash(readers, writes[0], case.target)

    def _clash(
        self, readers: list[Instruction], write: Write, old: Value | Buffer
    ) -> Verdict | None:
        """What keeps a write out of a buffer: another reader of its old value, or the writer."""
        traffic, writer = self._traffic, self._writer(write)
        reader = traffic.in_the_way(readers, write.by)
        if reader is not None:
            return _conflict(reader, writer, write.by)
        maker, index = write.made.defining_position
        takes_old = maker in readers[-MOST_READERS:]
        if takes_old and maker._opcode.flow is Flow.CONDITIONAL:
            reason = "{writer} takes the old array, and returns the new one in another buffer."
            return Verdict(Cause.BRANCH, reason, writer=maker)
        if takes_old and maker._opcode.flow is Flow.WHILE:
            reason = "The loop {writer} reads the old array while it builds the new one."
            return Verdict(Cause.OWN_OPERAND, reason, maker, maker)
        operand = traffic.operand_with(maker, old)
        if operand is None or self._sharing.can_share(operand, (), maker, index):
            return None
        reason = "{writer} computes the new array from the old, and cannot do so in place."
        return Verdict(Cause.OWN_OPERAND, reason, maker, maker)

    def _passed_through_branch(self, case: _Case) -> Verdict | None:
        """All branches of a conditional return their result in one buffer."""
        branch = case.at.parent
        sites = (site for site in branch._caller_sites if site._opcode.flow is Flow.CONDITIONAL)
        site = next(sites, None)
        is_returned = site is not None and self._traffic.places(branch.root, case.target)
        if not is_returned or case.original.instruction.parent is branch:
            return None
        reason = "A branch moves its operand into the buffer where all branches of {writer} return."
        return Verdict(Cause.BRANCH, reason, writer=site)

    def _writer(self, write: Write) -> Instruction:
        """What does the writing, looking into loops and calls and past their own copies."""
        writer = write.by
        buffer = self._traffic.aliasing.buffer_of(write.made)
        for _ in range(MOST_LEVELS):
            callees = () if writer._opcode.flow is Flow.FUSION else writer._callees
            inside = (w for callee in callees for w in self._traffic.writes(buffer, callee)[-1:])
            last = next(inside, None)
            if last is None:
                break
            maker = self._traffic.original(last.made).instruction
            if maker._opcode.flow is Flow.PARAMETER:
                break
            writer = maker
        return writer


def _conflict(reader: Instruction, writer: Instruction, site: Instruction) -> Verdict:
    if reader._rank > site._rank and reader.parent is site.parent:
        reason = "{writer} overwrites the array, and {reader} reads the old one afterwards."
    else:
        reason = "{writer} overwrites the array, and nothing makes {reader} read the old one first."
    return Verdict(Cause.CONFLICT, reason, reader, writer)


def _changed(move: BufferCopy) -> Verdict:
    """A copy whose two sides differ needs no other reason."""
    before, after = move.before, move.after
    pairs = zip(before.subshapes, after.subshapes, strict=False)
    old, new = next(((a, b) for a, b in pairs if a.layout != b.layout), (before, after))
    if old.memory_space != new.memory_space:
        spaces = (_space(old), _space(new))
        return Verdict(Cause.MEMORY_SPACE, "It moves the array from {0} to {1}.", details=spaces)
    layouts = tuple(str(each).removeprefix(each.without_layout) or "{}" for each in (old, new))
    reader = _consumer(move.site)
    reason = "It changes the layout from {0} to {1}" + (", for {reader}." if reader else ".")
    return Verdict(Cause.LAYOUT, reason, reader, details=layouts)


def _consumer(instruction: Instruction) -> Instruction | None:
    """The first user that does more than pass the array on, if one is near."""
    for _ in range(MOST_LEVELS):
        user = next(iter(users_of(instruction)), None)
        if user is None or does_read(user):
            return user
        instruction = user
    return None


def _space(shape: Shape) -> str:
    names = {0: "device memory", HOST_MEMORY_SPACE: "host memory"}
    return names.get(shape.memory_space, f"memory space {shape.memory_space}")


def _is_constraint(copy: Instruction) -> bool:
    """XLA turns a constraint into a copy, which keeps the name that JAX gave it."""
    return frameworks.is_sharding_constraint(copy.metadata.op_name, copy.name)


def _has(ordered: list[Index], index: Index) -> bool:
    place = bisect_left(ordered, index)
    return ordered[place : place + 1] == [index]


def _is_body(computation: Computation) -> bool:
    site = first_site(computation)
    return site is not None and site._opcode.flow is Flow.WHILE and site._callees[0] is computation
