"""Messages about the rows, terms and standard errors of `infer`."""

from typing import Any

from oddsmith.diagnostics.diagnostic import register_message
from oddsmith.errors import format_list
from oddsmith.formatting import format_count

MAX_LISTED_COLUMNS = 5
MAX_LISTED_LEVELS = 6


def format_missing_counts(missing_counts: dict[str, int]) -> str:
    names = sorted(missing_counts, key=lambda name: -missing_counts[name])
    clauses = [f"{missing_counts[name]:,} in {name!r}" for name in names]
    return ", ".join(_truncate_clauses(clauses, MAX_LISTED_COLUMNS, "column"))


def format_separation(
    terms: list[str], row_count: int, is_complete: bool, levels: list[dict[str, Any]]
) -> str:
    clauses = [
        f"{level['name']!r}, with {format_count(level['row_count'], 'row')}, is never "
        + format_list(level["absent_classes"], 3)
        for level in levels
    ]
    examples = "; ".join(_truncate_clauses(clauses, MAX_LISTED_LEVELS, "level"))
    extent = "completely" if is_complete else f"in {row_count:,} of the rows"
    return (
        f"The classes are separated {extent} by {format_list(terms)}"
        f"{examples and f' ({examples})'}, so the maximum-likelihood estimate does not exist."
    )


@register_message
def describe_separation(**values: Any) -> str:
    return f"{format_separation(**values)} These are Firth's estimates, with profile intervals."


@register_message
def describe_incomplete_rows(row_count: int, missing_counts: dict[str, int]) -> str:
    return (
        f"Left out {format_count(row_count, 'row')} with a missing value: "
        f"{format_missing_counts(missing_counts)}."
    )


@register_message
def describe_incomplete_unparsed_values(column: str, kind: str, examples: list[str]) -> str:
    return (
        f"Column {column!r} has values that are not {kind}s, such as {format_list(examples)}. "
        "They are treated as missing."
    )


@register_message
def describe_redundant_terms(terms: list[str], determined_by: list[str]) -> str:
    reason = f"collinear with {format_list(determined_by, 4)}" if determined_by else "constant"
    return f"Left out as redundant: {format_list(terms)} ({reason})."


@register_message
def describe_few_clusters(column: str, group_count: int, min_group_count: int) -> str:
    return (
        f"Column {column!r} has only {group_count:,} groups. With fewer than "
        f"{min_group_count:,}, this model's clustered standard errors tend to be too small."
    )


@register_message
def describe_no_marginal_effect(column: str) -> str:
    return (
        f"Column {column!r} has no marginal effect: a term of the formula is a step in it, or has "
        "an infinite derivative in some row."
    )


@register_message
def describe_rows_not_predicted(row_count: int, missing_counts: dict[str, int]) -> str:
    return (
        f"No prediction for {format_count(row_count, 'row')} with a missing or unreadable value: "
        f"{format_missing_counts(missing_counts)}."
    )


@register_message
def describe_prediction_extrapolates(column: str, row_count: int, low: str, high: str) -> str:
    return (
        f"Column {column!r} is outside the fitted range, {low} to {high}, in "
        f"{format_count(row_count, 'row')}. Predictions there are extrapolations."
    )


def _truncate_clauses(clauses: list[str], max_count: int, noun: str) -> list[str]:
    if len(clauses) <= max_count:
        return clauses
    return [*clauses[:max_count], f"and {format_count(len(clauses) - max_count, f'more {noun}')}"]
