"""Ridge penalties that maximise the marginal likelihood, by Laplace's approximation.

A ridge penalty is a normal prior on the coefficients. With the coefficients integrated out, the
likelihood (the evidence) depends on the penalties alone, and its gradient comes from one fit and
its Hessian. So Newton's method can tune a penalty for every group in a few fits.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas

from oddsmith.blocks import Block, MemorySource
from oddsmith.solver import (
    CholeskyFactor,
    Penalty,
    SolverOptions,
    compute_hessian,
    compute_logits,
    compute_probabilities,
    solve,
)
from oddsmith.training.priors import Hyperprior
from oddsmith.training.tuning_sample import draw_systematic_sample

TUNING_OPTIONS = SolverOptions(tol=1e-5)

_MAX_STEP_COUNT = 10
_MAX_STEP = 2.0  # in the logarithm of a penalty
_BACKTRACKING_FACTOR = 1 / 3
_GRADIENT_ROW_COUNT = 1_000  # sampled for the gradient of the log determinant
_INTERCEPT_PENALTY = 1e-4  # softmax's intercepts are identified only up to a constant
# Above this many degrees of freedom per row, Laplace's approximation is not relied on.
_MAX_RELIABLE_DOF_PER_ROW = 0.1
_LEAVE_ONE_OUT_TOLERANCE = 1.0  # in the summed loss


@dataclass(frozen=True)
class LaplaceFit:
    """The posterior mode at some penalties, and their log evidence less a constant."""

    log_penalties: np.ndarray
    coef: np.ndarray
    hessian: np.ndarray  # of the loss, in the order of coef.T.ravel()
    covariance: np.ndarray
    log_evidence: float


def get_output_count(class_count: int) -> int:
    return class_count if class_count > 2 else 1


def compute_covariance(hessian: np.ndarray, l2: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the inverse of the penalised `hessian`, and its log determinant."""
    ridge = np.resize(np.append(l2, _INTERCEPT_PENALTY), len(hessian))
    factor = CholeskyFactor.from_semidefinite(hessian, ridge)
    return factor.compute_inverse(), factor.log_determinant


