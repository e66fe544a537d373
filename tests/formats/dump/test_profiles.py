"""Profiles as a source of modules."""

import functools
import gzip
import io
import random
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from click.testing import CliRunner
from support.protos import proto_of

import hloscope
from hloscope import HloError, HloWarning, ParseError
from hloscope.cli.main import main
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.xspace.programs import read_profile


def field(number, *parts):
    """Encode a field that holds some bytes."""
    data = b"".join(parts)
    size, head = len(data), bytearray([number << 3 | 2])
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + data


def plane(name, *parts):
    return field(1, b"\x08\x07", field(2, name.encode()), *parts)


@functools.cache  # XLA gives each module that it parses another id.
def hlo_proto(name, size):
    return field(1, proto_of(f"HloModule {name}\nENTRY e {{ x = s8[{size}] parameter(0) }}"))


def profile(*planes, **sizes):
    """Return a profile that has, for each name, a program with an argument of that size."""
    events = []
    for number, (name, size) in enumerate(sizes.items(), 1):
        hlo = hlo_proto(name, size)
        stat = field(5, b"\x08\x03", field(6, hlo))
        label = field(2, f"{name}({number})".encode())
        events.append(field(4, bytes([8, number]), field(2, label, stat)))
    stat_name = field(5, b"\x08\x03", field(2, b"\x08\x03", field(2, b"Hlo Proto")))
    return b"".join(planes) + plane("/host:metadata", *events, stat_name)


def test_what_jax_traces(tmp_path):
    def profiled_step(x):
        return jnp.tanh(jnp.tanh(x @ x) @ x).sum(0)

    x = np.ones((256, 256), "float32")
    compiled = jax.jit(profiled_step).lower(x).compile()
    with jax.profiler.trace(tmp_path):
        compiled(x).block_until_ready()
    (file,) = tmp_path.rglob("*.xplane.pb")
    archive = shutil.make_archive(str(tmp_path / "packed"), "gztar", tmp_path, "plugins")
    for source in (tmp_path, file, archive, gzip.compress(file.read_bytes())):
        module = hloscope.load(source, module="profiled_step", strict=True)
        assert hloscope.diff(module, compiled).same
        assert (module.origin.stage, module.origin.platform) == ("after_optimizations", "cpu")
    traced, live = hloscope.memory(module), hloscope.memory(compiled)
    assert (traced.peak_bytes, traced.evidence) == (live.peak_bytes, live.evidence)


@pytest.mark.parametrize(
    ("planes", "platform"),
    [
        ([plane("/device:TPU:0"), plane("/host:CPU", field(3, field(2, b"python")))], "tpu"),
        ([plane("/device:GPU:0"), plane("/device:CUSTOM:Megascale Trace")], "gpu"),
        ([plane("/device:GPU:0"), plane("/host:CPU", field(3, field(2, b"tf_XLAEigen/1")))], None),
        ([plane("/host:CPU")], None),
    ],
)
def test_the_platform(planes, platform):
    assert hloscope.load(profile(*planes, f=1)).origin.platform == platform


def write(folder, run, host, data):
    (folder / "plugins/profile" / run).mkdir(parents=True, exist_ok=True)
    (folder / "plugins/profile" / run / f"{host}.xplane.pb").write_bytes(data)


def test_diff_compares_the_compilations_in_a_profiles_folder(tmp_path):
    write(tmp_path, "run", "a", profile(f=1))
    write(tmp_path, "run", "b", profile(f=2))
    result = CliRunner().invoke(main, ["diff", str(tmp_path)])
    assert (result.exit_code, "argument 0: s8[1]{0} -> s8[2]{0}" in result.output) == (1, True)


def test_what_all_hosts_ran_is_listed_once(tmp_path):
    write(tmp_path, "run", "a", profile(f=1, g=2))
    write(tmp_path, "run", "b", profile(f=1, g=3))
    write(tmp_path, "run", "idle", profile())
    answers = hloscope.sweep(tmp_path, hloscope.summary, jobs=1)
    assert [(each.module, each.report.argument_bytes) for each in answers] == [
        ("f(1)", 1),
        ("a.xplane.pb/g(2)", 2),
        ("b.xplane.pb/g(2)", 3),
    ]


def test_the_default_is_from_the_newest_run(tmp_path):
    write(tmp_path, "2026_01_01_10_00_00", "a", profile(f=1000))
    write(tmp_path, "2026_01_02_10_00_00", "a", profile(f=2))
    with pytest.warns(HloWarning, match="2 profiles; taking that of 2026_01_02"):
        assert hloscope.summary(tmp_path).argument_bytes == 2
    assert hloscope.summary(tmp_path, module="01_01_").argument_bytes == 1000


def test_a_profile_without_hlo(tmp_path):
    write(tmp_path, "run", "a", plane("/host:CPU"))
    (tmp_path / "unknown.xplane.pb").write_bytes(plane("A plane of some other kind"))
    for source in (tmp_path, tmp_path / "unknown.xplane.pb", profile()):
        with pytest.raises(ParseError, match="this profile has no HLO"):
            hloscope.load(source)


def test_events_are_not_read():
    class Counting(io.BytesIO):
        count = 0

        def read(self, size=-1):
            Counting.count += size
            return super().read(size)

    events = field(3, field(2, b"python"), field(4, b"\x08\x01") * 200_000)
    data = profile(plane("/host:CPU", events), plane("/device:GPU:0", events), f=1)
    file = type("File", (StoredFile,), {"open": lambda self: Counting(data)})(None, b"")
    assert [each.label for each in read_profile(file).programs] == ["f(1)"]
    assert Counting.count < 1000


def test_damage_gives_a_module_or_an_error():
    data = profile(plane("/device:GPU:0"), f=1, g=2)
    for end in range(40, len(data), 7):
        with pytest.raises(ParseError, match="profile is cut short"):
            hloscope.load(data[:end])
    chance = random.Random(1)
    refused = 0
    for _ in range(500):
        at = chance.randrange(len(data))
        try:
            hloscope.list_dump(data[:at] + chance.randbytes(2) + data[at + 2 :])
        except HloError:
            refused += 1
    assert refused
