"""Proper scoring rules. Their baselines always predict the class frequencies."""

import math

import numpy as np

from oddsmith.metrics.intervals import SampleDesign
from oddsmith.metrics.statistic import Statistic

EPSILON = float(np.finfo(float).eps)


def compute_log_loss(
    likelihoods: np.ndarray, frequencies: np.ndarray, design: SampleDesign
) -> Statistic:
    """Return the log loss. Overwrites `likelihoods`, each row's probability of its true class."""
    logs = np.log(np.clip(likelihoods, EPSILON, 1 - EPSILON, out=likelihoods), out=likelihoods)
    entropy = abs(frequencies[frequencies > 0] @ np.log(frequencies[frequencies > 0]))
    log_loss = _compute_mean(np.negative(logs, out=logs), design, entropy, -math.log(EPSILON))
    log_loss.interval_method = "log"
    return log_loss


def compute_brier_score(
    squared_errors: np.ndarray, frequencies: np.ndarray, design: SampleDesign
) -> Statistic:
    """Return the Brier score. Overwrites `squared_errors`.

    With two classes the errors are those of the positive class; with more, summed over classes.
    """
    maximum = 1.0 if len(frequencies) == 2 else 2.0
    baseline = frequencies @ (1 - frequencies) * maximum / 2
    return _compute_mean(squared_errors, design, baseline, maximum)


def _compute_mean(
    losses: np.ndarray, design: SampleDesign, baseline: float, maximum: float
) -> Statistic:
    mean = design.compute_mean(losses)
    losses -= mean
    losses /= design.row_count
    return Statistic(mean, losses, design, baseline, design.group_count, bounds=(0.0, maximum))
