"""The objective and its optimum in expected NumPy, sharing nothing with the engine."""

import numpy as np
import scipy.sparse as sp
from scipy.special import log_softmax

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.solver import Penalty, SolverOptions, solve

STORAGES = {
    "rows": Matrix.from_array,
    "columns": lambda X: Matrix.from_array(np.asfortranarray(X)),
    "sparse": lambda X: Matrix.from_array(sp.csr_array(X)),
    "both": lambda X: Matrix(X[:, : X.shape[1] // 2], sp.csr_array(X[:, X.shape[1] // 2 :])),
}


def fit_arrays(
    X,
    y,
    l2=0.0,
    l1=0.0,
    weight=None,
    offset=None,
    start=None,
    storage="rows",
    nonnegative=False,
    **options,
):
    source = MemorySource([Block(STORAGES[storage](X), y, weight, offset)])
    return solve(
        source, max(2, max(y) + 1), Penalty(l2, l1, nonnegative), start, SolverOptions(**options)
    )


def make_classification(row_count, column_count, class_count=2, seed=0, correlation=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count)) * np.sqrt(1 - correlation)
    X += np.sqrt(correlation) * rng.normal(size=(row_count, 1))
    z = X @ rng.normal(size=(column_count, class_count)) / np.sqrt(column_count)
    return X, (z + rng.gumbel(size=z.shape)).argmax(axis=1)


def compute_log_probabilities(X, coef, offset=None):
    z = X @ coef[:-1] + coef[-1]
    z = z if offset is None else z + offset.reshape(z.shape)
    return log_softmax(np.hstack([0 * z, z]) if z.shape[1] == 1 else z, axis=1)


def compute_loss(X, y, coef, weight=1.0, offset=None):
    return -np.sum(weight * compute_log_probabilities(X, coef, offset)[np.arange(len(y)), y])


def compute_objective(X, y, coef, l2=0.0, l1=0.0, weight=1.0, offset=None):
    w = coef[:-1].T
    return compute_loss(X, y, coef, weight, offset) + np.sum(l2 * w**2 / 2 + l1 * abs(w))


def compute_gradient(X, y, coef, weight=1.0, offset=None):
    residual = np.exp(compute_log_probabilities(X, coef, offset))
    residual[np.arange(len(y)), y] -= 1
    residual = (residual.T * weight).T[:, -coef.shape[1] :]
    return np.vstack([X.T @ residual, residual.sum(axis=0)])


def compute_hessian(X, coef, weight=1.0, offset=None):
    p = np.exp(compute_log_probabilities(X, coef, offset))[:, -coef.shape[1] :]
    X = np.column_stack([X, np.ones(len(X))])
    outputs = range(coef.shape[1])
    return np.block(
        [[X.T * (weight * p[:, a] * ((a == b) - p[:, b])) @ X for b in outputs] for a in outputs]
    )


def compute_optimal_value(X, y, l2=0.0, weight=1.0, offset=None, max_iter=60):
    """The expected objective that damped Newton max_iter reach, on centered columns."""
    X = X - np.median(X, axis=0)
    coef = np.zeros((X.shape[1] + 1, 1 if max(y) == 1 else max(y) + 1))
    ridge = np.tile(np.append(np.broadcast_to(l2, X.shape[1]), 0), coef.shape[1])
    value = compute_objective(X, y, coef, l2, 0, weight, offset)
    for _ in range(max_iter):
        H = compute_hessian(X, coef, weight, offset) + np.diag(ridge)
        g = compute_gradient(X, y, coef, weight, offset).T.ravel() + ridge * coef.T.ravel()
        scale = np.sqrt(H.diagonal()) + 1e-150
        step = np.linalg.solve(H / np.outer(scale, scale) + 1e-13 * np.eye(len(g)), g / scale)
        step = (step / scale).reshape(coef.shape, order="F")
        for length in 0.5 ** np.arange(50):
            trial = compute_objective(X, y, coef - length * step, l2, 0, weight, offset)
            if trial <= value * (1 + 1e-14):
                break
        coef, value = coef - length * step, trial
        if abs(X @ step[:-1]).max() < 1e-5:
            break
    return value


def compute_duality_gap(X, y, coef, l2, l1):
    """Bound the relative suboptimality. Needs every l1 or every l2 above zero."""
    one_hot = np.eye(max(2, coef.shape[1]))[y]
    residual = np.exp(compute_log_probabilities(X, coef)) - one_hot
    correlations = abs(X.T @ residual[:, -coef.shape[1] :]).T
    if np.all(l2):
        dual = -np.sum(np.maximum(correlations - l1, 0) ** 2 / (2 * l2))
    else:
        dual, residual = 0.0, residual / max(1, (correlations / l1).max())
    p = one_hot + residual
    dual -= np.sum(p * np.log(np.maximum(p, 1e-300)))
    return abs(1 - dual / compute_objective(X, y, coef, l2, l1))
