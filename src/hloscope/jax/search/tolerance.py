"""`Tolerance`: when two numbers count as different."""

from __future__ import annotations

import math
from importlib import import_module
from numbers import Real
from typing import Any

from hloscope.errors import HloError
from hloscope.jax.arrays import widened

_BY_WIDTH = {32: 1e-5, 64: 1e-12}


class Tolerance:
    """With neither `rtol` nor `atol`, each type has its own. With one, the other is 0."""

    def __init__(self, rtol: float | None, atol: float | None) -> None:
        for name, given in (("rtol", rtol), ("atol", atol)):
            if given is not None and not (isinstance(given, Real) and 0 <= float(given) < math.inf):
                raise HloError(f"{name} must be a number that is 0 or more, not {given!r}")
        self._is_default = rtol is None and atol is None
        self._rtol, self._atol = float(rtol or 0), float(atol or 0)

    def differing(self, first: Any, second: Any) -> Any:
        """Return which elements of two matrices differ. Each row holds one array."""
        numpy, mine, theirs = import_module("numpy"), widened(first), widened(second)
        unequal = mine != theirs
        if mine.dtype.kind not in "fc" or not unequal.any():
            return unequal
        rtol, atol = self._rtol, self._atol
        if self._is_default:
            limits = import_module("ml_dtypes").finfo(first.dtype)
            rtol = _BY_WIDTH.get(limits.bits, 2 * float(limits.eps))
            # A fixed `atol` would hide every difference between small numbers, such as gradients.
            largest = abs(mine).max(axis=1, keepdims=True, where=numpy.isfinite(mine), initial=0)
            atol = rtol * numpy.broadcast_to(largest.clip(max=1), mine.shape)[unequal]
        wide = numpy.promote_types(mine.dtype, "float64")
        mine, theirs = mine[unequal].astype(wide), theirs[unequal].astype(wide)
        with numpy.errstate(all="ignore"):
            is_close = numpy.isfinite(mine) & (abs(theirs - mine) <= atol + rtol * abs(mine))
        unequal[unequal] = ~(is_close | (numpy.isnan(mine) & numpy.isnan(theirs)))
        return unequal
