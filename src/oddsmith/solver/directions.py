"""Quasi-Newton search directions, initialized by a Hessian approximation. Vectors are flat."""

from abc import ABC, abstractmethod
from collections import deque

import numpy as np
from scipy.linalg.blas import daxpy, dgemm

from oddsmith.solver.admm import ADMMSolver
from oddsmith.solver.cholesky import invert_diagonal
from oddsmith.solver.hessian_approximation import (
    DiagonalHessian,
    FullHessian,
    HessianApproximation,
    OrthogonalizedHessian,
    PerClassHessian,
    PooledHessian,
)
from oddsmith.solver.l1_subproblem import InexactL1Subproblem, L1Subproblem
from oddsmith.solver.objective import Objective
from oddsmith.solver.per_class_model import PerClassModel
from oddsmith.solver.quadratic_model import DiagonalModel, LowRankModel

_HISTORY_SIZE = 12
_SHORT_HISTORY_SIZE, _LONG_VECTOR_SIZE = 5, 10_000  # The recursion would cost as much as a pass.
# The null-space term at least triples the cost of a step, so only a slow fit uses it.
_MIN_NULL_SPACE_HISTORY, _MAX_NULL_SPACE_FLOPS = 6, 2**27


class SearchDirection(ABC):
    """Stores the recent secant pairs as (step, gradient change, their dot product)."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        size = _SHORT_HISTORY_SIZE if len(objective.l2) > _LONG_VECTOR_SIZE else _HISTORY_SIZE
        self.history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=size)

    def add_secant_pair(self, step: np.ndarray, gradient_change: np.ndarray) -> None:
        if (curvature := step @ gradient_change) > 0:
            self.history.append((step, gradient_change, curvature))

    def set_hessian(self, hessian: HessianApproximation) -> None:
        self.hessian = hessian
        if isinstance(hessian, FullHessian):
            self.history.clear()

    @abstractmethod
    def compute_step(self, coef: np.ndarray, gradient: np.ndarray) -> np.ndarray: ...


class LBFGSDirection(SearchDirection):
    """The L-BFGS two-loop recursion. With a fresh full Hessian, it gives the Newton step.

    See Nocedal and Wright (2006), Numerical Optimization, 2nd edition, algorithm 7.4.
    """

    def set_hessian(self, hessian: HessianApproximation) -> None:
        super().set_hessian(hessian)
        self.precondition = hessian.factorize(self.objective.l2)

    def compute_step(self, coef: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        residual, alphas = -gradient, []
        for step, change, curvature in reversed(self.history):
            alphas.append(step @ residual / curvature)
            residual = daxpy(change, residual, a=-alphas[-1])
        result = self.precondition(residual)
        if self.history and not isinstance(self.hessian, FullHessian):
            _, change, curvature = self.history[-1]
            result *= curvature / (change @ self.precondition(change))
        for step, change, curvature in self.history:
            result = daxpy(step, result, a=alphas.pop() - change @ result / curvature)
        return result


class ProximalNewtonDirection(SearchDirection):
    """The step that minimizes the BFGS model plus the L1 penalty, under the sign constraints.

    See Lee, Sun and Saunders (2014), Proximal Newton-Type Methods for Minimizing Composite
    Functions.
    """

    blocks: PerClassModel | None = None

    def set_hessian(self, hessian: HessianApproximation) -> None:
        super().set_hessian(hessian)
        if isinstance(hessian, PooledHessian):
            self.admm = ADMMSolver(self.objective, hessian)
            self.precondition = hessian.factorize(self.objective.l2)
        elif isinstance(hessian, PerClassHessian):
            self.blocks = PerClassModel(hessian, self.objective.penalty.l2, self.blocks)
            self.history.clear()

    def add_secant_pair(self, step: np.ndarray, gradient_change: np.ndarray) -> None:
        hessian = self.hessian
        if not isinstance(hessian, FullHessian):
            super().add_secant_pair(step, gradient_change)
            return
        if isinstance(hessian, OrthogonalizedHessian):
            return
        # The L2 term is excluded, so that the update stays valid along a regularization path.
        change = hessian.center_gradient(gradient_change - self.objective.l2 * step).ravel()
        step, matrix = hessian.center_step(step), hessian.centered_matrix
        factors, signs = _compute_bfgs_factors([(step, change, matrix @ step)], len(step))
        dgemm(1.0, factors.T * signs, factors, 1.0, matrix.T, overwrite_c=True)

    def compute_step(self, coef: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        hessian, objective = self.hessian, self.objective
        if isinstance(hessian, PooledHessian):
            step = self._compute_pooled_step(hessian, coef, gradient)
            if gradient @ step + objective.l1 @ (np.abs(coef + step) - np.abs(coef)) < 0:
                return step  # Otherwise ADMM stopped too early, and the diagonal serves.
        gradient = hessian.center_gradient(gradient).ravel()
        constraints = objective.l1, objective.nonnegative
        if isinstance(hessian, FullHessian):
            subproblem = L1Subproblem(hessian.build_model(objective.l2), *constraints)
        elif self.blocks:
            subproblem = InexactL1Subproblem(self._build_block_model(self.blocks), *constraints)
        else:
            assert isinstance(hessian, DiagonalHessian)
            return hessian.uncenter_step(self._compute_low_rank_step(hessian, coef, gradient))
        return hessian.uncenter_step(subproblem.minimize(coef, gradient) - coef)

    def _build_block_model(self, blocks: PerClassModel) -> LowRankModel:
        size, is_stable = len(blocks.diagonal), len(self.history) >= _MIN_NULL_SPACE_HISTORY
        is_affordable = size * self.objective.loss.shape[1] ** 2 <= _MAX_NULL_SPACE_FLOPS
        null = blocks.null_space_factors if is_stable and is_affordable else np.empty((0, size))
        triples = [(s, y, blocks @ s - (null @ s) @ null) for s, y in self._center_history()]
        factors, signs = _compute_bfgs_factors(triples, size)
        signs = np.append(signs, -np.ones(len(null)))
        return LowRankModel(blocks, np.vstack([factors, null]), signs)

    def _center_history(self) -> list[tuple[np.ndarray, np.ndarray]]:
        center_step, center_gradient = self.hessian.center_step, self.hessian.center_gradient
        return [(center_step(s.copy()), center_gradient(y).ravel()) for s, y, _ in self.history]

    def _compute_pooled_step(
        self, hessian: PooledHessian, coef: np.ndarray, gradient: np.ndarray
    ) -> np.ndarray:
        scale = 1.0
        if self.history:
            _, change, curvature = self.history[-1]
            scale = change @ self.precondition(change) / curvature
        l2 = self.objective.l2
        triples = [(s, y, scale * (hessian @ s + l2 * s)) for s, y, _ in self.history]
        return self.admm.minimize(coef, gradient, scale, *_compute_bfgs_factors(triples, len(coef)))

    def _compute_low_rank_step(
        self, hessian: DiagonalHessian, coef: np.ndarray, gradient: np.ndarray
    ) -> np.ndarray:
        objective = self.objective
        # Skip coefficients that were zero throughout the history and meet their KKT condition.
        is_active = (coef != 0) | (objective.get_descent_rates(gradient) >= objective.l1)
        for step, _, _ in self.history:
            is_active |= step != 0
        active = np.flatnonzero(is_active)
        diagonal = hessian.diagonal.ravel()[active] + objective.l2[active]
        pairs = [(s[active], y[active]) for s, y in self._center_history()]
        if pairs:
            step, change = pairs[-1]
            diagonal *= change**2 @ invert_diagonal(diagonal) / (step @ change)
        triples = [(s, y, diagonal * s) for s, y in pairs]
        model = LowRankModel(DiagonalModel(diagonal), *_compute_bfgs_factors(triples, len(active)))
        subproblem = L1Subproblem(model, objective.l1[active], objective.nonnegative[active])
        step = np.zeros(len(coef))
        step[active] = subproblem.minimize(coef[active], gradient[active]) - coef[active]
        return step


def _compute_bfgs_factors(
    triples: list[tuple[np.ndarray, np.ndarray, np.ndarray]], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the BFGS updates of B as factors' diag(signs) factors, from each (s, y, B s)."""
    factors, signs = np.zeros((2 * len(triples), size)), np.tile([1.0, -1.0], len(triples))
    for i, (step, change, predicted) in enumerate(triples):
        earlier = factors[: 2 * i]
        predicted = predicted + (signs[: 2 * i] * (earlier @ step)) @ earlier
        if step @ predicted > 0 and step @ change > 0:
            factors[2 * i] = change / np.sqrt(step @ change)
            factors[2 * i + 1] = predicted / np.sqrt(step @ predicted)
    return factors, signs
