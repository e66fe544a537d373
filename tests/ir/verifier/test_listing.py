"""The list of problems: its lines, its order, and which of them are new."""

import pickle

import pytest
from click.testing import CliRunner
from support.pastes import CHANGES
from support.pastes import MODULE as PASTED

import hloscope
from hloscope.cli.main import main
from hloscope.formats.text.line_counter import renumber_lines
from hloscope.ir.verifier.regressions import KnownProblems
from hloscope.passes.registry import PASSES

TEXT = """HloModule twice, entry_computation_layout={(f32[4])->f32[4]}
inner {
  p = f32[4] parameter(0)
  ROOT wrong = s32[3] negate(p)
}
ENTRY main {
  x = f32[4] parameter(0)
  called = f32[4] call(x), to_apply=inner
  short = f32[2] abs(called)
  user = f32[4] add(short, x)
  ROOT last = pred[9] multiply(short, user)
}
"""


def places(module):
    return [(each.instruction, each.line) for each in hloscope.problems(module)]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m.hlo").write_text(TEXT)
    return tmp_path / "m.hlo"


def test_a_wrong_shape_is_not_listed_again_at_users_callers_or_the_header():
    module = hloscope.loads(TEXT)
    assert places(module) == [("wrong", 4), ("short", 9), ("last", 11)]
    assert str(module.instruction("short").shape) == "f32[2]{0}"


def test_a_problem_that_follows_from_another_does_not_hide_one_of_its_own():
    text = TEXT.replace("add(short, x)", "add(short, x), sharding={devices=[2,2]<=[4]}")
    (problem,) = (each for each in hloscope.problems(hloscope.loads(text)) if each.line == 10)
    assert "has a sharding that tiles 2 dimensions" in problem.message


def test_alike_instructions_are_each_listed():
    text = "e {\n x = f32[4] parameter(0)\n a = f32[2] abs(x)\n b = f32[2] abs(x)\n}"
    assert places(hloscope.loads(text)) == [("a", 3), ("b", 4)]


def test_a_problem_is_plain_data_and_verify_raises_the_first(path):
    module = hloscope.load(path)
    first = hloscope.problems(module)[0]
    assert pickle.loads(pickle.dumps(first)) == first
    assert (first.computation, first.file) == ("inner", str(path))
    with pytest.raises(hloscope.HloError, match=r"m.hlo:4: %wrong in .*\(and 2 more problems\)"):
        hloscope.verify(module, semantics=True)


def test_only_a_module_has_problems():
    with pytest.raises(hloscope.HloError, match="not str"):
        hloscope.problems(TEXT)


def test_protos_and_added_instructions_have_no_line(tmp_path):
    module = hloscope.loads(TEXT)
    assert places(module.clone()) == places(module)
    hloscope.save(module, tmp_path / "m.pb")
    assert places(hloscope.load(tmp_path / "m.pb"))[0] == ("wrong", None)
    module.entry.add("abs", "s8[1]", [module.instruction("x")], name="added")
    assert ("added", None) in places(module)


@pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")
@pytest.mark.parametrize("name", CHANGES)
def test_the_line_is_that_of_the_paste(name):
    wrong = PASTED.replace("%zero = f32[] constant(0)", "%zero = f32[] constant({7, 7})")
    text = CHANGES[name](wrong)
    (problem,) = hloscope.problems(hloscope.loads(text))
    lines = text.split("\n" if "\n" in text else "\r")
    assert "zero" in lines[problem.line - 1]
    assert "constant" in "".join(lines[problem.line - 1 : problem.line + 1])


@pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")
def test_an_excerpt_is_judged_on_its_own_lines_in_any_order():
    text = """Look at these:
    %c = s32[9] negate(%b)
    %s = (f32[4], f32[4], u32[]) copy-start(f32[4] %a)
    %b = f32[4] fusion(f32[4] %a), kind=kLoop, calls=%absent
    %e = (f32[4], f32[4]) all-to-all(%b, %b), replica_groups={}
    %d = f32[1] abs(%b)
    """
    assert sorted(places(hloscope.loads(text))) == [("c", 2), ("d", 6)]


def test_a_module_cut_from_a_longer_text_can_take_its_lines():
    module = hloscope.loads(TEXT)
    renumber_lines(module, range(101, 113))
    assert places(module)[0] == ("wrong", 104)


def test_check_lists_every_problem(path):
    result = run("check", path)
    assert result.exit_code == 1
    assert "it has 3 problems" in result.stdout
    assert all(f"m.hlo:{line}:" in result.stdout for line in (4, 9, 11))
    report = hloscope.check(path)
    assert report.error == str(report.problems[0])
    assert [each["line"] for each in report.to_json()["problems"]] == [4, 9, 11]
    assert len(report.failures) == 3


SOUND = TEXT.replace("called = f32[4]", "called = s32[3]").replace(
    "(f32[4])->f32[4]", "(f32[4])->pred[9]"
)


def test_a_renamed_cloned_or_inlined_problem_is_not_new():
    module = hloscope.loads(SOUND)
    known = KnownProblems(module)
    module.instruction("short").clone()
    module.instruction("last").rename("other")
    hloscope.passes.inline_calls(module)
    assert module.find("called") is None
    assert known.new_in(module) == []


def test_a_problem_with_other_shapes_is_old_only_at_the_same_name():
    text = "e {\n x = f32[%d] parameter(0)\n %s = s32[1] abs(x)\n}"
    known = KnownProblems(hloscope.loads(text % (4, "a")))
    assert known.new_in(hloscope.loads(text % (5, "a"))) == []
    assert len(known.new_in(hloscope.loads(text % (5, "b")))) == 1


def test_rewrite_keeps_old_problems_and_refuses_new_ones(tmp_path, monkeypatch):
    source, out = tmp_path / "in.hlo", tmp_path / "out.hlo"
    source.write_text(SOUND)
    assert run("rewrite", source, "-o", out).exit_code == 0
    assert run("rewrite", source, "--passes", "inline-calls", "-o", out).exit_code == 0
    written = out.read_text()

    def spoil(module):
        module.entry.add("cosine", "s8[1]", [module.instruction("x")], name="spoilt")
        return hloscope.passes.inline_calls(module)

    monkeypatch.setitem(PASSES, "inline-calls", spoil)
    result = run("rewrite", source, "--passes", "inline-calls", "-o", out)
    assert result.exit_code == 2
    assert "made the module invalid" in result.stderr
    assert "%spoilt" in result.stderr
    assert out.read_text() == written


def test_a_dimension_with_no_bound_is_new_only_if_the_input_had_none():
    module = hloscope.loads("""
    doubled {
      p = f32[?] parameter(0)
      ROOT both = f32[?] concatenate(p, p), dimensions={0}
    }
    ENTRY main {
      x = f32[4] parameter(0)
      ROOT y = f32[?] call(x), to_apply=doubled
    }""")
    known = KnownProblems(module)
    PASSES["inline-calls"](module)
    assert [each.computation for each in hloscope.problems(module)] == ["main"]
    assert known.new_in(module) == []
    assert len(KnownProblems(hloscope.loads(TEXT)).new_in(module)) == 1


def test_a_result_that_only_the_done_of_a_shorthand_gives_is_no_problem():
    module = hloscope.loads("""
    f { p = f32[] parameter(0)\n ROOT n = f32[] negate(p) }
    ENTRY main {
      x = f32[] parameter(0)
      start = ((f32[]), (), s32[]) call-start(x), to_apply=f
      ROOT done = f32[] call-done(start)
    }""")
    assert hloscope.problems(module) == []
