"""Every report, as a job to time. Each starts from a loaded module, and ends in what is shown."""

from collections.abc import Callable
from typing import TypeAlias

import hloscope
from benchmarks.traces import trace_of
from hloscope import Module

Job: TypeAlias = Callable[[], object]


def jobs(text: str) -> dict[str, Job]:
    """The job of each report on one of `benchmarks.programs`, by the name of its command.

    `memory` includes its savings, and `cost` its report on compiling. `facts`, `rewrite` and
    `shrink` are left out: they write all analyses, run passes, and run the user's command.
    """
    module = hloscope.loads(text)
    unscheduled = hloscope.loads(text.replace(", is_scheduled=true", ""))
    result = module.instruction("result")
    ends = module.entry.parameter(0).name, result.operand(0).name

    def shown(report: Callable[..., object], *arguments: object) -> Job:
        return lambda: str(report(*arguments))

    return {
        "summary": shown(hloscope.summary, module),
        "calls": shown(hloscope.calls, module),
        "dead": shown(hloscope.dead, module),
        "why": lambda: [str(hloscope.why(module, each)) for each in ends],
        "trace": lambda: [str(hloscope.trace(module, each)) for each in ends],
        "domains": shown(hloscope.domains, module),
        "memory": shown(hloscope.memory, module),
        "memory, unscheduled": shown(hloscope.memory, unscheduled),
        "check": shown(hloscope.check, module),
        "copies": shown(hloscope.copies, module),
        "collectives": shown(hloscope.collectives, module),
        "donation": shown(hloscope.donation, module),
        "cost": shown(hloscope.cost, module),
        "profile": shown(hloscope.profile, trace_of(module), module),
        "diff": shown(hloscope.diff, module, _edited(hloscope.loads(text))),
        "extract": lambda: hloscope.dumps(hloscope.extract(module, result, depth=None)),
        "html": lambda: hloscope.explore(module).html,
    }


def _edited(module: Module) -> Module:
    """The module with a copy before its result, and with new names."""
    last = module.instruction("result").operand(0)
    last.replace_all_uses_with(module.entry.add("copy", last.shape, [last]))
    instructions = [each for body in module.computations for each in body.instructions]
    for number, instruction in enumerate(instructions):
        instruction.rename(f"renamed_{number}")
    return module
