"""On TPU and PyTorch/XLA dumps, each planted fault is found and nothing else is reported."""

import json
from collections import Counter
from functools import cache

import pytest

import hloscope
from hloscope import passes

MIB = 1 << 20
PLANTED = {
    "fault_attention_matrix": [("large-temporary", 2048)],
    "callbacks": [("callback-in-loop", 0)] * 2,
    "fault_bad_donation": [("unusable-donation", 64)],
    "fault_big_constant": [("large-constant", 4)],
    "fault_loop_copy": [("copy-in-loop", 64)],
    "fault_missed_donation": [("missed-donation", 398)],
    "fault_padding_gather": [("tile-padding", 1000), ("tile-padding", 62), ("tile-padding", 56)],
    "fault_unused_arg": [("unused-argument", 64)],
}
# These name no line, or one that makes no instruction, such as that of the function's definition.
WITHOUT_A_LINE = ("callbacks", "fault_missed_donation", "fault_unused_arg")


@cache
def analyses_of(folder):
    return hloscope.Analyses(hloscope.load(folder))


def folders(tpu_folder, pattern="*"):
    found = sorted(each for each in tpu_folder.glob(pattern) if each.is_dir())
    assert found
    return found


def planted_lines(folder):
    fault = json.loads((folder / "truth.json").read_text())["fault"]
    return {f"{each['file']}:{each['line']}" for each in fault["lines"]}


def test_the_planted_faults_are_the_only_findings(tpu_folder):
    for folder in folders(tpu_folder):
        program = folder.name.partition("-")[0]
        if program == "oom_vmem":
            with pytest.warns(hloscope.HloWarning, match="%blocked_matmul.1 .* may not fit"):
                assert hloscope.check(folder).findings == ()
            continue
        findings = hloscope.check(analyses_of(folder)).findings
        if program == "oom_hbm":
            assert (findings[0].kind, findings[0].sources[0].line) == ("out-of-memory", 120)
            continue
        found = [(each.kind, round(each.bytes / MIB)) for each in findings]
        assert found == PLANTED.get(program, []), folder.name
        if findings and program not in WITHOUT_A_LINE:
            assert str(findings[0].sources[0]) in planted_lines(folder), folder.name


def test_a_budget_names_the_attention_matrix(tpu_folder):
    folder = tpu_folder / "fault_attention_matrix-tpu-v5p"
    (rule,) = hloscope.check(analyses_of(folder), max_peak="1GiB").rules
    assert str(rule.sources[0]) in planted_lines(folder)


def test_the_copies_are_those_from_before_anything_was_put_in_vmem(tpu_folder):
    for folder in folders(tpu_folder, "*-tpu-*"):
        (path,) = folder.glob("*before_buffer_assignment.hlo.pb")
        before, after = hloscope.copies(path), hloscope.copies(analyses_of(folder))
        sizes = [Counter((c.computation, c.bytes) for c in each.copies) for each in (before, after)]
        assert sizes[0] == sizes[1], folder.name
        assert not before.prefetches, folder.name
        assert not after.of_cause("unknown"), folder.name


def test_no_instruction_of_a_compiled_module_is_dead_as_a_whole(tpu_folder):
    for folder in folders(tpu_folder):
        assert not hloscope.dead(analyses_of(folder)).of_cause("unused-result"), folder.name
    assert not hloscope.dead(analyses_of(tpu_folder / "gpt_fsdp-tpu-v5e")).of_cause("unused-output")
    module = hloscope.load(tpu_folder / "fault_attention_matrix-tpu-v5p")
    assert not passes.remove_dead_code(module)


@pytest.mark.parametrize("program", ["mlp", "spmd", "transformer"])
def test_pytorchs_arguments_and_lines(tpu_folder, program):
    analyses = analyses_of(tpu_folder / f"torch_{program}-cpu-torch2.9")
    names = [each.name for each in hloscope.donation(analyses).arguments]
    assert len(set(names)) == len(names)
    largest = hloscope.summary(analyses).largest[:10]
    assert {line.file for each in largest for line in each.sources} == {"models/torch_dump.py"}
