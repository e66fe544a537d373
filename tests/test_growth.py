"""That the work of a report grows as the module does, and that the suite which times it runs."""

import cProfile
import re
from collections import Counter

import pytest

import hloscope
from benchmarks import programs, timing
from benchmarks.suites import growth
from benchmarks.traces import trace_of


def calls_made(text):
    """How often the memory report calls each Python function. Compiled ones are not seen."""
    profiler = cProfile.Profile(builtins=False)
    profiler.runcall(hloscope.memory, hloscope.loads(text))
    return Counter({each.code: each.callcount for each in profiler.getstats()})


def called_too_often(form):
    small, large = calls_made(form(25)), calls_made(form(100))
    return [each for each, count in large.items() if count > 6 * small[each] + 2_000]


def not_returned(text, last_lines=("end = f32[] constant(0)",)):
    return text.partition("  result = ")[0] + "\n".join([*last_lines, "}"])


def without_lines(count):
    return re.sub(r", metadata={.*}", "", programs.combined(count))


def with_layout_copies(count):
    """The all-reduce reads a copy of each weight in another layout."""
    return not_returned(programs.combined(count)).replace("{1,0} tanh(", "{0,1} copy(")


def in_a_forward_pass(count):
    """The results of the fusion, and half of its operands, are held for a backward pass."""
    array, forward = programs.ARRAY, ', metadata={op_name="jit(step)/jvp(f)/op"}'
    lines = [f"f{n} = {array} sine(out{n}){forward}" for n in range(count)]
    lines += [f"b{n} = {array} clamp(sum{n}, f{n}, out{n})" for n in range(count)]
    return not_returned(re.sub(r"tanh\(w\d+\)", rf"\g<0>{forward}", without_lines(count)), lines)


def fused_scan(count):
    return programs.scan(count, fused=True)


@pytest.mark.parametrize(
    "form", [programs.combined, without_lines, with_layout_copies, in_a_forward_pass, fused_scan]
)
def test_a_wide_step_is_read_once_for_all_its_arrays(form):
    assert not called_too_often(form)


def updating_loops(count):
    update = r"dynamic-update-slice(x\1, w\1, trip.\1, trip.\1)"
    return re.sub(r"add\(x(\d+), w\d+\)", update, programs.loops(count))


@pytest.mark.parametrize("form", [programs.loops, updating_loops])
def test_an_array_is_read_once_for_all_the_loops_that_carry_it(form):
    assert not called_too_often(form)


def test_an_output_lends_its_allocation_to_thousands_of_values():
    calls = 20
    report = hloscope.memory(hloscope.loads(programs.residuals(calls, layer_size=200)))
    assert report.peak_bytes >> 20 == calls + 2


@pytest.mark.parametrize("form", growth.PROGRAMS)
def test_each_form_is_valid_and_its_trace_fits(form):
    module = hloscope.loads(growth.PROGRAMS[form](3), strict=True)
    assert not hloscope.check(module).problems
    assert not hloscope.profile(trace_of(module), module).unmatched


def test_the_table_of_reports_has_every_cell(monkeypatch, capsys):
    def once(job):
        assert job()
        return 1

    monkeypatch.setattr(timing, "REPEATS", 1)
    monkeypatch.setattr(timing, "once", once)
    monkeypatch.setattr(timing, "peak_bytes", lambda _: 1)
    growth.print_reports(["rotating scan", "shared copy"], 10)
    header, _, *rows = capsys.readouterr().out.splitlines()
    assert [row.count("1.0, 1.0") for row in rows] == [header.count("|") - 3] * 2
