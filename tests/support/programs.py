"""Terminating programs, and real XLA to run them.

The control flow comes from `random_modules`. This adds what passes must carry
along or act on (shardings, metadata, rebuilt tuples) and arguments to run with.
"""

import os
import random

import numpy as np
from support.random_modules import random_module

from hloscope import Computation, Module, passes
from hloscope.edits.common.constraints import is_fused
from hloscope.edits.common.tuples import add_element, add_tuple
from hloscope.ir.unchecked import adopt_copy
from hloscope.ir.verify import verify
from hloscope.jax.running import Program

PASSES = [getattr(passes, name) for name in passes.__all__ if name.islower()]


def run_checked(run, module):
    """Run a pass, and check what every pass promises."""
    signature, revision = _signature(module), module.revision
    changes = run(module)
    assert bool(changes) == (module.revision != revision)
    verify(module)
    assert _signature(module) == signature
    for computation in module.computations:
        sites = computation.call_sites
        assert len(sites) == 1 or all(site.opcode != "fusion" for site in sites)
    revision = module.revision
    assert not run(module)
    assert module.revision == revision
    return changes


def _signature(module):
    return [end.shape for end in (*module.entry.parameters, module.entry.root)]


def seeds(default):
    """`range(default)`, unless HLOSCOPE_PROGRAMS holds another count."""
    return range(int(os.environ.get("HLOSCOPE_PROGRAMS", default)))


def program(seed, *, runnable=True):
    module = random_module(seed, runnable=runnable)
    chance = random.Random(seed)
    for computation in module.computations:
        if any(site.opcode not in ("while", "call") for site in computation.call_sites):
            continue
        for instruction in computation.instructions:
            if instruction.opcode in ("add", "xor") and chance.random() < 0.3:
                instruction.set_attribute("sharding", "{replicated}")
            if instruction.opcode in ("while", "call") and instruction.shape.is_tuple:
                _rebuild(instruction)
            instruction.set_attribute("metadata", f'{{op_name="{instruction.name}"}}')
    return module


def _rebuild(source):
    users = source.users
    elements = [add_element(source, i, None) for i in range(len(source.shape.elements))]
    rebuilt = add_tuple(source.parent, elements, None)
    for user in users:
        user.replace_operand(user.operands.index(source), rebuilt)


def arguments(module, seed):
    """Three sets of small integers, so that selectors and loop limits go several ways."""
    chance = np.random.default_rng(seed)
    shapes = [parameter.shape.dimensions for parameter in module.entry.parameters]
    return [[chance.integers(-3, 6, shape, np.int32) for shape in shapes] for _ in range(3)]


def _program(module):
    """What `hloscope.jax.run` runs, so that one compilation serves several sets of arguments."""
    return Program(module, "cpu", {"xla_backend_optimization_level": 0})


def compile_on_cpu(module):
    return _program(module).compile().loaded


def results(module, argument_sets):
    """What XLA computes for each set of arguments, as nested lists."""
    runnable = _program(module)
    return [[a.tolist() for a in runnable.results(runnable.arguments(s))] for s in argument_sets]


def results_of_each(modules, argument_sets):
    """`results` for modules of one signature, compiled side by side because that is quicker."""
    whole, main = Module("side_by_side"), Computation("all")
    inputs = [main.add("parameter", each.shape) for each in modules[0].entry.parameters]
    calls = []
    for module in modules:
        twins = {}
        for computation in module.post_order():
            twins[computation] = adopt_copy(whole, computation, twins)
        calls.append(main.add("call", module.entry.root.shape, inputs, calls=[twins[module.entry]]))
    add_tuple(main, calls, None)
    whole.add_computation(main, entry=True)
    runs = results(whole, argument_sets)
    width = len(runs[0]) // len(modules)
    return [[run[n * width : (n + 1) * width] for run in runs] for n in range(len(modules))]


def spoil(module, positions):
    """Put garbage in each of `positions`, for all its users. Returns how many arrays that was."""
    spoiled = {}
    for instruction, index in positions:
        if instruction.shape.subshape(index).is_array:
            spoiled.setdefault(instruction, set()).add(index)
    for instruction, indices in spoiled.items():
        users = instruction.users
        garbage = _with_garbage(instruction, (), indices)
        for user in users:
            while instruction in user.operands:
                user.replace_operand(user.operands.index(instruction), garbage)
        if instruction is instruction.parent.root:
            instruction.parent.root = garbage
    return sum(map(len, spoiled.values()))


def _with_garbage(value, index, spoiled):
    computation, shape = value.parent, value.shape
    if shape.is_tuple:
        parts = [add_element(value, i, None) for i in range(len(shape.elements))]
        parts = [_with_garbage(part, (*index, i), spoiled) for i, part in enumerate(parts)]
        return add_tuple(computation, parts, None)
    if index not in spoiled:
        return value
    # False ends a loop whose condition is dead, whatever has become of its counter.
    literal = "false" if shape.element_type == "pred" else "7919"
    garbage = computation.add("constant", f"{shape.element_type}[]", literal=literal)
    if shape.dimensions:
        garbage = computation.add("broadcast", shape, [garbage], attributes={"dimensions": "{}"})
    # Nothing in a fusion may go unused.
    return computation.add("xor", shape, [value, garbage]) if is_fused(computation) else garbage
