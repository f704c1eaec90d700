"""Sentences on the contributions that most support each row's predicted class."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.formatting import format_amount, format_date, format_odds_change
from oddsmith.model.additive_model import AdditiveModel, Term, add_effects
from oddsmith.model.axes import SEASON_LABELS, SeasonAxis, TokenAxis
from oddsmith.model.column_schema import CategoricalSchema, NumericSchema
from oddsmith.schema import CategoricalColumn, DateColumn, Frame, TextColumn

SUPPORT_RESOLUTION = 1e-9  # closer contributions tie, so that rounding errors do not order them
_MAX_QUOTED_TOKENS = 3
_MISSING = "is blank"


def describe_reasons(
    model: AdditiveModel,
    frame: Frame,
    predicted_codes: np.ndarray,
    count: int,
    labels: Sequence[object] = (),
) -> list[np.ndarray]:
    """Return `count` columns of sentences, the largest contribution first.

    With three or more classes, the odds are against the most probable other class. `labels` names
    the classes in code order.
    """
    output_weights, subjects = _compute_output_weights(model, frame, predicted_codes, labels)
    support = np.zeros((len(frame), len(model.terms_by_columns)))
    for index, terms in enumerate(model.terms_by_columns.values()):
        effects = np.zeros((len(model.intercept), len(frame)))
        add_effects(terms, frame, effects)
        support[:, index] = np.einsum("or,ro->r", effects, output_weights)

    rounded_support = np.floor(support / SUPPORT_RESOLUTION + 0.5)
    ranking = np.argsort(-rounded_support, axis=1, kind="stable")[:, :count]
    sentences = np.full((count, len(frame)), "", object)
    for index, columns in enumerate(model.terms_by_columns):
        rows, ranks = np.nonzero(ranking == index)
        if not len(rows):
            continue
        weights = output_weights[rows]
        clauses = (
            _describe_column(model, name, frame[name].take(rows), weights) for name in columns
        )
        values = map(" and ".join, zip(*clauses, strict=True))
        changes = map(
            format_odds_change, support[rows, index].tolist(), subjects[rows], strict=True
        )
        template = "{}, which {}" if len(columns) == 1 else "{}, a combination that {}"
        sentences[ranks, rows] = list(map(template.format, values, changes, strict=True))
    return list(sentences)


def _compute_output_weights(
    model: AdditiveModel, frame: Frame, predicted_codes: np.ndarray, labels: Sequence[object]
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights that map each row's logits to its prediction's log-odds, and their names."""
    class_count = max(2, len(model.intercept))
    names = np.array([str(label) for label in labels or range(class_count)], object)
    codes = predicted_codes.astype(np.intp)
    subjects = ("the odds of " + names)[codes]
    if class_count == 2:
        return 2.0 * codes[:, None] - 1, subjects
    rows, logits = np.arange(len(frame)), model.compute_logits(frame)
    logits[rows, codes] = -np.inf
    runner_up_codes, weights = logits.argmax(axis=1), np.zeros_like(logits)
    weights[rows, codes], weights[rows, runner_up_codes] = 1, -1
    return weights, subjects + (" against " + names)[runner_up_codes]


def _describe_column(
    model: AdditiveModel, name: str, column: Any, output_weights: np.ndarray
) -> list[str]:
    """Return a clause for each row's value, such as `age is 3 (typically 1)`."""
    schema, terms = model.schemas[name], model.terms_by_columns[name,]
    if isinstance(schema, NumericSchema):
        predicates = _describe_numbers(column.values, schema.median)
    elif isinstance(schema, CategoricalSchema):
        predicates = _describe_levels(column, schema)
    elif schema.kind == "date":
        predicates = _describe_dates(column, terms)
    else:
        predicates = _describe_texts(column, terms[0], output_weights)
    return [f"{name} {predicate}" for predicate in predicates]


def _describe_numbers(values: np.ndarray, median: float) -> list[str]:
    typical = f" (typically {format_amount(median)})"
    return [
        f"is {format_amount(value)}{typical * (value != median)}"
        if math.isfinite(value)
        else _MISSING
        for value in values.tolist()
    ]


def _describe_levels(column: CategoricalColumn, schema: CategoricalSchema) -> list[str]:
    predicates = [
        f"is {label}{' (not seen in training)' * (key not in schema.levels)}"
        for key, label in zip(column.keys, column.raw_labels, strict=True)
    ]
    predicates.append(_MISSING)
    return [predicates[code] for code in column.codes.tolist()]


def _describe_dates(column: DateColumn, terms: list[Term]) -> list[str]:
    suffixes = [""] * len(column)
    for axis in (term.axes[0] for term in terms):
        if isinstance(axis, SeasonAxis) and axis.period == "weekday":
            weekdays = [*(f" (a {label})" for label in SEASON_LABELS["weekday"]), ""]
            suffixes = [weekdays[slot] for slot in axis.find_slots(column)]
    return [
        _MISSING if math.isnan(days) else f"is {format_date(days)}{suffix}"
        for days, suffix in zip(column.days.tolist(), suffixes, strict=True)
    ]


def _describe_texts(column: TextColumn, term: Term, output_weights: np.ndarray) -> list[str]:
    axis = term.axes[0]
    assert isinstance(axis, TokenAxis)
    matrix = axis.vocabulary.transform(column.values)
    tokens_by_row = np.split(matrix.indices, matrix.indptr[1:-1])
    predicates = []
    for text, tokens, weights in zip(column.values, tokens_by_row, output_weights, strict=True):
        support = term.effects[tokens] @ weights
        if len(tokens) and support.sum() / np.sqrt(len(tokens)) + term.effects[-1] @ weights < 0:
            support = -support  # the text opposes the prediction, so quote the tokens that do
        top = [tokens[i] for i in np.argsort(-support)[:_MAX_QUOTED_TOKENS] if support[i] > 0]
        if top:
            predicates.append(
                "has wording such as " + ", ".join(f'"{axis.tokens[i]}"' for i in top)
            )
        else:
            predicates.append("has no telling words" if text else _MISSING)
    return predicates
