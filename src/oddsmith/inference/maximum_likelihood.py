"""The maximum-likelihood estimate (MLE), and a certificate that it exists.

The MLE exists if and only if some positive row weights make the signed rows sum to zero. A Newton
step that changes every row's logit by less than 1 supplies such weights, so an ordinary fit
certifies itself and needs no linear program.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from oddsmith.blocks import Block
from oddsmith.inference.block_statistics import compute_class_logits, reshape_params
from oddsmith.inference.likelihood import ConvergenceError, Likelihood, LossEvaluation
from oddsmith.kernels.loss import SATURATION_MARGIN
from oddsmith.solver import CholeskyFactor, Penalty, SolverOptions, compute_logits, solve

LOGIT_TOLERANCE = 2e-6  # bounds the relative change in every standard error by half as much
MAX_CERTIFYING_LOGIT_CHANGE = 0.25  # the theorem allows 1; the rest is a margin for rounding
MAX_CERTIFYING_VARIANCE = 1e11  # per unit of weight; beyond it, rounding can hide a longer step
MAX_VARIANCE_INFLATION = 1e13  # beyond it, standard errors are mostly rounding error
LOSS_RTOL = 1e-12
MAX_NEWTON_ITER = 60


@dataclass(frozen=True)
class NewtonIterate:
    """A parameter vector, and the Newton step from it."""

    evaluation: LossEvaluation
    covariance: np.ndarray
    step: np.ndarray
    max_logit_change: float  # infinite if the information is numerically singular

    @classmethod
    def from_params(cls, likelihood: Likelihood, params: np.ndarray) -> Self:
        evaluation, information = likelihood.compute_information(params)
        try:
            covariance = CholeskyFactor.from_positive_definite(information).compute_inverse()
        except np.linalg.LinAlgError:
            covariance = CholeskyFactor.from_semidefinite(information).compute_inverse()
            return cls(evaluation, covariance, -covariance @ evaluation.gradient, np.inf)
        step = -covariance @ evaluation.gradient
        if (covariance.diagonal() * information.diagonal()).max() > MAX_VARIANCE_INFLATION:
            return cls(evaluation, covariance, step, np.inf)
        changes = likelihood.source.map_reduce(partial(_compute_max_logit_change, params, step))
        return cls(evaluation, covariance, step, max(changes))

    def certifies_existence(self, total_weight: float) -> bool:
        is_resolved = self.covariance.diagonal().max() * total_weight < MAX_CERTIFYING_VARIANCE
        return bool(is_resolved and self.max_logit_change < MAX_CERTIFYING_LOGIT_CHANGE)


def solve_unpenalized(likelihood: Likelihood) -> NewtonIterate:
    """Run the solver with no penalty. Under separation the result is a point of divergence."""
    options = SolverOptions(tol=1e-13, max_iter=100)
    coef = solve(likelihood.source, likelihood.class_count, Penalty(), options=options).coef
    if likelihood.class_count > 2:
        coef = coef[:, 1:] - coef[:, :1]
    return NewtonIterate.from_params(likelihood, coef.T.ravel())


def refine_mle(likelihood: Likelihood, iterate: NewtonIterate) -> tuple[LossEvaluation, np.ndarray]:
    """Return the MLE, which must exist, and its covariance: Newton's method with step halving."""
    for _ in range(MAX_NEWTON_ITER):
        current, step = iterate.evaluation, iterate.step
        if iterate.max_logit_change < LOGIT_TOLERANCE:
            loss = current.loss + float(current.gradient @ step) / 2
            optimum = LossEvaluation(current.params + step, loss, np.zeros_like(step))
            return optimum, iterate.covariance
        max_loss = current.loss * (1 + LOSS_RTOL)
        while likelihood.evaluate_batch([current.params + step])[0].loss > max_loss:
            step = step / 2
        iterate = NewtonIterate.from_params(likelihood, current.params + step)
    raise ConvergenceError


def _compute_max_logit_change(params: np.ndarray, step: np.ndarray, block: Block) -> list[float]:
    changes = np.abs(compute_logits(block.matrix, reshape_params(step, block.matrix.shape[1])))
    if changes.max(initial=0) >= LOGIT_TOLERANCE:
        # Saturated rows contribute nothing to the gradient or the Hessian, so they are exempt.
        logits = compute_class_logits(params, block.matrix)
        true_logits = np.take_along_axis(logits, block.y[:, None], axis=1)
        changes = changes[(logits > true_logits - SATURATION_MARGIN).sum(axis=1) > 1]
    return [float(changes.max(initial=0))]
