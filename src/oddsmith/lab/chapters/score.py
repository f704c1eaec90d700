"""Score to probability: one example's logit, probability and cross-entropy."""

import math
from functools import lru_cache
from typing import Annotated

import numpy as np
from msgspec import Meta

from oddsmith.estimators import LogisticRegression
from oddsmith.formatting import MINUS, format_fixed, format_percent
from oddsmith.lab.controls import BaseControls, View
from oddsmith.lab.plot_data import PlotData, load_single_feature
from oddsmith.lab.samples import Sample
from oddsmith.lab.snippets import format_equation
from oddsmith.textbook import MODELS, classify, sigmoid

MAX_PLOTTED_LOGIT = 8
MAX_PLOTTED_LOSS = 5
_PATH_POINT_COUNT = 200
_PENALTY_NOTE = (
    "This fit is penalised (C = 1): it minimises the loss plus a charge for large weights. "
    "A steeper curve can have a lower mean loss, but risks overconfidence on new examples."
)

Weight = Annotated[float, Meta(ge=-50, le=50)]


class Controls(BaseControls, frozen=True):
    w: Weight = 1.0
    b: Weight = -2.0
    follow: Annotated[int, Meta(ge=0)] | None = None  # an index into the examples, sorted by x


def build_view(controls: Controls, sample: Sample | None) -> View:
    data = _load_examples(sample, controls.column, controls.positive)
    if data.fit_error:
        return data.to_view()
    w, b = controls.w, controls.b
    order = np.argsort(data.x, kind="stable")
    index = len(order) // 2 if controls.follow is None else min(controls.follow, len(order) - 1)
    x, y = data.x[order], data.y[order]
    z = (w * x + b).round(12)  # rounding error must not decide an example on the threshold
    p, likelihood, loss = sigmoid(z), sigmoid(np.where(y, z, -z)), MODELS["logistic"].loss(z, y)
    penalized_fit = _fit_penalized(data)

    label, predicted = data.classes[y[index]], data.classes[classify(p[index])]
    notes = [_PENALTY_NOTE] if penalized_fit == {"w": w, "b": b} else []
    notes.append(_describe_prediction(label, predicted, z[index], likelihood[index]))
    # A logit near 0 gets enough decimals to show its sign, and the probability two more.
    decimals = max(2, -math.floor(math.log10(abs(z[index]) or 1)))
    x_text = format_fixed(x[index], 2)
    calculations = [
        (f"y = {y[index]}, {label}", f"x = {x_text}"),
        (format_equation([w], [f"· {x_text}"], b, 2), f"z = {format_fixed(z[index], decimals)}"),
        (f"1 / (1 + exp({MINUS}z))", f"p = {format_fixed(p[index], decimals + 2)}"),
        (
            f"{MINUS}log({'p' if y[index] else f'1 {MINUS} p'})",
            f"loss = {format_fixed(loss[index])}",
        ),
    ]
    statements = [
        "",
        f"w, b = {w}, {b}",
        "z = (w * X[:, 0] + b).round(12)",
        "p = sigmoid(z)",
        "truth = sigmoid((2 * y - 1) * z)  # p where y = 1, else 1 - p",
        f"i = {order[index]}  # the example being followed",
        "print(z[i], p[i], cross_entropy(1, truth[i]))",
        "print(cross_entropy(1, truth))",
    ]
    imports = ["from oddsmith.textbook import cross_entropy, sigmoid"]
    x_grid = np.linspace(data.axes[0].low, data.axes[0].high, _PATH_POINT_COUNT)
    z_grid = np.linspace(-MAX_PLOTTED_LOGIT, MAX_PLOTTED_LOGIT, _PATH_POINT_COUNT)
    loss_grid = np.linspace(0, MAX_PLOTTED_LOSS, _PATH_POINT_COUNT)
    return data.to_view() | {
        "examples": np.column_stack([x, y, z, p, likelihood, loss]).round(4),
        "exampleIndex": index,
        "penalizedFit": penalized_fit,
        "paths": {
            "model": np.column_stack([x_grid, sigmoid(w * x_grid + b)]).round(4),
            "logit": np.column_stack([x_grid, w * x_grid + b])[[0, -1]],
            "sigmoid": np.column_stack([z_grid, sigmoid(z_grid)]).round(4),
            "loss": np.column_stack([np.exp(-loss_grid), loss_grid]).round(4),
        },
        "calculations": calculations,
        "meanLoss": format_fixed(loss.mean()),
        "notes": notes,
        "code": str(data.script.extend(imports, statements)),
    }


@lru_cache(maxsize=1)
def _load_examples(sample: Sample | None, column: str | None, positive: str | None) -> PlotData:
    return load_single_feature(BaseControls(None, column, positive), sample, None, x_max=5.5)


@lru_cache(maxsize=1)
def _fit_penalized(data: PlotData) -> dict[str, float]:
    model = LogisticRegression(C=1.0).fit(data.X, data.y)
    return {"w": round(model.coef_[0, 0], 2), "b": round(model.intercept_[0], 2)}


def _describe_prediction(label: str, predicted: str, z: float, likelihood: float) -> str:
    if z == 0:
        return (
            "A score of 0 gives exactly 0.5. The threshold is inclusive, "
            f"so the answer is {predicted}."
        )
    chance = format_percent(likelihood)
    if predicted == label:
        return f"The model answers {predicted}, rightly. It gave the truth a chance of {chance}."
    return (
        f"The model answers {predicted}, but the truth is {label}, to which it gave a chance of "
        f"{chance}. The smaller that chance, the steeper the loss."
    )
