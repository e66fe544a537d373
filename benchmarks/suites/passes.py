"""The time of each pass at four times the size, as a multiple. Linear growth gives about 4."""

from collections.abc import Callable
from functools import partial
from itertools import cycle, islice, pairwise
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


_STATE = "(s32[], f32[])"
_COUNTING_LOOP = """go{n} {{
 seen{n} = {state} parameter(0)
 count{n} = s32[] get-tuple-element(seen{n}), index=0
 limit{n} = s32[] constant(3)
 more{n} = pred[] compare(count{n}, limit{n}), direction=LT
}}
body{n} {{
 s{n} = {state} parameter(0)
 i{n} = s32[] get-tuple-element(s{n}), index=0
 j{n} = s32[] add(i{n}, i{n})
 x{n} = f32[] get-tuple-element({source}), index=1
 next{n} = {state} tuple(j{n}, x{n})
}}
pass{n} {{
 p{n} = {state} parameter(0)
 last{n} = {state} while(p{n}), condition=go{n}, body=body{n}
}}"""


def _redundant_loops(links: str, count: int) -> str:
    """Loops that only hand back `x`, which shows for each only once another is gone.

    Each is joined to the one before as the next letter of `links` says: `n` holds it in its body,
    `d` takes its result directly, `t` through a new tuple, and `c` does so inside a call.
    """
    pieces: list[str] = []
    entry, value = [f"w = {_STATE} parameter(0)"], "w"
    for n, (link, following) in enumerate(pairwise(islice(cycle(links), count + 1))):
        callees = f"condition=go{n}, body=body{n}"
        is_outer = link == "n" and n > 0
        loop = _COUNTING_LOOP.format(n=n, state=_STATE, source=f"w{n - 1}" if is_outer else f"s{n}")
        if is_outer:
            inner = f"w{n - 1} = {_STATE} while(s{n}), condition=go{n - 1}, body=body{n - 1}"
            loop = loop.replace(f" x{n} =", f" {inner}\n x{n} =")
        pieces.append(loop if link == "c" else loop[: loop.index("pass")])
        if following == "n" and n < count - 1:
            continue
        if link == "t":
            entry += [
                f"a{n} = s32[] get-tuple-element({value}), index=0",
                f"b{n} = f32[] get-tuple-element({value}), index=1",
                f"t{n} = {_STATE} tuple(a{n}, b{n})",
            ]
            value = f"t{n}"
        site = f"call({value}), to_apply=pass{n}" if link == "c" else f"while({value}), {callees}"
        entry.append(f"w{n} = {_STATE} {site}")
        value = f"w{n}"
    entry.append(f"out = f32[] get-tuple-element({value}), index=1")
    return "\n".join(["HloModule loops", *pieces, "ENTRY main {", *entry, "}"])


LOOP_CHAINS = {
    "redundant loops, in a row": partial(_redundant_loops, "t"),
    "redundant loops, nested": partial(_redundant_loops, "n"),
    "redundant loops, mixed": partial(_redundant_loops, "dtccdnn"),
}
FORMS: dict[str, Callable[[int], str]] = {
    "sharded chain": _sharded_chain,
    "nested calls": generate.nested_calls,
    "nested loops": _nested_loops,
    "small computations": generate.many_computations,
    "call sites": generate.many_call_sites,
    "loop state, half dead": _half_dead_loop,
    **LOOP_CHAINS,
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
