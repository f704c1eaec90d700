"""The proximal Newton subproblem under a pooled Hessian, by ADMM.

Coordinate descent is slow on correlated columns, and an active set destroys the Kronecker
structure. ADMM needs only solves with the whole matrix plus a ridge, which keep it.
"""

import numpy as np

from oddsmith.solver.cholesky import MIN_JITTER, TINY, CholeskyFactor, invert_diagonal
from oddsmith.solver.hessian_approximation import PooledHessian
from oddsmith.solver.objective import Objective

_MAX_ITER, _SQUARED_RTOL = 300, 1e-6
_RELAXATION = 1.6
_MIN_EIGENVALUE = 0.01  # Of the correlation matrix.


class ADMMSolver:
    def __init__(self, objective: Objective, hessian: PooledHessian) -> None:
        self.objective, self.hessian = objective, hessian
        # rho is each variance times the geometric mean of the correlation matrix's eigenvalues.
        variances = np.maximum(hessian.covariance.diagonal(), hessian.jitter)
        factor = CholeskyFactor.from_semidefinite(hessian.covariance, _MIN_EIGENVALUE * variances)
        log_determinant = factor.log_determinant - np.log(variances[variances > TINY]).sum()
        rho = np.append(variances * np.exp(log_determinant / len(variances)), 0.0)
        self.rho = np.tile(rho, len(hessian.coef))
        self.solve = hessian.factorize(objective.l2 + self.rho)

    def minimize(
        self,
        coef: np.ndarray,
        gradient: np.ndarray,
        scale: float,
        factors: np.ndarray,
        signs: np.ndarray,
    ) -> np.ndarray:
        """Return the step for the model scale * (hessian + l2) + factors' diag(signs) factors."""
        objective, rho = self.objective, scale * self.rho
        solved = np.reshape([self.solve(row) / scale for row in factors], factors.shape)
        capacitance = np.diag(signs) + solved @ factors.T  # Woodbury's identity
        correction = np.linalg.pinv(capacitance, rtol=MIN_JITTER) @ solved
        upper = objective.l1 * invert_diagonal(rho)
        lower = np.where(objective.nonnegative, -np.inf, -upper)
        step = np.zeros(len(coef))
        dual = np.clip(-gradient * invert_diagonal(rho), lower, upper)
        dual = np.where(coef == 0, dual, upper * np.sign(coef))
        for _ in range(_MAX_ITER):
            vector = rho * (step - dual) - gradient
            smooth_step = self.solve(vector) / scale - (solved @ vector) @ correction
            point = coef + step + _RELAXATION * (smooth_step - step) + dual
            dual = np.clip(point, lower, upper)
            previous, step = step, (point - dual) - coef  # Soft thresholding.
            residual = (smooth_step - step) ** 2 + (step - previous) ** 2
            if rho @ residual <= _SQUARED_RTOL * (rho @ step**2):
                break
        # Keep the smooth step's intercepts, as measured at the column means.
        size = self.hessian.coef.shape[1]
        step[size - 1 :: size] = self.hessian.center_step(smooth_step)[size - 1 :: size]
        return self.hessian.uncenter_step(step)
