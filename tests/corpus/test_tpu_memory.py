"""The memory report against XLA's own figures, on real TPU dumps."""

import json
from dataclasses import replace

import pytest

from hloscope import Analyses
from hloscope.formats.loading import load
from hloscope.ir.origin import Companion, Origin
from hloscope.ir.unchecked import set_origin
from hloscope.reports.memory import memory, peak

MIB = 1 << 20
ON_CHIP = (1, 3)


@pytest.fixture(scope="module")
def dumps(corpus, tpu_folder):
    """Each optimized module, read from its text, and XLA's answers."""
    answers = json.loads((corpus / "tpu" / "answers.json").read_text())
    found = {}
    for name, answer in answers.items():
        if "-tpu-" in name:
            (text,) = (tpu_folder / name).glob("*after_optimizations.txt")
            found[name] = load(text), answer
    assert len(found) > 30
    return found


def peak_with(module, origin):
    clone = module.clone()
    set_origin(clone, replace(origin, revision=clone.revision))
    return peak(Analyses(clone))


def without(module, *kinds):
    kept = {kind: read for kind, read in module.origin.companions.items() if kind not in kinds}
    return peak_with(module, replace(module.origin, companions=kept))


def test_the_proto_is_exact(dumps):
    for name, (module, answer) in dumps.items():
        report = memory(module)
        assert (report.evidence, report.platform, report.may_be_low) == ("proto", "tpu", False), (
            name
        )
        assert report.peak_bytes == answer["peak_bytes"], name
        assert report.host_peak_bytes == answer.get("host_peak_bytes", 0), name
        assert report.allocated_bytes == answer["allocated_by_space"]["0"], name
        for space in (each for each in report.spaces if each.memory_space in ON_CHIP):
            assert space.bytes <= answer["allocated_by_space"][str(space.memory_space)], name
        is_refused = name.startswith("oom_hbm")
        assert (report.peak_bytes > report.capacity_bytes) == is_refused, name
        if is_refused:
            assert f"{report.capacity_bytes / 2**30:.2f}G" in answer["error"]
            assert report.by_source[0].name == "models/tpu.py:120"


def test_the_text_files_are_exact(dumps):
    for name, (module, answer) in dumps.items():
        found = without(module, Companion.ASSIGNMENT_PROTO)
        assert (found.peak_bytes, found.evidence) == (answer["peak_bytes"], "text"), name


def test_the_model_is_right_when_it_knows_the_compiler_and_the_chip(dumps):
    for name, (module, answer) in dumps.items():
        found = without(module, Companion.ASSIGNMENT_PROTO, Companion.ASSIGNMENT_TEXT)
        assert found.evidence == "schedule"
        assert 0 <= found.peak_bytes - answer["peak_bytes"] <= 2048, name


def test_the_text_alone_misses_only_on_older_compilers_and_never_low(dumps):
    ratios = {
        name: peak_with(module, Origin()).peak_bytes / answer["peak_bytes"]
        for name, (module, answer) in dumps.items()
    }
    missed = [name for name, ratio in ratios.items() if ratio > 1.01]
    assert min(ratios.values()) >= 1
    assert len(missed) <= len(ratios) // 10
    assert all("-jax0." in name for name in missed)


def test_rematerialization_and_scoped_vmem(dumps):
    report = memory(dumps["remat_pressure-tpu-v5e"][0])
    assert [each.bytes for each in report.rematerialized] == [2048 * MIB] * 3
    report = memory(dumps["pallas_matmul-tpu-v6e"][0])
    assert [each.bytes for each in report.scoped_vmem] == [3 * MIB, MIB, MIB, MIB // 2]
    (kernel,) = memory(dumps["oom_vmem-tpu-v5e"][0]).scoped_vmem
    assert (kernel.name, kernel.bytes) == ("blocked_matmul.1", None)
