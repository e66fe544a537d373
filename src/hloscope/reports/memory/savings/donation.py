"""What donating would save: each new version of an argument then lies where the old one does.

The output's allocation goes, and the temporaries that lay in it need memory of their own. If the
old version is still read once the new one is written, XLA keeps a copy until then.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from hloscope import frameworks
from hloscope.analysis.arguments import argument_text
from hloscope.analysis.backend import buffer_sharing_of
from hloscope.analysis.donation import DonationPairing
from hloscope.analysis.position import Position, position_text
from hloscope.analysis.provenance import NO_WORK, EdgeKind
from hloscope.analysis.values.live_ranges import start_time
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.what_if import Stretch
from hloscope.frameworks import Framework
from hloscope.reports.common.totals import grouped
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.run import Run
from hloscope.wording import listing

_COPIES = NO_WORK | {EdgeKind.COPY, EdgeKind.PARAMETER}
_IN_PLACE = {
    Framework.PYTORCH: "Update them in place, as by add_() or copy_(), before torch_xla.sync().",
    Framework.TENSORFLOW: "Keep them in tf.Variables, which are updated in place.",
}


def donations(run: Run) -> Iterator[Saving]:
    """Predict the saving of donating every argument whose next version is returned."""
    pairing = run.analyses.get(DonationPairing)
    missed = sorted(pairing.missed, key=lambda each: -each.shape.bytes)
    if not missed:
        return
    change: dict[BufferInterval, list[Stretch]] = {}
    copies: list[Stretch] = []
    for argument, output in _as_jax_pairs(pairing, missed):
        olds, news = run.what_if.holding(argument), run.what_if.holding(output)
        if olds and news and news[0].kind == "output":
            change[news[0]] = []
            copies += _overlap(run, olds[0], news[0])
    message = _message(run, pairing, missed)
    sources = (line for each in missed for line in pairing.sources(each))
    size = run.what_if.fall(change, copies)
    yield saving(SavingKind.DONATE, size, message, sources, map(position_text, missed))


def _as_jax_pairs(
    pairing: DonationPairing, missed: list[Position]
) -> Iterator[tuple[Position, Position]]:
    """Pair arguments with the outputs of their shape in order, whichever is whose next version."""
    for alike in grouped(missed, lambda each: each.shape).values():
        outputs = sorted((pairing.outputs[each] for each in alike), key=lambda each: each.index)
        yield from zip(alike, outputs, strict=True)


def _overlap(run: Run, old: BufferInterval, new: BufferInterval) -> list[Stretch]:
    """Return the time for which both versions are needed, if there is any.

    Where the new version starts as a copy of the old, donating removes that copy.
    """
    values = sorted(new.values, key=lambda value: start_time(run.ranges, value))
    writer = values[0].instruction
    if run.only_moves(writer, _COPIES) and old in run.operands(writer):
        del values[0]
    if not values:
        return []
    writer, written = values[0].instruction, start_time(run.ranges, values[0])
    last_read = max((time for time, _ in run.readers(old)), default=-1)
    if last_read == written:
        can_share, views = buffer_sharing_of(run.analyses).can_share, old.values[0].positions
        if any(can_share(v.instruction, v.index, writer, values[0].index) for v in views):
            return []
    return [Stretch(old.size, written, last_read)] if last_read >= written else []


def _message(run: Run, pairing: DonationPairing, missed: list[Position]) -> str:
    trees = _trees(missed)
    if frameworks.EQUINOX_ARGUMENTS in trees:
        return (
            "The program returns new versions of its arguments. If the caller is done with all of"
            ' them, pass donate="all" to eqx.filter_jit, or "all-except-first" to keep the first.'
        )
    message = f"The program returns new versions of {listing(trees)}."
    if run.framework in _IN_PLACE:
        return f"{message} {_IN_PLACE[run.framework]}"
    has_names = all(each.isidentifier() and each != "args" for each in trees)
    keywords = (
        f"donate_argnames={tuple(trees)} or their donate_argnums" if has_names else "donate_argnums"
    )
    message += f" If the caller is done with the old ones, pass {keywords} to jax.jit."
    if others := [each for each in _trees(pairing.rivals(missed[0])) if each not in trees]:
        message += (
            f" The results may as well be those of {listing(others, 'or')}: then donate that."
        )
    return message


def _trees(arguments: Iterable[Position]) -> list[str]:
    return list(dict.fromkeys(frameworks.tree_name(argument_text(each)) for each in arguments))
