"""Runs the worked examples with which the source files open.

They are read from the source, since a compiled module keeps no docstring.
"""

import ast
import doctest
from pathlib import Path

import pytest

import hloscope

PACKAGE = Path(__file__).parents[1] / "src" / "hloscope"


def docstring(path):
    return ast.get_docstring(ast.parse(path.read_text(encoding="utf-8"))) or ""


def name_of(path):
    return path.relative_to(PACKAGE).as_posix()


WITH_EXAMPLES = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in docstring(path)]


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=name_of)
def test_the_example_gives_its_answer(path):
    example = doctest.DocTestParser().get_doctest(
        docstring(path), {"hloscope": hloscope}, name_of(path), str(path), 0
    )
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert result.attempted
    assert not result.failed
