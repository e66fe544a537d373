"""A computation with several callers needs memory for each of them."""

import subprocess
import sys

import pytest

import hloscope
from hloscope.buffers import shared_calls

A, KIB = "f32[256]", 1024


def residuals(calls, *, scheduled, layer="call({}), to_apply=layer"):
    """Every call's result is kept to the end. Each call also needs 8 KiB while it runs."""
    lines = [f"h{n + 1} = {A} {layer.format(f'h{n}')}" for n in range(calls)]
    operands = ", ".join(f"h{n + 1}" for n in range(calls))
    return f"""HloModule m, is_scheduled={str(scheduled).lower()}
layer {{
  x = {A} parameter(0)
  wide = f32[8,256] broadcast(x), dimensions={{1}}
  ROOT y = {A} custom-call(wide), custom_call_target="sum"
}}
ENTRY main {{
  h0 = {A} parameter(0)
  which = s32[] constant(0)
  {chr(10).join(lines)}
  ROOT r = f32[0] custom-call({operands}), custom_call_target="use"
}}"""


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.parametrize("limit", [10, 10_000])
def test_each_call_has_its_own_result_and_workspace(monkeypatch, scheduled, limit):
    monkeypatch.setattr(shared_calls, "MOST_GROWTH", limit)
    text = residuals(20, scheduled=scheduled)
    report = hloscope.memory(text)
    assert (report.peak_bytes, report.may_be_low) == ((1 + 20 + 8) * KIB + 4, False)
    assert any("too many calls of %layer" in note for note in report.notes) == (limit == 10)


def test_nested_calls_that_multiply_are_still_measured():
    callees = [f"f0 {{ x0 = {A} parameter(0)\n ROOT y0 = {A} reverse(x0), dimensions={{0}} }}"]
    callees += [
        f"""f{n} {{ x{n} = {A} parameter(0)
        a{n} = {A} call(x{n}), to_apply=f{n - 1}
        b{n} = {A} call(x{n}), to_apply=f{n - 1}
        ROOT y{n} = {A} custom-call(a{n}, b{n}), custom_call_target="join" }}"""
        for n in range(1, 41)
    ]
    report = hloscope.memory("\n".join(callees))
    assert 41 * KIB <= report.peak_bytes <= 44 * KIB


def test_shared_branches_past_the_limit_pass_no_budget(monkeypatch):
    monkeypatch.setattr(shared_calls, "MOST_GROWTH", 10)
    layer = "conditional(which, {}), branch_computations={{layer}}"
    text = residuals(20, scheduled=True, layer=layer)
    report = hloscope.memory(text)
    assert report.may_be_low
    assert "perhaps far more than" in str(report)
    with pytest.warns(hloscope.HloWarning, match="cannot judge max-peak"):
        (rule,) = hloscope.check(text, max_peak="20KiB").rules
    assert rule.outcome == "undecided"


def test_the_passes_are_loaded_only_for_a_clone():
    code = "import sys, hloscope.buffers.footprint; sys.exit('hloscope.passes' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
