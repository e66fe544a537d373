import json
import lzma

import pytest
from support.programs import PASSES, compile_on_cpu, results, run_checked, spoil

from hloscope import CallGraph, load, loads, passes
from hloscope.analysis.liveness.liveness import Liveness

EVERY = 50


def cases(path, every=1):
    with lzma.open(path, "rt") as lines:
        return [json.loads(line) for line in list(lines)[::every]]


def test_passes_keep_a_sample_of_verified_modules_valid(corpus):
    paths = sorted([*corpus.glob("xla-tests/*.jsonl.xz"), *corpus.glob("generated/*.jsonl.xz")])
    verified = [case for path in paths for case in cases(path, EVERY) if case.get("verified")]
    assert len(verified) > 100
    for case in verified:
        original = loads(case["hlo"])
        for run in PASSES:
            module = original.clone()
            changes = run_checked(run, module)
            if run is passes.flatten_call_graph:
                assert CallGraph(module).is_flattened or changes.skipped, case["name"]


def loop_state(module):
    instructions = [each for c in module.computations for each in c.instructions]
    return sum(each.shape.node_count for each in instructions if each.opcode == "while")


def test_we_remove_at_least_what_module_dce_does(corpus):
    found = cases(corpus / "xla-tests/module-dce.jsonl.xz")
    assert found
    for case in found:
        ours, theirs = loads(case["hlo"]), loads(case["after_module_dce"])
        passes.remove_dead_loop_state(ours)
        assert loop_state(ours) <= loop_state(theirs), case["name"]
        assert ours.instruction_count <= theirs.instruction_count, case["name"]


@pytest.mark.parametrize(
    ("name", "expected"), [("both_context", 3), ("shared_body", 6), ("imprecise", -1)]
)
def test_results_stand_where_xla_is_unsound(corpus, name, expected):
    original = load(corpus / "unsound" / f"{name}.hlo")
    modules = [original.clone() for _ in PASSES]
    for run, module in zip(PASSES, modules, strict=True):
        run_checked(run, module)
    spoil(original, Liveness(original).dead_positions())
    for module in (original, *modules):
        assert results(module, [()]) == [[expected]]


@pytest.mark.parametrize(
    ("name", "kept"),
    [("effect_in_call", {"lt", "i2", "o"}), ("effect_in_fusion", {"k", "k2", "o"})],
)
def test_effects_keep_their_loops(corpus, name, kept):
    module = load(corpus / "unsound" / f"{name}.hlo")
    assert run_checked(passes.remove_dead_loop_state, module)
    names = {each.name for c in module.computations for each in c.instructions}
    assert kept <= names
    assert "acc" not in names


def test_a_dead_carry_leaves_two_nested_loops_and_the_compiled_program(dumps_folder):
    carry = 32 * 2**20
    module = load(dumps_folder / "fault_dead_carry_nested-cpu", stage="before_optimizations")
    before = compile_on_cpu(module).get_compiled_memory_stats().temp_size_in_bytes
    run_checked(passes.remove_dead_loop_state, module)
    after = compile_on_cpu(module).get_compiled_memory_stats().temp_size_in_bytes
    shapes = [each.shape for c in module.computations for each in c.instructions]
    assert max(shape.bytes for shape in shapes) < carry
    assert before - after >= carry
