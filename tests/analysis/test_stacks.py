import pytest

from hloscope.analysis.stacks import stack_of, stack_within
from hloscope.ir.source import FrameTable


def stack(*calls):
    """Return the stack of calls that are written `file function line`, outermost first."""
    files, functions, lines = zip(*map(str.split, calls), strict=True)
    locations = [(n, n, int(line), 0, 0, 0) for n, line in enumerate(lines, 1)]
    frames = [(n + 1, n) for n in range(len(calls))]
    return stack_of(FrameTable([*files], [*functions], locations, frames).source(len(calls)))


def names(calls):
    return " ".join(f"{each.function}:{each.line}" for each in calls)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("flax/linen/linear.py _Conv.__call__ 5", "_Conv.__call__:0"),
        ("flax/linen/normalization.py _compute_stats.<locals>.mean 5", ""),
        ("flax/core/axes_scan.py scan.<locals>.scan_fn 5", ""),
        ("equinox/nn/_mlp.py <lambda> 5", ""),
        ("equinox/_ad.py _GradWrapper.__call__ 5", ""),
        ("optax/_src/transform.py scale_by_adam.<locals>.update_fn 5", "scale_by_adam:0"),
        ("torch/nn/modules/linear.py forward 5", "linear.forward:0"),
        ("torch/nn/modules/module.py _call_impl 5", ""),
        ("site-packages/diffrax/_integrate.py loop.<locals>.<lambda> 5", "loop:0"),
        ("a.py g.<locals>.<listcomp>.<lambda> 5", "g:5"),
    ],
)
def test_a_call_is_known_by_what_users_call_it(call, name):
    assert names(stack("a.py f 1", call)) == f"f:1 {name}".strip()


def test_only_direct_repeats_are_dropped():
    main, f, g, h = "a.py main 1", "a.py f 2", "a.py g 3", "a.py h 4"
    assert names(stack(main, f, g, f, g, f, g, h)) == "main:1 f:2 g:3 h:4"
    assert names(stack(main, f, g, f, h)) == "main:1 f:2 g:3 f:2 h:4"


def test_a_stack_that_starts_afresh_goes_on_from_its_caller():
    caller, whole = stack("a.py main 1", "a.py f 2"), stack("a.py main 1", "a.py g 3")
    assert names(stack_within(caller, stack("a.py g 3"))) == "main:1 f:2 g:3"
    assert stack_within(caller, whole) == whole
    assert stack_within(caller, ()) == caller
