"""Phrases and sentences that the terminal summaries and the pages share."""

from collections.abc import Iterator

from oddsmith.formatting import format_metric
from oddsmith.metrics import Difference, Estimate
from oddsmith.results import EvaluationResult


def format_interval(estimate: Estimate | Difference) -> str:
    if estimate.low is None:
        return ""
    return f"{format_metric(estimate.low)} to {format_metric(estimate.high)}"


def format_estimate(estimate: Estimate) -> str:
    """Format a value with its interval, such as "0.81 (0.78 to 0.84)"."""
    value, interval = format_metric(estimate.value), format_interval(estimate)
    return f"{value} ({interval})" if interval else value


def describe_alternative_splits(result: EvaluationResult) -> Iterator[str]:
    for split in result.alternative_splits:
        subject = (
            f"On rows with an unseen {split.column}"
            if split.role == "group"
            else f"On the latest rows by {split.column}, with a model of the earlier ones"
        )
        auc, accuracy = (format_estimate(split.metrics[name]) for name in ("auc", "accuracy"))
        yield f"{subject}: AUC {auc}, accuracy {accuracy}."


def describe_abstention(result: EvaluationResult) -> str:
    metrics, rule = result.performance.metrics, result.rule
    text = f"It abstains {rule.abstention_description}."
    if not metrics["coverage"].value:
        return f"{text} It decides none of these rows."
    return (
        f"{text} Coverage is {format_estimate(metrics['coverage'])}, with an accuracy of "
        f"{format_estimate(metrics['accuracy'])}. The confusion matrix and its figures count only "
        "the rows decided."
    )
