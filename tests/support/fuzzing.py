"""A mutation fuzzer for the readers, and for all that can be done with what they accept.

A case is a number, from which its input follows. Each kind of case has a function that makes the
input, and one that asks of it what a user would.
"""

import bz2
import gzip
import io
import lzma
import random
import re
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path

from support import excerpts, exercises, pastes
from support import fuzz_seeds as seeds
from support.mutations import (
    damage_bytes,
    damage_json,
    damage_message,
    damage_structure,
    damage_text,
    misused_opcode,
    repeatedly,
)

import hloscope
from hloscope.formats.assignment.text import read_assignment_text
from hloscope.formats.files.streams import decoded, encoded
from hloscope.formats.text.opcode_word import OpcodeWord
from hloscope.ir.walks import all_instructions

_CHANGES = list(pastes.CHANGES.values())


def _text(rng):
    return repeatedly(damage_text, seeds.module(rng), rng)


def _structure(rng):
    return repeatedly(damage_structure, seeds.module(rng), rng)


def _either(rng):
    return rng.choice([_text, _structure])(rng)


def _as_pasted(text, rng, counts):
    for change in rng.choices(_CHANGES, k=rng.choice(counts)):
        with suppress(IndexError, UnicodeError):  # Not every change suits every text.
            text = change(text)
    return text


def _pasted(rng):
    text = _as_pasted(rng.choice([pastes.MODULE, seeds.module(rng)]), rng, [1, 1, 2])
    return repeatedly(damage_text, text, rng)


def _excerpt(rng):
    damage = rng.choice([damage_text, damage_structure])
    return _as_pasted(repeatedly(damage, seeds.excerpt(rng), rng), rng, [0, 0, 1])


def _cut(rng):
    return excerpts.cut(rng.choice([seeds.module, seeds.module, _either])(rng), rng)


def _error(rng):
    """A log with an error, and perhaps with a second one or with some HLO."""
    other = rng.choice([seeds.error, seeds.error, seeds.module, seeds.excerpt])
    parts = [seeds.error(rng), other(rng) if rng.random() < 0.3 else ""]
    rng.shuffle(parts)
    damage = rng.choice([damage_text, damage_text, damage_structure, excerpts.cut])
    return encoded(_as_pasted(repeatedly(damage, "".join(parts), rng), rng, [0, 0, 1]))


def _encoded(rng):
    data = seeds.module(rng).encode(
        rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-32"]), "replace"
    )
    data = _compressed(data, rng)
    # Damaged bytes so rarely load that a short run might otherwise never get past the decoder.
    return data if rng.random() < 0.25 else repeatedly(damage_bytes, data, rng)


def _damaged_proto(data, rng):
    return repeatedly(damage_bytes if rng.random() < 0.25 else damage_message, data, rng)


def _proto(rng):
    return _damaged_proto(seeds.proto(rng), rng)


def _profile(rng):
    return _compressed(_damaged_proto(seeds.profile(rng), rng), rng)


def _assignment(rng):
    files = rng.choice([seeds.dump, seeds.tpu_dump])(rng)
    texts = [decoded(seeds.file_of(files, end)) for end in ("assignment.txt", "live-range.txt")]
    texts = rng.choice([texts, ["\n".join(texts)]])
    which = rng.randrange(len(texts))
    texts[which] = repeatedly(damage_text, texts[which], rng)
    return texts


def _folder(seed, rng):
    """A dump with some files missing, and one renamed or damaged."""
    whole = seed(rng)
    files = {name: data for name, data in whole.items() if rng.random() < 0.8}
    # Most of the reports read only the optimized stage and what XLA wrote beside it.
    weights = [4 if re.search(r"after_optimizations[.-]", name) else 1 for name in whole]
    ((name, data),) = rng.choices(list(whole.items()), weights)
    if rng.random() < 0.15:
        name = re.sub(r"[^ -~]|[/\\]", "_", repeatedly(damage_text, name, rng))[:120].strip(".")
    elif name.endswith(".pb"):
        data = _damaged_proto(data, rng)
    else:
        data = encoded(repeatedly(rng.choice([damage_text, damage_structure]), decoded(data), rng))
    return {**files, name or "x": data}


