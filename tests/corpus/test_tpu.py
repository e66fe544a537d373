"""The TPU and PyTorch/XLA archives, as users would pass them: every command, and their errors."""

import json
import os
import random
from pathlib import Path

import pytest
from support.exercises import command_lines, run_command

import hloscope

GIB = 1 << 30
FOLDER = Path(os.environ.get("HLOSCOPE_CORPUS") or "absent", "tpu").resolve()
NAMES = [path.name.removesuffix(".tar.xz") for path in sorted(FOLDER.glob("*.tar.xz"))]


def test_no_archive_is_left_out(corpus):
    assert sorted(json.loads((corpus / "tpu/answers.json").read_text())) == sorted(NAMES)


@pytest.mark.filterwarnings("ignore::hloscope.HloWarning")
@pytest.mark.parametrize("name", NAMES)
def test_every_command_answers_strictly(name, tpu_folder):
    path = tpu_folder / name
    for arguments in command_lines(path, hloscope.load(path, strict=True), random.Random(0)):
        for form in ([], ["--json"]) if arguments[0] not in ("facts", "html") else ([],):
            result = run_command([*arguments, "--strict", *form])
            assert result.exit_code == 0, (arguments, result.stderr)


def test_a_compile_that_ran_out_of_scoped_vmem_is_not_passed_as_fitting(tpu_folder):
    with pytest.warns(hloscope.HloWarning, match=r"%blocked_matmul.1 \(models/tpu.py:44\) may not"):
        report = hloscope.check(tpu_folder / "oom_vmem-tpu-v5e", fail_on="out-of-memory")
    assert report.rules[0].outcome == "undecided"
    assert hloscope.check(tpu_folder / "pallas_matmul-tpu-v6e", fail_on="out-of-memory").ok


@pytest.mark.parametrize(
    ("name", "peak", "capacity", "largest"),
    [
        ("oom_hbm-tpu-v5e", 18.29 * GIB, 15.75 * GIB, None),
        ("oom_hbm-tpu-v5e-jax0.10.2", 20.29 * GIB, 15.75 * GIB, None),
        ("oom_hbm-tpu-v5e-jax0.6.2", 20.24 * GIB, 15.75 * GIB, 12 * GIB),
        ("oom_vmem-tpu-v5e", 28 << 20, 16 << 20, 28 << 20),
    ],
)
def test_the_compilers_own_errors(name, peak, capacity, largest, tpu_folder):
    report = hloscope.memory(tpu_folder / name / "error.txt")
    assert report.evidence == "error"
    assert (report.peak_bytes, report.capacity_bytes) == (pytest.approx(peak), capacity)
    assert max((each.bytes for each in report.buffers), default=None) == largest
