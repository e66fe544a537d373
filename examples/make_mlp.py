"""Writes examples/mlp: XLA's dump of one training step of a small scanned MLP, on the CPU.

Run it from examples/ with JAX installed: python make_mlp.py
"""

import re
import shutil
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp


def layer(activations, weights):
    return jnp.tanh(activations @ weights), None


def loss(weights, inputs, targets):
    outputs, _ = jax.lax.scan(layer, inputs, weights)
    return jnp.mean((outputs - targets) ** 2)


def train_step(weights, inputs, targets):
    gradients = jax.grad(loss)(weights, inputs, targets)
    return weights - 0.01 * gradients


def main():
    here = Path(__file__).resolve().parent
    jax.config.update("jax_hlo_source_file_canonicalization_regex", re.escape(f"{here}/"))
    weights = jax.ShapeDtypeStruct((8, 512, 512), jnp.float32)
    batch = jax.ShapeDtypeStruct((4096, 512), jnp.float32)
    with tempfile.TemporaryDirectory() as dump:
        options = {"xla_dump_to": dump, "xla_dump_hlo_as_text": True, "xla_dump_hlo_as_proto": True}
        jax.jit(train_step).lower(weights, batch, batch).compile(options)
        shutil.rmtree(here / "mlp", ignore_errors=True)
        (here / "mlp").mkdir()
        for file in Path(dump).iterdir():
            if re.search(r"optimizations(\.txt|\.hlo\.pb|-buffer-assignment\.txt)$", file.name):
                shutil.copy(file, here / "mlp")


if __name__ == "__main__":
    main()
