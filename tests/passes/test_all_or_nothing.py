"""A pass either finishes or changes nothing, whatever the lenient reader has let through."""

import random
import re

import pytest
from support.lenient_modules import read_leniently, with_newer_syntax, with_shape_errors
from support.programs import PASSES, program, seeds

from hloscope import dumps, extract, verify
from hloscope.errors import EditError, HloError
from hloscope.ir.walks import all_instructions, reached_from


@pytest.fixture(params=[with_newer_syntax, with_shape_errors])
def decorate(request):
    return request.param


def random_module(seed, decorate):
    return read_leniently(decorate(dumps(program(seed, runnable=False)), random.Random(seed)))


def is_valid(module):
    try:
        verify(module)
    except HloError:
        return False
    return True


def assumed_effects(module):
    """The tags of the unknown attributes that the entry reaches. Each counts as a side effect."""
    computations = (module.entry, *reached_from(module.entry))
    return {tag for c in computations for tag in re.findall(r"tag\d+\.", c.to_text())}


@pytest.mark.parametrize("seed", seeds(12))
def test_a_pass_finishes_or_changes_nothing(seed, decorate):
    original = random_module(seed, decorate)
    text, was_valid, effects = dumps(original), is_valid(original), assumed_effects(original)
    for run in PASSES:
        module = original.clone()
        revision = module.revision
        try:
            changes = run(module)
        except HloError:
            assert (module.revision, dumps(module)) == (revision, text), run.__name__
            continue
        assert bool(changes) == (module.revision != revision), run.__name__
        if changes:
            assert is_valid(read_leniently(dumps(module))) >= was_valid, run.__name__
            assert is_valid(module) >= was_valid, run.__name__
            assert assumed_effects(module) == effects, run.__name__


@pytest.mark.parametrize("seed", seeds(12))
def test_extract_copies_what_was_read_and_changes_nothing(seed, decorate):
    module = random_module(seed, decorate)
    text, revision, was_valid = dumps(module), module.revision, is_valid(module)
    chance = random.Random(seed)
    for target in chance.choices([*module.computations, *all_instructions(module)], k=8):
        depth, strip = chance.choice([0, 1, None]), chance.random() < 0.3
        try:
            cut = extract(module, target, depth=depth, strip_metadata=strip)
        except HloError as error:
            # Only the metadata inside an unreadable sharding is a reason to refuse.
            if strip and not isinstance(error, EditError):
                continue
            raise
        assert is_valid(cut) == is_valid(read_leniently(dumps(cut))) >= was_valid
    assert (module.revision, dumps(module)) == (revision, text)
