"""Lists the files below a folder or inside an archive, with one look at each."""

from __future__ import annotations

import os
import posixpath
import stat
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from hloscope.errors import warn
from hloscope.formats.files import streams
from hloscope.formats.files.stored import StoredFile
from hloscope.wording import listing, printable


class Found(NamedTuple):
    """A file, and its size as it is stored."""

    file: StoredFile
    size: int


def files_in(root: StoredFile) -> dict[str, Found] | None:
    """Return the files of a folder or an archive, or `None` if `root` is neither."""
    with streams.reading(root.name):
        if root.is_folder():
            return files_in_folder(os.fsdecode(root.place), root.name or "")
        return files_in_archive(root, in_hidden_folders=False) if root.is_archive() else None


def files_in_folder(place: str, name: str) -> dict[str, Found]:
    """Return the files below the folder `place`, by their paths within it. Hidden ones are not.

    Links are followed, but no folder is entered twice, nor one that holds `place` itself.
    """
    found: dict[str, Found] = {}
    top = os.path.join(os.path.realpath(place), "")
    seen: set[str] = set()
    pending = deque([""])
    while pending:
        folder = pending.popleft()
        real = os.path.join(os.path.realpath(os.path.join(place, folder)), "")
        if real in seen or (folder and top.startswith(real)):
            continue
        seen.add(real)
        for entry, status in _entries(place, name, folder, len(found)):
            inside = os.path.join(folder, entry.name)
            if stat.S_ISREG(status.st_mode):
                file = StoredFile(os.path.join(name, inside), entry.path, None, status.st_mtime)
                found[inside.replace(os.sep, "/")] = Found(file, status.st_size)
            elif stat.S_ISDIR(status.st_mode):
                # Links come last, so that a folder goes by its own name where it has one here.
                (pending.append if entry.is_symlink() else pending.appendleft)(inside)
    return dict(sorted(found.items()))


def _entries(
    place: str, name: str, folder: str, count: int
) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
    """Yield what is in one folder, which is refused if it brings `count` files over the limit.

    What cannot be looked at may hold modules, so a warning names it.
    """

    def leave_out(inside: str, error: OSError) -> None:
        warn(printable(f"left out {os.path.join(name, inside)}: {error.strerror}"))

    try:
        with os.scandir(os.path.join(place, folder)) as entries:
            visible = []
            for entry in entries:
                if not _is_hidden(entry.name):
                    visible.append(entry)
                    count += not entry.is_dir(follow_symlinks=False)
                    streams.check_file_count(count, name)
    except OSError as error:
        if not folder:
            raise
        leave_out(folder, error)
        return
    for entry in sorted(visible, key=lambda each: each.name):
        try:
            yield entry, entry.stat()
        except OSError as error:
            leave_out(os.path.join(folder, entry.name), error)


def files_in_archive(root: StoredFile, *, in_hidden_folders: bool) -> dict[str, Found]:
    """Return the files of an archive, by their paths within it. Hidden ones are not.

    The folders that all of them lie in say where the archive was made, and hide nothing.
    """
    from hloscope.formats.files.archives import open_archive

    archive = open_archive(root.place, root.name)
    members = [
        member
        for member in sorted(archive.sizes)
        if not _is_hidden(posixpath.basename(member)) and "__MACOSX/" not in member
    ]
    folders = {member: posixpath.normpath(member).split("/")[:-1] for member in members}
    top = posixpath.commonpath(["/".join(each) for each in folders.values()] or [""])
    shared = top.count("/") + bool(top)
    found = {}
    for member in members:
        if in_hidden_folders or not any(map(_is_hidden, folders[member][shared:])):
            name = f"{root.name}/{member}" if root.name else member
            file = StoredFile(name, root.place, member, archive.times[member])
            found[member] = Found(file, archive.sizes[member])
    if not in_hidden_folders and (lost := _links_leading_out(archive.links, members)):
        warn(printable(f"left out {listing(lost)}: the archive holds only the link"))
    return found


def _links_leading_out(links: dict[str, str], members: list[str]) -> list[str]:
    """Return the links to what an archive lacks. What the others lead to is listed anyway."""
    held = {".", *links}
    for member in members if links else ():
        path = member
        while path and path not in held:
            held.add(path)
            path = posixpath.dirname(path)
    return [
        link
        for link, target in sorted(links.items())
        if posixpath.normpath(posixpath.join(posixpath.dirname(link), target)) not in held
        and not _is_hidden(posixpath.basename(link))
    ]


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name != "..")
