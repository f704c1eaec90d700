"""The examples that a chapter plots and fits: a table's rows, then the user's own points."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from msgspec import Struct

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.formatting import format_amount
from oddsmith.lab.controls import MAX_POINTS, BaseControls, LabeledPoints, View
from oddsmith.lab.samples import Sample, Split
from oddsmith.lab.snippets import Script
from oddsmith.solver import Penalty, compute_logits, compute_probabilities, solve

MAX_PLOTTED_ROWS = 1_000
TUMOURS: LabeledPoints = ((0, 0), (1, 0), (2, 0), (3, 1), (4, 1), (5, 1))

type Points = Sequence[tuple[Any, ...]]  # each is its coordinates, then its class code


class Axis(Struct):
    """The model's input is (value - center) / scale, and `low` and `high` are in those units."""

    title: str
    low: float
    high: float
    center: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class PlotData:
    """`points` are the last rows of `X` and `y`. `split` is None without a table."""

    X: np.ndarray
    y: np.ndarray
    points: Points
    classes: list[str]
    axes: list[Axis]
    script: Script  # defines X and y
    split: Split | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for axis, values in zip(self.axes, self.X.T, strict=True):  # a URL can hold any point
            axis.low, axis.high = values.min(initial=axis.low), values.max(initial=axis.high)

    @property
    def x(self) -> np.ndarray:
        return self.X[:, 0]

    @property
    def table_row_count(self) -> int:
        return len(self.y) - len(self.points)

    @property
    def fit_error(self) -> str | None:
        """Why no classifier can be fitted, or None if one can."""
        if not len(self.y):
            return "There are no points, so there is nothing to fit. Add some of each class."
        if (self.y == self.y[0]).all():
            label = self.classes[self.y[0]]
            return f"Every point is {label}. A classifier needs examples of another class too."
        if (self.X[0] == self.X).all():
            return "The points are all in the same place, so nothing can tell the classes apart."
        return None

    @cached_property
    def is_separable(self) -> bool:
        """Whether a fit with a negligible penalty classifies every example correctly."""
        classes, y = np.unique(self.y, return_inverse=True)
        if self.X.shape[1] == 1 and len(classes) == 2:  # then a threshold must lie between them
            first, second = self.x[y == 0], self.x[y == 1]
            return bool(first.max() < second.min() or second.max() < first.min())
        matrix = Matrix.from_array(self.X)
        fit = solve(MemorySource([Block(matrix, y)]), len(classes), Penalty(l2=1e-8))
        probabilities = compute_probabilities(compute_logits(matrix, fit.coef))
        return bool((probabilities[np.arange(len(y)), y] > 0.5).all())

    def to_view(self) -> View:
        return {
            "rows": np.column_stack([self.X.round(3), self.y])[: self.table_row_count],
            "points": self.points,
            "maxPoints": MAX_POINTS,
            "classes": self.classes,
            "axes": self.axes,
            "dataNotes": self.notes,
            "fitError": self.fit_error,
            "code": str(self.script),
        }


def load_single_feature(
    controls: BaseControls, sample: Sample | None, points: LabeledPoints | None, x_max: float = 12
) -> PlotData:
    """Load one column with binary labels. `x_max` ends the axis of the lesson's own points."""
    if sample is None:
        axes = [Axis("Tumour size, x", -0.5, x_max)]
        return load_points(TUMOURS if points is None else points, ["benign", "malignant"], axes)
    columns = (controls.column or sample.default_columns[0],)
    data = load_table(sample, columns, (controls.positive or sample.classes[0],), points or ())
    data.notes.append("Crowded marks are spread a little above and below their label.")
    return data


def load_points(points: Points, classes: list[str], axes: list[Axis]) -> PlotData:
    X, y = _convert_points(points, len(axes))
    statements = [f"X = np.array({_format_matrix(X)})", f"y = np.array({y.tolist()})"]
    return PlotData(X, y, points, classes, axes, Script(["import numpy as np"], statements))


def load_table(
    sample: Sample, columns: tuple[str, ...], classes: tuple[str, ...], points: Points
) -> PlotData:
    """Load the training rows of `sample.split(columns, classes)`, followed by `points`."""
    split, script = split_sample(sample, columns, classes, MAX_PLOTTED_ROWS)
    X, y = _convert_points(points, len(columns))
    if points:
        statements = [f"X = np.vstack([X, {_format_matrix(X)}])", f"y = np.append(y, {y.tolist()})"]
        script = script.extend(["import numpy as np"], statements)
    axes, notes = [], [*split.notes, *sample.notes]
    for name, values, center, scale in zip(
        columns, split.X.T, split.center, split.scale, strict=True
    ):
        margin = np.ptp(values) / 12 or 1
        axes.append(Axis(name, values.min() - margin, values.max() + margin, center, scale))
        notes.append(
            f"The model sees {name} less its mean, {format_amount(center)}, "
            f"divided by its standard deviation, {format_amount(scale)}."
        )
    X, y = np.vstack([split.X, X]), np.append(split.y, y)
    return PlotData(X, y, points, sample.get_class_names(classes), axes, script, split, notes)


@lru_cache(maxsize=8)
def split_sample(
    sample: Sample, columns: tuple[str, ...] | None, classes: tuple[str, ...], row_count: int
) -> tuple[Split, Script]:
    """Return `sample.split(...)`, and the script that reproduces it."""
    limit = f", rows={row_count}" if row_count < len(sample.y) else ""
    statements = [
        f"split = sample.split({columns and list(columns)!r}, {list(classes)!r}{limit})",
        "X, y = split.X, split.y  # the training rows, standardised",
    ]
    return sample.split(columns, classes, row_count), sample.script.extend([], statements)


def _convert_points(points: Points, feature_count: int) -> tuple[np.ndarray, np.ndarray]:
    table = np.array(points, dtype=float).reshape(-1, feature_count + 1)
    return table[:, :-1].copy(), table[:, -1].astype(int)


def _format_matrix(X: np.ndarray) -> str:
    return str([[int(x) if x.is_integer() else x for x in row] for row in X.tolist()])
