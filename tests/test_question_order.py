"""An answer does not depend on what was asked before it."""

import pickle
import random
import warnings

import pytest
from support.exercises import REPORTS
from support.random_modules import random_text

import hloscope
from hloscope.ir.walks import all_instructions


def trip_counts(module, source):
    counts = hloscope.RunCounts(module)
    return [counts.trip_count(each) for each in all_instructions(module) if each.opcode == "while"]


def about_the_root(report):
    return lambda module, source: report(source, module.entry.root.name)


def about_the_module(function, **options):
    return lambda module, source: function(source, **options)


QUESTIONS = {
    **{name: about_the_module(getattr(hloscope, name)) for name in [*REPORTS, "fingerprint"]},
    "facts": about_the_module(hloscope.facts),
    "facts by XLA's rules": about_the_module(hloscope.facts, rules="xla"),
    "a budget": about_the_module(hloscope.check, max_peak=1),
    "why": about_the_root(hloscope.why),
    "trace": about_the_root(hloscope.trace),
    "trip counts": trip_counts,
    "liveness": lambda module, source: repr(hloscope.Liveness(module).dead_positions()),
    "values": lambda module, source: repr(hloscope.Dataflow(module).values),
    "verify": lambda module, source: hloscope.verify(module),
    "text": lambda module, source: hloscope.dumps(module),
    "pickle": lambda module, source: trip_counts(pickle.loads(pickle.dumps(module)), None),
}

# Shape errors that the parser tolerates, as XLA's does. The analyses tolerate only the first.
ERRORS = [
    "extra = s32[] fusion(extra_0, extra_0), kind=kLoop, calls=extra_callee",
    "extra = s32[] call(extra_0, extra_0), to_apply=extra_callee",
]
UNCALLED = """
extra_callee {{ ROOT extra_1 = s32[] parameter(0) }}
extra_caller {{ extra_0 = s32[] parameter(0)  ROOT {} }}
"""


def text_for(seed):
    """A random module. Every other one has a tolerated error, and every third is scheduled."""
    text = random_text(seed)
    if seed % 2:
        text += UNCALLED.format(ERRORS[seed // 2 % len(ERRORS)])
    if seed % 3 == 0:
        text = text.replace("HloModule random", "HloModule random, is_scheduled=true")
    return text


def outcome(question, module, source):
    """The answer or the refusal, with any warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            answer = QUESTIONS[question](module, source)
        except hloscope.HloError as error:
            answer = str(error)
    return answer, sorted({str(each.message) for each in caught})


@pytest.mark.parametrize("seed", range(12))
def test_answers_do_not_depend_on_the_order_of_questions(seed):
    text = text_for(seed)
    alone = {}
    for question in QUESTIONS:
        module = hloscope.loads(text)
        alone[question] = outcome(question, module, module)
    rng = random.Random(seed)
    for is_shared in (False, True):
        module = hloscope.loads(text)
        source = hloscope.Analyses(module) if is_shared else module
        for question in rng.sample(list(QUESTIONS), len(QUESTIONS)):
            assert outcome(question, module, source) == alone[question], question


def test_changing_a_report_changes_no_later_answer():
    module = hloscope.loads(
        "ENTRY main { x = f32[4] parameter(0)"
        "  ROOT y = f32[8] all-gather(x), dimensions={0}, replica_groups={{0,1}} }"
    )
    analyses = hloscope.Analyses(module)
    report = hloscope.collectives(analyses)
    report.totals.clear()
    report.collectives[0].groups[0].reverse()
    hloscope.diff(analyses, analyses).before.collectives_by_kind.clear()
    assert hloscope.collectives(analyses) == hloscope.collectives(module)
