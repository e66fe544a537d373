"""`check` against a baseline: what passes, what fails and whom it blames, and the file."""

import json
import re
import shutil
from fractions import Fraction
from pathlib import Path

import pytest
from support.samples import EXAMPLE, hloscope_command
from support.traced import COMMENTS, chain, compiled

import hloscope
from hloscope import HloError, HloWarning
from hloscope.formats.sizes import parse_tolerance

RELEASED = Path(__file__).with_name("baseline.v1.json")
SMALL = chain((3, "add", 100), (4, "multiply", 100))
LOOP = """HloModule m, is_scheduled=true, replica_count=2
    body {
      s = f32[4] parameter(0)
      all = f32[8] all-gather(s), dimensions={0}, replica_groups={{0,1}},
        metadata={source_file="f.py" source_line=5}
      half = f32[4] slice(all), slice={[0:4]}
      ROOT again = f32[4] copy(half), metadata={source_file="f.py" source_line=6}
    }
    test {
      t = f32[4] parameter(0)
      ROOT go = pred[] constant(true)
    }
    ENTRY main {
      x = f32[4] iota(), iota_dimension=0
      ROOT loop = f32[4] while(x), condition=test, body=body TRIPS
    }"""


def loop(trips):
    known = f', backend_config={{"known_trip_count":{{"n":"{trips}"}}}}' if trips else ""
    return LOOP.replace(" TRIPS", known)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "baselines" / "step.json"


def check(source, file, **options):
    source = hloscope.loads(source) if isinstance(source, str) else source
    return hloscope.check(source, baseline=file, **options)


def against(old, new, file, **options):
    """The rules, by the name of their figure."""
    assert check(old, file, update=True).ok
    rules = check(new, file, **options).rules
    return {rule.rule.removeprefix("baseline").strip(): rule for rule in rules}


def failed(rules):
    return {name: rule.outcome for name, rule in rules.items() if rule.outcome != "passed"}


def lines(rule):
    return [each.line for each in rule.sources]


def test_the_same_program_gives_the_same_file_in_any_folder_and_under_any_comments(file):
    assert "wrote" in check(compiled(), file, update=True).rules[0].message
    written = file.read_bytes()
    moved = compiled(*COMMENTS[:2], file="C:\\other\\model.py")
    assert "is up to date" in check(moved, file, update=True).rules[0].message
    assert file.read_bytes() == written
    assert check(compiled(*COMMENTS), file).ok


def test_a_failure_names_the_new_line_and_none_that_moved(file):
    edit = ("    return y * y", "    y = y @ y.T @ y\n    return y * y")
    rules = against(compiled(), compiled(*COMMENTS, *edit), file)
    assert lines(rules["FLOPs"]) == [16]
    assert rules["FLOPs"].message.endswith(": /checkout/model.py:16 (+2.10 MFLOP)")


def test_a_failure_names_arguments_too(file):
    rules = against(compiled(), compiled("= 64", "= 128"), file)
    assert "argument params (+16.0 KiB)" in rules["peak"].message
    assert lines(rules["FLOPs"])[:2] == [7, 12]


def test_collectives_and_copies(file):
    rules = against(loop(10), loop(11), file)
    assert failed(rules) == {"collective bytes": "broken", "copied bytes": "broken"}
    assert (lines(rules["collective bytes"]), lines(rules["copied bytes"])) == ([5], [6])
    fewer = loop(10).replace("copy(half)", "negate(half)")
    assert against(fewer, loop(10), file)["copies"].message.startswith("grew by 1, from 0 to 1")


@pytest.mark.parametrize(
    ("size", "tolerance", "outcome"),
    [(101, None, "broken"), (110, "5%", "passed"), (110, 0.05, "passed"), (111, "5%", "broken")],
)
def test_a_figure_may_reach_its_tolerance(size, tolerance, outcome, file):
    rules = against(SMALL, chain((3, "add", 100), (4, "multiply", size)), file, tolerance=tolerance)
    assert rules["FLOPs"].outcome == rules["peak"].outcome == outcome