def _baseline(rng):
    """A module, and a baseline that was written for it or for another."""
    text = seeds.module(rng)
    baseline = (rng.random() < 0.9 and _baseline_of(text)) or seeds.baseline(rng)
    baseline = repeatedly(rng.choice([damage_json, damage_json, damage_text]), baseline, rng)
    return rng.choice([text, text, damage_structure(text, rng)]), encoded(baseline)


@lru_cache(maxsize=10_000)
def _baseline_of(text):
    with tempfile.TemporaryDirectory() as folder, suppress(hloscope.HloError, FileNotFoundError):
        file = Path(folder, "baseline.json")
        hloscope.check(hloscope.loads(text), baseline=file, update=True)
        return file.read_text("utf-8")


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


def _read(source, rng, **options):
    module = hloscope.loads(source, **options)
    exercises.prints_what_it_reads(module)
    return module


def _read_proto(data, rng):
    """Text cannot hold all that a proto can: the parser sets some shapes, and reads shorthand."""
    module = hloscope.loads(data)
    opcodes = {each.opcode for each in all_instructions(module)}
    if any(OpcodeWord(each).has_fixed_shape or not each.is_known for each in opcodes):
        hloscope.dumps(module)
    else:
        exercises.prints_what_it_reads(module)
    return module


def _use(source, rng, count=None, read=_read, **options):
    """Read a module, and run `count` of the analyses, reports and passes on it, or else all."""
    steps = list(exercises.library_steps(read(source, rng, **options), rng))
    for step in rng.sample(steps, count or len(steps)):
        with suppress(hloscope.HloError):
            step()


def _ask_memory(log, rng):
    exercises.show(hloscope.memory(log, module=rng.choice([None, None, None, 2])))


def _ask_profile(data, rng):
    choice = rng.random()
    if choice < 0.8:
        exercises.show(hloscope.profile(data, device=rng.choice([None, None, None, 0])))
    elif choice < 0.9:
        exercises.show(hloscope.memory(data))
    elif choice < 0.96:
        exercises.show(hloscope.profile(data, hloscope.load(seeds.profile(rng))))
    else:
        hloscope.explore(data, profile=data)


def _ask_folder(files, rng):
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        module = hloscope.load(folder)
        exercises.show(hloscope.memory(module))
        rng.choice(list(exercises.library_steps(module, rng)))()
        # A whole file stands in for a damaged one, so one is also read by itself.
        stage = rng.choice(hloscope.list_dump(folder).module().stages)
        hloscope.load(rng.choice(list(stage.files.values())).name)


def _ask_check(module_and_baseline, rng):
    text, baseline = module_and_baseline
    options = rng.choice([{}, {}, {}, {"tolerance": "5%"}, {"update": True}])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "baseline.json")
        file.write_bytes(baseline)
        exercises.show(hloscope.check(hloscope.loads(text), baseline=file, **options))


# Each kind of case: its share, how its input is made, and what is done with that.
KINDS = {
    "text": (24, _text, _read),
    "structure": (24, _structure, partial(_use, count=1)),
    "strict": (50, _either, partial(_read, strict=True)),
    "pasted": (12, _pasted, _read),
    "excerpt": (10, _excerpt, partial(_use, count=1)),
    "cut": (10, _cut, partial(_use, count=1, partial=True)),
    "error": (12, _error, _ask_memory),
    "bytes": (3, _encoded, _read),
    "proto": (10, _proto, partial(_use, count=2, read=_read_proto)),
    "profile": (8, _profile, _ask_profile),
    "baseline": (6, _baseline, _ask_check),
    "assignment": (12, _assignment, lambda texts, rng: read_assignment_text(*texts)),
    "archive": (8, _archive, _read),
    "folder": (3, partial(_folder, seeds.dump), _ask_folder),
    "TPU folder": (4, partial(_folder, seeds.tpu_dump), _ask_folder),
    "everything": (2, _structure, _use),
    "misuse": (2, misused_opcode, partial(_use, count=8)),
}
_TURNS = [kind for kind, (share, _, _) in KINDS.items() for _ in range(share)]


def kind_of(case):
    return _TURNS[case % len(_TURNS)]


def input_of(case):
    return KINDS[kind_of(case)][1](random.Random(case))


def run_case(case):
    KINDS[kind_of(case)][2](input_of(case), random.Random(f"use {case}"))
