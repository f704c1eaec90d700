"""Every metric and curve of some probabilities and the classes predicted from them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from oddsmith.errors import InputError
from oddsmith.metrics.calibration import compute_calibration_curve, compute_calibration_error
from oddsmith.metrics.confusion import (
    compute_accuracy,
    compute_balanced_accuracy,
    compute_binary_rates,
    compute_mcc,
    compute_mean_cost,
    compute_prediction_rate,
    cross_tabulate,
)
from oddsmith.metrics.curves import compute_threshold_curve, find_operating_points
from oddsmith.metrics.intervals import SampleDesign
from oddsmith.metrics.ranking import SortedScores, compute_ranking_statistics
from oddsmith.metrics.recalibration import compute_recalibration_statistics
from oddsmith.metrics.results import METRICS, ClassificationMetrics, Estimate, PerClassMetrics
from oddsmith.metrics.scoring_rules import compute_brier_score, compute_log_loss
from oddsmith.metrics.statistic import MacroAverage, MaybeStatistic, to_estimate

MAX_CLASSES_WITH_CURVES = 7


class ScoredSample:
    """Labelled rows with their probabilities and predicted classes.

    Parameters
    ----------
    y, predicted : ndarray of shape (rows,)
        The true and the predicted class codes. Predicted codes after the last class's are
        abstentions; such rows count in no metric of the confusion matrix.
    probabilities : ndarray of shape (rows, classes) or (rows,)
        A single column is the probability of class 1.
    weight : ndarray of shape (rows,), optional
        Sampling weights. Rows of weight 0 are dropped.
    group : ndarray of shape (rows,), optional
        Rows with equal values are treated as correlated.
    costs : ndarray of shape (classes, classes + action_count), optional
        The cost of each true class (row) and predicted code (column).
    action_count : int, default 0
        The number of codes that mean an abstention.
    keep_order : bool, default False
        Keep the original order of the rows in every statistic, as a paired comparison needs.
    """

    def __init__(
        self,
        y: np.ndarray,
        probabilities: np.ndarray,
        predicted: np.ndarray,
        weight: np.ndarray | None = None,
        group: np.ndarray | None = None,
        costs: np.ndarray | None = None,
        action_count: int = 0,
        keep_order: bool = False,
    ) -> None:
        if weight is not None and not weight.all():
            mask = weight > 0
            y, probabilities, predicted = y[mask], probabilities[mask], predicted[mask]
            weight, group = weight[mask], None if group is None else group[mask]
        if not len(y):
            raise InputError("There are no rows to evaluate.")
        self.y, self.predicted, self.costs = y, predicted, costs
        self.probabilities = probabilities = np.asarray(probabilities, dtype=float)
        self.class_count = count_classes(probabilities)
        self.design = design = SampleDesign.from_arrays(len(y), weight, group)
        class_count = self.class_count
        self.outcomes = self.table = cross_tabulate(
            y, predicted, (class_count, class_count + action_count), design
        )
        self.abstained = predicted >= class_count if action_count else None
        if action_count:
            self.table = cross_tabulate(y, predicted, (class_count,) * 2, design, self.abstained)
        self.outcome_counts = self.outcomes.counts.reshape(class_count, -1)
        self.frequencies = self.outcome_counts.sum(axis=1) / self.outcome_counts.sum()
        self.constant_costs = np.empty(0) if costs is None else self.frequencies @ costs
        if self.class_count == 2:
            self.scores = SortedScores(
                y == 1, get_positive_column(probabilities), design, keep_order
            )
        else:  # top-label calibration
            self.scores = self._sort_by_confidence()

    def compute_metrics(self, threshold: float | None = None) -> ClassificationMetrics:
        """Return the estimates and the curves, which include a point at `threshold`."""
        scores, is_binary = self.scores, self.class_count == 2
        abstains = self.abstained is not None
        estimates = {name: to_estimate(each) for name, each in self.compute_statistics()}
        estimates["calibration_error"] = Estimate(compute_calibration_error(scores), baseline=0.0)
        curve = compute_threshold_curve(scores, threshold)
        return ClassificationMetrics(
            row_count=len(self.y),
            metrics={name: estimates[name] for name in METRICS if name in estimates},
            confusion=self.outcome_counts[:, : self.class_count],
            calibration=compute_calibration_curve(scores, curve),
            weighted=self.design.weight is not None,
            curve=curve if is_binary else None,
            operating_points=[] if threshold is None else find_operating_points(scores, threshold),
            per_class=[] if is_binary else self._one_vs_rest[0],
            constant_costs=None if self.costs is None else self.constant_costs[: self.class_count],
            abstentions=self.outcome_counts[:, self.class_count :] if abstains else None,
            coverage_curve=compute_threshold_curve(self._sort_by_confidence())
            if abstains
            else None,
        )

    def compute_statistics(self) -> Iterator[tuple[str, MaybeStatistic]]:
        """Yield each statistic by name, so that few influence arrays are in memory at once."""
        table, frequencies = self.table, self.frequencies
        codes = np.arange(self.outcome_counts.shape[1])
        for name, compute in (("accuracy", compute_accuracy), ("mcc", compute_mcc)):
            yield (
                name,
                compute(table, self.class_count)
                if table.counts.any()
                else "the rule abstains on every row",
            )
        if self.abstained is not None:
            yield "coverage", compute_prediction_rate(self.outcomes, codes < self.class_count)
        if self.costs is not None:
            yield "cost", compute_mean_cost(self.outcomes, self.costs, self.constant_costs.min())
        if self.class_count == 2:
            rates, recalls = compute_binary_rates(table, "positive"), MacroAverage(table)
            recalls.add(rates["recall"])
            recalls.add(rates["specificity"])
            yield from rates.items()
            yield "flagged", compute_prediction_rate(self.outcomes, codes == 1)
            yield from compute_ranking_statistics(self.scores).items()
            yield from compute_recalibration_statistics(self.scores).items()
            design, (negative, positive) = self.scores.design, self.scores.by_class
            likelihoods = np.concatenate([1 - negative.scores, positive.scores])
            squared_errors = (1 - likelihoods) ** 2
        else:
            averages, design, probabilities = self._one_vs_rest[1], self.design, self.probabilities
            yield from ((name, average.compute_mean()) for name, average in averages.items())
            recalls, likelihoods = averages["recall"], probabilities[np.arange(len(self.y)), self.y]
            squared_errors = np.einsum("ik,ik->i", probabilities, probabilities) - likelihoods**2
            squared_errors += (1 - likelihoods) ** 2
        yield "balanced_accuracy", compute_balanced_accuracy(recalls)
        yield "brier", compute_brier_score(squared_errors, frequencies, design)
        yield "log_loss", compute_log_loss(likelihoods, frequencies, design)

    def _sort_by_confidence(self) -> SortedScores:
        likeliest, confidence = get_likeliest_classes(self.probabilities)
        return SortedScores(self.y == likeliest, confidence, self.design)

    @cached_property
    def _one_vs_rest(self) -> tuple[list[PerClassMetrics], dict[str, MacroAverage]]:
        """The metrics of each class against the rest, and their macro averages."""
        counts = np.bincount(self.y, minlength=self.class_count)
        with_curves = np.argsort(-counts, kind="stable")[:MAX_CLASSES_WITH_CURVES]
        averages: dict[str, MacroAverage] = defaultdict(lambda: MacroAverage(self.design))
        per_class = []
        for code, count in enumerate(counts):
            y_true, column = self.y == code, np.ascontiguousarray(self.probabilities[:, code])
            scores = SortedScores(y_true, column, self.design, keep_order=True)
            table = cross_tabulate(
                y_true, self.predicted == code, (2, 2), self.design, self.abstained
            )
            statistics = compute_binary_rates(table, "in this class")
            statistics |= compute_ranking_statistics(
                scores, "in this class", ["auc", "average_precision"]
            )
            for name, statistic in statistics.items():
                averages[name].add(statistic)
            estimates = {name: to_estimate(each) for name, each in statistics.items()}
            curve = compute_threshold_curve(scores) if count and code in with_curves else None
            per_class.append(PerClassMetrics(int(count), estimates, curve))
        return per_class, averages


def count_classes(probabilities: np.ndarray) -> int:
    return 2 if probabilities.ndim == 1 else probabilities.shape[1]


def get_likeliest_classes(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's most probable class and its probability. Of two, class 1 wins a tie."""
    if count_classes(probabilities) > 2:
        return probabilities.argmax(axis=1), probabilities.max(axis=1)
    positive = get_positive_column(probabilities)
    return (positive >= 0.5).view(np.int8), np.maximum(positive, 1 - positive)


def get_positive_column(probabilities: np.ndarray) -> np.ndarray:
    return probabilities if probabilities.ndim == 1 else probabilities[:, 1]
