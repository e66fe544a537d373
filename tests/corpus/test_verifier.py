"""Every real module passes the full verifier: a false "invalid" is worse than a miss."""

import json

import pytest

import hloscope
from hloscope.formats.contents import read_file, to_module
from hloscope.formats.folder import list_dump

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")


@pytest.mark.parametrize("fixture", ["dumps_folder", "tpu_folder"])
def test_every_stage_of_every_dump_in_each_format(fixture, request):
    checked = 0
    for folder in sorted(request.getfixturevalue(fixture).iterdir()):
        for dumped in list_dump(folder).modules:
            for stage in dumped.stages:
                for kind, file in stage.files.items():
                    if kind != "stablehlo":
                        module = to_module(read_file(file, strict=False), file.name, strict=False)
                        assert hloscope.problems(module) == []
                        checked += 1
    assert checked > 100


def test_every_paste(corpus):
    folder = corpus / "as-users-bring"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        module = hloscope.load(folder / name, partial="error_mentions" in expected)
        assert hloscope.problems(module) == [], name
