"""The terminal summary and the report of a comparison."""

from collections.abc import Iterable, Iterator

from oddsmith.formatting import format_metric, format_p_value, format_threshold, truncate_text
from oddsmith.metrics import METRICS, Difference, ThresholdCurve
from oddsmith.report.descriptions import format_interval
from oddsmith.report.text_layout import format_table, format_warnings, join_sections, wrap_text
from oddsmith.validation.comparison import ComparedModel, ComparisonResult

_MAX_NAME_LENGTH = 20
_SUMMARY_METRICS = (
    "auc", "average_precision", "ks", "log_loss", "brier", "calibration_slope",
    "accuracy", "precision", "recall", "flagged", "coverage", "cost",
)  # fmt: skip
_ALL_METRICS = tuple(dict.fromkeys([*_SUMMARY_METRICS, *METRICS]))


def format_comparison(result: ComparisonResult) -> str:
    first, *later = result.models
    subject = _describe_subject(result)
    sections = [wrap_text(subject), format_warnings(result.diagnostics)]
    return join_sections([*sections, *(_format_pair(first, model) for model in later)])


def render_comparison(result: ComparisonResult) -> str:
    from oddsmith.report import figures
    from oddsmith.report.rendering import Chart, render_template

    first, *later = result.models
    curves: dict[str, ThresholdCurve] = {
        each.name: each.curve for each in result.models if each.curve
    }
    charts = [
        Chart(title, caption, plot(curves))
        for title, caption, plot in (
            ("ROC", "Cases caught, against false alarms raised.", figures.plot_roc_by_class),
            (
                "Precision and recall",
                "How often a flag is right, as recall rises.",
                figures.plot_precision_recall_by_class,
            ),
        )
        if curves
    ]
    return render_template(
        "comparison.html",
        result=result,
        subject=_describe_subject(result),
        pairs=[
            (model, describe_verdict(first, model), list(_build_rows(first, model, _ALL_METRICS)))
            for model in later
        ],
        charts=charts,
    )


def describe_verdict(first: ComparedModel, model: ComparedModel) -> str:
    """State whether the confidence interval of the difference in AUC excludes 0."""
    auc = model.differences.get("auc")
    if auc is None or auc.low is None or auc.high is None:
        return f"These rows cannot show whether {model.name} has a higher AUC than {first.name}."
    if auc.low <= 0 <= auc.high:
        return f"{model.name} does not clearly differ from {first.name} in AUC."
    return f"{model.name} has a {'higher' if auc.value > 0 else 'lower'} AUC than {first.name}."


def _describe_subject(result: ComparisonResult) -> str:
    classes = result.classes_by_code
    event = f"whether {result.target} is {classes[1]}" if len(classes) == 2 else result.target
    text = f"Predicting {event}, on the same {result.row_count:,} rows."
    thresholds = [
        f"{format_threshold(x.threshold)} for {x.name}"
        for x in result.models
        if x.threshold is not None
    ]
    return f"{text} Thresholds: {', '.join(thresholds)}." if thresholds else text


def _format_pair(first: ComparedModel, model: ComparedModel) -> Iterator[str]:
    yield from wrap_text(describe_verdict(first, model))
    names = [truncate_text(each.name, _MAX_NAME_LENGTH) for each in (first, model)]
    header = ["", *names, "difference", "95% interval", "p"]
    yield from format_table([header, *_build_rows(first, model, _SUMMARY_METRICS)])


def _build_rows(
    first: ComparedModel, model: ComparedModel, names: Iterable[str]
) -> Iterator[list[str]]:
    """Yield the title, both values and the difference, for each metric that either model has."""
    for name in names:
        estimates = [each.metrics.get(name) for each in (first, model)]
        if any(estimates):
            values = (format_metric(estimate.value if estimate else None) for estimate in estimates)
            yield [METRICS[name].title, *values, *_format_difference(model.differences.get(name))]


def _format_difference(difference: Difference | None) -> list[str]:
    if difference is None:
        return ["", "", ""]
    value = "+" * (difference.value > 0) + format_metric(difference.value)
    if difference.p is None:
        return [value, "", ""]
    return [value, format_interval(difference), format_p_value(difference.p)]
