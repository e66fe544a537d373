"""Explains why a copy is there, by reading the decisions of XLA's `CopyInsertion` off its result.

>>> module = hloscope.loads('''
... ENTRY main {
...   old = f32[8] iota(), iota_dimension=0
...   one = f32[1] parameter(0)
...   at = s32[] parameter(1)
...   spare = f32[8] copy(old)
...   new = f32[8] dynamic-update-slice(spare, one, at)
...   ROOT change = f32[8] subtract(new, old)
... }''')
>>> (copy,) = hloscope.copies(module).copies
>>> print(copy.name, copy.cause, copy.reason)
spare read-write-conflict %new overwrites the array, and %change reads the old one afterwards.

XLA copies wherever two values might be forced into one buffer, and then removes each copy
whose two sides it can show never to be live together. So the cause of a remaining copy is
whatever keeps its source and its result apart. Each rule here names the instructions that
prove its cause, and a copy for which no rule finds a proof has the cause `unknown`.
Every search is bounded, so a copy costs a constant once its arrays are indexed.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from hloscope import frameworks
from hloscope.analysis.arguments import argument_text, is_argument
from hloscope.analysis.backend import buffer_sharing_of
from hloscope.analysis.cache import Analyses
from hloscope.analysis.copies.accesses import (
    MOST_LEVELS,
    MOST_READERS,
    ArrayUses,
    BufferAccesses,
    Write,
    is_reader,
)
from hloscope.analysis.copies.find import BufferCopy, is_prefetch, stays_on_tpu
from hloscope.analysis.copies.kinds import CopyCause
from hloscope.analysis.position import Position
from hloscope.analysis.prefetches import is_cross_program, prefetches_for_next_run
from hloscope.analysis.target import Target, target_of
from hloscope.analysis.values.aliasing import Buffer, donations
from hloscope.analysis.values.dataflow import Value
from hloscope.ir.computation import Computation
from hloscope.ir.instruction import Instruction
from hloscope.ir.opcodes import CONDITIONAL, CONSTANT, FUSION, PARAMETER, WHILE
from hloscope.ir.partial import is_stand_in
from hloscope.ir.shape import Index, Shape, index_text
from hloscope.ir.walks import first_site, module_order, op_name_of, sites_calling, users_of


class CopyExplanation(NamedTuple):
    """The cause of a copy, the instructions that force it, and a sentence that says how.

    In `template`, `{reader}` and `{writer}` stand for those instructions, and `{0}`, `{1}`
    and so on for the `details`.
    """

    cause: CopyCause
    template: str
    reader: Instruction | None = None
    writer: Instruction | None = None
    details: tuple[str, ...] = ()


_UNKNOWN = CopyExplanation(CopyCause.UNKNOWN, "The cause is not known.")
_CONSTRAINT = CopyExplanation(
    CopyCause.SHARDING_CONSTRAINT,
    "It stands for a sharding constraint. XLA removes it while compiling, unless it needs a copy.",
)


def explain_copy(analyses: Analyses, copy: BufferCopy) -> tuple[CopyExplanation, Position]:
    """Return the explanation of a copy, and the position that it copies, behind any other copies.

    Only a plain copy needs the module's buffers, so they are not analysed for any other.
    """
    source = copy.source or Position(copy.instruction.operand(0))
    if is_prefetch(analyses, copy):
        return _prefetch(analyses, copy), source
    if not copy.is_plain:
        return _layout_change(copy, target_of(analyses)), source
    # XLA turns a sharding constraint into a copy, which keeps the constraint's name.
    op_name, name = op_name_of(copy.instruction), copy.instruction.name
    fallback = _CONSTRAINT if frameworks.is_sharding_constraint(op_name, name) else _UNKNOWN
    if fallback is _CONSTRAINT and not target_of(analyses).is_optimized:
        return fallback, source
    if fallback is _UNKNOWN and copy.changes_space and not copy.after.rank:
        fallback = _space_change(copy.before, copy.after, target_of(analyses))
    explainer = analyses.get(_PlainCopyExplainer)
    plain = explainer.resolve(copy, source)
    if plain is None:
        return fallback, source
    explanation = explainer.explain(plain) or fallback
    if analyses.module.is_partial and not _rests_on_what_is_there(explanation):
        explanation = fallback
    return explanation, plain.original.defining_position


def _rests_on_what_is_there(explanation: CopyExplanation) -> bool:
    """Whether real instructions prove a cause, so that it holds for a partial module too."""
    if explanation.cause is CopyCause.NOT_DONATED:  # The header or the result may be missing.
        return False
    proof = (explanation.reader, explanation.writer)
    return all(each is not None and _is_all_there(each) for each in proof)


def _is_all_there(access: Instruction) -> bool:
    """Whether no stand-in hides how an instruction, or the fusion that it is, uses its operands."""
    body = access.fused_computation.instructions if access.opcode is FUSION else ()
    return not any(map(is_stand_in, (access, *body)))


class _PlainCopy(NamedTuple):
    """A copy that `site` makes from the buffer `source` into the buffer `destination`.

    `uses` is what the site's computation does with `original`, the value that is copied.
    """

    site: Instruction
    original: Value
    source: Buffer
    destination: Buffer
    uses: ArrayUses


class _PlainCopyExplainer:
    """The rules for copies that change nothing. Each returns `None` unless it proves its cause."""

    def __init__(self, analyses: Analyses) -> None:
        self._aliasing = analyses.aliasing()
        self._accesses = analyses.get(BufferAccesses)
        self._sharing = buffer_sharing_of(analyses)
        pairs = donations(analyses.module)
        self._donated = {argument: output.index for output, argument in pairs}
        self._output_of_donated = {
            buffer: output
            for argument, output in self._donated.items()
            for buffer in self._aliasing.buffers_at(*argument)
        }

    def resolve(self, copy: BufferCopy, position: Position) -> _PlainCopy | None:
        """Find the buffers of a copy of `position`, unless a side is a tuple or is ambiguous."""
        accesses, buffer_of = self._accesses, self._aliasing.buffer_of
        source, result = accesses.unique_value(position), accesses.unique_value(copy.result)
        if source is None or result is None or copy.after.is_tuple:
            return None
        site, original = copy.site, accesses.original(source)
        uses = accesses.uses(original, site.parent)
        return _PlainCopy(site, original, buffer_of(source), buffer_of(result), uses)

    def explain(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Return the explanation of the first rule that applies."""
        return (
            self._read_only(copy)
            or self._permuted_state(copy)
            or self._duplicate(copy)
            or self._overwritten_in_place(copy)
            or self._source_reused(copy)
            or self._destination_in_use(copy)
            or self._passed_through_branch(copy)
        )

    def _read_only(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Explain a copy of a constant or an undonated argument that is overwritten or returned.

        The rule for arguments holds only in the entry: inside a loop or a branch, donating
        the argument would not remove the copy.
        """
        original, uses = copy.original, copy.uses
        position = original.defining_position
        is_undonated = is_argument(original) and position not in self._donated
        if original.instruction.opcode is CONSTANT:
            cause, subject = CopyCause.CONSTANT, f"%{original.instruction.name} is a constant"
        elif is_undonated and copy.site.parent.is_entry:
            cause = CopyCause.NOT_DONATED
            subject = f"The argument {argument_text(position)} is not donated"
        else:
            return None
        write = self._accesses.next_write(copy.destination, copy.site)
        write = write or next(iter(uses.overwrites), None)
        if write is None:
            text = "{0}, and a result needs a buffer of its own."
            return CopyExplanation(cause, text, details=(subject,)) if uses.results else None
        text, reader = "{0}, and {writer} writes over it.", None
        if cause is CopyCause.NOT_DONATED:
            reader = self._accesses.conflicting_reader(uses.readers, write.instruction)
            text += " Donating is not enough while {reader} needs the old one." if reader else ""
        return CopyExplanation(cause, text, reader, self._innermost_writer(write), (subject,))

    def _permuted_state(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Explain a copy by which loop state or donated arrays change places.

        Each element of a loop's state keeps its buffer, and so does each donated argument.
        """
        computation, results = copy.site.parent, copy.uses.results
        if results and copy.uses.overwrites:
            return None  # The array is needed both as it is and updated, which is a conflict.
        after = self._state_index(copy.destination, computation)
        if after is None and results:  # The destination is a temporary, as in a swap.
            after = results[0]
        return self._index_change(copy.original, after, computation) or self._displaced(copy)

    def _displaced(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Explain a copy that saves an array because another one is copied into its buffer."""
        write = self._accesses.next_write(copy.source, copy.site)
        if write is None or not self._accesses.is_copy(write.value):
            return None
        computation = copy.site.parent
        after = self._state_index(copy.source, computation)
        return self._index_change(write.value, after, computation)

    def _state_moved_by(self, reader: Instruction) -> CopyExplanation | None:
        """Explain a copy that must wait while `reader` copies the old array to another index."""
        value = self._accesses.unique_value(Position(reader))
        if value is None or not self._accesses.is_copy(value):
            return None
        after = self._state_index(self._aliasing.buffer_of(value), reader.parent)
        return self._index_change(value, after, reader.parent)

    def _index_change(
        self, value: Value, after: Index | None, computation: Computation
    ) -> CopyExplanation | None:
        """Explain a value that is returned at the index `after`, and no longer where it came in."""
        original = self._accesses.original_before_updates(value, computation)
        before = self._state_index(self._aliasing.buffer_of(original), computation)
        if before is None or after is None or after == before:
            return None
        if _sorted_contains(self._accesses.uses(original, computation).results, before):
            return None
        indices = (index_text(before), index_text(after))
        if computation.is_entry:
            text = "Donated arrays change places: what lies in output {0} is returned as {1}."
            return CopyExplanation(CopyCause.DONATED_ELSEWHERE, text, details=indices)
        text = "Loop state changes places: what lies in element {0} goes on as element {1}."
        return CopyExplanation(CopyCause.LOOP_STATE, text, details=indices)

    def _state_index(self, buffer: Buffer, computation: Computation) -> Index | None:
        """Return a buffer's index in a loop's state, or in the entry's result if it is donated."""
        if computation.is_entry:
            return self._output_of_donated.get(buffer)
        if not _is_while_body(computation):
            return None
        outputs = self._accesses.outputs_in(computation.root, buffer)
        return outputs[0][0] if outputs else None

    def _duplicate(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Explain a copy of an array that is returned twice, or that is overwritten twice."""
        results, overwrites = copy.uses.results, copy.uses.overwrites
        if len(results) > 1 and self._accesses.outputs_in(copy.site.parent.root, copy.destination):
            text = "The same array is both element {0} and element {1} of the result."
            indices = tuple(map(index_text, results[:2]))
            return CopyExplanation(CopyCause.DUPLICATE, text, details=indices)
        if len(overwrites) < 2:
            return None
        own = self._accesses.next_write(copy.destination, copy.site) or overwrites[0]
        other = overwrites[-1] if overwrites[-1].value != own.value else overwrites[0]
        if own.instruction is other.instruction:
            text = "{writer} takes the same array twice, and writes over each."
            return CopyExplanation(CopyCause.DUPLICATE, text, writer=own.instruction)
        text = "{writer} and {reader} each write over the same array, so each needs its own."
        reader, writer = self._innermost_writer(other), self._innermost_writer(own)
        return CopyExplanation(CopyCause.DUPLICATE, text, reader, writer)

    def _overwritten_in_place(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Explain a copy of an array that is updated in place while something still needs it.

        If the array came from a caller, what needs it may be there too.
        """
        if not copy.uses.overwrites:
            return None
        write = copy.uses.overwrites[0]
        writer, site, uses = self._innermost_writer(write), write.instruction, copy.uses
        for _ in range(MOST_LEVELS):
            reader = self._accesses.conflicting_reader(uses.readers, site)
            if reader is not None:
                return _conflict(reader, writer, site)
            if uses.results:
                later = "the loop's next trip" if _is_while_body(site.parent) else "the result"
                text = "{writer} overwrites the array in place, but {0} needs the old one."
                return CopyExplanation(CopyCause.CONFLICT, text, site.parent.root, writer, (later,))
            caller = first_site(site.parent)
            if caller is None or copy.original.instruction.parent is site.parent:
                break
            site, uses = caller, self._accesses.uses(copy.original, caller.parent)
        # An instruction that takes both the copy and the array itself is listed twice.
        readers, update = copy.uses.readers, write.instruction
        start = bisect_left(readers, module_order(update), key=module_order)
        if readers[start : start + 2] == [update, update]:
            text = "{writer} overwrites the array in place, and {reader} also takes the old one."
            return CopyExplanation(CopyCause.CONFLICT, text, update, writer)
        return None

    def _source_reused(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Explain a copy whose source buffer gets a new value while the old one is still read."""
        write = self._accesses.next_write(copy.source, copy.site)
        if write is None or self._accesses.original(write.value) == copy.original:
            return None  # The buffer gets no new value, or only the same array back.
        return self._interference(copy.uses.readers, write, copy.original)

    def _destination_in_use(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Explain a copy of an array that was computed while its destination was still read."""
        writes = self._accesses.writes(self._aliasing.buffer_of(copy.original), copy.site.parent)
        if not writes:
            return None
        readers = self._accesses.last_readers(copy.destination, copy.site)
        if self._accesses.is_copy(writes[0].value):  # The update of a spare copy goes back.
            update = next((w for w in writes[1:MOST_LEVELS] if w.value == copy.original), None)
            if update and (found := self._interference(readers, update, copy.destination)):
                return found
        return self._interference(readers, writes[0], copy.destination)

    def _interference(
        self, readers: list[Instruction], write: Write, old: Value | Buffer
    ) -> CopyExplanation | None:
        """Explain why a write cannot replace an old array: the writer or a reader needs it."""
        reader = self._accesses.conflicting_reader(readers, write.instruction)
        if reader is not None:
            moved = self._state_moved_by(reader)
            return moved or _conflict(reader, self._innermost_writer(write), write.instruction)
        writer, index = write.value.defining_position
        reads_old = writer in readers[-MOST_READERS:]
        if reads_old and writer.opcode is CONDITIONAL:
            text = "{writer} takes the old array, and returns the new one in another buffer."
            return CopyExplanation(CopyCause.BRANCH, text, writer=writer)
        if reads_old and writer.opcode is WHILE:
            text = "The loop {writer} reads the old array while it builds the new one."
            return CopyExplanation(CopyCause.OWN_OPERAND, text, writer, writer)
        operand = self._accesses.operand_with(writer, old)
        if operand is None or self._sharing.can_share(operand, (), writer, index):
            return None
        text = "{writer} computes the new array from the old, and cannot do so in place."
        return CopyExplanation(CopyCause.OWN_OPERAND, text, writer, writer)

    def _passed_through_branch(self, copy: _PlainCopy) -> CopyExplanation | None:
        """Explain a copy of a branch's operand into the buffer in which all branches return."""
        branch = copy.site.parent
        site = next((each for each in sites_calling(branch) if each.opcode is CONDITIONAL), None)
        is_returned = site is not None and self._accesses.outputs_in(branch.root, copy.destination)
        if not is_returned or copy.original.instruction.parent is branch:
            return None
        text = "A branch moves its operand into the buffer where all branches of {writer} return."
        return CopyExplanation(CopyCause.BRANCH, text, writer=site)

    def _innermost_writer(self, write: Write) -> Instruction:
        """Return what computes the written data, inside loops and calls and behind their copies."""
        writer = write.instruction
        buffer = self._aliasing.buffer_of(write.value)
        for _ in range(MOST_LEVELS):
            callees = () if writer.opcode is FUSION else writer.called_computations
            inside = (w for callee in callees for w in self._accesses.writes(buffer, callee)[-1:])
            last = next(inside, None)
            if last is None:
                break
            inner = self._accesses.original(last.value).instruction
            if inner.opcode is PARAMETER:
                break
            writer = inner
        return writer


def _conflict(reader: Instruction, writer: Instruction, site: Instruction) -> CopyExplanation:
    """Explain a conflict. `site` is the writer, or what calls it in the reader's computation."""
    if site.comes_before(reader):
        text = "{writer} overwrites the array, and {reader} reads the old one afterwards."
    else:
        text = "{writer} overwrites the array, and nothing makes {reader} read the old one first."
    return CopyExplanation(CopyCause.CONFLICT, text, reader, writer)


def _layout_change(copy: BufferCopy, target: Target) -> CopyExplanation:
    """Explain a copy that changes the layout or the memory space, which needs no other cause."""
    pairs = zip(copy.before.subshapes, copy.after.subshapes, strict=False)
    old, new = next(((a, b) for a, b in pairs if a.layout != b.layout), (copy.before, copy.after))
    if old.memory_space != new.memory_space and not stays_on_tpu(old, new, target):
        return _space_change(old, new, target)
    layouts = tuple(str(each).removeprefix(each.without_layout) or "{}" for each in (old, new))
    reader = _first_reader(copy.site)
    text = "It changes the layout from {0} to {1}" + (", for {reader}." if reader else ".")
    return CopyExplanation(CopyCause.LAYOUT, text, reader, details=layouts)


def _space_change(old: Shape, new: Shape, target: Target) -> CopyExplanation:
    spaces = (_space_name(old, target), _space_name(new, target))
    text = "It moves the array from {0} to {1}."
    return CopyExplanation(CopyCause.MEMORY_SPACE, text, details=spaces)


def _prefetch(analyses: Analyses, copy: BufferCopy) -> CopyExplanation:
    """Explain a move that the compiler makes for speed, which the program does not force."""
    target = target_of(analyses)
    spaces = (_space_name(copy.before, target), _space_name(copy.after, target))
    if target.memory_space(copy.after.memory_space).is_main:
        text = "The compiler moves the array from {0} back to {1}, beside other work."
        return CopyExplanation(CopyCause.EVICTION, text, details=spaces)
    reader = _first_reader(copy.site)
    if copy.instruction in analyses.get(_starts_for_next_run):
        text = "The compiler fetches the argument from {0} again, to leave it in {1} for next time."
    elif is_cross_program(copy.instruction):
        text = "The compiler keeps the argument in {1} between runs, and fetches it if it is not."
    else:
        text = "The compiler fetches the array from {0} into {1} ahead of time"
        text += ", for {reader}." if reader else "."
    return CopyExplanation(CopyCause.PREFETCH, text, reader, details=spaces)


def _starts_for_next_run(analyses: Analyses) -> set[Instruction]:
    return {done.operand(0) for done in prefetches_for_next_run(analyses.module.entry)}


def _first_reader(instruction: Instruction) -> Instruction | None:
    """Follow first users to one that reads the data, and give up after a few steps."""
    for _ in range(MOST_LEVELS):
        user = next(iter(users_of(instruction)), None)
        if user is None or is_reader(user):
            return user
        instruction = user
    return None


def _space_name(shape: Shape, target: Target) -> str:
    return target.memory_space(shape.memory_space).label


def _sorted_contains(indices: list[Index], index: Index) -> bool:
    place = bisect_left(indices, index)
    return indices[place : place + 1] == [index]


def _is_while_body(computation: Computation) -> bool:
    site = first_site(computation)
    return site is not None and site.opcode is WHILE and site.while_body is computation
