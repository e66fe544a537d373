"""Checks each `.hlo` file in this folder against the answers that it opens with."""

from support.cases import each_run
from support.value_cases import CASES, names

from hloscope.analysis.values.dataflow import Dataflow
from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.buffers.heap import minimum_bytes, reused_operands
from hloscope.reports.common.positions import find_position


def use_text(use):
    index = str(list(use.operand_index)).translate(str.maketrans("[]", "{}", " "))
    return f"{use.instruction.name}:{use.operand_number}{index if use.operand_index else ''}"


@each_run(CASES)
def test_case(run):
    ranges = LiveRanges(run.module, **run.options) if run.subject == "ranges" else None
    flow = ranges.dataflow if ranges else Dataflow(run.module, **run.options)

    def at(word):
        return flow.values_at(*find_position(run.module, word))

    def made(word):
        return next(value for value in at(word) if names([value]) == [word])

    def reused(word):
        return [operand for result, operand in reused_operands(ranges) if result == made(word)]

    run.check(
        holds=lambda words: names(at(words[0])) == sorted(words[1:]),
        uses=lambda words: sorted(map(use_text, made(words[0]).uses)) == sorted(words[1:]),
        live_out=lambda words: names(v for v in flow.values if v.live_out) == sorted(words),
        phis=lambda words: names(v for v in flow.values if v.is_phi) == sorted(words),
        buffer=lambda words: names(ranges.aliasing.buffer_of(made(words[0]))) == sorted(words),
        sequence=lambda words: [each.name for each in ranges.sequence] == words,
        range=lambda words: ranges.range_of(made(words[0])) == tuple(map(int, words[1:])),
        reuses=lambda words: names(reused(words[0])) == words[1:],
        minimum_bytes=lambda words: minimum_bytes(ranges) == int(words[0]),
    )
