"""The sound rules where XLA's are wrong, and the faults planted in real dumps."""

import pytest

from hloscope import Liveness, load
from hloscope.reports.dead import dead


@pytest.mark.parametrize(
    ("name", "needed", "not_needed"),
    [
        ("both_context", "acc k k2", ""),
        ("effect_in_call", "lt i2", "k2"),
        ("effect_in_fusion", "k k2", "acc"),
        ("shared_body", "i2", "k2"),
        ("imprecise", "x", "y_cond y_fusion y_barrier y_call y_copy"),
    ],
)
def test_sound_rules(corpus, name, needed, not_needed):
    module = load(corpus / "unsound" / f"{name}.hlo")
    liveness = Liveness(module)
    names = [*needed.split(), *not_needed.split()]
    assert [n for n in names if liveness.is_live(module.instruction(n))] == needed.split()


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
@pytest.mark.parametrize("stage", ["before_optimizations", "after_optimizations"])
def test_planted_faults(dumps_folder, platform, stage):
    report = dead(load(dumps_folder / f"fault_dead_carry_nested-{platform}", stage=stage))
    (carried,) = report.of_cause("dead-loop-state")
    assert (report.bytes, carried.bytes, len(carried.loops)) == (32 << 20, 32 << 20, 2)
    assert [source.line for source in carried.sources[:2]] == [33, 39]
    assert report.is_optimized == (stage == "after_optimizations")

    report = dead(load(dumps_folder / f"fault_unused_arg-{platform}", stage=stage))
    (argument,) = report.of_cause("unused-argument")
    assert (argument.parameter, argument.argument_name, argument.bytes) == (2, "teacher", 64 << 20)
