"""XLA's HLO graph analyses in Python.

The public names are those in `__init__.pyi`. Each is loaded when it is first
used, so that a program pays only for what it asks.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("jax")  # `import *` must not hide the real one
