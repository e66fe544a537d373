"""What the first release pickled still opens, whole.

`reports.v1.pickle` was written by that release, from this project's examples. It holds each kind
of report beside its JSON, each kind of value beside its `repr`, and the listing of a dump.
"""

import pickle
from pathlib import Path

import pytest
from support.pages import SHARDED
from support.samples import EXAMPLE

import hloscope


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(Path(__file__).with_name("reports.v1.pickle").read_bytes())


def includes(new, old):
    """Whether JSON is as it was, apart from keys that have been added since."""
    if isinstance(old, dict):
        return all(key in new and includes(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(includes, new, old))
    return new == old


def test_reports_give_the_json_that_they_gave(stored):
    reports = [(report, json) for report, json in stored["reports"] if json is not None]
    exported = {getattr(hloscope, name) for name in hloscope.__all__ if name.endswith("Report")}
    assert {type(report) for report, _ in reports} - exported == {hloscope.Answer}
    for report, json in reports:
        assert includes(report.to_json(), json), type(report)


def test_reports_can_be_shown(stored):
    for report in (report for report, json in stored["reports"] if json is not None):
        assert 0 < len(str(report)) < 10_000
        assert report._repr_html_().endswith("</div>")


def test_values_are_what_they_were(stored):
    assert [(type(value).__name__, repr(value)) for value, _, _ in stored["values"]] == [
        (name, text) for _, name, text in stored["values"]
    ]


def test_a_module_is_what_it_was(stored):
    (module,) = (value for value, name, _ in stored["values"] if name == "Module")
    assert hloscope.dumps(module) == hloscope.dumps(hloscope.loads(SHARDED))


def test_a_listed_dump_still_loads(stored, monkeypatch):
    monkeypatch.chdir(EXAMPLE.parents[1])
    assert hloscope.memory(stored["dump"].choose("train", "after").load()) == hloscope.memory(
        "examples/mlp"
    )
