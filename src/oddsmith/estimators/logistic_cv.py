"""Logistic regression that chooses its penalty by cross-validation."""

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing

from oddsmith.blocks.device import is_device_array, to_host
from oddsmith.errors import InputError, format_list
from oddsmith.estimators.base import LinearClassifier
from oddsmith.estimators.convergence import validate_result, warn_if_not_converged
from oddsmith.estimators.folds import CrossValidationData, ScoredModel, Scoring
from oddsmith.estimators.input_validation import is_dask_collection
from oddsmith.estimators.parameters import (
    DEFAULT_GRID_SIZE,
    UNSET,
    ArrayInput,
    ClassWeight,
    Grid,
    PenaltyName,
    RandomState,
    SolverName,
    invert_strength,
    make_penalty,
    resolve_l1_ratio,
    validate_parameters,
    validate_penalty_factor,
)
from oddsmith.estimators.path import fit_path, make_grid
from oddsmith.solver import SolverOptions, SolverResult, solve


class Splitter(Protocol):
    def split(self, *args: Any, **kwargs: Any) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


class LogisticRegressionCV(LinearClassifier):
    """`LogisticRegression` with `C` and `l1_ratio` chosen by cross-validation.

    Parameters
    ----------
    Cs : int or list of floats, default=10
        The values of C to evaluate, or their count, log-spaced from 1e-4 to 1e4.
    alphas : int or list of floats, default=10
        The same as strengths, `1 / Cs`. Set one or the other.
    l1_ratios : list of floats, default=(0.0,)
    cv : int, splitter or list of (train, test) rows, optional
        Five stratified folds by default, or fewer if no class has five rows.
    scoring : str or callable, default="neg_log_loss"
        Any of scikit-learn's scorers. None is accuracy. `score` uses it too.
        Test rows are weighted by their sample weights, `class_weight` included.
    refit : bool, default=True
        Fit all the rows with the best penalty, or else average each fold's best fit.
    penalty, fit_intercept, tol, max_iter, class_weight, penalty_factor
        As in `LogisticRegression`.
    dual, intercept_scaling, n_jobs, random_state, solver, verbose
        Accepted for compatibility, and ignored.
    use_legacy_attributes : bool, default=False
        True is not supported.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float
    Cs_, alphas_, l1_ratios_ : array
    scores_, n_iter_ : array of shape (n_folds, n_l1_ratios, n_cs)
    coefs_paths_ : array of shape (n_folds, n_l1_ratios, n_cs, 1 or n_classes, n_features + 1)
        The intercept is last, and absent without `fit_intercept`.
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `LogisticRegression`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from oddsmith import LogisticRegressionCV
    >>> model = LogisticRegressionCV(Cs=[0.01, 1, 10]).fit(*load_iris(return_X_y=True))
    >>> model.C_, model.scores_.shape
    (10.0, (5, 1, 3))
    """

    # As in scikit-learn, `score` only routes its weights: it is an error if no scorer takes them.
    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}

    def __init__(
        self,
        *,
        Cs: Grid = DEFAULT_GRID_SIZE,
        alphas: Grid = DEFAULT_GRID_SIZE,
        l1_ratios: Sequence[float] | np.ndarray | None = (0.0,),
        fit_intercept: bool = True,
        cv: int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]] | None = None,
        dual: bool = False,
        penalty: PenaltyName = UNSET,
        scoring: Scoring = "neg_log_loss",
        solver: SolverName = "auto",
        tol: float = SolverOptions.tol,
        max_iter: int = SolverOptions.max_iter,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: RandomState = None,
        use_legacy_attributes: bool = False,
        penalty_factor: ArrayLike | None = None,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.penalty_factor = penalty_factor

    def fit(
        self,
        X: ArrayInput,
        y: ArrayInput,
        sample_weight: ArrayInput | None = None,
        offset: ArrayInput | None = None,
        **params: Any,
    ) -> Self:
        """Cross-validate the penalty, and fit the model.

        Parameters
        ----------
        X, y, sample_weight, offset
            As in `LogisticRegression.fit`, except that X cannot be a Dask collection.
        **params
            Metadata for the splitter and the scorer. Requires scikit-learn's metadata routing.

        Returns
        -------
        self
        """
        validate_parameters(vars(self))
        if is_dask_collection(X):
            raise InputError("X is a Dask collection. Compute it, or use logistic_path.")
        data = CrossValidationData(X, y, sample_weight, offset, self.class_weight)
        splitter_params, scorer_params = self._route_params("fit", data.block.weight, params)
        all_rows = data.all_rows
        splits = data.split_folds(self.cv, splitter_params)
        Cs = self._make_grid()
        requested_ratios = [None] if self.l1_ratios is None else self.l1_ratios
        ratios = np.array([resolve_l1_ratio(self.penalty, ratio) for ratio in requested_ratios])
        factors = validate_penalty_factor(self.penalty_factor, all_rows.source.column_count)
        options = SolverOptions(self.tol, self.max_iter, self.fit_intercept)

        def fit_fold(train: np.ndarray) -> list[SolverResult]:
            fold = data.select_training_rows(train)
            return [fit for ratio in ratios for fit in fit_path(fold, Cs, ratio, factors, options)]

        results, fold_scores = [], []
        fitted_folds = data.run_tasks([partial(fit_fold, train) for train, _ in splits])
        for fits, (_, test) in zip(fitted_folds, splits, strict=True):
            results += fits
            fold_coefs = [fit.coef for fit in fits]
            fold_scores += data.score_coefficients(self.scoring, fold_coefs, test, scorer_params)
        shape = (len(splits), len(ratios), len(Cs))
        scores = np.reshape(fold_scores, shape)
        iterations = np.reshape([result.iteration_count for result in results], shape)
        coefs = np.reshape([result.coef for result in results], shape + results[0].coef.shape)

        ratio_index, C_index = _select_best(scores, self.refit)
        coef = coefs[np.arange(len(splits)), ratio_index, C_index].mean(axis=0)
        # Without a refit, the folds' selections are averaged on the scale of the given grid.
        best = Cs[C_index]
        is_alpha_scale = _is_default_grid(self.Cs) and not self.refit
        C = float(invert_strength(invert_strength(best).mean()) if is_alpha_scale else best.mean())
        ratio = float(ratios[ratio_index].mean())
        if self.refit:
            penalty = make_penalty(C, ratio, factors)
            final = solve(all_rows.source, len(all_rows.classes), penalty, coef, options)
            results += [validate_result(final, all_rows.feature_names)]
            coef = final.coef
        warn_if_not_converged(results, options)

        self._set_fitted_attributes(X, all_rows.classes, coef)
        self.C_, self.l1_ratio_, self.Cs_, self.l1_ratios_ = C, ratio, Cs, ratios
        self.alpha_, self.alphas_ = float(invert_strength(C)), invert_strength(Cs)
        self.scores_, self.n_iter_ = scores, iterations
        self.coefs_paths_ = coefs.swapaxes(-1, -2)[..., : None if self.fit_intercept else -1]
        return self

    def score(
        self, X: ArrayInput, y: ArrayInput, sample_weight: ArrayInput | None = None, **params: Any
    ) -> float:
        """Evaluate the metric named by `scoring`.

        Parameters
        ----------
        X, y, sample_weight, **params
            As in `fit`.

        Returns
        -------
        float
            Higher is better.
        """
        _, scorer_params = self._route_params("score", sample_weight, params)
        model = self
        if is_device_array(X):
            model = ScoredModel.from_coefficients(
                X, self.classes_, self._stack_coefficients(), None
            )
        return get_scorer(self.scoring or "accuracy")(model, X, to_host(y), **scorer_params)

    def get_metadata_routing(self) -> MetadataRouter:
        splitter_mapping = MethodMapping().add(caller="fit", callee="split")
        scorer_mapping = MethodMapping().add(caller="fit", callee="score")
        scorer_mapping.add(caller="score", callee="score")
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=splitter_mapping)
        return router.add(
            scorer=get_scorer(self.scoring or "accuracy"), method_mapping=scorer_mapping
        )

    def _get_fitted_penalty(self) -> tuple[float, float]:
        return self.C_, self.l1_ratio_

    def _make_grid(self) -> np.ndarray:
        """Return the values of C to evaluate."""
        if self.penalty is None:
            return np.array([np.inf])
        if _is_default_grid(self.alphas):
            return make_grid(self.Cs)
        if not _is_default_grid(self.Cs):
            raise InputError("Set either 'alphas' or 'Cs', which are 1 / alphas, but not both.")
        return make_grid(
            self.alphas if isinstance(self.alphas, Integral) else invert_strength(self.alphas)
        )

    def _route_params(
        self, method: str, sample_weight: Any, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the keywords for the splitter and those for the scorer."""
        weight_params = {} if sample_weight is None else {"sample_weight": to_host(sample_weight)}
        params = {name: to_host(value) for name, value in params.items()}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, method, **weight_params, **params)
            return routed.splitter.split if method == "fit" else {}, routed.scorer.score
        if params:
            raise InputError(
                f"Passing {format_list(params)} requires "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        return {}, weight_params


def _is_default_grid(strengths: Any) -> bool:
    return isinstance(strengths, Integral) and strengths == DEFAULT_GRID_SIZE


def _select_best(scores: np.ndarray, pooled: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the best l1_ratio and C, pooled or per fold. The first C wins a tie."""
    # A metric can be undefined on a fold that lacks a class. Such a fold follows the others.
    totals = np.nansum(scores, axis=0, keepdims=True)
    scores = totals if pooled else np.where(np.isnan(scores), totals, scores)
    by_C = scores.swapaxes(1, 2).reshape(len(scores), -1)
    C_index, ratio_index = np.divmod(by_C.argmax(axis=1), scores.shape[1])
    return ratio_index, C_index
