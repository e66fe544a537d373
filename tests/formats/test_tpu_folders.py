"""The stages and side files that only a TPU's compiler writes."""

import pytest

from hloscope import list_dump, load
from hloscope.ir.origin import Companion

BASE = "module_0007.jit_f.cl_123"
TEXT = """HloModule jit_f, is_scheduled=true
ENTRY %main (x: f32[8]) -> f32[8] {
  %x = f32[8]{0} parameter(0)
  ROOT %y = f32[8]{0} tanh(%x)
}
"""
EARLY = ["before_optimizations", "after_optimizations_before_buffer_assignment"]
COMPILED = ["after_optimizations", "after_optimizations_after_buffer_assignment", "after_codegen"]
OUT_OF_MEMORY = ["after_optimizations", "oom_intermediate_module"]


def tpu_dump(folder, stages):
    for stage in stages:
        (folder / f"{BASE}.{stage}.txt").write_text(TEXT)
    (folder / f"{BASE}.after_optimizations-buffer-assignment.txt").write_text("allocation 0: ")
    (folder / f"{BASE}.target_arguments.txt").write_text("replica_count: 1")
    (folder / f"{BASE}.transfer_stats.txt").write_text("")
    (folder / "as_text.txt").write_text(TEXT)
    (folder / BASE).mkdir()
    (folder / BASE / "module.mlir").write_text("module {}")
    return folder


@pytest.mark.parametrize("late", [COMPILED, OUT_OF_MEMORY])
def test_the_default_has_the_assignment_and_last_is_still_the_last(tmp_path, late):
    (module,) = list_dump(tpu_dump(tmp_path, EARLY + late)).modules
    assert [stage.name for stage in module.stages] == EARLY + late
    assert {stage.platform for stage in module.stages} == {"tpu"}
    assert load(tmp_path).origin.stage == "after_optimizations"
    assert load(tmp_path, stage="last").origin.stage == late[-1]


@pytest.mark.parametrize("stage", [*EARLY, *COMPILED, "oom_intermediate_module"])
def test_stages_that_repeat_the_final_one_share_its_assignment(tmp_path, stage):
    tpu_dump(tmp_path, {*EARLY, *COMPILED, stage})
    for module in (load(tmp_path, stage=stage), load(tmp_path / f"{BASE}.{stage}.txt")):
        companions = module.origin.companions
        assert (Companion.ASSIGNMENT_TEXT in companions) == (stage not in EARLY)
        assert (Companion.CODEGEN_MODULE in companions) == (stage in COMPILED[:2])
        assert companions[Companion.TPU_TARGET]() == b"replica_count: 1"
