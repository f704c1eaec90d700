"""Constrained refits, against SciPy's BFGS on an independent implementation of the deviance."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import chi2

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.inference.estimation import (
    compute_likelihood_ratios,
    compute_profile_limits,
    fit_firth,
    fit_maximum_likelihood,
)
from oddsmith.inference.separation import Separation


def compute_deviance(coef, X, y, is_firth):
    logits = X @ coef
    information = X.T * expit(logits) * expit(-logits) @ X
    unpenalized = 2 * np.logaddexp(0, np.where(y, -logits, logits)).sum()
    return unpenalized - is_firth * np.linalg.slogdet(information)[1]


def compute_profile_deviance(X, y, is_firth, index, value):
    def compute_objective(free_coef):
        return compute_deviance(np.insert(free_coef, index, value), X, y, is_firth)

    start = np.zeros(X.shape[1] - 1)
    return minimize(compute_objective, start, method="BFGS", jac="3-point", tol=1e-9).fun


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.booleans())
def test_profile_limits_and_likelihood_ratios_match_scipy(seed, is_firth):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=60), rng.random(60) < 0.2, np.ones(60)])
    y = (X @ [1.5, 3 * is_firth, -0.5] > rng.logistic(size=60)).astype(int)
    source = MemorySource([Block(Matrix(X[:, :-1].copy()), y)])
    fitted = fit_firth(source) if is_firth else fit_maximum_likelihood(source, 2, [[0], [1]])
    assume(not isinstance(fitted, Separation))
    estimate, fit = fitted

    minimum = compute_deviance(estimate.params, X, y, is_firth)
    for index, limits in enumerate(compute_profile_limits(estimate, fit, np.eye(3))):
        assert limits[0] < estimate.params[index] < limits[1]
        deviances = [compute_profile_deviance(X, y, is_firth, index, limit) for limit in limits]
        assert deviances == pytest.approx([minimum + chi2.ppf(0.95, 1)] * 2, abs=1e-6)
    expected = [compute_profile_deviance(X, y, is_firth, index, 0) - minimum for index in (0, 1)]
    assert compute_likelihood_ratios(fit, np.array([[0], [1]])) == pytest.approx(expected, abs=1e-6)
