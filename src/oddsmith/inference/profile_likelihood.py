"""Searches over the likelihood: its maximum, likelihood ratios and profile-likelihood limits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith.inference.constrained_bfgs import MAX_ITER, ConstrainedBFGS, Search
from oddsmith.inference.likelihood import ConvergenceError, Likelihood, LossEvaluation

# A decrement is a squared distance from the optimum, in standard errors.
REFIT_ATOL = 1e-8
OPTIMUM_TOLERANCE, STALLED_OPTIMUM_TOLERANCE = 1e-18, 1e-13
BETTER_OPTIMUM_RTOL = 1e-6
LIMIT_LOSS_TOLERANCE = 1e-5
MIN_RELATIVE_BRACKET = 1e-7
MAX_DISTANCE_GROWTH = 5  # per iteration
MAX_OVERSHOOT = 10  # of the loss, in units of the critical value


class BetterOptimumFound(Exception):
    """A constrained refit has a lower loss than the full fit: Firth's loss is multimodal."""

    def __init__(self, params: np.ndarray) -> None:
        self.params = params


@dataclass
class LikelihoodFit:
    """A likelihood, its maximum, and the inverse of the information there."""

    likelihood: Likelihood
    optimum: LossEvaluation
    covariance: np.ndarray

    @cached_property
    def origin(self) -> tuple[LossEvaluation, np.ndarray]:
        """The loss and the inverse Hessian at zero, where no row is saturated."""
        likelihood, zero = self.likelihood, np.zeros(self.likelihood.param_count)
        return likelihood.evaluate_batch([zero])[0], likelihood.compute_inverse_hessian(zero)

    def start_refit(self, constraints: np.ndarray) -> ConstrainedBFGS:
        return ConstrainedBFGS(self.likelihood, self.optimum, self.covariance, constraints)

    def compute_loss_increase(self, refit: ConstrainedBFGS) -> float:
        min_loss = self.optimum.loss
        if refit.current.loss < min_loss - BETTER_OPTIMUM_RTOL * (1 + abs(min_loss)):
            raise BetterOptimumFound(refit.current.params)
        return max(0.0, refit.predicted_minimum - min_loss)


def maximize_likelihood(likelihood: Likelihood, start: np.ndarray) -> Search[LossEvaluation]:
    """Find a local maximum, to rounding error."""
    evaluation = yield start
    inverse_hessian = likelihood.compute_inverse_hessian(start)
    optimizer = ConstrainedBFGS(likelihood, evaluation, inverse_hessian, np.empty((len(start), 0)))
    while (previous_decrement := optimizer.decrement) > OPTIMUM_TOLERANCE:
        yield from optimizer.run_line_search()
        if previous_decrement <= optimizer.decrement < STALLED_OPTIMUM_TOLERANCE:
            break
    return optimizer.current


def compute_likelihood_ratio(fit: LikelihoodFit, indices: np.ndarray, rtol: float) -> Search[float]:
    """Find the increase in deviance when `params[indices]` is constrained to zero."""
    likelihood, params, inverse_hessian = fit.likelihood, fit.optimum.params, fit.covariance
    constraints = np.zeros((likelihood.param_count, len(indices)))
    constraints[indices, np.arange(len(indices))] = 1
    start = yield params - fit.start_refit(constraints).tangents @ params[indices]
    if not start.loss < likelihood.loss_at_origin:
        start, inverse_hessian = fit.origin
    refit = ConstrainedBFGS(likelihood, start, inverse_hessian, constraints)
    # The quadratic model supplies the remaining decrease. Its relative error is estimated by
    # that of the previous iteration, sqrt(decrement / previous_decrement).
    previous_decrement = 2 * fit.compute_loss_increase(refit)
    while True:
        increase = fit.compute_loss_increase(refit)
        error = refit.decrement * (refit.decrement / (previous_decrement + REFIT_ATOL)) ** 0.5
        if not error > REFIT_ATOL + rtol * increase:
            return 2 * increase
        previous_decrement = refit.decrement
        yield from refit.run_line_search()


def find_profile_limit(fit: LikelihoodFit, contrast: np.ndarray, z: float) -> Search[float]:
    """Find the upper value of `contrast @ params` at which the profile deviance rises by `z**2`.

    Applies Newton's method, safeguarded by bisection, to the signed root of the deviance, which is
    nearly linear. Distances from the optimum are in standard errors.
    """
    standard_error = np.sqrt(contrast @ fit.covariance @ contrast)
    refit = fit.start_refit(contrast[:, None] / standard_error)
    target_loss = fit.optimum.loss + z**2 / 2
    distance, next_distance, lower, upper = 0.0, z, 0.0, np.inf
    for _ in range(MAX_ITER):
        shift = refit.tangents[:, 0] * (next_distance - distance)
        trial = yield refit.current.params + refit.step + shift
        if not trial.loss < max(refit.current.loss, target_loss) + MAX_OVERSHOOT * z**2:
            next_distance = (next_distance + distance) / 2
            refit.step /= 2
            continue
        refit.accept_iterate(trial)
        # Far from the limit, the refit needs only 1% of the accuracy of the remaining gap.
        while refit.decrement > REFIT_ATOL + abs(refit.predicted_minimum - target_loss) / 100:
            yield from refit.run_line_search()

        distance, excess = next_distance, refit.predicted_minimum - target_loss
        slope = float(refit.current.gradient @ refit.tangents[:, 0])
        root = np.sqrt(2 * fit.compute_loss_increase(refit))
        next_distance += (z - root) * root / slope if slope > 0 else np.inf
        if abs(excess) < LIMIT_LOSS_TOLERANCE and slope > 0:
            return float(contrast @ fit.optimum.params + next_distance * standard_error)
        lower, upper = (distance, upper) if excess < 0 else (lower, distance)
        if upper - lower < MIN_RELATIVE_BRACKET * distance:  # one end was a worse local minimum
            lower, upper = (lower, np.inf) if excess < 0 else (0.0, upper)
        max_distance = min(upper, MAX_DISTANCE_GROWTH * distance)
        if not lower < next_distance < max_distance:
            next_distance = (lower + max_distance) / 2
    raise ConvergenceError
