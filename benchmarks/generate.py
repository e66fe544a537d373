"""HLO text of any size, in the forms that are hard on a graph analysis."""

import hloscope

_ADD = """add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}"""


def _module(name: str, computations: list[str], entry: list[str]) -> str:
    body = "\n  ".join(entry)
    return "\n\n".join([f"HloModule {name}, is_scheduled=true", *computations]) + (
        f"\n\nENTRY main {{\n  {body}\n}}\n"
    )


def model(layers: int) -> str:
    """Something like a training step, with about 40 instructions per layer."""
    computations = [_ADD]
    entry = ["x0 = f32[64,256]{1,0} parameter(0)", "zero = f32[] constant(0)"]
    for n in range(layers):
        computations.append(_LAYER_CALLEES.replace("#", str(n)))
        lines = _LAYER.replace("#", str(n)).replace("@", str(n + 1)).splitlines()
        entry += [
            f'{line}, metadata={{op_name="jit(step)/layer_{n}/op{row}" '
            f'source_file="model.py" source_line={row + 10}}}'
            for row, line in enumerate(lines)
        ]
    return _module("model", computations, entry)


_LAYER_CALLEES = """gelu.# {
  g.# = f32[64,256]{1,0} parameter(0)
  square.# = f32[64,256]{1,0} multiply(g.#, g.#)
  bent.# = f32[64,256]{1,0} tanh(square.#)
  ROOT gated.# = f32[64,256]{1,0} multiply(g.#, bent.#)
}

body.# {
  state.# = (s32[], f32[64,256]{1,0}, f32[256,256]{1,0}) parameter(0)
  i.# = s32[] get-tuple-element(state.#), index=0
  h.# = f32[64,256]{1,0} get-tuple-element(state.#), index=1
  k.# = f32[256,256]{1,0} get-tuple-element(state.#), index=2
  one.# = s32[] constant(1)
  step.# = s32[] add(i.#, one.#)
  mixed.# = f32[64,256]{1,0} dot(h.#, k.#), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT next.# = (s32[], f32[64,256]{1,0}, f32[256,256]{1,0}) tuple(step.#, mixed.#, k.#)
}

condition.# {
  seen.# = (s32[], f32[64,256]{1,0}, f32[256,256]{1,0}) parameter(0)
  count.# = s32[] get-tuple-element(seen.#), index=0
  limit.# = s32[] constant(4)
  ROOT more.# = pred[] compare(count.#, limit.#), direction=LT
}"""

_LAYER = """w.# = f32[256,256]{1,0} parameter(@)
total.# = f32[64]{0} reduce(x#, zero), dimensions={1}, to_apply=add
spread.# = f32[64,256]{1,0} broadcast(total.#), dimensions={0}
centred.# = f32[64,256]{1,0} subtract(x#, spread.#)
narrow.# = bf16[64,256]{1,0} convert(centred.#)
wide.# = f32[64,256]{1,0} convert(narrow.#)
product.# = f32[64,256]{1,0} dot(wide.#, w.#), lhs_contracting_dims={1}, rhs_contracting_dims={0}
heads.# = f32[64,8,32]{2,1,0} reshape(product.#)
turned.# = f32[8,64,32]{2,1,0} transpose(heads.#), dimensions={1,0,2}
weights.# = f32[8,64,32]{2,1,0} exponential(turned.#)
joined.# = f32[64,256]{1,0} reshape(weights.#)
active.# = f32[64,256]{1,0} fusion(joined.#), kind=kLoop, calls=gelu.#
start.# = s32[] constant(0)
init.# = (s32[], f32[64,256]{1,0}, f32[256,256]{1,0}) tuple(start.#, active.#, w.#)
loop.# = (s32[], f32[64,256], f32[256,256]) while(init.#), condition=condition.#, body=body.#
out.# = f32[64,256]{1,0} get-tuple-element(loop.#), index=1
x@ = f32[64,256]{1,0} add(out.#, x#)"""


