"""The sound rules against the live ranges that today's XLA dumped beside its modules."""

import re

import pytest

from hloscope.analysis.values.live_ranges import LiveRanges
from hloscope.formats.loading import load

DUMPS = ["decode_kv-gpu", "fault_loop_copy-gpu", "moe-gpu", "offload_activations-gpu", "moe-cpu"]


@pytest.mark.parametrize("name", DUMPS)
def test_ranges_are_those_in_the_dump(dumps_folder, name):
    (listing,) = (dumps_folder / name).glob("*-live-range.txt")
    ranges = LiveRanges(load(str(listing).replace("-live-range.txt", ".hlo.pb")))
    text = listing.read_text().partition("Live ranges at")[0]
    assert [each.name for each in ranges.sequence] == re.findall(r"^ +\d+:(\S+)$", text, re.M)

    dumped = {v: (int(a), int(b)) for v, a, b in re.findall(r"(\S+\}):(\d+)-(\d+)$", text, re.M)}
    assert len(dumped) == sum(ranges.range_of(v) is not None for v in ranges.dataflow.values)
    for buffer in ranges.aliasing.buffers:  # values of a buffer that start together may trade ends
        theirs = [dumped[str(value)] for value in buffer if str(value) in dumped]
        assert sorted(filter(None, map(ranges.range_of, buffer))) == sorted(theirs), buffer
