"""`module=` and `stage=` on each kind of source that holds only one module."""

import io
import pickle

import jax
import pytest
from support.pastes import GLOG
from support.protos import proto_of

from hloscope import Analyses, HloError, load, loads, summary

BODY = "ENTRY main {\n  ROOT c = f32[] constant(1)\n}\n"
TEXT = f"HloModule jit_step\n{BODY}"
FINAL = "module_0007.jit_step.cpu_after_optimizations.txt"
AFTER_CSE = "module_0007.jit_step.0004.tidy.after_cse.before_dce.txt"


def step(x):
    return -x


def written(path):
    path.write_text(TEXT)
    return path


# How to make each source in a folder, and the stage that it is known to be at.
SOURCES = {
    "text": (lambda _: TEXT, None),
    "log": (lambda _: GLOG(TEXT), None),
    "proto": (lambda _: proto_of(TEXT), None),
    "stream": (lambda _: io.StringIO(TEXT), None),
    "file": (lambda folder: written(folder / "m.hlo"), None),
    "dump's file": (lambda folder: written(folder / FINAL), "after"),
    "module": (lambda _: loads(TEXT), None),
    "dump's module": (lambda folder: load(written(folder / FINAL).parent), "after"),
    "pickle": (lambda folder: pickle.loads(pickle.dumps(load(written(folder / FINAL)))), "after"),
    "lowered": (lambda _: jax.jit(step).lower(1.0), "before"),
    "compiled": (lambda _: jax.jit(step).lower(1.0).compile(), "after"),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_choice_must_match_the_only_module(kind, tmp_path):
    make, known = SOURCES[kind]
    for module in ("jit_step", "step", 1):
        assert load(make(tmp_path), module=module).name == "jit_step"
    for module in ("nope", 2):
        with pytest.raises(HloError, match=f"no module '{module}'.*It has jit_step"):
            load(make(tmp_path), module=module)
    for stage in ("first", "last", known):
        assert load(make(tmp_path), stage=stage).name == "jit_step"
    for stage in sorted({"nope", "before", "after"} - {known}):
        actual = f" it is at the stage {known}_optimizations" if known else " only a dump folder"
        with pytest.raises(HloError, match=f"cannot choose the stage '{stage}' of .*:{actual}"):
            load(make(tmp_path), stage=stage)


@pytest.mark.parametrize("module", [7, "0007", "module_0007", "module_0007.jit_step"])
@pytest.mark.parametrize("stage", [4, "cse", "tidy"])
def test_what_chooses_from_a_folder_also_matches_the_file_and_the_module(tmp_path, module, stage):
    file = written(tmp_path / AFTER_CSE)
    loaded = load(tmp_path, module=module, stage=stage)
    assert load(file, module=module, stage=stage).origin.stage == loaded.origin.stage
    assert load(loaded, module=module, stage=stage) is loaded


@pytest.mark.parametrize("fragment", [BODY, "c = f32[] constant(1)\n"])
def test_a_fragment_in_a_log_answers_to_the_name_that_it_is_given(fragment):
    log = GLOG(fragment)
    name = load(log).name
    assert load(log, module=name).name == name
    with pytest.raises(HloError, match="no module 'nope'"):
        load(log, module="nope")


@pytest.mark.parametrize("wrap", [lambda module: module, Analyses])
@pytest.mark.parametrize("option", ["module", "stage"])
def test_a_report_refuses_a_choice_that_its_module_does_not_match(wrap, option):
    with pytest.raises(HloError, match="nope"):
        summary(wrap(loads(TEXT)), **{option: "nope"})
