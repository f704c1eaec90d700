import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit, logsumexp

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.solver import Penalty, SolverOptions, compute_gradient, solve
from oddsmith.training import marginal_likelihood
from oddsmith.training.marginal_likelihood import MarginalLikelihood
from oddsmith.training.priors import Hyperprior


@pytest.fixture(autouse=True)
def use_exact_solver(monkeypatch):
    monkeypatch.setattr(marginal_likelihood, "TUNING_OPTIONS", SolverOptions(tol=0))


def make_evidence(class_count, row_count=200):
    """Nearly separated, where the fixed-point rule is most biased."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 9))
    logits = X @ (rng.normal(size=(9, class_count)) * np.repeat([3, 0.3, 1], [2, 4, 3])[:, None])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    block = Block(Matrix.from_array(X), y, rng.uniform(0.5, 1.5, row_count))
    return MarginalLikelihood(block, class_count, np.array([2, 4, 3]))


def test_evidence_matches_numerical_integration():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = x + rng.logistic(size=400) > 0
    slopes, intercepts = np.meshgrid(np.linspace(-1, 3, 120), np.linspace(-1, 1, 60))
    margins = (2 * y - 1) * (slopes[..., None] * x + intercepts[..., None])
    likelihood = log_expit(margins).sum(axis=-1)
    penalties = np.array([0.1, 1, 30])
    exact = [logsumexp(likelihood - p * slopes**2 / 2) + np.log(p) / 2 for p in penalties]
    evidence = MarginalLikelihood(Block(Matrix.from_array(x[:, None]), y), 2, np.array([1]))
    values = [evidence.fit(np.log([p])).log_evidence for p in penalties]
    assert np.diff(values) == pytest.approx(np.diff(exact), abs=0.02)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize(("row_count", "tolerance"), [(200, 1e-3), (5000, 0.02)])
def test_gradient_matches_finite_differences(class_count, row_count, tolerance):
    evidence, point = make_evidence(class_count, row_count), np.log([0.2, 3, 1])
    steps = np.eye(3) * 1e-3
    differences = [
        (evidence.fit(point + h).log_evidence - evidence.fit(point - h).log_evidence) / 2e-3
        for h in steps
    ]
    assert evidence.compute_derivatives(evidence.fit(point))[0] == pytest.approx(
        differences, abs=tolerance
    )


@pytest.mark.parametrize("class_count", [2, 4])
def test_maximum_matches_derivative_free_optimizer(class_count):
    evidence = make_evidence(class_count)
    found = evidence.maximize(Hyperprior(np.zeros(3), np.eye(3) / 25), min_improvement=1e-5)
    expected = minimize(
        lambda point: point @ point / 50 - evidence.fit(point).log_evidence,
        np.zeros(3),
        method="COBYQA",
    )
    assert found.log_penalties == pytest.approx(expected.x, abs=0.05)


@pytest.mark.parametrize("class_count", [2, 3])
def test_leave_one_out_loss_matches_refits(class_count):
    evidence, log_penalties = make_evidence(class_count, 80), np.zeros(3)
    block, expected = evidence.block, 0
    for row in range(len(block)):
        others = MemorySource([block.take(np.delete(np.arange(len(block)), row))])
        coef = solve(others, class_count, Penalty(1.0)).coef
        expected += compute_gradient(MemorySource([block.take(np.array([row]))]), coef)[0]
    loss = evidence.compute_leave_one_out_loss(evidence.fit(log_penalties))
    assert loss == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("class_count", [2, 4])
def test_approximate_fit_is_accurate_to_second_order(class_count):
    evidence, point = make_evidence(class_count), np.log([0.2, 3, 1])
    fit, exact = evidence.fit(point), evidence.fit(point + 0.1)
    error = evidence.approximate_fit(fit, point + 0.1).coef - exact.coef
    assert np.abs(error).max() < 0.05 * np.abs(fit.coef - exact.coef).max()
