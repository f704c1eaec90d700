"""`Evaluation`, and `evaluate` for the probabilities of any model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import structs

from oddsmith.api.prediction_inputs import (
    read_groups,
    read_scores,
    read_segmentations,
    read_weights,
)
from oddsmith.api.reportable import Reportable
from oddsmith.decision import DecisionOptions, check_target, tune_threshold
from oddsmith.decision.cost_matrix import read_cost_matrix
from oddsmith.diagnostics import Diagnostic
from oddsmith.metrics import Estimate, Segment
from oddsmith.results import EvaluationResult, Label
from oddsmith.validation.folds import assign_shuffled_folds
from oddsmith.validation.sample_size import check_sample_size
from oddsmith.validation.segments import evaluate_segments

if TYPE_CHECKING:
    from oddsmith.export.scorecard import Scorecard
    from oddsmith.model import AnyShapeFunction


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Reportable):
    """Metrics with confidence intervals.

    `str` gives the terminal summary, and a notebook displays the report.
    """

    result: EvaluationResult
    effects: Sequence["AnyShapeFunction"] = ()  # noqa: UP037  (inspect.signature would evaluate it)
    scorecard: "Scorecard | None" = None  # noqa: UP037

    @property
    def classes(self) -> list[Label]:
        """The labels in sorted order."""
        return self.result.classes

    @property
    def positive(self) -> Label | None:
        """The positive class; None with three or more classes."""
        return self.result.positive

    @property
    def threshold(self) -> float | None:
        """The decision threshold; None with three or more classes."""
        return self.result.rule.threshold

    @property
    def metrics(self) -> dict[str, Estimate]:
        """Each metric by name, such as "auc"."""
        return self.result.performance.metrics

    @property
    def per_class(self) -> dict[Label, dict[str, Estimate]]:
        """With three or more classes, the metrics of each against the rest."""
        per_class = self.result.performance.per_class
        return {label: each.metrics for label, each in zip(self.classes, per_class, strict=False)}

    @property
    def confusion(self) -> np.ndarray:
        """Rows are the truth and columns the prediction, in the order of `classes`."""
        return self.result.confusion

    @property
    def segments(self) -> list[Segment]:
        """The metrics for each level of the `by` columns."""
        return self.result.segments

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self.result.diagnostics

    def as_dict(self) -> dict[str, Any]:
        result = self.result
        summary = {
            "target": result.target,
            "classes": self.classes,
            "positive": self.positive,
            "rows": result.row_count,
            "left_out": list(map(str, result.exclusions)),
            "evaluated_on": str(result.validation_method),
            "evaluated_rows": result.performance.row_count,
            "threshold": self.threshold,
            "rule": result.rule.description,
            "columns": [
                {"name": each.name, "kind": each.kind, "note": each.note} for each in result.columns
            ],
            "pairs": [list(each.columns) for each in self.effects if hasattr(each, "columns")],
            "metrics": serialize_estimates(self.metrics),
            "confusion": self.confusion.tolist(),
            "warnings": self.warnings,
        }
        if self.per_class:
            summary["per_class"] = [
                {"class": label, "metrics": serialize_estimates(metrics)}
                for label, metrics in self.per_class.items()
            ]
        if (curve := result.performance.curve) is not None:
            columns = curve.compute_decision_curve()._asdict()
            summary["decision_curve"] = {name: each.tolist() for name, each in columns.items()}
        if result.rule.action_count:
            summary["abstention"] = _serialize_abstention(result)
        if self.segments:
            summary["segments"] = list(map(_serialize_segment, self.segments))
        if result.alternative_splits:
            summary["alternative_splits"] = [
                {
                    split.role: split.column,
                    "rows": split.row_count,
                    "metrics": serialize_estimates(split.metrics),
                }
                for split in result.alternative_splits
            ]
        return summary

    def html(self) -> str:
        from oddsmith.report.html import render_page

        return render_page(self.result, self.effects, self.scorecard)

    def __repr__(self) -> str:
        from oddsmith.report.terminal import format_summary

        return format_summary(self.result, self.effects)


def evaluate(
    y: Any,
    probabilities: Any,
    positive: object = None,
    threshold: float | None = None,
    weight: Any = None,
    *,
    group: Any = None,
    by: Any = None,
    classes: Any = None,
    miss_cost: float | None = None,
    false_alarm_cost: float | None = None,
    costs: Any = None,
    min_recall: float | None = None,
    min_precision: float | None = None,
    max_flagged: float | None = None,
    min_confidence: float | None = None,
    min_accuracy: float | None = None,
) -> Evaluation:
    """Evaluate any model's probabilities against the true labels.

    Parameters
    ----------
    y : array-like of shape (rows,)
        The true labels.
    probabilities : array-like of shape (rows, classes) or (rows,)
        One column per class, or that of the positive class alone.
    positive : label, optional
        The positive class. A single column needs it, unless the labels are a pair such as 0/1.
    threshold : float, optional
        Predict the positive class from this probability up. The default is 0.5.
    weight : array-like of shape (rows,), optional
        Sampling weights.
    group : array-like of shape (rows,), optional
        Rows with equal values are treated as correlated.
    by : data frame, mapping of arrays, or array-like of shape (rows,), optional
        Also report the metrics for each level of these columns.
    classes : sequence of labels, optional
        The class of each column of `probabilities`. The default is the sorted labels.
    miss_cost, false_alarm_cost : float, optional
        The costs of a false negative and a false positive, which set the threshold.
    costs : path, data frame, mapping or array, optional
        The cost of each true class (row) and prediction or action (column).
    min_recall, min_precision, max_flagged : float, optional
        A target to tune the threshold to. Its metrics are cross-fitted over five folds.
    min_confidence, min_accuracy : float, optional
        Abstain where the likeliest class has a probability under `min_confidence`, or on as few
        rows as give the rest an accuracy of `min_accuracy`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import oddsmith
    >>> oddsmith.evaluate([0, 1, 0, 1], [0.1, 0.5, 0.5, 0.9]).metrics["auc"].value
    0.875
    """
    classes_by_code, codes, scores = read_scores(y, probabilities, positive, classes)
    weight, group = read_weights(weight, len(codes)), read_groups(group, len(codes))
    matrix, actions = (None, {}) if costs is None else read_cost_matrix(costs, classes_by_code)
    options = DecisionOptions(
        threshold=None if len(classes_by_code) > 2 and threshold == 0.5 else threshold,
        miss_cost=miss_cost,
        false_alarm_cost=false_alarm_cost,
        costs=matrix,
        actions=actions,
        min_confidence=min_confidence,
        min_accuracy=min_accuracy,
        min_recall=min_recall,
        min_precision=min_precision,
        max_flagged=max_flagged,
    )
    folds = None
    if options.tuning_target:
        folds = assign_shuffled_folds(np.arange(len(codes)) if group is None else group)
    rule, predicted, diagnostics = tune_threshold(options, codes, scores, weight, folds)
    performance = rule.evaluate(codes, scores, weight, group, predicted)
    zero_weight_count = len(codes) - performance.row_count
    exclusion = Diagnostic("zero_weight_scores", values={"row_count": zero_weight_count})
    name = getattr(y, "name", None)
    return Evaluation(
        EvaluationResult(
            target=name if isinstance(name, str) and name else "y",
            classes=sorted(classes_by_code),
            positive=classes_by_code[1] if len(classes_by_code) == 2 else None,
            row_count=performance.row_count,
            exclusions=[exclusion] if zero_weight_count else [],
            validation_method=Diagnostic("given_scores"),
            diagnostics=[
                *(diagnostics or check_target(rule, performance)),
                *check_sample_size(codes, weight, classes_by_code),
            ],
            rule=rule,
            performance=performance,
            segments=list(
                evaluate_segments(
                    read_segmentations(by, len(codes)),
                    rule,
                    codes,
                    scores,
                    weight,
                    group,
                    predicted,
                )
            ),
            command=_format_call(
                classes_by_code, options, weight=weight, group=group, by=by, classes=classes
            ),
        )
    )


def _format_call(classes_by_code: list[Label], options: DecisionOptions, **arrays: object) -> str:
    """Format the call, with arrays shown by name so that no rows reach a report."""
    settings = {
        "positive": classes_by_code[1] if len(classes_by_code) == 2 else None
    } | structs.asdict(options)
    arrays["costs"] = settings.pop("costs")
    del settings["actions"]
    arguments = [f"{name}={value!r}" for name, value in settings.items() if value is not None]
    arguments += [f"{name}={name}" for name, value in arrays.items() if value is not None]
    return f"oddsmith.evaluate({', '.join(['y', 'probabilities', *arguments])})"


def _serialize_abstention(result: EvaluationResult) -> dict[str, Any]:
    rule, counts, curve = (
        result.rule,
        result.performance.abstentions,
        result.performance.coverage_curve,
    )
    assert counts is not None and curve is not None
    is_defined = curve.predicted_positive_rate > 0
    return {
        "min_confidence": rule.min_confidence,
        "actions": dict(zip(rule.actions, counts.sum(axis=0).tolist(), strict=False)),
        "curve": {
            "confidence": curve.thresholds[is_defined].tolist(),
            "coverage": curve.predicted_positive_rate[is_defined].tolist(),
            "accuracy": curve.precision[is_defined].tolist(),
        },
    }


def _serialize_segment(segment: Segment) -> dict[str, Any]:
    return {
        "column": segment.column,
        "level": segment.level,
        "rows": segment.row_count,
        "small": segment.is_small,
        "flagged": segment.metrics.get("flagged", Estimate(None)).value,
        "metrics": serialize_estimates(segment.metrics),
        "ratios": serialize_estimates(segment.ratios),
    }


def serialize_estimates(metrics: dict[str, Estimate]) -> dict[str, dict[str, Any]]:
    return {name: structs.asdict(estimate) for name, estimate in metrics.items()}
