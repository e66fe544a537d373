"""Savings on real dumps. Those of the healthy programs are pinned, so that a new one is read."""

import pytest

import hloscope

MIB = 1 << 20


def kinds(folder):
    return [each.kind for each in hloscope.memory(folder).savings]


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_donating_saves_what_the_twin_that_donates_shows(dumps_folder, backend):
    before = hloscope.memory(dumps_folder / f"fault_missed_donation-{backend}")
    fall = before.peak_bytes - hloscope.memory(dumps_folder / f"gpt_unrolled-{backend}").peak_bytes
    (saving,) = (each for each in before.savings if each.kind == "donate")
    assert abs(saving.bytes - fall) < before.peak_bytes / 50


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("fault_attention_matrix-gpu", "chunk"),
        ("fault_attention_matrix-tpu-v5p", "chunk"),
        ("fault_dead_carry_nested-gpu", "dead-loop-state"),
        ("fault_missed_donation-tpu-v5e", "donate"),
        ("fault_padding_gather-tpu-v5e", "padding"),
        ("fault_unused_arg-tpu-v5e", "unused-argument"),
        ("oom_hbm-tpu-v5e", "rematerialize"),
        ("oom_hbm-tpu-v5e-jax0.6.2", "rematerialize"),
    ],
)
def test_the_first_saving_undoes_the_planted_fault(dumps_folder, tpu_folder, name, kind):
    folder = (tpu_folder if "-tpu-" in name else dumps_folder) / name
    report = hloscope.memory(folder)
    first = report.savings[0]
    assert first.kind == kind
    assert first.bytes > 0.4 * report.peak_bytes
    promised = {each.saving_bytes for each in hloscope.check(folder).findings}
    assert first.bytes in promised or name.startswith("oom")


def test_healthy_programs_get_only_the_usual_trades_of_time_for_memory(dumps_folder, tpu_folder):
    folders = sorted([*dumps_folder.glob("*-?pu*"), *tpu_folder.glob("*-?pu*")])
    skipped = ("fault_", "oom_", "format_", "gpt_huge")
    found = {each.name: kinds(each) for each in folders if not each.name.startswith(skipped)}
    assert len(found) > 60
    assert {name: listed for name, listed in found.items() if listed} == {
        "convnet_flax-cpu": ["rematerialize"],
        "convnet_flax-gpu": ["rematerialize"],
        "gpt_scan_remat-cpu-jax0.4.30": ["chunk"],  # attention scores
        "gpt_unrolled-cpu": ["rematerialize"],
        "moe-cpu": ["chunk"],  # the experts' hidden arrays
        "moe-gpu": ["chunk"],
        "offload_activations-gpu": ["chunk"],  # logits
    }
