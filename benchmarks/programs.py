"""Scheduled programs of any size, in the forms that are hard on a report.

Each has large arrays, so that every rule finds something, and names its last result `%result`.
"""

from collections.abc import Iterable

ARRAY = "f32[512,512]{1,0}"

_ADD = """add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}
"""


def _computation(name: str, lines: Iterable[str]) -> str:
    return f"{name} {{\n  " + "\n  ".join(lines) + "\n}\n"


def _module(entry: list[str], callees: Iterable[str] = (), header: str = "") -> str:
    first = f"HloModule jit_step, is_scheduled=true{header}\n"
    return "\n".join([first, *callees, _computation("ENTRY main", entry)])


def _step(name: str, operation: str, layer: int, shape: str = ARRAY) -> str:
    """An instruction that the user wrote, in one of 200 lines."""
    source = f'op_name="jit(step)/layer{layer}/op" source_file="m.py" source_line={layer % 200 + 1}'
    return f"{name} = {shape} {operation}, metadata={{{source}}}"


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{n}" for n in range(count)]


def _arrays(count: int, *before: str) -> str:
    return f"({', '.join([*before, *[ARRAY] * count])})"


def _parameters(names: list[str]) -> list[str]:
    return [f"{name} = {ARRAY} parameter({n})" for n, name in enumerate(names)]


def _elements(names: list[str], source: str, first: int = 0) -> list[str]:
    return [
        f"{name} = {ARRAY} get-tuple-element({source}), index={n}"
        for n, name in enumerate(names, first)
    ]


def _returning(last: str, others: list[str] | None = None) -> list[str]:
    outputs = [*(others or []), "result"]
    root = f"ROOT outputs = {_arrays(len(outputs))} tuple({', '.join(outputs)})"
    return [f"result = {ARRAY} negate({last})", root]


def _loop(name: str, state: list[str], work: list[str], results: list[str]) -> str:
    """The condition and the body of a loop with a trip for each row of the arrays in its state."""
    shape = _arrays(len(state), "s32[]")
    condition = [
        f"seen.{name} = {shape} parameter(0)",
        f"count.{name} = s32[] get-tuple-element(seen.{name}), index=0",
        f"limit.{name} = s32[] constant(512)",
        f"more.{name} = pred[] compare(count.{name}, limit.{name}), direction=LT",
    ]
    body = [
        f"state.{name} = {shape} parameter(0)",
        f"trip.{name} = s32[] get-tuple-element(state.{name}), index=0",
        f"one.{name} = s32[] constant(1)",
        f"trips.{name} = s32[] add(trip.{name}, one.{name})",
        *_elements(state, f"state.{name}", 1),
        *work,
        f"next.{name} = {shape} tuple(trips.{name}, {', '.join(results)})",
    ]
    return _computation(f"condition.{name}", condition) + _computation(f"body.{name}", body)


def _running(loop: str, name: str, arrays: list[str]) -> list[str]:
    """The instructions that run a `_loop` as `%name`. They count from `%zero`."""
    shape = _arrays(len(arrays), "s32[]")
    return [
        f"start.{name} = s32[] copy(zero)",
        f"init.{name} = {shape} tuple(start.{name}, {', '.join(arrays)})",
        f"{name} = {shape} while(init.{name}), condition=condition.{loop}, body=body.{loop}",
    ]


def training(layers: int, *, donated: bool = True) -> str:
    """A forward pass and a backward one, so that every activation is live at the peak."""

    def dot(left: str, right: str, over: tuple[int, int]) -> str:
        sides = f"lhs_contracting_dims={{{over[0]}}}, rhs_contracting_dims={{{over[1]}}}"
        return f"dot({left}, {right}), {sides}"

    lines = _parameters([*_names("w", layers), "h0"])
    for n in range(layers):
        lines.append(_step(f"d{n}", dot(f"h{n}", f"w{n}", (1, 0)), n))
        lines.append(_step(f"h{n + 1}", f"tanh(d{n})", n))
    lines.append(f"g{layers} = {ARRAY} negate(h{layers})")
    for n in reversed(range(layers)):
        lines.append(_step(f"dw{n}", dot(f"h{n}", f"g{n + 1}", (0, 0)), n))
        lines.append(_step(f"g{n}", dot(f"g{n + 1}", f"w{n}", (1, 1)), n))
    lines += [_step(f"new{n}", f"subtract(w{n}, dw{n})", n) for n in range(layers)]
    aliases = ", ".join(f"{{{n}}}: ({n}, {{}}, may-alias)" for n in range(layers))
    header = f", input_output_alias={{ {aliases} }}" if donated else ""
    return _module(lines + _returning("g0", _names("new", layers)), header=header)


