import numpy as np
import pytest
from sklearn.datasets import load_iris

from oddsmith import LogisticRegression, logistic_path


@pytest.mark.parametrize("name", ["pima_lasso", "pima_elastic_net"])
def test_path_matches_glmnet(data, reference, name):
    glmnet = reference[name]
    table = np.loadtxt(data / glmnet["file"], delimiter=",")
    X, y, scale = table[:, :8], table[:, 8], table[:, :8].std(axis=0)
    Cs = [1 / (len(y) * fit["lambda"]) for fit in glmnet["fits"]]
    path = logistic_path(X / scale, y, Cs, l1_ratio=glmnet["alpha"])
    for step, fit in enumerate(glmnet["fits"]):
        expected = np.array(list(fit["coef"].values()))
        single = LogisticRegression(C=Cs[step], l1_ratio=glmnet["alpha"]).fit(X / scale, y)
        for intercept, coef in [
            (path.intercepts[step], path.coefs[step]),
            (single.intercept_, single.coef_),
        ]:
            assert np.r_[intercept, coef[0] / scale] == pytest.approx(expected, 1e-5, abs=0)
        assert 2 * path.losses[step] == pytest.approx(fit["deviance"], rel=1e-7)


@pytest.mark.parametrize("l1_ratio", [0.0, 0.3, 1.0])
def test_path_matches_separate_fits_in_requested_order(l1_ratio):
    X, y = load_iris(return_X_y=True)
    path = logistic_path(X, y, [1.0, 0.02, 30.0], l1_ratio=l1_ratio)
    for C, coef in zip([1.0, 0.02, 30.0], path.coefs, strict=True):
        single = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
        assert coef == pytest.approx(single.coef_, abs=1e-4)


@pytest.mark.parametrize("factors", [None, [0, 1, 2, 3]])
@pytest.mark.parametrize("l1_ratio", [0.3, 1.0])
def test_default_grid_starts_at_largest_null_model_C(factors, l1_ratio):
    X, y = load_iris(return_X_y=True)
    options = {"l1_ratio": l1_ratio, "penalty_factor": factors}
    path = logistic_path(X, y, 5, **options)
    penalised = slice(0 if factors is None else 1, None)
    assert not path.coefs[0, :, penalised].any()
    assert LogisticRegression(C=path.Cs[0] * 1.01, **options).fit(X, y).coef_[:, penalised].any()
    assert (np.diff(path.losses) < 0).all()
