"""Figures of classification metrics.

In a figure that takes a `threshold`, the last trace is a marker and the one before it has
a point for each of the curve's thresholds, so a page can move the marker without Python.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddsmith.formatting import format_percent, format_threshold
from oddsmith.metrics import CalibrationCurve, Estimate, ThresholdCurve
from oddsmith.report.probability_scale import ProbabilityScale
from oddsmith.report.theme import (
    ACCENT,
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    SERIES,
    TIMES,
    build_axis,
    build_layout,
    set_opacity,
)
from oddsmith.report.traces import (
    Figure,
    Trace,
    build_baseline,
    build_line,
    build_percent_axis,
    encode_numbers,
    escape_label,
    get_series_style,
)

_MIN_STABLE_RECALL = 0.02  # below it, precision and lift rest on too few rows to set an axis
_MIN_PLOTTED_COVERAGE = 0.02  # below it, the accuracy rests on too few rows
_MAX_COST_RATIO = 3  # the cost axis ends at this multiple of the baseline's or the rule's cost


def plot_roc(curve: ThresholdCurve, threshold: float) -> Figure:
    fill = {"fill": "tozeroy", "fillcolor": set_opacity(ACCENT, 0.08)}
    x, y = curve.false_positive_rate, curve.recall
    traces = _build_threshold_traces(curve, threshold, x, y, "recall %{y:.1%}", **fill)
    layout = build_layout(build_percent_axis("False alarm rate"), build_percent_axis("Recall"))
    return {"data": [build_baseline([0, 1], [0, 1]), *traces], "layout": layout}


def plot_precision_recall(curve: ThresholdCurve, threshold: float) -> Figure:
    x, y = curve.recall, curve.precision
    traces = _build_threshold_traces(curve, threshold, x, y, "precision %{y:.1%}")
    y_axis = build_percent_axis("Precision", min(1.0, 1.5 * _find_stable_maximum(curve, y)))
    layout = build_layout(build_percent_axis("Recall"), y_axis)
    return {"data": [build_baseline([0, 1], [curve.prevalence] * 2), *traces], "layout": layout}


def plot_lift(curve: ThresholdCurve, threshold: float) -> Figure:
    x, y = curve.predicted_positive_rate, curve.lift
    traces = _build_threshold_traces(curve, threshold, x, y, "lift %{y:.2f}")
    y_axis = build_axis("Lift", range=[0, 1.15 * _find_stable_maximum(curve, y)], ticksuffix=TIMES)
    layout = build_layout(build_percent_axis("Rows flagged"), y_axis)
    return {"data": [build_baseline([0, 1], [1, 1]), *traces], "layout": layout}


def plot_cost(
    curve: ThresholdCurve,
    threshold: float,
    scale: ProbabilityScale,
    costs: np.ndarray | None = None,
    landmarks: Mapping[str, float] | None = None,
) -> Figure:
    """Plot the mean cost at each threshold, or the error rate if `costs` is None.

    Each of `landmarks`, a threshold by name, is drawn as a vertical line with a legend entry.
    """
    x = scale.compute_positions(curve.thresholds)
    y = curve.compute_cost(1 - np.eye(2) if costs is None else costs)
    baseline = min(y[0], y[-1])
    rule_cost = y[np.searchsorted(curve.thresholds, threshold)]
    y_max = 1.05 * (min(y.max(), _MAX_COST_RATIO * max(baseline, rule_cost)) or 1.0)
    traces = [build_baseline([0, 1], [baseline] * 2)]
    for index, (name, landmark) in enumerate((landmarks or {}).items()):
        style = get_series_style(index + 1, f"{name}: {format_threshold(landmark)}")
        style["line"] |= {"color": SERIES[2 * index], "width": 1.5}
        traces.append(build_line([scale.compute_positions(landmark)] * 2, [0, y_max], **style))
    traces += _build_threshold_traces(curve, threshold, x, y, "%{y:.3~g} a row")
    y_axis = (
        build_axis("Rows wrong", tickformat="~%") if costs is None else build_axis("Cost per row")
    )
    y_axis["range"] = encode_numbers([0, y_max])
    x_axis = scale.build_axis("Threshold", range=[-0.02, 1.02])
    return {"data": traces, "layout": build_layout(x_axis, y_axis)}


def plot_histograms(
    curve: ThresholdCurve,
    threshold: float,
    scale: ProbabilityScale,
    labels: Sequence[object],
    bin_count: int = 25,
) -> Figure:
    """Plot each class's probabilities: positives above the axis, and negatives below it.

    A bar's height is the square root of its density within the class, which keeps a rare class
    and the tails visible. `labels` is (negative, positive).
    """
    # Counts are known only at the curve's thresholds, so each bin edge moves up to the next one.
    positions = scale.compute_positions(curve.thresholds)
    inner = np.searchsorted(positions, np.arange(1, bin_count) / bin_count - 1e-9)
    edges = np.unique([0, *inner[positions[inner] < 1], len(positions) - 1])
    widths = np.diff(positions[edges])
    limits = [format_threshold(min(limit, 1)) for limit in curve.thresholds[edges]]
    bars = []
    for label, cumulative, sign, color in (
        (labels[1], curve.true_positives, 1, POSITIVE),
        (labels[0], curve.false_positives, -1, NEGATIVE),
    ):
        counts = np.abs(np.diff(cumulative[edges]))
        density = counts / (counts.sum() or 1) / np.maximum(widths * bin_count, 1)
        bars.append(
            {
                "type": "bar",
                "name": escape_label(label),
                "showlegend": True,
                "x": encode_numbers(positions[edges[:-1]] + widths / 2),
                "y": encode_numbers(sign * np.sqrt(density)),
                "width": encode_numbers(0.88 * widths),
                "marker": {"color": color},
                "customdata": encode_numbers(counts),
                "hovertext": list(map("{} to {}".format, limits[:-1], limits[1:], strict=True)),
                "hovertemplate": "%{customdata:,.0f} rows from %{hovertext}<extra></extra>",
            }
        )
    position = float(scale.compute_positions(threshold))
    marker = {"type": "line", "x0": position, "x1": position, "yref": "paper", "y0": 0, "y1": 1}
    layout = build_layout(
        scale.build_axis("Probability given", range=[0, 1], automargin=False, showgrid=False),
        build_axis(visible=False, automargin=False),
        barmode="overlay",
        margin={"l": 11, "r": 11, "t": 28, "b": 44},
        shapes=[marker | {"line": {"color": ACCENT, "width": 2.5}}],
    )
    return {"data": bars, "layout": layout}


def plot_decision_curve(curve: ThresholdCurve) -> Figure:
    threshold, net_benefit, flag_all = curve.compute_decision_curve()
    hover = "threshold %{x:.0%}: net benefit %{y:.3~g}"
    everyone: Trace = {
        "line": {"color": NEUTRAL, "width": 1.5},
        "name": "flag all",
        "showlegend": True,
    }
    traces = [
        build_baseline([0, 1], [0, 0]),
        build_line(threshold, flag_all, **everyone),
        build_line(threshold, net_benefit, hover=hover, name="model", showlegend=True),
    ]
    top = curve.prevalence or 1.0
    y_axis = build_axis("Net benefit", range=[-0.2 * top, 1.05 * top])
    return {"data": traces, "layout": build_layout(build_percent_axis("Threshold"), y_axis)}


def plot_coverage(curve: ThresholdCurve, metrics: Mapping[str, Estimate]) -> Figure:
    """Plot the accuracy of the most confident rows against their share, and mark the rule."""
    shown = curve.predicted_positive_rate >= _MIN_PLOTTED_COVERAGE
    confidence = list(map(format_threshold, curve.thresholds[shown]))
    hover = "confidence from %{customdata}: accuracy %{y:.1%} on %{x:.1%} of rows"
    coverage, accuracy = curve.predicted_positive_rate[shown], curve.precision[shown]
    traces = [build_line(coverage, accuracy, hover=hover, customdata=confidence)]
    x, y = (metrics[name].value for name in ("coverage", "accuracy"))
    if x and y is not None:
        marker: Trace = {"size": 12, "color": POSITIVE}
        hover = f"the rule: accuracy {format_percent(y)} on {format_percent(x)} of rows"
        traces.append(
            build_line(x, y, hover=hover, mode="markers", marker=marker, cliponaxis=False)
        )
    y_axis = build_axis("Accuracy", tickformat="~%")
    return {"data": traces, "layout": build_layout(build_percent_axis("Coverage"), y_axis)}


def plot_calibration(bins: CalibrationCurve, y_title: str = "Rate seen") -> Figure:
    maximum = min(1.0, 1.1 * max(bins.predicted.max(), bins.high.max()))
    error_bars = {
        "array": encode_numbers(bins.high - bins.observed),
        "arrayminus": encode_numbers(bins.observed - bins.low),
        "color": set_opacity(ACCENT, 0.55),
        "thickness": 1.5,
        "width": 0,
    }
    style: Trace = {"mode": "lines+markers", "marker": {"size": 7}, "error_y": error_bars}
    line = build_line(bins.predicted, bins.observed, hover="given %{x:.1%}, seen %{y:.1%}", **style)
    axes = (build_percent_axis(title, maximum) for title in ("Probability given", y_title))
    return {"data": [build_baseline([0, 1], [0, 1]), line], "layout": build_layout(*axes)}


def plot_roc_by_class(curves: Mapping[Any, ThresholdCurve]) -> Figure:
    lines = {label: (curve.false_positive_rate, curve.recall) for label, curve in curves.items()}
    figure = _plot_by_class(lines, "False alarm rate", "Recall")
    figure["data"].insert(0, build_baseline([0, 1], [0, 1]))
    return figure


def plot_precision_recall_by_class(curves: Mapping[Any, ThresholdCurve]) -> Figure:
    lines = {label: (curve.recall, curve.precision) for label, curve in curves.items()}
    return _plot_by_class(lines, "Recall", "Precision")


def _plot_by_class(
    lines: Mapping[Any, tuple[np.ndarray, np.ndarray]], x_title: str, y_title: str
) -> Figure:
    hover = "%{fullData.name}: %{y:.1%} at %{x:.1%}"
    traces = [
        build_line(x, y, hover=hover, **get_series_style(index, label))
        for index, (label, (x, y)) in enumerate(lines.items())
    ]
    layout = build_layout(build_percent_axis(x_title), build_percent_axis(y_title))
    return {"data": traces, "layout": layout}


def _find_stable_maximum(curve: ThresholdCurve, y: np.ndarray) -> float:
    return float(y[curve.recall >= _MIN_STABLE_RECALL].max(initial=0)) or 1.0


def _build_threshold_traces(
    curve: ThresholdCurve, threshold: float, x: np.ndarray, y: np.ndarray, hover: str, **style: Any
) -> list[Trace]:
    """Build a line with a point for each of the curve's thresholds, and a marker at `threshold`."""
    style["customdata"] = encode_numbers(curve.thresholds)
    index = np.searchsorted(curve.thresholds, threshold)
    marker = {"size": 12, "color": POSITIVE, "line": {"color": "white", "width": 2}}
    return [
        build_line(x, y, hover="threshold %{customdata}: " + hover, **style),
        build_line(
            x[index], y[index], mode="markers", marker=marker, cliponaxis=False, meta="threshold"
        ),
    ]
