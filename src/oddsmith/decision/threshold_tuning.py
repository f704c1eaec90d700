"""Tuning a threshold to a target, with cross-fitting so that its metrics are unbiased."""

import numpy as np

from oddsmith.decision.options import DecisionOptions
from oddsmith.decision.rules import Criterion, DecisionRule
from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import (
    MAX_THRESHOLD,
    ClassificationMetrics,
    count_classes,
    get_likeliest_classes,
    get_positive_column,
)
from oddsmith.metrics.curves import round_down

# Absorbs the rounding error in a sum of weights, so that their scale changes no threshold.
_RELATIVE_TOLERANCE = 1e-10
# A precision must rest on this many predicted positives, or on this fraction of a small sample.
_MIN_SUPPORT, _MIN_SUPPORT_FRACTION = 10, 0.05


def tune_threshold(
    options: DecisionOptions,
    y: np.ndarray,
    probabilities: np.ndarray,
    weight: np.ndarray | None,
    folds: np.ndarray | None,
) -> tuple[DecisionRule, np.ndarray, list[Diagnostic]]:
    """Return the rule that `options` specify, each row's outcome, and any warnings.

    A tuned rule is fitted to all rows, but each row's prediction uses a threshold tuned on the
    other folds. `folds` has a label for each row, and is needed only with a tuning target.
    """
    if options.tuning_target is None or folds is None:
        rule = options.build_rule(count_classes(probabilities))
        return rule, rule.predict_outcomes(probabilities), []
    options.validate_class_count(class_count := count_classes(probabilities))
    if options.min_accuracy is None:
        scores, y_true = get_positive_column(probabilities), y == 1
    else:  # the accuracy of the confident rows is a precision
        likeliest, scores = get_likeliest_classes(probabilities)
        y_true = y == likeliest
    weights = np.ones(len(y)) if weight is None else weight / weight.max()
    order = np.argsort(-scores)
    order = order[weights[order] > 0]

    def tune_on(rows: np.ndarray) -> tuple[DecisionRule, list[Diagnostic]]:
        search = _ThresholdSearch(scores[rows], y_true[rows], weights[rows])
        if options.min_accuracy is None:
            return search.find_rule(options)
        return search.find_abstaining_rule(float(options.min_accuracy), class_count)

    rule, diagnostics = tune_on(order)
    predicted = np.zeros(len(y), dtype=np.int16)
    for fold in np.unique(folds):
        in_fold = folds == fold
        other_rows = order[~in_fold[order]]
        fold_rule = tune_on(other_rows)[0] if len(other_rows) else rule
        predicted[in_fold] = fold_rule.predict_outcomes(probabilities[in_fold])
    return rule, predicted, diagnostics


def check_target(rule: DecisionRule, performance: ClassificationMetrics) -> list[Diagnostic]:
    """Warn if the whole confidence interval of the tuned metric misses the rule's target."""
    bound, _, metric = rule.criterion.partition("_")
    estimate = performance.metrics.get(metric)
    if rule.target is None or not estimate or estimate.low is None or estimate.high is None:
        return []
    if bound == "best" or (
        estimate.high >= rule.target if bound == "min" else estimate.low <= rule.target
    ):
        return []
    values = {"option": rule.criterion, "target": rule.target, "actual": estimate.value}
    return [Diagnostic("target_missed", values=values)]


class _ThresholdSearch:
    """Cumulative counts at each cut of descending scores, from no positive predictions to all."""

    def __init__(self, scores: np.ndarray, y_true: np.ndarray, weight: np.ndarray) -> None:
        last_of_tie = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        self.scores = scores[last_of_tie]
        self.row_counts = np.append(0, last_of_tie + 1)
        self.true_positives = np.append(0, np.cumsum(weight * y_true)[last_of_tie])
        self.predicted_positives = np.append(0, np.cumsum(weight)[last_of_tie])

    def find_rule(self, options: DecisionOptions) -> tuple[DecisionRule, list[Diagnostic]]:
        """Return the best rule that meets the target, or the closest with a warning."""
        if options.min_precision is not None:
            return self._find_precise_rule(options.min_precision)
        if options.min_recall is not None:
            required = options.min_recall * self.true_positives[-1] * (1 - _RELATIVE_TOLERANCE)
            cut = int(np.argmax(self.true_positives >= required))
            return self._build_rule(cut, "min_recall", options.min_recall), []
        target = options.max_flagged or 0
        rates = self.predicted_positives / self.predicted_positives[-1]
        cut = int(np.count_nonzero(rates <= target * (1 + _RELATIVE_TOLERANCE))) - 1
        values = {"target": float(target), "lowest_rate": float(rates[1])}
        diagnostics = [] if cut or not target else [Diagnostic("nothing_flagged", values=values)]
        return self._build_rule(cut, "max_flagged", target), diagnostics

    def find_abstaining_rule(
        self, target: float, class_count: int
    ) -> tuple[DecisionRule, list[Diagnostic]]:
        """Return the rule with the highest coverage at an accuracy of `target`."""
        cuts, best = self._find_precise_cuts(target)
        threshold, min_confidence = 0.5 if class_count == 2 else None, self._get_threshold(cuts[-1])
        if best >= target * (1 - _RELATIVE_TOLERANCE):
            return DecisionRule(threshold, None, "min_accuracy", target, min_confidence), []
        coverage = float(self.predicted_positives[cuts[-1]] / self.predicted_positives[-1])
        values = {"target": target, "accuracy": best, "coverage": coverage}
        diagnostic = Diagnostic("infeasible_accuracy", values=values)
        return DecisionRule(threshold, None, "best_accuracy", target, min_confidence), [diagnostic]

    def _find_precise_cuts(self, target: float) -> tuple[np.ndarray, float]:
        """Return the cuts that reach `target`, or else the best precision, and that precision."""
        min_support = np.clip(int(self.row_counts[-1] * _MIN_SUPPORT_FRACTION), 1, _MIN_SUPPORT)
        cuts = np.flatnonzero(self.row_counts >= min_support)
        precision = self.true_positives[cuts] / self.predicted_positives[cuts]
        best = float(precision.max())
        return cuts[precision >= min(target, best) * (1 - _RELATIVE_TOLERANCE)], best

    def _find_precise_rule(self, target: float) -> tuple[DecisionRule, list[Diagnostic]]:
        feasible, best = self._find_precise_cuts(target)
        cut = int(feasible[self.true_positives[feasible].argmax()])  # the fewest false positives
        if best >= target * (1 - _RELATIVE_TOLERANCE):
            return self._build_rule(cut, "min_precision", target), []
        recall = float(self.true_positives[cut] / self.true_positives[-1]) if best else 0.0
        values = {"target": float(target), "precision": best, "recall": recall}
        diagnostic = Diagnostic("infeasible_precision", values=values)
        return self._build_rule(cut, "best_precision", target), [diagnostic]

    def _build_rule(self, cut: int, criterion: Criterion, target: float) -> DecisionRule:
        return DecisionRule(self._get_threshold(cut), None, criterion, float(target))

    def _get_threshold(self, cut: int) -> float:
        """Return a short decimal between the scores on either side of `cut`."""
        if cut in (0, len(self.scores)):
            return 0.0 if cut else MAX_THRESHOLD
        above, below = self.scores[cut - 1 : cut + 1]
        midpoint = float(round_down((above + below) / 2, (above - below) / 4))
        return midpoint if midpoint > below else float(above)
