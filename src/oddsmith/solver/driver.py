"""The solver's entry points: presolve, warm start, minimize, and map the result back."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from oddsmith.blocks import BlockSource, MemorySource, single_blas_thread
from oddsmith.solver.data_summary import (
    DataSummary,
    draw_subsample,
    find_invalid_column,
    shift_sparse_columns,
)
from oddsmith.solver.hessian_approximation import FullHessian, HessianApproximation
from oddsmith.solver.loss import Loss, LossEvaluation
from oddsmith.solver.objective import ColumnPenalty, Objective
from oddsmith.solver.presolve import SingletonColumnPresolver
from oddsmith.solver.problem import Penalty, SolverOptions, SolverResult, SolverStatus
from oddsmith.solver.quasi_newton import MinimizeResult, minimize_objective
from oddsmith.solver.working_set import WorkingSetSolver

_DEFAULT_OPTIONS = SolverOptions()
_EXACT_FIT_PASS_NS = 300_000  # With cheaper passes, converging to rounding error is nearly free.

# The warm start's subsample. Its size is limited for transfer, and to fit a stream's memory budget.
_MIN_SUBSAMPLED_PASS_NS = 400_000
_MAX_SUBSAMPLE_ENTRIES = 2**23
_MIN_STRIDE, _MEMORY_STRIDE, _STREAM_STRIDE = 8, 16, 40
_MIN_ROWS_PER_COLUMN, _TARGET_ROWS_PER_COLUMN = 10, 30
_SUBSAMPLE_TOL_FACTOR, _SUBSAMPLE_MAX_ITER = 0.3, 20

# Freeing a large array raises glibc's dynamic mmap threshold. Otherwise each pass's vectors are
# unmapped, and their page faults take a third of a wide fit's time.
np.empty(2**24, np.uint8)


def solve(
    source: BlockSource,
    class_count: int,
    penalty: Penalty,
    start: np.ndarray | None = None,
    options: SolverOptions = _DEFAULT_OPTIONS,
) -> SolverResult:
    """Minimize the weighted sum of log losses plus `penalty`."""
    return next(solve_path(source, class_count, [penalty], start, options))


def solve_path(
    source: BlockSource,
    class_count: int,
    penalties: Sequence[Penalty],
    start: np.ndarray | None = None,
    options: SolverOptions = _DEFAULT_OPTIONS,
) -> Iterator[SolverResult]:
    """Solve for each of `penalties`, warm-started from the previous. Put the strongest first."""
    if not (presolver := SingletonColumnPresolver.from_source(source, penalties)):
        return _generate_results(source, class_count, penalties, start, options)
    start = None if start is None else presolver.reduce_coef(start)
    results = _generate_results(presolver.reduced, class_count, penalties, start, options)
    return map(presolver.expand_result, results)


def _generate_results(
    source: BlockSource,
    class_count: int,
    penalties: Sequence[Penalty],
    start: np.ndarray | None,
    options: SolverOptions,
) -> Iterator[SolverResult]:
    with np.errstate(all="ignore"):
        summary = DataSummary.from_source(source, class_count, options.intercept)
    is_smooth = not any(np.any(p.l1) or np.any(p.nonnegative) for p in penalties)
    loss = Loss(shift_sparse_columns(source, summary), summary, is_smooth)
    is_cheap = loss.hessian_type is FullHessian and loss.pass_ns < _EXACT_FIT_PASS_NS
    if is_cheap and options.tol <= _DEFAULT_OPTIONS.tol:
        options = replace(options, tol=0.0)
    solver, evaluation = WorkingSetSolver(loss), None
    for penalty in penalties:
        with single_blas_thread(), np.errstate(all="ignore"):
            loss.pass_count = 0
            objective = Objective(loss, ColumnPenalty.from_penalty(penalty, source.column_count))
            if evaluation is not None and not objective.is_feasible(evaluation.coef):
                start, evaluation = None, None  # This penalty adds a sign constraint.
            if evaluation is None:
                coef = None if start is None else _convert_start(objective, start)
                evaluation = _evaluate_start(objective, coef, not solver.applies_to(objective))
            minimum = solver.minimize(objective, evaluation, options)
            evaluation, result = minimum.evaluation, _build_result(objective, minimum)
        yield result


def _convert_start(objective: Objective, start: np.ndarray) -> np.ndarray:
    """Return `start` transposed, made feasible, and with the intercept of the shifted columns."""
    loss = objective.loss
    if start.shape != loss.shape[::-1]:
        raise ValueError(f"start has shape {start.shape}, expected {loss.shape[::-1]}.")
    coef = np.array(start.T, float, order="C")
    coef[:, -1] = coef[:, -1] + coef @ loss.summary.shift if loss.summary.has_intercept else 0.0
    np.maximum(coef, 0.0, out=coef, where=objective.penalty.nonnegative)
    return objective.center_across_classes(coef)


def _evaluate_start(
    objective: Objective, start: np.ndarray | None, with_hessian: bool = True
) -> LossEvaluation:
    """Make the first pass at `start` or a subsample's optimum, unless the null model is better."""
    loss, hessian = objective.loss, None
    null_coef, null_loss = loss.fit_null_model()
    if with_hessian:
        start, hessian = _warm_start_from_subsample(objective, start)
    if start is None:
        return loss.evaluate(null_coef, hessian, with_hessian)
    evaluation = loss.evaluate(start, hessian, with_hessian)
    value = objective.add_penalty(evaluation).value
    if value <= null_loss:
        return evaluation
    null_evaluation = loss.evaluate(null_coef, hessian, with_hessian)
    return evaluation if value <= null_evaluation.loss else null_evaluation