def scan(width: int, *, rotated: bool = False, fused: bool = False, used_every: int = 1) -> str:
    """One loop that carries many arrays. It updates each, or copies each to its neighbour."""
    callees = []
    if fused:
        shape, state = _arrays(width), ", ".join(_names("x", width))
        update = _parameters(_names("old", width))
        update += [_step(f"new{n}", f"tanh(old{n})", n) for n in range(width)]
        update.append(f"all = {shape} tuple({', '.join(_names('new', width))})")
        callees.append(_computation("update", update))
        work = [f"updated = {shape} fusion({state}), kind=kLoop, calls=update"]
        work += _elements(_names("y", width), "updated")
    elif rotated:
        work = [f"moved{n} = {ARRAY} copy(x{(n + 1) % width})" for n in range(width)]
        work += [f"y{n} = {ARRAY} copy(moved{n})" for n in range(width)]
    else:
        work = [_step(f"y{n}", f"tanh(x{n})", n) for n in range(width)]
    used = range(0, width, used_every)
    entry = [
        *_parameters(_names("a", width)),
        *[f"own{n} = {ARRAY} copy(a{n})" for n in range(width)],
        "zero = s32[] constant(0)",
        *_running("scan", "loop", _names("own", width)),
        *[f"out{n} = {ARRAY} get-tuple-element(loop), index={n + 1}" for n in used],
        *_returning("out0", [f"out{n}" for n in used]),
    ]
    return _module(entry, [*callees, _loop("scan", _names("x", width), work, _names("y", width))])


def loops(count: int, *, shared: bool = False) -> str:
    """Loops in a row that update one array and read one weight, with a body each or one for all."""
    bodies = [
        _loop(
            str(n), [f"x{n}", f"w{n}"], [_step(f"y{n}", f"add(x{n}, w{n})", n)], [f"y{n}", f"w{n}"]
        )
        for n in range(1 if shared else count)
    ]
    entry = [*_parameters(["a", "weight"]), f"h0 = {ARRAY} copy(a)", "zero = s32[] constant(0)"]
    for n in range(count):
        entry += _running(str(0 if shared else n), f"loop{n}", [f"h{n}", "weight"])
        entry += _elements([f"h{n + 1}"], f"loop{n}", 1)
    return _module(entry + _returning(f"h{count}"), bodies)


def branches(count: int) -> str:
    """Conditionals in a row, each of which updates an array or passes it on."""
    callees = []
    entry = [*_parameters(["a"]), "flag = pred[] parameter(1)", f"h0 = {ARRAY} negate(a)"]
    for n in range(count):
        update = [*_parameters([f"x{n}"]), _step(f"y{n}", f"tanh(x{n})", n)]
        callees.append(_computation(f"update{n}", update))
        callees.append(_computation(f"keep{n}", _parameters([f"kept{n}"])))
        entry.append(
            f"h{n + 1} = {ARRAY} conditional(flag, h{n}, h{n}),"
            f" true_computation=update{n}, false_computation=keep{n}"
        )
    return _module(entry + _returning(f"h{count}"), callees)


def barriers(count: int) -> str:
    """The barriers of rematerialization in a row. One mask passes through them all."""
    entry = [*_parameters(["h0", "x"]), f"mask0 = {ARRAY} negate(x)"]
    for n in range(count):
        entry += [
            f"pair{n} = {_arrays(2)} tuple(h{n}, mask{n})",
            f"held{n} = {_arrays(2)} opt-barrier(pair{n})",
            *_elements([f"a{n}", f"mask{n + 1}"], f"held{n}"),
            _step(f"h{n + 1}", f"add(a{n}, mask{n + 1})", n),
        ]
    return _module(entry + _returning(f"h{count}"))


def decoding(tokens: int) -> str:
    """An unrolled decode. Each token updates a copy of the cache, and then reads the old one."""
    row = "f32[1,512]{1,0}"
    entry = [*_parameters(["cache0"]), f"row0 = {row} parameter(1)", "at = s32[] parameter(2)"]
    for n in range(tokens):
        read = f"dynamic-slice(cache{n}, at, at), dynamic_slice_sizes={{1,512}}"
        entry += [
            f"own{n} = {ARRAY} copy(cache{n})",
            _step(f"cache{n + 1}", f"dynamic-update-slice(own{n}, row{n}, at, at)", n),
            _step(f"row{n + 1}", read, n, row),
        ]
    entry.append(f"last = {ARRAY} dynamic-update-slice(cache{tokens}, row{tokens}, at, at)")
    return _module(entry + _returning("last"))


def in_flight(count: int) -> str:
    """All-reduces that all start before the first one ends."""
    groups = "replica_groups=[2,4]<=[8], use_global_device_ids=true, to_apply=add"
    entry = _parameters(_names("a", count))
    entry += [
        _step(f"start{n}", f"all-reduce-start(a{n}), channel_id={n + 1}, {groups}", n)
        for n in range(count)
    ]
    entry += [f"done{n} = {ARRAY} all-reduce-done(start{n})" for n in range(count)]
    return _module(entry + _returning("done0", _names("done", count)), [_ADD], ", num_partitions=8")


