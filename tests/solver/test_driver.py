import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from oddsmith import textbook
from oddsmith.blocks import Block, Matrix, MemorySource, add_results
from oddsmith.solver import Penalty, SolverOptions, SolverStatus, solve, solve_path
from tests.solver import oracle
from tests.solver.oracle import fit_arrays, make_classification

# One of five is positive at x = 0, and three of five at x = 1.
X10 = np.repeat([[0.0], [1.0]], 5, axis=0)
Y10 = np.array([1, 0, 0, 0, 0, 1, 1, 1, 0, 0])


class CountingSource:
    """A source that implements only `BlockSource`, and counts its passes."""

    def __init__(self, blocks):
        self.blocks, self.pass_count = blocks, 0
        self.row_count, self.column_count = sum(map(len, blocks)), blocks[0].matrix.shape[1]

    def map_reduce(self, function):
        self.pass_count += 1
        return reduce(add_results, map(function, self.blocks))


@pytest.mark.parametrize("storage", oracle.STORAGES)
@pytest.mark.parametrize(
    ("penalty", "slope", "intercept"),
    [
        ({}, np.log(6), -np.log(4)),
        ({"l2": 1.0}, 0.6271390, -0.7289381),
        ({"l1": 0.5}, np.log(7 / 3), -np.log(7 / 3)),
        ({"l1": 2.0}, 0.0, np.log(2 / 3)),
    ],
)
def test_ten_row_fit_matches_derived_coefficients(storage, penalty, slope, intercept):
    result = fit_arrays(X10, Y10, storage=storage, **penalty)
    assert result.status is SolverStatus.CONVERGED
    assert_allclose(result.coef[:, 0], [slope, intercept], rtol=1e-7)


@pytest.mark.parametrize("storage", oracle.STORAGES)
@pytest.mark.parametrize(
    "X",
    [X10 * 1e9, X10 * 1e-6, X10 + 1.7e9, X10 * 1e100, np.hstack([X10, X10]),
     np.hstack([X10, 0 * X10 + 7.1]), np.hstack([0 * X10, X10])],
)  # fmt: skip
def test_probabilities_are_invariant_to_scale_duplicates_and_constants(storage, X):
    result = fit_arrays(X, Y10, storage=storage)
    assert result.status is SolverStatus.CONVERGED
    assert_allclose(
        np.exp(oracle.compute_log_probabilities(X, result.coef))[[0, 9], 1], [0.2, 0.6], 1e-6
    )


def test_weights_act_as_row_frequencies():
    X, y = np.array([[0.0], [0], [1], [1], [1e12]]), np.array([1, 0, 1, 0, 0])
    result = fit_arrays(X, y, weight=np.array([1.0, 4, 3, 2, 0]))
    assert_allclose(result.coef[:, 0], [np.log(6), -np.log(4)], rtol=1e-13)


def test_first_step_is_linear_discriminant():
    X, y = make_classification(400, 20, correlation=0.5)
    means = np.array([X[y == code].mean(axis=0) for code in (0, 1)])
    within = np.cov((X - means[y]).T, bias=True)
    assert_allclose(
        fit_arrays(X, y, max_iter=1).coef[:-1, 0], np.linalg.solve(within, means[1] - means[0])
    )


def test_small_fit_matches_textbook_to_rounding_error():
    X, y = make_classification(300, 8, correlation=0.9)
    expected = textbook.newton(X, y, C=2.0)
    assert_allclose(fit_arrays(X, y, l2=0.5).coef[:, 0], [*expected.w, expected.b], atol=1e-11)


@given(
    seed=st.integers(0, 10_000),
    class_count=st.integers(2, 5),
    l2=st.sampled_from([0.0, 0.01, 10.0]),
    l1=st.sampled_from([0.0, 0.1, 5.0]),
    intercept=st.booleans(),
    storage=st.sampled_from(list(oracle.STORAGES)),
)
def test_fit_meets_kkt_conditions(seed, class_count, l2, l1, intercept, storage):
    X, y = make_classification(300, 6, class_count, seed, correlation=0.8)
    rng = np.random.default_rng(seed)
    weight, offset = rng.random(300), rng.normal(size=(300, 1 if class_count == 2 else class_count))
    l2, l1 = (strength * np.array([0, 1, 1, 2, 5, 0.1]) for strength in (l2, l1))
    result = fit_arrays(X, y, l2, l1, weight, offset, storage=storage, intercept=intercept)
    assert result.status is SolverStatus.CONVERGED
    gradient, w = oracle.compute_gradient(X, y, result.coef, weight, offset), result.coef[:-1].T
    subgradient = gradient[:-1].T + l2 * w
    assert np.where(w == 0, abs(subgradient) - l1, abs(subgradient + l1 * np.sign(w))).max() < 1e-7
    assert_allclose(gradient[-1] if intercept else result.coef[-1], 0, atol=1e-7)
    assert_allclose(result.loss, oracle.compute_loss(X, y, result.coef, weight, offset), rtol=1e-12)
    expected = oracle.compute_objective(X, y, result.coef, l2, l1, weight, offset)
    assert_allclose(result.objective, expected, rtol=1e-12)


