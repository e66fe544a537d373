import json

from support.samples import CALLS, hloscope_command


def test_one_line_per_file_even_after_a_bad_one(tmp_path):
    (tmp_path / "good.hlo").write_text(CALLS)
    files = [str(tmp_path / "missing.hlo"), str(tmp_path / "good.hlo")]
    result = hloscope_command("facts", "--only", "call_counts,memory", *files)
    missing, good = map(json.loads, result.stdout.splitlines())
    assert (list(missing), result.exit_code) == (["file", "error"], 2)
    assert list(good) == ["file", "module", "call_counts"]
    assert good["call_counts"]["double"]["callers"] == {"outer": 1, "main": 2}


def test_a_section_without_an_answer_is_explained():
    result = hloscope_command("facts", "-", stdin=CALLS.replace("call(a)", "call(a, a)"))
    document = json.loads(result.stdout)
    assert "passes 2 arguments" in document["omitted"]["values"]
    assert document["structure"]["entry"] == "main"


def test_a_mistyped_section():
    result = hloscope_command("facts", "--only", "livenes", "-", stdin=CALLS)
    assert (result.exit_code, "Did you mean liveness" in result.stderr) == (2, True)
