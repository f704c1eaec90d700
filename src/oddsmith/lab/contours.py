"""Polygons of the regions of a plane in which a function reaches a level."""

import numpy as np
from contourpy import contour_generator


def find_superlevel_sets(
    x: np.ndarray, y: np.ndarray, values: np.ndarray, levels: np.ndarray
) -> list[list[np.ndarray]]:
    """Return, for each level, the rings around where `values[i, j]`, at (x[i], y[j]), exceeds it.

    The rings are to be filled by the even-odd rule.
    """
    generator = contour_generator(x, y, values.T, fill_type="OuterOffset")
    return [
        [
            ring.round(4)
            for points, offsets in zip(*generator.filled(level, np.inf), strict=True)
            for ring in np.split(points, offsets[1:-1])
        ]
        for level in levels
    ]


def clip_polygon(polygon: np.ndarray, w: np.ndarray, b: float) -> np.ndarray:
    """Clip a convex polygon to the half-plane `w @ (x, y) + b >= 0` (Sutherland-Hodgman)."""
    vertices = []
    for start, end in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        start_value, end_value = w @ start + b, w @ end + b
        if start_value >= 0:
            vertices.append(start)
        if (start_value >= 0) != (end_value >= 0):
            vertices.append(start + (end - start) * start_value / (start_value - end_value))
    return np.reshape(vertices, (-1, 2))
