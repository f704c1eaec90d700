"""The options that determine a decision rule, and their validation."""

import math
from numbers import Real

import numpy as np
from msgspec import Struct

from oddsmith.decision.rules import DecisionRule, compute_regrets
from oddsmith.errors import InputError, Parameter
from oddsmith.metrics import MAX_THRESHOLD

_TARGET_OPTIONS = ("min_recall", "min_precision", "max_flagged", "min_accuracy")
_THRESHOLD_OPTIONS = ("threshold", "min_recall", "min_precision", "max_flagged")
_FRACTION_OPTIONS = (*_THRESHOLD_OPTIONS, "min_confidence", "min_accuracy")
_ERROR_COST_OPTIONS = ("miss_cost", "false_alarm_cost")


class DecisionOptions(Struct, frozen=True, kw_only=True):
    """Costs, a threshold (beside which costs are only reported), one tuning target, or nothing."""

    threshold: float | None = None
    miss_cost: float | None = None
    false_alarm_cost: float | None = None
    costs: np.ndarray | None = None
    min_recall: float | None = None
    min_precision: float | None = None
    max_flagged: float | None = None
    min_confidence: float | None = None
    min_accuracy: float | None = None
    actions: dict[str, list[float]] = {}  # the further columns of the table that gave `costs`

    def __post_init__(self) -> None:
        for names, maximum, expected in (
            (_FRACTION_OPTIONS, 1, "a number from 0 to 1 (0.8 for 80%)"),
            (_ERROR_COST_OPTIONS, math.nextafter(math.inf, 0), "a finite number and not negative"),
        ):
            for name in self._get_given(*names):
                value = getattr(self, name)
                if not isinstance(value, Real) or not 0 <= float(value) <= maximum:
                    raise InputError(t"{Parameter(name)} must be {expected}, not {value!r}.")
        self._validate_exclusive_options()
        if (costs := self.cost_matrix) is not None:
            _validate_costs(costs)

    @property
    def tuning_target(self) -> str | None:
        """The name of the option that the rule must be tuned to, if one is given."""
        return next(iter(self._get_given(*_TARGET_OPTIONS)), None)

    @property
    def cost_matrix(self) -> np.ndarray | None:
        if not self._get_given(*_ERROR_COST_OPTIONS):
            return self.costs
        miss = 1 if self.miss_cost is None else self.miss_cost
        false_alarm = 1 if self.false_alarm_cost is None else self.false_alarm_cost
        return np.array([[0, false_alarm], [miss, 0]], dtype=float)

    def validate_class_count(self, class_count: int) -> None:
        if class_count > 2 and (
            given := self._get_given(*_THRESHOLD_OPTIONS, *_ERROR_COST_OPTIONS)
        ):
            raise InputError(
                t"{Parameter(given[0])} needs two classes, and there are {class_count}. Set some "
                t"against the rest with {Parameter('positive')}, or give {Parameter('costs')}."
            )
        if self.costs is not None and len(self.costs) != class_count:
            raise InputError(t"{Parameter('costs')} needs a row for each of {class_count} classes.")

    def build_rule(self, class_count: int) -> DecisionRule:
        """Return the rule. A `tuning_target` needs held-out rows, and `tune_threshold` instead."""
        self.validate_class_count(class_count)
        costs = self.cost_matrix
        if self.threshold is not None:
            return DecisionRule(float(self.threshold), costs)
        default_threshold = 0.5 if class_count == 2 else None
        if self.min_confidence is not None:
            return DecisionRule(
                default_threshold,
                criterion="min_confidence",
                min_confidence=float(self.min_confidence),
            )
        if costs is None:
            return DecisionRule(default_threshold, criterion="default")
        if class_count > 2:
            return DecisionRule(None, costs, "costs", actions=self.actions)
        false_alarm, miss = compute_regrets(costs)
        threshold = false_alarm / (false_alarm + miss) if miss else MAX_THRESHOLD
        return DecisionRule(threshold, costs, "costs", actions=self.actions)

    def _get_given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def _validate_exclusive_options(self) -> None:
        costs = self._get_given(*_ERROR_COST_OPTIONS)[:1] + self._get_given("costs")
        rules = self._get_given(*_FRACTION_OPTIONS) + (costs if self.threshold is None else [])[:1]
        for given in (costs, rules):
            if len(given) > 1:
                raise InputError(
                    t"{Parameter(given[0])} and {Parameter(given[1])} conflict: each sets the "
                    t"decision rule. Give one of them."
                )


def _validate_costs(costs: np.ndarray) -> None:
    if not (np.isfinite(costs) & (costs >= 0)).all():
        raise InputError(t"Every cost in {Parameter('costs')} must be finite and not negative.")
    if (costs == costs[:, :1]).all():
        raise InputError("Every prediction costs the same. Give an error a higher cost.")
    if len(costs) == 2 and min(compute_regrets(costs)) < 0:
        raise InputError(
            t"In {Parameter('costs')} an error is cheaper than the correct prediction. Rows are "
            t"the true class and columns the predicted one."
        )
