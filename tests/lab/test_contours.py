import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.lab.contours import clip_polygon, find_superlevel_sets

GRID = np.linspace(-2, 2, 81)
RADIUS = np.hypot(*np.meshgrid(GRID, GRID))
SQUARE = np.array([[-2, -2], [2, -2], [2, 2], [-2, 2]])


def compute_area(*rings):
    """Sum the rings' signed areas by the shoelace formula. A hole runs clockwise."""
    return sum(x @ np.roll(y, -1) - y @ np.roll(x, -1) for x, y in map(np.transpose, rings)) / 2


@pytest.mark.parametrize(
    ("values", "level", "expected_area"),
    [(-RADIUS, -1, np.pi), (RADIUS, 1, 16 - np.pi), (RADIUS, -1, 16), (RADIUS, 9, 0)],
    ids=["disc", "hole", "full", "empty"],
)
def test_superlevel_set_has_analytic_area(values, level, expected_area):
    [rings] = find_superlevel_sets(GRID, GRID, values, [level])
    assert compute_area(*rings) == pytest.approx(expected_area, abs=0.01)


@given(angle=st.floats(0, 7), b=st.floats(-3, 3))
def test_half_plane_clipping_matches_contouring(angle, b):
    w = np.array([np.cos(angle), np.sin(angle)])
    [rings] = find_superlevel_sets(GRID, GRID, np.add.outer(w[0] * GRID, w[1] * GRID) + b, [0])
    inside, outside = clip_polygon(SQUARE, w, b), clip_polygon(SQUARE, -w, -b)
    assert compute_area(*rings) == pytest.approx(compute_area(inside), abs=1e-3)
    assert compute_area(inside, outside) == pytest.approx(16)
