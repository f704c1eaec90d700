import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.decision import DecisionOptions, check_target, tune_threshold
from oddsmith.metrics import MAX_THRESHOLD


def make_sample(seed, rows=150, digits=2):
    rng = np.random.default_rng(seed)
    p = rng.random(rows)
    return (rng.random(rows) < p).astype(int), p.round(digits), rng.integers(1, 4, rows) * 0.1


def tune_on_scores(options, y, p, weight=None):
    return tune_threshold(options, y, p, weight, np.arange(len(y)) % 2)


def compute_rates(y, p, weight, threshold):
    flagged = weight * (p >= threshold)
    return {
        "min_recall": flagged @ y / (weight @ y),
        "min_precision": flagged @ y / flagged.sum() if flagged.any() else 0,
        "max_flagged": flagged.sum() / weight.sum(),
    }


@given(st.integers(0, 999), st.floats(0.3, 0.75), st.sampled_from([1, 2, 16]))
def test_tuned_threshold_matches_exhaustive_search(seed, target, digits):
    y, p, weight = make_sample(seed, digits=digits)
    candidates = [compute_rates(y, p, weight, threshold) for threshold in np.unique(p)]

    def compute_tuned_rates(name):
        return compute_rates(
            y,
            p,
            weight,
            tune_on_scores(DecisionOptions(**{name: target}), y, p, weight)[0].threshold,
        )

    low, high = target - 1e-9, target + 1e-9
    flagged_rates = [each["max_flagged"] for each in candidates if each["min_recall"] >= low]
    assert compute_tuned_rates("min_recall")["max_flagged"] == min(flagged_rates)
    recalls = [each["min_recall"] for each in candidates if each["min_precision"] >= low]
    assert compute_tuned_rates("min_precision")["min_recall"] == pytest.approx(max(recalls))
    assert compute_tuned_rates("min_precision")["min_precision"] >= low
    feasible_rates = [each["max_flagged"] for each in candidates if each["max_flagged"] <= high]
    assert compute_tuned_rates("max_flagged")["max_flagged"] == max(feasible_rates)


def test_predictions_are_independent_of_own_fold_labels():
    y, p, _ = make_sample(0)
    folds = np.arange(len(y)) % 5
    options = DecisionOptions(min_recall=0.8)
    predicted = tune_threshold(options, y, p, None, folds)[1]
    predicted_after_flip = tune_threshold(options, np.where(folds == 0, 1 - y, y), p, None, folds)[
        1
    ]
    assert np.array_equal(predicted[folds == 0], predicted_after_flip[folds == 0])
    assert not np.array_equal(predicted, predicted_after_flip)


def test_cross_fitted_precision_is_unbiased_on_noise():
    flagged = true_positives = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        y, p = rng.integers(0, 2, 200), rng.random(200)
        predicted = tune_on_scores(DecisionOptions(min_precision=0.65), y, p)[1]
        flagged, true_positives = flagged + predicted.sum(dtype=int), true_positives + y @ predicted
    assert true_positives / flagged == pytest.approx(0.5, abs=0.03)


def test_infeasible_precision_falls_back_to_best():
    y = np.array([1, 1, 1, 0] * 5 + [1, 0, 0, 0] * 5)
    p = np.repeat([0.7, 0.3], 20)
    rule, _, [warning] = tune_on_scores(DecisionOptions(min_precision=0.9), y, p)
    assert rule.threshold == 0.5
    assert warning.code == "infeasible_precision"
    assert warning.values == {"target": 0.9, "precision": 0.75, "recall": 0.75}


def test_max_flagged_below_smallest_rate_warns():
    y, p = np.array([0, 1, 1, 0]), np.array([0.2, 1, 1, 0.2])
    rule, _, [warning] = tune_on_scores(DecisionOptions(max_flagged=0.1), y, p)
    assert rule.threshold == MAX_THRESHOLD
    assert not rule.predict_classes(p).any()
    assert (warning.code, warning.values["lowest_rate"]) == ("nothing_flagged", 0.5)


def test_target_missed_out_of_fold_warns():
    y = np.tile([1, 0], 200)
    folds = np.arange(400) // 200
    p = np.where(y, 0.9 - 0.4 * folds, 0.1 + 0.3 * folds)
    p *= 1 - 0.1 * folds
    rule, predicted, _ = tune_threshold(DecisionOptions(min_recall=0.9), y, p, None, folds)
    [warning] = check_target(rule, rule.evaluate(y, p, predicted=predicted))
    assert (warning.code, warning.values["actual"]) == ("target_missed", 0.5)


def test_threshold_separates_adjacent_floats():
    p = np.array([0.3, np.nextafter(0.3, 1)])
    rule = tune_on_scores(DecisionOptions(min_recall=1), np.array([0, 1]), p)[0]
    assert rule.predict_classes(p).tolist() == [0, 1]
