"""A fitted model, and its standard errors, confidence intervals and test statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddsmith.blocks import BlockSource
from oddsmith.inference.constrained_bfgs import run_searches_batched
from oddsmith.inference.likelihood import FirthLikelihood, Likelihood
from oddsmith.inference.maximum_likelihood import refine_mle, solve_unpenalized
from oddsmith.inference.profile_likelihood import (
    LikelihoodFit,
    compute_likelihood_ratio,
    find_profile_limit,
    maximize_likelihood,
)
from oddsmith.inference.separation import Separation, find_separation
from oddsmith.metrics.intervals import NORMAL_CRITICAL_VALUE
from oddsmith.solver import CholeskyFactor

SINGULARITY_RTOL = 1e-13  # on the eigenvalues of a covariance, in units of the model's variances


@dataclass(frozen=True, eq=False)
class Estimate:
    """Parameters with their covariance. It holds no reference to the data."""

    params: np.ndarray
    model_covariance: np.ndarray  # the inverse of the information
    loss: float  # without Firth's penalty
    is_firth: bool = False
    sandwich_covariance: np.ndarray | None = None

    @property
    def covariance(self) -> np.ndarray:
        sandwich = self.sandwich_covariance
        return self.model_covariance if sandwich is None else sandwich

    def apply_sandwich(self, meat: np.ndarray) -> Self:
        bread = self.model_covariance
        return replace(self, sandwich_covariance=bread @ meat @ bread)

    def compute_standard_errors(self, contrasts: np.ndarray) -> np.ndarray:
        """Return the standard error of each element of `contrasts @ params`."""
        errors = _propagate_errors(self.covariance, contrasts)
        if self.is_firth:  # separated rows have almost no residual, which a sandwich understates
            return np.maximum(errors, _propagate_errors(self.model_covariance, contrasts))
        return errors

    def compute_wald_limits(self, contrasts: np.ndarray) -> np.ndarray:
        """Return the lower and the upper 95% limit, in one row per contrast."""
        errors = self.compute_standard_errors(contrasts)
        return (contrasts @ self.params)[:, None] + NORMAL_CRITICAL_VALUE * np.outer(
            errors, [-1, 1]
        )

    def compute_wald_statistic(self, indices: np.ndarray) -> float:
        """Test `params[indices] == 0`. Returns NaN if their covariance is singular."""
        errors = np.sqrt(self.model_covariance.diagonal()[indices])
        scaled = self.covariance[np.ix_(indices, indices)] / errors / errors[:, None]
        eigenvalues, eigenvectors = np.linalg.eigh(scaled)
        if eigenvalues[0] < SINGULARITY_RTOL * max(1.0, eigenvalues[-1]):
            return np.nan
        return float((self.params[indices] / errors @ eigenvectors) ** 2 @ (1 / eigenvalues))

    def compute_design_effect(self, indices: np.ndarray) -> float:
        """Return the Rao-Scott first-order correction for `params[indices]`, at least 1."""
        if self.sandwich_covariance is None:
            return 1.0
        block = np.ix_(indices, indices)
        ratio = np.linalg.solve(self.model_covariance[block], self.sandwich_covariance[block])
        return max(1.0, float(ratio.diagonal().mean()))


def fit_maximum_likelihood(
    source: BlockSource, class_count: int, term_columns: Sequence[Sequence[int]]
) -> tuple[Estimate, LikelihoodFit] | Separation:
    """Return the MLE, or the separation that prevents it. `source` must have full rank."""
    likelihood = Likelihood(source, class_count)
    iterate = solve_unpenalized(likelihood)
    if not iterate.certifies_existence(likelihood.class_weights.sum()) and (
        separation := find_separation(source, class_count, term_columns, iterate.evaluation.params)
    ):
        return separation
    optimum, covariance = refine_mle(likelihood, iterate)
    estimate = Estimate(optimum.params, covariance, optimum.loss)
    return estimate, LikelihoodFit(likelihood, optimum, covariance)


def fit_firth(
    source: BlockSource, start: np.ndarray | None = None
) -> tuple[Estimate, LikelihoodFit]:
    """Return Firth's bias-reduced estimate for two classes, which is finite under separation."""
    likelihood = FirthLikelihood(source)
    start = np.zeros(likelihood.param_count) if start is None else start
    searches = [maximize_likelihood(likelihood, start)]
    (optimum,) = run_searches_batched(likelihood, searches, "Fitting by Firth's method")
    unpenalized, information = likelihood.compute_information(optimum.params)
    covariance = CholeskyFactor.from_positive_definite(information).compute_inverse()
    estimate = Estimate(optimum.params, covariance, unpenalized.loss, is_firth=True)
    return estimate, LikelihoodFit(likelihood, optimum, covariance)


def compute_profile_limits(
    estimate: Estimate, fit: LikelihoodFit, contrasts: np.ndarray
) -> np.ndarray:
    """Return 95% limits, one row per contrast. A sandwich scales the critical value."""
    model_errors = _propagate_errors(fit.covariance, contrasts)
    critical_values = (
        NORMAL_CRITICAL_VALUE * estimate.compute_standard_errors(contrasts) / model_errors
    )
    searches = (
        find_profile_limit(fit, sign * contrast, z)
        for contrast, z in zip(contrasts, critical_values, strict=True)
        for sign in (-1, 1)
    )
    limits = run_searches_batched(fit.likelihood, searches, "Profiling the likelihood")
    return np.reshape(limits, (-1, 2)) * [-1, 1]


def compute_likelihood_ratios(
    fit: LikelihoodFit, hypotheses: Sequence[np.ndarray], rtol: float = 0.0
) -> list[float]:
    """Return the statistic of `params[indices] == 0` for each `indices` in `hypotheses`."""
    searches = (compute_likelihood_ratio(fit, indices, rtol) for indices in hypotheses)
    return run_searches_batched(fit.likelihood, searches, "Testing each term")


def _propagate_errors(covariance: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", contrasts @ covariance, contrasts).clip(min=0))
