"""Figures of a column's shape function, against the column's own values."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsmith.formatting import format_amount, format_number
from oddsmith.metrics.intervals import NORMAL_CRITICAL_VALUE
from oddsmith.model import ShapeFunction
from oddsmith.model.slot_labels import MISSING
from oddsmith.report.odds_axis import (
    ODDS_HOVER,
    build_odds_axis,
    encode_odds_ratios,
    format_multiplier,
)
from oddsmith.report.theme import (
    ACCENT,
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    SERIES,
    SYMBOLS,
    build_axis,
    build_layout,
    set_opacity,
)
from oddsmith.report.traces import (
    Figure,
    Trace,
    build_line,
    encode_numbers,
    escape_label,
    get_series_style,
)

_MARGIN = {"l": 36, "r": 12, "t": 8, "b": 24}
_MAX_LEVELS = 16
_MIN_LOG_AXIS_RATIO = 300  # of the last knot to the first
_MIN_SQRT_AXIS_RATIO = 10  # of the last knot to the median knot


class _Series(NamedTuple):
    """One line of log-odds. `label` is its class, or None if there are only two."""

    label: object | None
    style_index: int
    log_odds: np.ndarray
    missing_log_odds: float | None
    margins: np.ndarray | None  # the half-widths of its 95% band


def plot_effect(effect: ShapeFunction, classes: Sequence[object]) -> Figure:
    """Plot a curve for a number or a date, and bars otherwise. `classes` are in code order."""
    if effect.kind == "text" and len(classes) > 2:
        return _plot_tokens_by_class(effect, classes)
    series = _select_series(effect, classes)
    if effect.kind in ("number", "date") and len(effect.x) > 1 and list(effect.x) != [0, 1]:
        return _plot_curves(effect.x, series)
    magnitudes = np.abs([each.log_odds for each in series]).max(axis=0)
    kept = np.sort(np.argsort(-magnitudes, kind="stable")[:_MAX_LEVELS])
    labels = [x if isinstance(x, str) else format_number(x) for x in effect.x]
    labels = [labels[index] for index in kept]
    if effect.missing_effect is not None:
        labels.append(MISSING)
    series = [
        each._replace(
            log_odds=each.log_odds[kept],
            margins=None if each.margins is None else each.margins[kept],
        )
        for each in series
    ]
    return _plot_levels([escape_label(label, 22) for label in labels], labels, series)


def _select_series(effect: ShapeFunction, classes: Sequence[object]) -> list[_Series]:
    """Return the log-odds to plot. With many classes, each is against one reference class.

    Under softmax, one output alone is no log-odds; the difference of two is. The reference is that
    of the caption's contrast, whose class comes first and is the only one with a band.
    """
    identity = np.eye(effect.y.shape[1])
    contrasts: list[tuple[object | None, np.ndarray]] = [(None, identity[0])]
    if len(classes) > 2:
        first, reference = effect.find_main_contrast().outputs or (0, 1)
        magnitudes = np.abs(effect.y - effect.y[:, [reference]]).max(axis=0, initial=0)
        others = [code for code in np.argsort(-magnitudes) if code not in (first, reference)]
        codes = [first, *others][: len(SERIES)]
        contrasts = [(classes[code], identity[code] - identity[reference]) for code in codes]
    missing, errors = effect.missing_effect, effect.standard_errors
    return [
        _Series(
            label,
            # A class keeps its style from chart to chart, if there are enough styles.
            int(weights.argmax()) if len(classes) <= len(SERIES) else index,
            effect.y @ weights,
            None if missing is None else missing @ weights,
            # The standard error of a difference is at most the sum of the two, at any correlation.
            None if errors is None or index else NORMAL_CRITICAL_VALUE * errors @ np.abs(weights),
        )
        for index, (label, weights) in enumerate(contrasts)
    ]


def _plot_curves(values: Sequence[Any], series: list[_Series]) -> Figure:
    x, x_axis = _build_value_axis(values)
    labels = [value if isinstance(value, str) else format_amount(value) for value in values]
    traces: list[Trace] = []
    plotted = [each.log_odds for each in series]
    for position, (label, index, log_odds, missing, margins) in enumerate(series):
        style: Trace = {"x": x, "text": labels, "customdata": encode_odds_ratios(log_odds)}
        color, hover = ACCENT, "%{text}: " + ODDS_HOVER
        if label is not None:
            style |= get_series_style(index, label)
            color, hover = SERIES[index], "%{fullData.name} at " + hover
        if margins is not None:
            plotted.append(outline := np.append(log_odds + margins, (log_odds - margins)[::-1]))
            band: Trace = {"fill": "toself", "fillcolor": set_opacity(color, 0.18), "mode": "none"}
            traces.append(build_line([], outline, x=[*x, *x[::-1]], meta="band", **band))
        traces.append(build_line([], log_odds, hover=hover, **style))
        if missing is not None and position == 0:
            plotted.append(np.array([missing]))
            style = {"name": f"a blank: {format_multiplier(missing)}", "showlegend": True}
            style["line"] = {
                "color": NEUTRAL if label is None else color,
                "width": 1,
                "dash": "dash",
            }
            traces.append(build_line([], [missing] * 2, x=[x[0], x[-1]], **style))
    y_axis = build_odds_axis(np.concatenate(plotted))
    return {"data": traces, "layout": build_layout(x_axis, y_axis, margin=_MARGIN)}


def _build_value_axis(values: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """Return the coordinates of `values`, and an axis that spreads out right-skewed ones."""
    axis = build_axis(nticks=6, showgrid=False, tickangle=0)
    first, middle, last = values[0], values[len(values) // 2], values[-1]
    if isinstance(first, str):
        return list(values), axis | {"type": "date"}
    if max(abs(first), abs(last)) < 0.001:
        axis["exponentformat"] = "e"
    if len(values) > 2 and 0 < _MIN_LOG_AXIS_RATIO * first < last:
        axis |= {"type": "log", "dtick": math.ceil(math.log10(last / first) / 5)}
    elif first >= 0 and last > _MIN_SQRT_AXIS_RATIO * middle:  # a log axis cannot show 0
        ticks = [float(f"{fraction**2 * last:.1g}") for fraction in (0, 0.22, 0.5, 0.82)]
        axis |= {"tickvals": encode_numbers(np.sqrt(ticks))}
        return encode_numbers(np.sqrt(values)), axis | {"ticktext": list(map(format_number, ticks))}
    return list(values), axis


def _plot_tokens_by_class(effect: ShapeFunction, classes: Sequence[object]) -> Figure:
    """Plot each token's log-odds of the class that it favors most, against the runner-up."""
    runner_up, favored = np.argsort(effect.y, axis=1)[:, -2:].T
    rows = np.arange(len(effect.y))
    log_odds = effect.y[rows, favored] - effect.y[rows, runner_up]
    order = np.lexsort((-log_odds, favored))
    ticks, labels = [], []
    for row in order:
        token, label = effect.x[row], classes[favored[row]]
        ticks.append(f"<b>{escape_label(label, 20)}</b>: {escape_label(token, 16)}")
        labels.append(f"{token}, for {label} against {classes[runner_up[row]]}")
    return _plot_levels(ticks, labels, [_Series(None, 0, log_odds[order], None, None)])


