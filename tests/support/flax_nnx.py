"""Flax NNX uses private names of JAX, so a new JAX may break it. Only its own tests then skip."""

import pytest

from benchmarks.predictions.outcome import cases


def import_nnx():
    return pytest.importorskip("flax.nnx", exc_type=ImportError)


def case_named(name):
    """Return a case of the predictions benchmark. Those that need NNX say so in their names."""
    needs_nnx = "nnx" in name
    if needs_nnx:
        import_nnx()
    return cases(with_nnx=needs_nnx)[name]
