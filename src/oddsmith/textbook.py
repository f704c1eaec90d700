"""Logistic regression as a course teaches it, in plain NumPy. Written to be read.

`X` holds one row per example: a column per feature, or a flat list if there is one feature.
`y` holds the labels, 1 for positive and 0 for negative. A model gives each example the score
`X @ w + b`, and the models differ only in their link function and their loss.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Fit(NamedTuple):
    """A weight for each feature, an intercept, and their mean loss."""

    w: np.ndarray
    b: float
    loss: float


def sigmoid(z: ArrayLike) -> np.ndarray:
    """Map a logit to a probability: 1 / (1 + exp(-z))."""
    z = np.asarray(z, dtype=float)
    exp_minus_abs = np.exp(-np.abs(z))  # exp(-z) itself would overflow below z = -709
    return np.where(z >= 0, 1, exp_minus_abs) / (1 + exp_minus_abs)


def softmax(scores: ArrayLike) -> np.ndarray:
    """Map one logit per class to probabilities that sum to one: the multiclass sigmoid."""
    scores = np.asarray(scores, dtype=float)
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def cross_entropy(y: ArrayLike, p: ArrayLike) -> float:
    """Return the mean of -log(the probability given to the true label)."""
    y, p = np.asarray(y, dtype=float), np.asarray(p, dtype=float)
    # Clip probabilities of exactly 0 or 1 to the nearest float, so the logarithm is finite.
    log_positive = np.log(np.maximum(p, np.nextafter(0, 1)))
    log_negative = np.log1p(-np.minimum(p, np.nextafter(1, 0)))
    return float(np.mean(-y * log_positive - (1 - y) * log_negative))


def classify(score: ArrayLike, threshold: float = 0.5) -> Any:
    """Return `score >= threshold`: a bool for a scalar, and a boolean array otherwise."""
    positive = np.asarray(score) >= threshold
    return positive if positive.ndim else bool(positive)


def most_likely[Label](probabilities: Mapping[Label, float]) -> Label:
    """Return the label with the largest probability. The first label wins a tie."""
    return max(probabilities, key=probabilities.__getitem__)


class Model(NamedTuple):
    """A model's functions of the scores z, each with one value per example."""

    predict: Callable[[np.ndarray], np.ndarray]
    loss: Callable[[np.ndarray, np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray, np.ndarray], np.ndarray]  # the derivative of the loss in z
    rate: float  # the default learning rate


MODELS = {
    "line": Model(
        predict=lambda z: z,
        loss=lambda z, y: (z - y) ** 2 / 2,
        slope=lambda z, y: z - y,
        rate=0.01,
    ),
    "logistic": Model(
        predict=sigmoid,
        # cross_entropy(y, sigmoid(z)), rearranged so that no probability is rounded to 0 or 1.
        loss=lambda z, y: np.maximum(z, 0) - y * z + np.log1p(np.exp(-np.abs(z))),
        slope=lambda z, y: sigmoid(z) - y,
        rate=0.1,
    ),
    "sigmoid-squared": Model(
        predict=sigmoid,
        loss=lambda z, y: (sigmoid(z) - y) ** 2 / 2,
        # The gradient vanishes for a confident prediction, even a wrong one, so descent stalls.
        slope=lambda z, y: ((p := sigmoid(z)) - y) * p * sigmoid(-z),
        rate=0.1,
    ),
}


def least_squares(X: ArrayLike, y: ArrayLike) -> Fit:
    """Fit a linear model by ordinary least squares."""
    X, y = _validate_examples(X, y)
    centre = X.mean(axis=0)
    # Subtracting the first row makes a constant column exactly zero, so its weight is zero.
    shifted = X - X[0]
    w = np.linalg.lstsq(shifted - shifted.mean(axis=0), y - y.mean(), rcond=None)[0]
    return _make_fit(MODELS["line"], X, y, w, y.mean() - centre @ w)


def gradient_descent(
    X: ArrayLike,
    y: ArrayLike,
    model: str = "logistic",
    rate: float | None = None,
    steps: int = 515,
    start: Fit | tuple[ArrayLike, float] | None = None,
) -> Iterator[Fit]:
    """Minimise the mean loss by gradient descent, and yield the fit after each step.

    `model` is one of MODELS. `start` is an earlier step or a pair (w, b); by default, zeros.
    """
    if model not in MODELS:
        raise ValueError(f"model must be one of {', '.join(map(repr, MODELS))}, not {model!r}")
    functions = MODELS[model]
    rate = functions.rate if rate is None else rate
    X, y = _validate_examples(X, y)
    w, b = np.zeros(X.shape[1]), 0.0
    if start is not None:
        w, b = w + np.asarray(start[0]), start[1]

    for _ in range(steps):
        error = functions.slope(X @ w + b, y)  # prediction - y, for "line" and "logistic"
        w = w - rate * (error @ X) / len(y)
        b = b - rate * error.mean()
        yield _make_fit(functions, X, y, w, b)


def newton(X: ArrayLike, y: ArrayLike, C: float = 1.0) -> Fit:
    """Logistic regression, solved exactly: minimise the summed cross-entropy + |w|^2 / (2 C).

    Gradient descent uses only the gradient. Newton's method also uses the Hessian, and converges
    in a few iterations. Without a penalty (C = inf), separable classes have no minimum.
    """
    X, y = _validate_examples(X, y)
    logistic = MODELS["logistic"]
    A = np.column_stack([X, np.ones(len(y))])  # b is the weight of a column of ones
    penalty = np.append(np.full(X.shape[1], 1 / C), 0)

    def compute_objective(weights: np.ndarray) -> float:
        return logistic.loss(A @ weights, y).sum() + penalty @ weights**2 / 2

    weights = np.zeros(A.shape[1])
    for _ in range(100):
        z = A @ weights
        gradient = logistic.slope(z, y) @ A + penalty * weights
        hessian = (A.T * sigmoid(z) * sigmoid(-z)) @ A + np.diag(penalty)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step <= 1e-12 * compute_objective(weights):
            weights -= step
            return _make_fit(logistic, X, y, weights[:-1], weights[-1])
        while compute_objective(weights - step) > compute_objective(weights):  # backtracking
            step /= 2
        weights -= step
        if compute_objective(weights) < 1e-12:
            break
    raise ValueError("the weights diverge: y has one class, or C=inf and the classes are separable")


def _validate_examples(X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    if X.ndim not in (1, 2) or y.ndim != 1 or len(X) != len(y) or not len(y):
        raise ValueError(f"X needs a row for each label in y; the shapes are {X.shape}, {y.shape}")
    if not (np.isfinite(X).all() and np.isfinite(y).all()):
        raise ValueError("X and y must be finite, with no missing values")
    return X.reshape(len(y), -1), y


def _make_fit(model: Model, X: np.ndarray, y: np.ndarray, w: np.ndarray, b: float) -> Fit:
    return Fit(w, float(b), float(model.loss(X @ w + b, y).mean()))
