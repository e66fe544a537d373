"""The page holds what the reports and analyses say."""

import json
import re

import jax
import pytest
from support.pages import MARKED_UP, MARKUP, MISSHAPEN, MLP, SHARDED, section, unpacked
from support.random_modules import random_module
from support.samples import CALLS, hloscope_command
from support.traces import one_kernel

import hloscope
from hloscope.explorer import explore
from hloscope.explorer.numbering import Numbering
from hloscope.render.source_text import SourceText


def positions(module):
    rows = Numbering(hloscope.Analyses(module)).instructions
    return [hloscope.Position(each, index) for each in rows for index in each.shape.indices]


@pytest.mark.parametrize("seed", range(40))
def test_each_chain_is_that_of_why_live(seed):
    module = random_module(seed)
    reasons = section(explore(module), "reasons")
    liveness = hloscope.Liveness(module)
    places = positions(module)
    for place, step in zip(places, reasons["first_step"], strict=True):
        chain = []
        while step >= 0:
            chain.append(places[reasons["position"][step]])
            step = reasons["next"][step]
        assert tuple(chain) == liveness.why_live(*place)


def test_a_dead_position_has_the_reason_that_why_gives():
    module = hloscope.loads(SHARDED)
    places = positions(module)
    reasons = section(explore(module), "reasons")
    dead = (str(places[number]) for number in reasons["dead"])
    backgrounds = dict(zip(dead, unpacked(reasons["background"]), strict=True))
    assert "the loop state %loop{2}" in backgrounds["wasted{}"]
    for position, background in backgrounds.items():
        assert hloscope.why(module, position).reason.endswith(background)


def test_live_ranges_are_those_of_the_analysis():
    module = hloscope.loads(SHARDED)
    values = section(explore(module), "values")
    ranges = hloscope.LiveRanges(module)
    places = positions(module)
    for place, number in zip(places, values["set_at"], strict=True):
        value = ranges.dataflow.value_at(*place)
        assert places[values["position"][number]] == value.defining_position
        assert tuple(unpacked(values["range"])[number]) == (ranges.range_of(value) or ())


@pytest.mark.parametrize("seed", range(20))
def test_the_sets_give_the_values_and_uses_of_the_dataflow(seed):
    module = random_module(seed)
    values = section(explore(module), "values")
    analyses = hloscope.Analyses(module)
    dataflow, rows = (
        analyses.aliasing().dataflow,
        {each: n for n, each in enumerate(Numbering(analyses).instructions)},
    )
    sets = [[each.id] for each in dataflow.values] + unpacked(values["merged"])
    for place, number in zip(positions(module), values["set_at"], strict=True):
        assert sets[number] == [each.id for each in dataflow.values_at(*place)]
    users = unpacked(values["use_rows"])
    for value in dataflow.values:
        found = [row for n, members in enumerate(sets) if value.id in members for row in users[n]]
        assert found == [rows[use.instruction] for use in value.uses]


def many_calls(count):
    """Each result of a shared computation may be any of its arguments. All of them are dead."""
    calls = "\n".join(
        f"c{n} = f32[8] call(h{n}), to_apply=layer  h{n + 1} = f32[8] add(c{n}, c{n})"
        for n in range(count)
    )
    return f"""layer {{ ROOT same = f32[8] parameter(0) }}
    ENTRY main {{ h0 = f32[8] parameter(0)\n{calls}
      ROOT kept = f32[8] call(h0), to_apply=layer }}"""


def many_barriers(count):
    """One dead value passes through all of them, and has a reader after each."""
    steps = "\n".join(
        f"h{n + 1} = f32[8] opt-barrier(h{n})  r{n} = f32[8] abs(h{n})" for n in range(count)
    )
    return f"ENTRY main {{ h0 = f32[8] parameter(0)\n{steps}\nROOT k = f32[] constant(0) }}"


@pytest.mark.parametrize("form", [many_calls, many_barriers])
@pytest.mark.parametrize("name", ["values", "reasons"])
def test_the_page_grows_linearly(form, name):
    small, large = (len(json.dumps(section(explore(form(n)), name))) for n in (40, 400))
    assert large < 15 * small


def test_the_columns_give_each_instructions_text():
    module = hloscope.load(MLP)
    code = section(explore(module), "code")
    columns = [unpacked(code[key]) for key in ("opcode", "operands", "rest")]
    assert len(code["name"]) == module.instruction_count
    for name, opcode, operands, rest in zip(code["name"], *columns, strict=True):
        text = module.instruction(name).to_text(metadata=False)
        listed = ", ".join(f"%{code['name'][row]}" for row in operands)
        assert re.sub(r"/\*index=\d+\*/", "", text).endswith(f" {opcode}({listed}{rest}")


def test_a_long_constant_is_cut():
    digits = ", ".join(map(str, range(5000)))
    module = hloscope.loads(f"HloModule m\nENTRY e {{ ROOT c = s32[5000] constant({{{digits}}}) }}")
    [rest] = unpacked(section(explore(module), "code")["rest"])
    assert rest.endswith("…")
    assert len(rest) < len(digits) / 2


def test_the_peak_is_that_of_the_memory_report():
    assert section(explore(MLP), "peak")["peak_bytes"] == hloscope.memory(MLP).peak_bytes


