"""Lists the modules of profiles. `jax.profiler.trace` writes `plugins/profile/RUN/HOST.xplane.pb`.

Each file is read once, and its stages hold the bytes of their protos.
"""

from __future__ import annotations

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from hloscope.errors import ParseError, warn
from hloscope.formats.dump.model import DumpedModule, Stage
from hloscope.formats.files.stored import StoredFile, has_profile_name
from hloscope.formats.files.tree import files_in
from hloscope.formats.xspace.programs import Profile, Program, read_profile
from hloscope.ir.origin import FINAL_STAGE, Companion
from hloscope.wording import printable

_RUN = re.compile(r"\d{4}(?:_\d\d){5}")


def profiled_modules(files: Mapping[str, StoredFile], shared: int) -> Iterator[DumpedModule]:
    """Yield the modules of the profiles at some paths. What several hosts ran comes once.

    Labels leave out the first `shared` characters of their folders.
    """
    found: dict[tuple[str, Program], tuple[str, Profile]] = {}
    for path, file in files.items():
        profile = read_profile(file)
        for program in profile.programs:
            found.setdefault((posixpath.dirname(path), program), (path, profile))
    versions = Counter((folder, program.label) for folder, program in found)
    for (folder, program), (path, (_, platform, kind)) in found.items():
        place = path if versions[folder, program.label] > 1 else folder
        label = posixpath.join(place[shared:], program.label).lstrip("/")
        proto = StoredFile(posixpath.join(files[path].name or "", program.label), program.proto)
        size = len(program.proto)
        beside = {Companion.DEVICE_KIND: StoredFile(None, kind.encode()).read} if kind else {}
        stage = Stage(FINAL_STAGE, {"proto": proto}, size, beside, platform, is_from_profile=True)
        run = _RUN.fullmatch(posixpath.basename(folder))
        yield DumpedModule(program.id, program.name, label, (stage,), run[0] if run else "")


def traced_files(root: StoredFile) -> dict[str, StoredFile]:
    """Return the profile of each host, by path. Of several runs, the newest is taken."""
    found = files_in(root)
    if found is None and root.is_profile():
        return {os.path.basename(root.name or ""): root}
    files = {path: each.file for path, each in (found or {}).items() if has_profile_name(path)}
    if not files:
        raise ParseError(
            "this is no profile. Pass the folder that jax.profiler.trace wrote, or an .xplane.pb",
            root.name,
        )
    folders = sorted(dict.fromkeys(map(posixpath.dirname, files)), key=posixpath.basename)
    if len(folders) > 1:
        warn(printable(f"{root.name} has {len(folders):,} profiles; taking that in {folders[-1]}"))
    return {path: file for path, file in files.items() if posixpath.dirname(path) == folders[-1]}


def no_hlo_error(name: str | None) -> ParseError:
    """Return the error for a profile that has no program."""
    return ParseError(
        "this profile has no HLO in it: nothing was compiled by XLA before the trace ended, or"
        " the profiler's option enable_hlo_proto was off. Trace again, or pass the folder that"
        " XLA_FLAGS=--xla_dump_to=FOLDER fills",
        name,
    )
