"""What the frameworks' names and paths mean."""

import pytest

from hloscope import frameworks
from hloscope.frameworks import Code


@pytest.mark.parametrize(
    ("scope", "is_loop"),
    [
        ("while/body", True),
        ("vmap(while)/body", True),
        ("rnn/while_1", True),
        ("jit(meanwhile)", False),
        ("jit(train_while_tuning)", False),
    ],
)
def test_a_loop_is_a_whole_word_of_an_op_name(scope, is_loop):
    op_name = f"jit(f)/transpose(jvp(g))/{scope}/checkpoint/rematted_computation/tanh"
    assert frameworks.is_in_loop(op_name) == is_loop
    assert frameworks.is_recomputed_per_trip(op_name) == is_loop


def test_a_loop_inside_a_checkpoint_does_not_repeat_it():
    op_name = "jit(f)/transpose(jvp(g))/checkpoint/rematted_computation/while/body/tanh"
    assert not frameworks.is_recomputed_per_trip(op_name)


@pytest.mark.parametrize(
    ("file", "code"),
    [
        (r"C:\Python312\Lib\contextlib.py", Code.FRAMEWORK),
        (r"C:\Python312\Lib\site-packages\einops\einops.py", Code.INSTALLED),
        (r"C:\Users\me\Lib\model.py", Code.OWN),
    ],
)
def test_whose_code_a_path_from_windows_is(file, code):
    assert frameworks.whose_code(file) is code


def test_an_at_sign_in_a_folder_from_windows_names_no_function():
    path = r"C:\Users\me@work\model.py"
    assert frameworks.function_and_file(path) == ("", path)
    assert frameworks.function_and_file(f"forward@{path}") == ("forward", path)
