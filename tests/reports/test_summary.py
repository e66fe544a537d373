import json

import pytest
from support.samples import CALLS, EXAMPLE, hloscope_command

import hloscope
from hloscope.wording import human_bytes


def test_counts():
    report = hloscope.summary(CALLS)
    assert (report.module, report.computations, report.instructions) == ("calls", 4, 12)
    assert (report.arguments, report.argument_bytes, report.output_bytes) == (2, 8, 4)
    assert next(iter(report.opcodes.items())) == ("parameter", 5)


def test_a_folder_lists_its_modules_and_says_which_it_took():
    result = hloscope_command("summary", EXAMPLE, "--json")
    document = json.loads(result.stdout)
    assert [each["stages"] for each in document["modules"]] == [
        ["before_optimizations", "after_optimizations"]
    ]
    assert document["largest"][0]["bytes"] >= 8 * 4096 * 512 * 4
    assert "using jit_train_step at after_optimizations" in result.stderr


def test_all_goes_on_past_a_bad_file(tmp_path):
    (tmp_path / "good.hlo").write_text(CALLS)
    (tmp_path / "short.hlo").write_text(CALLS[:-20])
    result = hloscope_command("summary", tmp_path, "--all", "--jobs", 1, "--json")
    good, short = json.loads(result.stdout)["modules"]
    assert (good["report"]["instructions"], short["report"], result.exit_code) == (12, None, 2)
    assert "short.hlo" in result.stderr


@pytest.mark.parametrize(
    ("count", "text"),
    [
        (0, "0 B"),
        (1023, "1023 B"),
        (1536, "1.50 KiB"),
        (-(32 << 20), "-32.0 MiB"),
        (5 << 37, "640 GiB"),
    ],
)
def test_human_bytes(count, text):
    assert human_bytes(count) == text


def test_a_send_between_devices_is_a_collective_and_one_to_the_host_is_not():
    text = """ENTRY main {
      x = f32[4] parameter(0)
      t = token[] after-all()
      out = (f32[4], u32[], token[]) send(x, t), channel_id=1
      sent = token[] send-done(out), channel_id=1
      home = (f32[4], u32[], token[]) send(x, sent), channel_id=2, is_host_transfer=true
      ROOT done = token[] send-done(home), channel_id=2, is_host_transfer=true
    }"""
    assert hloscope.summary(text).collectives == 1


def test_a_dynamic_array_also_stores_its_sizes():
    """XLA's CPU compiler gives each of these 3,208 bytes."""
    text = """HloModule m
    ENTRY e {
      x = f32[<=100,8] parameter(0)
      y = f32[<=100,8] copy(x)
      ROOT r = (f32[<=100,8]) tuple(y)
    }"""
    report = hloscope.summary(text)
    assert (report.argument_bytes, report.output_bytes) == (3208, 3208)
