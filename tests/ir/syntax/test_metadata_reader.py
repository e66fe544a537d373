import pytest

import hloscope
from hloscope.ir.syntax.metadata_reader import frame_id_in, op_name_in, parse_metadata


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        '{op_name="f/add" stack_frame_id=12}',
        "{op_name=\"params[\\'w\\']\"}",
        '{op_name="a \\"b\\"" stack_frame_id=3 }',
        '{op_name="x stack_frame_id=7"}',
        '{op_name="x stack_frame_id=7}" stack_frame_id=8}',
        "{stack_frame_id=4}",
        '{op_name="first" op_name="last"}',
        '{stack_frame_id=4 op_name="late"}',
        '{op_type="op_name" stack_frame_id=-1}',
        "{op_name='single',stack_frame_id = 5}",
        '{op_name="" newer={op_name="inner" stack_frame_id=9}}',
    ],
)
def test_one_field_is_read_as_all_of_them_are(text):
    whole = parse_metadata(text)
    assert (op_name_in(text), frame_id_in(text)) == (whole.op_name, whole.stack_frame_id)


def test_metadata_is_still_checked_once_it_has_stopped_repeating():
    text = """ENTRY main {
      a = f32[] parameter(0), metadata={scheduling_name="a"}
      b = f32[] negate(a), metadata={scheduling_name="b" sorce_line=3}
    }"""
    with pytest.raises(hloscope.ParseError, match="no field 'sorce_line'"):
        hloscope.loads(text, strict=True)
