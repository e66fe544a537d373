"""Modules with a given call graph, or with wide loop state, for tests of size and shape."""

from hloscope.formats.text.parser import parse_module


def module_calling(callees):
    """Computation `c{i}` calls those in `callees[i]`, all lower. The last is the entry."""
    blocks = []
    for i, called in enumerate(callees):
        lines = [f"v{i}_0 = f32[] parameter(0)"]
        for n, callee in enumerate(called):
            lines.append(f"v{i}_{n + 1} = f32[] call(v{i}_{n}), to_apply=c{callee}")
        blocks.append("\n".join([f"c{i} {{", *lines, "}"]))
    return parse_module("\n".join(["HloModule calls", *blocks]))


def nest(depth):
    return module_calling([[], *([i] for i in range(depth))])


def ladder(rungs):
    """Diamonds: `c{3i}` calls `c{3i-1}` and `c{3i-2}`, which both call `c{3i-3}`."""
    callees = [[]]
    for low in range(0, 3 * rungs, 3):
        callees += [[low], [low], [low + 1, low + 2]]
    return module_calling(callees)


def wide_loop(width, *, rotated):
    """A loop of which the entry returns element 0, and whose condition reads nothing."""
    state = f"({', '.join(['f32[]'] * width)})"
    picks = [f"e{i} = f32[] get-tuple-element(state), index={i}" for i in range(width)]
    elements = ", ".join(f"e{(i + rotated) % width}" for i in range(width))
    lines = [
        "HloModule wide",
        f"condition {{ seen = {state} parameter(0) ROOT again = pred[] constant(false) }}",
        f"body {{ state = {state} parameter(0)",
        *picks,
        f"ROOT next = {state} tuple({elements}) }}",
        "ENTRY main { x = f32[] parameter(0)",
        f"initial = {state} tuple({', '.join(['x'] * width)})",
        f"loop = {state} while(initial), condition=condition, body=body",
        "ROOT out = f32[] get-tuple-element(loop), index=0 }",
    ]
    return parse_module("\n".join(lines))
