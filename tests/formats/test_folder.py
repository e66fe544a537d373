import gzip
import io
import pickle
import random
import shutil
import tarfile
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest

from hloscope.errors import HloError, HloWarning, ParseError
from hloscope.formats.files.stored import is_dump
from hloscope.formats.folder import list_dump
from hloscope.formats.loading import load
from hloscope.formats.saving import dumps
from hloscope.ir.origin import Companion


def chain(name, length):
    steps = "".join(f"  v{n + 1} = f32[] negate(v{n})\n" for n in range(length - 1))
    return f"HloModule {name}\nENTRY e {{\n  v0 = f32[] parameter(0)\n{steps}}}\n"


FILES = {
    "module_0000.jit_init.before_optimizations.txt": chain("jit_init", 20),
    "module_0000.jit_init.cpu_after_optimizations.txt": chain("jit_init", 1),
    "module_0003.jit_step.before_optimizations.txt": chain("jit_step", 9),
    "module_0003.jit_step.0000.tidy.after_pipeline-start.before_cse.txt": chain("jit_step", 8),
    "module_0003.jit_step.0001.tidy.after_cse.before_dce.txt": chain("jit_step", 7),
    "module_0003.0002.tidy.after_dce.before_pipeline-end.txt": chain("jit_step", 6),
    "module_0003.jit_step.cpu_after_optimizations.txt": chain("jit_step", 5),
    "module_0003.jit_step.cpu_after_optimizations-buffer-assignment.txt": "allocation 0: ",
    "module_0003.jit_step.thunk_sequence_after_thunk_passes.txt": "000: kCopy",
    "module_0003.jit_step.ir-no-opt.ll": "; ModuleID = 'm'",
    "module_0003.jit_step/module.mlir": "module {}",
    "._module_0003.jit_step.before_optimizations.txt": "\0",
    "module_0011.jit_step.before_optimizations.txt": chain("jit_step", 2),
    "notes.txt": "HloModule is what they call it",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def pack(folder, kind):
    return Path(shutil.make_archive(str(folder), kind, folder.parent, folder.name))


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "dump", FILES)


@pytest.fixture(params=["folder", "tar", "gztar", "xztar", "bztar", "zip"])
def dump(request, folder):
    return folder if request.param == "folder" else pack(folder, request.param)


def test_listing(dump):
    assert is_dump(dump)
    modules = list_dump(dump).modules
    labels = ["module_0000.jit_init", "module_0003.jit_step", "module_0011.jit_step"]
    assert [each.label for each in modules] == labels
    assert [stage.load().instruction_count for stage in modules[1].stages] == [9, 8, 7, 6, 5]
    assert [stage.pass_name for stage in modules[1].passes] == ["pipeline-start", "cse", "dce"]
    assert modules[1].size == len(chain("jit_step", 5))


def test_the_default_is_the_largest_module_at_its_last_stage(dump):
    module = load(dump)
    assert module.instruction_count == 5
    assert (module.origin.stage, module.origin.platform) == ("after_optimizations", "cpu")
    assert module.origin.file.startswith(str(dump))
    assert module.origin.companions[Companion.ASSIGNMENT_TEXT]() == b"allocation 0: "


def test_stages_pickle(dump):
    stage = pickle.loads(pickle.dumps(list_dump(dump).choose()))
    assert stage.load().origin.companions[Companion.ASSIGNMENT_TEXT]() == b"allocation 0: "


@pytest.mark.parametrize(
    ("module", "stage", "count"),
    [
        (0, None, 1),
        ("0011", None, 2),
        ("module_0011", None, 2),
        ("init", "before", 20),
        ("module_0003.jit_step", "before_optimizations", 9),
        (None, "before", 9),
        (None, 1, 7),
        (None, "cse", 7),
        (None, "pipeline-end", 6),
        (3, "after", 5),
        (3, "cpu_after_optimizations", 5),
        (3, "last", 5),
        (3, "first", 9),
    ],
)
def test_choosing(folder, module, stage, count):
    assert load(folder, module=module, stage=stage).instruction_count == count


@pytest.mark.parametrize(
    ("module", "stage", "cause"),
    [
        ("jit_step", None, "2 modules that match 'jit_step': module_0003.jit_step and module_0011"),
        ("jit_inti", None, "no module 'jit_inti'. Did you mean jit_init"),
        (1, None, "no module '1'"),
        (None, "tidy", "3 stages that match"),
        (11, "after", "no stage 'after'.*It has before_optimizations"),
    ],
)
def test_bad_choices(folder, module, stage, cause):
    with pytest.raises(HloError, match=cause):
        load(folder, module=module, stage=stage)


def test_listing_parses_nothing(folder):
    write(folder, {"module_0000.jit_init.before_optimizations.txt": "HloModule torn\nENTRY e {"})
    assert load(folder).name == "jit_step"
    with pytest.raises(ParseError, match=r"jit_init\.before_optimizations\.txt:2"):
        load(folder, module=0, stage="before")


