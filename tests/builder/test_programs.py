"""Built programs are valid, and XLA agrees with NumPy. HLOSCOPE_PROGRAMS says for how many."""

import pytest
from support.built_programs import program, same_arrays
from support.programs import seeds

import hloscope
import hloscope.jax


@pytest.mark.parametrize("seed", seeds(8))
def test_xla_computes_what_numpy_does(seed):
    module, arguments, expected = program(seed)
    assert same_arrays(hloscope.jax.run(module, *arguments), expected)


@pytest.mark.parametrize("seed", seeds(25))
def test_a_program_is_valid_and_reads_back(seed):
    text = hloscope.dumps(program(seed).module)
    hloscope.verify(hloscope.loads(text, strict=True), semantics=True)
    assert hloscope.dumps(program(seed).module) == text
