from pathlib import Path

from support.cases import each_run

import hloscope
from hloscope.analysis.copies.kinds import CopyCause

CASES = Path(__file__).parent / "cases"


@each_run(CASES)
def test_case(run):
    report = hloscope.copies(run.module)
    found = {copy.name: copy for copy in report.copies}
    checks = [(key.replace("_", "-"), words) for key, words in run.checks]
    expected = {name: key for key, names in checks if key in list(CopyCause) for name in names}
    assert {name: copy.cause for name, copy in found.items()} == expected
    for key, (name, *words) in checks:
        copy = found[name]
        if key == "forced-by":
            assert [each.name if each else "-" for each in (copy.reader, copy.writer)] == words
        elif key == "runs":
            assert [copy.runs, copy.total_bytes] == [int(words[0]), int(words[0]) * copy.bytes]
        else:
            assert key == copy.cause
    assert report.total.bytes == sum(total.bytes for total in report.totals.values())


def test_long_chains_and_wide_fans_of_copies():
    count = 3000
    lines = [f"c{n + 1} = f32[4] copy(c{n})" for n in range(count)]
    shape = ", ".join(["f32[4]"] * count)
    root = f"ROOT out = ({shape}) tuple({', '.join(f'c{n + 1}' for n in range(count))})"
    text = "\n".join(["ENTRY main {", "c0 = f32[4] iota(), iota_dimension=0", *lines, root, "}"])
    report = hloscope.copies(hloscope.loads(text))
    assert {(copy.cause, copy.original) for copy in report.copies} == {("duplicate", "c0")}
    assert report.total.count == count
