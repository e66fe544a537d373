import numpy as np
import pytest
from support.programs import program, results

from hloscope.analysis.liveness.liveness import Liveness
from hloscope.errors import HloError, HloWarning
from hloscope.formats.text.parser import parse_module
from hloscope.formats.text.printer import print_module
from hloscope.ir.verify import verify
from hloscope.passes.extract import extract

TEXT = """HloModule m, num_partitions=2

FileNames
1 "secret/model.py"

FunctionNames
1 "step"

FileLocations
1 {file_name_id=1 function_name_id=1 line=7 end_line=7 column=0 end_column=4}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

plus {
  x = s32[] parameter(0)
  y = s32[] parameter(1)
  ROOT sum = s32[] add(x, y), metadata={op_name="secret"}
}

ENTRY main {
  a = s32[4] parameter(0), sharding={replicated metadata={op_name="secret"}}
  weights = s32[4] constant({...})
  b = s32[4] add(a, weights)
  start = (s32[4], s32[4], u32[]) copy-start(b)
  done = s32[4] copy-done(start)
  squared = s32[4] multiply(done, done)
  zero = s32[] constant(0)
  ROOT total = s32[] reduce(squared, zero), dimensions={0}, to_apply=plus,
    metadata={stack_frame_id=1}
}
"""


@pytest.fixture
def module():
    return parse_module(TEXT)


def outline(module):
    verify(module)
    return [f"{each.name}:{each.opcode}" for each in module.entry.instructions]


def test_an_instruction_comes_with_its_callees_and_source(module):
    revision = module.revision
    cut = extract(module, "%total")
    assert outline(cut) == ["squared:parameter", "zero:constant", "total:reduce"]
    assert cut.entry.root.source.line == 7
    assert cut.num_partitions == 2
    assert module.revision == revision


def test_depth_counts_levels_of_operands(module):
    assert results(extract(module, "total", depth=1), [[np.int32([1, 2, 3, 4])]]) == [[30]]


@pytest.mark.parametrize("name", ["start", "done"])
def test_an_asynchronous_operation_comes_whole(module, name):
    assert outline(extract(module, name)) == ["b:parameter", "start:copy-start", "done:copy-done"]


def test_a_computation_becomes_the_entry(module):
    assert outline(extract(module, "plus")) == ["x:parameter", "y:parameter", "sum:add"]


def test_elided_constants_are_warned_about_and_metadata_can_be_stripped(module):
    with pytest.warns(HloWarning, match="left out the value of %weights"):
        cut = extract(module, "total", depth=None, strip_metadata=True)
    assert cut.instruction_count == module.instruction_count
    assert "secret" not in print_module(cut)


def test_metadata_from_a_newer_xla_is_copied_as_written():
    metadata = 'metadata={op_name="b" new_field=1}'
    module = parse_module(TEXT.replace("multiply(done, done)", f"multiply(done, done), {metadata}"))
    assert extract(module, "total").instruction("squared").to_text().endswith(metadata)


def test_analyses_refuse_a_shape_error_that_was_copied():
    module = parse_module("main {\n a = s32[] parameter(0)\n t = (f32[2]) tuple(a)\n}")
    for target in ("main", "t"):
        with pytest.raises(HloError, match="%t"):
            Liveness(extract(module, target))


def test_bad_requests(module):
    with pytest.raises(HloError, match="Did you mean %total"):
        extract(module, "totl")
    with pytest.raises(HloError, match="depth"):
        extract(module, "total", depth=-1)
    with pytest.raises(HloError, match="not in the module"):
        extract(module, module.clone().entry)


@pytest.mark.parametrize("seed", range(4))
def test_anything_in_a_random_module_can_be_cut_out(seed):
    module = program(seed, runnable=False)
    for target in (*module.computations, *module.entry.instructions):
        verify(parse_module(print_module(extract(module, target, depth=seed))))


def test_stripping_metadata_leaves_the_text_of_another_kind_of_domain():
    sides = '{kind="tone", entry="metadata=a b", exit="c"}'
    module = parse_module(f"e {{ x = f32[] parameter(0)\n d = f32[] domain(x), domain={sides} }}")
    cut = extract(module, "e", strip_metadata=True)
    assert cut.entry.root.attributes.text("domain") == sides
