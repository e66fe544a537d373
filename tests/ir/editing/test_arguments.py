"""Whatever is read from an instruction or a header can be written back."""

import contextlib
import copy
import pickle
import random

import numpy as np
import pytest
from jaxlib import _hlo
from support.attribute_values import DECODED, STRUCTURED, damaged

from hloscope import Builder, EditError, HloWarning, dumps, loads
from hloscope.ir.editing.arguments import attribute_text, require_own_thread
from hloscope.ir.syntax.attribute_table import decode
from hloscope.ir.syntax.scanner import TextError

TEXT = r"""
HloModule m, input_output_alias={ {}: (0, {}, may-alias) }, frontend_attributes={a="1"}

ENTRY main {
  x = f32[4] parameter(0), sharding={devices=[2]<=[2] metadata={op_name="x"}}
  part = f32[2] slice(x), slice={[0:4:2]}, metadata={op_name="a \"b\"" profile_type={1,2}}
  t = ((f32[4]), ()) custom-call(x), custom_call_target="\"t\"", origin={(({"a"}), ())}
  u = f32[] custom-call(), custom_call_target="u", literal=( s32[] 1, f32[99]{0} {...} )
  ROOT y = f32[4] custom-call(x), custom_call_target="y", backend_config={"a":"//"}
}
"""

MORE = [
    ("custom_call_target", r'"\"quoted\""'),
    ("custom_call_target", '" // no comment"'),
    ("custom_call_target", '""'),
    ("infeed_config", r'"\377\000"'),
    ("backend_config", r'"\"quoted\""'),
    ("backend_config", '"{ never closed"'),
    ("backend_config", '" {} "'),
    ("backend_config", '{"a":\n1}'),
    ("frontend_attributes", '{a="{ it\'s }",b={"c":\n2},c="\\"d\\""}'),
    ("literal", "(c64[2] {(1, -0), (nan, inf)}, (pred[] true), f32[2,0] {{}, {}})"),
    ("origin", '{(({"a"}, {"b"}), {"c" {1}})}'),
    ("origin_recovery_table", '{\n{"a"} : {"b"},\n"\nENTRY e {}\n"\n}'),
]


@pytest.fixture
def module():
    return loads(TEXT)


@pytest.mark.parametrize(("key", "text"), [row[:2] for row in DECODED] + STRUCTURED + MORE)
def test_a_decoded_value_and_its_text_mean_the_same(key, text):
    value = decode(key, text)
    for given in (value, text):
        written = attribute_text(key, given)
        assert written.isprintable()
        assert decode(key, written) == value


def test_writing_back_everything_changes_nothing(module):
    before = dumps(module)
    for owner in (module, *module.entry.instructions):
        for key, value in owner.attributes.items():
            owner.set_attribute(key, value)
    for each in module.entry.instructions:
        each.set_attribute("metadata", each.metadata)
        each.set_attribute("sharding", copy.deepcopy(each.sharding))
    assert dumps(module) == before


def test_add_and_the_builder_take_what_was_read(module):
    entry = module.entry
    for old in entry.instructions[1:]:
        values = {**old.attributes, "metadata": old.metadata}
        added = entry.add(old.opcode, old.shape, old.operands, attributes=values)
        built = Builder(entry).op(old.opcode, *old.operands, shape=old.shape, **values)
        for new in (added, built):
            assert (new.attributes, new.metadata) == (old.attributes, old.metadata)


def test_an_unknown_attribute_can_be_copied_but_not_made_up():
    with pytest.warns(HloWarning):
        module = loads("ENTRY e { x = f32[] parameter(0)\n ROOT y = f32[] abs(x), newer={1, 2} }")
    x, y = module.entry.instructions
    new = module.entry.add("abs", y.shape, [x], attributes=dict(y.attributes))
    assert new.attributes == y.attributes
    assert type(new.attributes.text("newer")) is str
    assert new.has_side_effect
    with pytest.raises(EditError, match="takes no attribute 'newer'"):
        x.set_attribute("newer", "{1, 2}")
    with pytest.raises(EditError, match="one value"):
        y.set_attribute("newer", "1, device_ids=2")


def test_changed_values_are_written(module):
    part, t, u = map(module.instruction, ["part", "t", "u"])
    part.set_attribute("slice", [part.attributes["slice"][0]._replace(start=np.int64(1))])
    part.set_attribute("metadata", part.metadata._replace(source_line=3, profile_type=()))
    t.set_attribute("origin", t.attributes["origin"]._replace(call_hierarchy="f"))
    u.set_attribute("literal", u.attributes["literal"]._replace(values=range(100)))
    assert part.to_text().endswith(r'slice={[1:4:2]}, metadata={op_name="a \"b\"" source_line=3}')
    assert t.attributes.text("origin") == '{(({"a"}), ()),["f"]}'
    assert u.attributes["literal"].values == tuple(range(100))


def test_decoded_values_survive_pickling(module):
    for name, key in [("t", "origin"), ("t", "custom_call_target"), ("u", "literal")]:
        attributes = module.instruction(name).attributes
        value = pickle.loads(pickle.dumps(attributes[key]))
        assert attribute_text(key, value) == attributes.text(key)