@pytest.mark.parametrize("entry", ["pima_lasso", "pima_elastic_net"])
def test_paths_match_glmnet(data, reference, entry):
    table = np.loadtxt(data / "pima-indians-diabetes.csv", delimiter=",")
    X, y, expected_path = table[:, :8], table[:, 8], reference[entry]
    l1_ratio, scale = expected_path["alpha"], X.std(axis=0)
    strengths = [len(y) * expected_fit["lambda"] for expected_fit in expected_path["fits"]]
    penalties = [Penalty(s * (1 - l1_ratio) * scale**2, s * l1_ratio * scale) for s in strengths]
    path = solve_path(MemorySource([Block(Matrix.from_array(X), y)]), 2, penalties)
    for result, expected_fit in zip(path, expected_path["fits"], strict=True):
        intercept, *slopes = expected_fit["coef"].values()
        assert_allclose(result.coef[:, 0], [*slopes, intercept], rtol=1e-4)
        assert_allclose(2 * result.loss, expected_fit["deviance"], rtol=1e-8)


@pytest.mark.parametrize(
    ("row_count", "column_count", "class_count", "density", "l2", "l1"),
    [
        (60, 3000, 2, 1.0, 1.0, 0.0),
        (100, 3000, 2, 1.0, 0.0, 3.0),
        (100, 1000, 3, 1.0, 1.0, 3.0),
        (2000, 6000, 2, 0.003, 0.1, 0.0),
        (3000, 6000, 2, 0.003, 0.0, 0.3),
        (1000, 3000, 4, 0.005, 0.3, 0.0),
        (1000, 3000, 4, 0.005, 0.0, 0.3),
        (3000, 30, 150, 1.0, 1.0, 0.0),
        (3000, 20, 60, 1.0, 0.1, 2.0),
        (40_000, 30, 2, 1.0, 0.0, 50.0),
    ],
)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_wide_and_multinomial_fits_close_duality_gap(
    row_count, column_count, class_count, density, l2, l1, is_streamed
):
    if density < 1:
        rng = np.random.default_rng(0)
        X = sp.random_array((row_count, column_count), density=density, format="csr", rng=rng) * 3
        y = (
            X @ rng.normal(size=(column_count, class_count))
            + rng.gumbel(size=(row_count, class_count))
        ).argmax(1)
    else:
        X, y = make_classification(row_count, column_count, class_count, correlation=0.3)
    source = (CountingSource if is_streamed else MemorySource)([Block(Matrix.from_array(X), y)])
    default = solve(source, class_count, Penalty(l2, l1))
    refined = solve(source, class_count, Penalty(l2, l1), default.coef, SolverOptions(0.0, 3000))
    assert default.status is refined.status is SolverStatus.CONVERGED
    assert oracle.compute_duality_gap(X, y, refined.coef, l2, l1) < 1e-5
    assert oracle.compute_objective(X, y, default.coef, l2, l1) < refined.objective * (1 + 1e-7)


@pytest.mark.parametrize(
    ("column_count", "scale", "l1_ratio"), [(3000, 0.2, 0.1), (1500, 5.0, 0.5)]
)
def test_wide_correlated_elastic_net_closes_duality_gap(column_count, scale, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, column_count))
    X, y = X * scale + rng.normal(size=(100, 1)), (X[:, 0] + X[:, 1] > 0).astype(int)
    penalties = [Penalty((1 - l1_ratio) / C, l1_ratio / C) for C in (1, 100)]
    path = solve_path(MemorySource([Block(Matrix.from_array(X), y)]), 2, penalties)
    for result, penalty in zip(path, penalties, strict=True):
        assert result.status is SolverStatus.CONVERGED
        refined = fit_arrays(X, y, penalty.l2, penalty.l1, start=result.coef, tol=1e-15).coef
        assert oracle.compute_duality_gap(X, y, refined, penalty.l2, penalty.l1) < 1e-6
        actual, expected = (
            oracle.compute_objective(X, y, coef, penalty.l2, penalty.l1)
            for coef in (result.coef, refined)
        )
        assert actual == pytest.approx(expected, rel=1e-7)


