"""Tar archives whose headers would make tarfile loop, recurse or fill the memory."""

import gzip
import io
import tarfile

import pytest

from hloscope.errors import ParseError
from hloscope.formats.files.archives import Archive

END = bytes(tarfile.RECORDSIZE)

each_packing = pytest.mark.parametrize("pack", [bytes, gzip.compress])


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


def test_a_long_run_of_long_names_is_refused():
    with pytest.raises(ParseError, match="damaged"):
        Archive(header(tarfile.GNUTYPE_LONGNAME, 0) * 3000 + END, None)


@each_packing
@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_the_limit_is_on_the_headers_of_one_file(pack, form):
    files = {letter * (3 << 20): letter.encode() * (5 << 20) for letter in "ab"}
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=form) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    archive = Archive(pack(stream.getvalue()), None)
    assert all(archive.read(name, None) == data for name, data in files.items())
