import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from oddsmith.decision import DecisionRule

RULE = DecisionRule(0.5)


def make_sample(row_count, mean=-1.0, scale=1.5):
    rng = np.random.default_rng(0)
    p = expit(rng.normal(mean, scale, row_count))
    return (rng.random(row_count) < p).astype(int), p


@pytest.mark.parametrize(("row_count", "tolerance"), [(300, 1e-8), (100_000, 1e-6)])
def test_slope_and_intercept_match_statsmodels(row_count, tolerance):
    y, p = make_sample(row_count)
    logits = 1.7 * logit(p) - 0.4
    metrics = RULE.evaluate(y, expit(logits)).metrics
    family = sm.families.Binomial()
    models = {
        "calibration_slope": sm.GLM(y, sm.add_constant(logits, prepend=False), family),
        "calibration_intercept": sm.GLM(y, np.ones(row_count), family, offset=logits),
    }
    for name, model in models.items():
        fit, actual = model.fit(cov_type="HC0", tol=1e-12), metrics[name]
        expected = [fit.params[0], *fit.conf_int()[0]]
        assert [actual.value, actual.low, actual.high] == pytest.approx(expected, abs=tolerance)


def test_weighted_slope_matches_statsmodels():
    y, p = make_sample(500)
    weight = np.random.default_rng(1).lognormal(size=500)
    fit = sm.GLM(y, sm.add_constant(logit(p)), sm.families.Binomial(), freq_weights=weight).fit()
    actual = RULE.evaluate(y, p, weight).metrics["calibration_slope"]
    assert actual.value == pytest.approx(fit.params[1], abs=1e-7)


def test_intercept_recovers_a_large_shift():
    y, p = make_sample(2000)
    shifted, unshifted = (RULE.evaluate(y, expit(logit(p) + shift)).metrics for shift in (-25, 0))
    expected = unshifted["calibration_intercept"].value + 25
    assert shifted["calibration_intercept"].value == pytest.approx(expected)


@pytest.mark.parametrize("p", [[0.1, 0.2, 0.8, 0.9], [0.9, 0.8, 0.2, 0.1], [0.3] * 4])
def test_slope_is_undefined_without_overlap(p):
    slope = RULE.evaluate(np.array([0, 0, 1, 1]), np.array(p)).metrics["calibration_slope"]
    assert (slope.value, slope.reason) == (None, "the scores of the two classes do not overlap")


@pytest.mark.parametrize(("row_count", "tolerance"), [(500, 1e-12), (50_000, 5e-4)])
def test_calibration_error_uses_deciles(row_count, tolerance):
    y, p = make_sample(row_count)
    p = expit(2 * logit(p))
    expected = np.abs((p - y)[np.argsort(p)].reshape(10, -1).mean(axis=1)).mean()
    actual = RULE.evaluate(y, p).metrics["calibration_error"].value
    assert actual == pytest.approx(expected, abs=tolerance)


def test_calibration_error_separates_rare_event_scores():
    y, p = make_sample(200_000, mean=-4.9, scale=0.7)
    shuffled = np.random.default_rng(1).permutation(p)
    reversed_order = np.sort(p)[::-1][p.argsort().argsort()]
    errors = [
        RULE.evaluate(y, x).metrics["calibration_error"].value
        for x in (p, shuffled, reversed_order)
    ]
    assert 4 * errors[0] < errors[1] < errors[2] / 1.5
