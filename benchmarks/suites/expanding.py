"""Small inputs that stand for something huge. Each should be answered or refused in seconds."""

import gzip
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from subprocess import DEVNULL

from benchmarks import generate, timing

DEVICES = 1 << 20
LINES = 4_900_000
PATIENCE = 30
COMMANDS = ["summary", "check", "collectives", "collectives --json", "memory", "domains", "diff"]


def _module(lines: Iterable[str], count: str = "num_partitions") -> str:
    return "\n".join(
        [
            f"HloModule m, is_scheduled=true, {count}={DEVICES}",
            "add {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n s = f32[] add(a, b)\n}",
            f"ENTRY main {{\n x = f32[{DEVICES},{DEVICES}] parameter(0)",
            *(f" v{n} = f32[{DEVICES},{DEVICES}] {line}" for n, line in enumerate(lines)),
            "}\n",
        ]
    )


_SPLITS = [(1 << n, DEVICES >> n) for n in range(1, 20)]
_IOTAS = [f"[{a},{b}]<=[{c},{d}]T(1,0)" for a, b in _SPLITS for c, d in _SPLITS]
_MESHES = [
    f"mesh['x'={a},'y'={b}], device_ids=([{c},{d}]T(1,0))" for a, b in _SPLITS for c, d in _SPLITS
]
_REDUCE = "all-reduce(x), channel_id=1, use_global_device_ids=true, to_apply=add, replica_groups="

MODULES = {
    "distinct iota groups": _module(_REDUCE + iota for iota in _IOTAS),
    "distinct mesh groups": _module(f"{_REDUCE}{mesh} {{'x'}}" for mesh in _MESHES),
    "one group, repeated": _module([f"{_REDUCE}[1,{DEVICES}]<=[{DEVICES}]"] * 2000),
    "pairs, in each partition": _module(
        f"collective-permute(x), source_target_pairs={{{{0,0}}}}, frontend_attributes={{n={n}}}"
        for n in range(300)
    ),
    "iota shardings": _module(f"negate(x), sharding={{devices={iota}}}" for iota in _IOTAS),
    "mesh shardings": _module(f"negate(x), sharding={{{m}, [{{'y'}}, {{}}]}}" for m in _MESHES),
}


def _log(line: str, middle: str = generate.chain(10)) -> str:
    half = f"{line}\n" * (LINES // 2)
    return half + middle + half


LOGS: dict[str, Callable[[], str]] = {
    "blank log": partial(_log, ""),
    "log of letters": partial(_log, "x"),
    "log with prefixes": partial(_log, "I0412 08:15:03.44 a.py:8] f(x)=[1]"),
    "log of failures": partial(_log, "Failed to x"),
    "log without a module": partial(_log, "f(x)=1", ""),
    "log of near misses": partial(_log, "ROOT"),
}


def run(files: list[Path]) -> None:
    print("Each cell is the seconds of a whole process, and its exit status unless that is 0.\n")
    inputs = {name: partial(str, text) for name, text in MODULES.items()} | LOGS
    timing.print_table(["input", *COMMANDS], (_row(name, make()) for name, make in inputs.items()))


def _row(name: str, text: str) -> list[str]:
    with tempfile.NamedTemporaryFile(suffix=".hlo.gz") as file:
        Path(file.name).write_bytes(gzip.compress(text.encode(), compresslevel=1))
        return [name, *(_cell(command, file.name) for command in COMMANDS)]


def _cell(command: str, file: str) -> str:
    sources = [file, file] if command == "diff" else [file]
    arguments = [sys.executable, "-m", "hloscope", *command.split(), *sources]
    start = time.perf_counter()
    try:
        status = subprocess.call(arguments, stdout=DEVNULL, stderr=DEVNULL, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE}"
    return f"{time.perf_counter() - start:.1f}" + (f" ({status})" if status else "")
