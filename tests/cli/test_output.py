"""Styles, and how many rows a table shows."""

import re

import pytest
from support.samples import EXAMPLE, hloscope_command

from hloscope.cli.terminal import Terminal
from hloscope.render.output import Style

ARRAYS = 30


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, "[red]x\n"),
        ({"FORCE_COLOR": "1"}, "\x1b[31m\x1b[1m[red]x\x1b[0m\n"),
        ({"FORCE_COLOR": "1", "NO_COLOR": ""}, "\x1b[31m\x1b[1m[red]x\x1b[0m\n"),
        ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, "\x1b[1m[red]x\x1b[0m\n"),
        ({"FORCE_COLOR": "1", "TERM": "dumb"}, "[red]x\n"),
        ({"FORCE_COLOR": "1", "TTY_COMPATIBLE": "0"}, "[red]x\n"),
    ],
)
def test_styles_follow_the_environment(environment, expected, monkeypatch, capsys):
    for name in ("FORCE_COLOR", "NO_COLOR", "TERM", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    Terminal().line("[red]x", Style("red", bold=True))
    assert capsys.readouterr().out == expected


def many_of_everything():
    """A module with `ARRAYS` unused arguments, dead results, callees and shardings."""
    callees = [f"f{n} {{ ROOT k{n} = f32[] constant(0) }}" for n in range(ARRAYS)]
    lines = [
        f"p{n} = f32[{1 << n}] parameter({n}), sharding={{maximal device=0}}\n"
        f"c{n} = f32[] call(), to_apply=f{n}"
        for n in range(ARRAYS)
    ]
    entry = ["ENTRY main {", *lines, "ROOT out = pred[] constant(true)", "}"]
    return "\n".join(["HloModule m", *callees, *entry])


def table_lengths(text):
    """The number of rows of each table that was cut short."""
    tables = re.findall(r"((?:^  .*\n)+)  \.\.\. and [\d,]+ more", text, re.MULTILINE)
    return [table.count("\n") - 1 for table in tables]


@pytest.mark.parametrize("command", ["memory", "donation", "dead", "domains", "calls", "summary"])
@pytest.mark.parametrize("top", [1, 9, 10, 11])
def test_top_gives_every_table_that_many_rows(command, top):
    text = hloscope_command(command, "-", "--top", top, stdin=many_of_everything()).stdout
    assert set(table_lengths(text)) == {top}


def test_minor_tables_are_shorter_by_default():
    assert table_lengths(hloscope_command("donation", "-", stdin=many_of_everything()).stdout) == [
        4
    ]


def test_full_overrides_top():
    assert not table_lengths(hloscope_command("summary", EXAMPLE, "--top", 1, "--full").stdout)
