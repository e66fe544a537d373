import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import hloscope
from hloscope.cli.commands.memory import command

CASES = Path(__file__).parents[2] / "reports" / "memory" / "cases"


def run(name, *options, charset="utf-8"):
    result = CliRunner(charset=charset).invoke(command, [str(CASES / f"{name}.hlo"), *options])
    assert result.exit_code == 0, result.output
    return result.output


def test_the_largest_temporary_has_its_line_and_its_last_reader():
    output = run("stacked_in_loop")
    assert "estimate:" in output
    row = next(line for line in output.splitlines() if "bf16[8,100]" in line)
    assert row.split()[2:] == ["bf16[8,100]", "tanh", "layer.py:12", "until", "%out", "%fill"]
    assert "jit(f)/while/body" in run("stacked_in_loop", "--by", "scope")


def test_host_memory_and_padding_have_their_own_sections():
    output = run("host_and_tiles")
    assert "each at its own peak: host memory 4.00 KiB" in output
    assert "42.7x, dimension 1 from 3 to 128" in output


@pytest.mark.parametrize(("charset", "bar"), [("utf-8", "█"), ("cp1252", "#")])
def test_the_chart_fits_the_encoding(charset, bar):
    lines = run("operand_reuse", charset=charset).splitlines()
    caret = next(number for number, line in enumerate(lines) if line.strip() == "^")
    assert lines[caret - 4][lines[caret].index("^")] == bar


def test_an_array_that_jax_passes_in_for_a_closure_is_called_captured():
    text = """HloModule jit_f, is_scheduled=true
    ENTRY main {
      Arg_0.1 = f32[512] parameter(0)
      x.1 = f32[8] parameter(1), metadata={op_name="x"}
      ROOT out = f32[520] concatenate(Arg_0.1, x.1), dimensions={0}
    }"""
    groups = hloscope.memory(hloscope.loads(text)).by_source[1:]
    assert [(g.bytes, g.name) for g in groups] == [(2048, "captured arrays"), (32, "argument x")]
    other = hloscope.loads(text.replace("jit_f", "cluster_0"))
    assert "captured" not in str(hloscope.memory(other))


def test_json():
    report = json.loads(run("operand_reuse", "--json"))
    assert (report["peak_bytes"], report["exact"]) == (1204, False)
    assert sum(buffer["bytes"] for buffer in report["buffers"]) == 1204


def test_alike_buffers_share_a_row_unless_every_row_is_asked_for(tmp_path):
    names = ["w[0]", "w[1]", "w[2]", "bias"]
    lines = (
        f'p{n} = f32[256] parameter({n}), metadata={{op_name="{name}"}}\n'
        for n, name in enumerate(names)
    )
    (tmp_path / "m.hlo").write_text(f"ENTRY main {{ {''.join(lines)} }}")
    assert "3.00 KiB 3 x f32[256] w[*] argument" in " ".join(run(tmp_path / "m").split())
    assert all(name in run(tmp_path / "m", "--full") for name in names)
    assert len(json.loads(run(tmp_path / "m", "--json"))["buffers"]) >= len(names)
