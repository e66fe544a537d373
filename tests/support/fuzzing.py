"""A mutation fuzzer for the readers, and for all that can be done with what they accept.

A case is a number, from which its input follows. Cases run in a child process under
caps on memory and time, so that a crash or a hang is recorded and the run goes on.
"""

import bz2
import ctypes
import gzip
import io
import lzma
import multiprocessing
import os
import random
import re
import resource
import signal
import tarfile
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

from support import excerpts, exercises, pastes, samples
from support.mutations import (
    damage_bytes,
    damage_structure,
    damage_text,
    misused_opcode,
    repeatedly,
)

import hloscope
from hloscope.formats.assignment.text import read_assignment_text
from hloscope.formats.files.streams import encoded

_TESTS = Path(__file__).parents[1]
_SEEDS = Path(__file__).parent / "seeds"
_MOST_BYTES = 2 << 30
_MOST_SECONDS = 10
_LARGEST_SEED = 2500


@cache
def _modules():
    """Our own fixtures, and the small files under HLOSCOPE_FUZZ_SEEDS if that is set."""
    folders = [_TESTS, *map(Path, os.environ.get("HLOSCOPE_FUZZ_SEEDS", "").split())]
    paths = [path for folder in folders for path in sorted(folder.rglob("*.hlo"))]
    texts = [path.read_text() for path in paths if path.stat().st_size <= _LARGEST_SEED]
    return [samples.CALLS, pastes.MODULE, *(re.sub(r"(?m)^//.*\n", "", text) for text in texts)]


@cache
def _dump():
    return {path.name: path.read_bytes() for path in sorted(_SEEDS.iterdir())}


def _dumped(ending):
    return next(data for name, data in _dump().items() if name.endswith(ending))


def _module(rng):
    """Short modules are preferred: they try as much syntax in less time."""
    return min(rng.choices(_modules(), k=rng.choice([1, 3])), key=len)


def _text(rng):
    return repeatedly(damage_text, _module(rng), rng)


def _structure(rng):
    return repeatedly(damage_structure, _module(rng), rng)


def _either(rng):
    return rng.choice([_text, _structure])(rng)


def _pasted(rng):
    text = rng.choice([pastes.MODULE, _module(rng)])
    for change in rng.choices(list(pastes.CHANGES.values()), k=rng.choice([1, 1, 2])):
        with suppress(IndexError):  # one change quotes a line, which another may have joined
            text = change(text)
    return repeatedly(damage_text, text, rng)


def _excerpt(rng):
    text = rng.choice(list(excerpts.FORMS.values()))(excerpts.LINES)
    return repeatedly(damage_text, text, rng)


def _cut(rng):
    return excerpts.cut(rng.choice([_module, _module, _either])(rng), rng)


def _encoded(rng):
    data = _module(rng).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"]))
    data = _compressed(data, rng)
    # Damaged bytes so rarely load that a short run might otherwise never get past the decoder.
    return data if rng.random() < 0.25 else repeatedly(damage_bytes, data, rng)


def _proto(rng):
    return repeatedly(damage_bytes, _dumped(".hlo.pb"), rng)


def _assignment(rng):
    texts = [_dumped(end).decode() for end in ("-buffer-assignment.txt", "-live-range.txt")]
    texts = rng.choice([texts, ["\n".join(texts)]])
    which = rng.randrange(len(texts))
    texts[which] = repeatedly(damage_text, texts[which], rng)
    return texts


def _files(rng):
    """A dump with a file missing, renamed or damaged."""
    files = {name: data for name, data in _dump().items() if rng.random() < 0.8}
    name, data = rng.choice(list(_dump().items()))
    if rng.random() < 0.3:
        name = re.sub("[\0/\udcff]", "_", repeatedly(damage_text, name, rng))[:60] or "x"
    elif name.endswith(".pb"):
        data = damage_bytes(data, rng)
    else:
        data = encoded(rng.choice([damage_text, damage_structure])(data.decode(), rng))
    return {**files, name.strip(".") or "x": data}


