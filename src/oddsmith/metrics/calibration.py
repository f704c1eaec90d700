"""Agreement between predicted probabilities and observed rates."""

import numpy as np

from oddsmith.metrics.intervals import compute_wilson_interval
from oddsmith.metrics.ranking import ScoreDistribution, SortedScores
from oddsmith.metrics.results import MAX_THRESHOLD, CalibrationCurve, ThresholdCurve

_BIN_COUNT = 10
# The candidate edges of the bins. They locate a decile to within 0.1% of the weight.
_EDGE_FRACTIONS = np.arange(1, 1025) / 1024
_ROUNDING_ERROR = 1e-9
_MIN_MEAN_BIN_SIZE = 20
_MIN_VARIANCE = 1e-26  # anything smaller is rounding error


def compute_calibration_error(scores: SortedScores) -> float:
    """Return the expected calibration error (ECE) over ten bins of equal weight.

    Bins of equal width would put every row of a rare event in one bin. Tied scores share a bin.
    """
    quantiles = [each.get_upper_quantiles(_EDGE_FRACTIONS) for each in scores.by_class]
    candidates = np.unique(np.concatenate([*quantiles, [0, MAX_THRESHOLD]]))
    negative, positive = (each.sum_weight_above(candidates) for each in scores.by_class)
    fraction_below = 1 - (negative + positive) / scores.design.row_count
    deciles = np.searchsorted(fraction_below, np.arange(_BIN_COUNT) / _BIN_COUNT - _ROUNDING_ERROR)
    edges = np.append(candidates[deciles], MAX_THRESHOLD)
    negative, positive = (_sum_by_bin(each, edges) for each in scores.by_class)
    return float(np.abs(negative[1] + positive[1] - positive[0]).sum()) / scores.design.row_count


def compute_calibration_curve(scores: SortedScores, curve: ThresholdCurve) -> CalibrationCurve:
    """Return a reliability diagram, with bins halfway between equal width and equal weight.

    Equal widths would merge all rows of a rare event, and equal weights the few uncertain rows
    of a strong model.
    """
    bin_count = min(_BIN_COUNT, max(2, scores.design.row_count // _MIN_MEAN_BIN_SIZE))
    cdf = 1 - curve.predicted_positive_rate
    score_range = curve.thresholds[[np.searchsorted(cdf, 0.01) - 1, np.searchsorted(cdf, 0.99)]]
    blended_cdf = (cdf + np.interp(curve.thresholds, score_range, [0, 1])) / 2
    inner_edges = curve.thresholds[
        np.searchsorted(blended_cdf, np.arange(1, bin_count) / bin_count)
    ]
    edges = np.unique([0, *inner_edges, MAX_THRESHOLD])
    negative, positive = (_sum_by_bin(each, edges) for each in scores.by_class)
    bins = np.flatnonzero(negative[0] + positive[0] > 0)
    weights, score_sums, squared_weights = (negative + positive)[:, bins]
    observed, sizes = positive[0, bins] / weights, weights**2 / squared_weights
    if scores.design.group is not None:
        bounds = zip(edges[bins], edges[bins + 1], observed, strict=True)
        sizes = np.minimum(sizes, [_compute_grouped_size(scores, *each) for each in bounds])
    limits = [
        compute_wilson_interval(rate, size, scores.design.critical_value)
        for rate, size in zip(observed, sizes, strict=True)
    ]
    return CalibrationCurve(score_sums / weights, observed, *np.transpose(limits))


def _sum_by_bin(distribution: ScoreDistribution, edges: np.ndarray) -> np.ndarray:
    """Return the sums of weights, weighted scores and squared weights, with shape (3, bins)."""
    bounds = np.searchsorted(distribution.scores, edges)
    sums = np.zeros((3, len(edges) - 1))
    for index, rows in enumerate(map(slice, bounds[:-1], bounds[1:], strict=True)):
        scores = distribution.scores[rows]
        if distribution.weight is None:
            sums[:, index] = len(scores), scores.sum(), len(scores)
        else:
            weight = distribution.weight[rows]
            sums[:, index] = weight.sum(), weight @ scores, weight @ weight
    return sums


def _compute_grouped_size(scores: SortedScores, low: float, high: float, rate: float) -> float:
    """Return the effective sample size of the bin [low, high), whose observed rate is `rate`."""
    design, in_bin = scores.design, (scores.scores >= low) & (scores.scores < high)
    y_true = np.arange(design.row_count) >= scores.negative.row_count
    bin_weight = design.compute_mean(in_bin) * design.row_count
    variance = design.compute_variance(in_bin * (y_true - rate) / bin_weight)
    if variance > _MIN_VARIANCE:
        return rate * (1 - rate) / variance
    return design.compute_effective_size(in_bin)
