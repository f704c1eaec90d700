"""The stopping rule, and the classification of the point at which it stops.

The Newton decrement estimates the suboptimality, whatever the scale of the columns. It is valid
only while the Hessian is, and a row's curvature changes by up to a factor of e for each unit of
its logit (generalized self-concordance). So a final step must change the logits little. That
distinguishes an optimum from a plateau caused by an outlier, and from separation.
"""

import numpy as np

from oddsmith.solver.cholesky import TINY
from oddsmith.solver.hessian_approximation import FullHessian, HessianApproximation
from oddsmith.solver.objective import ROUNDING_RTOL, Iterate, Objective
from oddsmith.solver.problem import SolverStatus

_MIN_TOL = 1e-26
_UNRESOLVABLE_RTOL = 1e-17  # A relative decrease below float64's resolution.
_WIDE_L1_TOL_FACTOR = 0.1  # With more columns than rows, the decrement misses support changes.
_PLATEAU_RTOL = 1e-8  # Logits that still change for a smaller relative decrease are diverging.
_MAX_FINAL_LOGIT_CHANGE = 0.1
_MAX_DECREMENT_ERROR = 1e4  # The factor by which a diagonal Hessian may understate the decrement.
_MIN_RATE, _MAX_RATE = 0.02, 0.95  # Bounds on the estimated rate of linear convergence.
_SLOW_ITERATION_COUNT = 30
_STAGNATION_WINDOW, _DIVERGENCE_WINDOW = 8, 30  # In iterations.

# Total logit changes on a plateau: to distrust a cheap Hessian, to suspect separation, to be sure.
_DISTRUST_DISTANCE, _SEPARATION_DISTANCE, _MAX_DIVERGENCE_DISTANCE = 3, 5, 60
_PLATEAU_EXIT_RTOL = 100 * _PLATEAU_RTOL
_SATURATED_RTOL = 10 * _PLATEAU_RTOL

# Outliers dominate if the columns' curvature comes from at most this fraction and count of rows.
_OUTLIER_FRACTION, _OUTLIER_COUNT = 0.01, 10
_MAX_SPARSE_DENSITY = 0.1


