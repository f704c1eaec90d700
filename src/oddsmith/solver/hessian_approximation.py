"""Approximations of the Hessian, from the most accurate to the cheapest.

They affect only the search direction. The loss and gradient are exact, so the optimum is too.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag, eigh

from oddsmith.blocks.parallel import run_all, split_rows
from oddsmith.kernels.gram import symmetrize_grams
from oddsmith.solver.cholesky import MIN_JITTER, TINY, CholeskyFactor, invert_diagonal
from oddsmith.solver.data_summary import DataSummary
from oddsmith.solver.derivatives import PassResult, assemble_hessian
from oddsmith.solver.quadratic_model import DenseModel, SquareRootModel

type Preconditioner = Callable[[np.ndarray], np.ndarray]
_PROJECTION_COUNT = 3
_MIN_CLASSES_PER_TASK = 64
_MIN_RELATIVE_VARIANCE, _MIN_VARIANCE = 1e-12, 1e-100
_MIN_DIAGONAL_FACTOR = 0.3
_MIN_EIGENVALUE = 0.05  # Above it, coordinate descent alone solves a subproblem quickly.
_POOLED_JITTER = 1e-9
_MAX_INTERCEPT_STEP = 2
_MIN_FLOAT32_PIVOT = 1e-5  # Relative to the diagonal.


class HessianApproximation(ABC):
    """Holds each column's moments, weighted by each class's curvature at `coef`."""

    def __init__(
        self,
        coef: np.ndarray,
        first_moments: np.ndarray,
        second_moments: np.ndarray,
        third_moments: np.ndarray,
        has_intercept: bool,
    ) -> None:
        self.coef, self.has_intercept = coef, has_intercept
        self.first_moments, self.second_moments = first_moments, second_moments
        self.class_curvature = second_moments[:, -1].copy()
        self.column_scale = third_moments / (second_moments.sum(axis=0) + TINY)
        """The magnitude of the values that dominate each column's curvature."""
        self.column_scale[-1] = 1.0

    @abstractmethod
    def factorize(self, l2: np.ndarray) -> Preconditioner:
        """Return a function that solves (this + diag(l2)) x = b, for a flat b."""

    def get_max_logit_change(self, step: np.ndarray) -> float:
        """Return the largest change of a logit that one coefficient of `step` can cause."""
        return float(self._get_logit_changes(step).max())

    def get_dominant_column(self, step: np.ndarray) -> int:
        """Return the index of the column whose part of `step` changes the logits most."""
        changes = self._get_logit_changes(step).max(axis=0)
        changes[-1] = 0.0
        return int(changes.argmax())

    def _get_logit_changes(self, step: np.ndarray) -> np.ndarray:
        changes = np.abs(step).reshape(self.coef.shape)
        changes *= self.column_scale
        return changes

    @cached_property
    def support_weight(self) -> np.ndarray:
        """For each column, the total curvature of the rows that dominate it."""
        return self.second_moments.sum(axis=0) / (self.column_scale**2 + TINY)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.column_scale.sum() + self.second_moments.sum()))

    def draw_projections(self) -> np.ndarray:
        """Return random coefficients whose squared logits sum to an estimate of the leverage."""
        total = self.class_curvature.sum() + TINY
        mean = self.first_moments.sum(axis=0) / total
        square = self.second_moments.sum(axis=0) / total
        std = np.sqrt(np.maximum(square - mean**2, _MIN_RELATIVE_VARIANCE * square) + _MIN_VARIANCE)
        normal = np.random.default_rng(0).standard_normal((_PROJECTION_COUNT, len(mean)))
        projections = normal / (std * np.sqrt(2 * normal.size))
        projections[:, -1] = -projections[:, :-1] @ mean[:-1]
        return projections

    @cached_property
    def column_means(self) -> np.ndarray:
        """The weighted means for each class. Centering by them decouples the intercept."""
        means = self.first_moments * (self.has_intercept / (self.class_curvature[:, None] + TINY))
        means[:, -1] = 0.0
        return means

    def center_gradient(self, gradient: np.ndarray) -> np.ndarray:
        """Convert a flat gradient, or a stack of them, to centered columns, with a class axis."""
        gradient = gradient.reshape(gradient.shape[:-1] + self.coef.shape)
        centered = self.column_means * -gradient[..., -1:]
        centered += gradient
        return centered

    def center_step(self, step: np.ndarray) -> np.ndarray:
        """Convert `step` to centered columns, in place."""
        return self._adjust_intercepts(step, 1.0)

    def uncenter_step(self, step: np.ndarray) -> np.ndarray:
        """Convert `step` from centered columns, in place."""
        return self._adjust_intercepts(step, -1.0)

    def _adjust_intercepts(self, step: np.ndarray, sign: float) -> np.ndarray:
        step = step.reshape(self.coef.shape)
        step[:, -1] += sign * np.vecdot(self.column_means, step)
        return step.ravel()