def combined(count: int) -> str:
    """One all-reduce of every gradient, and then one fusion that updates every weight."""
    shape, weights, sums = _arrays(count), _names("w", count), _names("sum", count)
    optimizer = [
        *_parameters(_names("old", count) + _names("change", count)),
        *[_step(f"new{n}", f"subtract(old{n}, change{n})", n) for n in range(count)],
        f"all = {shape} tuple({', '.join(_names('new', count))})",
    ]
    entry = [
        *_parameters(weights),
        *[_step(f"g{n}", f"tanh(w{n})", n) for n in range(count)],
        f"start = {shape} all-reduce-start({', '.join(_names('g', count))}), channel_id=1,"
        " replica_groups=[1,8]<=[8], use_global_device_ids=true, to_apply=add",
        f"done = {shape} all-reduce-done(start)",
        *_elements(sums, "done"),
        f"updated = {shape} fusion({', '.join(weights + sums)}), kind=kLoop, calls=optimizer",
        *_elements(_names("out", count), "updated"),
        *_returning("out0", _names("out", count)),
    ]
    return _module(entry, [_ADD, _computation("optimizer", optimizer)], ", num_partitions=8")


def shared_layer(calls: int) -> str:
    """Calls of one jitted layer, which calls one jitted activation."""
    relu = [
        *_parameters(["value"]),
        "zero = f32[] constant(0)",
        f"zeros = {ARRAY} broadcast(zero), dimensions={{}}",
        _step("positive", "maximum(value, zeros)", 0),
    ]
    layer = [
        *_parameters(["x", "w"]),
        _step("scaled", "multiply(x, w)", 1),
        _step("active", "call(scaled), to_apply=relu", 2),
    ]
    entry = _parameters([*_names("w", calls), "h0"])
    entry += [_step(f"h{n + 1}", f"call(h{n}, w{n}), to_apply=layer", n) for n in range(calls)]
    callees = _computation("relu", relu), _computation("layer", layer)
    return _module(entry + _returning(f"h{calls}"), callees)


def shared_copy(calls: int) -> str:
    """Calls of one jitted layer that has a copy and an all-reduce, and returns its argument too."""
    layer = [
        *_parameters(["x"]),
        f"own = {ARRAY} copy(x)",
        f"total = {ARRAY} all-reduce(own), replica_groups={{}}, to_apply=add",
        f"both = {_arrays(2)} tuple(total, x)",
    ]
    entry = _parameters(["h0"])
    for n in range(calls):
        entry += [
            _step(f"pair{n}", f"call(h{n}), to_apply=layer", n, _arrays(2)),
            *_elements([f"a{n}", f"b{n}"], f"pair{n}"),
            f"h{n + 1} = {ARRAY} add(a{n}, b{n})",
        ]
    return _module(entry + _returning(f"h{calls}"), [_ADD, _computation("layer", layer)])


def residuals(calls: int, layer_size: int = 10) -> str:
    """Calls of one long jitted layer, all of whose results the backward pass reads."""
    layer = _parameters(["x0"]) + [f"x{n} = {ARRAY} tanh(x{n - 1})" for n in range(1, layer_size)]
    entry = [
        *_parameters(["h0"]),
        *[_step(f"h{n + 1}", f"call(h{n}), to_apply=layer", n) for n in range(calls)],
        f"g{calls} = {ARRAY} negate(h{calls})",
        *[f"g{n} = {ARRAY} multiply(g{n + 1}, h{n})" for n in reversed(range(calls))],
    ]
    return _module(entry + _returning("g0"), [_computation("layer", layer)])


def ladder(depth: int) -> str:
    """Each computation calls the one below it twice, so the lowest runs 2**depth times."""
    rungs = [_computation("rung0", [*_parameters(["x0"]), f"own = {ARRAY} copy(x0)"])]
    for n in range(1, depth + 1):
        once = f"once{n} = {ARRAY} call(x{n}), to_apply=rung{n - 1}"
        twice = f"twice{n} = {ARRAY} call(once{n}), to_apply=rung{n - 1}"
        rungs.append(_computation(f"rung{n}", [*_parameters([f"x{n}"]), once, twice]))
    entry = [*_parameters(["a"]), f"top = {ARRAY} call(a), to_apply=rung{depth}"]
    return _module(entry + _returning("top"), rungs)


def literal(hundreds: int) -> str:
    """One constant with so many hundred elements."""
    elements = 100 * hundreds
    shape = f"f32[{elements}]{{0}}"
    values = ", ".join(str(n * 37 % 1009 / 8) for n in range(elements))
    constant = f"table = {shape} constant({{{values}}})"
    return _module([f"a = {shape} parameter(0)", constant, f"result = {shape} add(a, table)"])
