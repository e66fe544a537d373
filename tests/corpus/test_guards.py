"""Collectives, diff and fingerprint on real dumps."""

import random

import pytest
from support.edits import disguised, edit_one

from hloscope import Analyses, load
from hloscope.batch.pass_history import pass_history
from hloscope.reports.collectives import collectives, collectives_report
from hloscope.reports.diff import diff, fingerprint

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")


def twins(folder, pattern):
    protos = sorted(folder.glob(f"{pattern}/*optimizations.hlo.pb"))
    pairs = [(proto.with_name(proto.name.replace(".hlo.pb", ".txt")), proto) for proto in protos]
    return [(text, proto) for text, proto in pairs if text.exists()]


def test_a_log_gives_exactly_its_collectives(corpus):
    found = collectives(corpus / "as-users-bring" / "glog_collectives.log").collectives
    assert {c.name: (c.kind, c.bytes_in, c.bytes_out, c.groups, c.runs) for c in found} == {
        "whole": ("all-gather", 512, 2048, [[0, 1, 2, 3]], 6),
        "ars": ("all-reduce", 512, 512, [[0, 2], [1, 3]], 1),
        "psum.4": ("all-reduce", 40, 40, [[0, 1], [2, 3]], 1),
    }
    assert len(found) == 3


def test_text_and_proto_have_the_same_collectives(dumps_folder):
    pairs = twins(dumps_folder, "gpt_fsdp*") + twins(dumps_folder, "shard_map*")
    assert len(pairs) == 14
    for text, proto in pairs:
        report = collectives(text)
        assert report == collectives(proto), text
        assert report.is_partitioned == ("after_optimizations" in text.name)
        assert report.collectives or not report.is_partitioned


def test_programs_for_one_device_draw_no_warning(dumps_folder):
    for text, _ in twins(dumps_folder, "[cfm]*-cpu"):
        module = load(text)
        assert Analyses(module).get(collectives_report).is_partitioned, text


def test_text_and_proto_have_the_same_structure(dumps_folder):
    for text, proto in twins(dumps_folder, "*"):
        if text.stat().st_size < 500_000:
            a, b = load(text), load(proto)
            report = diff(a, b)
            assert (report.same, report.rescheduled) == (True, ()), text
            payloads = not report.uncompared
            assert fingerprint(a, payloads=payloads) == fingerprint(b, payloads=payloads), text


@pytest.mark.parametrize("name", ["gpt_unrolled-gpu", "decode_kv-cpu", "moe-gpu"])
@pytest.mark.parametrize("stage", ["before_optimizations", "after_optimizations"])
def test_one_edit_is_reported_as_that_one(dumps_folder, name, stage):
    module = load(dumps_folder / name, stage=stage)
    for rng in map(random.Random, range(5)):
        kind, edited = edit_one(copy := module.clone(), rng)
        other, names = disguised(copy, rng)
        report = diff(module, other)
        assert len(report.added + report.removed + report.changed) == 1
        assert getattr(report, kind)[0].name == (edited if kind == "removed" else names[edited])


def test_the_pass_that_brings_copies_in(dumps_folder):
    steps = pass_history(dumps_folder / "full_folder-gpu", jobs=2).steps
    assert next(step for step in steps if step.measures.copies).pass_name == "copy-insertion"
