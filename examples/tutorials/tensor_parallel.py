"""Feed-forward layers split over eight devices. They send far more than they need to."""

import jax
import jax.numpy as jnp
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

TOKENS, WIDTH, HIDDEN, LAYERS = 4096, 1024, 8192, 12
BY_COLUMNS = P(None, None, "model")


def block(x, layer):
    hidden = jax.nn.gelu(x @ layer["up"])
    return x + hidden @ layer["down"], None


def forward(layers, x):
    return jax.lax.scan(block, x, layers)[0]


def compile_forward(up, down):
    mesh = jax.make_mesh((8,), ("model",), (AxisType.Auto,))

    def floats(shape, spec):
        return jax.ShapeDtypeStruct(shape, jnp.float32, sharding=NamedSharding(mesh, spec))

    layers = {
        "up": floats((LAYERS, WIDTH, HIDDEN), up),
        "down": floats((LAYERS, HIDDEN, WIDTH), down),
    }
    x = floats((TOKENS, WIDTH), P())
    return jax.jit(forward, out_shardings=x.sharding).lower(layers, x).compile()


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 8)
    compile_forward(up=BY_COLUMNS, down=BY_COLUMNS)
