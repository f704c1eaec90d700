"""The proximal Newton subproblem: a quadratic plus an L1 penalty, under sign constraints.

Coordinate descent identifies the signs, and an active-set method refines the values. Both run
on a working set, which grows by the coefficients that most violate their KKT conditions.

See Friedman, Hastie and Tibshirani (2010), Regularization Paths for Generalized Linear Models
via Coordinate Descent.
"""

import numpy as np

from oddsmith.kernels.coordinate_descent import run_coordinate_descent
from oddsmith.solver.quadratic_model import DenseModel, QuadraticModel

_ROUND_TOL = 1e-3
_MIN_ENTERING_COUNT, _ENTERING_FRACTION = 60, 0.5
_SIGN_SWEEP_COUNT, _MAX_SWEEPS, _SWEEP_TOL = 8, 50, 1e-6
_MAX_CHEAP_SOLVE_SIZE = 150
_KKT_RTOL = 1e-9
_INEXACT_SOLVE_COUNT, _SEARCH_LENGTHS = 2, 0.25 ** np.arange(12)


class L1Subproblem:
    """Minimizes the quadratic `model` plus `l1 @ abs(coef)`, with `coef[nonnegative] >= 0`."""

    max_rounds = 40

    def __init__(self, model: QuadraticModel, l1: np.ndarray, nonnegative: np.ndarray) -> None:
        self.model, self.l1, self.nonnegative = model, l1, nonnegative
        self.is_nonsmooth = (l1 > 0) | nonnegative

    def minimize(self, start: np.ndarray, start_gradient: np.ndarray) -> np.ndarray:
        """Return the minimizer, given the quadratic's gradient at the feasible point `start`."""
        coef, gradient = start.copy(), start_gradient.copy()
        total_change = 0.0
        for _ in range(self.max_rounds):
            if not isinstance(self.model, DenseModel):
                self._minimize_working_set(coef, gradient)
            elif self.model.is_well_conditioned and self._run_sweeps(coef, gradient, _MAX_SWEEPS):
                break
            else:
                indices = self._select_working_set(coef, gradient)
                values, model = coef[indices], self.model.take(indices)
                subproblem = L1Subproblem(model, self.l1[indices], self.nonnegative[indices])
                subproblem._minimize_working_set(values, gradient[indices])
                coef[indices] = values
            gradient = start_gradient + self.model @ (coef - start)
            previous_change = total_change
            total_change = (gradient + start_gradient) @ (coef - start) / 2
            total_change += self.l1 @ (np.abs(coef) - np.abs(start))
            if previous_change - total_change <= -_ROUND_TOL * total_change:
                break
            if not self._compute_kkt_violations(coef, gradient).any():
                break
        return coef

    def _select_working_set(self, coef: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Admit few violators at once: each beyond the Hessian's rank costs a pivot to remove."""
        is_selected = (coef != 0) | ~self.is_nonsmooth
        violations = self._compute_kkt_violations(coef, gradient)
        max_count = max(_MIN_ENTERING_COUNT, int(_ENTERING_FRACTION * is_selected.sum()))
        entering = np.argsort(-violations)[:max_count]
        is_selected[entering] |= violations[entering] > 0
        return np.flatnonzero(is_selected)

    def _compute_kkt_violations(self, coef: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Return each zero coefficient's KKT violation, over the root of its curvature."""
        rates = np.where(self.nonnegative, -gradient, np.abs(gradient))
        excess = np.maximum(rates - self.l1 * (1 + _KKT_RTOL), 0.0)
        is_candidate = (coef == 0) & self.is_nonsmooth & (self.model.diagonal > 0)
        return np.where(is_candidate, excess / np.sqrt(self.model.diagonal), 0.0)

    def _run_sweeps(self, coef: np.ndarray, gradient: np.ndarray, max_sweeps: int) -> bool:
        """Update `coef` and `gradient` by coordinate descent. Return True if it converged."""
        model, projection = self.model, np.zeros(len(self.model.signs))
        hessian = model.matrix, model.factors, model.signs, model.diagonal
        has_converged = run_coordinate_descent(
            *hessian, self.l1, self.nonnegative, gradient, coef, projection, max_sweeps, _SWEEP_TOL
        )
        gradient += model.factors @ projection
        return has_converged

    def _minimize_working_set(self, coef: np.ndarray, gradient: np.ndarray) -> None:
        """Update `coef` in place, and overwrite `gradient`."""
        is_diagonal = not len(self.model.matrix)
        max_sweeps = _MAX_SWEEPS if is_diagonal else _SIGN_SWEEP_COUNT
        has_converged = self._run_sweeps(coef, gradient, max_sweeps)
        # Coordinate descent also passes its test when collinearity has stalled it.
        if not (is_diagonal and has_converged) or np.count_nonzero(coef) <= _MAX_CHEAP_SOLVE_SIZE:
            self._minimize_in_orthant(coef, gradient + self.l1 * np.sign(coef))

    def _minimize_in_orthant(self, coef: np.ndarray, gradient: np.ndarray) -> None:
        """Take Newton steps in place, each up to the first coefficient that reaches zero."""
        may_project = True
        while True:
            is_free = (coef != 0) | ~self.is_nonsmooth
            step = -self.model.solve(is_free, gradient)
            is_crossing = self._find_crossing(coef, step)
            if not is_crossing.any():
                coef += step
                return
            ratios = np.where(is_crossing, -coef / step, np.inf)
            length = ratios.min()
            if may_project and np.count_nonzero(is_crossing) > 1:
                may_project = False
                projected = self._compute_projected_step(coef, gradient, is_crossing)
                change = gradient @ projected + self.model.bound_curvature(projected) / 2
                if change < gradient @ step * length * (1 - length / 2):
                    coef += projected
                    return
            coef[:] = np.where(ratios <= length * (1 + _KKT_RTOL), 0.0, coef + length * step)
            gradient *= 1 - length  # Exact for the free coefficients.

    def _compute_projected_step(
        self, coef: np.ndarray, gradient: np.ndarray, is_crossing: np.ndarray
    ) -> np.ndarray:
        """Zero all crossing coefficients at once and solve for the others, until none crosses."""
        is_free = (coef != 0) | ~self.is_nonsmooth
        while is_crossing.any():
            is_free &= ~is_crossing
            step = np.where(is_free, 0.0, -coef)
            step -= self.model.solve(is_free, gradient + self.model @ step)
            is_crossing = self._find_crossing(coef, step)
        return step

    def _find_crossing(self, coef: np.ndarray, step: np.ndarray) -> np.ndarray:
        return (coef * (coef + step) < 0) & self.is_nonsmooth


class InexactL1Subproblem(L1Subproblem):
    """Decreases the model in a bounded number of solves, for when one a pivot is too slow."""

    max_rounds = 2

    def _minimize_in_orthant(self, coef: np.ndarray, gradient: np.ndarray) -> None:
        """Search along Newton steps projected onto the orthant. Each can zero many coefficients."""
        for _ in range(_INEXACT_SOLVE_COUNT):
            step = -self.model.solve((coef != 0) | ~self.is_nonsmooth, gradient)
            if not self._find_crossing(coef, step).any():
                coef += step
                return
            best_change, best_step, best_product = 0.0, 0 * step, 0 * step
            for length in _SEARCH_LENGTHS:
                trial = np.where(self._find_crossing(coef, length * step), -coef, length * step)
                product = self.model @ trial
                if (change := trial @ (gradient + product / 2)) < best_change:
                    best_change, best_step, best_product = change, trial, product
                elif best_change < 0:
                    break
            coef += best_step
            gradient += best_product
