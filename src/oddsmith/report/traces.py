"""Building blocks of Plotly figures. A figure is plain JSON: {"data": [...], "layout": {...}}."""

import math
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.formatting import truncate_text
from oddsmith.report.theme import ACCENT, NEUTRAL, SERIES, build_axis

type Figure = dict[str, Any]
type Trace = dict[str, Any]

# Shorter than Plotly's named dashes, which hide the steps of a small figure.
_DASH_PATTERNS = ["solid", "6px,2px", "2px,2px", "8px,2px,2px,2px"]


def escape_label(text: object, max_length: int = 40) -> str:
    """Escape the tags, hover templates and TeX that Plotly would interpret in a user's text."""
    escaped = escape(truncate_text(text, max_length), quote=False)
    return escaped.replace("%{", "&#37;{").replace("$", "&#36;")


def encode_numbers(values: ArrayLike) -> list[float | None]:
    """Flatten `values` for JSON: six significant digits, and None where not finite."""
    return [float(f"{x:.6g}") if math.isfinite(x) else None for x in np.ravel(values).tolist()]


def build_line(
    x: ArrayLike, y: ArrayLike, /, color: str = ACCENT, hover: str = "", **attributes: Any
) -> Trace:
    """Build a line trace. `hover` is its hover template; without one it has no tooltip."""
    tooltip = {"hovertemplate": hover + "<extra></extra>"} if hover else {"hoverinfo": "skip"}
    trace = {"type": "scatter", "mode": "lines", "x": encode_numbers(x), "y": encode_numbers(y)}
    style = {"line": {"color": color, "width": 2.5}, "showlegend": False}
    return trace | style | tooltip | attributes


def build_baseline(x: ArrayLike, y: ArrayLike) -> Trace:
    """Build the dotted line that shows the result without a model."""
    return build_line(x, y, line={"color": NEUTRAL, "width": 1.2, "dash": "dot"})


def get_series_style(index: int, name: object) -> Trace:
    """Return the color, dash pattern and legend entry of the `index`th of several lines."""
    color, dash = SERIES[index % len(SERIES)], _DASH_PATTERNS[index % len(_DASH_PATTERNS)]
    line = {"color": color, "width": 2, "dash": dash}
    return {"line": line, "name": escape_label(name, 32), "showlegend": True}


def build_percent_axis(title: str, maximum: float = 1.0) -> dict[str, Any]:
    return build_axis(title, range=[-0.025 * maximum, 1.025 * maximum], tickformat="~%")
