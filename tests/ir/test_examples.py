"""Runs the examples in the docstrings of classes and functions, which editors show."""

import ast
import doctest
from pathlib import Path

import pytest

import hloscope

PACKAGE = Path(__file__).parents[2] / "src" / "hloscope"
FILES = ["builder/builder", "ir/computation", "ir/instruction", "ir/module", "ir/shape"]


@pytest.mark.parametrize("file", FILES)
def test_the_examples_give_their_answers(file):
    tree = ast.parse((PACKAGE / f"{file}.py").read_text(encoding="utf-8"))
    definitions = [each for each in tree.body if isinstance(each, ast.ClassDef | ast.FunctionDef)]
    text = "\n\n".join(ast.get_docstring(each) or "" for each in definitions)
    example = doctest.DocTestParser().get_doctest(text, {"hloscope": hloscope}, file, file, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted
    assert not result.failed
