"""Lookups in the table of a term. `out` and `values` are (outputs, rows)."""

import numpy as np

from oddsmith.kernels.jit import jit_ordered


@jit_ordered
def locate_knots(
    values: np.ndarray, knots: np.ndarray, slots: np.ndarray, fractions: np.ndarray
) -> None:
    """Write each value's last knot at or below it, and its fraction of the way to the next knot.

    Values are clipped to the end knots. A missing value gets the slot after the last knot.
    """
    last = len(knots) - 1
    for i in range(len(values)):
        value, slot, fraction = values[i], 0, 0.0
        for k in range(1, last + 1):  # a count vectorises, and a binary search mispredicts
            slot += value >= knots[k]
        if not np.isfinite(value):
            slot = last + 1
        elif slot < last and value > knots[0]:
            fraction = (value - knots[slot]) / (knots[slot + 1] - knots[slot])
        slots[i], fractions[i] = slot, fraction


@jit_ordered
def add_table_rows(slots: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Add `table[slots[i]]` to `out[:, i]`."""
    for output in range(len(out)):
        for i in range(len(slots)):
            out[output, i] += table[slots[i], output]


@jit_ordered
def add_bilinear(
    first_slots: np.ndarray,
    first_fractions: np.ndarray,
    second_slots: np.ndarray,
    second_fractions: np.ndarray,
    grid: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the bilinear interpolation of `grid`, which is (slots, slots, outputs), at each row."""
    for i in range(len(first_slots)):
        row, u = first_slots[i], first_fractions[i]
        column, v = second_slots[i], second_fractions[i]
        next_row, next_column = row + (u > 0), column + (v > 0)
        for output in range(len(out)):
            lower, upper = grid[row, column, output], grid[next_row, column, output]
            lower += v * (grid[row, next_column, output] - lower)
            upper += v * (grid[next_row, next_column, output] - upper)
            out[output, i] += lower + u * (upper - lower)


@jit_ordered
def add_bilinear_sums(
    first_slots: np.ndarray,
    first_fractions: np.ndarray,
    second_slots: np.ndarray,
    second_fractions: np.ndarray,
    grid: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add each row's `values` to its four cells of `grid`: the transpose of `add_bilinear`."""
    for i in range(len(first_slots)):
        row, u = first_slots[i], first_fractions[i]
        column, v = second_slots[i], second_fractions[i]
        next_row, next_column = row + (u > 0), column + (v > 0)
        for output in range(len(values)):
            upper = u * values[output, i]
            lower = values[output, i] - upper
            grid[row, column, output] += (1 - v) * lower
            grid[row, next_column, output] += v * lower
            grid[next_row, column, output] += (1 - v) * upper
            grid[next_row, next_column, output] += v * upper
