"""Edits refuse what `verify` or a strict read would, but not a valid module built step by step."""

import pytest

import hloscope
from hloscope import Computation, EditError, HloError, Module

MODULE = """HloModule checked
sum { x = f32[] parameter(0)  y = f32[] parameter(1)  ROOT z = f32[] add(x, y) }
one { w = f32[] parameter(0) }
ENTRY main {
  a = f32[4,4] parameter(0)
  s = f32[] parameter(1)
  t = token[] after-all()
  sent = (f32[], u32[], token[]) send(s, t), channel_id=1
  done = token[] send-done(sent), channel_id=1
  less = pred[] compare(s, s), direction=LT, type=FLOAT
  total = f32[] reduce(a, s), dimensions={0,1}, to_apply=sum
  ROOT joined = f32[8,4] concatenate(a, a), dimensions={0}
}"""


@pytest.fixture
def module():
    return hloscope.loads(MODULE)


def assert_valid(module):
    hloscope.verify(module)
    hloscope.loads(hloscope.dumps(module), strict=True)


def add_reduce(computation, operands, reducer):
    attributes = {"dimensions": [0, 1]}
    return computation.add("reduce", "f32[]", operands, calls=[reducer], attributes=attributes)


REFUSED = {
    "2 scalars to %one": lambda m, i, c: add_reduce(m.entry, [i("a"), i("s")], c("one")),
    "4 scalars to %sum": lambda m, i, c: i("total").clone(operands=i("total").operands * 2),
    "its signature is": lambda m, i, c: i("total").replace_callee(c("sum"), c("one")),
    "one dimension, not 2": lambda m, i, c: i("joined").set_attribute("dimensions", [0, 1]),
    "is not a parameter": lambda m, i, c: i("less").set_attribute("parameter_replication", [True]),
    "starts with the data": lambda m, i, c: m.entry.add("infeed", "f32[]", [i("t")]),
    "names the output": lambda m, i, c: m.set_attribute("input_output_alias", "{ {3}: (0, {}) }"),
    "not the signature": lambda m, i, c: m.set_attribute("entry_computation_layout", "{()->s32[]}"),
    "cannot read dimensions": lambda m, i, c: i("joined").set_attribute("dimensions", object()),
    "cannot read sharding": lambda m, i, c: i("joined").set_attribute("sharding", [0]),
    "cannot read metadata": lambda m, i, c: i("joined").set_attribute("metadata", 0),
    "cannot read replica_count": lambda m, i, c: m.set_attribute("replica_count", [2]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_an_edit_that_breaks_a_rule_changes_nothing(module, message):
    before = hloscope.dumps(module), module.revision
    with pytest.raises(EditError, match=message):
        REFUSED[message](module, module.instruction, module.computation)
    assert (hloscope.dumps(module), module.revision) == before


def test_set_attribute_takes_what_add_takes(module):
    module.instruction("total").set_attribute("dimensions", [1, 0])
    module.instruction("sent").set_attribute("is_host_transfer", False)
    module.set_attribute("replica_count", 2)
    assert module.instruction("total").attributes["dimensions"] == (1, 0)
    assert module.instruction("sent").attributes["is_host_transfer"] is False
    assert module.replica_count == 2


def test_a_dict_is_written_as_json(module):
    total = module.instruction("total")
    total.set_attribute("backend_config", {"fast": True, "tiles": [1, None]})
    assert total.attributes.text("backend_config") == '{"fast":true,"tiles":[1,null]}'
    with pytest.raises(EditError, match="as JSON"):
        total.set_attribute("backend_config", {"tiles": {1}})


def test_attributes_that_depend_on_each_other_can_be_set_one_at_a_time(module):
    entry, named = module.entry, module.instruction
    named("done").set_attribute("channel_id", 5)
    named("sent").set_attribute("channel_id", 5)
    named("less").set_attribute("order", "TOTAL")
    named("less").set_attribute("type", None)
    shared = entry.add("all-reduce", "f32[]", [named("s")], calls=[module.computation("sum")])
    shared.set_attribute("use_global_device_ids", True)
    shared.set_attribute("channel_id", 2)
    entry.add("broadcast", "f32[4,4,2]", [named("a")]).set_attribute("dimensions", [0, 1])
    assert_valid(module)


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_reducer_need_only_be_finished_when_its_caller_joins_a_module(module, is_finished):
    reducer, caller = module.computation("one"), Computation("caller")
    add_reduce(caller, [caller.add("parameter", shape) for shape in ("f32[4,4]", "f32[]")], reducer)
    if is_finished:
        reducer.add("parameter", "f32[]")
        module.add_computation(caller)
    else:
        with pytest.raises(EditError, match="2 scalars to %one"):
            module.add_computation(caller)
    assert_valid(module)


def test_a_header_that_comes_first_must_suit_the_entry(module):
    other = Module("other")
    other.set_attribute("entry_computation_layout", "{(f32[])->f32[]}")
    with pytest.raises(EditError, match="not the signature"):
        other.add_computation(module.computation("sum").clone(), entry=True)
    other.add_computation(module.computation("one").clone(), entry=True)
    assert_valid(other)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [("dimensions={0}", "dimensions={0,1}", "joined"), ("to_apply=sum", "to_apply=one", "total")],
)
def test_what_the_reader_accepted_can_still_be_copied_and_edited(old, new, name):
    module = hloscope.loads(MODULE.replace(old, new))
    hloscope.extract(module, name)
    module.instruction(name).set_attribute("sharding", "{replicated}")
    assert module.instruction(name).clone().sharding is not None


def test_a_wrong_value_that_was_read_can_be_put_right():
    module = hloscope.loads(MODULE.replace("dimensions={0}", "dimensions={0,1}"))
    module.entry.root.set_attribute("dimensions", [0])
    assert_valid(module)


def test_a_shape_error_cannot_be_carried_into_a_valid_module(module):
    damaged = hloscope.loads("f { x = f32[] parameter(0)  ROOT t = (f32[]) tuple(x, x) }")
    with pytest.raises(EditError, match="%t has 2 operands"):
        module.add_computation(damaged.entry.clone())
    damaged.add_computation(damaged.entry.clone())
    with pytest.raises(HloError, match="%t has 2 operands"):
        hloscope.verify(damaged)
