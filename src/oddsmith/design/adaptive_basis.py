"""Grids whose resolution follows the curvature of the loss, for pairs and for detail.

With rare events or little noise, the rows near the decision boundary span a narrow range of
ranks. Equal-count knots would spend most of a grid on rows whose class is already certain.
"""

from dataclasses import dataclass

import numpy as np

from oddsmith.design.spline_basis import round_knots
from oddsmith.kernels.lookup import add_bilinear, add_bilinear_sums
from oddsmith.model import KnotAxis, LevelAxis
from oddsmith.model.lookup import locate_rows
from oddsmith.schema import CategoricalColumn, Frame

_CURVATURE_FRACTION = 0.7  # of the mass that places knots; the rest is the row count
_MAX_VALUE_MASS = 1.5  # in knots, so that a dominant value leaves knots for the others
_TAIL_MASS = 0.002  # beyond each end knot
_INDICATOR_AMPLITUDE = 1.4  # matches the lowest cosine


@dataclass(frozen=True)
class Grid:
    """An axis, a basis on its slots, and where some rows lie on it."""

    axis: KnotAxis | LevelAxis
    table: np.ndarray  # (slots, functions), centred, with the lowest frequencies first
    frequencies: np.ndarray  # of each function
    slots: np.ndarray  # of each row
    fractions: np.ndarray  # of each row's way to the next slot


def build_grid(frame: Frame, name: str, curvature: np.ndarray, size: int) -> Grid:
    """Build a grid of at most `size` knots or levels for column `name`."""
    column = frame[name]
    axis: KnotAxis | LevelAxis
    if isinstance(column, CategoricalColumn):
        counts = np.bincount(column.codes + 1, minlength=len(column.keys) + 1)[1:]
        order = np.lexsort((np.array(column.keys), -counts))[
            : min(size - 1, np.count_nonzero(counts))
        ]
        axis = LevelAxis(name, [[column.keys[code]] for code in order])
    else:
        knots, phases = _place_knots(column.values, curvature, size)
        axis = KnotAxis(name, knots)
    slots, fractions = locate_rows(axis, frame)
    occupancy = np.bincount(slots, 1 - fractions, axis.slot_count) / len(frame)
    occupancy[1:] += np.bincount(slots, fractions, axis.slot_count)[:-1] / len(frame)

    indicators = _INDICATOR_AMPLITUDE * np.eye(axis.slot_count)
    if isinstance(axis, LevelAxis):
        occupied = np.flatnonzero(occupancy)
        # Two centred indicators are one function, of the same total variance.
        table = (
            indicators[:, occupied] if len(occupied) > 2 else indicators[:, occupied[1:]] * 2**0.5
        )
        frequencies = np.full(table.shape[1], min(3, (len(occupied) + 3) // 4))
    else:
        frequencies = np.arange(1, len(knots))
        cosines = 2**0.5 * np.cos(np.pi * np.outer(phases, frequencies))
        # With these amplitudes, a ridge penalty is a Brownian-motion prior along the mass.
        table = np.pad(cosines / frequencies, ((0, 1), (0, 0)))
        if 0 < occupancy[-1] < 1:
            table, frequencies = np.hstack([indicators[:, -1:], table]), np.append(1, frequencies)
    return Grid(axis, table - occupancy @ table, frequencies, slots, fractions)


def interpolate_cells(table: np.ndarray, *grids: Grid) -> np.ndarray:
    """Return the (k, rows) values of a (cells, k) `table` on one grid or the product of two."""
    locations, shape = _get_locations(grids)
    values = np.zeros((table.shape[1], len(grids[0].slots)))
    add_bilinear(*locations, np.ascontiguousarray(table).reshape(*shape, -1), values)
    return values


def sum_by_cell(values: np.ndarray, *grids: Grid) -> np.ndarray:
    """Return the (cells, k) sums of the (k, rows) `values`, by the weights of interpolation."""
    locations, shape = _get_locations(grids)
    sums = np.zeros((*shape, len(values)))
    add_bilinear_sums(*locations, sums, values)
    return sums.reshape(-1, len(values))


def _get_locations(grids: tuple[Grid, ...]) -> tuple[list[np.ndarray], tuple[int, int]]:
    """Return the rows' slots and fractions on two axes, and the two slot counts."""
    locations = [array for grid in grids for array in (grid.slots, grid.fractions)]
    if len(grids) == 1:
        return [*locations, *map(np.zeros_like, locations)], (grids[0].axis.slot_count, 1)
    return locations, (grids[0].axis.slot_count, grids[1].axis.slot_count)


def _place_knots(
    values: np.ndarray, curvature: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return knots at quantiles of the mass, and the cumulative mass at each."""
    is_finite = np.isfinite(values)
    distinct, inverse, counts = np.unique(values[is_finite], False, True, True)
    if len(distinct) < 2:
        return np.resize(distinct, 1), np.zeros(1)
    curvatures = np.bincount(inverse, curvature[is_finite])
    mass = (1 - _CURVATURE_FRACTION) * counts / counts.sum()
    mass += _CURVATURE_FRACTION * curvatures / curvatures.sum()
    limit = _MAX_VALUE_MASS / min(size, len(distinct) / 2)
    for _ in range(4):  # each cap lowers the total, and so the next cap
        mass = np.minimum(mass, limit * mass.sum())
    mass /= mass.sum()
    cumulative = mass.cumsum()
    chosen = np.arange(len(distinct))
    if len(distinct) > size:
        chosen = np.unique(cumulative.searchsorted(np.linspace(_TAIL_MASS, 1 - _TAIL_MASS, size)))
        # Rounding would move a knot off a repeated value, such as a special code.
        knots = np.where(
            counts[chosen] > 2, distinct[chosen], round_knots(distinct[chosen].tolist())
        )
    else:
        knots = distinct
    return knots, (cumulative - mass / 2)[chosen]
