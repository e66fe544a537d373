"""How the program behaves in a shell."""

import os
import pkgutil
import re
import signal
import subprocess
import sys

import pytest
from support.samples import CALLS, EXAMPLE, hloscope_command

from hloscope.cli import commands
from hloscope.cli.main import main

PROGRAM = [sys.executable, "-m", "hloscope"]
PIPE = subprocess.PIPE


def run_after(setup, *arguments, unbuffered="", **options):
    """Run the program in a process that has first run `setup`."""
    command = [sys.executable, "-B", "-c", f"import hloscope.cli.main as m; {setup}; m.run()"]
    environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    options = {"input": CALLS.encode(), "stderr": PIPE, "env": environment, **options}
    return subprocess.run([*command, *arguments], **options)


SMALL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))"


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_it_quietly(unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    as_on_windows = "import signal; del signal.SIGPIPE"
    done = run_after(as_on_windows, "facts", "-", unbuffered=unbuffered, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize(
    ("words", "unbuffered"),
    [
        ("summary -", ""),
        ("summary - --json", "1"),
        ("facts -", "1"),
        ("calls - --dot", "1"),
        ("rewrite - -o -", "1"),
        ("--help", ""),
        ("--version", "1"),
    ],
)
def test_a_full_disk_is_one_line(words, unbuffered, tmp_path):
    with open(tmp_path / "out", "w") as out:
        done = run_after(SMALL_DISK, *words.split(), unbuffered=unbuffered, stdout=out)
    assert done.returncode == 2
    assert re.fullmatch(rb"error: cannot write( -)?: File too large\n", done.stderr)


def test_a_full_disk_has_status_2_though_the_message_cannot_be_written(tmp_path):
    with open(tmp_path / "out", "w") as out:
        assert run_after(SMALL_DISK, "summary", "-", stdout=out, stderr=out).returncode == 2


@pytest.mark.parametrize("words", ["rewrite - -o", "check - --update --baseline"])
def test_a_full_disk_leaves_the_old_file(words, tmp_path):
    path = tmp_path / "old"
    assert hloscope_command(*words.split(), path, stdin=CALLS).exit_code == 0
    old, other = path.read_bytes(), CALLS.replace("f32[]", "f32[2]").encode()
    done = run_after(SMALL_DISK, *words.split(), path, unbuffered="1", input=other, stdout=PIPE)
    assert (done.returncode, b"File too large" in done.stderr) == (2, True)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [old]


def test_a_closed_standard_output_is_an_error():
    done = run_after("import sys; sys.stdout = None", "summary", "-")
    assert (done.returncode, done.stderr) == (2, b"error: standard output is closed\n")


def test_a_closed_standard_error_loses_only_the_messages():
    done = run_after("import sys; sys.stderr = None", "summary", EXAMPLE, "--all", stdout=PIPE)
    assert (done.returncode, b"jit_train_step" in done.stdout) == (0, True)


def test_ctrl_c_ends_it_quietly(tmp_path):
    os.mkfifo(tmp_path / "slow.hlo")
    # A background job starts with the signal ignored.
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    code = f"{restore}; from hloscope.cli.main import run; run()"
    command = [sys.executable, "-c", code, "summary", tmp_path / "slow.hlo"]
    with subprocess.Popen(command, stderr=PIPE) as process:
        with open(tmp_path / "slow.hlo", "w"):  # returns once the program is reading
            process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", -signal.SIGINT)


def test_terminal_escapes_in_a_module_are_escaped():
    metadata = r', metadata={source_file="\033[2J[red]a.py" source_line=1}'
    result = hloscope_command("summary", "-", stdin=CALLS.replace("abs(a)", "abs(a)" + metadata))
    assert r"\x1b[2J[red]a.py:1" in result.stdout


def test_tables_say_how_to_see_the_rest():
    assert "--full shows them" in hloscope_command("summary", EXAMPLE, "--top", 2).stdout
    assert "--full shows them" not in hloscope_command("summary", EXAMPLE, "--full").stdout


def test_a_mistyped_command_gets_the_nearest():
    result = hloscope_command("sumary")
    assert (result.exit_code, "Did you mean summary" in result.stderr) == (2, True)


def test_shell_completion_offers_commands():
    words = {"_HLOSCOPE_COMPLETE": "bash_complete", "COMP_WORDS": "hloscope su", "COMP_CWORD": "1"}
    assert subprocess.check_output(PROGRAM, env={**os.environ, **words}).split() == [
        b"plain,summary"
    ]


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hloscope", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()


def test_help_imports_no_command_and_no_ir():
    imported = imported_by("--help")
    assert "hloscope.cli.main" in imported
    assert [name for name in imported if name.startswith(("hloscope.ir", "hloscope.rep"))] == []


def test_the_list_of_commands_agrees_with_their_files():
    files = sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    own = {name: main.get_command(None, name).help.splitlines()[0] for name in files}
    assert own == commands.SUMMARIES


def test_help_lists_each_command_once_under_its_job():
    text = hloscope_command("--help").stdout
    assert "\nStart here:\n  summary      What is in this module" in text
    listed = re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE)
    assert sorted(listed) == sorted(commands.SUMMARIES)


def test_summary_imports_nothing_heavy():
    imported = imported_by("summary", next(EXAMPLE.glob("*after_optimizations.txt")))
    assert {"click", "google.protobuf", "numpy", "jax"} & set(imported) == {"click"}


@pytest.mark.parametrize(("command", "inputs"), [("memory", 1), ("check", 1), ("diff", 2)])
def test_text_alone_imports_no_protobuf(command, inputs, tmp_path):
    (tmp_path / "m.hlo").write_text(CALLS)
    imported = imported_by(command, *[tmp_path / "m.hlo"] * inputs)
    assert {"click", "google.protobuf"} & set(imported) == {"click"}
