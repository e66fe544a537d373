import pytest

import hloscope
from hloscope.analysis.lineage import Lineage


def arguments_behind(body):
    module = hloscope.loads(f"""
        negated {{
          p = f32[4,4] parameter(0)
          ROOT n = f32[4,4] negate(p)
        }}
        ENTRY main {{
          w = f32[4,4] parameter(0)
          x = f32[4,4] parameter(1)
          {body}
        }}""")
    ancestry = Lineage().of(hloscope.Position(module.entry.root))
    return [argument.instruction.name for argument in ancestry.arguments]


def test_an_argument_is_found_through_an_asynchronous_chain_with_an_update():
    assert arguments_behind("""
        start = ((f32[4,4]), f32[4,4]) async-start(w), calls=negated
        update = ((f32[4,4]), f32[4,4]) async-update(start)
        ROOT done = f32[4,4] async-done(update)""") == ["w"]


def test_a_shared_callee_leads_only_to_the_argument_of_its_own_call():
    assert arguments_behind("""
        other = f32[4,4] call(x), to_apply=negated
        ROOT own = f32[4,4] call(w), to_apply=negated""") == ["w"]


@pytest.mark.parametrize("product", ["dot(x, x)", "scaled-dot(x, x, x, x)"])
def test_a_product_is_not_a_version_of_its_operands(product):
    assert arguments_behind(f"""
        gradient = f32[4,4] {product}, lhs_contracting_dims={{0}}, rhs_contracting_dims={{0}}
        ROOT updated = f32[4,4] subtract(gradient, w)""") == ["w"]
