"""A chain whose steps pass through tuples and barriers, as JAX 0.12 writes one."""

import random

import pytest
from support import exercises

import hloscope
from hloscope import EditError, ParseError, edits, passes, patterns
from hloscope.ir import chains

STATE = "((f32[4]), f32[8])"
TEXT = f"""HloModule barred, is_scheduled=true
gather {{
  p = f32[4] parameter(0)
  ROOT all = f32[8] all-gather(p), replica_groups={{{{0,1}}}}, dimensions={{0}},
    constrain_layout=true
}}
ENTRY main {{
  x = f32[4] parameter(0)
  other = {STATE} parameter(1)
  start = {STATE} async-start(x), calls=gather
  wave = f32[4] sine(x)
  packed = (f32[4], {STATE}, {STATE}) tuple(wave, start, other)
  barred = (f32[4], {STATE}, {STATE}) opt-barrier(packed)
  picked = {STATE} get-tuple-element(barred), index=1
  update = {STATE} async-update(picked)
  again = {STATE} opt-barrier(update)
  done = f32[8] async-done(again)
  early = f32[4] get-tuple-element(barred), index=0
  ROOT both = (f32[8], f32[4]) tuple(done, early)
}}"""


@pytest.fixture
def module():
    return hloscope.loads(TEXT, strict=True)


def test_the_done_belongs_to_its_start(module):
    done = module.instruction("done")
    assert hloscope.problems(module) == []
    assert [v.instruction.name for v in hloscope.Dataflow(module).values_at(done)] == ["all"]
    assert hloscope.SideEffects(module).has_side_effect(done)
    [collective] = hloscope.collectives(module).collectives
    assert (collective.start, collective.done) == ("start", "done")


def test_every_report_and_pass_takes_it(module):
    exercises.prints_what_it_reads(module)
    for step in exercises.library_steps(module, random.Random(0)):
        step()
    for name in exercises.PASSES:
        getattr(passes, name)(module)
        assert hloscope.problems(module) == []


def test_extract_takes_every_chain_of_a_barrier_whole():
    second = f"""{STATE} get-tuple-element(barred), index=2
      other_done = f32[8] async-done(second)
      picked ="""
    text = TEXT.replace(f"{STATE} parameter(1)", f"{STATE} sine-start(x)".replace("[8]", "[4]"))
    text = text.replace("picked =", f"second = {second}".replace("[8]", "[4]"))
    text = text.replace(f"{STATE}, {STATE})", f"{STATE}, ((f32[4]), f32[4]))")
    module = hloscope.loads(text.replace("async-done(second)", "sine-done(second)"))
    for each in module.entry.instructions:
        assert hloscope.problems(hloscope.extract(module, each)) == []
    assert hloscope.extract(module, "start").entry.root.name == "done"


CUTS = [
    lambda i: i("packed").replace_operand(1, i("other")),
    lambda i: i("again").replace_all_uses_with(i("other")),
    lambda i: i("picked").set_attribute("index", 2),
    lambda i: i("done").clone(),
    lambda i: edits.outline([i("barred")]),
]


@pytest.mark.parametrize("edit", CUTS)
def test_no_edit_cuts_it(module, edit):
    with pytest.raises(EditError):
        edit(module.instruction)


def test_no_rule_leaves_a_start_without_its_done():
    module = hloscope.loads(TEXT.replace("async-update(picked)", "opt-barrier(picked)"))
    zeros = patterns.Rule("async-done(_)", lambda b: b.constant(0, "f32[8]"), effects=True)
    assert "leave %start unused in flight" in str(patterns.rewrite(module, zeros))
    assert hloscope.problems(module) == []


def test_no_chain_is_sought_in_a_computation_without_one(monkeypatch):
    """Each barrier of a long row would walk the row, and each user of a wide tuple its width."""
    walked = []
    monkeypatch.setattr(chains, "step_at", lambda *where: walked.append(where))
    module = hloscope.loads(f"main {{ p = {STATE} parameter(0)  b = {STATE} opt-barrier(p) }}")
    passes.remove_dead_code(module)
    assert walked == []


def test_a_done_of_another_element_is_refused():
    with pytest.raises(ParseError, match="only through tuples and barriers"):
        hloscope.loads(TEXT.replace("index=1", "index=2"))
