"""Decide: the confusion matrix and the cost of a threshold on held-out probabilities."""

from functools import lru_cache
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from oddsmith.decision import DecisionOptions
from oddsmith.errors import InputError
from oddsmith.estimators import LogisticRegression
from oddsmith.formatting import format_count, format_metric, format_number, format_threshold
from oddsmith.lab.controls import BaseControls, View
from oddsmith.lab.plot_data import split_sample
from oddsmith.lab.samples import MAX_ROWS, Sample
from oddsmith.lab.snippets import Script
from oddsmith.metrics import MAX_THRESHOLD, Estimate, ScoredSample
from oddsmith.metrics.curves import compute_threshold_curve, round_down
from oddsmith.metrics.statistic import to_estimate
from oddsmith.report import figures, theme
from oddsmith.report.probability_scale import ProbabilityScale
from oddsmith.report.traces import Figure

PATIENT_COUNT = 5_000
_METRIC_NAMES = ("accuracy", "precision", "recall", "f1", "auc", "cost")
_SLIDER_STOP_COUNT = 101
_MAX_RARE_PREVALENCE = 0.1
_FIT_STATEMENT = "p = LogisticRegression().fit(X, y).predict_proba(X_test)[:, 1]"

Cost = Annotated[float, Meta(ge=0.001, le=1e6)]


class Controls(BaseControls, frozen=True):
    """A `column` of None or "" selects every column."""

    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.5
    miss: Cost = 1.0
    alarm: Cost = 1.0
    rare: bool = False


class Predictions(NamedTuple):
    y: np.ndarray
    p: np.ndarray
    classes: list[str]
    notes: list[str]
    script: Script  # defines y_test and p

    def compute_cost(self, threshold: float, controls: Controls) -> float:
        is_flagged = self.p >= threshold
        return float(
            np.where(self.y, controls.miss * ~is_flagged, controls.alarm * is_flagged).mean()
        )


def build_view(controls: Controls, sample: Sample | None) -> View:
    if sample is None:
        predictions = _simulate_predictions(100 if controls.rare else 2)
    else:
        positive = controls.positive or sample.classes[0]
        predictions = _predict_test_rows(sample, controls.column, positive)
    threshold, classes = controls.threshold, predictions.classes
    options = DecisionOptions(
        threshold=threshold, miss_cost=controls.miss, false_alarm_cost=controls.alarm
    )
    rule = options.build_rule(2)
    rows = ScoredSample(
        predictions.y, predictions.p, rule.predict_classes(predictions.p), costs=rule.costs
    )
    curve, confusion = compute_threshold_curve(rows.scores, threshold), rows.outcome_counts
    bayes = controls.alarm / (controls.alarm + controls.miss)
    empirical = _minimize_empirical_cost(predictions, controls, bayes)
    scale = ProbabilityScale.from_curve(curve, 0.5, bayes)
    landmarks = {"in theory": bayes, "these rows": empirical}
    cost_figure = figures.plot_cost(curve, threshold, scale, rule.costs, landmarks)
    statements = [
        "",
        f"costs = dict(miss_cost={controls.miss}, false_alarm_cost={controls.alarm})",
        f"result = evaluate(y_test, p, threshold={threshold}, **costs)",
        "print(result.confusion)",
        f"for name in {_METRIC_NAMES}:".replace("'", '"'),
        "    print(name, result.metrics[name].value)",
    ]
    imports = ["from oddsmith import LogisticRegression, evaluate"]
    return {
        "classes": classes,
        "dataNotes": predictions.notes,
        "figures": {
            "histograms": figures.plot_histograms(curve, threshold, scale, classes),
            "roc": _shrink_figure(figures.plot_roc(curve, threshold)),
            "cost": _shrink_figure(cost_figure),
        },
        "config": theme.PLOTLY_CONFIG,
        "confusion": confusion,
        "metrics": _format_metrics(rows),
        "thresholdStops": scale.compute_stops(_SLIDER_STOP_COUNT),
        "bayesThreshold": bayes,
        "empiricalThreshold": min(empirical, 1),
        "notes": [
            *_describe_confusion(confusion, classes, threshold),
            *_describe_costs(predictions, controls, bayes, empirical),
        ],
        "code": str(predictions.script.extend(imports, statements)),
    }


@lru_cache(maxsize=2)
def _simulate_predictions(period: int) -> Predictions:
    """Simulate patients of whom every `period`th is positive."""
    y = (np.arange(PATIENT_COUNT) % period == 0).astype(int)
    X, X_test = 1.8 * y[:, None] + np.random.RandomState(0).normal(size=(2, PATIENT_COUNT, 1))
    p = LogisticRegression().fit(X, y).predict_proba(X_test)[:, 1]
    statements = [
        f"y = y_test = (np.arange({PATIENT_COUNT}) % {period} == 0).astype(int)",
        f"noise = np.random.RandomState(0).normal(size=(2, {PATIENT_COUNT}, 1))",
        "X, X_test = 1.8 * y[:, None] + noise",
        _FIT_STATEMENT,
    ]
    note = (
        f"Simulated patients, of whom {1 / period:.0%} are ill, each with one noisy test result. "
        f"The model learns from {PATIENT_COUNT:,} and is judged on {PATIENT_COUNT:,} others."
    )
    return Predictions(y, p, ["well", "ill"], [note], Script(["import numpy as np"], statements))


