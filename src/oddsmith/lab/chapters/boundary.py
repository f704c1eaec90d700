"""Boundary: two features, an L2 penalty, and softmax for more than two classes."""

from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy.special import logit

from oddsmith.errors import InputError
from oddsmith.estimators import LogisticRegression
from oddsmith.formatting import format_fixed
from oddsmith.lab.contours import clip_polygon, find_superlevel_sets
from oddsmith.lab.controls import MAX_POINTS, BaseControls, Coordinate, Name, View
from oddsmith.lab.plot_data import Axis, PlotData, load_points, load_table
from oddsmith.lab.samples import Sample
from oddsmith.lab.snippets import format_equation
from oddsmith.textbook import most_likely

MAX_CLASSES = 6
LESSON_POINTS = ((0.5, 1.5, 0), (1, 1, 0), (1.5, 0.5, 0), (3, 0.5, 1), (2, 2, 1), (1, 2.5, 1))
CONTOUR_PROBABILITIES = np.array([0.6, 0.7, 0.8, 0.9, 0.99])
FEATURE_NAMES = ["x\N{SUBSCRIPT ONE}", "x\N{SUBSCRIPT TWO}"]
_GRID_SIZE = 41
_GRID_PADDING = 0.1  # keeps the regions' outer edges outside the plot
_MAX_DISCRETE_VALUES = 30

ClassCode = Annotated[int, Meta(ge=0, lt=MAX_CLASSES)]
Point = tuple[Coordinate, Coordinate, ClassCode]


class Controls(BaseControls, frozen=True):
    second: Name | None = None  # the column on the y axis
    points: Annotated[tuple[Point, ...], Meta(max_length=MAX_POINTS)] | None = None
    C: Annotated[float, Meta(ge=1e-4, le=1e4)] = 10.0
    probe: tuple[Coordinate, Coordinate] | None = None
    pen: ClassCode = 1  # the class that a click adds


def build_view(controls: Controls, sample: Sample | None) -> View:
    data = _load_data(controls, sample)
    view = data.to_view()
    _add_jitter(view["rows"], data)
    if data.fit_error:
        return view
    model = LogisticRegression(C=controls.C).fit(data.X, data.y)
    probe = controls.probe or ((0.0, 0.0) if sample else (2.2, 1.3))
    probabilities = dict(zip(model.classes_.tolist(), model.predict_proba([probe])[0], strict=True))
    is_correct = model.predict(data.X) == data.y
    statistics = {
        "Right": f"{is_correct.mean():.1%}" if sample else f"{is_correct.sum()} of {len(data.y)}",
        "Size of w": format_fixed(float(np.linalg.norm(model.coef_)), 2),
    }
    statements = [
        "",
        f"model = LogisticRegression(C={controls.C}).fit(X, y)",
        "print(model.coef_, model.intercept_)",
        f"print(model.predict_proba([{list(probe)}]))",
        "print(model.score(X, y))",
    ]
    if data.split:
        statistics["Right, held out"] = f"{model.score(data.split.X_test, data.split.y_test):.1%}"
        statements.append("print(model.score(split.X_test, split.y_test))")
    output_codes = model.classes_[-len(model.coef_) :]
    return view | {
        "regions": _compute_regions(model, data.axes),
        "isMisclassified": ~is_correct[data.table_row_count :],
        "probe": probe,
        "probabilities": [(code, p, f"{p:.1%}") for code, p in probabilities.items()],
        "predictedCode": most_likely(probabilities),
        "equations": [
            (code, format_equation(w, FEATURE_NAMES, b, 2))
            for code, w, b in zip(output_codes, model.coef_, model.intercept_, strict=True)
        ],
        "statistics": statistics,
        "notes": _describe_fit(model, data),
        "code": str(data.script.extend(["from oddsmith import LogisticRegression"], statements)),
    }


def _load_data(controls: Controls, sample: Sample | None) -> PlotData:
    if sample is None:
        points = LESSON_POINTS if controls.points is None else controls.points
        axes = [
            Axis(f"First feature, {FEATURE_NAMES[0]}", 0, 4.5),
            Axis(f"Second feature, {FEATURE_NAMES[1]}", 0, 3.5),
        ]
        data = load_points(points, ["class 0", "class 1", "class 2"], axes)
    else:
        first = controls.column or sample.default_columns[0]
        candidates = (name for name in sample.default_columns if name != first)
        second = controls.second or next(candidates, first)
        positive = controls.positive or sample.classes[0]
        others = [name for name in sample.classes if name != positive]
        classes = (positive, *others[:-1])[: MAX_CLASSES - 1]
        data = load_table(sample, (first, second), classes, controls.points or ())
    if data.y.max(initial=0) >= len(data.classes):
        raise InputError(f"A point's class code must be below {len(data.classes)}.")
    return data


def _add_jitter(rows: np.ndarray, data: PlotData) -> None:
    """Jitter the plotted `rows` in place along each discrete axis, and add a note if any is."""
    generator = np.random.default_rng(0)
    for coordinates, axis in zip(rows.T, data.axes, strict=False):
        values = np.unique(coordinates)
        if 1 < len(values) <= min(_MAX_DISCRETE_VALUES, len(rows) / 2):
            amplitude = min(0.3 * np.diff(values).min(), 0.9 * (values[0] - axis.low))
            coordinates += (amplitude * generator.uniform(-1, 1, len(rows))).round(3)
            data.notes.append(
                f"Many rows share each value of {axis.title}, so their marks are spread around it."
            )


def _compute_regions(model: LogisticRegression, axes: list[Axis]) -> list[View]:
    """Return each class's decision region, and its contours at CONTOUR_PROBABILITIES."""
    w, b = model.coef_, model.intercept_
    if len(w) == 1:  # binary logistic regression is softmax with the first logit fixed at 0
        w, b = np.vstack([[0, 0], w]), np.append(0, b)
    x, y = (np.linspace(a.low - _GRID_PADDING, a.high + _GRID_PADDING, _GRID_SIZE) for a in axes)
    logits = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1) @ w.T + b
    regions = []
    for index, code in enumerate(model.classes_):
        polygon = np.column_stack([x[[0, -1, -1, 0]], y[[0, 0, -1, -1]]])
        for other in range(len(w)):
            polygon = clip_polygon(polygon, w[index] - w[other], b[index] - b[other])
        other_logits = np.delete(logits, index, axis=-1)
        log_odds = logits[..., index] - np.logaddexp.reduce(other_logits, axis=-1)
        contours = find_superlevel_sets(x, y, log_odds, logit(CONTOUR_PROBABILITIES))
        polygons = [polygon] if len(polygon) else []
        regions.append({"code": code, "polygons": polygons, "contours": contours})
    return regions


def _describe_fit(model: LogisticRegression, data: PlotData) -> list[str]:
    x_axis, y_axis = data.axes
    corners = [(x, y) for x in (x_axis.low, x_axis.high) for y in (y_axis.low, y_axis.high)]
    notes = []
    # Decision regions are convex, so a class that has all four corners has the whole plot.
    if len(corner_codes := set(model.predict(corners))) == 1:
        notes.append(
            f"No boundary crosses this plot: {data.classes[corner_codes.pop()]} is the likeliest "
            "class everywhere on it, although its probability may vary."
        )
    if len(model.classes_) == 2:
        notes.append(
            "The boundary is where the score is 0 and the probability 0.5: a straight line."
        )
    else:
        notes.append(
            "Each class has a score, and softmax turns them into probabilities that sum to 1."
        )
    if data.is_separable:
        notes.append("These classes are separable: only the penalty stops the weights growing.")
    return notes