def test_streamed_fit_reaches_optimum_in_seven_passes():
    X, y = make_classification(200_000, 20, correlation=0.9)
    X, y = X[np.argsort(y)], np.sort(y)
    whole = Block(Matrix.from_array(X), y)
    boundaries = [0, 0, 1, 50_000, 120_000, 200_000]
    stream = CountingSource([whole.take(slice(a, b)) for a, b in pairwise(boundaries)])
    result = solve(stream, 2, Penalty(1.0))
    assert oracle.compute_objective(X, y, result.coef, 1.0) < oracle.compute_optimal_value(
        X, y, 1.0
    ) * (1 + 1e-8)
    assert stream.pass_count <= 7


@pytest.mark.parametrize("size", [0.1, 1e3, 1e200, np.nan])
def test_poor_start_does_not_change_result(size):
    X, y = make_classification(500, 5, 3)
    result = fit_arrays(X, y, l2=1.0, start=size * np.arange(18.0).reshape(6, 3))
    assert_allclose(result.coef, fit_arrays(X, y, l2=1.0).coef, atol=1e-9)


def test_optimal_start_takes_one_pass():
    X, y = make_classification(500, 5)
    assert fit_arrays(X + 100, y, l2=1.0, start=fit_arrays(X + 100, y, l2=1.0).coef).pass_count == 1


@pytest.mark.parametrize("l2", [0.0, 0.5])
def test_fine_path_takes_under_two_passes_per_penalty(l2):
    X, y = make_classification(12_000, 150, correlation=0.5)
    strengths = np.geomspace(200, 2, 100)
    source = MemorySource([Block(Matrix.from_array(X), y)])
    path = list(solve_path(source, 2, [Penalty(l2 * s, s) for s in strengths]))
    assert np.mean([result.pass_count for result in path]) < 2
    last, s = path[-1], strengths[-1]
    refined = fit_arrays(X, y, l2=l2 * s, l1=s, tol=0.0).coef
    assert oracle.compute_duality_gap(X, y, refined, l2 * s, s) < 1e-7
    actual, expected = (
        oracle.compute_objective(X, y, coef, l2 * s, s) for coef in (last.coef, refined)
    )
    assert actual == pytest.approx(expected, rel=1e-7)


def test_fit_without_columns_gives_base_rate():
    assert_allclose(fit_arrays(np.empty((10, 0)), Y10).coef, [[np.log(4 / 6)]])


def test_absent_class_gets_zero_probability():
    X, y = make_classification(200, 3)
    result = solve(MemorySource([Block(Matrix.from_array(X), 2 * y)]), 3, Penalty(1.0))
    assert result.status is SolverStatus.CONVERGED
    assert_allclose(result.objective, oracle.compute_optimal_value(X, y, 0.5), rtol=1e-9)


def compute_coef_bytes():
    return fit_arrays(*make_classification(50_000, 10, 3), l2=1.0).coef.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_result_is_bitwise_equal_across_threads_and_forks():
    expected = compute_coef_bytes()
    with ThreadPoolExecutor(4) as pool:
        assert {
            future.result() for future in [pool.submit(compute_coef_bytes) for _ in range(4)]
        } == {expected}
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(compute_coef_bytes).get(30) == expected


def test_nested_subsamples_shrink():
    X, y = make_classification(250_000, 50)
    result = fit_arrays(X, y, 1.0)
    assert result.status is SolverStatus.CONVERGED
    assert result.pass_count <= 4


def test_ridge_path_skips_passes_once_the_penalty_is_negligible():
    X, y = make_classification(60_000, 30, correlation=0.9)
    strengths = np.geomspace(1e4, 1e-4, 10)
    path = list(solve_path(MemorySource([Block(Matrix(X), y)]), 2, list(map(Penalty, strengths))))
    assert [result.pass_count for result in path[5:]] == [0] * 5
    for l2, result in zip(strengths, path, strict=True):
        coefs = result.coef, fit_arrays(X, y, l2, tol=0.0).coef
        actual, expected = (oracle.compute_objective(X, y, coef, l2, 0.0) for coef in coefs)
        assert actual == pytest.approx(expected, rel=1e-8)
