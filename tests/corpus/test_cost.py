"""`cost` on real dumps, and `profile` on real traces of GPUs."""

import json

import pytest

import hloscope

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.HloWarning")

# Products dominate these, they run on one device, and XLA rematerializes nothing in them.
PROGRAMS = """callbacks convnet_flax cudnn_attention decode_kv fault_attention_matrix
    fault_loop_copy gpt_scan_remat gpt_unrolled mlp_small moe odd_dtypes offload_activations
    switch_branches torch_mlp torch_transformer"""


@pytest.mark.parametrize("program", PROGRAMS.split())
def test_optimizing_keeps_the_flops(program, dumps_folder, tpu_folder):
    dumps = [each for folder in (dumps_folder, tpu_folder) for each in folder.glob(f"{program}-*")]
    assert dumps
    for dump in dumps:
        before, after = (
            hloscope.cost(dump, stage=stage) for stage in ("before_optimizations", None)
        )
        assert after.flops == pytest.approx(before.flops, rel=0.15), dump.name
        assert sum(each.flops for each in after.by_source) == after.flops
        assert sum(each.bytes_accessed for each in after.by_function) == after.bytes_accessed
        assert (after.chip is not None) == ("-tpu-" in dump.name)


def test_sharding_divides_the_flops(dumps_folder, tpu_folder):
    for dump in [*dumps_folder.glob("gpt_fsdp*"), *tpu_folder.glob("gpt_fsdp*")]:
        before, after = (
            hloscope.cost(dump, stage=stage) for stage in ("before_optimizations", None)
        )
        assert 8 * after.flops == pytest.approx(before.flops, rel=0.02), dump.name


def test_the_chip_and_the_unrolling_of_real_dumps(dumps_folder):
    assert hloscope.cost(dumps_folder / "full_folder-gpu").chip.name == "h100"
    repeats = [
        hloscope.cost(dumps_folder / name, stage="before_optimizations").compiling.repeats[:1]
        for name in ("gpt_unrolled-gpu", "gpt_scan_remat-gpu", "rng_mix-gpu")
    ]
    assert [[each.times for each in found] for found in repeats] == [[4], [], []]


@pytest.mark.parametrize("name", ["attention-mi300", "convolution-8xmi300"])
def test_times_are_those_that_jax_reads(name, corpus):
    ((label, answers),) = json.loads((corpus / "profiles/answers.json").read_text())[name].items()
    report = hloscope.profile(corpus / "profiles" / f"{name}.xplane.pb.xz")
    devices = len(report.devices)
    assert report.programs[0].name == label
    found = {e.name: (round(e.seconds * 1e9 * devices), e.count) for e in report.instructions}
    assert found == {
        k: (v["nanoseconds"], round(v["kernels"] / devices)) for k, v in answers.items()
    }
    assert {each.runs for each in report.instructions} == {5}
    # No kernel beats the chip: an MI300X, or at most the 2.5 PFLOP/s of an MI355X.
    assert max(each.flops_per_second for each in report.instructions) < 1.3e15
