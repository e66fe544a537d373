from collections import Counter

import pytest

from hloscope.ir.opcodes import OPCODES, Opcode, by_opcode, opcodes
from hloscope.ir.semantics.table import FAMILIES, RULES


def test_every_opcode_has_one_row():
    rows = Counter(opcode for family in FAMILIES for opcode in family)
    assert all(isinstance(opcode, Opcode) for opcode in rows)
    assert rows == Counter(OPCODES.values())


@pytest.mark.parametrize("name", OPCODES)
def test_every_opcode_has_a_shape_rule_or_a_reason_to_have_none(name):
    rules = RULES[OPCODES[name]]
    assert (rules.infer is None) == bool(rules.no_inference)
    assert rules.infer is not None or rules.accepts is None


def test_a_typo_or_a_second_row_fails_as_a_table_is_built():
    with pytest.raises(KeyError, match="ad"):
        by_opcode({"abs ad": 1})
    with pytest.raises(KeyError, match="ad"):
        opcodes("abs ad")
    with pytest.raises(ValueError, match="add has two rows"):
        by_opcode({"abs add": 1, "add": 1})
