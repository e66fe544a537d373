"""Every archive and every paste of the corpus gives its recorded result."""

import json

import pytest
from support.pastes import CHANGES

from hloscope.errors import ParseError
from hloscope.formats.folder import list_dump
from hloscope.formats.loading import load, loads
from hloscope.formats.saving import dumps


def counts(module):
    return {"computations": len(module.computations), "instructions": module.instruction_count}


def test_pastes(corpus):
    folder = corpus / "as-users-bring"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if "error_mentions" in expected:
            with pytest.raises(ParseError) as caught:
                load(folder / name)
            assert expected["error_mentions"] in str(caught.value)
        else:
            assert counts(load(folder / name)) == expected, name


def test_archives(corpus):
    answers = json.loads((corpus / "jax/answers.json").read_text())
    archives = sorted((corpus / "jax").glob("*.tar.xz"))
    assert answers.keys() <= {each.name.removesuffix(".tar.xz") for each in archives}
    for archive in archives:
        (module,) = list_dump(archive).modules
        assert module.stages[-1].name == "after_optimizations", archive.name
        expected = answers.get(archive.name.removesuffix(".tar.xz"), {})
        for stage in ("before", "after"):
            if stage in expected:
                assert counts(load(archive, stage=stage)) == expected[stage], archive.name
        if not expected:
            assert load(archive).is_scheduled


@pytest.mark.parametrize(("name", "passes"), [("full_folder-cpu", 47), ("full_folder-gpu", 83)])
def test_every_pass_is_found_in_order_and_loads(dumps_folder, name, passes):
    (module,) = list_dump(dumps_folder / name).modules
    assert [stage.step for stage in module.passes] == list(range(passes))
    assert {stage.load().name for stage in module.stages} == {"jit_sgd_step"}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_real_dump_survives_pasting(dumps_folder, change):
    (path,) = (dumps_folder / "shard_map_collectives-gpu").glob("*after_optimizations.txt")
    text = path.read_text()
    assert dumps(loads(change(text))) == dumps(loads(text))
