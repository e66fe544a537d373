"""Everything that hloscope can do to a module, as steps that may end only well or in `HloError`."""

import json
import warnings
from functools import partial

from support.samples import hloscope_command

import hloscope
from hloscope import passes

PASSES = [name for name in passes.__all__ if name.islower()]
REPORTS = [
    *["summary", "calls", "domains", "dead", "memory"],
    *["copies", "donation", "collectives", "check", "cost"],
]


def prints_what_it_reads(module):
    text = hloscope.dumps(module)
    try:
        again = hloscope.dumps(hloscope.loads(text))
    except hloscope.HloError as error:
        raise AssertionError(f"its own text is refused: {error}") from None
    added = ", iota_dimension=0"  # an iota without one passes for the syntax of 2018
    assert again.replace(added, "") == text.replace(added, ""), (
        "its own text reads back differently"
    )


def library_steps(module, rng):
    """Calls without arguments: each analysis, report and pass. None of them edits `module`."""
    from hloscope.explorer import explore

    yield partial(hloscope.verify, module)
    for rules in ("sound", "xla"):
        yield partial(hloscope.facts, module, rules=rules)
    for name in [*REPORTS, "lifetimes"]:
        yield partial(_report, getattr(hloscope, name), module)
    for name in ("why", "trace"):
        yield partial(_report, getattr(hloscope, name), module, _some_position(module, rng))
    yield partial(explore, module)
    yield lambda: hloscope.verify(hloscope.extract(module, _some_instruction(module, rng)))
    for name in PASSES:
        yield partial(_rewrite, getattr(passes, name), module, rng.random() < 0.2)


def command_lines(path, module, rng):
    """Each command's arguments for the file that holds `module`."""
    position = _some_position(module, rng)
    yield from ([name, path] for name in [*REPORTS, "facts"])
    yield ["calls", path, rng.choice(module.computations).name]
    yield ["why", path, position]
    yield ["trace", path, position]
    yield ["diff", path, path]
    yield ["extract", path, _some_instruction(module, rng).name, "-o", "-"]
    yield ["rewrite", path, "--passes", ",".join(rng.sample(PASSES, len(PASSES))), "-o", "-"]
    yield ["html", path, "-o", "-"]


def run_command(arguments, color=False):
    """Run a command line, which must say why if it fails, and print one object for `--json`."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", hloscope.HloWarning)
        result = hloscope_command(*arguments, color=color)
    allowed = (0, 1, 2) if arguments[0] in ("check", "diff") else (0, 2)
    assert result.exit_code in allowed, f"{arguments[0]} exits with {result.exit_code}"
    if result.exit_code == 2:
        assert "error: " in result.stderr, result.stderr
    elif "--json" in arguments and "-o" not in arguments:
        assert isinstance(json.loads(result.stdout), dict)
    return result


def show(report):
    """Give a report as JSON, as text and as a notebook's HTML."""
    json.dumps(report.to_json(), allow_nan=False)
    str(report)
    report._repr_html_()


def _report(function, *arguments):
    show(function(*arguments))


def _rewrite(run, module, compare):
    """A pass keeps a valid module valid."""
    copy = module.clone()
    run(copy)
    hloscope.verify(module)
    try:
        hloscope.verify(copy)
    except hloscope.HloError as error:
        raise AssertionError(f"{run.__name__} breaks a valid module: {error}") from None
    if compare:
        _report(hloscope.diff, module, copy)
        text = hloscope.dumps(module)
        if hloscope.dumps(hloscope.loads(text)) == text:  # Text cannot hold all that a proto can.
            prints_what_it_reads(copy)


def _some_instruction(module, rng):
    return rng.choice(rng.choice([module.entry, *module.computations]).instructions)


def _some_position(module, rng):
    instruction = _some_instruction(module, rng)
    return instruction.name + rng.choice(["", "{0}"] if instruction.shape.is_tuple else [""])