@lru_cache(maxsize=8)
def _predict_test_rows(sample: Sample, column: str | None, positive: str) -> Predictions:
    split, script = split_sample(sample, (column,) if column else None, (positive,), MAX_ROWS)
    if np.ptp(split.y) == 0 or np.ptp(split.y_test) == 0:
        raise InputError(
            f"There are too few rows of one class to both learn {positive!r} and judge it."
        )
    p = LogisticRegression().fit(split.X, split.y).predict_proba(split.X_test)[:, 1]
    script = script.extend([], ["X_test, y_test = split.X_test, split.y_test", _FIT_STATEMENT])
    classes = sample.get_class_names([positive])
    return Predictions(split.y_test, p, classes, split.notes + sample.notes, script)


def _minimize_empirical_cost(predictions: Predictions, controls: Controls, default: float) -> float:
    """Return a round threshold with the lowest cost on these rows, or `default` if it has it."""
    probabilities, indices = np.unique(predictions.p, return_inverse=True)
    # Raising the threshold past a row adds a miss if it is positive, and else saves a false alarm.
    increments = np.bincount(indices, np.where(predictions.y, controls.miss, -controls.alarm))
    index = np.append(0, increments.cumsum()).argmin()
    if index == len(probabilities):  # flag no row
        best = 1.0 if probabilities[-1] < 1 else MAX_THRESHOLD
    else:
        spacing = np.diff(probabilities, prepend=0)[index]
        best = float(round_down(probabilities[index], spacing / 2))
    return min(
        (default, best), key=lambda value: round(predictions.compute_cost(value, controls), 12)
    )


def _format_metrics(rows: ScoredSample) -> View:
    """Format the displayed metrics. The statistics that follow them are not computed."""
    statistics = (pair for pair in rows.compute_statistics() if pair[0] in _METRIC_NAMES)
    return {
        name: _format_estimate(name, to_estimate(statistic))
        for name, statistic in islice(statistics, len(_METRIC_NAMES))
    }


def _format_estimate(name: str, estimate: Estimate) -> View:
    def format_value(value: float | None) -> str:
        if value is None:
            return "undefined"
        return (
            f"{value:.1%}" if name in ("accuracy", "precision", "recall") else format_metric(value)
        )

    return {
        "value": format_value(estimate.value),
        "baseline": format_value(estimate.baseline),
        "reason": estimate.reason,
    }


def _shrink_figure(figure: Figure) -> Figure:
    """Fit `figure` to a small card. Fixed margins also save Plotly a layout pass on each redraw."""
    layout = figure["layout"]
    layout["font"]["size"] = 10
    layout["margin"] = {"l": 50, "r": 14, "t": 20, "b": 36}
    layout["xaxis"]["automargin"] = layout["yaxis"]["automargin"] = False
    return figure


def _describe_confusion(confusion: np.ndarray, classes: list[str], threshold: float) -> list[str]:
    (tn, fp), (fn, tp) = confusion.tolist()
    total = tn + fp + fn + tp
    notes = [
        f"At a threshold of {format_threshold(threshold)} the model catches {tp:,} of the "
        f"{fn + tp:,} that are {classes[1]}, with {format_count(fp, 'false alarm')}."
    ]
    if fn + tp < _MAX_RARE_PREVALENCE * total:
        notes.append(
            f"Its accuracy is {(tn + tp) / total:.1%}, but always answering {classes[0]} scores "
            f"{(tn + fp) / total:.1%} without any model."
        )
    return notes


def _describe_costs(
    predictions: Predictions, controls: Controls, bayes: float, empirical: float
) -> list[str]:
    alarm, miss = format_number(controls.alarm), format_number(controls.miss)
    bayes_cost, empirical_cost = (
        format_metric(predictions.compute_cost(threshold, controls))
        for threshold in (bayes, empirical)
    )
    theory = (
        f"In theory, flagging pays from a probability of {alarm} / ({alarm} + {miss}) = "
        f"{format_threshold(bayes)}, which costs {bayes_cost} a row here."
    )
    if empirical == bayes:
        return [f"{theory} No other threshold costs less on these rows."]
    return [
        f"{theory} On these rows the cheapest threshold is "
        f"{format_threshold(empirical)}, at {empirical_cost}.",
        "The theory is about new rows, and assumes that the probabilities are right. The cheapest "
        "here was picked in hindsight, so part of its gain is luck.",
    ]
