"""Cloning, pickling and deep-copying modules."""

import copy
import pickle
from pathlib import Path

import pytest
from support.random_modules import random_module
from support.samples import CALLS, EXAMPLE

import hloscope
from hloscope.ir.pickling import state_of

COPIERS = {
    "clone": lambda module: module.clone(),
    "pickle": lambda module: pickle.loads(pickle.dumps(module)),
    "deepcopy": copy.deepcopy,
}


@pytest.fixture(params=COPIERS)
def copied(request):
    return COPIERS[request.param]


def test_a_copy_prints_the_same_and_is_sound(copied):
    for module in [hloscope.load(EXAMPLE), *map(random_module, range(5))]:
        twin = copied(module)
        assert hloscope.dumps(twin) == hloscope.dumps(module)
        hloscope.verify(twin)


def test_a_copy_is_independent(copied):
    module = hloscope.loads(CALLS)
    twin = copied(module)
    twin.entry.remove(twin.instruction("spare"))
    assert (module.instruction_count, twin.instruction_count) == (12, 11)


def test_a_long_chain_needs_no_recursion(copied):
    lines = "\n".join(f"x{n + 1} = f32[] negate(x{n})" for n in range(3000))
    module = hloscope.loads(f"main {{ x0 = f32[] parameter(0)\n{lines} }}")
    assert copied(module).entry.root.name == "x3000"


def test_a_copy_keeps_the_callees_of_unknown_attributes(copied):
    with pytest.warns(hloscope.HloWarning):
        module = hloscope.loads(CALLS.replace("abs(a)", "abs(a), helper=[%flip]"))
    assert "helper=[%flip]" in hloscope.dumps(copied(module))


@pytest.mark.parametrize("how", ["pickle", "deepcopy"])
def test_parts_stay_in_the_copy_of_their_module(how):
    module = hloscope.loads(CALLS)
    twin, computation, instruction = COPIERS[how]((module, module.entry, module.entry.root))
    assert computation is twin.entry
    assert instruction is twin.entry.root


def test_a_stored_pickle_still_opens():
    stored = Path(__file__).with_name("calls.v1.pickle").read_bytes()
    assert hloscope.dumps(pickle.loads(stored)) == hloscope.dumps(hloscope.loads(CALLS))


def test_a_module_that_came_with_no_files_pickles_in_the_first_format():
    assert state_of(hloscope.loads(CALLS))[0] == 1
    stored = Path(__file__).with_name("calls.v1.pickle").read_bytes()
    assert len(pickle.dumps(pickle.loads(stored), protocol=stored[1])) <= len(stored)


def test_a_stored_pickle_of_the_second_format_still_opens():
    """It has the example with its assignment, and a module with every kind of companion."""
    example, marked = pickle.loads(Path(__file__).with_name("origins.v2.pickle").read_bytes())
    assert hloscope.dumps(example) == hloscope.dumps(hloscope.load(EXAMPLE))
    assert hloscope.memory(example) == hloscope.memory(EXAMPLE)
    origin = marked.origin
    assert (origin.file, origin.stage, origin.platform) == ("m.txt", "after_codegen", "tpu")
    assert (origin.doubt, origin.is_from_profile) == ("m.txt is stale", True)
    assert len(origin.companions) == 11
    assert all(read() == kind.name.encode() for kind, read in origin.companions.items())