class ConvergenceMonitor:
    """Call `update` once an iteration, then read `should_stop`."""

    def __init__(self, objective: Objective, tol: float, approximate: bool) -> None:
        self.objective, self.loss = objective, objective.loss
        self.tol, self.approximate = tol, approximate
        is_wide = self.loss.source.row_count < self.loss.shape[1]
        if is_wide and not (objective.is_smooth or approximate):
            self.tol *= _WIDE_L1_TOL_FACTOR
        self.history: list[float] = []
        self.decrement = 0.0
        self.should_stop = self.is_plateau = self.is_model_trusted = False
        self.needs_full_hessian = False
        """Set on a sign of outliers or of divergence, which a cheaper approximation can miss."""
        self.is_verified = True
        self.divergence_distance = self.plateau_value = 0.0
        """The total change of the logits on the current plateau, and the objective there."""
        self.diverging_column = 0

    def update(self, current: Iterate, step: np.ndarray, slope: float) -> None:
        """Decide whether `step`, with directional derivative `slope`, is the final step."""
        value, is_full = current.value, isinstance(current.hessian, FullHessian)
        self.history.append(value)
        previous_decrement, self.decrement = self.decrement, abs(slope) / 2
        self.should_stop = False
        if is_full:
            gap = self.decrement
            gap_after_step = gap * self._estimate_contraction(current, step, previous_decrement)
        elif self._is_dominated_by_outliers(current.hessian):
            self.needs_full_hessian, self.is_plateau, self.tol = True, False, 0.0
            return
        else:
            extrapolated = min(self._extrapolate_gap(), _MAX_DECREMENT_ERROR * self.decrement)
            gap = gap_after_step = max(self.decrement, extrapolated)
            if self.needs_full_hessian:
                gap_after_step = max(gap, self._compute_strong_convexity_bound(current))
        self.is_plateau = gap <= _PLATEAU_RTOL * value
        is_within_tol = (
            gap_after_step <= max(self.tol, _MIN_TOL) * value
            or max(gap, gap_after_step) <= _UNRESOLVABLE_RTOL * value
        )
        self.is_verified = is_within_tol or is_full or not self.needs_full_hessian
        if self.approximate or not (is_within_tol or self.is_plateau):
            self.is_model_trusted, self.should_stop = False, is_within_tol
            return
        self._check_quadratic_model(current, step)
        if self.is_model_trusted and not is_full and self._may_hide_collinearity(current.hessian):
            self.needs_full_hessian = True
        elif self.is_model_trusted:
            self.should_stop = is_within_tol or self._is_stagnant(_STAGNATION_WINDOW)
        elif self.divergence_distance > _MAX_DIVERGENCE_DISTANCE:
            self.should_stop = self._is_stagnant(_DIVERGENCE_WINDOW)

    def get_status(self, current: Iterate) -> tuple[SolverStatus, int | None]:
        """Return the status after the final step, and the column that caused it."""
        column, distance = self.diverging_column, self.divergence_distance
        if (underflowed := self._find_underflowed(current)).any():
            return SolverStatus.OUT_OF_RANGE, int(underflowed.argmax()) % self.loss.shape[1]
        is_penalized = self.objective.l2[column] + self.objective.l1[column] > 0
        # The divergence has ended if its rows, though nearly saturated, still dominate the column.
        weight = current.hessian.support_weight[column]
        has_ended = self.is_model_trusted and 0 < weight < _SATURATED_RTOL * current.value
        limit = _MAX_DIVERGENCE_DISTANCE if has_ended else _SEPARATION_DISTANCE
        if distance >= limit and not is_penalized:
            return SolverStatus.SEPARATED, None
        return (
            (SolverStatus.CONVERGED, None) if self.is_verified else (SolverStatus.STALLED, column)
        )

    def _check_quadratic_model(self, current: Iterate, step: np.ndarray) -> None:
        """Set `is_model_trusted`, and add the step's logit change to `divergence_distance`."""
        hessian = current.hessian
        if current.value < self.plateau_value * (1 - _PLATEAU_EXIT_RTOL):
            self.divergence_distance = 0.0  # An outlier caused the plateau, and has saturated.
        logit_change = hessian.get_max_logit_change(step)
        if not isinstance(hessian, FullHessian):
            # A quasi-Newton step can be too short, so check the coordinate-wise Newton steps too.
            diagonal = hessian.second_moments.ravel() + self.objective.l2 + TINY
            coordinate_steps = self.objective.compute_min_norm_subgradient(current) / diagonal
            logit_change = max(logit_change, hessian.get_max_logit_change(coordinate_steps))
        if self.is_plateau and logit_change > _MAX_FINAL_LOGIT_CHANGE:
            self.divergence_distance += min(logit_change, 1.0)
            self.plateau_value = current.value
            self.diverging_column = hessian.get_dominant_column(step)
            if self.divergence_distance > _DISTRUST_DISTANCE:  # A sample can fake or hide it too.
                self.needs_full_hessian, self.loss.backtrack_count = True, np.inf
        is_short = logit_change <= _MAX_FINAL_LOGIT_CHANGE
        self.is_model_trusted = is_short and current.get_hessian_drift(step) <= 1.0
        if self.is_model_trusted and isinstance(hessian, FullHessian):
            self.is_model_trusted = hessian.is_valid_at(current.coef)
            if self.loss.is_sampling and self._find_underflowed(current).any():
                self.is_model_trusted, self.loss.backtrack_count = False, np.inf

    def _estimate_contraction(self, current: Iterate, step: np.ndarray, previous: float) -> float:
        """A Newton step multiplies the gap by the Hessian's squared error, from age or sampling."""
        if previous > 0:
            self.loss.decrement_ratio = self.decrement / previous
        elif self.loss.pass_count or not self.objective.is_smooth:
            return 1.0  # Only along a smooth path has this Hessian been tested already.
        contraction = 2 * max(self.loss.sampling_error, self.loss.decrement_ratio)
        if (
            min(1.0, contraction) * self.decrement
            <= max(self.tol, _UNRESOLVABLE_RTOL) * current.value
        ):
            # Only now can the drift decide the outcome.
            contraction = max(contraction, 2 * min(current.get_hessian_drift(step), 1.0) ** 2)
        return min(1.0, contraction)

    def _extrapolate_gap(self) -> float:
        """Sum the geometric series that the recent decreases start (Aitken's extrapolation)."""
        history, window = self.history, 2 + len(self.history) // 8
        if len(history) <= 2 * window:
            return history[0] - history[-1] if len(history) > 1 else np.inf
        first, middle, last = history[-1 - 2 * window :: window]
        rate = min(max((middle - last) / (first - middle + TINY), _MIN_RATE), _MAX_RATE)
        safety_factor = max(1, len(history) / _SLOW_ITERATION_COUNT) ** 2  # Slow runs are erratic.
        return (middle - last) * rate / (1 - rate) * safety_factor

    def _compute_strong_convexity_bound(self, current: Iterate) -> float:
        """Bound the gap in the L2-penalized coefficients, assuming no curvature in the loss."""
        l2, subgradient = self.objective.l2, self.objective.compute_min_norm_subgradient(current)
        return np.sum(subgradient[l2 > 0] ** 2 / l2[l2 > 0]) / 2

    def _is_dominated_by_outliers(self, hessian: HessianApproximation) -> bool:
        """Return True if a few rows dominate all columns, which only the full Hessian resolves."""
        if self.approximate or FullHessian not in self.loss.hessian_costs:
            return False
        expected = self.loss.summary.entries_per_row * hessian.class_curvature.sum()
        fraction = min(_OUTLIER_FRACTION, _OUTLIER_COUNT / self.loss.source.row_count)
        return hessian.support_weight[:-1].sum() < expected * fraction

    def _may_hide_collinearity(self, hessian: HessianApproximation) -> bool:
        """Return True if the full Hessian should confirm the optimum of unregularized columns."""
        summary, size = self.loss.summary, self.loss.shape[1]
        columns = self.loss.find_unregularized_columns(hessian, self.objective.penalty.l2)
        is_sparse = summary.entries_per_row < _MAX_SPARSE_DENSITY * size
        count = np.count_nonzero(columns < (summary.dense_count if is_sparse else size - 1))
        return int(count) > 1 and FullHessian in self.loss.hessian_costs

    def _find_underflowed(self, current: Iterate) -> np.ndarray:
        """Return a mask of the coefficients that have a nonzero subgradient but no curvature."""
        is_flat = current.hessian.second_moments.ravel() + self.objective.l2 <= TINY
        if not is_flat.any():
            return is_flat
        return is_flat & (self.objective.get_descent_rates(current.gradient) > self.objective.l1)

    def _is_stagnant(self, window: int) -> bool:
        history = self.history
        return len(history) > window and history[-1] >= history[-window] * (1 - ROUNDING_RTOL)
