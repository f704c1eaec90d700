import numpy as np
import pytest

from oddsmith.decision import DecisionOptions, DecisionRule


def make_sample(rows, mean=-1.0):
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(-rng.normal(mean, 1.5, rows)))
    return rng.random(rows) < p, p, rng.lognormal(size=rows)


def test_counts_are_exact_at_every_threshold():
    y, p, weight = make_sample(3000)
    p[:500] = p[:500].round(1)
    rule = DecisionOptions(miss_cost=5).build_rule(2)
    result = rule.evaluate(y, p, weight)
    curve = result.curve
    flagged = (p >= curve.thresholds[:, None]) * weight / weight.mean()
    assert curve.true_positives == pytest.approx(flagged @ y)
    assert curve.false_positives == pytest.approx(flagged @ ~y)
    index = curve.thresholds.tolist().index(1 / 6)
    assert curve.compute_cost(rule.costs)[index] == pytest.approx(result.metrics["cost"].value)
    assert curve.compute_cost(rule.costs)[[-1, 0]] == pytest.approx(result.constant_costs)
    assert curve.lift[index] == pytest.approx(result.metrics["precision"].value / curve.prevalence)


@pytest.mark.parametrize("transform", [lambda p: p, lambda p: p**30, lambda p: 0.5 + p / 1e6])
def test_curve_preserves_auc_under_monotone_transforms(transform):
    y, p, _ = make_sample(100_000, mean=-5)
    result = DecisionRule(0.5).evaluate(y, transform(p))
    area = -np.trapezoid(result.curve.recall, result.curve.false_positive_rate)
    assert area == pytest.approx(result.metrics["auc"].value, abs=0.001)
    assert len(result.curve.thresholds) < 400


def test_reliability_diagram_recovers_the_true_rates():
    y, p, _ = make_sample(50_000)
    p = p**2
    result = DecisionRule(0.5).evaluate(y, p)
    assert len(result.calibration.observed) == 10
    assert result.calibration.observed == pytest.approx(result.calibration.predicted**0.5, abs=0.03)


@pytest.mark.parametrize("mean", [-4, -1, 1])
def test_operating_points_are_distinct_and_exact(mean):
    y, p, _ = make_sample(5000, mean)
    result = DecisionRule(0.5).evaluate(y, p)
    assert len(result.operating_points) == 3
    for point in result.operating_points:
        flagged = p >= point.threshold
        expected = flagged[y].mean(), y[flagged].mean(), flagged.mean()
        assert (point.recall, point.precision, point.predicted_positive_rate) == pytest.approx(
            expected
        )
        assert abs(point.recall - result.metrics["recall"].value) > 0.02


def test_decision_curve_follows_the_definition_of_net_benefit():
    y, p, weight = make_sample(2000)
    thresholds, net_benefit, flag_all = (
        DecisionRule(0.5).evaluate(y, p, weight).curve.compute_decision_curve()
    )
    gains = np.where(y, 1, -(thresholds / (1 - thresholds))[:, None])
    assert net_benefit == pytest.approx(np.average(gains * (p >= thresholds[:, None]), 1, weight))
    assert flag_all == pytest.approx(np.average(gains, 1, weight))


def test_decision_curve_matches_dcurves():
    # dcurves 1.1.7: dca(data, "y", ["p"], thresholds=[0.1, 0.35, 0.8])
    rows = np.arange(400)
    p = (rows * 37 % 400 + 0.5) / 400
    curve = DecisionRule(0.5).evaluate((rows * 91 % 400 + 0.5) / 400 < p**2, p).curve
    _, net_benefit, flag_all = np.array(curve.compute_decision_curve())[:, [9, 34, 79]]
    assert net_benefit == pytest.approx([0.2638888888888889, 0.1346153846153846, -0.025])
    assert flag_all == pytest.approx([0.2527777777777778, -0.0346153846153846, -2.3625])
