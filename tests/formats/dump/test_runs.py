"""Two runs that dump into one folder, and files that a run left unfinished."""

import os
import shutil

import jax
import jax.numpy as jnp
import pytest

import hloscope
from hloscope import HloError, HloWarning
from hloscope.formats.dump.outline import outline_of
from hloscope.ir.origin import Companion

BASE = "module_0000.jit_step"
FINAL = f"{BASE}.cpu_after_optimizations"


def dump(folder, formats, *, batch=8, width=16, trips=3, donate=()):
    """Dump one run, with the names that a new process would give it."""

    def step(x):
        wide = jnp.ones((16, width))
        return jax.lax.fori_loop(0, trips, lambda _, y: jnp.tanh(y @ wide) @ wide.T, x)

    scratch = folder.with_name("scratch")
    options = {"xla_dump_to": str(scratch)} | {f"xla_dump_hlo_as_{each}": True for each in formats}
    argument = jax.ShapeDtypeStruct((batch, 16), "float32")
    jax.jit(step, donate_argnums=donate).lower(argument).compile(compiler_options=options)
    folder.mkdir(exist_ok=True)
    for path in folder.iterdir():
        os.utime(path, (0, path.stat().st_mtime - 30))
    for path in scratch.glob("module_*.jit_step.*"):
        path.replace(folder / f"{BASE}{path.name.partition('jit_step')[2]}")
    shutil.rmtree(scratch)
    return folder


def lose_times(folder):
    for path in folder.iterdir():
        os.utime(path, (0, 1e9))


def lose_options(folder):
    (folder / f"{BASE}.debug_options").unlink()


@pytest.fixture
def old(tmp_path):
    return dump(tmp_path / "dump", ["text", "proto"])


@pytest.mark.parametrize("loss", [lose_times, lose_options])
@pytest.mark.parametrize(("newer", "stale"), [("text", "hlo.pb"), ("proto", "txt")])
def test_the_newer_format_is_read(tmp_path, old, newer, stale, loss):
    expected = hloscope.memory(dump(tmp_path / "clean", [newer], batch=4096))
    loss(dump(old, [newer], batch=4096))
    with pytest.warns(HloWarning, match=rf"optimizations\.{stale} is stale"):
        module = hloscope.load(old)
    report = hloscope.memory(module)
    assert (report.peak_bytes, report.exact) == (expected.peak_bytes, True)
    assert hloscope.check(module, max_peak="64KiB").rules[0].outcome == "broken"


@pytest.mark.parametrize("change", [{"width": 512}, {"trips": 9}, {"donate": 0}])
def test_runs_with_the_same_arguments_are_told_apart(old, change):
    with pytest.warns(HloWarning, match="hlo.pb is stale"):
        assert hloscope.load(dump(old, ["text"], **change)).origin.file.endswith(".txt")


def test_the_same_program_again_is_no_cause_for_a_warning(old):
    assert hloscope.check(dump(old, ["text"]), max_peak="1MiB").ok


def test_no_rule_passes_when_nothing_shows_which_is_newer(old):
    lose_times(dump(old, ["proto"], batch=4096))
    lose_options(old)
    with pytest.warns(HloWarning) as caught:
        report = hloscope.check(old, max_peak="1GiB", forbid="sort")
    assert "nothing shows which is newer" in str(caught[0].message)
    assert [rule.outcome for rule in report.rules] == ["undecided", "undecided"]
    assert hloscope.check(old / f"{FINAL}.hlo.pb", max_peak="1GiB").ok


def test_an_old_proto_that_was_copied_in_is_not_taken_for_new(tmp_path, old):
    new = dump(tmp_path / "new", ["text", "proto"], batch=4096)
    lose_times(new)
    shutil.copy(old / f"{FINAL}.hlo.pb", new)
    with pytest.warns(HloWarning, match="different runs"):
        assert hloscope.summary(new).argument_bytes == 4096 * 16 * 4


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_archives_keep_the_times(old, kind):
    lose_options(dump(old, ["proto"], batch=4096))
    with pytest.warns(HloWarning, match="txt is stale"):
        module = hloscope.load(shutil.make_archive(str(old), kind, old))
    assert module.origin.doubt is None


def test_a_run_that_ended_early_leaves_an_old_final_stage(tmp_path, old):
    new = dump(tmp_path / "new", ["text", "proto"], batch=4096)
    lose_times(old)
    for path in new.glob("*before_optimizations*"):
        shutil.copy(path, old)
    with pytest.warns(HloWarning) as caught:
        assert not hloscope.check(old, max_peak="1GiB").ok
    assert "after_optimizations.hlo.pb is stale" in str(caught[0].message)
    with pytest.warns(HloWarning, match="after_optimizations.hlo.pb is stale"):
        assert hloscope.load(old, stage="before").origin.doubt is None


def test_a_final_stage_much_older_than_the_first_is_pointed_out(old):
    for path in old.glob("*after_optimizations*"):
        os.utime(path, (0, 1e9))
    with pytest.warns(HloWarning, match="may be stale"):
        hloscope.load(old)


