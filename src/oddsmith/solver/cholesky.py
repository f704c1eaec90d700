"""Cholesky factorization, for the solver, the marginal likelihood and inference."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg.blas import dtrsm, dtrsv
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs

from oddsmith.blocks.parallel import run_all, single_blas_thread

TINY = 1e-290
"""A curvature below this counts as zero. Its reciprocal is still far from overflow."""
MIN_JITTER = 1e-14
_JITTERS = (MIN_JITTER, 1e-12, 1e-10, 1e-7, 1e-3)
_MIN_PARALLEL_SIZE, _PANEL_WIDTH = 1024, 128


@dataclass(frozen=True)
class CholeskyFactor:
    """L in A = L L', stored in the lower triangle of `lower`. The upper triangle is undefined."""

    lower: np.ndarray
    has_curvature: np.ndarray | bool = True

    @classmethod
    def from_positive_definite(cls, matrix: np.ndarray) -> Self:
        """Factorize `matrix` exactly. Raise LinAlgError unless it is positive definite."""
        lower, info = dpotrf(matrix, lower=True, clean=False)
        if info or not np.isfinite(lower.diagonal()).all():
            raise np.linalg.LinAlgError("The matrix is not finite and positive definite.")
        return cls(lower)

    @classmethod
    def from_semidefinite(cls, matrix: np.ndarray, ridge: np.ndarray | float = 0.0) -> Self:
        """Factorize `matrix + diag(ridge)`, with the least relative jitter that succeeds.

        A coordinate whose diagonal is zero gets a unit pivot, and `solve` returns zero for it.
        Never raises: NaN in `matrix` gives NaN in the results.
        """
        diagonal = matrix.diagonal() + ridge
        has_curvature = diagonal > TINY
        for jitter in *_JITTERS, len(matrix):  # The last makes the matrix diagonally dominant.
            work = matrix.copy()
            work.ravel()[:: len(work) + 1] = np.where(has_curvature, diagonal * (1 + jitter), 1.0)
            if _factorize_in_place(work.T):
                break
        return cls(work.T, has_curvature)

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())

    def solve(self, vector: np.ndarray) -> np.ndarray:
        """Return x such that A x = `vector`, or the same for each row of a matrix."""
        if vector.ndim == 2:
            return dpotrs(self.lower, (vector * self.has_curvature).T, lower=1, overwrite_b=1)[0].T
        forward = dtrsv(self.lower, vector * self.has_curvature, lower=1)
        return dtrsv(self.lower, forward, lower=1, trans=1)

    def compute_inverse(self) -> np.ndarray:
        """Return the inverse of A, exactly symmetric."""
        triangle = np.tril(dpotri(self.lower, lower=True)[0])
        return triangle + np.tril(triangle, -1).T


def _factorize_in_place(matrix: np.ndarray) -> bool:
    """Overwrite the lower triangle of a column-major `matrix` with L. Return False on failure.

    A large matrix is factorized by panels of columns, left-looking, so that the thread pool can
    share the matrix products. SciPy's LAPACK wrappers hold the GIL.
    """
    size = len(matrix)
    if size < _MIN_PARALLEL_SIZE:
        return not dpotrf(matrix, lower=True, clean=False, overwrite_a=True)[1]

    def update_tile(row: int, column: int) -> None:
        rows, columns = slice(row, row + _PANEL_WIDTH), slice(column, column + _PANEL_WIDTH)
        matrix[rows, columns] -= (matrix[columns, :column] @ matrix[rows, :column].T).T

    with single_blas_thread():
        for start in range(0, size, _PANEL_WIDTH):
            run_all([partial(update_tile, row, start) for row in range(start, size, _PANEL_WIDTH)])
            panel = matrix[start:, start : start + _PANEL_WIDTH]
            top, below = panel[:_PANEL_WIDTH], panel[_PANEL_WIDTH:]
            top[:], info = dpotrf(top, lower=True, clean=False)
            if info:
                return False
            below[:] = dtrsm(1.0, top, below, side=1, lower=True, trans_a=True)
    return True


def invert_diagonal(diagonal: np.ndarray) -> np.ndarray:
    """Return the reciprocals, with zero where `diagonal` is zero (the pseudoinverse)."""
    return (diagonal > TINY) / (diagonal + TINY)
