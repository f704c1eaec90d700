import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sklearn_metrics

import oddsmith
from oddsmith.decision import DecisionOptions, tune_threshold

COSTS = {"No": {"Yes": 1, "review": 0.4}, "Yes": {"No": 4, "review": 0.6}}


def make_sample(seed, class_count, row_count=400):
    rng = np.random.default_rng(seed)
    p = rng.dirichlet(np.full(class_count, 0.5), row_count)
    return rng.multinomial(1, p).argmax(axis=1), p


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_decision_metrics_count_only_decided_rows(class_count, is_weighted):
    y, p = make_sample(0, class_count)
    weight = np.linspace(1, 3 if is_weighted else 1, len(y))
    metrics = oddsmith.evaluate(y, p, weight=weight, min_confidence=0.7).metrics
    decided = p.max(axis=1) >= 0.7
    rows, options = (y[decided], p.argmax(axis=1)[decided]), {"sample_weight": weight[decided]}
    average = "binary" if class_count == 2 else "macro"
    expected = {
        "coverage": np.average(decided, weights=weight),
        "accuracy": sklearn_metrics.accuracy_score(*rows, **options),
        "recall": sklearn_metrics.recall_score(*rows, average=average, **options),
        "mcc": sklearn_metrics.matthews_corrcoef(*rows, **options),
        "log_loss": sklearn_metrics.log_loss(y, p, sample_weight=weight),
    }
    assert {name: metrics[name].value for name in expected} == pytest.approx(expected)


@given(st.integers(0, 999), st.sampled_from([2, 3]), st.floats(0.6, 0.85))
def test_min_accuracy_maximizes_coverage(seed, class_count, target):
    y, p = make_sample(seed, class_count)
    folds = np.arange(len(y)) % 5
    rule, _, _ = tune_threshold(DecisionOptions(min_accuracy=target), y, p, None, folds)
    is_correct = (p.argmax(axis=1) == y)[np.argsort(-p.max(axis=1))]
    accuracies = is_correct.cumsum() / np.arange(1, len(y) + 1)
    expected = np.flatnonzero(accuracies >= target - 1e-10).max() + 1
    assert np.count_nonzero(rule.predict_outcomes(p) < class_count) == expected


def test_tuned_accuracy_is_unbiased_on_noise():
    counts = np.zeros((2, 2))
    for seed in range(100):
        rng = np.random.default_rng(seed)
        counts += oddsmith.evaluate(
            rng.integers(2, size=200), rng.random(200), min_accuracy=0.62
        ).confusion
    assert counts.trace() / counts.sum() == pytest.approx(0.5, abs=0.03)


def test_infeasible_accuracy_warns():
    y, p = np.tile([1, 1, 1, 0], 50), np.full(200, 0.8)
    [diagnostic] = oddsmith.evaluate(y, p, min_accuracy=0.9).diagnostics
    assert diagnostic.values == {"target": 0.9, "accuracy": 0.75, "coverage": 1}


def test_actions_minimize_expected_cost():
    # Review is cheapest where 0.4 + 0.2 p is under both 4 p and 1 - p: from 2/19 to 1/2.
    y, p = ["No", "No", "Yes", "Yes", "No"], [0.1, 0.11, 0.49, 0.51, 0.9]
    result = oddsmith.evaluate(y, p, costs=COSTS)
    assert result.metrics["cost"].value == pytest.approx((0 + 0.4 + 0.6 + 0 + 1) / 5)
    assert result.as_dict()["abstention"]["actions"] == {"review": 2}
    assert result.metrics["coverage"].value == 0.6


@pytest.mark.parametrize("class_count", [2, 3])
def test_abstaining_on_every_row_still_reports(class_count):
    result = oddsmith.evaluate(*make_sample(0, class_count, 50), min_confidence=1)
    assert (result.metrics["coverage"].value, result.metrics["accuracy"].value) == (0, None)
    assert "decides none" in str(result)
    assert "decides none" in result.html()


@pytest.mark.parametrize("other", [{"threshold": 0.3}, {"miss_cost": 2}, {"min_accuracy": 0.9}])
def test_min_confidence_conflicts_with_other_rules(other):
    with pytest.raises(oddsmith.InputError, match="conflict"):
        DecisionOptions(min_confidence=0.8, **other)


def test_saved_rule_abstains_in_every_output(loans, tmp_path):
    table = loans()
    oddsmith.fit(table, "default", costs=COSTS, output=tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    p = model.predict_proba(table)[:, 1]
    is_reviewed = (p > 2 / 19) & (p < 0.5)
    predictions = np.where(is_reviewed, None, np.where(p > 0.2, "Yes", "No")).tolist()
    actions = np.where(is_reviewed, "review", None).tolist()
    assert model.predict(table).tolist() == predictions
    assert model.predict_actions(table).tolist() == actions
    model.write_predictions(table, tmp_path / "scored.csv")
    written = pd.read_csv(tmp_path / "scored.csv", keep_default_na=False)
    assert written["prediction"].tolist() == [label or "" for label in predictions]
    assert written["action"].tolist() == [action or "" for action in actions]
    assert None not in model.predict(table, threshold=0.3)
