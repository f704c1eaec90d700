"""The representations of the Hessian in the proximal Newton subproblem."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from oddsmith.kernels.cholesky_update import decouple_coordinate
from oddsmith.solver.cholesky import MIN_JITTER, TINY, CholeskyFactor, invert_diagonal

_CURVATURE_MARGIN = 1e-9
_MAX_UPDATE_FRACTION = 0.1  # If more coordinates leave at once, factorizing again is cheaper.


class QuadraticModel(ABC):
    """The Hessian, in the fields that `run_coordinate_descent` takes."""

    matrix: np.ndarray
    factors: np.ndarray
    signs: np.ndarray
    diagonal: np.ndarray

    @abstractmethod
    def __matmul__(self, step: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def solve(self, mask: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """Solve with the principal submatrix at `mask`. The result is zero elsewhere."""

    def bound_curvature(self, step: np.ndarray) -> float:
        """Bound step' H step from above, despite rounding in a long null-space `step`."""
        return step @ (self @ step + _CURVATURE_MARGIN * self.diagonal * step)


class DiagonalModel(QuadraticModel):
    def __init__(self, diagonal: np.ndarray) -> None:
        self.matrix, self.diagonal = np.empty((0, 0)), diagonal

    def __matmul__(self, step: np.ndarray) -> np.ndarray:
        return self.diagonal * step

    def solve(self, mask: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return vector * (invert_diagonal(self.diagonal) * mask)


class BlockDiagonalModel(QuadraticModel):
    def __init__(self, blocks: np.ndarray) -> None:
        self.blocks, self.models = blocks, list(map(DenseModel, blocks))
        self.matrix = blocks.reshape(-1, blocks.shape[1])
        self.diagonal = blocks.diagonal(axis1=1, axis2=2).flatten()

    def __matmul__(self, step: np.ndarray) -> np.ndarray:
        return np.matvec(self.blocks, step.reshape(len(self.blocks), -1)).ravel()

    def solve(self, mask: np.ndarray, vector: np.ndarray) -> np.ndarray:
        size = self.blocks.shape[1]
        spans = (slice(start, start + size) for start in range(0, len(mask), size))
        pairs = zip(self.models, spans, strict=True)
        return np.hstack([model.solve(mask[span], vector[..., span]) for model, span in pairs])


class LowRankModel(QuadraticModel):
    """`base` + factors' diag(signs) factors. `base.solve` must accept a stack of vectors."""

    def __init__(self, base: QuadraticModel, factors: np.ndarray, signs: np.ndarray) -> None:
        self.base, self.matrix, self.diagonal = base, base.matrix, base.diagonal
        self.factors, self.signs = np.ascontiguousarray(factors.T), signs

    def __matmul__(self, step: np.ndarray) -> np.ndarray:
        return self.base @ step + self.factors @ (step @ self.factors * self.signs)

    def solve(self, mask: np.ndarray, vector: np.ndarray) -> np.ndarray:
        solved = self.base.solve(mask, np.vstack([self.factors.T, vector]))
        products = solved @ self.factors
        capacitance = np.diag(self.signs) + products[:-1]  # Woodbury's identity
        correction = np.linalg.lstsq(capacitance, products[-1], rcond=MIN_JITTER)[0]
        return solved[-1] - correction @ solved[:-1]


class DenseModel(QuadraticModel):
    """Keeps its last factorization, and updates it while the mask shrinks."""

    def __init__(self, matrix: np.ndarray, is_well_conditioned: bool = False) -> None:
        self.is_well_conditioned = is_well_conditioned
        self.matrix, self.diagonal = matrix, matrix.diagonal().copy()
        self.factors, self.signs = np.empty((len(matrix), 0)), np.empty(0)
        self._is_factorized = np.zeros(len(matrix), bool)

    def __matmul__(self, step: np.ndarray) -> np.ndarray:
        return self.matrix @ step

    def take(self, indices: np.ndarray) -> Self:
        """Return the principal submatrix at `indices`."""
        matrix = self.matrix.take(indices, axis=0).take(indices, axis=1)
        return type(self)(matrix, self.is_well_conditioned)

    def solve(self, mask: np.ndarray, vector: np.ndarray) -> np.ndarray:
        solution = np.zeros(vector.shape)
        if not mask.any():
            return solution
        is_removed = self._is_factorized & ~mask
        max_removed = max(1, _MAX_UPDATE_FRACTION * np.count_nonzero(mask))
        if (mask > self._is_factorized).any() or np.count_nonzero(is_removed) > max_removed:
            self._indices = np.flatnonzero(mask)
            self._factor = self._factorize(self._indices)
        else:
            for index in np.flatnonzero(is_removed[self._indices]):
                decouple_coordinate(self._factor.lower.T, index)
        self._is_factorized = mask.copy()
        solution[..., self._indices] = self._factor.solve((vector * mask)[..., self._indices])
        return solution

    def _factorize(self, indices: np.ndarray) -> CholeskyFactor:
        return CholeskyFactor.from_semidefinite(self.matrix.take(indices, 0).take(indices, 1))


class SquareRootModel(DenseModel):
    """H = root' root. Working on `root` resolves nearly collinear columns, which H cannot."""

    def __init__(self, root: np.ndarray) -> None:
        super().__init__(root.T @ root)
        self.root = root

    def __matmul__(self, step: np.ndarray) -> np.ndarray:
        return (self.root @ step) @ self.root

    def take(self, indices: np.ndarray) -> Self:
        return type(self)(self.root[:, indices])

    def bound_curvature(self, step: np.ndarray) -> float:
        return np.sum((self.root @ step) ** 2)

    def _factorize(self, indices: np.ndarray) -> CholeskyFactor:
        diagonal = self.diagonal[indices]
        jitter = np.diag(np.where(diagonal > TINY, MIN_JITTER * np.sqrt(diagonal), 1.0))
        upper = np.linalg.qr(np.vstack([self.root[:, indices], jitter]), mode="r")
        return CholeskyFactor(np.asfortranarray(upper.T), diagonal > TINY)
