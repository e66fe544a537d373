"""`largest_fit` on what the TPU compiler really answers, and how far a CPU's peaks are off."""

import json
import re

import hloscope


def verdict(compile):
    report = hloscope.largest_fit(compile, highest=1)
    return report.size, report.confirmed


def test_it_agrees_with_the_tpu_compiler(tpu_folder):
    folders = sorted(tpu_folder.glob("*-tpu-*"))
    assert len(folders) > 30
    for folder in folders:
        error = folder / "error.txt"
        if error.exists():

            def fail(size, error=error):
                raise RuntimeError(error.read_text())

            assert verdict(fail) == (None, True), folder.name
        dumped = verdict(lambda size, folder=folder: folder)
        if folder.name.startswith("oom_vmem"):  # its dump stops before the kernel's size is known
            assert dumped == (1, False)
        else:
            assert dumped == (None if error.exists() else 1, True), folder.name


def test_cpu_peaks_are_as_far_off_as_the_docs_say(corpus):
    peaks = {
        name: answer["peak_bytes"]
        for kind in ("jax", "tpu")
        for name, answer in json.loads((corpus / kind / "answers.json").read_text()).items()
        if answer.get("peak_bytes") and not name.startswith("full_folder")  # that is mlp_small
    }

    def spread(variant, least):
        """Return how many programs are compared, and the lowest and highest ratio."""
        matches = [re.fullmatch(rf"(\w+)-{variant}", name) for name in peaks if peaks[name] > least]
        pairs = [(f"{m[1]}-cpu", m[0]) for m in matches if m and f"{m[1]}-cpu" in peaks]
        ratios = [round(peaks[cpu] / peaks[other], 1) for cpu, other in pairs]
        return len(dict(pairs)), min(ratios), max(ratios)

    assert spread("gpu", 100 << 20) == (10, 0.5, 1.8)
    assert spread("gpu", 0) == (22, 0.2, 1.8)
    assert spread("tpu-.*", 100 << 20) == (5, 0.8, 1.4)
    assert spread("tpu-.*", 0) == (18, 0.8, 43.6)
