import numpy as np
import pytest

import oddsmith


def fit_with_warning(table, **options):
    with pytest.warns(oddsmith.OddsmithWarning):
        evaluation = oddsmith.fit(table, "y", **options).evaluation
    assert "optimistic_split" in [each.code for each in evaluation.diagnostics]
    [split] = evaluation.as_dict()["alternative_splits"]
    return evaluation, split


def test_memorized_entities_get_the_metrics_of_unseen_ones():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(300), 4)
    table = {
        "person": [f"name {n}" for n in person],
        "x": rng.normal(size=1200),
        "y": rng.integers(2, size=300)[person],
    }
    evaluation, split = fit_with_warning(table, categorical="person")
    assert (split["group"], split["rows"]) == ("person", 1200)
    assert evaluation.metrics["auc"].value > 0.9
    assert split["metrics"]["auc"]["value"] == pytest.approx(0.5, abs=0.08)
    assert "On rows with an unseen person: AUC 0." in str(evaluation)
    assert "On rows with an unseen person: AUC 0." in evaluation.html()


def test_date_trend_gets_the_metrics_of_later_rows():
    rng = np.random.default_rng(0)
    day = np.arange(1500) // 15
    table = {
        "day": np.datetime64("2020-01-01") + day,
        "x": rng.normal(size=1500),
        "y": rng.logistic(size=1500) + 3 * (day < 50) > 1.5,
    }
    evaluation, split = fit_with_warning(table)
    assert (split["time"], split["rows"]) == ("day", 300)
    assert evaluation.metrics["auc"].value > 0.75
    assert split["metrics"]["auc"]["value"] == pytest.approx(0.5, abs=0.12)


def test_irrelevant_columns_cause_no_refit(loans):
    table = loans(1000).assign(
        branch=[f"branch {row % 50}" for row in range(1000)],
        day=np.datetime64("2020-01-01") + np.arange(1000) // 4,
    )
    assert "alternative_splits" not in oddsmith.fit(table, "default").evaluation.as_dict()


def test_repeated_identifier_gets_the_metrics_of_unseen_entities():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(150), 4)
    table = {f"x{k}": rng.normal(size=150)[person] + rng.normal(0, 0.01, 600) for k in range(40)}
    table |= {"customer_id": [f"C{n:05}" for n in person], "y": rng.integers(2, size=150)[person]}
    evaluation, split = fit_with_warning(table, linear=True)
    assert split["group"] == "customer_id"
    assert evaluation.metrics["auc"].value > 0.7
    assert split["metrics"]["auc"]["value"] == pytest.approx(0.5, abs=0.13)
