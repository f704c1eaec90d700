"""Computed metrics. They are saved with a model, and their size does not depend on the rows."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

# Predicts no positives, even at a probability of 1. Unlike infinity, it is valid JSON.
MAX_THRESHOLD = math.nextafter(1.0, 2.0)


class Metric(NamedTuple):
    title: str
    description: str
    higher_is_better: bool = True
    has_ratio: bool = True  # whether it is never negative, and best at one extreme


METRICS = {
    "accuracy": Metric("Accuracy", "share of rows predicted correctly"),
    "balanced_accuracy": Metric("Balanced accuracy", "accuracy if the classes were equally common"),
    "precision": Metric("Precision", "of the rows flagged, the share that are right"),
    "recall": Metric("Recall", "of the real cases, the share that are flagged"),
    "specificity": Metric("Specificity", "of the other rows, the share not flagged"),
    "f1": Metric("F1", "harmonic mean of precision and recall"),
    "mcc": Metric("MCC", "correlation between decision and truth", has_ratio=False),
    "auc": Metric("AUC", "chance that a real case outscores another row"),
    "average_precision": Metric("Average precision", "precision, averaged over every recall"),
    "ks": Metric("KS", "largest gap between the score distributions of the classes"),
    "log_loss": Metric("Log loss", "negative log-likelihood of the true class", False),
    "brier": Metric("Brier score", "squared error of the probabilities", False),
    "calibration_error": Metric(
        "Calibration error", "gap between predicted and observed rates", False
    ),
    "calibration_slope": Metric(
        "Calibration slope", "ideally 1; under 1 is overconfident", has_ratio=False
    ),
    "calibration_intercept": Metric(
        "Calibration intercept", "ideally 0; over 0 underpredicts", has_ratio=False
    ),
    "flagged": Metric("Flagged", "share of rows predicted positive"),
    "coverage": Metric("Coverage", "share of rows that get a prediction"),
    "cost": Metric("Cost", "mean cost of a row's decision", False),
}


class Estimate(Struct, frozen=True):
    """A metric with its 95% confidence interval.

    Attributes
    ----------
    value, low, high : float or None
        The point estimate and its confidence limits; None where undefined.
    baseline : float or None
        The value without a model.
    reason : str or None
        Why `value` is None, or how many classes a macro average omits.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    baseline: float | None = None
    reason: str | None = None


class DecisionCurve(NamedTuple):
    """Net benefit: true positives per row, less false positives weighted by the threshold odds."""

    threshold: np.ndarray
    net_benefit: np.ndarray
    flag_all: np.ndarray  # the net benefit of predicting every row positive


class ThresholdCurve(Struct):
    """The weighted counts at or above each threshold, from 0 up to `MAX_THRESHOLD`.

    The ROC, precision-recall, lift and cost curves and the histograms are all views of it.
    """

    thresholds: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray

    def __post_init__(self) -> None:
        if not self.thresholds.shape == self.true_positives.shape == self.false_positives.shape:
            raise ValueError("thresholds, true_positives and false_positives differ in length")

    @property
    def row_count(self) -> float:
        return float(self.true_positives[0] + self.false_positives[0])

    @property
    def prevalence(self) -> float:
        return float(self.true_positives[0]) / self.row_count

    @property
    def predicted_positive_rate(self) -> np.ndarray:
        return (self.true_positives + self.false_positives) / self.row_count

    @property
    def recall(self) -> np.ndarray:
        return _divide_counts(self.true_positives, self.true_positives[0])

    @property
    def false_positive_rate(self) -> np.ndarray:
        return _divide_counts(self.false_positives, self.false_positives[0])

    @property
    def precision(self) -> np.ndarray:
        return _divide_counts(self.true_positives, self.true_positives + self.false_positives)

    @property
    def lift(self) -> np.ndarray:
        return _divide_counts(self.precision, self.prevalence)

    def compute_decision_curve(self) -> DecisionCurve:
        """Return the net benefit at the thresholds 0.01 to 0.99 (Vickers and Elkin, 2006)."""
        thresholds = np.arange(1, 100) / 100
        indices, odds = np.searchsorted(self.thresholds, thresholds), thresholds / (1 - thresholds)
        net_benefit = self.true_positives[indices] - odds * self.false_positives[indices]
        flag_all = self.prevalence - odds * (1 - self.prevalence)
        return DecisionCurve(thresholds, net_benefit / self.row_count, flag_all)

    def compute_cost(self, costs: np.ndarray) -> np.ndarray:
        """Return the mean cost at each threshold, for 2 x 2 `costs` (true by predicted class)."""
        true_negatives = self.false_positives[0] - self.false_positives
        false_negatives = self.true_positives[0] - self.true_positives
        return (
            costs.ravel()
            @ [true_negatives, self.false_positives, false_negatives, self.true_positives]
            / self.row_count
        )


class CalibrationCurve(Struct):
    """A reliability diagram: each bin's mean probability, observed rate and confidence limits."""

    predicted: np.ndarray
    observed: np.ndarray
    low: np.ndarray
    high: np.ndarray


class OperatingPoint(Struct):
    """The metrics at an alternative threshold."""

    threshold: float
    recall: float
    precision: float
    predicted_positive_rate: float


class PerClassMetrics(Struct):
    """One class against the rest. Only the most frequent classes have a curve."""

    row_count: int
    metrics: dict[str, Estimate]
    curve: ThresholdCurve | None = None


class ClassificationMetrics(Struct):
    """The metrics of some probabilities and predictions, with classes in code order.

    With two classes `metrics` are about class 1. With more, they are macro averages, and
    `calibration` is about the most probable class of each row.
    """

    row_count: int
    metrics: dict[str, Estimate]
    confusion: np.ndarray  # true by predicted class; with weights, it sums to `row_count`
    calibration: CalibrationCurve
    weighted: bool = False
    curve: ThresholdCurve | None = None  # two classes only, as are `operating_points`
    operating_points: list[OperatingPoint] = []
    per_class: list[PerClassMetrics] = []  # three or more classes only
    # The mean cost of predicting each class for every row.
    constant_costs: np.ndarray | None = None
    # With a rule that abstains: the rows left out of `confusion`, by true class and action, and a
    # curve over the confidence whose positives are the rows with a correct most probable class.
    abstentions: np.ndarray | None = None
    coverage_curve: ThresholdCurve | None = None

    def __post_init__(self) -> None:
        if self.confusion.ndim != 2 or self.confusion.shape[0] != self.confusion.shape[1]:
            raise ValueError("the confusion matrix is not square")
        if not self.weighted:
            self.confusion = self.confusion.astype(np.int64)

    @property
    def class_totals(self) -> np.ndarray:
        """The weight of each true class, including abstentions."""
        abstained = 0 if self.abstentions is None else self.abstentions.sum(axis=1)
        return self.confusion.sum(axis=1) + abstained


def _divide_counts(numerator: np.ndarray, denominator: np.ndarray | float) -> np.ndarray:
    """Divide without a warning; 0 / 0 is NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return numerator / denominator
