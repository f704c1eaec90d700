"""Calibration slope and intercept: logistic regressions of the label on the logit (Cox, 1958)."""

import numpy as np

from oddsmith.metrics.intervals import RunLengths, dot
from oddsmith.metrics.ranking import ScoreDistribution, SortedScores
from oddsmith.metrics.scoring_rules import EPSILON
from oddsmith.metrics.statistic import SINGLE_CLASS_REASON, MaybeStatistic, Statistic

# A large sample is pooled in bins this wide on the logit scale. The error is of the order of the
# squared width over 12, so under 1e-6, and the cost no longer depends on the row count.
_BIN_WIDTH = 0.002
_BIN_EDGES = 1 / (1 + np.exp(-np.arange(-36, 36, _BIN_WIDTH)))
_MAX_UNPOOLED_ROWS = 5_000
_MAX_NEWTON_STEPS = 100
_MAX_STEP_HALVINGS = 60
_DECREMENT_TOLERANCE = 1e-16
_LOSS_TOLERANCE = 1e-13


def compute_recalibration_statistics(scores: SortedScores) -> dict[str, MaybeStatistic]:
    negative, positive = scores.by_class
    if not negative.row_count or not positive.row_count:
        return dict.fromkeys(["calibration_slope", "calibration_intercept"], SINGLE_CLASS_REASON)
    negative_bins, positive_bins = _pool_rows(negative), _pool_rows(positive)
    lengths, weight, logits = map(np.concatenate, zip(negative_bins, positive_bins, strict=True))
    y_true = np.arange(len(logits)) >= len(negative_bins[0])
    runs, ones = RunLengths(lengths, scores.design), np.ones_like(logits)

    def fit_coefficient(features: np.ndarray, offset: np.ndarray, start: float) -> MaybeStatistic:
        solution = _fit_logistic(features, offset, y_true, weight)
        if solution is None:
            return "its logistic regression does not converge"
        value, influence = solution
        size = scores.design.group_count
        return Statistic(start + value, influence, runs, None, size, (-np.inf, np.inf), "wald")

    overlaps = logits[y_true].min() < logits[~y_true].max()
    overlaps &= logits[~y_true].min() < logits[y_true].max()
    # Start from a slope of 1, unless overconfidence makes that worse than a slope of 0.
    slope = float(
        dot(_compute_losses(np.where(y_true, logits, -logits)), weight) < weight.sum() * np.log(2)
    )
    centered = logits - dot(logits, weight) / weight.sum()
    return {
        "calibration_slope": fit_coefficient(np.array([centered, ones]), slope * logits, slope)
        if overlaps
        else "the scores of the two classes do not overlap",
        "calibration_intercept": fit_coefficient(ones[None], logits, 0),
    }


def _pool_rows(distribution: ScoreDistribution) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row count, the weight and the mean logit of each non-empty bin."""
    scores, weight, row_count = distribution.scores, distribution.weight, distribution.row_count
    starts = np.arange(min(row_count, _MAX_UNPOOLED_ROWS))
    if row_count > _MAX_UNPOOLED_ROWS:
        edges = _BIN_EDGES[slice(*np.searchsorted(_BIN_EDGES, scores[[0, -1]], side="right"))]
        starts = np.append(0, np.searchsorted(scores, edges))
        starts = starts[np.diff(starts, append=row_count) > 0]
    lengths = np.diff(starts, append=row_count)
    bin_weight = lengths if weight is None else np.add.reduceat(weight, starts)
    sums = np.add.reduceat(scores if weight is None else scores * weight, starts)
    means = (sums / bin_weight).clip(EPSILON, 1 - EPSILON)
    return lengths, bin_weight, np.log(means) - np.log1p(-means)


def _compute_losses(margins: np.ndarray) -> np.ndarray:
    """Return log(1 + exp(-margins)), several times faster than `np.logaddexp`."""
    return np.log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)


def _fit_logistic(
    features: np.ndarray, offset: np.ndarray, y_true: np.ndarray, weight: np.ndarray
) -> tuple[float, np.ndarray] | None:
    """Return the first coefficient and its influence function, by Newton's method.

    `features` has shape (coefficients, bins). The solver package is not used because importing it
    takes longer than `evaluate` does.
    """
    sign, total_weight = np.where(y_true, 1.0, -1.0), weight.sum()
    weight, coef = weight / total_weight, np.zeros(len(features))
    losses = _compute_losses(sign * offset)
    for _ in range(_MAX_NEWTON_STEPS):
        errors = -np.expm1(-losses)  # the probability of the wrong class
        gradients = features * (sign * errors)
        hessian = features * (weight * errors * np.exp(-losses)) @ features.T
        if np.linalg.det(hessian) <= 0:
            break
        inverse_hessian = np.linalg.inv(hessian)
        gradient, loss = gradients @ weight, losses @ weight
        step = inverse_hessian @ gradient
        if step @ gradient < _DECREMENT_TOLERANCE:
            return float(coef[0] + step[0]), inverse_hessian[0] @ gradients / total_weight
        for _ in range(_MAX_STEP_HALVINGS):
            losses = _compute_losses(sign * (offset + (coef + step) @ features))
            if losses @ weight <= loss * (1 + _LOSS_TOLERANCE):
                break
            step /= 2
        coef += step
    return None
