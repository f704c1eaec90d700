"""The report of `infer`: a forest plot, and each spline or transformation with its band."""

from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from oddsmith.formatting import format_date, format_value
from oddsmith.inference.effect_curves import EffectCurve, compute_effect_curves
from oddsmith.inference.results import InferenceSummary, TableRow
from oddsmith.inference.risk_prediction import FittedRegression
from oddsmith.report.coefficients import (
    build_tables,
    describe_methods,
    describe_model,
    format_paper_row,
    group_by_class,
    list_odds_ratios,
)
from oddsmith.report.odds_axis import build_odds_axis, encode_odds_ratios
from oddsmith.report.rendering import Chart, render_template
from oddsmith.report.theme import ACCENT, SERIES, TIMES, build_axis, build_layout, set_opacity
from oddsmith.report.traces import Trace, build_line, escape_label, get_series_style

MAX_BAND_OVERHANG = 2.0  # log-odds beyond the estimates at which a wide band is cropped


class ForestRow(NamedTuple):
    """Positions are the estimate and its limits, as percentages of the axis."""

    cells: dict[str, str]
    adjusted: list[float]
    crude: list[float]


def render_inference_page(summary: InferenceSummary, fitted: FittedRegression) -> str:
    return render_template(
        "inference.html",
        summary=summary,
        description=describe_model(summary),
        forests=[
            _build_forest(rows, bool(summary.crude))
            for _, rows in group_by_class(list_odds_ratios(summary))
        ],
        charts=[_plot_curves(summary, fitted, each) for each in compute_effect_curves(fitted)],
        tables=list(build_tables(summary)),
        methods=list(describe_methods(summary)),
    )


def _build_forest(rows: list[TableRow], has_crude: bool) -> dict[str, Any]:
    def get_log_odds(row: TableRow) -> tuple[list[float], list[float]]:
        if row.crude and row.crude.is_baseline:
            return [0.0] * 3, []
        adjusted = [row.adjusted.coef, row.adjusted.low, row.adjusted.high] if row.adjusted else []
        return adjusted, row.crude.log_odds if row.crude else []

    log_odds = list(map(get_log_odds, rows))
    values = np.array([value for pair in log_odds for each in pair for value in each])
    axis = build_odds_axis(values[np.isfinite(values)], max_ticks=6)

    def to_positions(values: list[float]) -> list[float]:
        return np.interp(values, axis["range"], [0, 100]).round(2).tolist()

    return {
        "label": rows[0].label,
        "ticks": list(zip(to_positions(axis["tickvals"]), axis["ticktext"], strict=True)),
        "null_position": to_positions([0.0])[0],
        "rows": [
            ForestRow(format_paper_row(row, has_crude), *map(to_positions, pair))
            for row, pair in zip(rows, log_odds, strict=True)
        ],
    }


def _plot_curves(summary: InferenceSummary, fitted: FittedRegression, curve: EffectCurve) -> Chart:
    def format_setting(column: str, value: float | str) -> str:
        text = value if isinstance(value, str) else format_value(value, fitted.kinds[column], 4)
        return f"{column} = {text}"

    is_date = curve.column in summary.dates
    x = list(map(format_date, curve.x)) if is_date else curve.x.tolist()
    bands, lines = [], []
    for index, (stratum, log_odds) in enumerate(curve.log_odds.items()):
        estimate, low, high = log_odds.T
        color = SERIES[index] if stratum else ACCENT
        fill: Trace = {
            "fill": "toself",
            "fillcolor": set_opacity(color, 0.16),
            "line": {"width": 0},
        }
        bands.append(build_line([], [*low, *high[::-1]], x=x + x[::-1], **fill))
        style = get_series_style(index, stratum) if stratum else {}
        odds = list(zip(*map(encode_odds_ratios, log_odds.T), strict=True))
        hover = (
            "%{x}: "
            + TIMES
            + "%{customdata[0]:.3~r} (%{customdata[1]:.3~r} to %{customdata[2]:.3~r})"
        )
        lines.append(build_line([], estimate, hover=hover, x=x, customdata=odds, **style))

    log_odds = np.vstack(list(curve.log_odds.values()))
    limits = log_odds[:, 0].min() - MAX_BAND_OVERHANG, log_odds[:, 0].max() + MAX_BAND_OVERHANG
    x_axis = build_axis(escape_label(curve.column), type="date" if is_date else "linear")
    layout = build_layout(x_axis, build_odds_axis(log_odds.clip(*limits)))

    median = format_setting(curve.column, fitted.design.medians[curve.column])
    fixed = " and ".join(starmap(format_setting, curve.fixed.items()))
    event = f"{curve.class_name} against {summary.against}, " if summary.positive is None else ""
    caption = f"Odds of {event}" if event else "Odds "
    caption += f"relative to {median}{fixed and f', at {fixed}'}."
    return Chart(curve.column, caption, {"data": bands + lines, "layout": layout})
