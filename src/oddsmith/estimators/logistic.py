"""Logistic regression with scikit-learn's interface."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.estimators.base import LinearClassifier
from oddsmith.estimators.convergence import validate_result, warn_if_not_converged
from oddsmith.estimators.input_validation import TrainingData
from oddsmith.estimators.parameters import (
    UNSET,
    ArrayInput,
    ClassWeight,
    PenaltyName,
    RandomState,
    SolverName,
    make_penalty,
    resolve_C,
    resolve_l1_ratio,
    validate_parameters,
    validate_penalty_factor,
)
from oddsmith.solver import SolverOptions, solve


class LogisticRegression(LinearClassifier):
    """Exact logistic regression, as a drop-in replacement for scikit-learn's.

    Minimises `sum(weight * log loss) + (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2) / C`, with
    softmax for three classes or more. The intercept is never penalised, and columns need no
    scaling for the fit to converge.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        Overrides `l1_ratio`; None overrides `C` and `alpha`.
    C : float, default=1.0
        The inverse of the penalty's strength. `numpy.inf` is no penalty.
    alpha : float, default=1.0
        The strength itself, `1 / C`. Set one or the other.
    l1_ratio : float, default=0.0
        0 is ridge, 1 is lasso, and values between are the elastic net.
    tol : float, default=1e-8
        Stop when the objective is expected to decrease by less than this fraction of itself.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
        Multiplies each row's weight, by its label.
    max_iter : int, default=1000
    warm_start : bool, default=False
        Start from the previous coefficients, if the classes and the feature count are the same.
    penalty_factor : array of shape (n_features,), optional
        Multiplies each feature's penalty. 0 leaves a feature unpenalised.
    dual, intercept_scaling, n_jobs, random_state, solver, verbose
        Accepted for compatibility, and ignored.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (1, n_features) or (n_classes, n_features)
    intercept_ : array of shape (1,) or (n_classes,)
    n_iter_ : array of shape (1,)
    n_features_in_ : int
    feature_names_in_ : array of shape (n_features,), if X had names

    Examples
    --------
    >>> from oddsmith import LogisticRegression
    >>> model = LogisticRegression(C=1.0).fit([[0], [1], [2], [3], [4], [5]], [0, 0, 0, 1, 1, 1])
    >>> model.predict_proba([[3]]).round(3)
    array([[0.363, 0.637]])
    """

    def __init__(
        self,
        penalty: PenaltyName = UNSET,
        *,
        C: float = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = SolverOptions.tol,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        random_state: RandomState = None,
        solver: SolverName = "auto",
        max_iter: int = SolverOptions.max_iter,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.penalty_factor = penalty_factor

    def fit(
        self,
        X: ArrayInput,
        y: ArrayInput,
        sample_weight: ArrayInput | None = None,
        offset: ArrayInput | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
            A NumPy array, a SciPy sparse matrix, a numeric data frame, a Dask collection, or an
            array API array such as PyTorch's or CuPy's, which stays on its device.
        y : array of shape (n_samples,)
            The labels.
        sample_weight : array of shape (n_samples,), optional
            Non-negative weights. A row of weight 0 is equivalent to an absent row.
        offset : array of shape (n_samples,) or (n_samples, n_classes), optional
            Added to the logits: one value per row for two classes, otherwise one per class.

        Returns
        -------
        self
        """
        validate_parameters(vars(self))
        data = TrainingData.from_arrays(X, y, sample_weight, offset, self.class_weight)
        penalty = make_penalty(
            *self._get_fitted_penalty(),
            validate_penalty_factor(self.penalty_factor, data.source.column_count),
        )
        options = SolverOptions(self.tol, self.max_iter, self.fit_intercept)
        start = self._get_warm_start(data)
        result = solve(data.source, len(data.classes), penalty, start, options)
        warn_if_not_converged([validate_result(result, data.feature_names)], options)
        self._set_fitted_attributes(X, data.classes, result.coef)
        self.n_iter_ = np.array([result.iteration_count], np.int32)
        return self

    def _get_fitted_penalty(self) -> tuple[float, float]:
        C = np.inf if self.penalty is None else resolve_C(self.C, self.alpha)
        return C, resolve_l1_ratio(self.penalty, self.l1_ratio)

    def _get_warm_start(self, data: TrainingData) -> np.ndarray | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        start = self._stack_coefficients()
        start[-1] *= self.fit_intercept
        has_same_classes = np.array_equal(getattr(self, "classes_", data.classes), data.classes)
        return start if has_same_classes and len(start) == data.source.column_count + 1 else None
