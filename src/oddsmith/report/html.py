"""The evaluation report: one offline HTML page that contains no rows of the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.export.scorecard import Scorecard
from oddsmith.formatting import format_class, format_metric
from oddsmith.metrics import Estimate, ThresholdCurve
from oddsmith.model import AnyShapeFunction, PairShapeFunction
from oddsmith.report import figures
from oddsmith.report.confusion import find_top_confusions
from oddsmith.report.descriptions import describe_abstention, describe_alternative_splits
from oddsmith.report.effects import plot_effect
from oddsmith.report.interactions import plot_interaction
from oddsmith.report.probability_scale import ProbabilityScale
from oddsmith.report.rendering import Chart, render_template
from oddsmith.report.segments import group_segments
from oddsmith.results import EvaluationResult

_MAX_EFFECTS = 120
_MAX_CONFUSIONS = 8
_MIN_ROWS_FOR_FINE_BINS = 2000
# The minimum skill score for each grade. Skill is 0 by chance and 1 if perfect: AUC 0.9 is 0.8.
_GRADES = ((0.94, "excellent"), (0.8, "very good"), (0.6, "good"), (0.4, "passable"), (0, "weak"))


def render_page(
    result: EvaluationResult,
    effects: Sequence[AnyShapeFunction] = (),
    scorecard: Scorecard | None = None,
) -> str:
    """Render `result`, with a chart for each of `effects`, which are in order of importance."""
    performance = result.performance
    if performance.curve is None:
        template, context = "multiclass.html", _build_multiclass_context(result)
    else:
        template, context = "binary.html", _build_binary_context(result, performance.curve)
    if performance.coverage_curve is not None:
        chart = Chart(
            "Accuracy against coverage",
            "The most confident rows first. The dot is the rule."
            + " Its costs can move it off the line." * bool(result.rule.actions),
            figures.plot_coverage(performance.coverage_curve, performance.metrics),
        )
        context |= {
            "base_template": template,
            "coverage_chart": chart,
            "abstention": describe_abstention(result),
        }
        template = "abstention.html"
    effects = [effect for effect in effects if effect.importance > 0]
    charts: dict[str, list[Chart]] = {"effects": [], "interactions": []}
    for effect in effects[:_MAX_EFFECTS]:
        chart = _build_effect_chart(effect, result.classes_by_code, effects[0].importance)
        charts["interactions" if effect.kind == "pair" else "effects"].append(chart)
    return render_template(
        template,
        **context,
        result=result,
        scorecard=scorecard,
        rule=result.rule,
        performance=performance,
        metrics=performance.metrics,
        segments=group_segments(result),
        alternative_splits=list(describe_alternative_splits(result)),
        **charts,
        has_bands=any(effect.standard_errors is not None for effect in effects),
        omitted_effect_count=len(effects[_MAX_EFFECTS:]),
    )


def _build_binary_context(result: EvaluationResult, curve: ThresholdCurve) -> dict[str, Any]:
    threshold, costs = result.rule.threshold, result.rule.costs
    assert threshold is not None
    confusion = result.performance.confusion
    rule_index = int(np.searchsorted(curve.thresholds, threshold))
    scale = ProbabilityScale.from_curve(curve, threshold)

    minimum, landmarks = None, {}
    if costs is not None and result.rule.criterion == "costs":
        mean_costs = curve.compute_cost(costs)
        index = mean_costs.argmin()
        if format_metric(mean_costs[index]) != format_metric(mean_costs[rule_index]):
            minimum = {"threshold": curve.thresholds[index], "cost": mean_costs[index]}
            landmarks = {"in theory": threshold, "these rows": minimum["threshold"]}
    cost_heading = ("Cost", "The mean cost of a row, at each threshold.")
    if costs is None:
        cost_heading = ("Mistakes", "Rows decided wrongly, at each threshold.")
    charts = [
        Chart(
            "ROC", "Cases caught, against false alarms raised.", figures.plot_roc(curve, threshold)
        ),
        Chart(
            "Precision and recall",
            "How often a flag is right, as recall rises.",
            figures.plot_precision_recall(curve, threshold),
        ),
        Chart(
            "Calibration",
            "Honest probabilities lie on the diagonal.",
            figures.plot_calibration(result.performance.calibration),
        ),
        Chart(
            "Lift",
            "How much richer in cases the top rows are.",
            figures.plot_lift(curve, threshold),
        ),
        Chart(*cost_heading, figures.plot_cost(curve, threshold, scale, costs, landmarks)),
        Chart(
            "Decision curve",
            "Cases caught per row, less false alarms weighted by the threshold's odds.",
            figures.plot_decision_curve(curve),
        ),
    ]
    bin_count = 50 if curve.row_count > _MIN_ROWS_FOR_FINE_BINS and not scale.logit_range else 25
    histograms = figures.plot_histograms(curve, threshold, scale, result.classes_by_code, bin_count)
    histograms["layout"]["xaxis"]["title"] = None  # the slider takes its space
    histograms["layout"]["margin"]["b"] = 20
    curve_counts = curve.false_positives[rule_index], curve.true_positives[rule_index]
    return {
        "charts": charts,
        "grade": _grade_discrimination(result.performance.metrics["auc"]),
        "histograms": histograms,
        "is_logit_scale": scale.logit_range is not None,
        "is_cross_fitted": not np.allclose(confusion[:, 1], curve_counts, rtol=1e-9),
        "empirical_minimum": minimum,
        "prevalence": curve.prevalence,
        "predicted_positive_rate": confusion[:, 1].sum() / result.performance.class_totals.sum(),
        "curve": {
            "thresholds": curve.thresholds.tolist(),
            "positions": scale.compute_positions(curve.thresholds).round(6).tolist(),
            "truePositives": curve.true_positives.tolist(),
            "falsePositives": curve.false_positives.tolist(),
            "ruleIndex": rule_index,
            "ruleConfusion": confusion.ravel().tolist(),
            "costs": None if costs is None else costs.ravel().tolist(),
        },
    }


def _build_multiclass_context(result: EvaluationResult) -> dict[str, Any]:
    performance = result.performance
    per_class = list(zip(result.classes_by_code, performance.per_class, strict=True))
    curves = {label: metrics.curve for label, metrics in per_class if metrics.curve is not None}
    subject = "Each class" if len(curves) == len(per_class) else "Each of the commonest classes"
    charts = [
        Chart("ROC", f"{subject} against the rest.", figures.plot_roc_by_class(curves)),
        Chart(
            "Precision and recall",
            "How often a prediction is right, as recall rises.",
            figures.plot_precision_recall_by_class(curves),
        ),
        Chart(
            "Calibration",
            "How often the likeliest class is right.",
            figures.plot_calibration(performance.calibration, "Share right"),
        ),
    ]
    return {
        "charts": charts,
        "grade": _grade_discrimination(performance.metrics["balanced_accuracy"]),
        "per_class": per_class,
        "majority_class": result.classes_by_code[performance.class_totals.argmax()],
        "top_confusions": find_top_confusions(performance.confusion, _MAX_CONFUSIONS),
    }


def _build_effect_chart(
    effect: AnyShapeFunction, classes: Sequence[object], max_importance: float
) -> Chart:
    contrast = effect.find_main_contrast()
    caption, note = f"{contrast.describe(classes)}.", ""
    if contrast.kind in ("range", "pair", "none"):  # the other captions start with the user's text
        caption = caption[0].upper() + caption[1:]
    if isinstance(effect, PairShapeFunction):
        figure = plot_interaction(effect)
    else:
        figure = plot_effect(effect, classes)
    if contrast.outputs:
        first, reference = (format_class(classes[code]) for code in contrast.outputs)
        note = {
            "pair": f"The odds of {first} against {reference}",
            "token": "The odds of each word's class against its nearest rival",
        }.get(contrast.kind, f"The odds of each class against {reference}")
    return Chart(effect.name, caption, figure, note, effect.importance / max_importance)


def _grade_discrimination(estimate: Estimate) -> str | None:
    """Describe `estimate` relative to its baseline. Return None if either is undefined."""
    value, baseline = estimate.value, estimate.baseline
    if value is None or baseline is None:
        return None
    if (value if estimate.high is None else estimate.high) < baseline:
        return "worse than chance"
    if (value if estimate.low is None else estimate.low) <= baseline:
        return "not clearly better than chance"
    skill = (value - baseline) / (1 - baseline)
    return next(grade for min_skill, grade in _GRADES if skill >= min_skill)
