"""The terminal summary and the report of `monitor`."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from oddsmith.formatting import (
    format_count,
    format_date,
    format_metric,
    format_number,
    format_percent,
    truncate_text,
)
from oddsmith.model.reference import Bins
from oddsmith.monitoring.results import ColumnDrift, DriftSummary, MonitoringResult
from oddsmith.monitoring.stability import compute_psi
from oddsmith.report.descriptions import format_estimate
from oddsmith.report.text_layout import format_table, format_warnings, join_sections, wrap_text
from oddsmith.report.theme import ACCENT, NEUTRAL, build_axis, build_layout
from oddsmith.report.traces import Figure, build_baseline, build_line, encode_numbers, escape_label

_MAX_TERMINAL_COLUMNS = 10
_MAX_CHARTED_COLUMNS = 12
_MAX_NAME_LENGTH = 30


def format_monitoring(result: MonitoringResult) -> str:
    rows = _build_column_rows(result)
    omitted_count = len(rows) - 1 - _MAX_TERMINAL_COLUMNS
    sections = [
        [line for sentence in _describe_total(result) for line in wrap_text(sentence)],
        [
            _describe_alert_count(result),
            *(line for alert in result.alerts for line in wrap_text(str(alert), "  ! ")),
        ],
        format_warnings(result.diagnostics),
    ]
    if result.reference.bins:
        table = format_table(rows[: 1 + _MAX_TERMINAL_COLUMNS])
        if omitted_count > 0:
            table.append(f"  and {omitted_count:,} more, in the report and the JSON result")
        sections.append(["Columns, by their part of the change in log-odds", *table])
    if result.periods:
        sections.append(["Periods", *format_table(_build_period_rows(result))])
    return join_sections(sections)


def render_monitoring(result: MonitoringResult) -> str:
    from oddsmith.report.rendering import Chart, render_template

    indices = {name: index for index, name in enumerate(result.kinds)}
    alerted = {alert.column for alert in result.total.alerts}
    ranked = sorted(result.total.columns, key=lambda column: column.name not in alerted)
    charts = [
        Chart(
            column.name,
            "Length in characters. " * (result.kinds[column.name] == "text")
            + f"PSI {column.psi:.3f}.",
            _plot_histogram(result, indices[column.name]),
        )
        for column in ranked[:_MAX_CHARTED_COLUMNS]
        if column.psi is not None
    ]
    period_charts = [
        Chart(title, caption, _plot_by_period(result, attribute, baseline))
        for attribute, title, caption, baseline in (
            (
                "flagged",
                "Flagged",
                "The share of rows flagged. Dotted: in training.",
                result.training_flagged,
            ),
            ("score_psi", "Score PSI", "How far the probabilities are from those in training.", 0),
        )
        if any(getattr(each, attribute) is not None for each in result.periods)
    ]
    return render_template(
        "monitoring.html",
        result=result,
        headline=_describe_alert_count(result),
        sentences=list(_describe_total(result)),
        column_rows=_build_column_rows(result) if result.reference.bins else [],
        period_rows=_build_period_rows(result) if result.periods else [],
        charts=charts,
        period_charts=period_charts,
    )


def _describe_alert_count(result: MonitoringResult) -> str:
    return format_count(len(result.alerts), "alert") if result.alerts else "No alerts"


def _describe_total(result: MonitoringResult) -> Iterator[str]:
    total = result.total
    rows = format_count(total.row_count, "row")
    yield f"{rows} against the training data of a model of {result.target}."
    if total.flagged is not None:
        rates = (
            format_percent(rate, digits=3) for rate in (total.flagged, result.training_flagged)
        )
        yield "The model flags {} of them, and flagged {} in training.".format(*rates)
    if total.coverage is not None:
        yield f"The model decides {format_percent(total.coverage, digits=3)} of them."
    if total.score_psi is not None:
        sentence = f"The PSI of its probabilities is {total.score_psi:.3f}"
        if counts := result.reference.held_out_score_counts:
            psi = compute_psi(np.array(counts), total.profile.score_counts)
            sentence += f" against the training rows, and {psi:.3f} against the held-out rows"
        yield f"{sentence}."
    if isinstance(total.log_odds_shift, float):
        yield f"The mean log-odds changed by {total.log_odds_shift:+z.3f}."
    if "auc" in total.metrics and total.metrics["auc"].value is not None:
        held_out = result.held_out_auc
        baseline = f"; held out, it was {format_metric(held_out.value)}" if held_out else ""
        yield f"On the labelled rows AUC is {format_estimate(total.metrics['auc'])}{baseline}."


def _format_shift(column: ColumnDrift) -> str:
    shift = column.log_odds_shift
    return f"{shift:+z.3f}" if isinstance(shift, float) else f"up to {column.impact:.3f}"


def _build_column_rows(result: MonitoringResult) -> list[list[str]]:
    alerted = {alert.column for alert in result.total.alerts}
    return [["Column", "Log-odds shift", "PSI", ""]] + [
        [
            truncate_text(each.name, _MAX_NAME_LENGTH),
            _format_shift(each),
            f"{each.psi or 0:.3f}",
            "alert" * (each.name in alerted),
        ]
        for each in result.total.columns
    ]


def _build_period_rows(result: MonitoringResult) -> list[list[str]]:
    """Return a table of the periods, without the columns that are empty in all of them."""
    header = ["Period", "Rows", "Flagged", "Score PSI", "AUC", "Alerts", "Largest shift"]
    rows = [_build_period_row(summary) for summary in result.periods]
    kept = [index for index in range(len(header)) if any(row[index] for row in rows)]
    return [[row[index] for index in kept] for row in (header, *rows)]


def _build_period_row(summary: DriftSummary) -> list[str]:
    top = next((column for column in summary.columns if column.psi is not None), None)
    return [
        truncate_text(summary.period, _MAX_NAME_LENGTH),
        f"{summary.row_count:,}",
        "" if summary.flagged is None else format_percent(summary.flagged, digits=3),
        "" if summary.score_psi is None else f"{summary.score_psi:.3f}",
        format_metric(summary.metrics["auc"].value) if summary.metrics else "",
        str(len(summary.alerts) or ""),
        f"{truncate_text(top.name, _MAX_NAME_LENGTH)} {_format_shift(top)}" if top else "",
    ]


def _label_bins(bins: Bins, kind: str) -> list[str]:
    if kind == "category":
        return ["(missing)", *bins.levels, "(other)"]
    edges = [
        format_date(np.floor(x)) if kind == "date" else format_number(x, 3) for x in bins.edges
    ]
    inner = [f"{low} to {high}" for low, high in pairwise(edges)]
    return (
        ["(missing)", f"up to {edges[0]}", *inner, f"over {edges[-1]}"]
        if edges
        else ["(missing)", "any"]
    )


def _plot_histogram(result: MonitoringResult, index: int) -> Figure:
    """Plot a column's share of rows in each bin that has any: in training, and now."""
    labels = _label_bins(result.reference.bins[index], list(result.kinds.values())[index])
    profiles = result.training_profile, result.total.profile
    shares = np.array([each.bin_counts[index] / each.weight_sum for each in profiles])
    shown = np.flatnonzero(shares.any(axis=0))
    positions = -np.arange(len(shown))
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "showlegend": True,
            "x": encode_numbers(values[shown]),
            "y": encode_numbers(positions + offset),
            "width": 0.38,
            "marker": {"color": color},
            "hovertemplate": name + ": %{x:.1%}<extra></extra>",
        }
        for name, values, offset, color in zip(
            ("training", "new"), shares, (0.2, -0.2), (NEUTRAL, ACCENT), strict=True
        )
    ]
    ticks = [escape_label(labels[bin_index], 26) for bin_index in shown]
    y_axis = build_axis(tickvals=positions.tolist(), ticktext=ticks, showgrid=False)
    layout = build_layout(build_axis("Share of rows", tickformat="~%"), y_axis, barmode="overlay")
    return {"data": bars, "layout": layout}


def _plot_by_period(result: MonitoringResult, attribute: str, baseline: float | None) -> Figure:
    values = np.array([getattr(each, attribute) for each in result.periods], float)
    positions, step = np.arange(len(values)), len(values) // 5 + 1
    labels = [escape_label(each.period, 20) for each in result.periods]
    line = build_line(
        positions, values, hover="%{hovertext}: %{y:.3f}", hovertext=labels, mode="lines+markers"
    )
    x_axis = build_axis(tickvals=positions[::step].tolist(), ticktext=labels[::step])
    y_axis = build_axis(tickformat="~%") if attribute == "flagged" else build_axis()
    traces = [build_baseline(positions[[0, -1]], [baseline or 0] * 2), line]
    return {"data": traces, "layout": build_layout(x_axis, y_axis)}
