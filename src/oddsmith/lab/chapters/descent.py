"""Descent: gradient descent from one start, on cross-entropy and on squared error."""

from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta

from oddsmith.estimators import LogisticRegression
from oddsmith.formatting import format_fixed, format_number
from oddsmith.lab.contours import find_superlevel_sets
from oddsmith.lab.controls import BaseControls, Coordinate, View
from oddsmith.lab.plot_data import TUMOURS, Axis, PlotData, load_single_feature
from oddsmith.lab.samples import Sample
from oddsmith.textbook import MODELS, classify, gradient_descent, sigmoid

MAX_STEPS = 300
CROSS_ENTROPY, SQUARED_ERROR = "logistic", "sigmoid-squared"  # keys of MODELS
LOSS_TITLES = {CROSS_ENTROPY: "Loss", SQUARED_ERROR: "Half MSE"}
OVERLAPPING_POINTS = ((1.5, 1), (3.5, 0))
PARAMETER_AXES = Axis("Weight, w", -6, 6), Axis("Intercept, b", -10, 10)
_GRID_SIZE = 73
_CONTOUR_COUNT = 12
_CONTOUR_EXPONENTS = {CROSS_ENTROPY: 2.4, SQUARED_ERROR: 1.3}  # denser contours near the minimum
_OSCILLATION_WINDOW, _PLATEAU_WINDOW = 40, 20  # in steps
_MAX_PLATEAU_DECREASE = 0.005  # relative, over _PLATEAU_WINDOW
_MAX_PLATEAU_GRADIENT_RATIO = 0.05  # of squared error's gradient norm to cross-entropy's
_CONVERGENCE_TOLERANCE = 0.001  # relative excess over the minimum loss


class Controls(BaseControls, frozen=True):
    overlap: bool = True
    rate: Annotated[float, Meta(gt=0, le=100)] = 0.2
    start: tuple[Coordinate, Coordinate] | None = None
    step: Annotated[int, Meta(ge=0, le=MAX_STEPS)] = MAX_STEPS


def build_view(controls: Controls, sample: Sample | None) -> View:
    selection = BaseControls(column=controls.column, positive=controls.positive)
    data = _load_data(selection, sample, controls.overlap)
    if data.fit_error:
        return data.to_view()
    x = np.linspace(data.axes[0].low, data.axes[0].high, 120)
    # The default start is confidently wrong: its slope has the opposite sign to the data's.
    start = controls.start or (-4.0 if np.cov(data.x, data.y)[0, 1] > 0 else 4.0, -3.0)
    trajectories, panels = [], []
    for model, title in LOSS_TITLES.items():
        full_trajectory = _compute_trajectory(data, model, controls.rate, start)
        trajectories.append(trajectory := full_trajectory[: controls.step + 1])
        w, b, loss = trajectory[-1]
        panels.append(
            {
                "contours": _compute_contours(data, model),
                "trajectory": trajectory.round(5),
                "maxLoss": full_trajectory[:, 2].max(),
                "curve": np.column_stack([x, sigmoid(w * x + b)]).round(4),
                "statistics": {
                    "w": format_fixed(w),
                    "b": format_fixed(b),
                    title: format_fixed(loss),
                },
            }
        )
    statements = [
        "",
        f'for model in ("{CROSS_ENTROPY}", "{SQUARED_ERROR}"):',
        f"    w, b = [{start[0]}], {start[1]}",
        f"    for step in gradient_descent(X, y, model, {controls.rate}, {controls.step}, (w, b)):",
        "        w, b = step.w, step.b",
        "    print(w, b, MODELS[model].loss(X @ w + b, y).mean())",
    ]
    imports = ["from oddsmith.textbook import MODELS, gradient_descent"]
    loss_note = (
        "The squared-error loss is half the mean squared error (MSE), which tidies its slope."
    )
    return data.to_view() | {
        "dataNotes": [loss_note, *data.notes],
        "parameterAxes": PARAMETER_AXES,
        "start": start,
        "maxSteps": MAX_STEPS,
        "panels": panels,
        "optimum": _find_optimum(data),
        "notes": _describe_descent(data, *trajectories),
        "code": str(data.script.extend(imports, statements)),
    }


@lru_cache(maxsize=8)
def _load_data(selection: BaseControls, sample: Sample | None, has_overlap: bool) -> PlotData:
    points = TUMOURS + OVERLAPPING_POINTS if has_overlap and not sample else None
    return load_single_feature(selection, sample, points, x_max=5.5)


def _compute_loss(data: PlotData, model: str, w: float, b: np.ndarray | float) -> np.ndarray:
    """Return the mean loss at `w`, for each value of `b`."""
    return MODELS[model].loss(np.add.outer(b, w * data.x), data.y).mean(axis=-1)


