import errno
import os
import stat

import pytest
from support.pastes import MODULE

from hloscope.errors import HloError
from hloscope.formats.loading import load, loads
from hloscope.formats.saving import dumps, save, write_atomically


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.hlo"
    path.write_text("old")
    return path


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("m.hlo", b"HloModule"),
        ("m.txt.gz", b"\x1f\x8b\x08\0\0\0\0\0"),
        ("m.hlo.xz", b"\xfd7zXZ"),
        ("m.hlo.bz2", b"BZh"),
        ("m.hlo.pb", b"\n\x08jit_norm"),
        ("m.pb.gz", b"\x1f\x8b"),
    ],
)
def test_the_suffix_gives_the_format(tmp_path, name, start):
    module = loads(MODULE)
    save(module, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert dumps(load(tmp_path / name)) == dumps(module)


def test_bytes_that_are_not_utf8_survive(old):
    save(load(MODULE.encode().replace(b"/mul", b"/m\xfcl")), old)
    assert b"/m\xfcl" in old.read_bytes()


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), HloError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_only_the_old_file(old, monkeypatch, failure, raised):
    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        write_atomically(old, "new")
    assert list(old.parent.iterdir()) == [old]
    assert old.read_text() == "old"


def test_links_and_permissions_are_kept(old):
    old.chmod(0o640)
    link = old.with_name("link")
    link.symlink_to(old.name)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o640)


@pytest.mark.parametrize("name", ["missing/out.hlo", ".", "new/", "a\0b"])
def test_places_that_cannot_be_written(tmp_path, name):
    with pytest.raises(HloError, match="cannot write"):
        write_atomically(f"{tmp_path}/{name}", "new")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output(capsys, name):
    write_atomically(name, "new")
    assert capsys.readouterr().out == "new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(tmp_path / "pipe", "new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)


def test_an_open_descriptor_keeps_its_file(old):
    with open(old, "a") as stream:
        write_atomically(f"/dev/fd/{stream.fileno()}", ", new")
        stream.write(", newer")
    assert old.read_text() == "old, new, newer"
