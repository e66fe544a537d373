"""The factorizations of LAPACK, and of cuSOLVER and hipSOLVER, which use the same names.

The counts are the leading terms in LAPACK Working Note 41. Those of the iterative methods
are from Golub and Van Loan's "Matrix Computations", and are only estimates.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from hloscope.analysis.cost.arithmetic import triangular_solve_flops
from hloscope.analysis.cost.figures import Arithmetic, UncountableError
from hloscope.analysis.cost.libraries.config import Config
from hloscope.analysis.cost.products import real_operations
from hloscope.ir.instruction import Instruction
from hloscope.ir.shape import Shape

TARGETS = r"(?:lapack_[sdcz]|blas_[sdcz]|(?:cu|hip)(?:solver|blas|hybrid|sparse)_)([a-z0-9]+).*"
"""The targets of such calls. The group is the routine."""

_ITERATIVE = "an iterative method, by its textbook count"
_NO = str(ord("N"))  # JAX passes LAPACK's letters as numbers


class _Problem:
    """One call on `batch` matrices of `rows` by `columns`."""

    def __init__(self, call: Instruction) -> None:
        self.config = Config.of(call)
        # Before JAX 0.5, the sizes come first, as scalar operands.
        self.arrays = [each.shape for each in call.operands if each.shape.rank]
        self.rows, self.columns = self.arrays[0].dimensions[-2:]
        self.batch = math.prod(self.arrays[0].dimensions[:-2])
        self.small, self.large = sorted((self.rows, self.columns))

    def each(self, array: Shape) -> int:
        """Return the elements that one member of the batch has of an array."""
        return array.element_count // max(self.batch, 1)

    def finds_vectors(self, *switches: str) -> bool:
        """Return whether vectors are wanted too. They are unless the config says otherwise."""
        words = [word for word in map(self.config.word, switches) if word]
        return not words or any(word not in (_NO, "false") for word in words)


def _form_q(problem: _Problem) -> int:
    m, n, k = problem.rows, problem.columns, problem.arrays[1].dimensions[-1]
    return 4 * m * n * k - 2 * (m + n) * k**2 + 4 * k**3 // 3


def _apply_q(problem: _Problem) -> int:
    k, other = problem.arrays[1].dimensions[-1], problem.each(problem.arrays[2])
    return 4 * other * k - 2 * other * k**2 // max(problem.rows, 1)


def _qr(problem: _Problem) -> int:
    return 2 * problem.large * problem.small**2 - 2 * problem.small**3 // 3


def _symmetric_eigenvalues(problem: _Problem) -> int:
    return 9 * problem.rows**3 if problem.finds_vectors("mode") else 4 * problem.rows**3 // 3


def _eigenvalues(problem: _Problem) -> int:
    switches = ("mode", "compute_left", "compute_right", "left", "right")
    return (25 if problem.finds_vectors(*switches) else 10) * problem.rows**3


def _singular_values(problem: _Problem) -> int:
    m, n, config = problem.large, problem.small, problem.config
    if not problem.finds_vectors("mode", "compute_uv"):
        return min(4 * m * n**2 - 4 * n**3 // 3, 2 * m * n**2 + 2 * n**3)
    if config.word("mode") == str(ord("A")) or config.word("full_matrices") == "true":
        return 4 * m**2 * n + min(8 * m * n**2 + 9 * n**3, 22 * n**3)
    return min(14 * m * n**2 + 8 * n**3, 6 * m * n**2 + 20 * n**3)


def _by_routine(rows: dict[str, Callable[[_Problem], int]]) -> dict[str, Callable[[_Problem], int]]:
    return {name: count for names, count in rows.items() for name in names.split()}


_DIRECT = _by_routine(
    {
        "potrf": lambda p: p.rows**3 // 3,
        "getrf": lambda p: p.large * p.small**2 - p.small**3 // 3,
        "geqrf geqp3": _qr,
        "orgqr ungqr": _form_q,
        "ormqr unmqr": _apply_q,
        "trsm": lambda p: p.rows * p.each(p.arrays[1]),
        "sytrd hetrd": lambda p: 4 * p.rows**3 // 3,
        "gehrd": lambda p: 10 * p.rows**3 // 3,
    }
)
_ESTIMATED = _by_routine(
    {
        "syevd heevd syevj": _symmetric_eigenvalues,
        "geev gees eig": _eigenvalues,
        "gesdd gesvd gesvdj gesvdp": _singular_values,
    }
)


def factorization(call: Instruction) -> Arithmetic:
    """Count a call whose target is one of `TARGETS`."""
    routine = re.sub(TARGETS, r"\1", call.custom_call_target or "")
    if routine.startswith("gtsv"):  # three diagonals, and then the right-hand sides
        sides = call.operand(3).shape
        return Arithmetic(8 * sides.element_count * real_operations(sides))
    count = _DIRECT.get(routine) or _ESTIMATED.get(routine)
    if count is None:
        raise UncountableError(f"the unknown routine {call.custom_call_target}")
    problem = _Problem(call)
    flops = problem.batch * count(problem) * real_operations(problem.arrays[0])
    return Arithmetic(flops, guess=_ITERATIVE if routine in _ESTIMATED else "")


def cublas_triangular_solve(call: Instruction) -> Arithmetic:
    """Count what the GPU compiler makes of a `triangular-solve`."""
    return Arithmetic(triangular_solve_flops(call, sound=True))
