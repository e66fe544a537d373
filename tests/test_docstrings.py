"""Runs the worked examples in the docstrings of the source's files, classes and functions."""

import ast
import doctest
from pathlib import Path

import pytest

import hloscope

PACKAGE = Path(__file__).parents[1] / "src" / "hloscope"


def docstrings(path):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    kinds = ast.Module | ast.ClassDef | ast.FunctionDef
    documented = (node for node in ast.walk(tree) if isinstance(node, kinds))
    return "\n\n".join(filter(None, map(ast.get_docstring, documented)))


def name_of(path):
    return path.relative_to(PACKAGE).as_posix()


WITH_EXAMPLES = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in docstrings(path)]


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=name_of)
def test_the_example_gives_its_answer(path):
    example = doctest.DocTestParser().get_doctest(
        docstrings(path), {"hloscope": hloscope}, name_of(path), str(path), 0
    )
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert result.attempted
    assert not result.failed
