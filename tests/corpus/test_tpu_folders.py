"""Real dumps and profiles as sources: which modules they hold, and that none seems stale."""

import json

import pytest

import hloscope
from hloscope.formats.dump.runs import choose_format, compare_stages


def test_a_tpu_folder_is_one_module_with_its_assignment(tpu_folder):
    folders = sorted(tpu_folder.glob("*-tpu-*"))
    assert folders
    for folder in folders:
        (module,) = hloscope.list_dump(folder).modules
        assert (module.stage().name, module.stage().platform) == ("after_optimizations", "tpu")


def test_no_file_of_a_single_run_seems_stale(tpu_folder):
    stages = [stage for each in hloscope.list_dump(tpu_folder).modules for stage in each.stages]
    assert len(stages) > 250
    for stage in stages:
        assert choose_format(stage.files, stage.options) == ("proto", None, None)
        assert compare_stages(stage.file, "proto", stage.other_stage) is None


@pytest.mark.parametrize("name", ["mlp_small-tpu-v5e", "oom_hbm-tpu-v5e-jax0.6.2"])
def test_the_last_stage_has_the_same_exact_peak(corpus, tpu_folder, name):
    answers = json.loads((corpus / "tpu/answers.json").read_text())
    expected = next(value for key, value in answers.items() if key.removesuffix(".tar.xz") == name)
    last = hloscope.list_dump(tpu_folder / name).choose(stage="last")
    for source in (last.load(), *(file.name for file in last.files.values())):
        report = hloscope.memory(source)
        assert (report.peak_bytes, report.exact) == (expected["peak_bytes"], True)


def test_adam_adds_its_state_to_the_arguments_of_the_second_step(tpu_folder):
    folder = tpu_folder / "torch_transformer-cpu-torch2.9"
    for source in (folder, folder / "graphs.txt.0"):
        reason = hloscope.graph_history(source).steps[1].reasons[0]
        assert (reason.kind, reason.changes[0].after) == ("argument-count", "48")


def test_profiles_have_every_instruction_that_ran(corpus):
    for name, programs in json.loads((corpus / "profiles/answers.json").read_text()).items():
        for label, kernels in programs.items():
            path = corpus / f"profiles/{name}.xplane.pb.xz"
            module = hloscope.load(path, module=label, strict=True)
            assert set(kernels) <= {i.name for c in module.computations for i in c.instructions}
            assert module.origin.platform == "gpu"
            assert hloscope.memory(module).exact
