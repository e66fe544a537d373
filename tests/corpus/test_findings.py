"""Each planted fault is found, nothing else is reported, and copies get their causes."""

import json
import lzma

import pytest

import hloscope

MIB = 1 << 20
STAGES = ("before_optimizations", "after_optimizations")
FAULTS = {
    "fault_dead_carry": ("dead-loop-state", 64, STAGES[:1]),
    "fault_dead_carry_nested": ("dead-loop-state", 32, STAGES),
    "fault_unused_arg": ("unused-argument", 64, STAGES),
    "fault_bad_donation": ("unusable-donation", 64, STAGES),
    "fault_missed_donation": ("missed-donation", 398, STAGES),
    "fault_loop_copy": ("copy-in-loop", 64, STAGES[1:]),
    "fault_big_constant": ("large-constant", 4, STAGES),
}
# This version's CPU compiler really copies both caches whole for each layer of each token.
UNPLANTED = {("decode_kv-cpu-jax0.10.2", STAGES[1]): [("copy-in-loop", 48)] * 2}
UNPLANTED |= {
    (f"callbacks-{backend}", stage): [("callback-in-loop", 0)] * 2
    for backend in ("cpu", "gpu")
    for stage in STAGES
}
# Some compilers store the softmax beside the scores.
ATTENTION = {
    (f"fault_attention_matrix-{variant}", STAGES[1]): [("large-temporary", size)]
    for variant, size in [
        ("cpu", 2048),
        ("cpu-jax0.10.2", 2048),
        ("cpu-jax0.4.30", 4096),
        ("gpu", 4096),
    ]
}


def found(path):
    report = hloscope.check(path)
    assert report.ok, report.failures
    return [(each.kind, round(each.bytes / MIB)) for each in report.findings]


@pytest.mark.parametrize("suffix", ["txt", "hlo.pb"])
@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("program", FAULTS)
def test_a_planted_fault_is_the_only_finding(dumps_folder, program, backend, suffix):
    kind, size, stages = FAULTS[program]
    for stage in STAGES:
        (path,) = (dumps_folder / f"{program}-{backend}").glob(f"*{stage}.{suffix}")
        assert found(path) == [(kind, size)] * (stage in stages), stage


@pytest.mark.parametrize("stage", STAGES)
def test_other_programs_have_no_findings_and_no_unexplained_copies(dumps_folder, stage):
    paths = sorted(dumps_folder.glob(f"*/*{stage}.txt"))
    assert len(paths) > 50
    for path in paths:
        name = path.parent.name
        if "huge" not in name:
            module = hloscope.load(path)
            assert not hloscope.copies(module).of_cause("unknown"), name
            if name.partition("-")[0] not in FAULTS:
                assert found(module) == (UNPLANTED | ATTENTION).get((name, stage), []), name


@pytest.mark.parametrize(("backend", "size"), [("cpu", 2048), ("gpu", 4096)])
def test_the_attention_matrix_is_found_once_it_is_stored(dumps_folder, backend, size):
    folder = dumps_folder / f"fault_attention_matrix-{backend}"
    assert found(folder) == [("large-temporary", size)]
    assert 119 in [each.line for each in hloscope.check(folder).findings[0].sources]
    assert not found(hloscope.load(folder, stage="before"))


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_the_copied_table_blames_the_planted_lines(dumps_folder, backend):
    folder = dumps_folder / f"fault_loop_copy-{backend}"
    planted = [
        each["line"] for each in json.loads((folder / "truth.json").read_text())["fault"]["lines"]
    ]
    for copy in hloscope.copies(folder).copies[:2]:
        assert (copy.cause, copy.bytes, copy.runs) == ("read-write-conflict", 64 * MIB, 1000)
        assert [copy.writer.sources[0].line, copy.reader.sources[0].line] == planted


def test_the_copies_in_an_issue_comment(corpus):
    report = hloscope.copies(corpus / "as-users-bring" / "issue_comment_copies.md")
    blamed = [(c.bytes, str(c.reader.sources[0]), str(c.writer.sources[0])) for c in report.copies]
    assert blamed == [(8192, "cache.py:4", "cache.py:5")] * 2


@pytest.mark.parametrize("model", ["llama31_405b_fp8", "llama3_8b_offloading", "torax"])
def test_large_models_are_quiet(corpus, model):
    text = lzma.decompress((corpus / "xla-models" / f"{model}.hlo.xz").read_bytes()).decode()
    assert not found(hloscope.loads(text))
