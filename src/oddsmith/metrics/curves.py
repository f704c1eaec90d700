"""Threshold curves and operating points, whose size does not depend on the row count."""

import numpy as np

from oddsmith.metrics.ranking import SortedScores
from oddsmith.metrics.results import MAX_THRESHOLD, OperatingPoint, ThresholdCurve

_FIXED_THRESHOLDS = np.concatenate([np.arange(100) / 1000, np.arange(10, 101) / 100])
# Uniform steps along each axis of the ROC curve, and finer ones among the highest scores.
_QUANTILE_FRACTIONS = np.concatenate([np.geomspace(1e-5, 0.01, 12), np.arange(1, 81) / 80])
_CANDIDATE_RECALLS = np.array([0.25, 0.5, 0.75, 0.9, 0.97, 0.99])
# On the arcsine scale, where a recall of 50% is as far from 57% as 97% is from 99%.
_MIN_RECALL_DISTANCE = 0.07


def compute_threshold_curve(scores: SortedScores, threshold: float | None = None) -> ThresholdCurve:
    """Count exactly at under 400 thresholds: a fixed grid, the quantiles and `threshold`."""
    by_class = [each.get_upper_quantiles(_QUANTILE_FRACTIONS) for each in scores.by_class]
    quantiles = np.setdiff1d(np.concatenate(by_class), 0)
    rounded = round_down(quantiles, np.diff(quantiles, prepend=0) / 2)
    required = [MAX_THRESHOLD, threshold or 0]
    thresholds = np.unique(np.concatenate([_FIXED_THRESHOLDS, required, rounded]))
    negatives, positives = (each.sum_weight_above(thresholds) for each in scores.by_class)
    return ThresholdCurve(thresholds, positives, negatives)


def round_down(values: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    """Round `values` down to the fewest decimals that change them by less than `tolerance`."""
    scale = 10.0 ** np.ceil(-np.log10(np.maximum(tolerance, 1e-300)))
    return np.minimum(np.floor(values * scale) / scale, values)


def find_operating_points(scores: SortedScores, threshold: float) -> list[OperatingPoint]:
    """Return up to three distinct alternatives to `threshold`, in descending order.

    Where possible, two have a higher recall and one a lower.
    """
    positive = scores.positive
    if not positive.row_count:
        return []
    candidates = positive.get_upper_quantiles(_CANDIDATE_RECALLS)
    candidates = round_down(candidates, np.minimum(candidates, 1 - candidates) / 10)
    true_positives, first = np.unique(positive.sum_weight_above(candidates), return_index=True)
    candidates = candidates[first]
    predicted_positives = true_positives + scores.negative.sum_weight_above(candidates)
    recalls = (
        np.append(positive.sum_weight_above(threshold), true_positives) / positive.total_weight
    )
    angles = np.arcsin(np.sqrt(recalls))
    higher = np.flatnonzero(angles[1:] - angles[0] > _MIN_RECALL_DISTANCE)
    lower = np.flatnonzero(angles[0] - angles[1:] > _MIN_RECALL_DISTANCE)[::-1]
    return [
        OperatingPoint(
            threshold=float(candidates[index]),
            recall=float(recalls[1 + index]),
            precision=float(true_positives[index] / predicted_positives[index]),
            predicted_positive_rate=float(predicted_positives[index] / scores.design.row_count),
        )
        for index in sorted([*higher[:2], *lower[:1], *higher[2:], *lower[1:]][:3])
    ]
