"""`hloscope shrink`, with small shell scripts as the commands that fail."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from hloscope import load, loads
from hloscope.cli.main import main
from hloscope.cli.trials.messages import gist, message_lines
from hloscope.cli.trials.running import run

SOURCE = Path(__file__).parents[3] / "examples" / "history.hlo"
HAS_FAULT = 'grep -q "cosine(" "$1"'


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def arguments(script, *options):
    Path("tool.sh").write_text(script)
    return ["shrink", str(SOURCE), "-o", "out.hlo", *options, "--", "sh", "tool.sh"]


def shrink(script, *options):
    return CliRunner().invoke(main, arguments(script, *options), catch_exceptions=False)


def opcodes():
    return [str(each.opcode) for each in load("out.hlo").entry.instructions]


def has_ended(pid):
    for _ in range(200):
        state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True).stdout
        if state.strip()[:1] in (b"", b"Z"):
            return True
        time.sleep(0.02)
    return False


def test_it_keeps_the_failure_and_says_which():
    result = shrink(f'{HAS_FAULT} || exit 0; echo "error: no cosine in $1" >&2; exit 3', "--json")
    assert opcodes() == ["parameter", "cosine"]
    assert "it exits with 3, and prints:\n  error: no cosine in {}\ntry " in result.stderr
    report = json.loads(result.stdout)
    assert (report["instructions_before"], report["instructions"]) == (24, 2)
    assert (result.exit_code, report["stopped_by"]) == (0, None)
    assert report["failure"] == {
        "exit_status": 3,
        "signal": None,
        "timed_out": False,
        "message": ["error: no cosine in {}"],
    }


@pytest.mark.parametrize(
    ("fault", "other"),
    [
        ("exit 1", "exit 2"),
        ("kill -TERM $$", "kill -KILL $$"),
        ("echo error: bad cosine >&2; exit 1", "echo error: bad sine >&2; exit 1"),
        ("echo this way; exit 1", "echo that way; exit 1"),
        ("echo one >&2; echo bye >&2; exit 1", "echo two >&2; echo bye >&2; exit 1"),
        ("echo a.cc:10 Check failed >&2; exit 1", "echo a.cc:20 Check failed >&2; exit 1"),
        ("printf 'failed\\nthis' >&2; exit 1", "printf 'failed\\nthat' >&2; exit 1"),
        ("echo fatal: A >&2; exit 1", "echo fatal: B >&2; echo fatal: A >&2; exit 1"),
    ],
)
def test_it_does_not_slip_to_another_failure(fault, other):
    assert shrink(f"if {HAS_FAULT}; then {fault}; else {other}; fi").exit_code == 0
    assert opcodes() == ["parameter", "cosine"]


def test_what_changes_as_the_module_shrinks_is_set_aside():
    shrink(f"""{HAS_FAULT} || exit 0
        cat "$1"
        echo "error at $(date) in $1:$(wc -l < "$1"), process $$: $(grep 'cosine(' "$1" |
          sed 's/ROOT//')" >&2
        exit 1""")
    assert opcodes() == ["parameter", "cosine"]


def test_a_text_to_look_for_replaces_the_comparison():
    script = f'cksum < "$1" | tr 0-9 g-p; {HAS_FAULT} && echo "it [broke]" >&2; exit 1'
    shrink(script, "--match", "it [broke]")
    assert opcodes() == ["parameter", "cosine"]


def test_the_path_replaces_the_braces_and_no_shell_reads_the_words():
    script = 'test "$#:$2" = "2:; \\$x" || exit 0; ! grep -q "cosine(" "${1#--in=}"'
    assert CliRunner().invoke(main, [*arguments(script), "--in={}", "; $x"]).exit_code == 0
    assert opcodes() == ["parameter", "cosine"]


def test_standard_output_holds_only_the_result():
    result = shrink(f"echo noise; ! {HAS_FAULT}", "-o", "-")
    assert loads(result.stdout).instruction_count == 2
    assert "2 instructions of 24" in result.stderr


@pytest.mark.parametrize(
    ("script", "options", "cause"),
    [
        ("exit 0", [], "succeeds on the input"),
        ("./absent", [], "could not run a program"),
        ("echo other; exit 1", ["--match", "this"], "does not print 'this' on the input"),
        ("test -e seen && exit 0; touch seen; exit 1", [], "not fail in the same way twice"),
        ("test -e seen && echo late; touch seen; exit 1", [], "both print to --match"),
        ("sleep 30", ["--time-limit", "0.1"], "If the command hangs, give --timeout"),
        ("exit 1", ["--timeout", "nan"], "not a number of seconds"),
        ("exit 1", ["--time-limit", "0"], "not a number of seconds"),
        ("exit 1", ["--match", ""], "needs a text"),
        ("exit 1", ["-o", "absent/out.hlo"], "cannot write absent/out.hlo"),
    ],
)
def test_a_bad_start_is_an_error_and_leaves_the_old_file(script, options, cause):
    Path("out.hlo").write_text("old")
    result = shrink(script, *options)
    assert (result.exit_code, Path("out.hlo").read_text()) == (2, "old")
    assert cause in result.stderr


def test_a_program_that_is_not_there_is_an_error():
    result = CliRunner().invoke(main, ["shrink", str(SOURCE), "-o", "out.hlo", "--", "./absent"])
    assert result.exit_code == 2
    assert "cannot run './absent': No such file" in result.stderr


def test_a_failure_that_needs_no_module_is_doubted():
    assert "fails so on an empty module too" in shrink("exit 1").stderr


def test_a_result_that_does_not_fail_again_is_doubted():
    script = 'echo >> runs; test "$(wc -l < runs)" -gt 3'
    assert "the command is flaky" in shrink(script).stderr


def test_a_hang_can_be_the_fault_and_its_processes_are_killed():
    script = 'grep -q "while(" "$1" || exit 1; sleep 60 & echo $! > pid; wait'
    Path("loop.hlo").write_text("""
    test { p = f32[] parameter(0)  ROOT yes = pred[] constant(true) }
    body { ROOT q = f32[] parameter(0) }
    ENTRY main {
      x = f32[] parameter(0)
      loop = f32[] while(x), condition=test, body=body
      ROOT y = f32[] sine(loop)
    }""")
    words = arguments(script, "--timeout", "0.5", "--json")
    result = CliRunner().invoke(main, ["shrink", "loop.hlo", *words[2:]])
    assert json.loads(result.stdout)["failure"]["timed_out"]
    assert opcodes() == ["parameter", "while"]
    assert has_ended(Path("pid").read_text().strip())


# It fails on the cosine until a candidate has gained something, and then it hangs.
STALLS = f"""
test -e gained && {{ sleep 60 & echo $! > pid.tmp; mv pid.tmp pid; wait; }}
{HAS_FAULT} || exit 0
test "$(grep -c ' = ' "$1")" -lt 24 && touch gained
exit 1
"""


def test_the_time_limit_leaves_the_best_result_so_far():
    result = shrink(STALLS, "--time-limit", "2")
    assert result.exit_code == 0
    assert result.stdout.startswith("stopped by the time limit; wrote the best result so far")
    assert load("out.hlo").instruction_count < 24


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_best_result_so_far(number, tmp_path):
    (tmp_path / "temporary").mkdir()
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    with subprocess.Popen(
        [
            sys.executable,
            "-c",
            f"{program}import hloscope.cli.main as m; m.run()",
            *arguments(STALLS),
        ],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, "TMPDIR": str(tmp_path / "temporary")},
    ) as process:
        while not Path("pid").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(number)
        last = process.communicate()[0].splitlines()[-1]
    assert process.returncode == -number
    assert last.startswith(f"stopped by {number.name}; wrote the best result so far to out.hlo")
    assert load("out.hlo").find("moved")
    assert load("out.hlo").instruction_count < 24
    assert has_ended(Path("pid").read_text().strip())
    assert list((tmp_path / "temporary").iterdir()) == []


def test_the_commands_output_stays_text():
    result = shrink(r"printf 'error: \033]0;title\007 \377' >&2; exit 1")
    assert "error: \\x1b]0;title\\x07 \ufffd" in result.stderr


def test_a_flood_is_cut_in_the_middle_but_all_searched():
    flood = "yes filler | head -n 1000000"
    done = run(["sh", "-c", f"echo A; {flood}; echo B; {flood}; echo C"], None, "B", lambda: None)
    assert done.has_match
    assert len(done.stdout) < 4 << 20
    assert set(done.stdout.split()) == {"A", "filler", "C"}


def test_a_run_ends_with_its_command_though_a_child_holds_the_pipes():
    done = run(["sh", "-c", "sleep 600 & echo $!; exit 4"], None, "", lambda: None)
    assert done.status == 4
    assert has_ended(done.stdout.strip())


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("cannot read /tmp/a1b/x.ptx", "cannot read /var/tmp/zz-9/q_k.ptx"),
        ("bad pointer 0x7ffe12ab", "bad pointer 0x55aa"),
        ("2026-01-02 03:04:05.678: E took 900 ms", "2026-11-12 13:14:15.1: E took 1.5s"),
        ("%a.1 has 3 users and 1.5 GiB", "%input.1 has 1 user and 12 B"),
        ("bad value in Arg_0", "bad value in input.1"),
        ("got (f32[8]{0}, /*index=1*/s32[])", "got (bf16[2,3]{1,0:T(8,128)})"),
        ("F0612 23:59:59.9 7 a.cc:1] code 3", "F0613 00:00:00.1 8 a.cc:1] code 3"),
        ("off by -1.5e-07 in 9f3ac21e", "off by 3 in 0b77d1aa"),
    ],
)
def test_messages_that_mean_the_same(first, second):
    names = {"Arg_0", "input.1"}
    assert gist(first, names) == gist(second, names)


@pytest.mark.parametrize("form", ["E010{}: out of memory", "ptxas gave error code {}", "errno={}"])
def test_error_codes_tell_failures_apart(form):
    assert gist(form.format(1), set()) != gist(form.format(2), set())


def test_an_output_that_is_a_folder_is_refused_before_the_search(tmp_path):
    runs = tmp_path / "runs"
    words = ["sh", "-c", 'echo >> "$0"; exit 1', str(runs)]
    result = CliRunner().invoke(main, ["shrink", str(SOURCE), "-o", str(tmp_path), "--", *words])
    assert (result.exit_code, runs.read_text()) == (2, "\n\n")
    assert "Is a directory" in result.output


def test_an_opcode_is_kept_though_an_instruction_is_named_after_it():
    assert gist("no sine", {"sine", "cosine"}) != gist("no cosine", {"sine", "cosine"})


def test_logs_and_stacks_are_no_part_of_a_message():
    stderr = """\
I0612 09:14:02.1 7 port.cc:153] You may see round-off errors
F0612 09:14:02.2 7 fusion.cc:88] Check failed: ok
    @     0x7f12ab  xla::Fail()
  ROOT %error = f32[] add(%a, %b)
"""
    assert message_lines("compiling\n", stderr) == [stderr.splitlines()[1]]


def test_a_traceback_from_windows_names_its_file():
    trace = (
        'Traceback:\r\n  File "C:\\a\\t.py", line 3, in f\r\n    assert ok\r\nAssertionError\r\n'
    )
    assert message_lines("", trace) == ["AssertionError", "raised at t.py:3"]


def test_two_asserts_differ_by_their_lines():
    trace = 'Traceback:\n  File "/a/t.py", line {}, in f\n    assert ok\nAssertionError\n'
    assert message_lines("", trace.format(3)) == ["AssertionError", "raised at t.py:3"]
    assert gist("raised at t.py:3", set()) != gist("raised at t.py:4", set())
