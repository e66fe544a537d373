"""The guard in docs/changes/pytest.md passes as written, and fails after each edit it names."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "changes" / "pytest.md").read_text("utf-8")
GUARD = re.search(r"^```python\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)[1]


def failures(code):
    """The message of each test in `code` that fails."""
    namespace = {"__name__": "guard"}
    exec(compile(code, "test_step.py", "exec"), namespace)
    found = {}
    for name in ("test_nothing_is_gathered", "test_weights_are_donated"):
        try:
            namespace[name]()
        except AssertionError as error:
            found[name] = str(error)
    return found


def test_the_healthy_step_passes():
    assert failures(GUARD) == {}


def test_a_new_all_gather_fails_and_names_its_line():
    line = GUARD[: GUARD.index("batch @ w")].count("\n") + 1
    found = failures(GUARD.replace("batch @ w", "jnp.cumsum(batch, axis=0) @ w"))
    assert list(found) == ["test_nothing_is_gathered"]
    assert f"all-gather at test_step.py:{line}" in found["test_nothing_is_gathered"]


@pytest.mark.filterwarnings("ignore:Some donated buffers")
@pytest.mark.parametrize(
    "edit",
    [(", donate_argnums=0", ""), ("weights - 0.1 * gradient", "jnp.bfloat16(weights - gradient)")],
)
def test_a_lost_donation_fails(edit):
    assert list(failures(GUARD.replace(*edit))) == ["test_weights_are_donated"]
