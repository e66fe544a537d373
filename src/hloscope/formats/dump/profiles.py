"""Lists the modules of profiles. `jax.profiler.trace` writes `plugins/profile/RUN/HOST.xplane.pb`.

Each file is read once, and its stages hold the bytes of their protos.
"""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from hloscope.errors import ParseError
from hloscope.formats.dump.model import DumpedModule, Stage
from hloscope.formats.files.stored import StoredFile
from hloscope.formats.xspace import Program, read_profile
from hloscope.ir.origin import FINAL_STAGE

_RUN = re.compile(r"\d{4}(?:_\d\d){5}")


def profiled_modules(files: Mapping[str, StoredFile], shared: int) -> Iterator[DumpedModule]:
    """Yield the modules of the profiles at some paths. What several hosts ran comes once.

    Labels leave out the first `shared` characters of their folders.
    """
    found: dict[tuple[str, Program], tuple[str, str | None]] = {}
    for path, file in files.items():
        programs, platform = read_profile(file)
        for program in programs:
            found.setdefault((posixpath.dirname(path), program), (path, platform))
    versions = Counter((folder, program.label) for folder, program in found)
    for (folder, program), (path, platform) in found.items():
        place = path if versions[folder, program.label] > 1 else folder
        label = posixpath.join(place[shared:], program.label).lstrip("/")
        proto = StoredFile(posixpath.join(files[path].name or "", program.label), program.proto)
        size = len(program.proto)
        stage = Stage(FINAL_STAGE, {"proto": proto}, size, {}, platform, is_from_profile=True)
        run = _RUN.fullmatch(posixpath.basename(folder))
        yield DumpedModule(program.id, program.name, label, (stage,), run[0] if run else "")


def no_hlo_error(name: str | None) -> ParseError:
    """Return the error for a profile that has no program."""
    return ParseError(
        "this profile has no HLO in it: nothing was compiled by XLA before the trace ended, or"
        " the profiler's option enable_hlo_proto was off. Trace again, or pass the folder that"
        " XLA_FLAGS=--xla_dump_to=FOLDER fills",
        name,
    )
