"""HLO and a running JAX: run a module, search its values, or run a pass inside `jax.jit`.

Importing this imports neither JAX nor NumPy. Each function does so when it is called.
"""

from hloscope.jax.hook import Registration, register
from hloscope.jax.running import run
from hloscope.jax.search.difference import first_difference
from hloscope.jax.search.findings import Caller, Difference, NonFinite, Observation, Operand
from hloscope.jax.search.non_finite import first_non_finite

__all__ = [
    "Caller",
    "Difference",
    "NonFinite",
    "Observation",
    "Operand",
    "Registration",
    "first_difference",
    "first_non_finite",
    "register",
    "run",
]
