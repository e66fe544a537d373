"""A command analyses each module that it reads once."""

from collections import Counter

import pytest
from support.samples import EXAMPLE, hloscope_command

import hloscope

COMMANDS = """calls check collectives copies cost dead domains donation facts memory summary"""
ANALYSES = (hloscope.Analyses, hloscope.CallGraph, hloscope.Aliasing, hloscope.LiveRanges)


@pytest.fixture
def built(monkeypatch):
    """How often each class of `ANALYSES` has been constructed."""
    counts = Counter()
    for kind in ANALYSES:

        def counting(self, *arguments, initialize=kind.__init__, **options):
            counts[type(self)] += 1
            initialize(self, *arguments, **options)

        monkeypatch.setattr(kind, "__init__", counting)
    return counts


@pytest.mark.skipif(hloscope.is_compiled(), reason="compiled classes cannot be patched")
@pytest.mark.parametrize(
    "command", [*COMMANDS.split(), "html -o -", "why while.3", "trace while.3"]
)
def test_no_analysis_is_built_twice(command, built):
    name, *others = command.split()
    assert hloscope_command(name, EXAMPLE, *others).exit_code == 0
    assert max(built.values(), default=1) == 1, built
