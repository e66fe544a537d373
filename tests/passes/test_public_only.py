"""The two passes that the manual teaches with use only what their readers can."""

import ast
from pathlib import Path

import pytest

import hloscope


@pytest.mark.parametrize("name", ["subexpressions.py", "invariants.py"])
def test_a_tutorial_pass_imports_only_public_names(name):
    source = Path(hloscope.passes.__file__).with_name(name).read_text(encoding="utf-8")
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("hloscope")]
    assert ours
    for node in ours:
        home = hloscope if node.module == "hloscope" else hloscope.passes
        assert {each.name for each in node.names} <= set(home.__all__)
