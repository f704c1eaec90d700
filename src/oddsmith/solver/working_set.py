"""A working-set method for an L1 penalty on many columns, most of whose coefficients are zero."""

from dataclasses import replace

import numpy as np

from oddsmith.blocks import MemorySource
from oddsmith.solver.hessian_approximation import FullHessian, HessianApproximation
from oddsmith.solver.loss import MAX_FULL_HESSIAN_SIZE, Loss, LossEvaluation
from oddsmith.solver.objective import ColumnPenalty, Objective
from oddsmith.solver.problem import SolverOptions, SolverStatus
from oddsmith.solver.quasi_newton import MinimizeResult, minimize_objective

# The method needs between these many dense columns, depending on the number of rows.
_MIN_COLUMN_COUNT, _AMPLE_COLUMN_COUNT, _MAX_ROWS_PER_COLUMN = 400, 2000, 50
_MAX_FRACTION, _MAX_TALL_FRACTION, _TALL_ROWS_PER_COLUMN = 0.5, 0.25, 10
_MIN_ADDED_COUNT, _MAX_ADDED_COUNT = 30, 300
_APPROXIMATE_TOL, _MAX_APPROXIMATE_ITERATIONS = 1e-3, 200
_FINAL_VIOLATOR_COUNT, _FINAL_VIOLATOR_FRACTION = 10, 0.35
_FATAL_STATUSES = (SolverStatus.MAX_ITER_REACHED, SolverStatus.NOT_FINITE)


class WorkingSetSolver:
    """Solves on a subset of the columns, which it keeps along a regularization path."""

    def __init__(self, loss: Loss) -> None:
        self.loss = self.restricted_loss = loss
        self.is_working = np.zeros(loss.shape[1], bool)
        self.hessian: HessianApproximation | None = None
        # Copying sparse columns costs several passes, and the selected ones hold most entries.
        threshold = min(loss.source.row_count / _MAX_ROWS_PER_COLUMN, _AMPLE_COLUMN_COUNT)
        is_wide = loss.summary.dense_count > max(_MIN_COLUMN_COUNT, threshold)
        self.is_enabled = is_wide and isinstance(loss.source, MemorySource)
        loss.is_float32 &= loss.is_smooth or not self.is_enabled  # The KKT check needs float64.

    def applies_to(self, objective: Objective) -> bool:
        return self.is_enabled and bool(objective.penalty.l1.any())

    def minimize(
        self, objective: Objective, current: LossEvaluation, options: SolverOptions
    ) -> MinimizeResult:
        """Solve on the working set, add the columns that violate the KKT conditions, and repeat."""
        loss, l1 = self.loss, objective.penalty.l1
        iteration, is_final, status, column = 0, False, SolverStatus.CONVERGED, None
        while self.applies_to(objective):
            if not np.isfinite(current.loss + current.gradient.sum()):
                return MinimizeResult.from_evaluation(current, SolverStatus.NOT_FINITE, iteration)
            is_active = current.coef.any(axis=0) | (l1 == 0)
            rates = objective.get_descent_rates(current.gradient.ravel()).reshape(loss.shape)
            priority = np.where(is_active, np.inf, rates.max(axis=0) / l1)
            violator_count = int(np.count_nonzero((priority > 1) & ~self.is_working))
            if (is_final and not violator_count) or status in _FATAL_STATUSES:
                return MinimizeResult.from_evaluation(current, status, iteration, column)
            if is_final:
                priority[self.is_working] = np.inf  # The set only grows, so it cannot cycle.
            max_violators = _FINAL_VIOLATOR_COUNT + _FINAL_VIOLATOR_FRACTION * is_active.sum()
            is_final |= violator_count <= max_violators or iteration > _MAX_APPROXIMATE_ITERATIONS
            if violator_count:
                self._select_columns(priority, violator_count)
            if not self.is_enabled:
                break
            columns = np.flatnonzero(self.is_working)
            tol = options.tol if is_final else _APPROXIMATE_TOL
            inner_options = SolverOptions(tol, options.max_iter - iteration)
            minimum = self._minimize_on(columns, objective, current, inner_options, not is_final)
            iteration, status = iteration + minimum.iteration_count, minimum.status
            column = None if minimum.column is None else int(columns[minimum.column])
            coef = np.zeros(loss.shape)
            coef[:, columns] = minimum.coef
            current = loss.evaluate(coef, None, with_hessian=False)
        if current.hessian is None:
            current = loss.evaluate(current.coef, None, with_hessian=True)
        options = replace(options, max_iter=options.max_iter - iteration)
        minimum = minimize_objective(objective, current, options)
        return minimum._replace(iteration_count=minimum.iteration_count + iteration)

    def _select_columns(self, priority: np.ndarray, violator_count: int) -> None:
        """Select by `priority`, or disable the method if the set would be too large to copy."""
        kept_count = int(np.count_nonzero(priority == np.inf))
        added_count = _MIN_ADDED_COUNT + 2 * violator_count + kept_count // 3
        count = kept_count + min(added_count, max(_MAX_ADDED_COUNT, kept_count))
        is_tall = self.loss.source.row_count > _TALL_ROWS_PER_COLUMN * len(priority)
        max_fraction = _MAX_TALL_FRACTION if is_tall else _MAX_FRACTION
        max_count, output_count = max_fraction * len(priority), self.loss.shape[0]
        if output_count > 1 and FullHessian not in self.loss.hessian_costs:
            # An outlier row couples the classes, which only a full Hessian resolves.
            max_count = max(max_count, MAX_FULL_HESSIAN_SIZE / output_count)
        self.is_enabled = count <= max_count
        self.restricted_loss, self.hessian = self.loss, None
        if self.is_enabled:
            self.is_working[:] = False
            self.is_working[np.argpartition(-priority, count)[:count]] = True
            self.restricted_loss = _restrict_loss(self.loss, np.flatnonzero(self.is_working[:-1]))

    def _minimize_on(
        self,
        columns: np.ndarray,
        objective: Objective,
        current: LossEvaluation,
        options: SolverOptions,
        approximate: bool,
    ) -> MinimizeResult:
        loss = self.restricted_loss
        loss.max_column_scale = self.loss.max_column_scale[columns]
        coef, gradient = current.coef.take(columns, axis=1), current.gradient.take(columns, axis=1)
        if self.hessian is None:
            start = loss.evaluate(coef, None, with_hessian=True)
        else:
            start = LossEvaluation(coef, current.loss, gradient, self.hessian)
        penalty = ColumnPenalty._make(values[columns] for values in objective.penalty)
        minimum = minimize_objective(Objective(loss, penalty), start, options, approximate)
        self.loss.max_column_scale[columns] = loss.max_column_scale
        self.hessian = minimum.evaluation.hessian
        return minimum


def _restrict_loss(loss: Loss, columns: np.ndarray) -> Loss:
    assert isinstance(loss.source, MemorySource)
    source = loss.source.take_columns(columns)
    entry_count = sum(block.matrix.sparse_entry_count for block in source.blocks)
    summary = replace(
        loss.summary,
        shift=np.append(loss.summary.shift[columns], 0.0),
        dense_count=source.blocks[0].matrix.dense_count,
        sparse_entries_per_row=entry_count / loss.source.row_count,
    )
    return Loss(source, summary, is_smooth=False)
