"""Each Hessian approximation, and the working set, is reached and gives the optimum."""

import numpy as np
import pytest
import scipy.sparse as sp

from oddsmith.blocks import Block, Matrix, MemorySource
from oddsmith.solver import Penalty, SolverStatus, solve
from oddsmith.solver.loss import Loss
from oddsmith.solver.quadratic_model import DenseModel
from tests.solver import oracle
from tests.solver.oracle import fit_arrays, make_classification


@pytest.fixture
def passes(monkeypatch):
    """Record (loss, type of the Hessian in use) for every data pass."""
    records, evaluate = [], Loss.evaluate

    def record_pass(loss, *arguments, **keywords):
        evaluation = evaluate(loss, *arguments, **keywords)
        records.append((loss, type(evaluation.hessian).__name__))
        return evaluation

    monkeypatch.setattr(Loss, "evaluate", record_pass)
    return records


def get_hessian_names(passes):
    return list(dict.fromkeys(name for _, name in passes))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((500, 10, 2), "FullHessian"),
        ((500, 10, 3), "FullHessian"),
        ((2000, 30, 150), "PooledHessian"),
        ((60, 3000, 2), "DiagonalHessian"),
    ],
)
def test_shape_selects_hessian_approximation(passes, shape, expected):
    X, y = make_classification(*shape)
    result = fit_arrays(X, y, 1.0)
    assert get_hessian_names(passes) == [expected]
    assert result.status is SolverStatus.CONVERGED
    assert oracle.compute_duality_gap(X, y, result.coef, 1.0, 0.0) < 1e-4


@pytest.mark.parametrize(("l2", "l1"), [(0.0, 1.0), (0.5, 0.5)])
@pytest.mark.parametrize("upgrades", [[], ["PerClassHessian"]])
def test_correlated_multinomial_lasso_uses_pooled_hessian(passes, monkeypatch, l2, l1, upgrades):
    if not upgrades:
        monkeypatch.setattr("oddsmith.solver.loss._MAX_PER_CLASS_ENTRIES", 0)
    X, y = make_classification(2000, 70, 60, correlation=0.9)
    result = fit_arrays(X, y, l2, l1)
    assert get_hessian_names(passes) == ["PooledHessian", *upgrades]
    assert result.status is SolverStatus.CONVERGED
    assert result.iteration_count < 80
    refined = fit_arrays(X, y, l2, l1, start=result.coef, tol=1e-14, max_iter=80).coef
    assert oracle.compute_duality_gap(X, y, refined, l2, l1) < 1e-5
    actual, expected = (oracle.compute_objective(X, y, w, l2, l1) for w in (result.coef, refined))
    assert actual < expected * (1 + 1e-7)


@pytest.mark.parametrize("storage", ["rows", "both"])
def test_weak_lasso_with_separable_classes_uses_per_class_hessian(passes, monkeypatch, storage):
    monkeypatch.setattr("oddsmith.solver.loss.MAX_FULL_HESSIAN_SIZE", 100)
    X, y = make_classification(120, 30, 10, correlation=0.9)
    result = fit_arrays(X, y, l1=0.01, storage=storage)
    assert get_hessian_names(passes)[-1] == "PerClassHessian"
    assert result.status is SolverStatus.CONVERGED
    monkeypatch.undo()
    optimum = fit_arrays(X, y, l1=0.01, start=result.coef, tol=0.0).coef
    assert oracle.compute_duality_gap(X, y, optimum, 0.0, 0.01) < 1e-8
    actual, expected = (
        oracle.compute_objective(X, y, w, 0.0, 0.01) for w in (result.coef, optimum)
    )
    assert actual < expected * (1 + 1e-7)


@pytest.mark.parametrize(("correlation", "is_factorized"), [(0.3, False), (0.999, True)])
def test_only_ill_conditioned_lasso_needs_active_set(monkeypatch, correlation, is_factorized):
    calls, solve_model = [], DenseModel.solve
    monkeypatch.setattr(DenseModel, "solve", lambda *a: calls.append(1) or solve_model(*a))
    X, y = make_classification(2000, 10, correlation=correlation)
    result = fit_arrays(X, y, l1=0.2)
    assert bool(calls) is is_factorized
    assert oracle.compute_duality_gap(X, y, result.coef, 0.0, 0.2) < 1e-8


def test_slow_convergence_upgrades_hessian(passes):
    X, y = make_classification(500, 700)
    X = X * np.geomspace(1, 1e-4, 700) @ np.random.default_rng(0).normal(size=(700, 700))
    result = fit_arrays(X, y, 0.01)
    assert get_hessian_names(passes) == ["DiagonalHessian", "FullHessian"]
    assert result.objective == pytest.approx(oracle.compute_optimal_value(X, y, 0.01), rel=1e-7)


