"""The memory report against XLA's own peaks, on real GPU and CPU dumps."""

import json
from dataclasses import replace

import pytest

from hloscope import Analyses
from hloscope.formats.loading import load
from hloscope.ir.origin import Companion, Origin
from hloscope.ir.unchecked import set_origin
from hloscope.reports.memory import memory, peak

# The constants inside reducers, a few scalars, are all that the model leaves out.
MODEL_TOLERANCE = 64


@pytest.fixture(scope="module")
def dumps(corpus, dumps_folder):
    """Each optimized module, read from its text, and XLA's peak."""
    answers = json.loads((corpus / "jax" / "answers.json").read_text())
    found = {}
    for name, answer in answers.items():
        if answer.get("peak_bytes") and "huge" not in name:
            (text,) = (dumps_folder / name).glob("*after_optimizations.txt")
            found[name] = load(text), answer["peak_bytes"]
    assert len(found) > 50
    return found


def with_origin(module, origin):
    clone = module.clone()
    set_origin(clone, replace(origin, revision=clone.revision))
    return clone


def test_the_proto_is_exact(dumps, dumps_folder):
    for name, (_, truth) in dumps.items():
        (proto,) = (dumps_folder / name).glob("*after_optimizations.hlo.pb")
        found = peak(Analyses(load(proto)))
        assert (found.peak_bytes, found.exact, found.evidence) == (truth, True, "proto"), name


def test_the_text_files_are_exact(dumps):
    for name, (module, truth) in dumps.items():
        companions = dict(module.origin.companions)
        del companions[Companion.ASSIGNMENT_PROTO]
        found = peak(Analyses(with_origin(module, replace(module.origin, companions=companions))))
        assert (found.peak_bytes, found.evidence) == (truth, "text"), name


def test_the_module_alone_is_enough(dumps):
    for name, (module, truth) in dumps.items():
        found = peak(Analyses(with_origin(module, Origin())))
        assert found.evidence == "schedule"
        assert 0 <= truth - found.peak_bytes <= MODEL_TOLERANCE, name


def test_temporaries_have_the_users_lines(dumps):
    for name, (module, truth) in dumps.items():
        report = memory(module)
        assert sum(buffer.bytes for buffer in report.buffers) == truth, name
        temporaries = [buffer for buffer in report.buffers if buffer.kind == "temporary"]
        if "jax0.4" not in name and "tf" not in name:  # These have no stack frames.
            named = [
                b for b in temporaries if b.sources and b.sources[0].file.startswith("models/")
            ]
            assert sum(b.bytes for b in named) >= 0.95 * sum(b.bytes for b in temporaries), name


def test_the_attention_matrix_comes_first(dumps):
    for name, lines in (("gpu", [119, 120]), ("cpu", [119]), ("cpu-jax0.4.30", [120, 120])):
        report = memory(dumps[f"fault_attention_matrix-{name}"][0])
        first = [(b.bytes, str(b.sources[0])) for b in report.buffers[: len(lines)]]
        assert first == [(2 << 30, f"models/faults.py:{line}") for line in lines]


def test_a_pasted_sort_is_counted_once(corpus):
    report = memory(corpus / "as-users-bring" / "python_repr_peak.txt")
    assert (report.peak_bytes, report.peak_at.name) == (25_560, "slice_bitcast_fusion")
    largest = report.buffers[0]
    assert (largest.name, largest.bytes) == ("sort.0", 24_000)
    assert list(map(str, largest.sources)) == ["dist.py:5", "dist.py:4"]


def test_a_pasted_tpu_fusion_shows_its_padding(corpus):
    report = memory(corpus / "as-users-bring" / "lone_tpu_fusion.txt")
    padding = {each.name: each for each in report.padding}
    for name in ("param_0.90", "convert.13"):
        found = padding[name]
        assert (found.bytes, found.data_bytes, found.factor) == (1_048_576, 24_576, 42.7)
        assert [(each.size, each.padded_to) for each in found.dimensions] == [(3, 128)]
    spaces = {
        buffer.name: buffer.memory_space for buffer in report.buffers + report.on_chip_buffers
    }
    assert (spaces["param_0.90"], spaces["param_1.77"], spaces["convert.13"]) == (1, 6, 0)
