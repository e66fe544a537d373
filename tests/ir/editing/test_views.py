import copy

import pytest
from support.samples import CALLS

import hloscope


def without_an_instruction(module):
    snapshot, gone = module.entry.instructions, module.instruction("spare")
    return snapshot, gone, lambda: module.entry.remove(gone)


def without_a_computation(module):
    snapshot, gone = module.computations, module.computation("flip")
    return snapshot, gone, lambda: module.remove_computation(gone)


@pytest.mark.parametrize("prepare", [without_an_instruction, without_a_computation])
@pytest.mark.parametrize("is_asked_before", [False, True])
def test_every_question_about_a_snapshot_agrees_after_a_removal(prepare, is_asked_before):
    snapshot, gone, remove = prepare(hloscope.loads(CALLS))
    left = tuple(part for part in snapshot if part is not gone)
    if is_asked_before:
        assert (len(snapshot), gone in snapshot) == (len(left) + 1, True)
    remove()
    assert isinstance(snapshot, tuple)
    assert (len(snapshot), gone in snapshot, snapshot.count(gone)) == (len(left), False, 0)
    assert tuple(snapshot) == snapshot[:] == copy.copy(snapshot) == left
    assert tuple(reversed(snapshot)) == left[::-1]
    assert [snapshot[i] for i in range(len(snapshot))] == list(left)
    assert (snapshot[-2], snapshot.index(left[-1])) == (left[-2], len(left) - 1)
    assert (snapshot == left, left == snapshot, snapshot != left) == (True, True, False)
    assert (hash(snapshot), repr(snapshot)) == (hash(left), repr(left))
    assert snapshot + left == left + snapshot == snapshot * 2 == left * 2
    with pytest.raises(IndexError):
        snapshot[len(left)]


def test_a_snapshot_leaves_out_what_is_added_and_follows_later_removals():
    module = hloscope.loads(CALLS)
    snapshot = module.entry.instructions
    module.entry.add("constant", "f32[]", literal=0)
    assert len(snapshot) == 6
    module.entry.remove(module.instruction("spare"))
    assert len(snapshot) == len(list(snapshot)) == 5


def test_a_computation_that_moves_to_another_module_stays_out_of_the_snapshot():
    module = hloscope.loads(CALLS)
    snapshot, flip = module.computations, module.computation("flip")
    module.remove_computation(flip)
    hloscope.Module("other").add_computation(flip)
    assert flip not in list(snapshot)
    assert len(snapshot) == 3
