"""The tables of `infer`, for a terminal or a notebook."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from oddsmith.errors import Parameter
from oddsmith.formatting import format_odds_ratio, format_p_value, format_significant
from oddsmith.inference.results import (
    Coefficient,
    InferenceSummary,
    MarginalEffect,
    TableRow,
    join_crude_estimates,
)
from oddsmith.model.coefficients import INTERCEPT
from oddsmith.report.rendering import render_template
from oddsmith.report.text_layout import format_table, join_sections, wrap_text
from oddsmith.results import Label

MAX_PRINTED_PREDICTIONS = 50


class Section(NamedTuple):
    """Paragraphs, or the title of a table and its rows, of which the first is the header."""

    lines: list[str]
    rows: list[list[str]] = []  # noqa: RUF012


def format_inference(summary: InferenceSummary, predictions: dict[str, np.ndarray] | None) -> str:
    return join_sections(
        [
            *(each for line in lines for each in wrap_text(line, hanging_indent=2)),
            *(_format_ruled_table(rows) if rows else ()),
        ]
        for lines, rows in _build_sections(summary, predictions)
    )


def render_inference_fragment(
    summary: InferenceSummary, predictions: dict[str, np.ndarray] | None
) -> str:
    return render_template(
        "coefficients.html", sections=list(_build_sections(summary, predictions))
    )


def _format_ruled_table(rows: list[list[str]]) -> list[str]:
    header, *body = (line.removeprefix("  ") for line in format_table(rows))
    return [header, "-" * cell_len(header), *body]


def _build_sections(
    summary: InferenceSummary, predictions: dict[str, np.ndarray] | None
) -> Iterator[Section]:
    yield Section([describe_model(summary), *summary.left_out])
    if summary.warnings:
        yield Section([f"Warning: {warning}" for warning in summary.warnings])
    yield from build_tables(summary)
    for label, rows in group_by_class(list_odds_ratios(summary) if summary.crude else []):
        cells = [format_paper_row(row, has_crude=True) for row in rows]
        title = "Odds ratios" + ("" if label is None else f" of {label} against {summary.against}")
        table = [list(cells[0]), *(list(each.values()) for each in cells)]
        yield Section([f"{title}, with 95% limits"], table)
    if predictions:
        yield _tabulate_predictions(predictions)
    yield Section(list(describe_methods(summary)))


def build_tables(summary: InferenceSummary) -> Iterator[Section]:
    """Yield the coefficients, the tests and the marginal effects."""
    header = ["Term", "Coef", "SE", "z", "p", "Odds ratio", "95% low", "95% high"]
    for label, terms in group_by_class(summary.terms):
        title = [] if label is None else [f"{summary.target} = {label}, against {summary.against}"]
        yield Section(title, [header, *map(_format_coefficient, terms)])
    if summary.tests:
        yield _tabulate_tests(summary)
    header = ["Term", "Effect", "SE", "p", "95% low", "95% high"]
    for label, margins in group_by_class(summary.margins or []):
        event = f"{summary.target} = {summary.positive if label is None else label}"
        title = [f"Average marginal effects on the probability of {event}"]
        yield Section(title, [header, *map(_format_margin, margins)])


def list_odds_ratios(summary: InferenceSummary) -> list[TableRow]:
    """Return the rows whose odds ratio can be interpreted: not the intercept's, nor a spline's."""
    excluded = {INTERCEPT, *summary.spline_terms}
    return [row for row in join_crude_estimates(summary) if row.term not in excluded]


def group_by_class[T: (Coefficient, MarginalEffect, TableRow)](
    rows: list[T],
) -> Iterator[tuple[Label | None, list[T]]]:
    for label in dict.fromkeys(row.label for row in rows):
        yield label, [row for row in rows if row.label == label]


def describe_model(summary: InferenceSummary) -> str:
    event = f"each class of {summary.target}"
    if summary.positive is not None:
        event = f"{summary.target} = {summary.positive}"
    method = "Firth's method" if summary.method == "firth" else "maximum likelihood"
    sample = f"{summary.rows:,} rows"
    if summary.observations != summary.rows:
        sample += f" that stand for {summary.observations:,}"
    if summary.weight:
        sample += f", weighted by {summary.weight}"
    return f"Log-odds of {event}, against {summary.against}: {method} on {sample}."


def describe_methods(summary: InferenceSummary) -> Iterator[str]:
    yield (
        f"Deviance {summary.deviance:,.2f} on {summary.df_residual:,} degrees of freedom; "
        f"null deviance {summary.null_deviance:,.2f}; AIC {summary.aic:,.2f}."
    )
    if summary.baselines:
        yield f"Baselines: {', '.join(map('='.join, summary.baselines.items()))}."
    if summary.dates:
        yield f"In days since 1970: {', '.join(summary.dates)}."
    if summary.errors == "robust":
        yield "Standard errors are robust (HC0)."
    if summary.errors == "clustered":
        yield f"Standard errors are clustered on {summary.group} ({summary.groups:,} groups)."
    kind = "profile-likelihood" if summary.intervals == "profile" else "Wald"
    yield f"The 95% limits are {kind} limits of the odds ratio."
    if summary.method == "firth":
        yield "z and p are Wald's: for a separated column, trust its limits and its test."


def _tabulate_tests(summary: InferenceSummary) -> Section:
    name = "Wald" if summary.test == "wald" else "Likelihood-ratio"
    name = f"Penalised {name.lower()}" if summary.method == "firth" else name
    rows = [
        [test.column, _format_statistic(test.statistic), str(test.df), format_p_value(test.p)]
        for test in summary.tests
    ]
    noun, given = "term" if summary.formula else "column", "given the others"
    given += " that do not contain it" if summary.has_interactions else ""
    return Section(
        [f"{name} test of each {noun}, {given}"], [[noun.title(), "Chi-square", "df", "p"], *rows]
    )


def _tabulate_predictions(predictions: dict[str, np.ndarray]) -> Section:
    values = np.column_stack(list(predictions.values()))
    title = "Predicted probabilities, with 95% limits"
    if len(values) > MAX_PRINTED_PREDICTIONS:
        title += f" (the first {MAX_PRINTED_PREDICTIONS} of {len(values):,} rows; "
        title += f"{Parameter('predict_output')} writes them all)"
    rows = [
        [str(number), *("n/a" if np.isnan(value) else format_significant(value) for value in row)]
        for number, row in enumerate(values[:MAX_PRINTED_PREDICTIONS], start=1)
    ]
    return Section([title], [["Row", *predictions], *rows])


def format_paper_row(row: TableRow, has_crude: bool) -> dict[str, str]:
    """Return {heading: text} for a row of the table of odds ratios."""
    adjusted, crude = row.adjusted, row.crude
    is_baseline = crude is not None and crude.is_baseline

    def format_odds(log_odds: list[float] | None) -> str:
        if is_baseline or log_odds is None:
            return "1 (baseline)" if is_baseline else ""
        return "{} ({} to {})".format(*(format_odds_ratio(each, 3) for each in log_odds))

    cells = {"Term": _format_term(adjusted) if adjusted else row.term}
    if has_crude:
        cells["Rows"] = f"{crude.rows:,}" if crude else ""
        cells["Events"] = f"{crude.events:,}" if crude else ""
        cells["Crude odds ratio"] = format_odds(crude.log_odds if crude else None)
    odds = format_odds([adjusted.coef, adjusted.low, adjusted.high] if adjusted else None)
    cells["Adjusted odds ratio" if has_crude else "Odds ratio"] = odds
    return cells | {"p": format_p_value(adjusted.p) if adjusted else ""}


def _format_margin(row: MarginalEffect) -> list[str]:
    effect, se, *limits = map(format_significant, (row.effect, row.se, row.low, row.high))
    return [row.term, effect, se, format_p_value(row.p), *limits]


def _format_term(row: Coefficient) -> str:
    return f"{row.term} (at {row.at})" if row.at else row.term


def _format_coefficient(row: Coefficient) -> list[str]:
    return [
        _format_term(row),
        *map(format_significant, (row.coef, row.se)),
        _format_statistic(row.z),
        format_p_value(row.p),
        *map(format_odds_ratio, (row.coef, row.low, row.high)),
    ]


def _format_statistic(value: float | None) -> str:
    return "n/a" if value is None else f"{value:z,.2f}"