def _archive(rng):
    name = rng.choice(
        ["m.hlo", "dump/module_0001.m.before_optimizations.txt", "d" * 120 + "/m.hlo"]
    )
    plain = rng.choice(_archives(name))
    if rng.random() < 0.2:
        return damage_bytes(_compressed(plain, rng), rng)
    at = rng.choice([200, 600, len(plain)])  # headers are a small part of an archive
    data = repeatedly(damage_bytes, plain[:at], rng) + plain[at:]
    if not plain.startswith(b"PK") and rng.random() < 0.8:
        header = data[:148] + b" " * 8 + data[156:512]
        data = data[:148] + b"%06o\0 " % sum(header) + data[156:]
    return _compressed(data, rng)


@cache
def _archives(name):
    data = b"HloModule m\nENTRY e {\n  ROOT x = f32[] parameter(0)\n}\n"
    streams = []
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2):
        streams.append(io.BytesIO())
        with zipfile.ZipFile(streams[-1], "w") as archive:
            archive.writestr(zipfile.ZipInfo(name), data, method)
    for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        streams.append(io.BytesIO())
        with tarfile.open(fileobj=streams[-1], mode="w", format=form) as archive:
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return [stream.getvalue()[:3072] for stream in streams]


def _compressed(data, rng):
    kind = rng.random()
    if kind < 0.05:
        return lzma.compress(data, preset=0)
    if kind < 0.1:
        return bz2.compress(data, 1)
    return gzip.compress(data, mtime=0) if kind < 0.3 else data


def _read(source, **options):
    module = hloscope.loads(source, **options)
    exercises.prints_what_it_reads(module)
    return module


def _read_folder(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        hloscope.memory(folder)
        # A whole file stands in for a damaged one, so each is also read by itself.
        for file in hloscope.list_dump(folder).choose().files.values():
            hloscope.load(file.name)


def _use(source, **options):
    module = _read(source, **options)
    for step in exercises.library_steps(module, random.Random(0)):
        with suppress(hloscope.HloError):
            step()


# Each kind of case: its share, how its input is made, and what is done with that.
KINDS = {
    "text": (150, _text, _read),
    "structure": (150, _structure, _read),
    "strict": (400, _either, lambda text: _read(text, strict=True)),
    "pasted": (80, _pasted, _read),
    "excerpt": (30, _excerpt, _read),
    "cut": (50, _cut, lambda text: _read(text, partial=True)),
    "everything, cut": (15, _cut, lambda text: _use(text, partial=True)),
    "bytes": (20, _encoded, _read),
    "proto": (20, _proto, _read),
    "assignment": (110, _assignment, lambda texts: read_assignment_text(*texts)),
    "archive": (50, _archive, _read),
    "folder": (15, _files, _read_folder),
    "everything": (10, _structure, _use),
    "misuse": (5, misused_opcode, _use),
}
_TURNS = [kind for kind, (share, _, _) in KINDS.items() for _ in range(share // 5)]


def kind_of(case):
    return _TURNS[case % len(_TURNS)]


def input_of(case):
    return KINDS[kind_of(case)][1](random.Random(case))


def run_case(case):
    KINDS[kind_of(case)][2](input_of(case))


def fuzz(cases, run=run_case):
    """Yield each failure as (case, description), and last the count of each kind and outcome."""
    context = multiprocessing.get_context("spawn")
    done = context.RawValue(ctypes.c_int64, 0)
    accepted = context.RawArray(ctypes.c_bool, len(cases))
    while done.value < len(cases):
        failures, sender = context.Pipe(duplex=False)
        child = context.Process(
            target=_work, args=(run, cases, done, accepted, sender), daemon=True
        )
        child.start()
        sender.close()
        with failures, suppress(EOFError):
            while True:
                yield failures.recv()
        child.join()
        if done.value < len(cases):
            is_late = child.exitcode == -signal.SIGPROF
            yield cases[done.value], "too slow" if is_late else f"crash, status {child.exitcode}"
            done.value += 1
    yield None, Counter(zip(map(kind_of, cases), accepted, strict=True))


def _work(run, cases, done, accepted, failures):
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore", hloscope.HloWarning)
    for case in cases[done.value :]:
        # The signal ends the process: compiled code would not stop to run a handler.
        signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
        try:
            try:
                run(case)
                accepted[done.value] = True
            except hloscope.HloError as error:
                str(error)
        except Exception:
            failures.send((case, traceback.format_exc(limit=-4)))
        done.value += 1