def test_runs_in_subfolders_stay_apart(tmp_path):
    name = "module_0000.jit_f.before_optimizations.txt"
    write(tmp_path, {f"runs/a/{name}": chain("f", 1), f"runs/b/{name}": chain("f", 2)})
    labels = [each.label for each in list_dump(tmp_path).modules]
    assert labels == ["a/module_0000.jit_f", "b/module_0000.jit_f"]
    assert load(tmp_path, module="a/").instruction_count == 1


def test_files_named_by_people(tmp_path):
    write(tmp_path, {"a.hlo": chain("a", 1), "b.txt": chain("b", 2), "todo.txt": "buy milk"})
    (tmp_path / "c.hlo.gz").write_bytes(gzip.compress(chain("c", 3).encode()))
    (tmp_path / "torn.txt.gz").write_bytes(gzip.compress(b"words")[:12])
    assert [(each.id, each.name) for each in list_dump(tmp_path).modules] == [
        (None, "a"),
        (None, "b"),
        (None, "c"),
    ]
    assert load(tmp_path, module="c").instruction_count == 3


def test_files_that_differ_only_in_suffix_are_all_listed(tmp_path):
    write(
        tmp_path, {"a.hlo": chain("a", 1), "a.log": "go\n" + chain("a", 2), "a.mlir": "module {}"}
    )
    assert [each.label for each in list_dump(tmp_path).modules] == ["a.hlo", "a.log", "a.mlir"]
    assert load(tmp_path, module="a.log").instruction_count == 2


def test_a_folder_without_hlo(tmp_path):
    with pytest.raises(ParseError, match=r"no HLO module.*xla_dump_to"):
        load(tmp_path)


def test_an_archive_as_bytes(folder):
    assert load(pack(folder, "gztar").read_bytes(), stage="cse").instruction_count == 7


def test_an_archive_that_changes_is_read_again(folder):
    archive = pack(folder, "gztar")
    assert load(archive).instruction_count == 5
    write(folder, {"module_0003.jit_step.cpu_after_optimizations.txt": chain("jit_step", 40)})
    assert load(pack(folder, "gztar")).instruction_count == 40


