import json
from unittest.mock import Mock

import pytest
from support.samples import CALLS, hloscope_command

import hloscope
from hloscope.reports.facts import flow, members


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


def test_the_text_is_that_of_the_whole_document(monkeypatch):
    monkeypatch.setattr(members, "_BATCH", 2)
    result = hloscope_command("facts", "-", stdin=CALLS)
    assert result.stdout == json.dumps({"file": "-", **hloscope.facts(CALLS)}) + "\n"


@pytest.mark.parametrize("error", [MemoryError, hloscope.HloError])
def test_a_failure_while_writing_leaves_no_whole_answer(error, monkeypatch):
    monkeypatch.setattr(flow, "_value", Mock(side_effect=error))
    result = hloscope_command("facts", "-", stdin=CALLS)
    assert result.exit_code == 2
    with pytest.raises(json.JSONDecodeError):
        json.loads(result.stdout)
