"""What the TPU compiler writes: text against proto, and collectives in each of their forms."""

import pytest

import hloscope
from hloscope.formats.text.printer import print_module
from hloscope.ir.verify import verify
from hloscope.ir.walks import all_instructions

MIB = 1 << 20
OPTIMIZED = ["after_optimizations_before_buffer_assignment", "after_optimizations", "after_codegen"]


def forms(folder, stage):
    """The proto of a stage, and each text of the same module."""
    (proto,) = folder.glob(f"*.{stage}.hlo.pb")
    (text,) = folder.glob(f"*.{stage}.txt")
    paths = [proto, text, *([folder / "as_text.txt"] if stage == "after_codegen" else [])]
    return [hloscope.load(path, strict=True) for path in paths]


@pytest.mark.parametrize("stage", ["after_optimizations", "after_codegen"])
@pytest.mark.parametrize(
    "name",
    [
        "callbacks-tpu-v5e",
        "decode_kv-tpu-v5e-jax0.6.2",
        "moe-tpu-v6e",
        "odd_dtypes-tpu-v6e",
        "pallas_matmul-tpu-v6e",
        "shard_map_collectives-tpu-7x",
    ],
)
def test_text_and_proto_give_the_same_module(tpu_folder, name, stage):
    proto, *texts = forms(tpu_folder / name, stage)
    for module in (proto, *texts):
        hloscope.verify(module)
        verify(module, semantics=True)
        printed = print_module(module)
        assert print_module(hloscope.loads(printed, strict=True)) == printed
    for text in texts:
        assert hloscope.diff(proto, text).same


@pytest.mark.parametrize("stage", OPTIMIZED)
def test_fused_collectives_are_counted_once(tpu_folder, stage):
    for module in forms(tpu_folder / "gpt_fsdp-tpu-v5e", stage):
        report = hloscope.collectives(module)
        gathers = report.totals["all-gather"]
        assert (gathers.count, round(gathers.bytes_out / MIB, 2)) == (8, 25.06)
        assert [each.done for each in report.of_kind("all-gather") if each.between] == [
            "async-collective-done",
            "async-collective-done.1",
        ]
        (scatter,) = report.of_kind("reduce-scatter")
        assert (scatter.bytes_in, scatter.bytes_out) == (MIB, MIB // 8)


@pytest.mark.parametrize("chip", ["7x", "v5e"])
def test_compiling_keeps_the_collectives_of_a_shard_map(tpu_folder, chip):
    folder = tpu_folder / f"shard_map_collectives-tpu-{chip}"

    def outline(module):
        return sorted((c.kind, c.runs, c.groups) for c in hloscope.collectives(module).collectives)

    with pytest.warns(hloscope.HloWarning, match="not partitioned"):
        written = outline(forms(folder, "before_optimizations")[0])
    assert len(written) == 5
    for stage in OPTIMIZED:
        for module in forms(folder, stage):
            assert outline(module) == written
            assert hloscope.summary(module).collectives == 5


def test_what_the_sparse_core_runs_has_a_count(tpu_folder):
    for module in forms(tpu_folder / "moe-tpu-v6e", "after_codegen"):
        counts = hloscope.RunCounts(module)
        moves = [each for each in all_instructions(module) if each.opcode in ("gather", "scatter")]
        assert "sparsecore" in {each.parent.thread for each in moves}
        assert {counts.runs(each) for each in moves} == {1}


def test_transfers_to_the_host_are_not_collectives(tpu_folder):
    assert hloscope.collectives(tpu_folder / "callbacks-tpu-v5e").collectives == ()
