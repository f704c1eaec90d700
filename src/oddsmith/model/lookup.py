"""Evaluation of a lookup table, which both scores a fitted term and encodes a basis."""

from collections.abc import Sequence

import numpy as np

from oddsmith.kernels.interpolation import add_interpolated
from oddsmith.kernels.lookup import add_bilinear, add_table_rows, locate_knots
from oddsmith.model.axes import Axis, KnotAxis, TokenAxis
from oddsmith.schema import Frame

_COLLINEARITY_TOLERANCE = 1e-12


def add_lookup(axes: Sequence[Axis], table: np.ndarray, frame: Frame, out: np.ndarray) -> None:
    """Add each row's entry of `table` (slots[, slots], k) to `out` (k, rows)."""
    axis = axes[0]
    column = frame[axis.column]
    if len(axes) == 2:
        add_bilinear(*locate_rows(axis, frame), *locate_rows(axes[1], frame), table, out)
    elif isinstance(axis, KnotAxis):
        add_interpolated(column.values, axis.knots, table, axis.extrapolate, out)
    elif isinstance(axis, TokenAxis):
        out += (axis.vocabulary.transform(column.values) @ table[:-1] + table[-1]).T
    else:
        add_table_rows(axis.find_slots(column), table, out)


def locate_rows(axis: Axis, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's slot, and its fraction of the way to the next slot."""
    assert not isinstance(axis, TokenAxis)
    column, fractions = frame[axis.column], np.zeros(len(frame))
    if not isinstance(axis, KnotAxis):
        return axis.find_slots(column), fractions
    slots = np.empty(len(frame), np.int32)
    locate_knots(column.values, axis.knots, slots, fractions)
    return slots, fractions


def interpolate(axis: KnotAxis, table: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the (values, k) entries of `table` at `values`."""
    out = np.zeros((table.shape[1], len(values)))
    add_interpolated(values, axis.knots, table, axis.extrapolate, out)
    return out.T


def remove_collinear_knots(axis: KnotAxis, table: np.ndarray) -> tuple[KnotAxis, np.ndarray]:
    """Return the axis without the knots at which `table` has no breakpoint, and the kept slots."""
    knots, kept = axis.knots, np.ones(len(table), bool)
    if len(knots) > 2:
        fractions = (knots[1:-1] - knots[:-2]) / (knots[2:] - knots[:-2])
        chords = table[:-3] + fractions[:, None] * (table[2:-1] - table[:-3])
        kept[1:-2] = np.abs(table[1:-2] - chords).max(axis=1, initial=0) > _COLLINEARITY_TOLERANCE
    return KnotAxis(axis.column, knots[kept[:-1]], axis.extrapolate), kept
