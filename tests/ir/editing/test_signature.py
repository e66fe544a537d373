import pytest

from hloscope import HloWarning, loads, verify

TEXT = """HloModule m, input_output_alias={ {0}: (0, {}), {1}: (1, {}) }, buffer_donor={ (2, {}) }
ENTRY main {
  x = f32[4] parameter(0)
  y = f32[4] parameter(1)
  z = f32[4] parameter(2)
  a = f32[4] negate(x)
  b = f32[4] negate(y)
  ROOT both = (f32[4], f32[4]) tuple(a, b)
}"""


def donations(module):
    verify(module, semantics=True)
    return {a.parameter_number: a.output_index for a in module.attributes["input_output_alias"]}


def set_root(module, names):
    module.entry.root = module.entry.add("tuple", None, map(module.instruction, names.split()))


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ("a b a", {0: (0,), 1: (1,)}),
        ("z b a", {0: (2,), 1: (1,)}),
        ("z both", {0: (1, 0), 1: (1, 1)}),
        ("z b z", {0: (0,), 1: (1,)}),
    ],
)
def test_donations_follow_their_values_to_a_new_root(outputs, expected):
    module = loads(TEXT)
    set_root(module, outputs)
    assert donations(module) == expected
    assert module.attributes["buffer_donor"] == ((2, ()),)


def test_a_donation_that_goes_is_named():
    module = loads(TEXT)
    with pytest.warns(
        HloWarning, match=r"drops the donation of parameter 0 \(%x\) to output \{0\}"
    ):
        module.entry.root = module.instruction("b")
    assert donations(module) == {1: ()}


def test_a_compiled_module_donates_to_no_other_value():
    module = loads(TEXT)
    module.is_scheduled = True
    with pytest.warns(HloWarning, match="parameter 0"):
        set_root(module, "z b z")
    assert donations(module) == {1: (1,)}


def test_donations_follow_their_parameters_to_a_new_entry():
    module, mapping = loads(TEXT), {}
    clone = module.entry.clone(mapping=mapping)
    x, y, z, a, b, both = [mapping[each] for each in module.entry.instructions]
    clone.root = clone.add("tuple", None, [z, b])
    for each in (both, a, x):
        clone.remove(each)
    with pytest.warns(HloWarning, match="parameter 0"):
        module.add_computation(clone, entry=True)
    assert donations(module) == {y.parameter_number: (1,)}
    assert module.attributes["buffer_donor"] == ((1, ()),)
