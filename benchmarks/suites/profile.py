"""`hloscope profile` on a million events, as a whole process, beside JAX only reading them."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.profiler import ProfileData

from benchmarks.suites.process import PEAK
from benchmarks.timing import print_table

SIZES = (100_000, 1_000_000)
INSTRUCTIONS = 2_000

OURS = "import sys, hloscope; hloscope.profile(*sys.argv[1:])"
THEIRS = (
    "import sys; from jax.profiler import ProfileData; data = ProfileData.from_file(sys.argv[1])"
    "; all(list(e.stats) or 1 for p in data.planes for l in p.lines for e in l.events)"
)
STATS = ("correlation_id", "kernel_details", "tf_op", "name", "hlo_op", "hlo_module", "program_id")


def run(files: list[Path]) -> None:
    columns = ["trace", "events", "file, MB", "seconds", "peak, MB", "JAX, s", "JAX, MB"]
    forms = {"GPU, generated": _gpu, "TPU, generated": _tpu, "CPU, real": _cpu}
    print_table(columns, (_row(name, make, n) for name, make in forms.items() for n in SIZES))


def _row(name: str, make: Callable[[Path, int], list[Path]], events: int) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        paths = make(Path(folder), events)
        planes = ProfileData.from_file(str(paths[0])).planes
        count = sum(1 for plane in planes for line in plane.lines for _ in line.events)
        size = paths[0].stat().st_size // 10**6
        return [name, count, size, *_measured(OURS, paths), *_measured(THEIRS, paths[:1])]


def _measured(program: str, paths: list[Path]) -> tuple[float, int]:
    """The least wall time of three runs, and the peak of memory."""
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        kibibytes = int(subprocess.check_output([sys.executable, "-c", program + PEAK, *paths]))
        runs.append((time.perf_counter() - start, kibibytes * 1024 // 10**6))
    return min(runs)


def _gpu(folder: Path, events: int) -> list[Path]:
    """One stream, whose kernels have the seven stats that real ones do."""
    names = [*STATS, "jit_step", "XlaModule:", *(f"x{n + 1}" for n in range(INSTRUCTIONS))]
    kernels = (
        f"events {{ metadata_id: {n % INSTRUCTIONS + 1} offset_ps: {n * 10**7} duration_ps: 9000000"
        f" stats {{ metadata_id: 1 uint64_value: {n} }} stats {{ metadata_id: 2 ref_value: 9 }}"
        f" stats {{ metadata_id: 3 ref_value: 9 }} stats {{ metadata_id: 4 ref_value: 9 }}"
        f" stats {{ metadata_id: 5 ref_value: {n % INSTRUCTIONS + 10} }}"
        f" stats {{ metadata_id: 6 ref_value: 8 }} stats {{ metadata_id: 7 int64_value: 1 }} }}"
        for n in range(events)
    )
    return _written(folder, "GPU", f'lines {{ name: "Stream #1" {"".join(kernels)} }}', names, "")


def _tpu(folder: Path, events: int) -> list[Path]:
    operations = (
        f"events {{ metadata_id: {n % INSTRUCTIONS + 1} offset_ps: {n * 10**7} duration_ps: 9000000"
        f" stats {{ metadata_id: 1 int64_value: {n * 10**7} }}"
        f" stats {{ metadata_id: 2 int64_value: 9000000 }} }}"
        for n in range(events)
    )
    names = ["device_offset_ps", "device_duration_ps", "program_id", "hlo_module"]
    shared = (
        'stats { metadata_id: 3 int64_value: 1 } stats { metadata_id: 4 str_value: "jit_step" }'
    )
    return _written(
        folder, "TPU", f'lines {{ name: "XLA Ops" {"".join(operations)} }}', names, shared
    )


def _written(folder: Path, device: str, lines: str, names: list[str], shared: str) -> list[Path]:
    """Write a profile of one device, and the module that it ran."""
    tables = [
        f'event_metadata {{ key: {n} value {{ name: "x{n}" {shared} }} }}'
        for n in range(1, INSTRUCTIONS + 1)
    ]
    tables += [
        f'stat_metadata {{ key: {n} value {{ name: "{s}" }} }}' for n, s in enumerate(names, 1)
    ]
    trace, module = folder / "host.xplane.pb", folder / "step.hlo"
    plane = f'planes {{ name: "/device:{device}:0" {lines} {"".join(tables)} }}'
    trace.write_bytes(ProfileData.text_proto_to_serialized_xspace(plane))
    steps = "".join(f"x{n + 1} = f32[1024] sine(x{n})\n" for n in range(INSTRUCTIONS))
    module.write_text(f"HloModule jit_step\nENTRY main {{\nx0 = f32[1024] parameter(0)\n{steps}}}")
    return [trace, module]


def _cpu(folder: Path, events: int) -> list[Path]:
    """A loop that is really traced. Each trip leaves about eight events."""

    @jax.jit
    def iterate(w, trips):
        return jax.lax.fori_loop(0, trips, lambda _, x: jnp.tanh(x @ w), w)

    w = jnp.eye(32)
    iterate(w, 1).block_until_ready()
    with jax.profiler.trace(folder):
        iterate(w, events // 8).block_until_ready()
    return list(folder.rglob("*.xplane.pb"))