def _plot_levels(ticks: list[str], labels: list[str], series: list[_Series]) -> Figure:
    # Plotly would merge or reorder labels that look like numbers or dates, so plot by index.
    indices = list(range(len(labels)))
    traces, plotted = [], []
    for label, index, log_odds, missing, margins in series:
        values = log_odds if missing is None else np.append(log_odds, missing)
        plotted.append(values)
        trace: Trace = {
            "x": encode_numbers(values),
            "y": indices,
            "customdata": encode_odds_ratios(values),
            "hovertext": [escape_label(text, 80) for text in labels],
            "hovertemplate": "%{hovertext}: " + ODDS_HOVER + "<extra></extra>",
        }
        if margins is not None:
            plotted += [log_odds - margins, log_odds + margins]
            trace["error_x"] = {"array": encode_numbers(margins), "color": NEUTRAL}
            trace["error_x"] |= {"thickness": 1.5, "width": 3}
        if label is None:
            colors = [set_opacity(POSITIVE if value > 0 else NEGATIVE, 0.75) for value in values]
            trace |= {"type": "bar", "orientation": "h", "showlegend": False}
            trace |= {"marker": {"color": colors}, "width": min(0.7, 0.13 * len(labels))}
        else:
            marker = {"size": 8, "color": SERIES[index], "symbol": SYMBOLS[index]}
            trace |= {"type": "scatter", "mode": "markers", "marker": marker}
            trace |= get_series_style(index, label)
        traces.append(trace)
    y_axis = build_axis(
        range=[len(labels) - 0.5, -0.5],
        tickvals=indices,
        ticktext=ticks,
        ticklabelstandoff=6,
        showgrid=series[0].label is not None,
    )
    x_axis = build_odds_axis(np.concatenate(plotted), max_ticks=4)
    return {"data": traces, "layout": build_layout(x_axis, y_axis, margin=_MARGIN)}
