"""A partial module says so everywhere, and no answer rests on what it lacks."""

import copy
import json
import pickle
import re
from pathlib import Path

import pytest
from support import exercises, surface
from support.excerpts import LINES
from support.pastes import MODULE
from support.samples import hloscope_command
from support.traces import one_kernel

import hloscope
from hloscope import loads, passes

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.HloWarning")

CUT = """\
HloModule cut, is_scheduled=true, entry_computation_layout={(f32[256], f32[256])->f32[256]}

body {
  state = (f32[256], f32[256]) parameter(0)
  kept = f32[256] get-tuple-element(state), index=0
  summed = f32[256] all-reduce(kept), replica_groups={{0,1}}, to_apply=plus
  spare = f32[256] sine(kept)
  ROOT next = (f32[256], f32[256]) tuple(summed, kept)
}

ENTRY main {
  x = f32[256] parameter(0)
  y = f32[256] parameter(1)
  pair = (f32[256], f32[256]) tuple(x, x)
  first = f32[256] get-tuple-element(pair), index=0
  wide = f32[16,256] broadcast(first), dimensions={1}
  last = f32[25"""

ARGUMENTS = {
    "diff": ["SOURCE"],
    "extract": ["wide", "-o", "OUT.hlo"],
    "html": ["-o", "OUT.html"],
    "rewrite": ["-o", "OUT.hlo"],
    "shrink": ["-o", "OUT.hlo", "false"],
    "trace": ["x"],
    "why": ["wide"],
}


@pytest.fixture
def module():
    return loads(CUT, partial=True)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "dump" / "module_0001.cut.cpu_after_optimizations.txt"
    path.parent.mkdir()
    path.write_text(CUT)
    return path


@pytest.mark.parametrize("name", surface.commands())
@pytest.mark.parametrize("in_folder", [False, True])
def test_every_command_says_so(name, in_folder, path, tmp_path):
    source = str(path.parent if in_folder else path)
    rest = [
        each.replace("SOURCE", source).replace("OUT", str(tmp_path / "out"))
        for each in ARGUMENTS.get(name, [])
    ]
    if name == "profile":  # whose module is its second argument
        source, rest = one_kernel(tmp_path, "cut", "wide"), [source]
    refused = hloscope_command(name, source, *rest)
    assert refused.exit_code == 2
    assert "--partial" in refused.stderr
    answer = json.loads(hloscope_command(name, source, *rest, "--partial", "--json").stdout)
    assert answer["partial"] is True
    assert "lines are missing from %main" in answer["partial_note"]
    if name != "facts":
        assert "Partial module: " in hloscope_command(name, source, *rest, "--partial").stdout


@pytest.mark.parametrize(
    "name",
    [n for n, c in surface.commands().items() if any("--all" in p.opts for p in c.params)],
)
def test_every_sweep_says_so(name, path):
    path.with_name(path.name.replace("0001", "0002")).write_text(CUT)
    arguments = [name, path.parent, "--all", "--partial", "-j", "1"]
    document = json.loads(hloscope_command(*arguments, "--json").stdout)
    answers = [document] if name == "diff" else document["modules"]
    assert [each["partial"] and each.get("report", each)["partial"] for each in answers] in (
        [True],
        [True, True],
    )
    assert "Partial module: " in hloscope_command(*arguments).stdout


@pytest.mark.parametrize("name", [*exercises.REPORTS, "lifetimes"])
def test_every_report_says_so(name, module):
    report = getattr(hloscope, name)(module)
    assert report.partial
    assert "Partial module: " in report._repr_html_()
    whole = getattr(hloscope, name)(loads(MODULE))
    assert (whole.partial, whole.partial_note) == (False, None)
    assert "artial" not in whole._repr_html_()


def test_the_page_and_the_drawings_say_so(module, path):
    assert "Partial module: " in hloscope.explore(module).html
    assert "Partial module: " in hloscope_command("calls", path, "--partial", "--dot").stderr


def test_a_diff_says_which_side(module):
    assert hloscope.diff(loads(MODULE), module).partial_note.startswith("after: ")


@pytest.mark.parametrize("suffix", [".hlo", ".pb"])
def test_the_mark_survives(module, tmp_path, suffix):
    if suffix == ".pb":
        pytest.importorskip("jaxlib")
    hloscope.save(module, tmp_path / f"m{suffix}")
    for other in (
        module.clone(),
        copy.deepcopy(module),
        pickle.loads(pickle.dumps(module)),
        hloscope.load(tmp_path / f"m{suffix}"),
    ):
        assert hloscope.dead(other) == hloscope.dead(module)
    assert hloscope.extract(module, "wide").is_partial


