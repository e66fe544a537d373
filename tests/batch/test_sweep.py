"""Sweeps over dump folders, on process pools, threads and a local Dask cluster."""

import multiprocessing
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import dask.config
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from support.sweep_functions import die_once, misbehave, size, spin

from hloscope import HloError, HloWarning
from hloscope.batch.sweep import sweep
from hloscope.cli.main import main


def dump(folder, names, stage="before_optimizations"):
    """Module `n` has `n + 1` instructions. One named `bad` is cut short."""
    for number, name in enumerate(names):
        lines = "".join(f"  c{n} = f32[] constant({n})\n" for n in range(number + 1))
        text = f"HloModule {name}\n\nENTRY main {{\n{lines}{'x =' if name == 'bad' else '}'}\n"
        (folder / f"module_{number:04}.{name}.{stage}.txt").write_text(text)
    return folder


def outcomes(answers):
    return [answer.report if answer.error is None else "error" for answer in answers]


def test_each_failure_costs_only_its_own_answer(tmp_path):
    names = ["fine"] * 40
    names[3:5] = "bad", "dies"
    names[9], names[20], names[31] = "raises", "warns", "unpicklable"
    answers = list(sweep(dump(tmp_path, names), misbehave, jobs=2))
    assert outcomes(answers) == ["error" if n in (3, 4, 9, 31) else n + 1 for n in range(40)]
    assert answers[3].error.startswith(f"{answers[3].file}:")
    assert (answers[4].module, answers[4].stage) == ("module_0004.dies", "before_optimizations")
    assert "a worker died" in answers[4].error
    assert answers[9].error == "ValueError: no answer"
    assert answers[20].warnings == ("look out",)
    assert multiprocessing.active_children() == []


def test_a_worker_that_dies_by_chance_costs_nothing(tmp_path):
    function = partial(die_once, tmp_path / "died")
    with pytest.warns(HloWarning, match="a worker died.*run again"):
        assert outcomes(sweep(dump(tmp_path, ["a", "b"]), function, jobs=1)) == [1, 2]


def test_closing_kills_a_busy_worker_and_no_other_process(tmp_path):
    bystander = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(600,))
    answers = sweep(dump(tmp_path, ["a", "spins"]), partial(spin, tmp_path / "busy"), jobs=2)
    assert next(answers).report == 1
    bystander.start()
    try:
        while not (tmp_path / "busy").exists():
            time.sleep(0.01)
        answers.close()
        assert multiprocessing.active_children() == [bystander]
    finally:
        bystander.kill()
        bystander.join()


def test_a_broken_executor_is_replaced(tmp_path):
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    answers = sweep(dump(tmp_path, ["a", "dies", "c"]), misbehave, executor=pool, jobs=1)
    with pool, pytest.warns(HloWarning, match="the executor broke"):
        assert outcomes(answers) == [1, "error", 3]


def test_threads_an_archive_and_a_chosen_stage(tmp_path):
    folder = tmp_path / "dump"
    folder.mkdir()
    dump(dump(folder, ["a", "b", "c"]), ["a", "b"], "cpu_after_optimizations")
    archive = shutil.make_archive(tmp_path / "packed", "gztar", folder)
    with ThreadPoolExecutor(2) as threads:
        names = sweep(archive, lambda module: module.origin.stage[:5], executor=threads)
        assert outcomes(names) == ["after", "after", "befor"]
        with pytest.warns(HloWarning, match="left out 1 of the modules"):
            assert outcomes(sweep(archive, size, executor=threads, stage="after")) == [1, 2]


class AtOnce(Executor):
    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


def test_work_runs_only_so_far_ahead_of_the_reader(tmp_path):
    for number in range(600):
        text = "HloModule m\nENTRY e { x = f32[] constant(0) }"
        (tmp_path / f"module_{number:04}.m.before_optimizations.txt").write_text(text)
    seen = []
    answers = sweep(tmp_path, seen.append, executor=AtOnce(), jobs=1)
    next(answers)
    assert 0 < len(seen) < 300
    assert len(list(answers)) + 1 == len(seen) == 600


def test_refusals_come_before_any_work(tmp_path):
    with pytest.raises(HloError, match="no HLO module"):
        sweep(tmp_path, size)
    dump(tmp_path, ["a"])
    with pytest.raises(HloError, match="cannot send the report function"):
        sweep(tmp_path, lambda module: 0)
    with pytest.raises(HloError, match="at least 1"):
        sweep(tmp_path, size, jobs=0)
    with pytest.raises(HloError, match="stage"):
        sweep(tmp_path, size, stage="nowhere")


def test_on_a_dask_cluster(tmp_path):
    names = ["a", "bad", "c", "dies", "e"]
    settings = {
        "distributed.scheduler.allowed-failures": 0,
        "distributed.deploy.lost-worker-timeout": "1h",  # or a slow restart is called off
        "temporary-directory": str(tmp_path),
    }
    folder = tmp_path / "dump"
    folder.mkdir()
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        executor = client.get_executor()
        answers = list(sweep(dump(folder, names), misbehave, executor=executor))
        processes = outcomes(sweep(folder, lambda _: os.getpid(), executor=executor))
    assert outcomes(answers) == [1, "error", 3, "error", 5]
    assert "KilledWorker" in answers[3].error
    assert os.getpid() not in processes


def start_python(*arguments, **streams):
    path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    environment = {**os.environ, "PYTHONPATH": path}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, start_new_session=True, **streams)


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_workers_end_with_their_parent(tmp_path, ending):
    script = """if True:
        import signal, sys
        from support.sweep_functions import hang
        from hloscope import sweep
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
        try:
            list(sweep(sys.argv[1], hang, jobs=2))
        except KeyboardInterrupt:
            print("interrupted")"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with start_python("-c", script, dump(tmp_path, ["a", "b", "c"]), **pipes) as parent:
        assert parent.stdout.readline() != parent.stdout.readline()
        if ending == "kill":
            parent.kill()
        else:
            os.killpg(parent.pid, signal.SIGINT)
        # The pipes close only when every worker has gone.
        output, errors = parent.communicate(timeout=60)
    if ending == "Ctrl-C":
        assert (output, errors) == (b"interrupted\n", b"")


def test_a_progress_bar_on_terminals_only(tmp_path):
    dump(dump(tmp_path, ["a"]), ["a"], "cpu_after_optimizations")
    assert CliRunner().invoke(main, ["diff", str(tmp_path), "-j", "1"]).stderr == ""
    screen, terminal = pty.openpty()
    arguments = ["-m", "hloscope", "diff", tmp_path, "--json"]
    with start_python(*arguments, stdout=subprocess.PIPE, stderr=terminal) as process:
        assert process.communicate(timeout=60)[0].startswith(b"{")
    assert b"2/2" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