class MarginalLikelihood:
    """The evidence of a block whose columns form groups of `widths`. No class may be absent."""

    def __init__(self, block: Block, class_count: int, widths: np.ndarray) -> None:
        self.block, self.source = block, MemorySource([block])
        self.weight = np.ones(len(block)) if block.weight is None else block.weight
        self.class_count, self.output_count = class_count, get_output_count(class_count)
        self.widths, self.starts = widths, np.append(0, widths.cumsum())

    def fit(self, log_penalties: np.ndarray, start: np.ndarray | None = None) -> LaplaceFit:
        l2 = np.repeat(np.exp(log_penalties), self.widths)
        result = solve(self.source, self.class_count, Penalty(l2), start, TUNING_OPTIONS)
        hessian = compute_hessian(self.source, result.coef)
        covariance, log_determinant = compute_covariance(hessian, l2)
        log_occam_factor = (self.output_count * self.widths @ log_penalties - log_determinant) / 2
        log_evidence = log_occam_factor - result.objective
        return LaplaceFit(log_penalties, result.coef, hessian, covariance, log_evidence)

    def approximate_fit(self, fit: LaplaceFit, log_penalties: np.ndarray) -> LaplaceFit:
        """Move `fit` to other penalties under its quadratic model of the loss, with no data pass.

        The result has no `log_evidence`.
        """
        covariance, _ = compute_covariance(
            fit.hessian, np.repeat(np.exp(log_penalties), self.widths)
        )
        moved = LaplaceFit(log_penalties, fit.coef, fit.hessian, covariance, np.nan)
        gradient = (
            self._expand_penalties(moved) - self._expand_penalties(fit)
        ) * fit.coef.T.ravel()
        return replace(
            moved, coef=fit.coef - (covariance @ gradient).reshape(self.output_count, -1).T
        )

    def maximize(self, hyperprior: Hyperprior, min_improvement: float) -> LaplaceFit:
        """Take Newton steps until one predicts a gain below `min_improvement` in log posterior."""

        def compute_log_posterior(fit: LaplaceFit) -> float:
            return fit.log_evidence + hyperprior.compute_log_density(fit.log_penalties)

        best = self.fit(hyperprior.mean)
        for _ in range(_MAX_STEP_COUNT):
            step, predicted_gain = self.compute_newton_step(best, hyperprior)
            if predicted_gain < min_improvement:
                break
            for length in (1, _BACKTRACKING_FACTOR):
                trial = self.fit(best.log_penalties + length * step, best.coef)
                if (gain := compute_log_posterior(trial) - compute_log_posterior(best)) > 0:
                    best = trial
                    break
            if gain < 2 * min_improvement:
                break
        return best

    def compute_newton_step(
        self, fit: LaplaceFit, hyperprior: Hyperprior
    ) -> tuple[np.ndarray, float]:
        """Return a bounded step in the log penalties, and the gain that a full one predicts."""
        gradient, information = self.compute_derivatives(fit)
        gradient -= hyperprior.precision @ (fit.log_penalties - hyperprior.mean)
        step = np.linalg.solve(information + hyperprior.precision, gradient)
        return step.clip(-_MAX_STEP, _MAX_STEP), float(step @ gradient / 2)

    def compute_derivatives(self, fit: LaplaceFit) -> tuple[np.ndarray, np.ndarray]:
        """Return the log evidence's gradient in the log penalties, and its average information."""
        covariance, coef = fit.covariance, fit.coef.T.ravel()
        ridge, sizes = self._expand_penalties(fit), self.output_count * self.widths
        penalty_gradient, dof = ridge * coef, self._compute_dof(fit)
        # A penalty moves the mode, and with it the Hessian. MacKay's fixed-point update omits
        # that term, and so over-penalises wherever probabilities are near 0 or 1.
        mode_shift = covariance @ self._compute_determinant_gradient(fit)
        gradient = (dof - self._sum_groups(penalty_gradient * (coef - mode_shift))) / 2

        # The mean of the expected and the observed information, as in average-information REML.
        cross = ridge[:, None] * covariance * ridge - np.outer(penalty_gradient, penalty_gradient)
        diagonal = 2 * dof - sizes + self._sum_groups(penalty_gradient * coef)
        information = self._sum_groups(self._sum_groups(covariance * cross).T) + np.diag(diagonal)
        return gradient, information / 4

    def shrink_by_leave_one_out(self, fit: LaplaceFit) -> LaplaceFit:
        """Raise all penalties together for as long as the leave-one-out loss falls.

        Laplace's approximation under-penalises when the degrees of freedom approach the rows.
        """
        if self._compute_dof(fit).sum() <= _MAX_RELIABLE_DOF_PER_ROW * len(self.block):
            return fit
        loss = self.compute_leave_one_out_loss(fit)
        # A tie goes to the larger penalty if columns outnumber rows, and to the smaller if few.
        tolerance = _LEAVE_ONE_OUT_TOLERANCE * (2 * min(len(fit.coef) / len(self.block), 1) - 1)
        for _ in range(_MAX_STEP_COUNT):
            trial = self.fit(fit.log_penalties + 1, fit.coef)
            if (trial_loss := self.compute_leave_one_out_loss(trial)) > loss + tolerance:
                break
            fit, loss = trial, min(loss, trial_loss)
            if self._compute_dof(fit).sum() < _MAX_RELIABLE_DOF_PER_ROW * len(self.block):
                break
        return fit

    def compute_leave_one_out_loss(self, fit: LaplaceFit) -> float:
        """Approximate it by one Newton step from `fit` for each row (Rad and Maleki's ALO)."""
        outputs, y = self.output_count, self.block.y
        logits = self._compute_logits(fit)
        p = compute_probabilities(logits)[:, -outputs:]
        covariances = np.stack(list(self._iterate_logit_covariances(fit, np.arange(len(y)))), 1)
        hessians = self.weight[:, None, None] * p[:, :, None] * (np.eye(outputs) - p[:, None])
        gradients = self.weight[:, None] * (p - np.eye(self.class_count)[y, -outputs:])
        steps = np.linalg.solve(np.eye(outputs) - hessians @ covariances, gradients[:, :, None])
        logits = logits + (covariances @ steps)[:, :, 0]
        logits = np.pad(logits, ((0, 0), (self.class_count - outputs, 0)))
        return float(
            self.weight @ (np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(y)), y])
        )

    def prune_groups(
        self, fit: LaplaceFit, is_optional: np.ndarray, min_log_bayes_factor: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mask of optional groups to remove, and the mode given that they are zero.

        Each Bayes factor is a Savage-Dickey ratio, conditional on the removals before it. So of
        two redundant groups, one is kept.
        """
        coef, covariance = fit.coef.T.flatten(), fit.covariance.copy()
        all_indices = np.arange(len(coef)).reshape(self.output_count, -1)
        is_pruned = np.zeros(len(is_optional), bool)
        for group in np.flatnonzero(is_optional):
            indices = all_indices[:, self.starts[group] : self.starts[group + 1]].ravel()
            cross = covariance[indices]
            factor = CholeskyFactor.from_semidefinite(cross[:, indices])
            log_volume = factor.log_determinant + len(indices) * fit.log_penalties[group]
            if (
                coef[indices] @ factor.solve(coef[indices]) + log_volume
            ) / 2 < min_log_bayes_factor:
                is_pruned[group] = True
                regression = cross.T @ factor.compute_inverse()
                coef -= regression @ coef[indices]
                covariance = blas.dgemm(-1, regression, cross, 1, covariance.T, overwrite_c=True).T
        return is_pruned, coef.reshape(self.output_count, -1).T

    def _expand_penalties(self, fit: LaplaceFit) -> np.ndarray:
        """Return each coefficient's penalty, in the order of the covariance."""
        l2 = np.repeat(np.exp(fit.log_penalties), self.widths)
        return np.tile(np.append(l2, 0), self.output_count)

    def _compute_dof(self, fit: LaplaceFit) -> np.ndarray:
        """Return each group's effective degrees of freedom."""
        return self._sum_groups(1 - self._expand_penalties(fit) * fit.covariance.diagonal())

    def _sum_groups(self, values: np.ndarray) -> np.ndarray:
        """Sum over each group's coefficients, which lie along the last axis."""
        by_column = values.reshape(*values.shape[:-1], self.output_count, -1).sum(axis=-2)
        return np.add.reduceat(by_column, self.starts, axis=-1)[..., :-1]

    def _compute_logits(self, fit: LaplaceFit) -> np.ndarray:
        logits = compute_logits(self.block.matrix, fit.coef)
        return logits if self.block.offset is None else logits + self.block.offset

    def _get_dense_rows(self, rows: np.ndarray) -> np.ndarray:
        dense = np.ones((len(rows), self.starts[-1] + 1), np.float32)
        dense[:, :-1] = self.block.matrix.take(rows).toarray()
        return dense

    def _iterate_logit_covariances(self, fit: LaplaceFit, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Yield, for each output, the (rows, outputs) covariances of its logit with all logits."""
        outputs, width, dense = self.output_count, len(fit.coef), self._get_dense_rows(rows)
        blocks = fit.covariance.reshape(outputs, width, outputs, width)
        if outputs > 1:  # the unidentified common shift would swamp single precision
            blocks = blocks - blocks.mean(axis=0)
        for block in blocks.astype(np.float32):
            product = (dense @ block.reshape(width, -1)).reshape(len(rows), outputs, width)
            yield np.einsum("rkc,rc->rk", product, dense)

    def _compute_determinant_gradient(self, fit: LaplaceFit) -> np.ndarray:
        """Return the gradient, in the coefficients, of the penalised Hessian's log determinant."""
        p = compute_probabilities(self._compute_logits(fit))
        rows, multiplicity = _sample_by_curvature(self.weight * (1 - np.einsum("rk,rk->r", p, p)))
        p, weight = p[rows, -self.output_count :], self.weight[rows] * multiplicity
        u = np.empty_like(p)  # diag(S) - 2 S p, where S is the covariance of a row's logits
        for output, covariances in enumerate(self._iterate_logit_covariances(fit, rows)):
            u[:, output] = covariances[:, output] - 2 * (covariances * p).sum(axis=1)
        by_logit = weight[:, None] * p * (u - (p * u).sum(axis=1, keepdims=True))
        return (by_logit.T.astype(np.float32) @ self._get_dense_rows(rows)).ravel()


def _sample_by_curvature(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a systematic sample of row indices, and their inverse inclusion probabilities."""
    if len(curvature) <= _GRADIENT_ROW_COUNT:
        return np.arange(len(curvature)), np.ones(len(curvature))
    inclusion = np.minimum(curvature * (_GRADIENT_ROW_COUNT / curvature.sum()), 1)
    rows = draw_systematic_sample(inclusion)
    return rows, 1 / inclusion[rows]