def test_only_what_is_dead_in_a_whole_computation_is_dead(module):
    assert hloscope.dead(module).positions == ("state{1}", "spare")
    assert "missing part" in hloscope.why(module, "wide").reason
    assert not hloscope.check(module, min_size=0).findings


@pytest.mark.parametrize("name", exercises.PASSES)
def test_no_pass_removes_what_missing_code_may_need(name, module):
    getattr(passes, name)(module)
    hloscope.verify(module)
    assert module.is_partial
    assert all(map(module.find, ["y", "pair", "first", "wide", "summed", "next"]))
    assert hloscope.RunCounts(module).runs(module.instruction("summed")) is None


def test_stand_ins_are_not_arguments():
    module = loads(LINES)
    assert hloscope.summary(module).arguments == 0
    assert not hloscope.donation(module).arguments
    assert [each.runs for each in hloscope.collectives(module).collectives] == [None, None]
    assert hloscope.trace(module, "w").origins[0].argument is None


@pytest.mark.parametrize(
    ("limit", "outcome"),
    [
        ({"max_peak": "1GiB"}, "undecided"),
        ({"max_peak": "10KiB"}, "broken"),
        ({"forbid": "all-reduce"}, "broken"),
        ({"forbid": "all-gather"}, "undecided"),
        ({"forbid": "custom-call"}, "undecided"),
        ({"max_collective_bytes": 100}, "broken"),
        ({"max_collective_bytes": "1GiB"}, "undecided"),
        ({"fail_on": "unused-argument", "min_size": 0}, "undecided"),
    ],
)
def test_a_part_can_break_a_rule_but_not_pass_it(module, limit, outcome):
    report = hloscope.check(module, **limit)
    assert [each.outcome for each in report.rules] == [outcome]
    assert not report.ok


def test_stand_ins_alone_break_no_budget():
    module = loads("a = f32[1] slice(f32[9000] x), slice={[0:1]}\nb = f32[1] negate(a)")
    assert hloscope.memory(module).peak_bytes > 36000
    assert not hloscope.memory(module).exact
    assert hloscope.check(module, max_peak=1000).rules[0].outcome == "undecided"


def test_without_the_header_no_argument_is_said_to_be_undonated():
    text = """ENTRY main {
  cache = f32[8] parameter(0)
  saved = f32[8] copy(cache)
  read = f32[8] fusion(cache), kind=kLoop, calls=absent
  ROOT out = (f32[8], f32[8]) tuple(saved, read)
}"""
    assert [each.status for each in hloscope.donation(text).arguments] == ["undecided"]
    header = "HloModule m, entry_computation_layout={(f32[8])->(f32[8], f32[8])}\n"
    report = hloscope.donation(loads(header + text, partial=True))
    assert [each.status for each in report.arguments] == ["could-donate"]


def test_a_copy_is_not_blamed_on_a_donation_that_may_be_missing():
    text = """HloModule m, input_output_alias={ {0}: (0, {}) }
ENTRY main {
  cache = f32[8] parameter(0)
  i = s32[] constant(0)
  row = f32[1] iota(), iota_dimension=0
  saved = f32[8] copy(cache)
  read = f32[8] negate(cache)
  update = f32[8] dynamic-update-slice(saved, row, i)
  ROOT out = (f3"""
    [copied] = hloscope.copies(loads(text, partial=True)).copies
    assert copied.cause == "unknown"


def test_an_argument_whose_line_is_lost_is_not_taken_for_a_captured_array():
    text = """HloModule jit_f
ENTRY main (w: f32[1024,1024], x: f32[8]) -> f32[8] {
  x = f32[8] parameter(1), metadata={op_name="x"}
  w = f32[10"""
    assert hloscope.check(loads(text, partial=True), min_size=1).findings == ()


def test_a_fused_reduce_scatter_is_one_without_its_caller():
    text = """all-reduce-scatter.1 {
  input = f32[32] parameter(0)
  summed = f32[32] all-reduce(input), replica_groups={{0,1,2,3}}, to_apply=plus
  offset = u32[] partition-id()
  ROOT shard = f32[8] dynamic-slice(summed, offset), dynamic_slice_sizes={8}
}
"""
    module = loads(text + CUT[CUT.index("ENTRY") :], partial=True)
    assert [each.kind for each in hloscope.collectives(module).collectives] == ["reduce-scatter"]


def test_a_copy_is_not_blamed_on_a_fusion_whose_body_is_missing():
    whole = (Path(__file__).parent / "analysis/copies/cases/own_operand.hlo").read_text()
    text = re.sub(r"dot\(x, x\).*", "fusion(x), kind=kLoop, calls=absent", whole)
    assert {each.cause for each in hloscope.copies(loads(text, partial=True)).copies} == {"unknown"}
