"""Colors, Plotly layout defaults and assets shared by the report and the lab.

The colors are mid-tones that contrast with light and dark backgrounds, and stay distinct under
the common color vision deficiencies. theme.css recolors a figure's text, so one figure serves
both themes and print without being redrawn.
"""

from importlib.resources import files
from typing import Any

NEGATIVE = "#2b83d6"
POSITIVE = "#d9631e"
ACCENT = "#8a63e8"
NEUTRAL = "#838a99"
TRANSPARENT = "rgba(0,0,0,0)"
SERIES = [NEGATIVE, POSITIVE, "#0f9b7d", "#c765a5", "#a88a00", ACCENT, NEUTRAL]
SYMBOLS = ["circle-open", "x", "triangle-up", "square", "diamond", "cross", "star"]
TIMES = "\N{MULTIPLICATION SIGN}"

FONT = 'Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif'
PLOTLY_CONFIG = {"displayModeBar": False, "responsive": True}


def set_opacity(color: str, opacity: float) -> str:
    """Convert `#rrggbb` to `rgba(...)`."""
    red, green, blue = bytes.fromhex(color.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def build_axis(title: str = "", **attributes: Any) -> dict[str, Any]:
    """Build a Plotly axis. Zoom is disabled, so that a touch on a figure scrolls the page."""
    return {
        "title": {"text": title, "standoff": 8},
        "gridcolor": set_opacity(NEUTRAL, 0.18),
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
    } | attributes


def build_layout(
    x_axis: dict[str, Any], y_axis: dict[str, Any], **attributes: Any
) -> dict[str, Any]:
    return {
        "font": {"family": FONT, "size": 12, "color": NEUTRAL},
        "paper_bgcolor": TRANSPARENT,
        "plot_bgcolor": TRANSPARENT,
        "colorway": SERIES,
        "margin": {"l": 48, "r": 12, "t": 12, "b": 44},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"font": {"family": FONT}},
        "dragmode": False,
        "xaxis": x_axis,
        "yaxis": y_axis,
    } | attributes


def read_asset(name: str) -> str:
    return (files("oddsmith.report") / "assets" / name).read_text(encoding="utf-8")


def read_plotly_script() -> str:
    """Return the plotly.js bundle that ships in the Python package."""
    from plotly.offline import get_plotlyjs

    return get_plotlyjs()