def _warm_start_from_subsample(
    objective: Objective, start: np.ndarray | None
) -> tuple[np.ndarray | None, HessianApproximation | None]:
    """On tall data, fit a subsample (recursively) for a start and a first Hessian."""
    loss, penalty = objective.loss, objective.penalty
    (output_count, size), summary = loss.shape, loss.summary
    stride = _MEMORY_STRIDE if isinstance(loss.source, MemorySource) else _STREAM_STRIDE
    sample_size = min(
        max(_TARGET_ROWS_PER_COLUMN * size, loss.source.row_count // stride),
        loss.source.row_count // _MIN_STRIDE,
        int(_MAX_SUBSAMPLE_ENTRIES / (summary.entries_per_row + 1)),
    )
    min_sample_size = _MIN_ROWS_PER_COLUMN * size * output_count**0.5
    if sample_size < min_sample_size or loss.pass_ns < _MIN_SUBSAMPLED_PASS_NS:
        return start, None
    sample_loss = Loss(draw_subsample(loss.source, summary, sample_size), summary, loss.is_smooth)
    evaluation = _evaluate_start(Objective(sample_loss, penalty), start)
    assert evaluation.hessian is not None
    if start is not None:
        return start, evaluation.hessian
    # A subsample may be separable where the data are not, so add one row's curvature as a ridge.
    ridge = evaluation.hessian.column_scale**2 * (summary.class_weights.sum() / sample_size / 4)
    ridge[-1] = 0.0
    objective = Objective(sample_loss, penalty._replace(l2=penalty.l2 + ridge))
    tol = _SUBSAMPLE_TOL_FACTOR * size * output_count / sample_size
    options = SolverOptions(tol, _SUBSAMPLE_MAX_ITER)
    minimum = minimize_objective(objective, evaluation, options, approximate=True)
    return minimum.coef, minimum.evaluation.hessian


def _build_result(objective: Objective, minimum: MinimizeResult) -> SolverResult:
    loss, status, column = objective.loss, minimum.status, minimum.column
    if status is SolverStatus.NOT_FINITE:
        status, column = find_invalid_column(loss.source)
    coef = minimum.coef.copy()
    coef[:, -1] -= coef @ loss.summary.shift
    coef = np.ascontiguousarray(objective.center_across_classes(coef).T)
    value = float(minimum.loss + objective.compute_penalty(minimum.coef))
    return SolverResult(
        coef, float(minimum.loss), value, status, minimum.iteration_count, loss.pass_count, column
    )
