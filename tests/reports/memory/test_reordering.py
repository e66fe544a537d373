"""The transpose that the advice gives is the one that NumPy finds by moving the elements."""

import ast
import random
import re

import numpy as np
import pytest

import hloscope
from hloscope.buffers.layout_copies import LayoutCopy
from hloscope.reports.memory.reordering import reordering_text

SHAPES = [(2, 3, 4), (6, 4), (4, 6), (2, 12), (24,), (2, 2, 6), (1, 4, 3, 2)]


def text_for(*lines):
    entry = hloscope.loads("ENTRY main {\n" + "\n".join(lines) + "\n}").entry
    ends = hloscope.Position(entry.root), hloscope.Position(entry.parameter(0))
    return reordering_text(LayoutCopy(None, *ends))


def shape_text(sizes, major_to_minor):
    return f"f32[{','.join(map(str, sizes))}]{{{','.join(map(str, major_to_minor[::-1]))}}}"


def random_chain(rng):
    """Return an argument, the lines that rearrange it, and the memory of their result."""

    def shuffled(sizes):
        return rng.sample(range(len(sizes)), len(sizes))

    data = argument = np.arange(24).reshape(rng.choice(SHAPES))
    order = shuffled(data.shape)
    lines = [f"v0 = {shape_text(data.shape, order)} parameter(0)"]
    for n in range(rng.randint(1, 3)):
        opcode = rng.choice(["transpose", "reshape", "bitcast", "copy"])
        sizes = rng.choice(SHAPES) if opcode in ("reshape", "bitcast") else data.shape
        new, axes, tail = shuffled(sizes), shuffled(sizes), ""
        if opcode == "transpose":
            data, tail = data.transpose(axes), f", dimensions={{{','.join(map(str, axes))}}}"
        elif opcode == "bitcast":
            data = data.transpose(order).reshape([sizes[a] for a in new]).transpose(np.argsort(new))
        else:
            data = data.reshape(sizes)
        order = new
        lines.append(f"v{n + 1} = {shape_text(data.shape, order)} {opcode}(v{n}){tail}")
    return argument, lines, data.transpose(order).ravel()


def test_the_transpose_gives_the_memory_of_the_copy():
    rng, given = random.Random(0), 0
    for _ in range(500):
        argument, lines, memory = random_chain(rng)
        tuples = [ast.literal_eval(each) for each in re.findall(r"\(.*?\)", text_for(*lines))]
        if tuples:
            given += 1
            cut = argument.reshape(tuples[1]) if tuples[1:] else argument
            assert (cut.transpose(tuples[0]).ravel() == memory).all(), lines
    assert given > 250


@pytest.mark.parametrize(
    "step", ["f32[16,256]{1,0:T(4,128)} copy(w)", "f32[2,2,8,128]{3,2,0,1:T(8,128)} bitcast(w)"]
)
def test_what_tiles_reorder_is_not_called_a_transpose(step):
    assert "transpose" not in text_for("w = f32[16,256]{1,0:T(8,128)} parameter(0)", f"y = {step}")
