"""From a model's terms to their shape functions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.formatting import format_date
from oddsmith.model.additive_model import AdditiveModel, Term
from oddsmith.model.axes import Axis, BinAxis, KnotAxis, LevelAxis, SeasonAxis
from oddsmith.model.column_schema import (
    CategoricalSchema,
    ColumnSchema,
    DateSchema,
    NumericSchema,
    TextSchema,
)
from oddsmith.model.lookup import interpolate
from oddsmith.model.shape_function import AnyShapeFunction, PairShapeFunction, ShapeFunction
from oddsmith.model.slot_labels import format_axis_name, format_slot_labels, get_observed_slots

MAX_LABEL_COUNT = 24  # of levels or tokens in one shape function


def compute_shape_functions(model: AdditiveModel) -> list[AnyShapeFunction]:
    """Return a shape function for each term, in descending order of importance."""
    shapes = [
        (_extract_main_effect if len(term.axes) == 1 else _extract_pair)(model, term)
        for term in model.terms
    ]
    return sorted(shapes, key=lambda shape: -shape.importance)


def _extract_main_effect(model: AdditiveModel, term: Term) -> ShapeFunction:
    axis = term.axes[0]
    schema = model.schemas[axis.column]
    if isinstance(axis, KnotAxis) and isinstance(schema, NumericSchema | DateSchema):
        shape = _extract_curve(term, axis, schema)
    else:
        shape = _extract_discrete(term, schema)
    partners = {name: None for pair in model.pairs if schema.name in pair for name in pair}
    partners.pop(schema.name, None)
    shape = replace(shape, intercept=model.intercept, interacting_columns=tuple(partners))
    if isinstance(axis, SeasonAxis):
        return replace(shape, name=format_axis_name(axis))
    if not schema.missing_rate or schema.kind == "text":
        return shape
    missing_effects = [each.effects[-1] for each in model.terms_by_columns[term.columns]]
    return replace(
        shape, missing_effect=np.sum(missing_effects, 0), missing_rate=schema.missing_rate
    )


def _extract_curve(term: Term, axis: KnotAxis, schema: NumericSchema | DateSchema) -> ShapeFunction:
    def evaluate_at(points: np.ndarray) -> ShapeFunction:
        effects = interpolate(axis, term.effects, points)
        x = _convert_points(points, schema)
        return ShapeFunction(schema.name, schema.kind, term.importance, x, effects)

    knots, errors = axis.knots, term.standard_errors
    low, high = schema.percentile_range
    points = np.union1d([low, schema.median, high], knots[(low < knots) & (knots < high)])
    central = replace(evaluate_at(points), median_index=int(points.searchsorted(schema.median)))
    if errors is not None and not schema.is_binary and knots[0] <= schema.median <= knots[-1]:
        # Effects are measured from the median, so the error is 0 there, even between two knots.
        knots = np.union1d(knots, schema.median)
        errors = interpolate(axis, errors, knots) * (knots != schema.median)[:, None]
    errors = None if errors is None else errors[: len(knots)]
    return replace(evaluate_at(knots), central=central, standard_errors=errors)


def _extract_discrete(term: Term, schema: ColumnSchema) -> ShapeFunction:
    axis, effects, kind = term.axes[0], term.effects, "category"
    labels = format_slot_labels(axis, schema)
    if isinstance(schema, TextSchema):
        effects, kind = effects / np.sqrt(max(schema.median_token_count, 1)), "text"

    def select_slots(slots: Sequence[int]) -> ShapeFunction:
        shown = np.array([slot for slot in slots if slot < len(labels)], int)
        if schema.kind in ("category", "text"):  # unordered, so show the largest effects in order
            shown = shown[np.argsort(-np.abs(effects[shown]).max(axis=1), kind="stable")]
            shown = shown[:MAX_LABEL_COUNT]
            shown = shown[np.argsort(-effects[shown, 0], kind="stable")]
        x = [labels[slot] for slot in shown]
        errors = None if term.standard_errors is None else term.standard_errors[shown]
        return ShapeFunction(
            schema.name, kind, term.importance, x, effects[shown], standard_errors=errors
        )

    central_slots = (
        _get_central_slots(axis, schema) if isinstance(axis, LevelAxis | BinAxis) else []
    )
    central = select_slots(central_slots) if central_slots else None
    return replace(select_slots(get_observed_slots(axis, schema)), central=central)


def _extract_pair(model: AdditiveModel, term: Term) -> PairShapeFunction:
    axes = [(axis, model.schemas[axis.column]) for axis in term.axes]
    kinds = tuple(
        schema.kind if isinstance(axis, KnotAxis) else "category" for axis, schema in axes
    )
    first_values, second_values = (
        [*_convert_points(axis.knots, schema), None]
        if isinstance(axis, KnotAxis)
        else [*format_slot_labels(axis, schema), None]
        for axis, schema in axes
    )

    def select_slots(rows: list[int], columns: list[int]) -> PairShapeFunction:
        x, y = [first_values[row] for row in rows], [second_values[each] for each in columns]
        cells = np.ix_(np.array(rows, int), np.array(columns, int))
        errors = None if term.standard_errors is None else term.standard_errors[cells]
        return PairShapeFunction(
            term.name, term.columns, kinds, term.importance, x, y, term.effects[cells], errors
        )

    central = select_slots(*(_get_central_slots(*each) for each in axes))
    return replace(select_slots(*(get_observed_slots(*each) for each in axes)), central=central)


def _get_central_slots(axis: Axis, schema: ColumnSchema) -> list[int]:
    """Return the slots of the frequent levels, or of the knots or bins in the percentile range."""
    if isinstance(axis, LevelAxis) and isinstance(schema, CategoricalSchema):
        keys = list(schema.levels)[: schema.frequent_level_count]
        return sorted({axis.slot_by_key[key] for key in keys if key in axis.slot_by_key})
    if isinstance(axis, KnotAxis) and isinstance(schema, NumericSchema | DateSchema):
        low, high = schema.percentile_range
        return np.flatnonzero((low <= axis.knots) & (axis.knots <= high)).tolist()
    if isinstance(axis, BinAxis) and isinstance(schema, NumericSchema | DateSchema):
        first, last = axis.edges.searchsorted(schema.percentile_range, "right")
        return list(range(first, last + 1))
    return list(range(axis.slot_count - 1))


def _convert_points(points: np.ndarray, schema: ColumnSchema) -> list[Any]:
    return list(map(format_date, points)) if schema.kind == "date" else points.tolist()