def test_an_improvement_passes_and_says_to_update(file):
    rules = against(SMALL, chain((3, "add", 100)), file)
    assert not failed(rules)
    assert rules["FLOPs"].message == (
        "fell by 100 FLOP (50%), from 200 FLOP to 100 FLOP; --update keeps the gain"
    )


@pytest.mark.parametrize(
    ("text", "share"),
    [("5%", "1/20"), (" 5 %", "1/20"), (0.05, "1/20"), (0, 0), ("150%", "3/2"), (1e-5, "1e-5")],
)
def test_tolerances(text, share):
    assert parse_tolerance(text) == Fraction(share)


@pytest.mark.parametrize("text", [5, "1", 1.0, "-5%", "nan", "", "5MiB", "0,05", True])
def test_bad_tolerances(text):
    with pytest.raises(HloError, match="tolerance"):
        parse_tolerance(text)


def test_a_large_program_has_a_small_file_and_its_unlisted_lines_are_not_blamed(file):
    many = [(number, "add", 1000 + number) for number in range(1, 301)]
    moved = [(number + 7, *rest) for number, *rest in many]
    moved[5], moved[290] = (13, "add", 9000), (298, "add", 5000)
    rule = against(chain(*many), chain(*moved), file)["FLOPs"]
    assert file.stat().st_size < 4000
    assert lines(rule) == [13, 298]
    assert "f.py:13 (at least +7.72 kFLOP) and /checkout/f.py:298 (+3.71 kFLOP)" in rule.message


def test_a_new_lower_bound_cannot_pass(file):
    with pytest.warns(HloWarning, match="loop of unknown length"):
        rules = against(loop(10), loop(None), file)
    assert failed(rules) == dict.fromkeys(
        ["collective bytes", "copied bytes", "FLOPs"], "undecided"
    )


def test_a_lower_bound_that_was_committed_passes_with_a_warning_and_can_still_break(file):
    with pytest.warns(HloWarning, match="guards only a lower bound"):
        assert not failed(against(loop(None), loop(None), file))
    assert json.loads(file.read_text())["uncounted"]["flops"] == {"while": 1}
    wider = loop(None).replace("f32", "f64")
    with pytest.warns(HloWarning, match="guards only a lower bound"):
        assert "collective bytes: grew by 32 B" in "".join(check(wider, file).failures)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("HloModule m,", "HloModule other,", "the module m, and this is other"),
        (", is_scheduled=true", "", "this is an uncompiled module"),
        ("p0 = f32[100]", "p0 = f32[100]{0:T(128)}", "for the TPU"),
        ("is_scheduled=true", "num_partitions=2", "not partitioned"),
    ],
)
def test_another_kind_of_module_cannot_be_judged(old, new, reason, file):
    with pytest.warns(HloWarning, match=reason):
        assert failed(against(SMALL, SMALL.replace(old, new), file)) == {"": "undecided"}


def test_the_serial_number_of_a_module_does_not_count(file):
    graphs = (SMALL.replace(" m,", f" SyncTensorsGraph.{number},") for number in (7, 9))
    assert not failed(against(*graphs, file))


def test_weaker_evidence_cannot_pass_and_stronger_is_set_aside(file):
    text = hloscope.dumps(hloscope.load(EXAMPLE))
    with pytest.warns(HloWarning, match=r"better evidence \(exact\)"):
        assert failed(against(EXAMPLE, text, file)) == {"peak": "undecided"}
    assert against(text, EXAMPLE, file)["peak"].message.startswith("still about")


@pytest.mark.filterwarnings("ignore::hloscope.HloWarning")
@pytest.mark.parametrize(
    "unfit",
    [
        lambda: hloscope.loads(SMALL[: SMALL.index("ROOT")], partial=True),
        lambda: SMALL.replace("ROOT t =", "ROOT t = (f32[1], f32[100])"),
        lambda: "HloModule m, is_scheduled=true\nENTRY e { ROOT x = f32[?] parameter(0) }",
    ],
    ids=["partial", "invalid", "unbounded"],
)
def test_an_unfit_module_neither_passes_nor_is_written(unfit, file):
    assert not check(unfit(), file, update=True).ok
    assert not file.exists()
    check(SMALL, file, update=True)
    assert not check(unfit(), file).ok