class FullHessian(HessianApproximation):
    """The dense Hessian, from all rows or from an importance sample."""

    def __init__(self, coef: np.ndarray, sums: PassResult, summary: DataSummary) -> None:
        output_count, size = coef.shape
        self.matrix = assemble_hessian(sums.grams, output_count, summary.dense_count)
        blocks = self.matrix.reshape(output_count, size, output_count, size)
        first = blocks[:, -1].diagonal(axis1=0, axis2=1).T.copy()
        second = self.matrix.diagonal().reshape(coef.shape).copy()
        third = sums.third_moments * min(output_count, 2)  # A pair's Gram matrix serves 2 classes.
        super().__init__(coef, first, second, third, summary.has_intercept)
        self.is_tall = summary.row_count > 2 * size
        if not summary.has_intercept:
            blocks[:, -1] = blocks[..., -1] = 0.0

    @cached_property
    def centered_matrix(self) -> np.ndarray:
        """The Hessian for centered columns. Proximal steps apply BFGS updates to it in place."""
        shape = self.matrix.shape
        matrix = self.center_gradient(self.matrix).reshape(shape)
        matrix = self.center_gradient(matrix.T).reshape(shape)
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal(), MIN_JITTER * self.matrix.diagonal()))
        return np.ascontiguousarray(matrix)

    def is_valid_at(self, coef: np.ndarray) -> bool:
        """Return True if the mean squared change of the logits since `self.coef` is at most 1."""
        return bool(self._compute_curvature(coef - self.coef.ravel()) <= self.class_curvature.sum())

    def _compute_curvature(self, step: np.ndarray) -> float:
        return step @ self.matrix @ step

    def factorize(self, l2: np.ndarray) -> Preconditioner:
        return CholeskyFactor.from_semidefinite(self.matrix, l2).solve

    def build_model(self, l2: np.ndarray) -> DenseModel:
        """Return the Hessian of the smooth part, for centered columns."""
        matrix = self.centered_matrix + np.diag(l2) if l2.any() else self.centered_matrix
        return DenseModel(matrix, self.is_well_conditioned)

    @cached_property
    def is_well_conditioned(self) -> bool:
        """Whether the correlation matrix's eigenvalues all exceed `_MIN_EIGENVALUE`."""
        if len(self.coef) > 1 or not self.is_tall:  # Then they cannot.
            return False
        matrix = self.centered_matrix[:-1, :-1]
        with suppress(np.linalg.LinAlgError):
            CholeskyFactor.from_positive_definite(
                matrix - np.diag(_MIN_EIGENVALUE * matrix.diagonal())
            )
            return True
        return False


class OrthogonalizedHessian(FullHessian):
    """The exact Hessian for the columns of X T, where T is `basis` (see collinearity.py).

    `matrix` and the moments are in that basis. Steps, gradients and `coef` are in the original.
    """

    def __init__(
        self, coef: np.ndarray, sums: PassResult, summary: DataSummary, basis: np.ndarray
    ) -> None:
        super().__init__(coef, sums, replace(summary, dense_count=len(basis) - 1))
        self.basis = block_diag(*[basis] * len(coef))
        self.inverse_basis = block_diag(*[np.linalg.inv(basis)] * len(coef))
        self.column_means = np.zeros(coef.shape)  # The basis centers the columns.

    def _get_logit_changes(self, step: np.ndarray) -> np.ndarray:
        return super()._get_logit_changes(self.inverse_basis @ step)

    def _compute_curvature(self, step: np.ndarray) -> float:
        return super()._compute_curvature(self.inverse_basis @ step)

    def _factorize_in_basis(self, l2: np.ndarray) -> CholeskyFactor:
        return CholeskyFactor.from_semidefinite(self.matrix + self.basis.T * l2 @ self.basis)

    def factorize(self, l2: np.ndarray) -> Preconditioner:
        factor = self._factorize_in_basis(l2)

        def center_classes(vector: np.ndarray) -> np.ndarray:
            # The softmax's null space would amplify the rounding error of the change of basis.
            by_class = vector.reshape(self.coef.shape)
            return (by_class - by_class.mean(axis=0) * (len(by_class) > 1)).ravel()

        return lambda b: self.basis @ center_classes(factor.solve(center_classes(b @ self.basis)))

    def build_model(self, l2: np.ndarray) -> DenseModel:
        factor = self._factorize_in_basis(l2)
        return SquareRootModel(
            (np.tril(factor.lower) * factor.has_curvature).T @ self.inverse_basis
        )


