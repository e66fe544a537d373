"""What donating would save: each new version of an argument then lies where the old one does.

The output's allocation goes, and the temporaries that lay in it need memory of their own. If the
old version is still read once the new one is written, XLA keeps a copy until then.
"""

from __future__ import annotations

from collections.abc import Iterator

from hloscope.analysis.arguments import argument_text
from hloscope.analysis.backend import buffer_sharing_of
from hloscope.analysis.donation import DonationPairing
from hloscope.analysis.position import position_text
from hloscope.analysis.values.live_ranges import start_time
from hloscope.buffers.intervals import BufferInterval
from hloscope.buffers.what_if import Stretch
from hloscope.frameworks import Framework, tree_name
from hloscope.ir.opcodes import COPY
from hloscope.reports.memory.model import Saving, SavingKind
from hloscope.reports.memory.savings.records import saving
from hloscope.reports.memory.savings.run import Run
from hloscope.wording import listing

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
    for argument in missed:
        olds = run.what_if.holding(argument)
        news = run.what_if.holding(pairing.outputs[argument])
        if olds and news and news[0].kind == "output":
            change[news[0]] = []
            copies += _overlap(run, olds[0], news[0])
    trees = list(dict.fromkeys(tree_name(argument_text(each)) for each in missed))
    message = f"The program returns new versions of {listing(trees)}. {_advice(run, trees)}"
    sources = (line for each in missed for line in pairing.sources(each))
    size = run.what_if.fall(change, copies)
    yield saving(SavingKind.DONATE, size, message, sources, map(position_text, missed))


def _overlap(run: Run, old: BufferInterval, new: BufferInterval) -> list[Stretch]:
    """Return the time for which both versions are needed, if there is any."""
    first = min(new.values, key=lambda value: start_time(run.ranges, value))
    writer, written = first.instruction, start_time(run.ranges, first)
    last_read = max((time for time, _ in run.readers(old)), default=-1)
    if last_read == written:
        can_share, views = buffer_sharing_of(run.analyses).can_share, old.values[0].positions
        in_place = any(can_share(v.instruction, v.index, writer, first.index) for v in views)
        if in_place or writer.opcode is COPY:
            return []
    return [Stretch(old.size, written, last_read)] if last_read >= written else []


def _advice(run: Run, trees: list[str]) -> str:
    if run.framework in _IN_PLACE:
        return _IN_PLACE[run.framework]
    has_names = all(each.isidentifier() and each != "args" for each in trees)
    keyword = f"donate_argnames={tuple(trees)}" if has_names else "donate_argnums"
    return f"If the caller is done with the old ones, pass {keyword} to jax.jit."
