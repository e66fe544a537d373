"""Slow, obvious twins of the dataflow, aliasing and live ranges, under the sound rules.

They know the opcodes of `random_modules`. A value is its defining `(instruction, index)`.
"""

from hloscope.analysis.calls.call_graph import CallGraph


def places(module):
    return [
        (instruction, index)
        for computation in module.computations
        for instruction in computation.instructions
        for index in instruction.shape.indices
    ]


def arguments(site, parameter):
    """The instructions that a control-flow site passes as `parameter`."""
    if site.opcode == "while":
        return [site.operands[0], site.called_computations[0].root]
    if site.opcode == "conditional":
        pairs = zip(site.called_computations, site.operands[1:], strict=True)
        return [operand for branch, operand in pairs if branch is parameter.parent]
    if site.opcode in ("call", "async-start"):
        return [site.operands[parameter.parameter_number]]
    return []


def sources(instruction, index):
    """The places that a place other than a parameter takes its values from."""
    operands, callees = instruction.operands, instruction.called_computations
    is_leaf = not instruction.shape.subshape(index).is_tuple
    match instruction.opcode.name:
        case "tuple" if index:
            return [(operands[index[0]], index[1:])]
        case "copy" if index:
            return [(operands[0], index)]
        case "get-tuple-element":
            return [(operands[0], (instruction.tuple_index, *index))]
        case "bitcast" | "domain" | "opt-barrier" | "add-dependency":
            return [(operands[0], index)]
        case "while":
            return [(operands[0], index), (callees[0].root, index)]
        case "call" | "conditional":
            return [(callee.root, index) for callee in callees]
        case "async-start" if is_leaf and index[0] == 0:
            return [(operands[index[1]], index[2:])]
        case "async-start" if is_leaf and index[0] == 1:
            return [(callees[0].root, index[1:])]
        case "async-done" if is_leaf:
            return [(operands[0].called_computations[0].root, index)]
    return []


def value_sets(module, ssa):
    """The set of values at each place."""
    graph = CallGraph(module)
    inputs, held, phis = {}, {}, []
    for place in places(module):
        instruction, index = place
        inputs[place] = sources(*place)
        defines, meets = not inputs[place], instruction.opcode in ("while", "conditional")
        context = str(graph.node(instruction.parent).context)
        if instruction.opcode == "parameter" and context != "embedded":
            sites = instruction.parent.call_sites
            inputs[place] = [(a, index) for site in sites for a in arguments(site, instruction)]
            defines = context == "both" or not sites
            meets = not defines and any(site.opcode in ("while", "conditional") for site in sites)
        if ssa and meets:
            phis.append(place)
        held[place] = {place} if defines or (ssa and meets) else set()

    while True:
        before = sum(map(len, held.values()))
        for place in held.keys() - set(phis):
            held[place].update(*(held[source] for source in inputs[place]))
        if sum(map(len, held.values())) == before:
            break
    outcomes = simplify_phis({p: set().union(*(held[s] for s in inputs[p])) for p in phis})
    return {place: {outcomes.get(v, v) for v in values} for place, values in held.items()}


def simplify_phis(phis):
    """What each phi becomes when XLA's two rules are applied until neither does anything."""
    outcomes = {phi: phi for phi in phis}

    def replacement(phi):
        reached = set(phis[phi])
        while more := set().union(*(phis.get(value, ()) for value in reached)) - reached:
            reached |= more
        rules = (phis[phi] - {phi}, reached - phis.keys())
        return next((min(found) for found in rules if len(found) == 1), None)

    while (old := next((phi for phi in phis if replacement(phi) is not None), None)) is not None:
        new = replacement(old)
        phis = {p: {new if v == old else v for v in vs} for p, vs in phis.items() if p != old}
        outcomes = {phi: new if value == old else value for phi, value in outcomes.items()}
    return outcomes


def uses(held):
    """The set of `(user, operand number, index)` for each value."""
    found = {value: set() for values in held.values() for value in values}
    for (operand, index), values in held.items():
        for user in operand.users:
            shallow = user.opcode in ("get-tuple-element", "copy")
            reads = not index if shallow else user.opcode not in ("tuple", "domain")
            numbers = [n for n, other in enumerate(user.operands) if other is operand]
            for value in values:
                in_user = any(value in held[user, inner] for inner in user.shape.indices)
                if reads or (user is user.parent.root and in_user):
                    found[value].update((user, number, index) for number in numbers)
    return found


def buffers(held):
    """The partition of the SSA values."""
    groups = {frozenset([value]) for values in held.values() for value in values}
    for instruction, index in held:
        callees = instruction.called_computations
        match instruction.opcode.name:
            case "while":
                others = [instruction.operands[0], callees[0].root]
                others += [callee.parameters[0] for callee in callees]
            case "conditional":
                others = [callee.root for callee in callees]
            case "dynamic-update-slice":
                others = [instruction.operands[0]]
            case _:
                continue
        values = held[instruction, index].union(*(held[other, index] for other in others))
        joined = {group for group in groups if group & values}
        groups = groups - joined | {frozenset().union(*joined)}
    return groups


def flatten(computation, sequence, spans, first_sites):
    start = len(sequence)
    for instruction in computation.instructions:
        if instruction.opcode in ("call", "conditional", "async-start", "while"):
            step = -1 if instruction.opcode == "while" else 1
            for callee in instruction.called_computations[::step]:
                if callee not in first_sites:
                    first_sites[callee] = instruction
                    flatten(callee, sequence, spans, first_sites)
        sequence.append(instruction)
    spans[computation] = (start, len(sequence))


def untrimmed_ranges(module, held):
    """The flattened schedule, and each value's range before its buffer is shared out."""
    sequence, spans, first_sites = [], {}, {}
    flatten(module.entry, sequence, spans, first_sites)
    times = {instruction: time for time, instruction in enumerate(sequence)}

    def time_of_use(user):
        if user.opcode in ("call", "while") and first_sites[user.called_computations[0]] is user:
            body = user.called_computations[0]
            return times[body.parameters[0]] if user.opcode == "while" else -1
        return times[user]

    def time_of_done(computation):
        while computation in first_sites and first_sites[computation].opcode != "async-start":
            computation = first_sites[computation].parent
        return times[first_sites[computation].users[0]] if computation in first_sites else -1

    ranges = {}
    for value, its_uses in uses(held).items():
        definer = value[0]
        if definer in times:
            holders = [at for (at, _), values in held.items() if value in values and at in times]
            ends = [spans[at.parent][1] if at is at.parent.root else times[at] for at in holders]
            ends += [time_of_use(user) for user, _, _ in its_uses if user in times]
            ends += [len(sequence)] * (definer in module.entry.parameters)
            start = spans[definer.parent][0] if definer.opcode == "parameter" else times[definer]
            ranges[value] = (start, max(*ends, time_of_done(definer.parent)))
    return sequence, ranges