class DiagonalHessian(HessianApproximation):
    """Treats the classes as independent, and the centered columns as uncorrelated."""

    def __init__(self, coef: np.ndarray, sums: PassResult, summary: DataSummary) -> None:
        first, second, third = sums.moments
        super().__init__(coef, first, second, third.sum(axis=0), summary.has_intercept)
        self.diagonal = np.maximum(second - first * self.column_means, MIN_JITTER * second)
        self.diagonal[:, -1] *= summary.has_intercept
        # With fewer rows than columns the Hessian is singular, and its diagonal overstates it.
        self.rank_fraction = min(max(summary.row_count / coef.shape[1], _MIN_DIAGONAL_FACTOR), 1.0)

    def factorize(self, l2: np.ndarray) -> Preconditioner:
        scale = invert_diagonal(self.rank_fraction * self.diagonal + l2.reshape(self.coef.shape))

        def precondition(gradient: np.ndarray) -> np.ndarray:
            step = self.center_gradient(gradient)
            step *= scale
            return self.uncenter_step(step)

        return precondition


class PerClassHessian(DiagonalHessian):
    """Treats the classes as independent, each with its own covariance. For proximal steps only.

    A nearly separable class has its curvature in a few rows, which a pooled covariance misses.
    """

    def __init__(self, coef: np.ndarray, sums: PassResult, summary: DataSummary) -> None:
        super().__init__(coef, sums, summary)
        symmetrize_grams(sums.grams, summary.dense_count)
        self.blocks = sums.grams - self.first_moments[:, :, None] * self.column_means[:, None]
        """The diagonal blocks of the Hessian for centered columns."""
        self.blocks[:, -1] = self.blocks[:, :, -1] = 0.0
        np.einsum("kjj->kj", self.blocks)[:] = self.diagonal


class PooledHessian(DiagonalHessian):
    """Treats the classes as independent, with one covariance about their own column means."""

    def __init__(self, coef: np.ndarray, sums: PassResult, summary: DataSummary) -> None:
        super().__init__(coef, sums, summary)
        pooled = assemble_hessian(sums.grams, 1, summary.dense_count)
        self.covariance = (pooled - self.first_moments.T @ self.column_means)[:-1, :-1] / len(coef)
        self.jitter = _POOLED_JITTER * pooled.diagonal()[:-1] / len(coef)
        # A class whose rows are all misclassified has a gradient but almost no curvature.
        min_curvature = np.abs(sums.gradient[:, -1]) / _MAX_INTERCEPT_STEP
        curvature = np.maximum(self.class_curvature, min_curvature)
        self.class_scale = curvature / (self.class_curvature.mean() + TINY)
        self.diagonal[:, -1] = curvature * summary.has_intercept

    def needs_float64(self, l2: np.ndarray) -> bool:
        """Return True if columns are so collinear that steps would amplify float32 rounding."""
        factor = CholeskyFactor.from_semidefinite(self.covariance, l2[:-1] + self.jitter)
        pivots = factor.lower.diagonal() ** 2
        return bool(np.any(pivots < _MIN_FLOAT32_PIVOT / _POOLED_JITTER * self.jitter))

    def __matmul__(self, step: np.ndarray) -> np.ndarray:
        step = self.center_step(step.copy()).reshape(self.coef.shape)
        step[:, :-1] = step[:, :-1] @ self.covariance * self.class_scale[:, None]
        step[:, -1] *= self.diagonal[:, -1]
        return (step + self.column_means * step[:, -1:]).ravel()

    def factorize(self, l2: np.ndarray) -> Preconditioner:
        # One basis diagonalizes the covariance and the ridge, so every class's matrix.
        root = np.sqrt(invert_diagonal(l2[: len(self.covariance)] + self.jitter))[:, None]
        eigenvalues, basis = eigh(root * self.covariance * root.T, driver="evd", check_finite=False)
        basis *= root
        # Rounding can make an eigenvalue negative.
        scale = 1 / (np.outer(self.class_scale, np.abs(eigenvalues)) + 1)
        intercept_scale = invert_diagonal(self.diagonal[:, -1])

        def precondition(gradient: np.ndarray) -> np.ndarray:
            step = self.center_gradient(gradient)

            def solve_classes(rows: slice) -> None:
                step[rows, :-1] = (step[rows, :-1] @ basis * scale[rows]) @ basis.T

            ranges = split_rows(len(step), len(step) // _MIN_CLASSES_PER_TASK)
            run_all([partial(solve_classes, rows) for rows in ranges])
            step[:, -1] *= intercept_scale
            return self.uncenter_step(step)

        return precondition
