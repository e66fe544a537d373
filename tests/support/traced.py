"""Compiles programs that are given as text, so that a test can edit their lines."""

MODEL = """\
import jax
import jax.numpy as jnp

WIDTH, TYPE = 64, jnp.float32

def layer(x, w):
    h = x @ w
    return jnp.tanh(h)

def step(params, x):
    h = layer(x, params["up"])
    y = h @ params["down"]
    return y * y

def array(*dimensions):
    return jax.ShapeDtypeStruct(dimensions, TYPE)

params = {"up": array(32, WIDTH), "down": array(WIDTH, 32)}
lowered = jax.jit(step).lower(params, array(128, 32))
"""

COMMENTS = ("def layer", "# one\n# two\ndef layer", "    y = h", "    # three\n    y = h")
"""Edits that move line 7 to 9, 8 to 10, and 12 to 15."""


def lowered(*edits, file="/checkout/model.py"):
    """Lower `MODEL` after replacing each first text of a pair by the second."""
    text, names = MODEL, {}
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    exec(compile(text, file, "exec"), names)
    return names["lowered"]


def compiled(*edits, **options):
    return lowered(*edits, **options).compile()


def chain(*lines, header="HloModule m, is_scheduled=true", file="/checkout/f.py"):
    """A text in which each line, given as its number, opcode and size, works on an argument."""
    body = [f"p{n} = f32[{size}] parameter({n})" for n, (_, _, size) in enumerate(lines)]
    body += [
        f"r{n} = f32[{size}] {opcode}(p{n}, p{n}),"
        f' metadata={{source_file="{file}" source_line={number}}}'
        for n, (number, opcode, size) in enumerate(lines)
    ]
    body.append(f"ROOT t = tuple({', '.join(f'r{n}' for n in range(len(lines)))})")
    return "\n".join([header, "ENTRY main {", *body, "}"])
