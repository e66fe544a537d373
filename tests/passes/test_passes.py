import pickle
import re
from pathlib import Path

import pytest
from support.cases import each_run
from support.lenient_modules import read_leniently
from support.programs import PASSES, program, run_checked

from hloscope import passes
from hloscope.analysis.calls.call_graph import CallGraph
from hloscope.analysis.liveness.liveness import Liveness
from hloscope.errors import EditError, HloError
from hloscope.formats.text.parser import parse_module
from hloscope.formats.text.printer import print_module


def names(instructions):
    return [instruction.name for instruction in instructions]


def squeezed(text):
    return str(text).replace(" ", "")


@each_run(Path(__file__).parent / "cases")
def test_case(run):
    module, named = run.module, run.module.instruction
    changes = run_checked(getattr(passes, run.subject), module)
    present = {each.name for c in module.computations for each in c.instructions}
    run.check(
        unchanged=lambda _: not changes,
        gone=lambda words: present.isdisjoint(words),
        kept=lambda words: present.issuperset(words),
        skipped=lambda words: {skip.name for skip in changes.skipped} == set(words),
        computations=lambda words: len(module.computations) == int(words[0]),
        order=lambda words: names(module.entry.instructions) == words,
        shape=lambda words: squeezed(named(words[0]).shape.without_layout) == words[1],
        operands=lambda words: names(named(words[0]).operands) == words[1:],
        waits=lambda words: names(named(words[0]).control_predecessors) == words[1:],
        op_name=lambda words: named(words[0]).metadata.op_name == words[1],
        attribute=lambda words: squeezed(named(words[0]).attributes.text(words[1])) == words[2],
    )


@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_passes_keeps_a_module_valid(seed):
    module = program(seed, runnable=False)
    for run in PASSES[seed % len(PASSES) :] + PASSES:
        run_checked(run, module)


@pytest.mark.parametrize("seed", range(12))
def test_no_dead_loop_state_is_left_without_a_reason(seed):
    module = program(seed)
    for computation in module.computations:
        for instruction in computation.instructions:
            for predecessor in instruction.control_predecessors:
                instruction.remove_control_predecessor(predecessor)
            if instruction.opcode in ("opt-barrier", "add-dependency"):
                computation.replace(instruction, instruction.operands[0])
    passes.flatten_call_graph(module)
    assert not passes.remove_dead_loop_state(module).skipped
    dead = Liveness(module).dead_positions()
    # A tuple may hold, inside an element, something that only that element's other users need.
    spared = ("parameter", "tuple", "get-tuple-element")
    assert [
        each for each in dead if each.shape.is_array and each.instruction.opcode not in spared
    ] == []


def calls(depth, width):
    """Each of `depth` computations calls the one below it `width` times."""
    lines = ["f0 {", "x0 = s32[] parameter(0)", "n = s32[] negate(x0)", "}"]
    for level in range(1, depth + 1):
        lines += [f"f{level} {{", f"c{level}_0 = s32[] parameter(0)"]
        for i in range(width):
            lines.append(f"c{level}_{i + 1} = s32[] call(c{level}_{i}), to_apply=f{level - 1}")
        lines.append("}")
    return parse_module("\n".join(lines))


@pytest.mark.parametrize("run", [passes.flatten_call_graph, passes.inline_calls])
def test_exponential_growth_is_refused_and_changes_nothing(run):
    module = calls(200, 2)
    revision = module.revision
    with pytest.raises(EditError, match="more than 2,000,000 instructions"):
        run(module)
    assert module.revision == revision


def test_the_limit_counts_the_instructions_that_flattening_adds():
    module = calls(4, 2)
    flat = module.clone()
    passes.flatten_call_graph(flat)
    added = flat.instruction_count - module.instruction_count
    with pytest.raises(EditError):
        passes.flatten_call_graph(module, limit=added - 1)
    assert passes.flatten_call_graph(module, limit=added)
    assert CallGraph(module).is_flattened


def test_shared_calls_are_narrowed_without_being_cloned():
    module = calls(200, 2)
    leaf = module.computation("f0")
    leaf.root = leaf.add("constant", "s32[]", literal="1")
    run_checked(passes.remove_dead_loop_state, module)
    assert len(module.computations) == 201
    assert module.entry.root.operands == ()


def test_shared_loops_are_left_alone_past_the_limit():
    module = parse_module((Path(__file__).parent / "cases/dead_carry_shared_body.hlo").read_text())
    changes = passes.remove_dead_loop_state(module, limit=1)
    assert not changes
    assert "cloning would pass the limit" in str(changes)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("(loop), index=1", "(loop), index=1, new_attribute=1"),
        ("loop = (s32[], f32", "loop = (s32[], bf16"),
    ],
)
def test_a_redundant_loop_stays_if_its_operand_cannot_stand_in_for_it(old, new):
    text = (Path(__file__).parent / "cases/redundant_loop.hlo").read_text()
    text = re.sub(r"(seed|same|out) = s32", r"\1 = f32", text.replace("s32[])", "f32[])"))
    module = read_leniently(text.replace(old, new))
    run_checked(passes.remove_dead_loop_state, module)
    assert module.entry.root.operand(0).name == "loop"


def test_calls_deeper_than_the_stack_are_inlined():
    module = calls(1500, 1)
    assert len(passes.inline_calls(module).changed) == 1500
    assert names(module.entry.instructions) == ["c1500_0", "n"]


def test_changes_are_plain_data():
    changes = passes.inline_calls(calls(1, 1))
    assert str(changes) == "inlined %c1_1 of %f0"
    assert pickle.loads(pickle.dumps(changes)) == changes


@pytest.mark.parametrize("run", [run for run in PASSES if run.__name__ != "schedule"])
def test_a_module_whose_shapes_disagree_is_refused(run):
    module = parse_module("main {\n a = s32[] parameter(0)\n t = (f32[2]) tuple(a)\n}")
    before = print_module(module)
    with pytest.raises(HloError, match="%t"):
        run(module)
    assert print_module(module) == before