def test_the_same_module_gives_the_same_page_and_is_not_changed():
    module = hloscope.load(MLP, stage="before_optimizations")
    text = hloscope.dumps(module)
    assert explore(module).html == explore(module).html
    assert hloscope.dumps(module) == text


def test_the_page_does_not_tell_the_folder_of_the_dump():
    assert "/" not in section(explore(MLP), "summary")["file"]


def test_text_from_the_module_is_not_in_the_markup():
    page = explore(hloscope.loads(MARKED_UP))
    assert MARKUP in unpacked(section(page, "code")["op_name"])
    assert "onerror" not in page.html


def test_the_command_writes_the_page(tmp_path):
    output = tmp_path / "report.html"
    report = json.loads(hloscope_command("html", MLP, "-o", output, "--json").stdout)
    assert output.read_text(encoding="utf-8") == explore(MLP).html
    assert (report["bytes"], report["missing"]) == (output.stat().st_size, {})


def test_the_command_says_what_is_missing():
    result = hloscope_command("html", "-", "-o", "-", stdin=MISSHAPEN)
    assert result.stdout.startswith("<!doctype html>")
    assert result.stdout.endswith("</html>\n")
    assert "without memory" in result.stderr


def test_the_command_refuses_a_folder_that_does_not_exist(tmp_path):
    result = hloscope_command("html", MLP, "-o", tmp_path / "absent" / "report.html")
    assert result.exit_code == 2
    assert "cannot write" in result.stderr


def test_warnings_are_in_the_page_without_the_folder(tmp_path):
    (tmp_path / "dump").mkdir()
    (tmp_path / "dump" / "m.hlo").write_text("ENTRY e { ROOT x = f32[] yet-to-come() }")
    output = tmp_path / "report.html"
    warning = hloscope_command("html", tmp_path / "dump" / "m.hlo", "-o", output).stderr
    banner = re.search('class="banner">(.*?)</div>', output.read_text(encoding="utf-8"))[1]
    assert str(tmp_path) in warning
    assert "yet-to-come" in banner
    assert str(tmp_path) not in banner


@pytest.mark.parametrize("form", ["HERE/secret/m.hlo", "./secret/m.hlo", "secret//", "./secret/."])
def test_an_error_is_in_the_page_without_the_folder(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret" / "m.hlo").write_text(MISSHAPEN)
    page = explore(form.replace("HERE", str(tmp_path)))
    assert "secret" in page.missing["findings"]
    assert [name for name in page.missing if "secret" in section(page, name)["error"]] == []


def test_with_a_trace_the_default_module_is_the_one_that_ran(tmp_path):
    trace = one_kernel(tmp_path, "calls", "x", calls=CALLS, sharded=SHARDED)
    assert hloscope.load(trace).name == "sharded"
    (tmp_path / "dump").mkdir()
    for name in ("calls", "sharded"):
        text = hloscope.dumps(hloscope.load(trace, module=name))
        (tmp_path / "dump" / f"module_0007.{name}.after_optimizations.txt").write_text(text)
    for page in (explore(trace), explore(tmp_path / "dump", profile=trace)):
        assert (page.module, page.missing) == ("calls", {})
    result = hloscope_command("html", trace, "-o", tmp_path / "out")
    assert result.stderr.startswith("using calls at ")
    assert "the profile has calls" in explore(trace, module="sharded").missing["time"]


def test_source_text_goes_in_only_with_the_flag(tmp_path):
    script, dump, output = (tmp_path / name for name in ("model.py", "m.hlo", "report.html"))
    script.write_text("secret = 1\n")
    library = jax.__file__
    dump.write_text(f"""ENTRY e {{
      x = f32[] constant(1), metadata={{source_file="{script}" source_line=1}}
      ROOT y = f32[] abs(x), metadata={{source_file="{library}" source_line=1}} }}""")
    plain = explore(dump)
    names = re.findall(r'id="data-(\w+)"', plain.html)
    assert [name for name in names if "secret" in json.dumps(section(plain, name))] == []
    hloscope_command("html", dump, "-o", output, "--source-text")
    page = explore(dump, source_text=True)
    assert output.read_text(encoding="utf-8") == page.html
    assert section(page, "files")["text"] == [[str(script), ["secret = 1"]]]


def test_a_trace_gives_the_time_and_must_fit(tmp_path):
    trace, output = one_kernel(tmp_path, "sharded", "gathered", sharded=SHARDED), tmp_path / "out"
    measured = hloscope.profile(trace).seconds
    assert section(explore(trace), "time")["seconds"] == measured
    assert section(explore(hloscope.load(trace), profile=trace), "time")["seconds"] == measured
    refused = hloscope_command("html", MLP, "--profile", trace, "-o", output)
    assert (refused.exit_code, output.exists()) == (2, False)
    assert "but the profile has sharded" in refused.stderr


def test_a_chip_is_chosen_as_for_cost(tmp_path):
    roofs = section(explore(MLP, chip="h100"), "cost")["roofs"]
    assert roofs == [{"types": ["f32"], "rate": pytest.approx(494.6e12)}]
    assert hloscope_command("html", MLP, "--chip", "h10", "-o", tmp_path / "out").exit_code == 2


def test_without_the_flag_no_file_of_the_users_is_read(monkeypatch):
    read = []
    monkeypatch.setattr(SourceText, "lines_of", lambda _, file: read.append(file) or [])
    explore(MLP)
    assert read == []
    str(hloscope.cost(MLP))
    assert len(read) == len(set(read)) > 0
