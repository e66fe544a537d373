"""How the program behaves in a shell."""

import os
import pkgutil
import signal
import subprocess
import sys

import pytest
from support.samples import CALLS, EXAMPLE, hloscope_command

from hloscope.cli import commands
from hloscope.cli.main import main

PROGRAM = [sys.executable, "-m", "hloscope"]
PIPE = subprocess.PIPE


def test_a_closed_pipe_ends_it_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [*PROGRAM, "facts", "-"], input=CALLS.encode(), stdout=writing, stderr=PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*PROGRAM, "summary", "-"], input=CALLS.encode(), stdout=full, stderr=PIPE
        )
    assert (done.returncode, done.stderr) == (2, b"error: cannot write: No space left on device\n")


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
    assert list(commands.SUMMARIES.items()) == list(own.items())


def test_summary_imports_nothing_heavy():
    imported = imported_by("summary", next(EXAMPLE.glob("*after_optimizations.txt")))
    assert {"click", "google.protobuf", "numpy", "jax"} & set(imported) == {"click"}


@pytest.mark.parametrize(("command", "inputs"), [("memory", 1), ("check", 1), ("diff", 2)])
def test_text_alone_imports_no_protobuf(command, inputs, tmp_path):
    (tmp_path / "m.hlo").write_text(CALLS)
    imported = imported_by(command, *[tmp_path / "m.hlo"] * inputs)
    assert {"click", "google.protobuf"} & set(imported) == {"click"}
