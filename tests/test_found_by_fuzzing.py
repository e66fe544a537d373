"""The smallest form of each fault that the fuzzer has found."""

import pytest

import hloscope
from hloscope import HloError, ParseError

pytestmark = pytest.mark.filterwarnings("ignore::hloscope.HloWarning")


def module_of(body, header=""):
    return hloscope.loads(f"HloModule m{header}\nmain {{ x = f32[99999] parameter(0)\n{body} }}")


@pytest.mark.parametrize("call", ["dynamic-update-slice(x)", "dynamic-slice()", "dot(x)"])
def test_a_variadic_opcode_needs_its_first_operands(call):
    with pytest.raises(ParseError, match="takes at least"):
        module_of(f"y = f32[99999] {call}")


def test_a_domain_without_sides():
    with pytest.raises(HloError, match="%y has no attribute 'domain'"):
        hloscope.domains(module_of("y = f32[99999] domain(x)"))
