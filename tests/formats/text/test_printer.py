import re
from pathlib import Path

import jax
import pytest
from jaxlib import _hlo
from support.random_modules import random_module
from support.samples import CALLS, EXAMPLE

import hloscope


def test_printing_loses_nothing():
    text = Path(__file__).with_name("everything.hlo").read_text()
    assert hloscope.dumps(hloscope.loads(text, strict=True)) == text


@pytest.mark.parametrize("source", [EXAMPLE, *range(10)])
def test_printing_twice_gives_the_same_text_and_xla_reads_it(source):
    module = random_module(source) if isinstance(source, int) else hloscope.load(source)
    text = hloscope.dumps(module)
    assert hloscope.dumps(hloscope.loads(text, strict=True)) == text
    if jax.__version_info__ >= (0, 12):  # whose XLA has no `domain`
        text = re.sub(r" domain(\(.*?\)), domain=\{.*?\}\}", r" copy\1", text)
    assert len(_hlo.hlo_module_from_text(text).computations()) == len(module.computations)


def test_a_callee_added_late_is_printed_before_its_caller():
    module = hloscope.loads(CALLS)
    double = module.computation("double")
    module.replace_computation(double, double.clone("late"))
    text = hloscope.dumps(module)
    assert text.index("%late (") < text.index("%outer (")
