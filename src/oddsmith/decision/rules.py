"""The rule that turns probabilities into predicted classes."""

from typing import Literal

import numpy as np
from msgspec import Struct

from oddsmith.formatting import format_number, format_percent, format_threshold
from oddsmith.metrics import (
    MAX_THRESHOLD,
    ClassificationMetrics,
    ScoredSample,
    count_classes,
    get_likeliest_classes,
    get_positive_column,
)

type Criterion = Literal[
    "default",
    "threshold",
    "costs",
    "min_recall",
    "min_precision",
    "best_precision",
    "max_flagged",
    "min_confidence",
    "min_accuracy",
    "best_accuracy",
]

_TARGET_DESCRIPTIONS = {
    "min_recall": "tuned for a recall of at least {}",
    "min_precision": "tuned for the highest recall at a precision of at least {}",
    "best_precision": "the most precise, as none reached a precision of {}",
    "max_flagged": "tuned to flag at most {} of rows",
    "min_accuracy": ", tuned for an accuracy of at least {}",
    "best_accuracy": ", the most accurate, as none reached {}",
}


class DecisionRule(Struct):
    """Maps probabilities to class codes.

    Attributes
    ----------
    threshold : float or None
        With two classes, class 1 is predicted from this probability up. With more it is None, and
        the prediction is the class of least expected cost, or without `costs` the most probable.
    costs : ndarray or None
        The cost of each true class (row) and predicted class (column).
    criterion : str
        How the rule was chosen. "best_precision" is the fallback of an infeasible "min_precision",
        and "best_accuracy" that of "min_accuracy".
    target : float or None
        The value of `criterion` that the threshold was tuned to.
    min_confidence : float or None
        The rule abstains where the most probable class has a lower probability.
    actions : dict
        The cost of each named action for each true class. The rule abstains where an action has
        a lower expected cost than every class.
    """

    threshold: float | None = None
    costs: np.ndarray | None = None
    criterion: Criterion = "threshold"
    target: float | None = None
    min_confidence: float | None = None
    actions: dict[str, list[float]] = {}

    def __post_init__(self) -> None:
        if self.threshold is not None and not 0 <= self.threshold <= MAX_THRESHOLD:
            raise ValueError("threshold is not between 0 and 1")
        if self.costs is not None and self.costs.shape != (len(self.costs),) * 2:
            raise ValueError("costs is not a square matrix")
        class_count = None if self.costs is None else len(self.costs)
        if any(len(costs) != class_count for costs in self.actions.values()):
            raise ValueError("actions and costs differ in their number of classes")

    @property
    def action_count(self) -> int:
        """The number of ways to abstain. `min_confidence` is one unnamed action."""
        return len(self.actions) if self.min_confidence is None else 1

    @property
    def cost_matrix(self) -> np.ndarray | None:
        """`costs`, with a further column for each action."""
        return None if self.costs is None else np.column_stack([self.costs, *self.actions.values()])

    @property
    def abstention_description(self) -> str:
        """A phrase that completes "It abstains ...", for a rule that does."""
        if self.min_confidence is None:
            return f"where {' or '.join(self.actions)} has a lower expected cost than any class"
        template = _TARGET_DESCRIPTIONS.get(self.criterion, "")
        reason = template.format(format_percent(self.target, digits=6))
        return f"below a confidence of {format_threshold(self.min_confidence)}{reason}"

    @property
    def description(self) -> str:
        """A phrase that completes "Threshold 0.2: ..." or "Each row gets ..."."""
        if self.threshold is None:
            return (
                "the likeliest class" if self.costs is None else "the class of least expected cost"
            )
        if self.criterion == "costs" and self.costs is not None:
            false_alarm, miss = map(format_number, compute_regrets(self.costs))
            return (
                f"the lowest expected cost when a miss costs {miss} and a false alarm {false_alarm}"
            )
        if self.criterion == "default" or self.min_confidence is not None:
            return "the default, which treats both mistakes alike"
        template = _TARGET_DESCRIPTIONS.get(self.criterion, "as given")
        return template.format(format_percent(self.target, digits=6))

    def predict_classes(self, probabilities: np.ndarray) -> np.ndarray:
        """Return class codes, ignoring abstention. `probabilities` may be class 1's alone."""
        if self.threshold is not None:
            return (get_positive_column(probabilities) >= self.threshold).view(np.int8)
        if self.costs is None:
            return probabilities.argmax(axis=1)
        return (probabilities @ self.costs).argmin(axis=1)

    def predict_outcomes(self, probabilities: np.ndarray) -> np.ndarray:
        """Return class codes, or where the rule abstains, the class count plus the action index."""
        codes, class_count = self.predict_classes(probabilities), count_classes(probabilities)
        if self.min_confidence is not None:
            confidence = get_likeliest_classes(probabilities)[1]
            return np.where(confidence >= self.min_confidence, codes.astype(np.intp), class_count)
        if not self.actions:
            return codes
        if class_count == 2:
            positive = get_positive_column(probabilities)
            probabilities = np.column_stack([1 - positive, positive])
        cheapest = (probabilities @ self.cost_matrix).argmin(axis=1)  # a class wins a tie
        return np.where(cheapest < class_count, codes, cheapest)

    def evaluate(
        self,
        y: np.ndarray,
        probabilities: np.ndarray,
        weight: np.ndarray | None = None,
        group: np.ndarray | None = None,
        predicted: np.ndarray | None = None,
    ) -> ClassificationMetrics:
        """Compute the metrics of this rule. `predicted` overrides its own outcomes."""
        if predicted is None:
            predicted = self.predict_outcomes(probabilities)
        sample = ScoredSample(
            y, probabilities, predicted, weight, group, self.cost_matrix, self.action_count
        )
        return sample.compute_metrics(self.threshold)


def compute_regrets(costs: np.ndarray) -> tuple[float, float]:
    """Return the costs of a false positive and a false negative, net of the correct prediction."""
    return float(costs[0, 1] - costs[0, 0]), float(costs[1, 0] - costs[1, 1])
