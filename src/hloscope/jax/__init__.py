"""HLO and a running JAX: run a module, search its values, or run a pass inside `jax.jit`.

Importing this imports neither JAX nor NumPy. Each function does so when it is called.
"""

from hloscope.jax.hook import Registration, register
from hloscope.jax.running import run

__all__ = ["Registration", "register", "run"]