def add_run(folder, base, **change):
    """Add a later run in which the step has another name in the folder."""
    new = dump(folder.with_name("new"), ["text"], **change)
    for path in folder.iterdir():
        os.utime(path, (0, path.stat().st_mtime - 30))
    for path in new.iterdir():
        path.replace(folder / path.name.replace(BASE, base))


@pytest.fixture
def wordy(tmp_path):
    """A small program whose file is larger than that of any later run."""
    folder = dump(tmp_path / "dump", ["text"])
    with (folder / f"{FINAL}.txt").open("a") as text:
        text.write("\n" * 5000)
    return folder


@pytest.mark.parametrize("base", ["module_0006.jit_step", f"1798219406858724.{BASE}"])
def test_a_later_run_may_number_the_function_otherwise(wordy, base):
    add_run(wordy, base, batch=4096)
    first = "HloModule jit_add\nENTRY %e {\n  ROOT %x = f32[] parameter(0)\n}\n"
    start = wordy / "module_0000.jit_add.before_optimizations.txt"
    start.write_text(first)
    shutil.copystat(wordy / f"{base}.before_optimizations.txt", start)  # The run began with it.
    with pytest.warns(HloWarning, match=f"^{BASE} is stale.* Reading {base}"):
        assert hloscope.summary(wordy).argument_bytes == 4096 * 16 * 4


def test_a_later_run_of_another_function_is_pointed_out(wordy):
    add_run(wordy, "module_0000.jit_other")
    with pytest.warns(HloWarning, match=f"^{BASE} may be stale: a later run wrote .*jit_other"):
        assert hloscope.load(wordy).origin.file.endswith(f"/{FINAL}.txt")


def test_one_run_may_compile_a_function_twice(wordy):
    add_run(wordy, "module_0006.jit_step", batch=4096)
    with pytest.warns(HloWarning, match="largest of 2 compilations of jit_step; module_0006"):
        assert hloscope.summary(wordy).argument_bytes == 8 * 16 * 4
    assert hloscope.summary(wordy, module=6).argument_bytes == 4096 * 16 * 4


def test_the_same_program_under_another_number_is_no_cause_for_a_warning(wordy):
    add_run(wordy, f"1798219406858724.{BASE}")
    assert hloscope.load(wordy).origin.file.endswith(f"/{FINAL}.txt")


def test_partitioning_is_no_sign_of_another_run(tmp_path):
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:4], ("x",)), jax.P("x"))
    lowered = jax.jit(jnp.sin, in_shardings=sharding).lower(jax.ShapeDtypeStruct((64,), "float32"))
    lowered.compile(compiler_options={"xla_dump_to": str(tmp_path), "xla_dump_hlo_as_proto": True})
    assert hloscope.summary(tmp_path).argument_bytes == 64


def test_late_stages_of_an_older_run(tmp_path):
    text = "HloModule f\nENTRY %e {{\n  ROOT %x = f32[{}] parameter(0)\n}}\n".format
    (tmp_path / f"{BASE}.cl_1.after_codegen.txt").write_text(text(8))
    lose_times(tmp_path)
    (tmp_path / f"{BASE}.cl_1.after_optimizations.txt").write_text(text(9))
    with pytest.raises(HloError, match="stale"):
        hloscope.load(tmp_path).origin.companions[Companion.CODEGEN_MODULE]()
    with pytest.warns(HloWarning, match="after_codegen.txt is stale"):
        assert hloscope.load(tmp_path, stage="last").origin.doubt


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
@pytest.mark.parametrize(("cut", "whole"), [("hlo.pb", "txt"), ("txt", "hlo.pb")])
def test_a_half_written_file_gives_way_to_a_whole_one(old, cut, whole, kept):
    expected = hloscope.memory(old).peak_bytes
    path = old / f"{FINAL}.{cut}"
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.warns(HloWarning, match=rf"\.{cut}: .*; reading .*\.{whole} instead"):
        report = hloscope.memory(old)
    assert (report.peak_bytes, report.exact) == (expected, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_that_was_saved_again_still_agrees_with_its_proto(old, encoding):
    path = old / f"{FINAL}.txt"
    path.write_text(path.read_text(), encoding, newline="\r\n")
    text, proto = (outline_of(each.read_bytes(), None) for each in (path, old / f"{FINAL}.hlo.pb"))
    assert text.is_whole
    assert text.instructions
    assert not text.differs_from(proto)


def test_text_in_place_of_a_large_proto_is_checked_too(old, monkeypatch):
    monkeypatch.setattr("hloscope.formats.dump.grouping._LARGEST_PREFERRED_PROTO", 0)
    assert hloscope.load(old).origin.file.endswith(".txt")
    with pytest.warns(HloWarning, match="txt is stale"):
        assert hloscope.summary(dump(old, ["proto"], batch=64)).argument_bytes == 64 * 16 * 4
