"""A model as named coefficients in the columns' own units."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np

from oddsmith.model.additive_model import AdditiveModel, Term
from oddsmith.model.axes import Axis, KnotAxis, SeasonAxis, TokenAxis
from oddsmith.model.column_schema import ColumnSchema
from oddsmith.model.slot_labels import format_slot_labels, get_observed_slots

INTERCEPT = "(Intercept)"


def compute_coefficients(model: AdditiveModel) -> dict[str, Any]:
    """Return a number for each name, or a list with one for each class if there are three or more.

    As in any regression, the intercept is the logit at which every regressor is 0: a straight line
    is measured from 0, and a curve from its first knot. A column's `is blank` is measured from the
    same point. Contributions are instead measured from the typical row.
    """
    coefficients: dict[str, Any] = {}
    for term in model.terms:
        for name, value in _iterate_coefficients(term, model.schemas):
            coefficients[name] = coefficients.get(name, 0) + value
    intercept = model.intercept + coefficients.pop(INTERCEPT, 0)
    named = {INTERCEPT: intercept} | coefficients
    return {name: value.squeeze().tolist() for name, value in named.items()}


def _iterate_coefficients(
    term: Term, schemas: dict[str, ColumnSchema]
) -> Iterator[tuple[str, np.ndarray]]:
    axis, effects = term.axes[0], term.effects
    name, schema = axis.column, schemas[axis.column]
    if len(term.axes) == 1 and isinstance(axis, KnotAxis):
        slopes = np.diff(effects[:-1], axis=0) / np.diff(axis.knots)[:, None]
        if len(slopes) == 1:
            names, offset = [name], effects[0] - axis.knots[0] * slopes[0]
        else:
            segments = pairwise(format_slot_labels(axis, schema))
            names, offset = [f"{name} from {low} to {high}" for low, high in segments], effects[0]
        yield from zip([INTERCEPT, *names], [offset, *slopes], strict=True)
        if schema.missing_rate:
            yield f"{name} is blank", effects[-1] - offset
    elif isinstance(axis, TokenAxis):
        names = [f'{name} has "{token}"' for token in axis.tokens]
        yield from zip([*names, INTERCEPT], effects, strict=True)
    else:
        for cell in product(*(_name_slots(each, schemas[each.column]) for each in term.axes)):
            slots, labels = zip(*cell, strict=True)
            yield " & ".join(labels), effects[slots]


def _name_slots(axis: Axis, schema: ColumnSchema) -> list[tuple[int, str]]:
    prefix = f"{axis.column} {axis.period}" if isinstance(axis, SeasonAxis) else axis.column
    names = [f"{prefix}={label}" for label in format_slot_labels(axis, schema)]
    names.append(f"{axis.column} is blank")
    return [(slot, names[slot]) for slot in get_observed_slots(axis, schema)]
