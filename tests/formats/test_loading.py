import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import tracemalloc

import pytest
from support.pastes import GLOG, MODULE

from hloscope.errors import HloError, ParseError
from hloscope.formats.loading import load, loads
from hloscope.formats.saving import dumps
from hloscope.ir.origin import Companion

STEM = "module_0007.jit_norm.sm_9.0a_gpu_after_optimizations"
STABLEHLO = """\
module @jit_twice {
  func.func public @main(%arg0: tensor<4xf32>) -> tensor<4xf32> {
    %0 = stablehlo.add %arg0, %arg0 : tensor<4xf32>
    return %0 : tensor<4xf32>
  }
}
"""

each_compressor = pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bz2.compress])


def is_the_module(module):
    return dumps(module) == dumps(loads(MODULE))


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "m.hlo"
    path.write_text(MODULE)
    return path


def test_every_kind_of_source(file):
    data = MODULE.encode()
    sources = [file, str(file), MODULE, data, bytearray(data), memoryview(data)]
    with open(file) as as_text, open(file, "rb") as as_bytes:
        for source in [*sources, as_text, as_bytes, io.StringIO(MODULE), io.BytesIO(data)]:
            assert is_the_module(load(source))


def test_a_module_is_returned_as_it_is():
    module = loads(MODULE)
    assert load(module) is module


def test_one_line_of_hlo_is_not_a_path_unless_it_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = "c = f32[] constant(1)"
    assert load(line).instruction_count == 1
    (tmp_path / line).write_text(MODULE)
    assert is_the_module(load(line))


def test_loads_never_opens_a_file(file):
    with pytest.raises(ParseError, match="no HLO"):
        loads(str(file))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(MODULE.encode()))))
    module = load("-")
    assert is_the_module(module)
    assert module.origin.file == "<stdin>"


def test_a_pipe_is_read_once():
    reader, writer = os.pipe()
    os.write(writer, MODULE.encode())
    os.close(writer)
    assert is_the_module(load(f"/dev/fd/{reader}"))
    os.close(reader)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", [MODULE, "\r\n" + GLOG(MODULE)], ids=["clean", "log"])
def test_encodings(encoding, text):
    assert is_the_module(load(text.encode(encoding)))


def test_windows_1252():
    text = "Voil\xe0 \u2013\n" + MODULE.replace("\n  ", "\n\xa0\xa0")
    assert is_the_module(load(text.encode("cp1252")))


@each_compressor
def test_compression_is_told_by_content(compress, file):
    file.write_bytes(compress(MODULE.encode()))
    assert is_the_module(load(file))


@each_compressor
def test_damaged_compression(compress):
    data = compress(MODULE.encode())
    with pytest.raises(ParseError, match="cut short"):
        load(data[:-20])
    with pytest.raises(ParseError, match="damaged"):
        load(data[:40] + bytes(50) + data[90:])


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, io.BytesIO, bytes.decode])
def test_the_limit_on_size(pack, monkeypatch):
    monkeypatch.setenv("HLOSCOPE_MAX_BYTES", str(len(MODULE)))
    assert is_the_module(load(pack(MODULE.encode())))
    with pytest.raises(ParseError, match=r"too large.*HLOSCOPE_MAX_BYTES"):
        load(pack(MODULE.encode() + b"\n"))


def test_a_huge_file_is_refused_unread(file):
    os.truncate(file, 3 << 30)
    tracemalloc.start()
    with pytest.raises(ParseError, match="limit of 1,073,741,824 bytes"):
        load(file)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20


def test_large_compressed_contents_are_measured_first(monkeypatch):
    monkeypatch.setattr("hloscope.formats.files.streams._MOST_KEPT_UNMEASURED", 100)
    assert is_the_module(load(gzip.compress(MODULE.encode())))


def test_a_bad_limit(monkeypatch):
    monkeypatch.setenv("HLOSCOPE_MAX_BYTES", "lots")
    with pytest.raises(HloError, match="must be a number"):
        loads(MODULE)


def test_a_missing_file_gets_a_suggestion(file):
    with pytest.raises(HloError, match=r"m\.hl: no such file or folder\. Did you mean .*m\.hlo\?"):
        load(file.with_suffix(".hl"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (42, "cannot load a value of type int"),
        (None, "cannot load a value of type NoneType"),
        ("gs://bucket/dump", "download it"),
        ("x" * 300, "cannot read it"),
        (os.devnull, "empty"),
    ],
)
def test_other_sources(source, cause):
    with pytest.raises(HloError, match=cause):
        load(source)


def test_a_closed_file():
    stream = io.BytesIO()
    stream.close()
    with pytest.raises(HloError, match="closed"):
        load(stream)


def test_a_dump_file_knows_its_stage_and_companions(tmp_path, monkeypatch):
    (tmp_path / f"{STEM}.txt").write_text(MODULE)
    (tmp_path / f"{STEM}-buffer-assignment.txt").write_text("allocations")
    (tmp_path / f"{STEM}-live-range.txt.gz").write_bytes(gzip.compress(b"ranges"))
    monkeypatch.chdir(tmp_path)
    origin = load(f"{STEM}.txt", module=7, stage="after").origin
    monkeypatch.chdir("/")
    assert (origin.file, origin.stage, origin.platform) == (
        f"{STEM}.txt",
        "after_optimizations",
        "gpu",
    )
    assert {kind: read() for kind, read in origin.companions.items()} == {
        Companion.ASSIGNMENT_TEXT: b"allocations",
        Companion.LIVE_RANGE_TEXT: b"ranges",
    }


def test_choices_that_one_file_cannot_meet_are_refused(file):
    assert is_the_module(load(file, module="norm"))
    with pytest.raises(HloError, match="no module 'other'"):
        load(file, module="other")
    with pytest.raises(HloError, match="only a dump folder has stages"):
        load(file, stage="before")


@pytest.mark.parametrize(
    "frame", ["{}", "Out[1]: {!r}", "// saved\n{}", "It's this:\n```mlir\n{}```\nWhy?"]
)
def test_stablehlo(frame):
    assert str(loads(frame.format(STABLEHLO)).entry.root.opcode) == "add"


def test_clean_text_imports_no_repairs(file):
    program = (
        "import sys; from hloscope.formats.loading import load;"
        f"load({str(file)!r}); print(*sys.modules)"
    )
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    heavy = {"tarfile", "google.protobuf", "hloscope.formats.pasted.reader", "jaxlib"}
    assert "hloscope.formats.text.parser" in result.stdout
    assert not heavy & set(result.stdout.split())
