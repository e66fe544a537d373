"""A report says the same in the terminal, as a string and in a notebook."""

import dataclasses
import pickle
import shutil
from xml.etree import ElementTree

import pytest
from support.pages import SHARDED
from support.samples import CALLS, EXAMPLE, hloscope_command
from support.traces import one_kernel

import hloscope
from hloscope.render.views import view_of

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.errors.HloWarning")

LOG = EXAMPLE.parent / "errors" / "tpu.log"
SINGLE = "calls check collectives copies cost dead domains donation memory summary"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    texts = {"SHARDED": SHARDED, "CALLS": CALLS, "EXCERPT": "%b = f32[8] negate(f32[8] %a)"}
    texts["HISTORY"] = CALLS + SHARDED.replace("HloModule sharded", "HloModule calls")
    for name, text in texts.items():
        (folder / name).write_text(text)
    trace = one_kernel(folder, "sharded", "gathered", sharded=SHARDED)
    known = {"MLP": EXAMPLE, "LOG": LOG, "TRACE": trace}
    return known | {name: folder / name for name in texts}


CALLED = [
    *(f"{name} {source}" for name in SINGLE.split() for source in ("MLP", "SHARDED", "EXCERPT")),
    "calls SHARDED body",
    "diff SHARDED CALLS",
    "graph_history HISTORY",
    "memory LOG",
    "pass_history MLP",
    "profile TRACE",
    "trace SHARDED loop{1}",
    "why SHARDED loop{2}",
]


def asked(call, files):
    name, *words = call.split()
    words = [files.get(word, word) for word in words]
    command = "diff" if name.endswith("history") else name
    return getattr(hloscope, name)(*words), hloscope_command(command, *words).stdout


@pytest.mark.parametrize("call", CALLED)
def test_a_report_prints_as_its_command_does(call, files):
    report, printed = asked(call, files)
    assert f"{report}\n" == printed
    assert f"{pickle.loads(pickle.dumps(report))}\n" == printed


@pytest.mark.parametrize("call", CALLED)
def test_a_notebook_has_the_words_of_the_terminal(call, files):
    report, printed = asked(call, files)
    root = ElementTree.fromstring(report._repr_html_())
    shown = " ".join(text for part in root if "svg" not in part.tag for text in part.itertext())
    lines = printed.replace("; --top N or --full shows them", "").splitlines()
    prose = [line for line in lines if line[11:12] != "|" and line.strip() != "^"]
    assert shown.split() == " ".join(prose).split()


def test_every_exported_report_has_a_view():
    kinds = [getattr(hloscope, name) for name in hloscope.__all__]
    reports = [k for k in kinds if isinstance(k, type) and hloscope.Report in k.__mro__[1:]]
    assert len(reports) > 15
    assert [k for k in reports if view_of(object.__new__(k)).__name__ == "<lambda>"] == []


def test_a_report_of_the_users_own_prints_its_fields():
    kind = dataclasses.make_dataclass("Mine", ["count"], bases=(hloscope.Report,), frozen=True)
    assert "count=3" in str(kind(3))


def test_lifetimes_and_answers_print_the_report_that_they_hold():
    text = str(hloscope.memory(EXAMPLE))
    assert str(hloscope.lifetimes(EXAMPLE)).startswith(text)
    [answer] = hloscope.sweep(EXAMPLE, hloscope.memory, jobs=1)
    assert str(answer).endswith(f"at after_optimizations\n\n{text}")
    assert str(hloscope.Answer("m", "", None, error="cut short")) == "m\nerror: cut short"


def test_a_summary_says_how_to_choose_its_module_again():
    assert f"memory {EXAMPLE.name} --stage before" in str(
        hloscope.summary(EXAMPLE, stage="before")
    ).replace(f"{EXAMPLE.parent}/", "")
    assert "hloscope.memory(source)" in str(hloscope.summary(CALLS))


@pytest.mark.parametrize("call", ["diff SHARDED CALLS", "graph_history HISTORY"])
def test_the_truth_of_a_comparison_warns(call, files):
    report, _ = asked(call, files)
    with pytest.warns(hloscope.HloWarning, match=r"`\.same`") as caught:
        assert report
    assert caught[0].filename == __file__
    assert not report.same


def test_the_choice_is_told_only_if_one_was_left_open(tmp_path):
    def told(*options):
        return hloscope_command("calls", tmp_path, *options).stderr.strip()

    before, after = (next(EXAMPLE.glob(f"*{s}_optimizations.txt")) for s in ("before", "after"))
    shutil.copy(after, tmp_path)
    assert told() == ""
    shutil.copy(before, tmp_path)
    assert told() == "using jit_train_step at after_optimizations; --stage chooses another"
    assert told("--stage", "before") == ""
    (tmp_path / "module_0001.calls.before_optimizations.txt").write_text(CALLS)
    assert told().endswith("; --module and --stage choose another")
    assert told("--stage", "before").endswith("before_optimizations; --module chooses another")
    assert told("--module", "calls") == ""
