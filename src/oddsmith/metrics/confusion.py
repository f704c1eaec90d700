"""Statistics of a confusion matrix, with their influence functions."""

import math

import numpy as np

from oddsmith.metrics.intervals import ContingencyTable, SampleDesign
from oddsmith.metrics.statistic import SINGLE_CLASS_REASON, MacroAverage, MaybeStatistic, Statistic

# Indicator vectors for the cells of a flattened binary confusion matrix.
TN, FP, FN, TP = np.eye(4)


def cross_tabulate(
    y: np.ndarray,
    predicted: np.ndarray,
    shape: tuple[int, int],
    design: SampleDesign,
    excluded: np.ndarray | None = None,
) -> ContingencyTable:
    """Count the rows by true and predicted code, except those in the mask `excluded`."""
    cell_count = shape[0] * shape[1]
    dtype = np.min_scalar_type(cell_count)
    codes = y.astype(dtype) * shape[1] + predicted.astype(dtype)
    if excluded is not None:
        codes[excluded] = cell_count
    return ContingencyTable(codes, cell_count, design)


def compute_ratio(
    table: ContingencyTable, numerator: np.ndarray, denominator: np.ndarray, baseline: float | None
) -> Statistic:
    """Return the ratio of two linear combinations of the cell counts."""
    total = table.counts @ denominator
    value = table.counts @ numerator / total
    influence = (numerator - value * denominator) / total
    return Statistic(
        value, influence, table, baseline, table.compute_effective_size(denominator > 0)
    )


def compute_binary_rates(table: ContingencyTable, subject: str) -> dict[str, MaybeStatistic]:
    """Return precision, recall, specificity and F1.

    Baselines are those of a random classifier with the same predicted positive rate. `subject`
    names the positive class in the reason for an undefined rate.
    """
    prevalence, positive_rate = (
        np.array([TP + FN, TP + FP]) @ table.counts / (table.counts.sum() or 1)
    )
    chance_f1 = 2 * prevalence * positive_rate / (prevalence + positive_rate) if prevalence else 0.0
    ratios = {
        "precision": (TP, TP + FP, prevalence, f"no row is predicted {subject}"),
        "recall": (TP, TP + FN, positive_rate, f"no row is {subject}"),
        "specificity": (TN, TN + FP, 1 - positive_rate, f"every row is {subject}"),
        "f1": (2 * TP, 2 * TP + FN + FP, chance_f1, f"no row is, or is predicted, {subject}"),
    }
    return {
        name: compute_ratio(table, numerator, denominator, baseline)
        if table.counts @ denominator
        else reason
        for name, (numerator, denominator, baseline, reason) in ratios.items()
    }


def compute_accuracy(table: ContingencyTable, class_count: int) -> Statistic:
    """Return the accuracy. Its baseline always predicts the majority class."""
    majority = table.counts.reshape(class_count, -1).sum(axis=1).max() / table.counts.sum()
    return compute_ratio(table, np.eye(class_count).ravel(), np.ones(class_count**2), majority)


def compute_balanced_accuracy(recalls: MacroAverage) -> MaybeStatistic:
    mean = recalls.compute_mean()
    if isinstance(mean, str) or len(recalls.summands) < 2:
        return SINGLE_CLASS_REASON
    mean.baseline = 1 / len(recalls.summands)
    return mean


def compute_mean_cost(table: ContingencyTable, costs: np.ndarray, baseline: float) -> Statistic:
    cost = compute_ratio(table, costs.ravel(), np.ones(costs.size), baseline)
    cost.bounds = float(costs.min()), float(costs.max())
    return cost


def compute_prediction_rate(table: ContingencyTable, mask: np.ndarray) -> Statistic:
    """Return the fraction of rows whose predicted code is in `mask`."""
    numerator = np.resize(mask, len(table.counts))
    return compute_ratio(table, numerator, np.ones(len(numerator)), baseline=None)


def compute_mcc(table: ContingencyTable, class_count: int) -> MaybeStatistic:
    """Return the Matthews correlation coefficient."""
    joint = table.counts.reshape(class_count, -1) / table.counts.sum()
    actual, predicted = joint.sum(axis=1), joint.sum(axis=0)
    if np.count_nonzero(actual) < 2:
        return SINGLE_CLASS_REASON
    if np.count_nonzero(predicted) < 2:
        return "every row gets the same prediction"
    # Sums of off-diagonal entries avoid the cancellation in 1 - p, which would lose a rare class.
    off_diagonal = 1 - np.eye(class_count)
    actual_complement, errors = off_diagonal @ actual, joint * off_diagonal
    actual_variance = actual @ actual_complement
    predicted_variance = predicted @ off_diagonal @ predicted
    scale = math.sqrt(actual_variance * predicted_variance)
    false_negatives, false_positives = errors.sum(axis=1), errors.sum(axis=0)
    covariance = joint.diagonal() @ (actual_complement - false_positives)
    value = (covariance - false_negatives @ false_positives) / scale
    gradient = (np.eye(class_count) - predicted[:, None] - actual) / scale
    gradient += value * (actual[:, None] / actual_variance + predicted / predicted_variance)
    influence = (gradient - (gradient * joint).sum()).ravel() / table.counts.sum()
    size = table.compute_effective_size(np.ones(joint.size)) * 2 * actual_variance
    return Statistic(value, influence, table, 0.0, size, bounds=(-1.0, 1.0))
