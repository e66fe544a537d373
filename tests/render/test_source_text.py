import os

import pytest

import hloscope
from hloscope.analysis.sources import SourceLine
from hloscope.cli.terminal import Terminal
from hloscope.render.source_text import SourceText
from hloscope.reports.common.surroundings import Surroundings

CODE = "def f(x):\n    return -x  # \x1b[2J\n"
TABLES = """HloModule m
FileNames 1 "FILE" FunctionNames 1 "f"
FileLocations 1 {file_name_id=1 function_name_id=1 line=2 end_line=2 column=11 end_column=13}
StackFrames 1 {file_location_id=1 parent_frame_id=1}
ENTRY main { ROOT x = f32[] parameter(0), metadata={stack_frame_id=1} }"""
INLINE = 'ENTRY main { ROOT x = f32[] parameter(0), metadata={source_file="FILE" source_line=2} }'


@pytest.fixture
def script(tmp_path):
    return tmp_path / "model.py"


def text_of(script, hlo=TABLES):
    dump = script.with_suffix(".hlo")
    dump.write_text(hlo.replace("FILE", str(script)))
    return SourceText(Surroundings.of(hloscope.load(dump)))([SourceLine(str(script), 2)])


@pytest.mark.parametrize("hlo", [TABLES, INLINE])
@pytest.mark.parametrize("saved", [CODE, "\ufeff" + CODE.replace("\n", "\r\n")])
def test_the_line_is_shown_as_text(script, saved, hlo, capsys):
    script.write_bytes(saved.encode())
    Terminal().table(["code"], [[text_of(script, hlo)]])
    shown = capsys.readouterr().out
    assert "return -x  #" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    "other",
    ["\n" + CODE, CODE.replace("-x", "-abs(x)"), CODE + "(", CODE + "#" * 2**20, "\0", ""],
    ids=["moved", "edited", "broken", "huge", "binary", "empty"],
)
def test_another_version_of_the_file_is_not_shown(script, other):
    script.write_text(other)
    assert text_of(script) == ""


def test_without_columns_a_newer_or_relative_file_is_not_shown(script, monkeypatch):
    script.write_text(CODE)
    monkeypatch.chdir(script.parent)
    assert text_of(script.relative_to(script.parent), INLINE) == ""
    os.utime(script, (0, script.stat().st_mtime + 3600))
    assert text_of(script, INLINE) == ""
    assert text_of(script).startswith("return -x")


def test_a_missing_file_or_a_pipe_is_not_opened(script):
    assert text_of(script) == ""
    os.mkfifo(script)
    assert text_of(script) == ""
