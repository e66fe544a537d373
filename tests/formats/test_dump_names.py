import pytest

from hloscope.formats.dump_names import read_name


@pytest.mark.parametrize(
    ("name", "stage", "module", "platform", "step", "pass_name"),
    [
        ("jit_f.before_optimizations", "before_optimizations", "jit_f", None, None, None),
        ("jit_f.cpu_after_optimizations", "after_optimizations", "jit_f", "cpu", None, None),
        (
            "jit_f.sm_9.0a_gpu_after_optimizations",
            "after_optimizations",
            "jit_f",
            "gpu",
            None,
            None,
        ),
        ("jit_f.gfx90a_gpu_after_optimizations", "after_optimizations", "jit_f", "gpu", None, None),
        ("jit_f.cl_8139.after_optimizations", "after_optimizations", "jit_f", None, None, None),
        (
            "Sync.1234.sm_8.0_gpu_after_optimizations",
            "after_optimizations",
            "Sync.1234",
            "gpu",
            None,
            None,
        ),
        ("Sync.1234.before_optimizations", "before_optimizations", "Sync.1234", None, None, None),
        (
            "G.1234.0005.p.after_cse.before_dce",
            "0005.p.after_cse.before_dce",
            "G.1234",
            None,
            5,
            "cse",
        ),
        ("0005.p.after_cse.before_dce", "0005.p.after_cse.before_dce", "", None, 5, "cse"),
        ("f.0042.copies.after_adding", "0042.copies.after_adding", "f", None, 42, "copies"),
        ("f.snapshot.-37", "snapshot.-37", "f", None, None, None),
    ],
)
def test_module_files(name, stage, module, platform, step, pass_name):
    for timestamp in ("", "1700000000123456."):
        read = read_name(f"{timestamp}module_0012.{name}")
        assert (read.module_id, read.module_name, read.stage) == (12, module, stage)
        assert (read.platform, read.step, read.pass_name) == (platform, step, pass_name)


@pytest.mark.parametrize(
    "suffix",
    [
        "thunk_sequence_after_thunk_passes",
        "cpu_after_optimizations-buffer-assignment",
        "after_optimizations-memory-usage-report",
        "priority_fusion_dump",
    ],
)
def test_clutter(suffix):
    assert read_name(f"module_0012.jit_f.{suffix}") is None
