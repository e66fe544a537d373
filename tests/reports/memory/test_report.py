import json
import pickle
from pathlib import Path

import pytest
from support.cases import each_run
from support.random_modules import random_module

from hloscope import Analyses
from hloscope.errors import HloError
from hloscope.formats.loading import loads
from hloscope.formats.saving import dumps
from hloscope.reports.memory import lifetimes, memory, peak


@each_run(Path(__file__).parent / "cases")
def test_case(run):
    report = memory(run.module)
    alive = {buffer.name: buffer for buffer in report.buffers}
    ever = {buffer.name for buffer in lifetimes(run.module).buffers}

    def padded(words):
        (found,) = report.padding
        (axis,) = found.dimensions
        figures = [found.factor, axis.dimension, axis.size, axis.padded_to]
        return [found.name, *map(str, figures)] == words

    assert (report.evidence, report.exact) == ("schedule", False)
    run.check(
        peak=lambda words: report.peak_bytes == int(words[0]),
        host=lambda words: report.host_peak_bytes == int(words[0]),
        at=lambda words: report.peak_at.name == words[0],
        alive=lambda words: sorted(alive) == sorted(words),
        never_alone=lambda words: not ever & set(words),
        label=lambda words: alive[words[0]].label == " ".join(words[1:]),
        sources=lambda words: list(map(str, alive[words[0]].sources)) == words[1:],
        inferred=lambda words: [n for n, b in alive.items() if b.is_source_inferred] == words,
        kept_by=lambda words: alive[words[0]].kept_by.name == words[1],
        group=lambda words: [f"{g.bytes} {g.name}" for g in report.by_source] == [" ".join(words)],
        padded=padded,
    )


@pytest.mark.parametrize("seed", range(40))
def test_everything_adds_up_and_the_module_is_untouched(seed):
    module = random_module(seed)
    text = dumps(module)
    whole = lifetimes(module)
    report = whole.report
    assert dumps(module) == text
    assert (report.evidence, report.exact) == ("unscheduled", False)
    assert report == memory(module)
    assert report.peak_bytes == peak(Analyses(module)).peak_bytes == max(report.timeline)
    for parts in (report.buffers, report.by_source, report.by_scope, report.spaces):
        assert sum(part.bytes for part in parts) == report.peak_bytes
    sizes = [buffer.bytes for buffer in report.buffers]
    assert sizes == sorted(sizes, reverse=True)
    for time in range(0, len(whole.schedule), 7):
        assert sum(buffer.bytes for buffer in whole.alive_at(time)) == whole.device_bytes[time]
    assert whole.schedule[report.peak_at.time] == report.peak_at.name


def test_the_report_is_built_once_until_the_next_edit():
    analyses = Analyses(random_module(0))
    report = memory(analyses)
    assert lifetimes(analyses).report is report
    analyses.module.entry.root.rename("renamed")
    assert "renamed" in lifetimes(analyses).schedule
    assert memory(analyses) is not report


def test_the_report_is_plain_data():
    report = memory(Path(__file__).parent / "cases" / "stacked_in_loop.hlo")
    assert pickle.loads(pickle.dumps(report)) == report
    largest = json.loads(json.dumps(report.to_json()))["buffers"][0]
    assert (largest["name"], largest["shape"], largest["bytes"]) == (
        "fill",
        "bf16[8,100]{1,0}",
        1600,
    )
    assert largest["sources"][0] == {"file": "layer.py", "line": 12, "function": ""}


def test_an_output_names_the_temporary_that_reuses_it_at_the_peak():
    report = memory(
        """HloModule m, is_scheduled=true
        ENTRY main {
          x = f32[100] parameter(0)
          early = f32[100] reverse(x), dimensions={0}
          wide = f32[4,100] broadcast(early), dimensions={1}
          small = f32[1,1] custom-call(wide, early), custom_call_target="f"
          ROOT out = f32[1,1,100] broadcast(small), dimensions={0,1}
        }"""
    )
    assert {buffer.name: buffer.guest for buffer in report.buffers}["out"] == "early"


def test_a_shared_callee_is_counted_at_each_call_before_scheduling():
    report = memory(
        """spread {
          p = f32[] parameter(0)
          ROOT wide = f32[1000] broadcast(p), dimensions={}
        }
        ENTRY main {
          x = f32[] parameter(0)
          a = f32[1000] call(x), to_apply=spread
          b = f32[1000] call(x), to_apply=spread
          ROOT d = f32[] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        }"""
    )
    assert report.peak_bytes == 8008


def test_what_cannot_be_counted_is_said():
    report = memory("ENTRY main { p = f32[?] parameter(0)\n ROOT n = f32[?] negate(p) }")
    assert any("no bound" in note and "%p" in note for note in report.notes)


def test_a_module_that_needs_no_memory():
    report = memory("ENTRY main { ROOT t = token[] after-all() }")
    assert (report.peak_bytes, report.buffers, report.timeline) == (0, (), (0,))


def test_shapes_that_disagree_are_an_error():
    module = loads("ENTRY main { p = f32[2] parameter(0)\n ROOT t = (f32[2], f32[2]) tuple(p) }")
    with pytest.raises(HloError):
        memory(module)


def test_a_chain_of_copies_deeper_than_the_stack():
    copies = "\n".join(f"x{n + 1} = f32[8] copy(x{n})" for n in range(1200))
    whole = lifetimes(
        f"HloModule m, is_scheduled=true\nENTRY e {{ x0 = f32[8] parameter(0)\n{copies} }}"
    )
    assert whole.report.peak_bytes == 4 * 32  # the argument, the output and two copies


def test_an_excerpt_has_stand_ins_and_no_outputs():
    text = "%a = f32[8] reverse(f32[8] %x), dimensions={0}\n%b = f32[8] reverse(%a), dimensions={0}"
    whole = lifetimes(text)
    assert (whole.partial, whole.report.partial, whole.report.exact) == (True, True, False)
    assert whole.report.basis.startswith("partial")
    assert {each.name: each.label for each in whole.buffers}["x"] == "stand-in"
    assert "output" not in {each.kind for each in whole.buffers}


def test_a_share_is_not_rounded_to_all_or_nothing():
    text = """HloModule m, is_scheduled=true
    ENTRY e {
      x = f32[99400] parameter(0)
      ROOT y = f32[600] slice(x), slice={[0:600]}
    }"""
    assert [word for word in str(memory(text)).split() if word.endswith("%")] == [">99%", "<1%"]