@pytest.mark.parametrize(
    ("key", "value", "text"),
    [
        ("custom_call_target", "a b", '"a b"'),
        ("custom_call_target", '"a b"', '"a b"'),
        ("custom_call_target", "a, x=1", '"a, x=1"'),
        ("custom_call_target", '"a\nb"', r'"a\nb"'),
        ("backend_config", b"\xff", r'"\377"'),
        ("backend_config", {"a": np.arange(2), "b": np.True_}, '{"a":[0,1],"b":true}'),
        ("backend_config", '{"a":1} // note', '{"a":1}'),
        ("backend_config", "{it's}", r'"{it\'s}"'),
        ("frontend_attributes", {"a": 1, "b": True, "c": {"d": 2}}, '{a="1",b="true",c={"d":2}}'),
        ("frontend_attributes", ['a="1"'], '{a="1"}'),
        ("custom_call_has_side_effect", np.True_, "true"),
        ("custom_call_has_side_effect", " /* , a= */ true // note\n", "true"),
        ("sharding", "{\n replicated // note\n}", "{ replicated }"),
        ("window", np.array([3, 2]), "{size=3x2}"),
        ("literal", np.int32([1, 2]), "s32[2]{0} {1,2}"),
        ("output_to_operand_aliasing", [((), 0, ())], "{{}: (0, {})}"),
        ("metadata", '{op_name ="//" // note\n}', '{op_name="//" }'),
        ("metadata", {"op_name": "a\nb"}, r'{op_name="a\nb"}'),
    ],
)
def test_a_value_prints_as_text_that_both_readers_take(key, value, text):
    module = loads(
        'ENTRY e { x = f32[] parameter(0) y = f32[] custom-call(x), custom_call_target="" }'
    )
    module.entry.root.set_attribute(key, value)
    assert f"{key}={text}" in module.entry.root.to_text()
    assert dumps(loads(dumps(module), strict=True)) == dumps(module)
    _hlo.hlo_module_from_text(dumps(module))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("custom_call_target", '"a", api_version=API_VERSION_ORIGINAL'),
        ("custom_call_target", 3),
        ("custom_call_target", "\ud800"),
        ("backend_config", "{}, sharding={replicated}"),
        ("frontend_attributes", {'a="1",b': "2"}),
        ("frontend_attributes", {1: "2"}),
        ("sharding", "{replicated} trailing"),
        ("window", [{"sise": 2}]),
        ("dim_labels", ("bf", "io")),
        ("metadata", {"opname": "a"}),
        ("metadata", '{op_name="a"}, origin={{"b"}}'),
    ],
)
def test_a_bad_value_is_refused(module, key, value):
    before = dumps(module)
    with pytest.raises(EditError, match=f"cannot read {key}"):
        module.entry.root.set_attribute(key, value)
    assert dumps(module) == before


def test_any_text_that_is_accepted_reads_back_the_same():
    chance = random.Random(0)
    module = loads(
        """HloModule m
        ENTRY e {
          x = f32[4] parameter(0)
          after = token[] after-all()
          a = f32[4] custom-call(x), custom_call_target="t"
          b = f32[4] all-gather(x), dimensions={0}
          c = token[] outfeed(x, after)
        }"""
    )
    accepted = 0
    for key, text, *_ in (DECODED + STRUCTURED + MORE) * 25:
        text = damaged(text, chance) if chance.random() < 0.3 else text
        place = chance.randrange(len(text) + 1)
        text = (
            text[:place] + chance.choice([" ", "\n", "/*,*/", "//}\n", "//", "\t"]) + text[place:]
        )
        edited = module.clone()
        for owner in (edited, *edited.entry.instructions[2:]):
            try:
                owner.set_attribute(key, text)
            except EditError:
                continue
            accepted += 1
            with contextlib.suppress(TextError):  # a space before "=" is mended
                assert owner.attributes[key] == decode(key, text), text
            assert dumps(loads(dumps(edited))) == dumps(edited), text
            break
    assert accepted > 200


def test_the_steps_of_an_asynchronous_operation_stay_on_one_thread():
    module = loads("""
        f { ROOT p = f32[4] parameter(0) }
        ENTRY e {
          x = f32[4] parameter(0)
          s = ((f32[4]), f32[4], s32[]) async-start(x), calls=f, async_execution_thread="t"
          ROOT d = f32[4] async-done(s), async_execution_thread="t"
        }""")
    x, start, done = module.entry.instructions
    require_own_thread(done, x.attributes)
    with pytest.raises(EditError, match="%d cannot be on the thread 't' while its start"):
        require_own_thread(start, x.attributes)
    b = Builder(module.entry)
    other = b.op(
        "async-start", x, shape=start.shape, calls=[module.computation("f")], **start.attributes
    )
    with pytest.raises(EditError, match="thread 'u'"):
        b.op("async-done", other, async_execution_thread="u")


def test_a_done_cannot_be_put_on_another_thread_than_its_start():
    module = loads("""f { p = f32[4] parameter(0)\n ROOT n = f32[4] negate(p) }
    ENTRY e {
      x = f32[4] parameter(0)
      s = ((f32[4]), f32[4], s32[]) async-start(x), calls=f
      ROOT d = f32[4] async-done(s)
    }""")

    with pytest.raises(EditError, match="cannot be on the thread 'host'"):
        module.entry.root.set_attribute("async_execution_thread", "host")


def test_attributes_with_an_unknown_key_can_be_given_to_a_new_instruction():
    with pytest.warns(HloWarning):
        module = loads("ENTRY e { x = f32[] parameter(0)\n y = f32[] sine(x), newer={1} }")
    old = module.entry.root
    new = module.entry.add("cosine", None, old.operands, attributes=old.attributes)
    assert new.attributes == old.attributes