@pytest.mark.parametrize("kind", ["tar", "gztar", "xztar", "zip"])
def test_an_archive_cut_short(folder, kind):
    data = pack(folder, kind).read_bytes().rstrip(b"\0")
    for end in (len(data) // 2, len(data) // 1024 * 512 or 99, len(data) - 60):
        with pytest.raises(ParseError, match="cut short"):
            load(data[:end])


@pytest.mark.parametrize("kind", ["tar", "gztar", "xztar", "zip"])
def test_a_damaged_archive_gives_a_module_or_an_error(folder, kind):
    data = pack(folder, kind).read_bytes()
    chance = random.Random(1)
    refused = 0
    for _ in range(60):
        at = chance.randrange(len(data))
        try:
            load(data[:at] + chance.randbytes(4) + data[at + 4 :], module=0)
        except HloError:
            refused += 1
    assert refused


def test_members_are_never_written_or_followed(tmp_path):
    outside = write(tmp_path, {"outside.hlo": chain("outside", 9)}) / "outside.hlo"
    (tmp_path / "in").mkdir()
    with tarfile.open(tmp_path / "in/a.tar.gz", "w:gz") as archive:
        link = tarfile.TarInfo("link.hlo")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
        entry = tarfile.TarInfo("../up.hlo")
        entry.size = len(chain("up", 1))
        archive.addfile(entry, io.BytesIO(chain("up", 1).encode()))
    with pytest.warns(HloWarning, match="left out link.hlo: the archive holds only the link"):
        assert load(tmp_path / "in/a.tar.gz").name == "up"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar.gz", "in", "outside.hlo"]


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_the_limit_applies_to_members(tmp_path, kind, monkeypatch):
    archive = pack(write(tmp_path / "dump", {"a.hlo": chain("a", 1000)}), kind)
    monkeypatch.setenv("HLOSCOPE_MAX_BYTES", "10000")
    with pytest.raises(ParseError, match=r"a\.hlo: this is too large"):
        load(archive)


def test_a_huge_header_is_refused_before_its_end():
    entry = tarfile.TarInfo("name")
    entry.type, entry.size = tarfile.XHDTYPE, 1 << 32
    with pytest.raises(ParseError, match="oversized header"):
        load(entry.tobuf(tarfile.USTAR_FORMAT) + bytes(5 << 20))


def test_a_member_without_a_name():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("nameless", "")
        archive.writestr("a.hlo", chain("a", 1))
    assert load(packed.getvalue().replace(b"nameless", b"\0ameless")).name == "a"


def test_what_jax_dumps(tmp_path):
    table = np.sqrt(np.arange(64, dtype="float32"))  # JAX may pass a larger one as an argument
    options = {
        "xla_dump_to": str(tmp_path),
        "xla_dump_hlo_as_text": True,
        "xla_dump_hlo_as_proto": True,
    }
    jax.jit(lambda x: x * table).lower(table).compile(compiler_options=options)
    stage = list_dump(tmp_path).choose()
    assert (stage.name, list(stage.files)) == ("after_optimizations", ["proto", "text"])
    from_proto, from_text = stage.load(), load(stage.files["text"].name)
    assert "{...}" in dumps(from_text)
    assert "{...}" not in dumps(from_proto)
    assignment = from_proto.origin.companions[Companion.ASSIGNMENT_PROTO]()
    assert assignment
    assert from_text.origin.companions[Companion.ASSIGNMENT_PROTO]() == assignment


def test_the_limit_on_files(tmp_path, monkeypatch):
    monkeypatch.setattr("hloscope.formats.files.streams.MOST_FILES", 2)
    for name in "abc":
        (tmp_path / f"{name}.hlo").write_text("main { x = f32[] parameter(0) }")
    with pytest.raises(HloError, match="limit of 2 files"):
        list_dump(tmp_path)


def test_linked_folders_are_entered_once(tmp_path):
    name = "module_0000.jit_f.before_optimizations.txt"
    write(tmp_path, {f"all/real/{name}": chain("f", 1), f"far/{name}": chain("f", 2)})
    links = {"all/linked": "far", "all/latest": "all/real", "far/back": "all", "all/up": "."}
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    labels = [each.label for each in list_dump(tmp_path / "all").modules]
    assert labels == ["linked/module_0000.jit_f", "real/module_0000.jit_f"]


def test_a_link_within_a_tar_loses_nothing(tmp_path):
    write(tmp_path / "all/real", FILES)
    (tmp_path / "all/latest").symlink_to("real")
    assert len(list_dump(pack(tmp_path / "all", "tar")).modules) == 3


def test_a_broken_link_is_named(folder):
    (folder / "run2").symlink_to("nowhere")
    with pytest.warns(HloWarning, match="left out .*run2"):
        assert len(list_dump(folder).modules) == 3


@pytest.mark.parametrize("kind", ["gztar", "zip"])
@pytest.mark.parametrize("beside", [{}, {"README": "two runs"}])
def test_an_archive_of_a_dump_below_a_hidden_folder(tmp_path, kind, beside):
    write(tmp_path / "home/.cache/dump", FILES)
    assert len(list_dump(pack(write(tmp_path / "home", beside), kind)).modules) == 3


def test_hidden_folders_inside_an_archived_dump_stay_hidden(tmp_path):
    files = {"a.hlo": chain("a", 1), ".ipynb_checkpoints/a.hlo": chain("a", 2)}
    assert load(pack(write(tmp_path / ".work", files), "tar")).instruction_count == 1


def test_one_function_compiled_for_several_targets(tmp_path):
    stages = {
        "before_optimizations": 1,
        "cpu_after_optimizations": 2,
        "sm_9.0_gpu_after_optimizations": 3,
        "cl_7.after_optimizations": 4,
    }
    write(tmp_path, {f"module_0000.f.{name}.txt": chain("f", n) for name, n in stages.items()})
    write(tmp_path, {"module_0000.f.cl_7.target_arguments.txt": ""})
    labels = [each.label.removeprefix("module_0000.f.") for each in list_dump(tmp_path).modules]
    assert labels == ["cpu", "sm_9.0_gpu", "cl_7.tpu"]
    for platform, count in {"cpu": 2, "gpu": 3, "tpu": 4}.items():
        module = load(tmp_path, module=platform)
        assert (module.instruction_count, module.origin.platform) == (count, platform)
    assert load(tmp_path, stage="cpu_after_optimizations").instruction_count == 2
    assert load(tmp_path, module="gpu", stage="before").instruction_count == 1


@pytest.mark.parametrize("kept", [0, 40])
def test_a_damaged_file_of_the_largest_module_is_named(folder, kept):
    final = "module_0003.jit_step.cpu_after_optimizations.txt"
    write(folder, {final: FILES[final][:kept]})
    with pytest.warns(HloWarning, match=r"module_0003\.jit_step is empty or cut short"):
        assert load(folder).instruction_count == 2


def test_a_snapshot_belongs_to_the_module_that_has_a_timestamp(tmp_path):
    write(tmp_path, {"1700.module_0000.f.cpu_after_optimizations.txt": chain("f", 1)})
    write(tmp_path, {"module_0000.f.snapshot.-15.pb": "x" * 999})
    (module,) = list_dump(tmp_path).modules
    assert [stage.name for stage in module.stages] == ["snapshot.-15", "after_optimizations"]


def test_a_compilation_is_preferred_to_its_copy_from_the_cache(folder):
    write(folder, {"module_0003.jit_step.after_optimizations.txt": chain("jit_step", 5)})
    assert Companion.ASSIGNMENT_TEXT in load(folder).origin.companions
