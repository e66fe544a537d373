"""Several modules in one text."""

import json
import pickle

import pytest

import hloscope
from hloscope import ParseError


def graph(size):
    return f"HloModule g.2\n\nENTRY %g.2 (p: f32[{size}]) -> f32[{size}] {{\n  ROOT %p = f32[{size}] parameter(0)\n}}\n"  # noqa: E501


GRAPHS = [graph(size) for size in (1, 2, 3)]
TEXTS = {
    "concatenated": "".join(GRAPHS),
    "torch": "".join(f"[Sync]\n## BEGIN_GRAPH\n{each}\n## END_GRAPH\n\n" for each in GRAPHS),
    "log": "".join(f"I0412 train.py:9] {line}\n" for line in "".join(GRAPHS).splitlines()),
    "json": "".join(json.dumps({"hlo": each}) + "\n" for each in GRAPHS),
    "windows": "".join(GRAPHS).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("form", TEXTS)
def test_each_module_is_listed_under_a_label_that_loads_it(tmp_path, form):
    path = tmp_path / "graphs.txt.0"
    path.write_bytes(TEXTS[form].encode())
    dump = pickle.loads(pickle.dumps(hloscope.list_dump(path)))
    assert [(each.id, each.name) for each in dump.modules] == [(1, "g.2"), (2, "g.2"), (3, "g.2")]
    for each in dump.modules:
        for module in (each.stage().load(), hloscope.load(path, module=each.label)):
            assert module.entry.root.shape.dimensions == (each.id,)
    answers = hloscope.sweep(path if form == "json" else tmp_path, hloscope.summary, jobs=1)
    assert [each.report.argument_bytes for each in answers] == [4, 8, 12]


def test_an_error_has_the_line_of_the_whole_file(tmp_path):
    text = TEXTS["torch"].replace("f32[3] parameter(0)", "f32[3] negate(%p)")
    (tmp_path / "graphs.txt").write_text(text)
    with pytest.raises(ParseError) as caught:
        hloscope.list_dump(tmp_path / "graphs.txt").choose(3).load()
    assert "negate" in text.splitlines()[caught.value.line - 1]


def test_a_file_with_one_module_lists_one(tmp_path):
    for name in ("one.txt", "module_0003.g.before_optimizations.txt"):
        (tmp_path / name).write_text(GRAPHS[0])
        (module,) = hloscope.list_dump(tmp_path / name).modules
        assert name.startswith(module.label)
        assert module.stage().load().name == "g.2"
