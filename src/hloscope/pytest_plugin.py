"""The `hlo_baseline` fixture, and pytest's flag `--hloscope-update`.

pytest imports this in every run, so the rest of hloscope is loaded only when a test asks for it.
"""

from __future__ import annotations

import re
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from hloscope.reports.check import CheckReport

_FLAG = "--hloscope-update"
_PROPERTY = "hloscope"
_LONGEST_NAME = 100


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the flag."""
    parser.getgroup("hloscope").addoption(
        _FLAG, action="store_true", help="Write the baselines of hlo_baseline, and compare nothing."
    )


@pytest.fixture
def hlo_baseline(request: pytest.FixtureRequest) -> BaselineCheck:
    """Call this with a compiled function, to fail if its peak, traffic, copies or FLOPs grow."""
    return BaselineCheck(request.node, update=request.config.getoption(_FLAG))


class BaselineCheck:
    """`hloscope.check`, with a baseline in `baselines/` beside the file of one test."""

    def __init__(self, test: pytest.Item, *, update: bool) -> None:
        self._test = test
        self._update = update
        self._used: set[Path] = set()

    def __call__(self, source: object, name: str = "", **options: Any) -> CheckReport:
        """Fail the test unless the check passes. `name` tells several programs of one test apart.

        The options are those of `check`, such as `tolerance`, or `baseline` for another file.
        """
        from hloscope.errors import HloError
        from hloscope.reports.check import check
        from hloscope.reports.check.baselines.rule import RULE

        __tracebackhide__ = True
        path = self._test.path.parent / options.pop("baseline", self._default_path(name))
        if path in self._used:
            pytest.fail(f"this test has used {path} already; give each call its own name=")
        self._used.add(path)
        if "update" in options:
            pytest.fail(f"a test that updates its baseline can never fail; run pytest {_FLAG}")
        try:
            report = check(source, baseline=path, update=self._update, **options)
        except HloError as error:
            raise pytest.fail.Exception(_for_pytest(str(error))) from None
        for rule in report.rules:
            message = _for_pytest(rule.message)
            if rule.outcome == "passed" and (rule.rule == RULE or _FLAG in message):
                # A property reaches the summary even from a worker of xdist.
                self._test.user_properties.append((_PROPERTY, f"{rule.rule}: {message}"))
        if not report.ok:
            failed = (rule for rule in report.rules if rule.outcome != "passed")
            is_outdated = not self._update and any(rule.rule.startswith(RULE) for rule in failed)
            advice = [f"If that is intended, pytest {_FLAG} rewrites {path}"] if is_outdated else []
            pytest.fail("\n".join([*report.failures, *advice]))
        return report

    def _default_path(self, name: str) -> Path:
        classes = (node.name for node in self._test.listchain() if isinstance(node, pytest.Class))
        title = ".".join(filter(None, [*classes, self._test.name, name]))
        return Path("baselines", self._test.path.stem, f"{_file_name(title)}.json")


def _for_pytest(message: str) -> str:
    return message.replace(" --update", f" pytest {_FLAG}")


def _file_name(title: str) -> str:
    """Return a name that any file system takes. If it loses anything, a checksum is added."""
    name = re.sub(r"[^\w.-]+", "-", title, flags=re.ASCII).strip("-")[:_LONGEST_NAME]
    return name if name == title else f"{name}-{zlib.crc32(ascii(title).encode()):08x}"


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """List the baselines that were written, and the figures that improved."""
    remarks = sorted(
        f"{report.nodeid}: {text}"
        for outcome in ("passed", "failed")
        for report in terminalreporter.stats.get(outcome, ())
        for key, text in getattr(report, "user_properties", ())
        if key == _PROPERTY
    )
    if remarks:
        terminalreporter.section("hloscope baselines")
        for remark in remarks:
            terminalreporter.line(remark)
