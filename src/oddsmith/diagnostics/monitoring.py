"""Messages about drift between new rows and the training data."""

from typing import Any

from oddsmith.diagnostics.diagnostic import Diagnostic, register_message
from oddsmith.errors import format_list
from oddsmith.formatting import (
    format_count,
    format_date,
    format_names,
    format_number,
    format_percent,
)


@register_message
def describe_missing_rate_increase(
    column: str, count: int, row_count: int, training_rate: float
) -> str:
    rows = (
        "every row" if count == row_count > 1 else f"{count:,} of {format_count(row_count, 'row')}"
    )
    if training_rate:
        rate = format_percent(training_rate, 2)
        return f"Column {column!r} is blank in {rows}, against {rate} in training."
    return (
        f"Column {column!r} is blank in {rows} but never was in training. "
        "A blank is scored as typical."
    )


@register_message
def describe_unseen_levels(column: str, count: int, examples: list[str]) -> str:
    return (
        f"Column {column!r} has {format_count(count, 'row')} with a level not seen in training "
        f"(such as {format_list(examples)}), scored as typical of the column."
    )


@register_message
def describe_magnitude_shift(column: str, magnitude: float, low: float, high: float) -> str:
    return (
        f"Column {column!r} is far {'larger' if magnitude > high else 'smaller'} than in training: "
        f"about {format_number(magnitude, 3)} in size, where {format_number(low, 3)} to "
        f"{format_number(high, 3)} was usual. Have its units changed?"
    )


@register_message
def describe_parse_failures(column: str, count: int, kind: str, examples: list[str]) -> str:
    return (
        f"Column {column!r}: {format_count(count, 'value')} could not be read as a {kind} "
        f"({format_list(examples)}), and {'is' if count == 1 else 'are'} treated as missing."
    )


@register_message
def describe_distribution_shift(column: str, psi: float) -> str:
    return f"Column {column!r} is distributed differently than in training (PSI {psi:.2f})."


@register_message
def describe_later_dates(column: str, rate: float, last_day: float) -> str:
    return (
        f"Column {column!r} is after the last training date, {format_date(last_day // 1)}, in "
        f"{format_percent(rate)} of rows. The model knows nothing of any trend since then."
    )


@register_message
def describe_score_shift(psi: float, flagged: float | None, training_flagged: float | None) -> str:
    text = f"The probabilities are distributed differently than in training (PSI {psi:.2f})."
    if flagged is None:
        return text
    rates = format_percent(flagged, 3), format_percent(training_flagged, 3)
    return f"{text} {rates[0]} of rows are flagged, against {rates[1]}."


@register_message
def describe_auc_drop(auc: float, held_out_auc: float) -> str:
    return f"AUC has fallen to {auc:.3f}, from {held_out_auc:.3f} on the held-out rows."


@register_message
def describe_period_alert(
    period: str, code: str, values: dict[str, Any], column: str | None = None
) -> str:
    return f"In {period}: {Diagnostic(code, column, values)}"


@register_message
def describe_no_held_out_auc() -> str:
    return (
        "A fall in AUC raises no alert, since this model was evaluated only on its training rows. "
        "A model from `fit` has a held-out AUC to compare with."
    )


@register_message
def describe_no_reference() -> str:
    return (
        "This model has no reference histograms, as it was saved in format version 1. A refit "
        "gives each column's PSI and its part of the change in log-odds."
    )


@register_message
def describe_rows_without_period(column: str, row_count: int) -> str:
    return f"The total includes {format_count(row_count, 'row')} with no {column!r}, in no period."


@register_message
def describe_empty_periods(periods: list[str]) -> str:
    return f"There are no rows in {format_names(periods, 6)}."


@register_message
def describe_subsampled_labels(fraction: float) -> str:
    return f"AUC and the other metrics come from a random {fraction:.1%} of the labelled rows."
