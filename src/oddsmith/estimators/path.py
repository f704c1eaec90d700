"""The regularisation path: one fit for each C, warm-started from the previous one."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.estimators.convergence import validate_result, warn_if_not_converged
from oddsmith.estimators.input_validation import TrainingData
from oddsmith.estimators.parameters import (
    ArrayInput,
    ClassWeight,
    Grid,
    make_penalty,
    validate_parameters,
    validate_penalty_factor,
)
from oddsmith.solver import SolverOptions, SolverResult, compute_gradient, solve_path

_NULL_MODEL_C = 1e-100
_NULL_MODEL_MARGIN = 1e-6  # keeps the first fit at zero despite rounding


@dataclass(frozen=True)
class LogisticPath:
    """The result of `logistic_path`. Entry i of each array corresponds to `Cs[i]`.

    Attributes
    ----------
    Cs : ndarray of shape (n_cs,)
    classes : ndarray of shape (n_classes,)
    coefs : ndarray of shape (n_cs, 1 or n_classes, n_features)
    intercepts : ndarray of shape (n_cs, 1 or n_classes)
    losses : ndarray of shape (n_cs,)
        The weighted sum of log losses without the penalty, which is half the deviance.
    """

    Cs: np.ndarray
    classes: np.ndarray
    coefs: np.ndarray
    intercepts: np.ndarray
    losses: np.ndarray


def logistic_path(
    X: ArrayInput,
    y: ArrayInput,
    Cs: Grid = 100,
    *,
    l1_ratio: float = 1.0,
    sample_weight: ArrayInput | None = None,
    offset: ArrayInput | None = None,
    class_weight: ClassWeight = None,
    penalty_factor: ArrayLike | None = None,
    fit_intercept: bool = True,
    tol: float = SolverOptions.tol,
    max_iter: int = SolverOptions.max_iter,
) -> LogisticPath:
    """Fit `LogisticRegression` at each of `Cs`, with warm starts.

    Parameters
    ----------
    X, y, sample_weight, offset
        As in `LogisticRegression.fit`.
    Cs : int or sequence of float, default=100
        The values of C in any order, or their count. With `l1_ratio > 0`, a count spans from the
        largest C at which every penalised coefficient is 0 to 10,000 times that (100 times if X
        has more columns than rows). With `l1_ratio=0` it spans 1e-4 to 1e4.
    l1_ratio : float, default=1.0
        0 is ridge, 1 is lasso, and values between are the elastic net.
    class_weight, penalty_factor, fit_intercept, tol, max_iter
        As in `LogisticRegression`.

    Returns
    -------
    LogisticPath
        The coefficients, intercepts and losses, in the order of `Cs`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from oddsmith import logistic_path
    >>> path = logistic_path(*load_iris(return_X_y=True), Cs=20)
    >>> path.coefs.shape, bool(path.coefs[0].any())
    ((20, 3, 4), False)
    """
    validate_parameters(locals())
    data = TrainingData.from_arrays(X, y, sample_weight, offset, class_weight)
    factors = validate_penalty_factor(penalty_factor, data.source.column_count)
    options = SolverOptions(tol, max_iter, fit_intercept)
    if isinstance(Cs, Integral) and l1_ratio:
        Cs = l1_ratio * _make_lasso_grid(data, factors, options, int(Cs))
    Cs = make_grid(Cs)
    results = fit_path(data, Cs, l1_ratio, factors, options)
    warn_if_not_converged(results, options)
    coefs = np.array([result.coef.T for result in results])
    losses = np.array([result.loss for result in results])
    return LogisticPath(Cs, data.classes, coefs[..., :-1], coefs[..., -1], losses)


def make_grid(Cs: Any) -> np.ndarray:
    return np.logspace(-4, 4, int(Cs)) if isinstance(Cs, Integral) else np.array(Cs, float)


def fit_path(
    data: TrainingData,
    Cs: np.ndarray,
    l1_ratio: float,
    factors: float | np.ndarray,
    options: SolverOptions,
) -> list[SolverResult]:
    """Solve from the strongest penalty to the weakest. Return results in the order of `Cs`."""
    order = np.argsort(Cs)
    penalties = [make_penalty(C, l1_ratio, factors) for C in Cs[order]]
    path = solve_path(data.source, len(data.classes), penalties, None, options)
    results = [validate_result(result, data.feature_names) for result in path]
    return [results[rank] for rank in np.argsort(order)]


def _make_lasso_grid(
    data: TrainingData, factors: float | np.ndarray, options: SolverOptions, count: int
) -> np.ndarray:
    source = data.source
    (null_model,) = fit_path(data, np.array([_NULL_MODEL_C]), 1.0, factors, options)
    gradient = np.abs(compute_gradient(source, null_model.coef)[1][:-1]).max(axis=1)
    max_alpha = np.divide(gradient, factors, out=np.zeros_like(gradient), where=factors > 0).max()
    span = 1e4 if source.row_count >= source.column_count else 1e2
    return np.geomspace(1 - _NULL_MODEL_MARGIN, span, count) / (max_alpha or 1.0)
