"""`Analyses` keeps a result exactly as long as it is true, and a command builds each one once."""

import contextlib
import random
from collections import Counter

import pytest
from support.edits import edit_one, shuffle
from support.exercises import PASSES, command_lines, run_command
from support.random_modules import random_module
from support.samples import CALLS, EXAMPLE

import hloscope
from hloscope import Analyses, Computation, passes
from hloscope.analysis.base import Analysis
from hloscope.ir.walks import all_instructions

BUILDERS = "call_graph side_effects run_counts liveness dataflow aliasing live_ranges domain_map"


def build_all(analyses):
    return {name: getattr(analyses, name)() for name in BUILDERS.split()}


def survivors(edit):
    """The analyses that are the same objects after an edit."""
    module = hloscope.loads(CALLS)
    module.is_scheduled = True
    analyses = Analyses(module)
    before = build_all(analyses)
    edit(module)
    return {name for name, result in build_all(analyses).items() if result is before[name]}


def test_each_analysis_is_built_once():
    assert survivors(lambda module: None) == set(BUILDERS.split())


def test_analyses_stand_on_each_other():
    analyses = Analyses(hloscope.load(EXAMPLE))
    assert analyses.live_ranges().aliasing is analyses.aliasing()
    assert analyses.aliasing().dataflow is analyses.dataflow(ssa=True)


def test_options_tell_results_apart():
    analyses = Analyses(hloscope.loads(CALLS))
    assert analyses.dataflow(ssa=True).ssa
    assert not analyses.dataflow().ssa
    assert analyses.liveness(rules="xla") is not analyses.liveness()


def test_a_new_name_keeps_all_but_the_domains():
    kept = survivors(lambda module: module.instruction("spare").rename("unused"))
    assert kept == set(BUILDERS.split()) - {"domain_map"}


def test_an_edit_that_touches_no_call_keeps_the_call_graph():
    kept = survivors(lambda module: module.entry.remove(module.instruction("spare")))
    assert kept == {"call_graph"}


def test_a_new_callee_keeps_nothing():
    def redirect(module):
        module.instruction("inner").set_called_computations([module.computation("flip")])

    assert survivors(redirect) == set()


def test_a_refused_edit_keeps_everything():
    def refused(module):
        with pytest.raises(hloscope.EditError):
            module.entry.remove(module.instruction("first"))

    assert survivors(refused) == set(BUILDERS.split())


def test_a_result_in_hand_refuses_after_an_edit():
    module = hloscope.loads(CALLS)
    analyses = Analyses(module)
    graph, liveness = analyses.call_graph(), analyses.liveness()
    module.entry.remove(module.instruction("spare"))
    with pytest.raises(hloscope.StaleAnalysisError):
        graph.node(module.entry)
    assert analyses.liveness().is_live(module.entry.root)
    with pytest.raises(hloscope.StaleAnalysisError):
        liveness.is_live(module.entry.root)


def test_get_works_a_function_out_once_for_each_option_and_revision():
    asked = []

    def count(analyses, opcode):
        asked.append(opcode)
        return sum(each.opcode == opcode for each in all_instructions(analyses.module))

    module = hloscope.loads(CALLS)
    analyses = Analyses(module)
    assert [analyses.get(count, name) for name in ("abs", "call", "abs")] == [1, 2, 1]
    module.entry.remove(module.instruction("spare"))
    assert analyses.get(count, "abs") == 0
    assert asked == ["abs", "call", "abs"]


def some_instruction(module, rng):
    return rng.choice(list(all_instructions(module)))


def some_call(module, rng):
    calls = [each for each in all_instructions(module) if each.called_computations]
    return rng.choice(calls or [module.entry.root])


def rename(module, rng):
    rng.choice([some_instruction(module, rng), rng.choice(module.computations)]).rename(
        rng.choice("amz")
    )


def set_metadata(module, rng):
    some_instruction(module, rng).set_attribute("metadata", '{op_name="new"}')


def set_attribute(module, rng):
    text = '{"known_trip_count":{"n":"7"}}'
    some_call(module, rng).set_attribute("backend_config", text)


def clone_call(module, rng):
    some_call(module, rng).clone()


def remove_call(module, rng):
    call = some_call(module, rng)
    call.parent.remove(call)


def give_own_callees(module, rng):
    call = some_call(module, rng)
    call.set_called_computations(
        [module.add_computation(each.clone()) for each in call.called_computations]
    )


def add_computation(module, rng):
    computation = Computation("spare")
    computation.root = computation.add("constant", "s32[]", literal="1")
    module.add_computation(computation)


def remove_computation(module, rng):
    module.remove_computation(rng.choice(module.computations))


def move_call(module, rng):
    call = some_call(module, rng)
    call.add_control_predecessor(rng.choice(call.parent.instructions))


def move_by_use(module, rng):
    call = some_call(module, rng)
    user = rng.choice(call.parent.instructions)
    if user.operands:
        user.replace_operand(0, call)


def reorder(module, rng):
    shuffle(some_call(module, rng).parent, rng)


def set_root(module, rng):
    computation = rng.choice(module.computations)
    computation.root = rng.choice(computation.instructions)


def run_pass(module, rng):
    getattr(passes, rng.choice(PASSES))(module)


EDITS = [
    *[rename, set_metadata, set_attribute, clone_call, remove_call, give_own_callees],
    *[add_computation, remove_computation, move_call, move_by_use, reorder, set_root],
    *[run_pass, edit_one],
]


def answers(analyses):
    everything = list(all_instructions(analyses.module))
    counts, effects = analyses.run_counts(), analyses.side_effects()
    return (
        hloscope.facts(analyses),
        hloscope.calls(analyses),
        [(counts.runs(each), effects.has_side_effect(each)) for each in everything],
    )


@pytest.mark.parametrize("seed", range(12))
def test_what_is_kept_equals_what_is_built_afresh(seed):
    rng = random.Random(seed)
    module = random_module(seed)
    module.is_scheduled = True
    analyses = Analyses(module)
    answers(analyses)
    for edit in rng.sample(EDITS, len(EDITS)):
        with contextlib.suppress(hloscope.EditError):
            edit(module, rng)
        assert answers(analyses) == answers(Analyses(module)), edit.__name__


@pytest.mark.skipif(hloscope.is_compiled(), reason="a compiled constructor cannot be watched")
def test_a_command_builds_each_analysis_once(monkeypatch):
    built = []
    initialize = Analysis.__init__

    def watched(analysis, module):
        initialize(analysis, module)
        if type(analysis).__name__ in hloscope.__all__:
            built.append((analysis, module, module.revision))

    monkeypatch.setattr(Analysis, "__init__", watched)
    lines = command_lines(EXAMPLE, hloscope.load(EXAMPLE), random.Random(0))
    lines = [each for each in lines if each[0] != "rewrite"]  # each pass has a cache of its own
    lines += [["rewrite", EXAMPLE, "--passes", name, "-o", "-"] for name in PASSES]
    lines += [["check", EXAMPLE, "--max-peak", "1GiB"], ["memory", EXAMPLE, "--estimate"]]
    seen = set()
    for arguments in lines:
        built.clear()
        run_command(arguments)
        counts = Counter(
            (type(each), *(getattr(each, option, None) for option in ("rules", "ssa")), *subject)
            for each, *subject in built
        )
        assert [key for key, count in counts.items() if count > 1] == [], arguments[0]
        seen.update(type(each) for each, _, _ in built)
    cached = build_all(Analyses(hloscope.load(EXAMPLE))).values()
    assert seen == {*map(type, cached), hloscope.CostAnalysis, hloscope.Reachability}
