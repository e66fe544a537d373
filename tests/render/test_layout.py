"""What a narrow terminal does to tables, prose and paths."""

import click
import pytest
from click.testing import CliRunner
from support.samples import EXAMPLE, hloscope_command

from hloscope.cli.main import main
from hloscope.render.layout import Column, table_lines, with_short_paths, wrapped

COLUMNS = [Column("size", right=True), "name", Column("note", optional=True), "source"]
ROWS = [["1", "%first_fusion", "minor", "src/net.py:3"], ["22", "%b", "", "src/lib/util.py:14"]]


def laid_out(width, rows=ROWS, whole=False):
    return [line for row in table_lines(COLUMNS, rows, width, whole=whole) for line in row]


def test_a_table_gives_up_directories_then_optional_columns_and_then_folds():
    assert laid_out(48)[1] == "     1  %first_fusion  minor  src/net.py:3"
    assert laid_out(47)[1] == "     1  %first_fusion  minor  net.py:3"
    assert laid_out(39)[1] == "     1  %first_fusion  net.py:3"
    assert laid_out(32)[2:4] == ["     1  %first_fusion", "      net.py:3"]
    assert laid_out(10, whole=True) == laid_out(None) == laid_out(48)


@pytest.mark.parametrize("width", range(10, 50))
def test_a_table_always_fits(width):
    assert max(map(len, laid_out(width))) <= width


def test_files_that_share_a_name_keep_their_directories():
    rows = [["1", "%a", "", "one/net.py:3"], ["2", "%b", "", "two/net.py:3"]]
    assert "two/net.py:3" in laid_out(20, rows)[-1]


def test_paths_start_at_the_working_directory_or_the_package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = f"({tmp_path}/a/b.py:1), /env/site-packages/flax/c.py:2, {tmp_path}x/d.py:3"
    assert with_short_paths(text) == f"(a/b.py:1), flax/c.py:2, {tmp_path}x/d.py:3"


def test_paths_are_shortened_whichever_system_wrote_them():
    assert with_short_paths("/usr/lib/dist-packages/flax/c.py:2") == "flax/c.py:2"
    assert with_short_paths(r"C:\env\site-packages\flax\c.py:2") == r"flax\c.py:2"
    assert laid_out(24, [["1", "%a", "", r"C:\Users\me\net.py:3"]])[1].endswith("  net.py:3")


def test_prose_wraps_between_words():
    assert wrapped("it takes 32.0 MiB", 14) == ["it takes", "  32.0 MiB"]
    assert wrapped("  see %dynamic-update-slice now", 12) == [
        "  see",
        "    %dynamic-update-slice",
        "    now",
    ]


@pytest.mark.parametrize("command", ["summary", "memory", "calls", "dead", "copies", "check"])
def test_commands_fit_eighty_columns(command, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "80")
    lines = click.unstyle(hloscope_command(command, EXAMPLE).stdout).splitlines()
    assert max(map(len, lines)) <= 80


def test_help_cuts_no_description_short():
    listed = CliRunner().invoke(main, ["--help"]).output.partition("Start here:")[2]
    assert "memory" in listed
    assert "...\n" not in listed
