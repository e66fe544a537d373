"""Hostile text and surroundings: terminal escapes, odd locales, failing writes and threads."""

import os
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.exercises import command_lines, run_command
from support.random_modules import random_text
from support.samples import CALLS, EXAMPLE

import hloscope

PROGRAM = [sys.executable, "-m", "hloscope"]
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m\u202e"
ESCAPED = r"\033]0;title\007\033[2J\302\2331m\342\200\256\377"
LOADED = f"""HloModule loaded, is_scheduled=true, num_partitions=2

sum {{
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b), metadata=@
}}, execution_thread="{ESCAPED}"

ENTRY main {{
  x = f32[9999999] parameter(0), metadata=@
  unused = f32[9999999] parameter(1), metadata=@
  copied = f32[9999999] copy(x), metadata=@
  spare = f32[9999999] custom-call(x), custom_call_target="{ESCAPED}", metadata=@
  all = f32[9999999] all-reduce(copied), to_apply=sum, metadata=@,
    frontend_attributes={{a="{ESCAPED}"}}
  ROOT out = f32[9999999] negate(all), metadata=@
}}
""".replace(
    "@", f'{{op_name="{ESCAPED}/é" op_type="{ESCAPED}" source_file="{ESCAPED}" source_line=1}}'
)


def test_no_command_passes_escapes_to_the_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / ESCAPES
    folder.mkdir()
    (folder / f"module_0001.{ESCAPES}.before_optimizations.txt").write_text(LOADED)
    (tmp_path / "other.hlo").write_text(LOADED.replace("a=", "b=").replace("negate", "abs"))
    lines = [
        *command_lines(folder, hloscope.load(folder), random.Random(0)),
        ["diff", folder, "other.hlo"],
        ["calls", folder, "--dot"],
        ["why", folder, ESCAPES],
        ["summary", folder, "--module", ESCAPES * 2],
        ["summary", ESCAPES + ".hlo"],
        *([name, folder, "--all", "-j", 1] for name in ("summary", "check")),
    ]
    for line in lines:
        result = run_command(
            [ESCAPES + ".out" if word == "-" else word for word in line], color=True
        )
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", result.output), line


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_locale_without_unicode(tmp_path, encoding):
    source, copy = tmp_path / "\u65e5.hlo", tmp_path / "\u672c.hlo"
    source.write_text(LOADED.replace("é", "\u65e5"), "utf-8")
    settings = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    environment = {**os.environ, **settings, "PYTHONIOENCODING": encoding}
    for arguments in (["memory", source, "--by", "scope"], ["rewrite", source, "-o", copy]):
        done = subprocess.run([*PROGRAM, *arguments], env=environment, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
    assert "\u65e5" in copy.read_text("utf-8")


@pytest.mark.parametrize("command", ["rewrite", "html"])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path, command):
    (tmp_path / "out").write_text("old")
    limited = ["sh", "-c", 'ulimit -f 2 && exec "$@"', "sh"]
    done = subprocess.run(
        [*limited, *PROGRAM, command, EXAMPLE, "-o", tmp_path / "out"],
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.endswith("File too large\n")) == (2, True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_ctrl_c_during_a_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    code = """if True:
        import os, signal
        from hloscope.cli.main import run
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.fsync = lambda file: signal.raise_signal(signal.SIGINT)
        run()"""
    command = [sys.executable, "-c", code, "rewrite", "-", "-o", tmp_path / "out"]
    done = subprocess.run(command, input=CALLS, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (-2, "")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@pytest.fixture
def together():
    """Runs a function in four threads that take turns as often as they can."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(4) as pool:
        yield lambda function: [job.result() for job in [pool.submit(function) for _ in range(4)]]
    sys.setswitchinterval(interval)


def reports(source):
    module = hloscope.load(source)
    functions = [hloscope.dead, hloscope.memory, hloscope.domains, hloscope.copies]
    return [hloscope.facts(module), hloscope.dumps(module), *(f(module) for f in functions)]


@pytest.mark.parametrize("seed", range(2))
def test_threads_analyse_at_once(together, seed):
    text = random_text(seed)
    shared = hloscope.loads(text)
    answers = together(lambda: reports(text)) + together(lambda: reports(shared))
    assert answers == [reports(text)] * 8


QUESTIONS = {
    "CallGraph": lambda graph, each: (
        graph.dominates(graph.module.entry, each.parent),
        graph.can_reach(graph.module.entry, each.parent),
        graph.nearest_common_ancestors([each, each.parent.root]),
        str(graph.node(each.parent)),
    ),
    "DomainMap": lambda domains, each: (domains.domain_id(each), len(domains.domains)),
    "Liveness": lambda liveness, each: (liveness.live_indices(each), liveness.why_live(each)),
    "Dataflow": lambda flow, each: [(v.positions, v.uses) for v in flow.values_at(each)],
    "Aliasing": lambda aliasing, each: [len(buffer.values) for buffer in aliasing.buffers[:3]],
    "LiveRanges": lambda ranges, each: [v.defining_position for v in ranges.live_at(each.id % 5)],
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_threads_share_one_analysis(together, name):
    module = hloscope.load(EXAMPLE)
    instructions = [each for c in module.computations for each in c.instructions]

    def ask(analysis):
        return [QUESTIONS[name](analysis, each) for each in instructions]

    expected = ask(getattr(hloscope, name)(module))
    for _ in range(3):
        shared = getattr(hloscope, name)(module)
        assert together(lambda: ask(shared)) == [expected] * 4  # noqa: B023


@pytest.mark.skipif(hloscope.is_compiled(), reason="a compiled class cannot be patched")
@pytest.mark.parametrize("question", ["positions", "uses"])
def test_an_interrupted_question_leaves_no_half_built_table(question, monkeypatch):
    def answers(flow):
        return [getattr(value, question) for value in flow.values]

    def interrupt(*_):
        raise KeyboardInterrupt

    module = hloscope.load(EXAMPLE)
    flow = hloscope.Dataflow(module)
    with monkeypatch.context() as patch:
        patch.setattr("hloscope.analysis.values.occurrences.Occurrences.add", interrupt)
        with pytest.raises(KeyboardInterrupt):
            answers(flow)
    assert answers(flow) == answers(hloscope.Dataflow(module))
