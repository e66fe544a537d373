"""Archives that would make tarfile or zipfile loop, recurse, or fill the memory or the disk."""

import gzip
import io
import struct
import subprocess
import sys
import tarfile
import tracemalloc
import zipfile

import pytest

from hloscope.errors import ParseError
from hloscope.formats.files.archives import Archive

END = bytes(tarfile.RECORDSIZE)

each_packing = pytest.mark.parametrize("pack", [bytes, gzip.compress])


def tarred(files, form):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=form) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return stream.getvalue()


def header(kind, size):
    entry = tarfile.TarInfo("name")
    entry.type, entry.size = kind, size
    return entry.tobuf(tarfile.GNU_FORMAT)


@each_packing
@pytest.mark.parametrize("kind", [tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.GNUTYPE_LONGNAME])
@pytest.mark.parametrize("files_before", [0, 1])
def test_an_oversized_header_is_refused(pack, kind, files_before):
    data = header(tarfile.REGTYPE, 0) * files_before + header(kind, 5 << 20) + bytes(5 << 20)
    with pytest.raises(ParseError, match="oversized header"):
        Archive(pack(data), None)


@each_packing
@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_SPARSE, tarfile.XHDTYPE])
def test_a_negative_size_does_not_lead_back_to_an_earlier_header(pack, kind):
    with pytest.raises(ParseError, match="damaged"):
        Archive(pack(header(tarfile.REGTYPE, 0) + header(kind, -512) + END), None)


@each_packing
def test_a_damaged_last_header_is_not_taken_for_the_end(pack):
    whole = header(tarfile.REGTYPE, 0)
    with pytest.raises(ParseError, match="bad header"):
        Archive(pack(whole + whole.replace(b"name", b"lame") + END), None)


def test_a_long_run_of_long_names_is_refused():
    with pytest.raises(ParseError, match="damaged"):
        Archive(header(tarfile.GNUTYPE_LONGNAME, 0) * 3000 + END, None)


@each_packing
@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_the_limit_is_on_the_headers_of_one_file(pack, form):
    files = {letter * (3 << 20): letter.encode() * (5 << 20) for letter in "ab"}
    archive = Archive(pack(tarred(files, form)), None)
    assert all(archive.read(name, None) == data for name, data in files.items())


def test_the_headers_of_all_files_have_a_limit_too(monkeypatch):
    monkeypatch.setattr("hloscope.formats.files.archives._MOST_IN_ALL_HEADERS", 2 * len("name"))
    assert Archive(header(tarfile.REGTYPE, 0) * 2 + END, None).sizes == {"name": 0}
    with pytest.raises(ParseError, match="oversized headers"):
        Archive(header(tarfile.REGTYPE, 0) * 3 + END, None)


def zipped(data, method):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.writestr("name", data)
    return stream.getvalue()


@pytest.mark.parametrize("data", [b"", bytes(range(256)) * 100])
@pytest.mark.parametrize(
    "method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)
def test_each_compression_of_zip_is_read(data, method):
    assert Archive(zipped(data, method), None).read("name", None) == data


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_zip_that_understates_a_size_is_refused_in_little_memory(method):
    size = 12_345_678
    data = zipped(bytes(size), method).replace(struct.pack("<L", size), struct.pack("<L", 9))
    tracemalloc.start()
    try:
        with pytest.raises(ParseError, match="damaged"):
            Archive(data, None).read("name", None)
        assert tracemalloc.get_traced_memory()[1] < size // 2
    finally:
        tracemalloc.stop()


def test_a_zip_that_states_too_many_files_is_refused_unlisted(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0)  # so that it writes zip64's records
    data = zipped(b"", zipfile.ZIP_STORED)
    assert Archive(data, None).sizes == {"name": 0}
    with pytest.raises(ParseError, match="limit of 1,000,000 files"):
        Archive(data.replace(struct.pack("<QQ", 1, 1), struct.pack("<QQ", 1, 1_000_001)), None)


def test_no_room_to_unpack_a_tar_is_one_line(tmp_path):
    path = tmp_path / "dump.tgz"
    path.write_bytes(gzip.compress(header(tarfile.REGTYPE, 5 << 20) + bytes(5 << 20) + END))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))"
    code = f"import hloscope.cli.main as m; {limit}; m.run()"
    done = subprocess.run([sys.executable, "-Bc", code, "summary", path], capture_output=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, b"Set TMPDIR" in line) == (2, True)


@each_packing
@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_of_many_files_is_counted_before_it_is_listed(pack, form, monkeypatch):
    monkeypatch.setattr("hloscope.formats.files.archives._MANY_ENTRIES", 2)
    monkeypatch.setattr("hloscope.formats.files.streams.MOST_FILES", 4)
    files = {letter * 200: header(tarfile.REGTYPE, 0) + letter.encode() for letter in "abcd"}
    data = tarred(files, form)
    archive = Archive(pack(data), None)
    assert {name: archive.read(name, None) for name in archive.sizes} == files
    # tarfile would stop at a later name, with another error.
    monkeypatch.setattr("hloscope.formats.files.archives._MOST_IN_ALL_HEADERS", 900)
    with pytest.raises(ParseError, match="limit of 4 files"):
        Archive(pack(tarred({**files, "e" * 200: b""}, form)), None)
