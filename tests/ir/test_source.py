import pytest

import hloscope

TABLES = """HloModule m

FileNames
1 "train.py"
2 "/env/site-packages/flax/linen/linear.py"
3 "model.py"

FunctionNames
1 "main"
2 "Dense.__call__"
3 "forward"

FileLocations
1 {file_name_id=1 function_name_id=1 line=7 end_line=7 column=0 end_column=4}
2 {file_name_id=3 function_name_id=3 line=20 end_line=20 column=8 end_column=9}
3 {file_name_id=2 function_name_id=2 line=300 end_line=300 column=1 end_column=2}

StackFrames
1 {file_location_id=1 parent_frame_id=1}
2 {file_location_id=2 parent_frame_id=2}
3 {file_location_id=3 parent_frame_id=3}
4 {file_location_id=1 parent_frame_id=5}

ENTRY %main () -> f32[] {
  ROOT %x = f32[] constant(0), metadata={stack_frame_id=3}
}

"""


def source(metadata):
    return hloscope.loads(TABLES.replace("stack_frame_id=3", metadata)).entry.root.source


def test_the_users_frame_is_picked_from_the_stack():
    found = source("stack_frame_id=3")
    assert (found.file, found.line, found.function) == ("model.py", 20, "forward")
    assert [frame.line for frame in found.stack] == [300, 20, 7]


def test_the_tables_print_back_as_they_came():
    assert hloscope.dumps(hloscope.loads(TABLES)) == TABLES


def test_a_frame_that_is_its_own_parent_ends_the_stack():
    assert len(source("stack_frame_id=4").stack) == 1


@pytest.mark.parametrize("metadata", ["", "stack_frame_id=0", "stack_frame_id=99", 'op_name="f"'])
def test_no_frame_gives_no_source(metadata):
    assert source(metadata) is None


@pytest.mark.parametrize(
    ("written", "file", "function", "is_user"),
    [
        ("forward@head.py", "head.py", "forward", True),
        ("/home/me@lab/jax/train.py", "/home/me@lab/jax/train.py", "", True),
        ("/src/jax/_src/lax/lax.py", "/src/jax/_src/lax/lax.py", "", False),
        ("tensorflow/python/framework/ops.py", "tensorflow/python/framework/ops.py", "", False),
    ],
)
def test_inline_fields(written, file, function, is_user):
    found = source(f'source_file="{written}" source_line=13')
    assert (found.file, found.line, found.function, found.is_user) == (file, 13, function, is_user)


def test_a_clone_keeps_its_line_in_a_module_with_other_frames():
    module, other = hloscope.loads(TABLES), hloscope.loads(TABLES.replace("model.py", "other.py"))
    moved = other.add_computation(module.entry.clone()).root
    copied = module.entry.root.clone(into=other.entry)
    assert moved.source[:2] == copied.source[:2] == ("model.py", 20)


def test_mlirs_name_for_its_input_is_no_source():
    assert source('source_file="-" source_line=18') is None
