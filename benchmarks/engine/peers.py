"""The same fit in each library. All return coefficients as (fits, classes, columns + 1)."""

from functools import partial

import glum
import joblib
import numpy as np
import skglm
from sklearn import linear_model
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import oddsmith
from benchmarks.engine.legacy_peers import MAX_ITER

MAX_HESSIAN_SIZE = 5_000  # Solvers that form the full Hessian are skipped above this size.


def _append_intercept(coef, intercept):
    return np.column_stack([np.atleast_2d(coef), np.ravel(intercept)])


def _fit_path(model, problem, get_parameters=lambda C: {"alpha": 1 / C}):
    coefs = []
    for C in problem.Cs:
        model.set_params(**get_parameters(C)).fit(problem.X, problem.y)
        coefs.append(_append_intercept(model.coef_, model.intercept_))
    return coefs


def fit_oddsmith(problem):
    X, y, Cs = problem.X, problem.y, problem.Cs
    if problem.fold_count:
        return oddsmith.LogisticRegressionCV(Cs=Cs, cv=problem.fold_count).fit(X, y).coefs_paths_
    if len(Cs) > 1:
        path = oddsmith.logistic_path(X, y, Cs=Cs, l1_ratio=problem.l1_ratio)
        return np.concatenate([path.coefs, path.intercepts[..., None]], axis=2)
    model = oddsmith.LogisticRegression(C=Cs[0], l1_ratio=problem.l1_ratio).fit(X, y)
    return [_append_intercept(model.coef_, model.intercept_)]


def fit_sklearn(solver, problem, tol, thread_count):
    options = {"solver": solver, "tol": tol, "max_iter": MAX_ITER}
    if solver == "liblinear":  # it penalises the intercept, less so when that is scaled up
        options["intercept_scaling"] = 100
    if not problem.fold_count:
        model = linear_model.LogisticRegression(l1_ratio=problem.l1_ratio, **options)
        return _fit_path(model.set_params(warm_start=True), problem)
    model = linear_model.LogisticRegressionCV(
        alphas=1 / np.array(problem.Cs),
        l1_ratios=(problem.l1_ratio,),
        cv=problem.fold_count,
        scoring="neg_log_loss",
        n_jobs=thread_count,
        **options,
    )
    with joblib.parallel_config("threading"), threadpool_limits(1):
        return model.fit(problem.X, problem.y).coefs_paths_


def fit_glum(problem, tol, thread_count):
    X, y = problem.X, problem.y
    options = {"family": "binomial", "l1_ratio": problem.l1_ratio, "gradient_tol": tol}
    if problem.fold_count:
        alphas = 1 / (np.array(problem.Cs) * len(y) * (1 - 1 / problem.fold_count))
        splits = list(StratifiedKFold(problem.fold_count).split(X, y))
        model = glum.GeneralizedLinearRegressorCV(alphas=alphas, cv=splits, **options).fit(X, y)
        return _append_intercept(model.coef_path_.reshape(-1, X.shape[1]), model.intercept_path_)
    alphas = 1 / (np.array(problem.Cs) * len(y))
    if len(alphas) == 1:
        model = glum.GeneralizedLinearRegressor(alpha=alphas[0], **options).fit(X, y)
        return _append_intercept(model.coef_, model.intercept_)
    model = glum.GeneralizedLinearRegressor(alpha=list(alphas), alpha_search=True, **options)
    model.fit(X, y)
    return _append_intercept(model.coef_path_, model.intercept_path_)


def fit_skglm(problem, tol, thread_count):
    model = skglm.SparseLogisticRegression(
        l1_ratio=problem.l1_ratio, tol=tol, max_iter=1000, warm_start=True
    )
    return _fit_path(model, problem, lambda C: {"alpha": 1 / (C * len(problem.y))})


def get_peers(problem):
    """Return the applicable peers by name. None marks one in `legacy_peers`."""
    output_count = 1 if problem.y.max() == 1 else problem.y.max() + 1
    smooth, binary = problem.l1_ratio == 0, output_count == 1
    narrow = problem.X.shape[1] * output_count <= MAX_HESSIAN_SIZE
    intel = smooth and not problem.fold_count
    entries = [
        ("intelex lbfgs", None, intel),
        ("scikit-learn lbfgs", partial(fit_sklearn, "lbfgs"), smooth),
        ("glum", fit_glum, binary and (narrow or not smooth)),
        ("scikit-learn newton-cg", partial(fit_sklearn, "newton-cg"), smooth),
        (
            "scikit-learn newton-cholesky",
            partial(fit_sklearn, "newton-cholesky"),
            smooth and narrow,
        ),
        ("scikit-learn newton-cd-gram", partial(fit_sklearn, "newton-cd-gram"), narrow),
        ("scikit-learn newton-cd", partial(fit_sklearn, "newton-cd"), True),
        ("intelex newton-cg", None, intel),
        ("adelie", None, binary and not problem.fold_count),
        ("scikit-learn liblinear", partial(fit_sklearn, "liblinear"), binary),
        ("skglm", fit_skglm, binary and not problem.fold_count),
    ]
    return {name: fit for name, fit, is_applicable in entries if is_applicable}
