from warnings import catch_warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith.solver import compute_probabilities
from oddsmith.validation.leakage import compute_auc


def fit_diagnostics(table, **options):
    """Return a fit's diagnostics by code, and check that each was issued as a warning."""
    with catch_warnings(record=True, action="always") as issued:
        evaluation = oddsmith.fit(table, "default", **options).evaluation
    expected = [(message, __file__) for message in evaluation.warnings]
    assert [(str(warning.message), warning.filename) for warning in issued] == expected
    return {each.code: each for each in evaluation.diagnostics}


def test_ordinary_table_has_no_warnings(loans):
    assert fit_diagnostics(loans()) == {}


def test_detects_target_leakage(loans):
    table = loans()
    table["written_off"] = (table["default"] == "Yes") * np.linspace(100, 900, 400)
    assert fit_diagnostics(table)["target_leakage"].values == {"columns": ["written_off"]}


def test_detects_duplicate_rows_unless_grouped(loans):
    table = pd.concat([loans(), loans(400)[:100]])
    diagnostics = fit_diagnostics(table)
    assert diagnostics["duplicate_rows"].values == {"duplicate_count": 100, "row_count": 500}
    assert diagnostics["repeated_identifier"].column == "loan_id"
    assert fit_diagnostics(table, group="loan_id") == {}


def test_chance_matches_are_not_duplicates(loans):
    assert fit_diagnostics(loans(1000).round({"debt": 1}), features="debt,home") == {}


def test_detects_merged_case_variants(loans):
    diagnostics = fit_diagnostics(loans().assign(gene=["AA", "Aa", "BB", "Bb"] * 100))
    assert diagnostics["merged_case_variants"].values == {"variants": ["AA", "Aa"]}


def test_warns_of_small_classes(loans):
    assert list(fit_diagnostics(loans(60))) == ["small_classes"]


def test_warns_of_parse_failures(loans):
    table = loans().astype({"debt": object})
    table.loc[7, "debt"] = "ask"
    assert fit_diagnostics(table)["parse_failures"].values["examples"] == ["ask"]


def test_skewed_weights_cover_or_warn():
    rng = np.random.default_rng(0)
    silent_misses = 0
    for _ in range(40):
        y = np.arange(2000) % 2
        p = 1 / (1 + np.exp(-rng.normal(y)))  # binormal, so AUC is Phi(1 / sqrt(2))
        result = oddsmith.evaluate(y, p, weight=rng.lognormal(0, 4, 2000))
        has_warning = [each.code for each in result.diagnostics] == ["small_effective_sample"]
        auc = result.metrics["auc"]
        silent_misses += not (has_warning or auc.low <= 0.76025 <= auc.high)
    assert silent_misses == 0
    assert oddsmith.evaluate(y, p, weight=rng.lognormal(0, 0.6, 2000)).diagnostics == []


@pytest.mark.allow_warnings("target_missed", "distribution_shift")
def test_evaluate_states_the_flagged_rate_of_its_own_rows(loans):
    model, riskier = oddsmith.fit(loans(), "default", max_flagged=0.2), loans(800, seed=1)
    riskier = riskier[riskier["debt"] > 0.6]
    evaluation = model.evaluate(riskier)
    rate = np.mean(model.predict(riskier) == "Yes")
    [missed] = [each for each in evaluation.diagnostics if each.code == "target_missed"]
    assert missed.values["actual"] == pytest.approx(rate)
    assert f"It flags {100 * rate:.3g}% of these rows." in str(evaluation)


@pytest.mark.parametrize("target", [{"max_flagged": 0.1}, {"min_accuracy": 0.93}])
def test_states_the_share_that_the_refitted_model_selects(target):
    rng, time = np.random.default_rng(0), np.arange(5000)
    x = rng.normal(size=5000)
    y = rng.logistic(size=5000) < 1.5 * x - 1 - 2.5 * (time > 3800)
    table = pd.DataFrame({"x": x, "time": time, "default": y})
    assert "refit_shift" not in fit_diagnostics(table[:3800], time="time", **target)
    values = fit_diagnostics(table, time="time", **target)["refit_shift"].values

    def compute_share(**rule):
        with catch_warnings(action="ignore"):
            model = oddsmith.fit(table, "default", time="time", **rule)
            predictions = pd.Series(model.predict(table[4000:]))
        return predictions.mean() if "max_flagged" in target else predictions.notna().mean()

    assert compute_share(**target) == pytest.approx(values["saved_rate"])
    remedy = {values["option"]: values["cutoff"]}
    assert compute_share(**remedy) == pytest.approx(values["rate"], abs=0.002)


def test_rank_sum_auc_matches_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=300)
    logits = np.eye(4)[np.where(rng.random(300) < 0.5, y, 0)]  # with many ties
    expected = roc_auc_score(y, compute_probabilities(logits), multi_class="ovr")
    assert compute_auc(y, logits) == pytest.approx(expected)
