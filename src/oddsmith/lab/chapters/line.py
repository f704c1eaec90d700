"""Line or curve: least squares and logistic regression fitted to the same points."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from oddsmith.estimators import LogisticRegression
from oddsmith.formatting import format_amount, format_fixed, format_names
from oddsmith.lab.controls import BaseControls, LabeledPoints, View
from oddsmith.lab.plot_data import PlotData, load_single_feature
from oddsmith.lab.samples import Sample
from oddsmith.lab.snippets import Script, format_equation
from oddsmith.textbook import MODELS, classify, gradient_descent, least_squares

PROBE_X = 3  # the smallest malignant tumour, which the large ones push past the line's cutoff
MAX_STEPS = 515
_MAX_WEIGHT = 1e6  # descent that exceeds it has diverged
_MIN_SLOPE = 1e-9

Weight = Annotated[float, Meta(ge=-_MAX_WEIGHT, le=_MAX_WEIGHT)]


class Controls(BaseControls, frozen=True):
    points: LabeledPoints | None = None
    method: Literal["exact", "descent"] = "exact"
    threshold: bool = True
    steps: Annotated[int, Meta(ge=0, le=MAX_STEPS)] = 0
    start: tuple[tuple[Weight, Weight], tuple[Weight, Weight]] = ((0, 0), (0, 0))
    elapsed: Annotated[int, Meta(ge=0)] = 0  # the steps that led to `start`; only displayed


@dataclass(frozen=True)
class Fit:
    model: str  # "line" or "logistic"
    w: float
    b: float
    step_count: int = 0  # less than requested if descent diverged

    @property
    def cutoff(self) -> float | None:
        return self.find_crossing(0.5 if self.model == "line" else 0)

    def predict(self, x: np.ndarray | float) -> np.ndarray:
        return MODELS[self.model].predict(np.asarray(self.w * x + self.b))

    def find_crossing(self, value: float) -> float | None:
        """Solve `w * x + b = value`. Return None if the slope is zero."""
        return (value - self.b) / self.w if abs(self.w) > _MIN_SLOPE else None

    def classify(self, x: np.ndarray) -> np.ndarray:
        # Rounding error must not decide a point that lies exactly on the cutoff.
        return classify(self.predict(x).round(12))


def build_view(controls: Controls, sample: Sample | None) -> View:
    data = load_single_feature(controls, sample, controls.points)
    if data.fit_error:
        return data.to_view()
    if controls.method == "exact":
        model = LogisticRegression(C=1.0).fit(data.X, data.y)
        line, curve = (
            _fit_least_squares(data),
            Fit("logistic", model.coef_[0, 0], model.intercept_[0]),
        )
    else:
        line = _run_descent(data, "line", controls.start[0], controls.steps)
        curve = _run_descent(data, "logistic", controls.start[1], controls.steps)
    return data.to_view() | {
        "fits": [_build_fit_view(fit, data) for fit in (line, curve)],
        "notes": _describe_fits(data, controls, line, curve),
        "code": str(_build_script(data, controls, line, curve)),
    }


def _fit_least_squares(data: PlotData) -> Fit:
    fit = least_squares(data.X, data.y)
    return Fit("line", fit.w[0], fit.b)


def _run_descent(data: PlotData, model: str, start: tuple[float, float], step_count: int) -> Fit:
    iterates = gradient_descent(data.X, data.y, model, steps=step_count, start=start)
    steps = list(takewhile(lambda step: max(abs(step.w[0]), abs(step.b)) < _MAX_WEIGHT, iterates))
    w, b = (steps[-1].w[0], steps[-1].b) if steps else start
    return Fit(model, w, b, len(steps))


def _build_fit_view(fit: Fit, data: PlotData) -> View:
    axis, cutoff, is_line = data.axes[0], fit.cutoff, fit.model == "line"
    x = np.linspace(axis.low, axis.high, 2 if is_line else 200)
    is_correct = fit.classify(data.x) == data.y
    if data.split is None:
        statistics = {
            f"At x = {PROBE_X}": format_fixed(float(fit.predict(PROBE_X))),
            "Cut-off": "none" if cutoff is None else format_fixed(cutoff),
            "Right": f"{is_correct.sum()} of {len(data.y)}",
        }
    else:
        test_accuracy = np.mean(fit.classify(data.split.X_test[:, 0]) == data.split.y_test)
        statistics = {
            "Cut-off": "none"
            if cutoff is None
            else format_amount(axis.center + cutoff * axis.scale),
            "Right, training": f"{is_correct.mean():.2%}",
            "Right, held out": f"{test_accuracy:.2%}",
        }
    equation = format_equation([fit.w], ["x"], fit.b, 6)
    return {
        "weights": (fit.w, fit.b),
        "path": np.column_stack([x, fit.predict(x)]).round(4),
        "cutoff": cutoff,
        "edgePredictions": fit.classify(x[[0, -1]]),
        "crossings": [fit.find_crossing(0), fit.find_crossing(1)] if is_line else [],
        "isMisclassified": ~is_correct[data.table_row_count :],
        "equation": f"y = {equation}" if is_line else f"p = sigmoid({equation})",
        "statistics": statistics,
    }


def _describe_fits(data: PlotData, controls: Controls, line: Fit, curve: Fit) -> list[str]:
    is_descent = controls.method == "descent"
    if is_descent and line.step_count < controls.steps:
        return ["The line's descent diverged: its steps are too long for points this far out."]
    if is_descent and not controls.steps:
        if np.any(controls.start):
            return ["These are the weights from before. Press Run to go on from them."]
        return ["Both models start with w = 0 and b = 0. Press Run."]
    notes = [] if data.split else _describe_disagreement(data, line, curve, is_descent)
    predictions = line.predict(data.x)
    if predictions.min() < -1e-4 or predictions.max() > 1 + 1e-4:
        notes.append(
            f"On these points the line's answers run from {format_fixed(predictions.min())} to "
            f"{format_fixed(predictions.max())}. A probability must stay between 0 and 1."
        )
    if data.is_separable:
        notes.append(
            "These classes are separable, so without a penalty the curve's weights grow for ever. "
            + ("Run again to see." if is_descent else "The exact fit uses a mild one, C = 1.")
        )
    return notes


def _describe_disagreement(data: PlotData, line: Fit, curve: Fit, is_descent: bool) -> list[str]:
    """List the points that only the line misclassifies, and say if the exact line would not."""
    x, y = data.x, data.y
    is_line_error = (line.classify(x) != y) & (curve.classify(x) == y)
    if not is_line_error.any():
        return []
    values = format_names(list(map(format_amount, np.unique(x[is_line_error]))), 6)
    note = f"The line is wrong at x = {values}, where the curve is right."
    if is_descent and (_fit_least_squares(data).classify(x) == y)[is_line_error].all():
        note += " That is only because descent is unfinished: the exact line does not err there."
    return [note]


def _build_script(data: PlotData, controls: Controls, line: Fit, curve: Fit) -> Script:
    """Build a script that prints each fit's weights, and then its displayed statistics."""
    if controls.method == "exact":
        imports = [
            "from oddsmith import LogisticRegression",
            "from oddsmith.textbook import classify, least_squares, sigmoid",
        ]
        statements = [
            "line = least_squares(X, y)",
            "curve = LogisticRegression(C=1.0).fit(X, y)",
            "fits = [(line.w, line.b), (curve.coef_[0], curve.intercept_[0])]",
        ]
    else:
        imports = ["from oddsmith.textbook import classify, gradient_descent, sigmoid"]
        statements = ["fits = []"]
        for fit, (w, b) in zip((line, curve), controls.start, strict=True):
            options = f"rate={MODELS[fit.model].rate}, steps={fit.step_count}, start=(w, b)"
            statements += [
                f"w, b = [{w}], {b}",
                f'for step in gradient_descent(X, y, "{fit.model}", {options}):',
                "    w, b = step.w, step.b",
                "fits.append((w, b))",
            ]
    statements += [
        "",
        "for (w, b), link, level in zip(fits, [lambda z: z, sigmoid], [0.5, 0]):",
        '    print("w, b", w[0], b)',
        "    cutoff = (level - b) / w[0] if w[0] else None",
    ]
    accuracy = "(classify(link({} @ w + b).round(12)) == {})"
    if data.split is None:
        statements += [
            f'    print("at x = {PROBE_X}", link(w[0] * {PROBE_X} + b))',
            '    print("cut-off", cutoff)',
            f'    print("right", {accuracy.format("X", "y")}.sum())',
        ]
    else:
        statements += [
            '    print("cut-off", cutoff and split.center + cutoff * split.scale)',
            "    for rows, labels in (X, y), (split.X_test, split.y_test):",
            f'        print("right", {accuracy.format("rows", "labels")}.mean())',
        ]
    return data.script.extend(imports, ["", *statements])