def _compute_gradient_norm(data: PlotData, model: str, w: float, b: float) -> float:
    derivatives = MODELS[model].slope(w * data.x + b, data.y)
    return float(np.hypot((derivatives * data.x).mean(), derivatives.mean()))


def _count_errors(data: PlotData, w: float, b: float) -> int:
    return int((classify(sigmoid(w * data.x + b)) != data.y).sum())


@lru_cache(maxsize=4)
def _compute_trajectory(
    data: PlotData, model: str, rate: float, start: tuple[float, float]
) -> np.ndarray:
    """Return a row of (w, b, loss) for `start` and for each step."""
    steps = gradient_descent(data.X, data.y, model, rate, MAX_STEPS, start)
    initial = (*start, float(_compute_loss(data, model, *start)))
    return np.array([initial, *((step.w[0], step.b, step.loss) for step in steps)])


@lru_cache(maxsize=16)
def _compute_contours(data: PlotData, model: str) -> list[list[np.ndarray]]:
    """Return nested sublevel sets of the loss over PARAMETER_AXES."""
    weights, intercepts = (np.linspace(axis.low, axis.high, _GRID_SIZE) for axis in PARAMETER_AXES)
    losses = np.array([_compute_loss(data, model, w, intercepts) for w in weights])
    fractions = np.linspace(0, 1, _CONTOUR_COUNT + 2)[1:-1] ** _CONTOUR_EXPONENTS[model]
    levels = losses.min() + np.ptp(losses) * fractions
    return find_superlevel_sets(weights, intercepts, -losses, -levels)


@lru_cache(maxsize=8)
def _find_optimum(data: PlotData) -> tuple[float, float] | None:
    """Return the (w, b) that minimises cross-entropy, or None if the classes are separable."""
    if data.is_separable:
        return None
    model = LogisticRegression(C=1e8).fit(data.X, data.y)
    return model.coef_[0, 0], model.intercept_[0]


def _describe_descent(
    data: PlotData, cross_entropy: np.ndarray, squared_error: np.ndarray
) -> list[str]:
    notes = [_describe_progress(data, cross_entropy[:, 2]), _describe_plateau(data, squared_error)]
    if data.is_separable:
        notes.append(
            "These classes are separable: the valley has no bottom, and the weights grow for ever."
        )
    return list(filter(None, notes))


def _describe_progress(data: PlotData, losses: np.ndarray) -> str:
    """Describe the latest steps, given the cross-entropy after each."""
    changes = np.diff(losses)[-_OSCILLATION_WINDOW:]
    if not len(changes):
        return "Both walks are at the start. Press Run, or take one Step."
    if increase_count := np.count_nonzero(changes > 1e-9):
        return (
            f"The rate is too large. Cross-entropy rose on {increase_count} of the last "
            f"{len(changes)} steps: descent jumps the valley and lands higher up."
        )
    optimum = _find_optimum(data)
    if optimum and losses[-1] < (1 + _CONVERGENCE_TOLERANCE) * _compute_loss(
        data, CROSS_ENTROPY, *optimum
    ):
        return "On cross-entropy, descent has reached the bottom of the bowl."
    if changes[-1] < 0:
        return "On cross-entropy, descent is still on its way down."
    return "On cross-entropy, the last step was too small to change the loss."


def _describe_plateau(data: PlotData, trajectory: np.ndarray) -> str | None:
    """Describe squared error's plateau, if its gradient has vanished with avoidable errors left."""
    w, b, loss = trajectory[-1]
    if len(trajectory) <= _PLATEAU_WINDOW:
        return None
    optimum, error_count = _find_optimum(data), _count_errors(data, w, b)
    norm, reference_norm = (
        _compute_gradient_norm(data, model, w, b) for model in (SQUARED_ERROR, CROSS_ENTROPY)
    )
    if (
        abs(trajectory[-1 - _PLATEAU_WINDOW, 2] - loss) >= _MAX_PLATEAU_DECREASE * loss
        or norm >= _MAX_PLATEAU_GRADIENT_RATIO * reference_norm
        or error_count <= (_count_errors(data, *optimum) if optimum else 0)
        or (optimum and loss <= 1.1 * _compute_loss(data, SQUARED_ERROR, *optimum))
    ):
        return None
    return (
        f"On squared error it has stalled on a flat, at w = {format_fixed(w, 2)} and "
        f"b = {format_fixed(b, 2)}. It is wrong on {error_count:,} of {len(data.y):,}, yet its "
        f"slope there is only {format_number(norm, 2)}; "
        f"cross-entropy's is {format_number(reference_norm, 2)}."
    )
