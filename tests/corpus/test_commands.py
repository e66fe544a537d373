"""Every command on a seeded sample of the corpus; HLOSCOPE_COMMAND_CASES sets its size."""

import json
import lzma
import os
import random

import pytest
from support.exercises import command_lines, run_command

import hloscope

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.HloWarning")


def run_every_command(path, rng):
    for arguments in command_lines(path, hloscope.load(path), rng):
        run_command(arguments)
        run_command([*arguments, "--json"])


def test_small_cases(corpus, tmp_path):
    texts = []
    for path in sorted(corpus.glob("*/*.jsonl.xz")):
        with lzma.open(path, "rt") as lines:
            cases = [json.loads(line) for line in lines if len(line) < 20_000]
        texts += [case["hlo"] for case in cases if "rejected" not in path.name]
    rng = random.Random(0)
    for text in rng.sample(
        texts, min(len(texts), int(os.environ.get("HLOSCOPE_COMMAND_CASES", 60)))
    ):
        (tmp_path / "case.hlo").write_text(text)
        run_every_command(tmp_path / "case.hlo", rng)


@pytest.mark.parametrize("name", ["mlp_small-cpu", "decode_kv-gpu", "fault_loop_copy-gpu"])
def test_archives(corpus, name):
    run_every_command(corpus / "jax" / f"{name}.tar.xz", random.Random(0))