def repeated(text: str, times: int) -> str:
    """A module whose entry calls `times` separate copies of the module in `text`."""
    original = hloscope.loads(text)
    whole = hloscope.Module("repeated")
    main = hloscope.Computation("main")
    results = []
    for _ in range(times):
        twins = {}
        for computation in original.post_order():
            twin = twins[computation] = computation.clone(computation.name)
            for site in twin.instructions:
                if site.called_computations:
                    site.set_called_computations([twins[c] for c in site.called_computations])
            whole.add_computation(twin)
        entry = twins[original.entry]
        arguments = [main.add("parameter", each.shape) for each in entry.parameters]
        results.append(main.add("call", entry.root.shape, arguments, calls=[entry]))
    main.add("tuple", f"({', '.join(str(each.shape) for each in results)})", results)
    whole.add_computation(main, entry=True)
    return hloscope.dumps(whole)


def chain(length: int) -> str:
    steps = [f"x{n + 1} = f32[8] negate(x{n})" for n in range(length)]
    return _module("chain", [], ["x0 = f32[8] parameter(0)", *steps])


def _calling(number: int, callees: list[str]) -> str:
    """A computation that passes its argument through each of `callees`."""
    lines = [f"v{number}_0 = f32[] parameter(0)"]
    for n, callee in enumerate(callees):
        lines.append(f"v{number}_{n + 1} = f32[] call(v{number}_{n}), to_apply={callee}")
    lines.append(f"r{number} = f32[] negate(v{number}_{len(callees)})")
    return f"c{number} {{\n  " + "\n  ".join(lines) + "\n}"


def _entry_calling(callees: list[str]) -> list[str]:
    calls = [f"x{n + 1} = f32[] call(x{n}), to_apply={name}" for n, name in enumerate(callees)]
    return ["x0 = f32[] parameter(0)", *calls]


def nested_calls(depth: int) -> str:
    computations = [_calling(n, [f"c{n - 1}"] if n else []) for n in range(depth)]
    return _module("nested", computations, _entry_calling([f"c{depth - 1}"]))


def many_computations(count: int) -> str:
    computations = [_calling(n, []) for n in range(count)]
    return _module("many", computations, _entry_calling([f"c{n}" for n in range(count)]))


def many_call_sites(count: int) -> str:
    """One reducer with `count` call sites."""
    sites = [
        f"r{n} = f32[] reduce(x, r{n - 1}), dimensions={{0}}, to_apply=add" for n in range(count)
    ]
    return _module("sites", [_ADD], ["x = f32[8] parameter(0)", "r-1 = f32[] constant(0)", *sites])


def diamonds(depth: int) -> str:
    """Each rung calls two computations that both call the rung below."""
    computations = [_calling(0, [])]
    for top in range(3, 3 * depth + 1, 3):
        computations += [_calling(side, [f"c{top - 3}"]) for side in (top - 2, top - 1)]
        computations.append(_calling(top, [f"c{top - 2}", f"c{top - 1}"]))
    return _module("diamonds", computations, _entry_calling([f"c{3 * depth}"]))


def wide_loop(width: int, *, rotated: bool = False) -> str:
    """A loop that passes each element of its state on, to its own place or to the next."""
    shape = f"({', '.join(['f32[8]'] * width)})"
    picks = [f"e{n} = f32[8] get-tuple-element(state), index={n}" for n in range(width)]
    order = ", ".join(f"e{(n + rotated) % width}" for n in range(width))
    body = [f"state = {shape} parameter(0)", *picks, f"next = {shape} tuple({order})"]
    computations = [
        "body {\n  " + "\n  ".join(body) + "\n}",
        f"condition {{\n  seen = {shape} parameter(0)\n  go = pred[] constant(true)\n}}",
    ]
    entry = [
        *[f"p{n} = f32[8] parameter({n})" for n in range(width)],
        f"init = {shape} tuple({', '.join(f'p{n}' for n in range(width))})",
        f"loop = {shape} while(init), condition=condition, body=body",
        "out = f32[8] get-tuple-element(loop), index=0",
    ]
    return _module("wide", computations, entry)
