"""Pins all that stays for good: Python names, flags and JSON keys, as listed in `public.txt`.

After adding to them, run this file with HLOSCOPE_UPDATE=1. Never remove or change a line.
"""

import dataclasses
import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import surface

import hloscope
from hloscope.cli.commands.html import WrittenPage
from hloscope.cli.main import main
from hloscope.reports.rewrite import WrittenModule

ROOT = Path(__file__).parents[1]
PINNED = Path(__file__).with_name("public.txt")
MLP = ROOT / "examples" / "mlp"
HISTORY = ROOT / "examples" / "history.hlo"

# Each way to ask for JSON, with the class whose fields are its keys.
ANSWERS = {
    "calls SOURCE": hloscope.CallsReport,
    "check SOURCE": hloscope.CheckReport,
    "collectives SOURCE": hloscope.CollectivesReport,
    "copies SOURCE": hloscope.CopiesReport,
    "dead SOURCE": hloscope.DeadReport,
    "diff SOURCE SOURCE": hloscope.DiffReport,
    "diff FOLDER": hloscope.PassHistoryReport,
    "domains SOURCE": hloscope.DomainsReport,
    "donation SOURCE": hloscope.DonationReport,
    "extract SOURCE NAME -o OUT": WrittenModule,
    "html SOURCE -o OUT": WrittenPage,
    "memory SOURCE": hloscope.MemoryReport,
    "rewrite SOURCE -o OUT": WrittenModule,
    "summary SOURCE": hloscope.SummaryReport,
    "summary FOLDER --all": hloscope.Answer,  # one for each of `modules`
    "trace SOURCE NAME": hloscope.TraceReport,
    "why SOURCE NAME": hloscope.WhyReport,
}


CHOOSERS = """calls check collectives copies dead domains donation explore facts fingerprint
    lifetimes memory summary"""


def facts_lines():
    """The keys under each section of `facts`, less the names of the module's own parts."""
    module = hloscope.load(MLP)
    names = {each.name for part in module.computations for each in (part, *part.instructions)}
    for section, content in hloscope.facts(module).items():
        keys = set(re.findall(r'"([^"{]+)": ', json.dumps(content))) - names
        yield f"    {section}: {' '.join(sorted(keys))}".rstrip()


def listing():
    lines = ["# Python", *surface.python_lines(), "", "# Commands"]
    for name, command in surface.commands().items():
        lines += surface.usage(name, command)
    lines += ["", "# JSON keys"]
    for call, record in ANSWERS.items():
        lines += [f"hloscope {call}", *surface.key_lines(record)]
    return [*lines, "hloscope facts SOURCE", *facts_lines()]


def test_the_public_surface_is_as_pinned():
    lines = listing()
    if os.environ.get("HLOSCOPE_UPDATE"):
        PINNED.write_text("\n".join(lines) + "\n", encoding="utf-8")
    assert lines == PINNED.read_text(encoding="utf-8").splitlines()


def test_every_command_has_its_keys_pinned():
    assert {call.split()[0] for call in ANSWERS} | {"facts"} == set(surface.commands())


@pytest.mark.parametrize("call", ANSWERS)
def test_commands_print_the_pinned_keys(call, tmp_path):
    root = hloscope.load(HISTORY).entry.root.name
    values = {"SOURCE": HISTORY, "FOLDER": MLP, "NAME": root, "OUT": tmp_path / "out"}
    words = [str(values.get(word, word)) for word in call.split()]
    printed = json.loads(CliRunner().invoke(main, [*words, "--json"]).stdout)
    if "--all" in words:
        (printed,) = printed.pop("modules")
    assert list(printed) == [field.name for field in dataclasses.fields(ANSWERS[call])]


@pytest.mark.parametrize("name", CHOOSERS.split())
def test_reports_choose_within_a_dump(name):
    report = getattr(hloscope, name)
    chosen = hloscope.load(MLP, stage="before")
    answer = report(MLP, module="train_step", stage="before")
    if name == "summary":  # which also lists the folder
        answer = dataclasses.replace(answer, modules=())
    assert answer == report(chosen)
    with pytest.raises(hloscope.HloError, match="has no module 'other'"):
        report(MLP, module="other")


def test_every_exported_name_loads_and_is_in_the_manual():
    code = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"))
    documented = set(re.findall(r"\w+", " ".join(code)))
    assert all(getattr(hloscope, name) for name in hloscope.__all__)
    assert [name for _, name in surface.exported() if name not in documented] == []


def test_the_manual_uses_only_exported_names():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    used = set(re.findall(r"\bhloscope\.([A-Za-z]\w*)", text))
    assert used <= {*hloscope.__all__, "jax"}
