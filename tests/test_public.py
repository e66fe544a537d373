"""Pins all that stays for good: Python names, flags and JSON keys, as listed in `public.txt`.

After adding to them, run this file with HLOSCOPE_UPDATE=1. That refuses to drop anything.
"""

import dataclasses
import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import surface
from support.promises import broken_promises
from support.traces import one_kernel

import hloscope
from hloscope.cli.commands.html import WrittenPage
from hloscope.cli.main import main
from hloscope.reports.rewrite import WrittenModule
from hloscope.reports.shrink import ShrinkReport

ROOT = Path(__file__).parents[1]
PINNED = Path(__file__).with_name("public.txt")
MLP = ROOT / "examples" / "mlp"
HISTORY = ROOT / "examples" / "history.hlo"
LOG = ROOT / "examples" / "errors" / "tpu.log"

# Each way to ask for JSON, with the class whose fields are its keys.
ANSWERS = {
    "calls SOURCE": hloscope.CallsReport,
    "check SOURCE": hloscope.CheckReport,
    "collectives SOURCE": hloscope.CollectivesReport,
    "copies SOURCE": hloscope.CopiesReport,
    "cost SOURCE": hloscope.CostReport,
    "dead SOURCE": hloscope.DeadReport,
    "diff SOURCE SOURCE": hloscope.DiffReport,
    "diff FOLDER": hloscope.PassHistoryReport,
    "diff FOLDER --all": hloscope.GraphHistoryReport,
    "domains SOURCE": hloscope.DomainsReport,
    "donation SOURCE": hloscope.DonationReport,
    "extract SOURCE NAME -o OUT": WrittenModule,
    "html SOURCE -o OUT": WrittenPage,
    "memory SOURCE": hloscope.MemoryReport,
    "memory LOG": hloscope.ErrorReport,
    "profile TRACE": hloscope.ProfileReport,
    "rewrite SOURCE -o OUT": WrittenModule,
    "shrink SOURCE -o OUT false": ShrinkReport,
    "summary SOURCE": hloscope.SummaryReport,
    "summary FOLDER --all": hloscope.Answer,  # one for each of `modules`
    "trace SOURCE NAME": hloscope.TraceReport,
    "why SOURCE NAME": hloscope.WhyReport,
}


CHOOSERS = """calls check collectives copies cost dead domains donation explore facts fingerprint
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


def pinned_lines(file=PINNED):
    return file.read_text(encoding="utf-8").splitlines()


def update(file, lines):
    broken = broken_promises(pinned_lines(file), lines)
    assert not broken, "programs may rely on these, so they must stay:\n" + "\n".join(broken)
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


def test_the_public_surface_is_as_pinned():
    lines = listing()
    if os.environ.get("HLOSCOPE_UPDATE"):
        update(PINNED, lines)
    assert lines == pinned_lines()


SURFACE = """\
# Python
hloscope.load(source: str | Path, stage: int=0, *, strict: bool=False) -> Module
class hloscope.Use(Base)
    (new)(number: int) -> None
    number
class Part of hloscope.Use
    size: int
# Commands
hloscope memory SOURCE
    --by=source|scope
    --json
# JSON keys
hloscope memory SOURCE
    .: buffers peak_bytes
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("hloscope.load", "hloscope.read"),
        ("str | Path", "str"),
        ("stage: int=0, *", "*, stage: int=0"),
        ("strict: bool=False", "strict: bool=True"),
        ("=False)", "=False, rules: str)"),
        ("-> Module", "-> Module | None"),
        ("class hloscope.Use(Base)", "class Use of hloscope.load(Base)"),
        ("(Base)", ""),
        ("    number\n", ""),
        ("size: int", "size: str"),
        ("SOURCE\n    --by", "SOURCE NAME\n    --by"),
        ("source|scope", "source"),
        ("--json", "--json=VALUE"),
        ("buffers peak_bytes", "buffers peak"),
    ],
)
def test_an_update_refuses_to_drop_anything(old, new, tmp_path):
    file = tmp_path / "public.txt"
    file.write_text(SURFACE)
    with pytest.raises(AssertionError, match="must stay"):
        update(file, SURFACE.replace(old, new).splitlines())
    assert file.read_text() == SURFACE


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("str | Path", "str | bytes | Path"),
        ("=False)", "=False, rules: str='sound')"),
        ("    number\n", "    number: int\n    operand\n"),
        ("class Part of hloscope.Use", "class hloscope.Part"),
        ("SOURCE\n    --by", "SOURCE [NAME]\n    --by"),
        ("source|scope", "source|function|scope"),
        ("buffers peak_bytes", "buffers capacity_bytes peak_bytes"),
    ],
)
def test_an_update_may_add_to_a_line(old, new, tmp_path):
    file = tmp_path / "public.txt"
    file.write_text(SURFACE)
    update(file, SURFACE.replace(old, new).splitlines())
    assert new in file.read_text()


def test_each_pinned_line_is_a_promise():
    lines = pinned_lines()
    members = [n for n, line in enumerate(lines) if line.startswith(" ")]
    for n in members[::40]:
        assert broken_promises(lines, lines[:n] + lines[n + 1 :]), lines[n]


def test_every_command_has_its_keys_pinned():
    assert {call.split()[0] for call in ANSWERS} | {"facts"} == set(surface.commands())


@pytest.mark.parametrize("call", ANSWERS)
def test_commands_print_the_pinned_keys(call, tmp_path):
    root = hloscope.load(HISTORY).entry.root.name
    values = {"SOURCE": HISTORY, "FOLDER": MLP, "LOG": LOG, "NAME": root, "OUT": tmp_path / "out"}
    if "TRACE" in call:
        traced = "HloModule m\nENTRY e { x = f32[2] iota(), iota_dimension=0 }"
        values["TRACE"] = one_kernel(tmp_path, "m", "x", m=traced)
    words = [str(values.get(word, word)) for word in call.split()]
    printed = json.loads(CliRunner().invoke(main, [*words, "--json"]).stdout)
    if call.startswith("summary FOLDER"):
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
    text = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "api").glob("*.md"))
    listed = set(re.findall(r"^::: (.*)", text, re.MULTILINE))
    assert all(getattr(hloscope, name) for name in hloscope.__all__)
    exported = {f"{module}.{name}" for module, name in surface.exported()}
    assert exported - listed == {"hloscope.passes.Changes"}  # which is `hloscope.Changes`


def test_the_manual_uses_only_exported_names():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    used = set(re.findall(r"\bhloscope\.([A-Za-z]\w*)", text))
    assert used <= {*hloscope.__all__, "jax", "pytest_plugin"}
