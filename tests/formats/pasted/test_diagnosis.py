import gzip
import pickle
import random

import pytest

from hloscope.errors import ParseError
from hloscope.formats.loading import load


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (gzip.compress(b"", mtime=0), "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "picture"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "picture"),
        (b"%PDF-1.7\n", "PDF"),
        (b"\x7fELF\x02\x01", "machine code"),
        (b"\x28\xb5\x2f\xfd\0", "Zstandard"),
        (pickle.dumps([1], 4), "pickle"),
        (random.Random(0).randbytes(999), "binary data"),
        (bytes(999), "binary data"),
        (b"{ lambda ; a:f32[3]. let b:f32[3] = sin a in (b,) }", "jaxpr"),
        (b"{ \x1b[34;1mlambda \x1b[39;22m; a\x1b[35m:f32[3]\x1b[39m. let\n", "jaxpr"),
        (b"; ModuleID = 'm'\ndefine void @f() {\n  %1 = add i32 1, 2\n}\n", "LLVM IR"),
        (b"define i32 @f(i32 %a) {\n  ret i32 %a\n}\n", "LLVM IR"),
        (b"//\n.version 8.5\n.target sm_90a\n", "PTX"),
        (
            b"allocation 0: size 4, parameter 0:\n from instruction: %a = f32[] parameter(0)\n",
            "buffer assignment",
        ),
        (b"HloLiveRange (max 3):\n  InstructionSequence:\n", "live ranges"),
        (b'name: "m"\ncomputations {\n  name: "e"\n}\n', "proto written as text"),
        (b"digraph G {\n a -> b\n}", "drawing"),
        (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (
            b"IR {\n  %0 = f32[] xla::device_data()\n  %1 = f32[] aten::neg(%0), ROOT=0\n}\n",
            "PyTorch's own IR",
        ),
        (b"import jax\n", "Python source"),
        (b'{"loss": 3}', "JSON"),
        (b"Dear all,\nit is slow.\n", "no HLO"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_line_says_what_it_is(data, kind, strict, tmp_path):
    (tmp_path / "input").write_bytes(data)
    with pytest.raises(ParseError) as caught:
        load(tmp_path / "input", strict=strict)
    assert kind in caught.value.cause
    assert str(caught.value) == f"{tmp_path / 'input'}: {caught.value.cause}"
    assert "; " in caught.value.cause, "it should go on to say what to do"
