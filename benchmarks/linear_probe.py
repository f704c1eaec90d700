"""python -m benchmarks.linear_probe [--rows N] [--device cpu] [PEER ...]

A linear probe on simulated float32 embeddings that are already on the device. Requires PyTorch.
Each peer runs until its objective is within 1e-7 of the optimum, it stops, or it times out.
Objectives are evaluated in float64, outside the timed region.
"""

import argparse
import math
import os
import time
import warnings
from contextlib import suppress
from functools import partial
from unittest import mock

os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn's dispatch needs it before SciPy is imported.

import sklearn
import torch
from sklearn import linear_model
from sklearn.linear_model._linear_loss import LinearModelLoss
from torch.nn.functional import cross_entropy

from oddsmith import LogisticRegression

C = 0.316
GAPS = (1e-3, 1e-5, 1e-7)
CHUNK_ROWS = 2**16
CHECK_INTERVAL = 0.03  # A peer's objective is evaluated each time its run grows by this fraction.


def make_embeddings(row_count, column_count, class_count, device):
    """Simulate embeddings: variances decay as 1 / rank, and classes form groups of ten."""
    generator = torch.Generator(device).manual_seed(0)
    draw_normal = partial(torch.randn, generator=generator, device=device)
    rank = torch.arange(1, column_count + 1, device=device)
    group_means = draw_normal(class_count, column_count)[torch.arange(class_count) // 10]
    means = (group_means + 0.6 * draw_normal(class_count, column_count)) * rank**-0.25
    means *= 5.25 / means.norm(dim=1).mean()  # The Bayes accuracy is about 83%.
    rotation = torch.linalg.qr(draw_normal(column_count, column_count)).Q
    y = torch.randint(class_count, (row_count,), generator=generator, device=device)
    X = (draw_normal(row_count, column_count) + means[y]) @ (5 * rank[:, None] ** -0.5 * rotation)
    X += 0.4 * draw_normal(column_count)
    return X, y


def compute_objective(X, y, coef):
    """Return the objective at `coef`, which is (classes, columns + 1), in float64."""
    coef = torch.as_tensor(coef, device=X.device).detach().double()
    weights, intercept = coef[:, :-1], coef[:, -1]
    loss = sum(
        cross_entropy(rows.double() @ weights.T + intercept, labels, reduction="sum")
        for rows, labels in zip(X.split(CHUNK_ROWS), y.split(CHUNK_ROWS), strict=True)
    )
    return float(loss + weights.square().sum() / (2 * C))


def read_clock():
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


class StopPeer(Exception):
    pass


class Trace:
    """Records when a peer's iterates first reach each of GAPS."""

    def __init__(self, compute_gap, timeout):
        self.compute_gap, self.timeout = compute_gap, timeout
        self.times, self.best_gap, self.seconds, self.evaluation_count = {}, math.inf, 0.0, 0
        self.next_check, self.resumed = 0.0, read_clock()

    def record(self, coef, is_final=False):
        self.seconds += read_clock() - self.resumed
        self.evaluation_count += 1
        if is_final or self.seconds >= self.next_check:
            self.next_check = self.seconds * (1 + CHECK_INTERVAL)
            self.best_gap = min(self.best_gap, self.compute_gap(coef))
            self.times = {gap: self.seconds for gap in GAPS if self.best_gap <= gap} | self.times
        if is_final or len(self.times) == len(GAPS) or self.seconds > self.timeout:
            raise StopPeer
        self.resumed = read_clock()


def stack_coefficients(model):
    coef, intercept = map(torch.as_tensor, (model.coef_, model.intercept_))
    return torch.column_stack([coef, intercept])


def run_torch_lbfgs(X, y, trace, precision="highest"):
    """Use float32 logits, but a float64 loss, so that rounding does not stop the line search."""
    coef = torch.zeros(int(y.max()) + 1, X.shape[1] + 1, device=X.device, requires_grad=True)
    unlimited = {"max_iter": 10**6, "tolerance_grad": 0, "tolerance_change": 0}
    optimizer = torch.optim.LBFGS([coef], line_search_fn="strong_wolfe", **unlimited)

    def evaluate_loss():
        trace.record(coef)
        optimizer.zero_grad()
        weights = coef[:, :-1].contiguous()
        losses = cross_entropy(torch.addmm(coef[:, -1], X, weights.T), y, reduction="none")
        loss = (losses.double().sum() + weights.double().square().sum() / (2 * C)) / len(y)
        loss.backward()
        return loss

    torch.set_float32_matmul_precision(precision)
    try:
        optimizer.step(evaluate_loss)
    finally:
        torch.set_float32_matmul_precision("highest")
    trace.record(coef, is_final=True)


def run_scikit_learn(X, y, trace, solver, dtype):
    name = "loss_gradient" if solver == "lbfgs" else "gradient_hessian_product"
    evaluate_loss = getattr(LinearModelLoss, name)

    def record_and_evaluate(loss, coef, *args, **kwargs):
        trace.record(torch.as_tensor(coef).reshape(X.shape[1] + 1, -1).T)
        return evaluate_loss(loss, coef, *args, **kwargs)

    model = linear_model.LogisticRegression(alpha=1 / C, solver=solver, tol=0, max_iter=10**6)
    with (
        sklearn.config_context(array_api_dispatch=True),
        mock.patch.object(LinearModelLoss, name, record_and_evaluate),
        warnings.catch_warnings(action="ignore"),
    ):
        model.fit(X.to(dtype), y)
    trace.record(stack_coefficients(model), is_final=True)


PEERS = {
    "torch-lbfgs": run_torch_lbfgs,
    "torch-lbfgs-tf32": partial(run_torch_lbfgs, precision="high"),
    "sklearn-lbfgs": partial(run_scikit_learn, solver="lbfgs", dtype=torch.float32),
    "sklearn-lbfgs-float64": partial(run_scikit_learn, solver="lbfgs", dtype=torch.float64),
    "sklearn-newton-cg": partial(run_scikit_learn, solver="newton-cg", dtype=torch.float32),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", default=list(PEERS))
    parser.add_argument("--rows", type=int, default=1_280_000)
    parser.add_argument("--columns", type=int, default=768)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for each peer")
    options = parser.parse_args()
    X, y = make_embeddings(options.rows, options.columns, options.classes, options.device)
    LogisticRegression(C=C).fit(X[:2000, :5], y[:2000] % 3)  # Loads the compiled kernels.

    start = read_clock()
    model = LogisticRegression(C=C).fit(X, y)
    seconds, coef = read_clock() - start, stack_coefficients(model)
    print(f"{model.n_iter_[0]} iterations, training accuracy {model.score(X, y):.1%}")
    model.set_params(tol=1e-11, warm_start=True).fit(X, y)
    optimum = compute_objective(X, y, stack_coefficients(model))

    def compute_gap(coef):
        return compute_objective(X, y, coef) / optimum - 1

    print(f"| Solver | {' | '.join(f'to {gap:.0e}' for gap in GAPS)} | Stopped |")
    print(f"| Oddsmith | | | {seconds:.1f} s | at {compute_gap(coef):.0e} |", flush=True)
    for name in options.peers:
        with suppress(StopPeer):  # Warm up.
            PEERS[name](X[:2000], y[:2000] % 3, Trace(lambda coef: 1.0, timeout=0.2))
        trace = Trace(compute_gap, options.timeout)
        with suppress(StopPeer):
            PEERS[name](X, y, trace)
        times = (f"{trace.times[gap]:.1f} s" if gap in trace.times else "" for gap in GAPS)
        end = (
            f"at {trace.best_gap:.0e}, {trace.seconds:.0f} s, {trace.evaluation_count} evaluations"
        )
        print(f"| {name} | {' | '.join(times)} | {end} |", flush=True)


if __name__ == "__main__":
    main()
