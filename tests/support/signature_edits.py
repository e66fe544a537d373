"""Random signature edits that leave a program's results as they were, but only if they are right.

Each makes the program depend on what it adds, so a value in the wrong place changes a result.
"""

import warnings

from hloscope import Builder, EditError, HloWarning, dumps, edits

SECRET = 41
"""What each parameter that the entry gains must be given."""


def edit_at_random(module, rng, count):
    """Try `count` edits, and return the names of those that were made."""
    made = []
    for _ in range(count):
        edit = rng.choice(EDITS)
        with warnings.catch_warnings(action="ignore", category=HloWarning):
            if edit(module, rng):
                made.append(edit.__name__)
    return made


def attempt(module, edit, *arguments):
    """Make an edit, and return its result in a list. A refused one must have changed nothing."""
    text, revision = dumps(module), module.revision
    try:
        return [edit(*arguments)]
    except EditError:
        assert (dumps(module), module.revision) == (text, revision)
        return []


def _sites(module, *opcodes):
    return [i for c in module.computations for i in c.instructions if i.opcode in opcodes]


def _is_plain(value):
    is_fixed = value.shape.is_array and not any(value.shape.dynamic) and not value.shape.is_buffer
    return is_fixed and not value.opcode.name.endswith(("-start", "-update"))


def _guardable(computation):
    """The arrays whose users could as well read a `select` of them."""
    values = [i for i in computation.instructions if _is_plain(i) and i.user_count]
    return [i for i in values if not any(user.opcode.is_continuation for user in i.users)]


def _element(source, index):
    return Builder(source.parent).get_tuple_element(source, index)


def _reroute(source, old, new):
    """Make what reads element `old` of `source` read element `new`."""
    for user in source.users:
        if user.tuple_index == old:
            user.set_attribute("index", new)


def pass_down_a_secret(module, rng):
    computation = rng.choice(module.computations)
    if not _guardable(computation):
        return False
    source = "s32[]"
    if not computation.is_entry and rng.random() < 0.5:
        source = Builder(module.entry).constant(SECRET, "s32")
    for secret in attempt(module, edits.add_parameter, computation, source):
        value, b = rng.choice(_guardable(computation)), Builder(computation)
        users = value.users
        is_right = b.broadcast(b.compare(secret, SECRET, "EQ"), value.shape.dimensions)
        other = b.op("convert", b.broadcast(secret, value.shape.dimensions), shape=value.shape)
        value.replace_uses_with(b.select(is_right, value, other), users)
        return True
    return False


def move_a_parameter_last(module, rng):
    sites = [site for site in _sites(module, "call", "fusion") if site.operand_count]
    if not sites:
        return False
    callee = rng.choice(sites).called_computations[0]
    old = rng.choice(callee.parameters)
    given = {s: s.operand(old.parameter_number) for s in callee.call_sites if s.opcode in CALLS}
    for new in attempt(module, edits.add_parameter, callee, given):
        old.replace_all_uses_with(new)
        edits.remove_parameter(callee, old.parameter_number)
        return True
    return False


def move_an_output_last(module, rng):
    sites = _sites(module, "call", "fusion", "conditional")
    if not sites:
        return False
    site = rng.choice(sites)
    callee = rng.choice(site.called_computations)
    root = callee.root
    if root.opcode != "tuple" or not root.operand_count:
        return bool(attempt(module, edits.add_output, callee, root))
    old = rng.randrange(root.operand_count)
    for new in attempt(module, edits.add_output, callee, root.operand(old)):
        branches = {each for s in callee.call_sites for each in s.called_computations}
        for other in sorted(branches - {callee}, key=lambda each: each.id):
            other.root.replace_operand(new, other.root.operand(old))
        for each in callee.call_sites:
            _reroute(each, old, new)
        edits.remove_output(callee, old)
        return True
    return False


def move_loop_state_last(module, rng):
    loops = _sites(module, "while")
    if not loops:
        return False
    loop = rng.choice(loops)
    if not loop.shape.elements:
        return bool(attempt(module, edits.add_loop_state, loop, loop.operand(0)))
    old = rng.randrange(len(loop.shape.elements))
    for [element] in attempt(module, edits.add_loop_state, loop, _element(loop.operand(0), old)):
        body, new = loop.while_body, element.tuple_index
        body.root.replace_operand(new, body.root.operand(old))
        for source in (loop, body.parameter(0), loop.while_condition.parameter(0)):
            _reroute(source, old, new)
        edits.remove_loop_state(loop, old)
        return True
    return False


def remove_anything(module, rng):
    """Most of these are refused. What is not must have been unused."""
    sites = _sites(module, "call", "fusion", "conditional", "while")
    if not sites:
        return False
    site, number = rng.choice(sites), rng.randrange(4)
    if site.opcode == "while":
        return bool(attempt(module, edits.remove_loop_state, site, number))
    remove = rng.choice([edits.remove_parameter, edits.remove_output])
    return bool(attempt(module, remove, rng.choice(site.called_computations), number))


def outline_some(module, rng):
    computation = rng.choice(module.computations)
    if not computation.is_entry and any(s.opcode not in RUNNERS for s in computation.call_sites):
        return False
    order = [each for each in computation.instructions if each.parameter_number is None]
    start = rng.randrange(len(order) + 1)
    chosen = [each for each in order[start : start + rng.randint(1, 6)] if rng.random() < 0.8]
    return bool(attempt(module, edits.outline, chosen, rng.choice(CALLS)))


CALLS = ("call", "fusion")
RUNNERS = (*CALLS, "while", "conditional")
EDITS = [
    move_a_parameter_last,
    move_an_output_last,
    move_loop_state_last,
    outline_some,
    pass_down_a_secret,
    remove_anything,
]