def test_the_first_format_still_opens(file):
    """Never write `baseline.v1.json` again: users have committed files like it."""
    assert check(chain((3, "add", 100), (4, "multiply", 100)), RELEASED).ok
    (peak, flops) = check(chain((8, "add", 100), (9, "multiply", 150)), RELEASED).failures
    assert peak.endswith("/checkout/f.py:9 (+200 B) and arguments (+200 B)")
    assert flops.endswith("from 200 FLOP to 250 FLOP: /checkout/f.py:9 (+50 FLOP)")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text) | {"note": 1}, sort_keys=True).encode(),
    ],
)
def test_the_file_as_other_programs_save_it(saved, tmp_path):
    file = tmp_path / "saved.json"
    file.write_bytes(saved(RELEASED.read_text()))
    assert check(SMALL, file).rules == check(SMALL, RELEASED).rules


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('  "copies"', '<<<<<<< HEAD\n  "copies"', "step.json:10:1: this baseline is damaged"),
        ("\n  ]\n}", "", "damaged"),
        ('"copies": 0', '"copies": 0, "copies": 9', '"copies" comes twice'),
        ('"copies": 0', '"copies": NaN', '"copies" must be a whole number'),
        ('"copies": 0', '"copies": -1', "out of range"),
        ('"copies": 0,', "", '"copies" must be'),
        ('"estimate"', '"good"', '"evidence" must be'),
        ('["add"]', "[[]]", 'each of "operations"'),
        ('"uncounted": {}', '"uncounted": {"flops": 1}', '"flops" must be an object'),
        ('"uncounted": {}', f'"uncounted": {"[" * 100_000}', "damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_baseline_is_refused_and_can_be_written_again(old, new, cause, tmp_path):
    file = tmp_path / "step.json"
    file.write_text(RELEASED.read_text().replace(old, new))
    with pytest.raises(HloError, match=re.escape(cause)):
        check(SMALL, file)
    assert check(SMALL, file, update=True).ok
    assert check(SMALL, file).ok


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SMALL, "not a baseline"),
        ('{"version": 1}', "not a baseline"),
        (f"[{RELEASED.read_text()}]", "not a baseline"),
        (RELEASED.read_text().replace('"version": 1', '"version": 2'), "upgrade hloscope"),
        (RELEASED.read_text() + " " * (1 << 20), "over the limit of 1.00 MiB for a baseline"),
    ],
    ids=["hlo", "json", "nested", "newer", "huge"],
)
def test_another_file_is_left_alone(text, cause, update, tmp_path):
    file = tmp_path / "other.json"
    file.write_text(text)
    with pytest.raises(HloError, match=cause):
        check(SMALL, file, update=update)
    assert file.read_text() == text


def test_command(tmp_path, monkeypatch):
    def run(words, status):
        result = hloscope_command("check", *words.split())
        assert result.exit_code == status, result.output
        return result.output

    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLE, "dump")
    Path("a.hlo").write_text(SMALL)
    Path("b.hlo").write_text(chain((3, "add", 100), (4, "multiply", 110)))
    assert "no baseline here yet; --update" in run("a.hlo --baseline b.json", 2)
    assert "wrote b.json" in run("a.hlo --baseline b.json --update", 0)
    output = run("b.hlo --baseline b.json", 1)
    assert "to 210 FLOP: /checkout/f.py:4 (+10 FLOP)\n" in output
    assert "If that is intended, --update" in output
    assert "within 5%" in run("b.hlo --baseline b.json --tolerance 5%", 0)
    assert "ambiguous" in run("b.hlo --baseline b.json --tolerance 5", 2)
    assert "needs --baseline" in run("a.hlo --update", 2)
    assert "choose one with --module" in run("dump --all --baseline b.json --update", 2)
    for other in ("dump", "-"):
        assert "must be a file" in run(f"a.hlo --baseline {other} --update", 2)
    assert "cannot make its folder" in run("a.hlo --baseline a.hlo/b.json --update", 2)


def test_a_figure_that_triples_grows_by_200_percent(file):
    rules = against(chain((3, "add", 100)), chain((3, "add", 300)), file)
    assert "(200%)" in rules["FLOPs"].message
