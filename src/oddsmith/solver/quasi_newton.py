"""The main loop: compute a direction, test for convergence, and run the line search."""

from itertools import count
from typing import NamedTuple, Self

import numpy as np

from oddsmith.solver.convergence import ConvergenceMonitor
from oddsmith.solver.directions import LBFGSDirection, ProximalNewtonDirection
from oddsmith.solver.hessian_approximation import DiagonalHessian, FullHessian, PooledHessian
from oddsmith.solver.line_search import run_line_search
from oddsmith.solver.loss import Loss, LossEvaluation
from oddsmith.solver.objective import ROUNDING_RTOL, Iterate, Objective
from oddsmith.solver.problem import SolverOptions, SolverStatus

_PERFECT_FIT_LOSS = 1e-10  # Relative to the least row weight.
_BASE_HESSIAN_LIFETIME = 4  # In passes.
_MIN_AGE_PER_COST, _MAX_AGE_PER_COST = 0.25, 2  # A Hessian's age, over the passes that it costs.
_MAX_HESSIAN_DRIFT = 1


class MinimizeResult(NamedTuple):
    evaluation: LossEvaluation
    """The last evaluation, from which another minimization can continue."""
    coef: np.ndarray
    """After convergence, this includes a final step beyond `evaluation`, which needs no pass."""
    loss: float
    status: SolverStatus
    iteration_count: int
    column: int | None = None

    @classmethod
    def from_evaluation(
        cls, last: LossEvaluation, status: SolverStatus, iteration: int, column: int | None = None
    ) -> Self:
        return cls(last, last.coef, last.loss, status, iteration, column)


def minimize_objective(
    objective: Objective, start: LossEvaluation, options: SolverOptions, approximate: bool = False
) -> MinimizeResult:
    """Minimize from `start`, which must have a Hessian. `approximate` skips the safeguards."""
    loss, current = objective.loss, objective.add_penalty(start)
    direction = (LBFGSDirection if objective.is_smooth else ProximalNewtonDirection)(objective)
    monitor = ConvergenceMonitor(objective, options.tol, approximate)
    hessian, hessian_age, cost_so_far = None, 0.0, 0.0  # Age and cost are in passes.

    def stop_with(status: SolverStatus, column: int | None = None) -> MinimizeResult:
        return MinimizeResult.from_evaluation(current.evaluation, status, iteration, column)

    for iteration in count():
        if current.hessian is not hessian:
            hessian, hessian_age = current.hessian, 0
            if not (np.isfinite(current.value + current.gradient.sum()) and hessian.is_finite()):
                return stop_with(SolverStatus.NOT_FINITE)
            if not approximate and loss.resolve_collinearity(hessian, objective.penalty.l2):
                current = objective.evaluate(current.coef, hessian, with_hessian=True)
                hessian = current.hessian
            direction.set_hessian(hessian)
        if current.value <= _PERFECT_FIT_LOSS * loss.summary.min_weight:
            return stop_with(SolverStatus.SEPARATED)
        step = direction.compute_step(current.coef, current.gradient)
        step = objective.recenter_step(current.coef, step)
        slope = objective.predict_linear_change(current, step)
        monitor.update(current, step, slope)
        if loss.is_float32 and not approximate and (monitor.should_stop or monitor.is_plateau):
            # No line search: it would compare values of different precisions.
            loss.is_float32 = False
            current = objective.evaluate(current.coef + step, hessian, with_hessian=False)
            continue
        if monitor.should_stop:
            # Keep a start that meets `tol`: the scale of its saturated rows is unknown.
            keep_start = loss.pass_count and not iteration
            if approximate or not (keep_start or _step_increases_value(objective, current, step)):
                break
            if keep_start or monitor.is_plateau:
                step, slope = 0 * step, 0.0
                break
        if iteration >= options.max_iter:
            return stop_with(SolverStatus.MAX_ITER_REACHED)

        is_fresh = not hessian_age
        iteration_cost = loss.estimate_iteration_cost(int(np.count_nonzero(current.coef)))
        # A newer diagonal saves few iterations, so their subproblems do not count towards its age.
        hessian_age += 1 if loss.hessian_type is DiagonalHessian else iteration_cost
        is_upgraded = loss.upgrade_hessian(np.inf if monitor.needs_full_hessian else cost_so_far)
        cost_so_far += iteration_cost
        with_hessian = is_upgraded or _is_hessian_stale(loss, monitor, current, step, hessian_age)
        if new := run_line_search(objective, current, step, slope, with_hessian):
            direction.add_secant_pair(new.coef - current.coef, new.gradient - current.gradient)
            current = new
        elif loss.is_float32 or not (is_fresh or (monitor.is_plateau and monitor.is_model_trusted)):
            loss.is_float32 = False
            direction.history.clear()
            current = objective.evaluate(current.coef, hessian, with_hessian=True)
        elif monitor.is_plateau:
            step, slope = 0 * step, 0.0
            break
        else:
            return stop_with(SolverStatus.STALLED, current.hessian.get_dominant_column(step))

    status, column = monitor.get_status(current)
    if status is not SolverStatus.CONVERGED:
        return stop_with(status, column)
    # The model's curvature along its own step is -slope, of which the L2 term is not the loss's.
    last = current.evaluation
    loss_change = last.gradient.ravel() @ step - (slope + step @ (objective.l2 * step)) / 2
    coef = (current.coef + step).reshape(loss.shape)
    return MinimizeResult(last, coef, last.loss + loss_change, status, max(iteration, 1))


def _step_increases_value(objective: Objective, current: Iterate, step: np.ndarray) -> bool:
    """Return True if the final `step` increases the objective, as a saturated row can.

    Costs a data pass only if `max(abs(step) * max_column_scale) > 1`, or if `step` is from ADMM,
    which may not have reached the model's minimum.
    """
    is_long = (
        np.abs(step).reshape(objective.loss.shape) * objective.loss.max_column_scale
    ).max() > 1
    is_inexact = isinstance(current.hessian, PooledHessian) and not objective.is_smooth
    if not (is_long or is_inexact):
        return False
    value = objective.evaluate(current.coef + step, current.hessian, with_hessian=False).value
    return not value <= current.value * (1 + ROUNDING_RTOL)


def _is_hessian_stale(
    loss: Loss, monitor: ConvergenceMonitor, current: Iterate, step: np.ndarray, age: float
) -> bool:
    """Return True to recompute the Hessian. The more passes it costs, the longer it is reused."""
    if monitor.is_plateau and not (monitor.is_model_trusted or monitor.approximate):
        return True
    cost = loss.hessian_cost
    if loss.hessian_type is not FullHessian:
        # At the null model all classes have the same column means, which the first step changes.
        is_due = age >= _MAX_AGE_PER_COST * cost or (
            loss.hessian_type is PooledHessian
            and not current.coef.reshape(loss.shape)[:, :-1].any()
        )
        return is_due and current.get_hessian_drift(step) > _MAX_HESSIAN_DRIFT
    if age > _BASE_HESSIAN_LIFETIME + _MAX_AGE_PER_COST * cost:
        return True
    max_drift = min(cost**2 / 2, _MAX_HESSIAN_DRIFT)
    return age >= _MIN_AGE_PER_COST * cost and current.get_hessian_drift(step) > max_drift