def test_tall_fit_uses_subsample_and_sampled_hessian(passes):
    X, y = make_classification(60_000, 30)
    result = fit_arrays(X, y, 1.0)
    (first_loss, _), (last_loss, _) = passes[0], passes[-1]
    assert first_loss.source.row_count < 5000
    assert (last_loss.source.row_count, last_loss.is_sampling) == (60_000, True)
    assert result.objective == pytest.approx(oracle.compute_optimal_value(X, y, 1.0), rel=1e-7)


@pytest.mark.parametrize(("difference", "expected"), [(1e-8, True), (1e-3, False), (0.0, False)])
def test_only_near_collinearity_changes_basis(passes, difference, expected):
    X, y = make_classification(500, 6)
    X[:, 1] = X[:, 0] + difference * X[:, 1]
    fit_arrays(X, y)
    assert ("OrthogonalizedHessian" in get_hessian_names(passes)) is expected


@pytest.mark.parametrize(
    ("dtype", "outlier"), [(np.float32, 1.0), (np.float64, 1.0), (np.float64, 1e40)]
)
def test_many_classes_start_in_float32_and_finish_in_float64(monkeypatch, dtype, outlier):
    X, y = make_classification(6000, 40, 200, correlation=0.5)
    X, rng = (X + 100).astype(dtype), np.random.default_rng(0)
    weight, offset = rng.random(6000), rng.normal(size=(6000, 200))
    X[0, 0], weight[0] = outlier, 0.0
    modes, evaluate = [], Loss.evaluate
    monkeypatch.setattr(
        Loss, "evaluate", lambda *a, **k: modes.append(a[0].is_float32) or evaluate(*a, **k)
    )
    result = fit_arrays(X, y, 1.0, weight=weight, offset=offset)
    assert (result.status, modes[0], modes[-1]) == (SolverStatus.CONVERGED, True, False)
    assert (sum(modes) > 5) is (outlier == 1)
    X, coef, weight, offset, y = X[1:].astype(float), result.coef, weight[1:], offset[1:], y[1:]
    value = oracle.compute_objective(X, y, coef, 1.0, 0.0, weight, offset)
    assert result.objective == pytest.approx(value, rel=1e-9)
    # With l2 = 1, half the squared gradient bounds the suboptimality.
    gradient = oracle.compute_gradient(X, y, coef, weight, offset)
    assert np.sum((gradient[:-1] - 100 * gradient[-1] + coef[:-1]) ** 2) / 2 < 1e-7 * value


def test_wide_lasso_uses_working_set(passes):
    X, y = make_classification(100, 3000)
    result = fit_arrays(X, y, l1=5.0)
    hessian_widths = {loss.source.column_count for loss, name in passes if name != "NoneType"}
    assert 0 < max(hessian_widths) < 750
    assert oracle.compute_duality_gap(X, y, result.coef, 0.0, 5.0) < 1e-5


def test_working_set_stays_enabled_if_only_it_allows_full_hessian(passes):
    X, y = make_classification(60, 450, 10)
    result = fit_arrays(X, y, l1=1.0)
    assert max(loss.source.column_count for loss, name in passes if name != "NoneType") < 410
    assert oracle.compute_duality_gap(X, y, result.coef, 0.0, 1.0) < 1e-4


def test_sparse_lasso_uses_low_rank_model(passes):
    rng = np.random.default_rng(0)
    X = sp.random_array((2000, 6000), density=0.003, format="csr", rng=rng) * 3
    y = (X @ rng.normal(size=6000) > rng.logistic(size=2000)).astype(int)
    result = solve(MemorySource([Block(Matrix.from_array(X), y)]), 2, Penalty(l1=0.5))
    assert get_hessian_names(passes) == ["DiagonalHessian"]
    assert oracle.compute_duality_gap(X, y, result.coef, 0.0, 0.5) < 1e-3


def test_low_noise_classes_converge_in_few_passes():
    rng, y = np.random.default_rng(0), np.arange(4000) % 400
    X = (rng.normal(size=(10, 400))[:, y] + 0.5 * rng.normal(size=(10, 4000))).T.copy()
    result = fit_arrays(X, y, 0.1)
    assert (result.status, result.pass_count < 60) == (SolverStatus.CONVERGED, True)
    gradient = oracle.compute_gradient(X, y, result.coef)
    gradient[:-1] += 0.1 * result.coef[:-1]
    assert np.sum(gradient**2) / 0.2 < 1e-6 * result.objective
