import numpy as np
import pytest

from benchmarks.coverage import SCENARIOS, measure_coverage
from oddsmith.decision import DecisionOptions, DecisionRule
from oddsmith.metrics.intervals import compute_wilson_interval


@pytest.mark.parametrize("scenario", ["rare", "strong", "weighted", "grouped"])
def test_intervals_have_nominal_coverage(scenario):
    for name, rate in measure_coverage(
        SCENARIOS[scenario], trials=1500, population=1_000_000
    ).items():
        assert 0.92 <= rate <= 0.98, name


def test_ignoring_groups_undercovers():
    ignored = measure_coverage(
        SCENARIOS["grouped"], trials=200, population=200_000, use_groups=False
    )
    assert max(ignored.values()) < 0.88


@pytest.mark.parametrize("classes", [2, 3])
def test_influence_functions_match_finite_differences(classes):
    """Perturbing each row's weight in turn gives every standard error numerically."""
    rng = np.random.default_rng(0)
    p = rng.multinomial(12, np.ones(classes) / classes, 60) / 12
    y, weight = rng.multinomial(1, p).argmax(axis=1), rng.uniform(1, 2, 60)
    rule = DecisionOptions(costs=(1 - np.eye(classes)) * np.arange(4, 4 + classes)).build_rule(
        classes
    )
    metrics = rule.evaluate(y, p, weight).metrics
    perturbed = [rule.evaluate(y, p, weight * (1 + 1e-6 * step)).metrics for step in np.eye(60)]
    bounds = {"mcc": (-1, 1), "brier": (0, classes - 1), "cost": (0, 3 + classes)}
    for name in metrics.keys() - {
        "auc",
        "ks",
        "log_loss",
        "calibration_error",
        "calibration_slope",
        "calibration_intercept",
    }:
        value, (minimum, maximum) = metrics[name].value, bounds.get(name, (0, 1))
        variance = sum(((each[name].value - value) / 1e-6) ** 2 for each in perturbed)
        rows = (value - minimum) * (maximum - value) / variance
        limits = minimum + (maximum - minimum) * np.array(
            compute_wilson_interval((value - minimum) / (maximum - minimum), rows)
        )
        assert [metrics[name].low, metrics[name].high] == pytest.approx(limits, abs=1e-5), name


def test_zero_recall_class_widens_macro_interval():
    y = np.repeat([0, 1, 2], [2000, 2000, 5])
    predicted = np.where(np.arange(len(y)) % 10, y % 2, 1 - y % 2) * (y < 2)
    recall = DecisionRule().evaluate(y, np.eye(3)[predicted]).metrics["recall"]
    assert recall.value == pytest.approx(0.6)
    assert recall.high - recall.value == pytest.approx(
        compute_wilson_interval(0, 5)[1] / 3, rel=0.01
    )
    assert recall.value - recall.low < 0.01


def test_nearly_perfect_classes_have_a_narrow_interval():
    y = np.arange(300) % 3
    p = 0.1 + 0.7 * np.eye(3)[y]
    p[0] = p[1]
    assert DecisionRule().evaluate(y, p).metrics["auc"].low > 0.97


def test_one_group_gives_no_interval():
    y = np.array([0, 1, 1])
    accuracy = DecisionRule(0.5).evaluate(y, y * 0.6, group=np.zeros(3)).metrics["accuracy"]
    assert (accuracy.value, accuracy.low, accuracy.high) == (1, None, None)
