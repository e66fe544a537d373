"""The sound inputs that the fuzzer damages.

They are the project's own, and those in the folders that HLOSCOPE_FUZZ_SEEDS lists as PATH does.
A file's name tells its kind. Large files are left out.
"""

import os
import re
from collections import defaultdict
from functools import cache, partial
from itertools import accumulate
from pathlib import Path

from support import excerpts, pastes, samples

from hloscope.formats.files.streams import decoded

_PROJECT = Path(__file__).parents[2]
_LARGEST_FILE = 20_000
_LARGEST_PROFILE = 300_000
# The files of single passes, and XLA's own reports, would only add to the time.
_IN_DUMP = r"module_\d+\.(?!.*\.\d{4}\.|.*report).*\.(txt|hlo\.pb|pbtxt)"


class Seeds:
    """Seeds of one kind. Short ones come up more often, so that each gets about as much time."""

    def __init__(self, seeds, size=len):
        self._seeds = list(seeds)
        self._weights = list(accumulate(1 / (size(each) + 500) for each in self._seeds))

    def choose(self, rng):
        return rng.choices(self._seeds, cum_weights=self._weights)[0]


def _drawn(find):
    """Turn a function that finds `Seeds` into one that takes a random source and returns one."""
    found = cache(find)
    return lambda rng: found().choose(rng)


@cache
def _paths():
    more = filter(None, os.environ.get("HLOSCOPE_FUZZ_SEEDS", "").split(os.pathsep))
    folders = [_PROJECT / "tests", _PROJECT / "examples" / "errors", *map(Path, more)]
    for folder in folders:
        assert folder.is_dir(), f"there is no folder of seeds at {folder}"
    return [path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()]


def _files(pattern, largest=_LARGEST_FILE):
    named = filter(lambda path: re.fullmatch(pattern, path.name), _paths())
    return {path: path.read_bytes() for path in named if path.stat().st_size <= largest}


def _texts(pattern, holding=""):
    return filter(partial(re.search, holding), map(decoded, _files(pattern).values()))


@_drawn
def module():
    texts = (re.sub(r"(?m)^//.*\n", "", text) for text in _texts(r".*\.hlo"))
    return Seeds([samples.CALLS, pastes.MODULE, *texts])


@_drawn
def excerpt():
    forms = (form(excerpts.LINES) for form in excerpts.FORMS.values())
    return Seeds([*forms, *_texts(r"(?!module_|as_text).*\.(log|md|txt)", r" = \(*\w+\[")])


@_drawn
def error():
    return Seeds(_texts(r".*\.(log|md|txt)", "RESOURCE_EXHAUSTED|ut of memory"))


@_drawn
def proto():
    return Seeds(_files(r".*\.hlo\.pb").values())


@_drawn
def profile():
    return Seeds(_files(r".*\.xplane\.pb", _LARGEST_PROFILE).values())


@_drawn
def baseline():
    return Seeds(_texts(r".*\.json", '"hloscope-baseline"'))


@cache
def _dumps():
    """The small files of each module whose optimized text and buffer assignment are among them."""
    dumps = defaultdict(dict)
    for path, data in _files(_IN_DUMP).items():
        dumps[path.parent, path.name.partition(".")[0]][path.name] = data
    needed = ("after_optimizations.txt", "after_optimizations-buffer-assignment.txt")
    return [each for each in dumps.values() if all(file_of(each, end) for end in needed)]


def _seeds_of_dumps(on_tpu):
    dumps = (each for each in _dumps() if bool(file_of(each, ".target_arguments.txt")) == on_tpu)
    return Seeds(dumps, lambda files: sum(map(len, files.values())))


dump = _drawn(partial(_seeds_of_dumps, on_tpu=False))
tpu_dump = _drawn(partial(_seeds_of_dumps, on_tpu=True))


def file_of(files, ending):
    """The bytes of a dump's file whose name has that ending, or none."""
    return next((data for name, data in files.items() if name.endswith(ending)), b"")
