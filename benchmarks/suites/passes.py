"""The time of each pass at four times the size, as a multiple. Linear growth gives about 4."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import hloscope
from benchmarks import generate, timing
from hloscope import passes

PASSES = [name for name in passes.__all__ if name.islower() and name != "schedule"]


def _half_dead_loop(width: int) -> str:
    module = hloscope.loads(generate.wide_loop(width))
    entry = module.entry
    loop = next(each for each in entry.instructions if each.opcode == "while")
    picks = [
        entry.add("get-tuple-element", "f32[8]", [loop], attributes={"index": str(n)})
        for n in range(0, width, 2)
    ]
    shape = f"f32[{8 * len(picks)}]"
    joined = entry.add("concatenate", shape, picks, attributes={"dimensions": "{0}"})
    entry.root = joined
    return hloscope.dumps(module)


def _sharded_chain(length: int) -> str:
    module = hloscope.loads(generate.chain(length))
    for number, instruction in enumerate(module.entry.instructions):
        instruction.set_attribute("sharding", f"{{maximal device={number % 2}}}")
    return hloscope.dumps(module)


def _nested_loops(depth: int) -> str:
    """Each loop is the body of the next, and all share one condition and carry a dead element."""
    state = "(pred[], f32[])"
    pieces = [
        f"go {{\n s = {state} parameter(0)\n g = pred[] get-tuple-element(s), index=0\n}}",
        f"b0 {{\n s0 = {state} parameter(0)\n}}",
    ]
    for n in range(1, depth + 1):
        loop = f"w{n} = {state} while(s{n}), condition=go, body=b{n - 1}"
        end = f"\n out = pred[] get-tuple-element(w{n}), index=0" if n == depth else ""
        pieces.append(f"b{n} {{\n s{n} = {state} parameter(0)\n {loop}{end}\n}}")
    return "\n".join(["HloModule loops", *pieces])


FORMS: dict[str, Callable[[int], str]] = {
    "sharded chain": _sharded_chain,
    "nested calls": generate.nested_calls,
    "nested loops": _nested_loops,
    "small computations": generate.many_computations,
    "call sites": generate.many_call_sites,
    "loop state, half dead": _half_dead_loop,
}


def run(files: list[Path], size: int = 10_000) -> None:
    print(f"Each cell is the seconds at size {size:,}, then the multiple.\n")
    timing.print_table(["form", *PASSES], (_row(name, size) for name in FORMS))


def _row(name: str, size: int) -> list[str]:
    small, large = (hloscope.loads(FORMS[name](each)) for each in (size // 4, size))
    times = [(_seconds(small, each), _seconds(large, each)) for each in PASSES]
    return [name, *(f"{b:.2f}, {b / a:.1f}" for a, b in times)]


def _seconds(original: hloscope.Module, name: str) -> float:
    module = original.clone()
    if name == "remove_domains":
        passes.isolate_domains(module)
    return timing.once(partial(getattr(passes, name), module))
