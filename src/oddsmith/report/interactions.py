"""The heat map of a pair's shape function."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsmith.formatting import format_number
from oddsmith.model import PairShapeFunction
from oddsmith.model.slot_labels import MISSING
from oddsmith.report.odds_axis import ODDS_HOVER, build_odds_axis, encode_odds_ratios
from oddsmith.report.theme import NEGATIVE, POSITIVE, build_axis, build_layout, set_opacity
from oddsmith.report.traces import Figure, Trace, encode_numbers, escape_label

_X_TICK_COUNT, _Y_TICK_COUNT = 3, 6
_MAX_HORIZONTAL_CHARACTERS = 18  # in all the x labels together
_COLOR_SCALE = [  # transparent at 0, so that it suits both themes
    [0, set_opacity(NEGATIVE, 1)],
    [0.5, set_opacity(NEGATIVE, 0)],
    [0.5, set_opacity(POSITIVE, 0)],
    [1, set_opacity(POSITIVE, 1)],
]


class _Dimension(NamedTuple):
    column: str
    kind: str
    values: Sequence[float | str | None]

    @property
    def level_count(self) -> int:
        return len(self.values) if self.kind == "category" else 0


def plot_interaction(pair: PairShapeFunction) -> Figure:
    """Plot a cell for each knot or level of the two columns, colored by the pair's log-odds.

    With many classes, the log-odds are between the two classes of the pair's main contrast.
    """
    outputs = pair.find_main_contrast().outputs
    z = pair.z[..., outputs[0]] - pair.z[..., outputs[1]] if outputs else pair.z[..., 0]
    # z is indexed by (first, second), and Plotly's by (y, x). The y axis has more room for levels.
    y, x = map(_Dimension, pair.columns, pair.kinds, (pair.x, pair.y), strict=True)
    if y.level_count <= x.level_count:
        x, y, z = y, x, z.T
    limit = np.abs(z).max()
    scale = build_odds_axis(np.array([-limit, limit]), max_ticks=5)
    color_bar = {"tickvals": scale["tickvals"], "ticktext": scale["ticktext"]}
    trace: Trace = {
        "type": "heatmap",
        "x": _format_labels(x.values),
        "y": _format_labels(y.values),
        "z": list(map(encode_numbers, z.round(4))),
        "customdata": list(map(encode_odds_ratios, z)),
        "hovertemplate": "%{x} and %{y}: " + ODDS_HOVER + "<extra></extra>",
        "zmin": scale["range"][0],
        "zmax": scale["range"][1],
        "colorscale": _COLOR_SCALE,
        "colorbar": color_bar | {"thickness": 8, "outlinewidth": 0, "xpad": 4, "ypad": 0},
    }
    x_axis, y_axis = _build_cell_axis(x, _X_TICK_COUNT), _build_cell_axis(y, _Y_TICK_COUNT)
    is_crowded = x.level_count and len("".join(trace["x"])) > _MAX_HORIZONTAL_CHARACTERS
    x_axis["tickangle"] = -90 if is_crowded else 0
    if y.level_count:
        y_axis["range"] = [y.level_count - 0.5, -0.5]  # the first level at the top
    return {
        "data": [trace],
        "layout": build_layout(x_axis, y_axis, margin={"l": 36, "r": 8, "t": 8, "b": 24}),
    }


def _format_labels(values: Sequence[float | str | None]) -> list[str]:
    """Format `values` as distinct labels, since Plotly merges the cells of equal ones."""
    labels, occurrences = [], Counter[str]()
    for value in values:
        if value is None or isinstance(value, str):
            label = MISSING if value is None else escape_label(value, 20)
        else:
            label = format_number(value, max(3, len(f"{abs(value):.0f}")))
        labels.append(label + "\N{ZERO WIDTH SPACE}" * occurrences[label])
        occurrences[label] += 1
    return labels


def _build_cell_axis(dimension: _Dimension, tick_count: int) -> dict[str, Any]:
    """Label every level, or about `tick_count` knots counted back from the last."""
    count, title = len(dimension.values), escape_label(dimension.column, 32)
    step = 1 if dimension.level_count else max(1, (count - 1) // (tick_count - 1))
    axis = build_axis(title, type="category", showgrid=False, ticklabelstandoff=3)
    return axis | {"tick0": (count - 1) % step, "dtick": step}
