import json

import numpy as np
import pytest
from scipy.special import logit
from scipy.stats import ttest_rel

import oddsmith
from benchmarks.coverage import SCENARIOS, measure_paired_coverage
from oddsmith import InputError

ROWS = np.arange(400)
STRONG = ((ROWS * 37) % 400 + 0.5) / 400
Y = (((ROWS * 91) % 400 + 0.5) / 400 < STRONG**2).astype(int)
WEAK = np.round(0.7 * STRONG + 0.3 * ((ROWS * 53) % 400) / 400 + 1e-6, 1)


@pytest.fixture(scope="module")
def models(loans):
    return [oddsmith.fit(loans(), "default", features=names) for names in ("home", "home,debt")]


def test_auc_difference_matches_proc():
    # pROC: roc.test(roc(y, strong), roc(y, weak), method = "delong")
    auc = oddsmith.compare(Y, WEAK, STRONG).differences["auc"]
    assert [auc.low, auc.high, auc.p] == pytest.approx(
        [0.00896788830968802, 0.0484400971609553, 0.00436434131943287], abs=1e-12
    )


def test_brier_difference_matches_paired_t_test():
    expected = ttest_rel((STRONG - Y) ** 2, (WEAK - Y) ** 2)
    brier = oddsmith.compare(Y, WEAK, STRONG, group=ROWS).differences["brier"]
    assert [brier.low, brier.high, brier.p] == pytest.approx(
        [*expected.confidence_interval(), expected.pvalue]
    )


@pytest.mark.parametrize("scenario", ["weighted", "grouped"])
def test_paired_intervals_have_nominal_coverage(scenario):
    for name, rate in measure_paired_coverage(SCENARIOS[scenario], 600, 300_000).items():
        assert 0.92 <= rate <= 0.98, name


@pytest.mark.allow_warnings("small_classes")
def test_rows_from_the_training_period_get_a_warning():
    days = np.arange("2024", "2027", dtype="datetime64[D]")
    table = {"x": STRONG, "incumbent": WEAK, "day": days[:400], "y": Y}
    model = oddsmith.fit(table, "y", features="x", time="day")
    with pytest.warns(oddsmith.OddsmithWarning):
        result = oddsmith.compare_models(table | {"day": days[300:700]}, [model], score="incumbent")
    [warning] = result.diagnostics
    assert (warning.code, warning.values["row_count"]) == ("training_period_rows", 100)

    undated = {name: table[name] for name in ("x", "incumbent", "y")}
    for unseen in (table | {"day": days[400:800]}, undated):
        assert oddsmith.compare_models(unseen, [model], score="incumbent").diagnostics == []


def test_report_lists_auc_first():
    page = oddsmith.compare(Y, WEAK, STRONG).html()
    assert page.partition('<th scope="row">')[2].startswith("AUC")


def test_identical_models_do_not_differ():
    differences = oddsmith.compare(Y, STRONG, STRONG).differences.values()
    assert {(each.value, each.low, each.high, each.p) for each in differences} == {(0, 0, 0, 1)}


@pytest.mark.parametrize("sign", [1, -1])
def test_score_that_is_no_probability_gets_ranking_metrics(sign):
    result = oddsmith.compare(Y, 600 + sign * 40 * logit(WEAK.clip(0.01, 0.99)), STRONG)
    expected = oddsmith.compare(Y, WEAK, STRONG).differences
    assert list(result.models[0].metrics) == ["auc", "average_precision", "ks"]
    assert result.differences == {name: expected[name] for name in result.models[0].metrics}
    assert [each.values for each in result.diagnostics] == [{"is_reversed": sign < 0}]


def test_multiclass_differences_are_those_of_evaluate():
    rng = np.random.default_rng(0)
    y, first, second = ROWS % 3, *rng.dirichlet([1, 1, 1], (2, 400))
    result = oddsmith.compare(y, first, second)
    before, after = (oddsmith.evaluate(y, p).metrics for p in (first, second))
    for name, difference in result.differences.items():
        assert difference.value == pytest.approx(after[name].value - before[name].value)
    assert "second against first" in result.html()


def test_rows_without_a_score_are_dropped_for_every_model(loans, models):
    table = loans(600, seed=1)
    table["incumbent"] = table["debt"].where(table.index % 10 > 0)
    with pytest.warns(oddsmith.OddsmithWarning, match="Left out 60 rows"):
        result = oddsmith.compare_models(table, models, score="incumbent")
    scored = table.dropna(subset="incumbent")
    expected = oddsmith.compare(
        scored["default"], models[0].predict_proba(scored), scored["incumbent"]
    )
    assert [each.name for each in result.models] == ["model 1", "model 2", "incumbent"]
    assert result.models[2].differences == expected.differences


def test_command_prints_json_and_writes_report(loans, models, command, tmp_path):
    loans(600, seed=1).to_csv("test.csv", index=False)
    for name, model in zip(("old.json", "new.json"), models, strict=True):
        model.save(name)
    status, output, _ = command(
        "compare", "test.csv", "old.json", "new.json", "--json", "--report", "r.html"
    )
    old, new = json.loads(output)["models"]
    assert (status, old["name"], "differences" in old) == (0, "old.json", False)
    assert new["differences"]["auc"]["low"] > 0
    assert "new.json has a higher AUC than old.json." in (tmp_path / "r.html").read_text()
    assert (
        "old.json has a lower AUC than new.json."
        in command("compare", "test.csv", "new.json", "old.json")[1]
    )


def test_invalid_comparisons_raise(loans, models):
    table = loans().assign(words="abc")
    for others, options, message in [
        ([], {}, "two or more"),
        ([oddsmith.fit(loans(), "home")], {}, "same classes"),
        ([oddsmith.fit(loans(), "default", positive="No")], {}, "positive class of model 2"),
        ([], {"score": "absent"}, "absent"),
        ([], {"score": "words"}, "words"),
        ([], {"score": "default"}, "both"),
        ([models[1]], {"group": "absent"}, "absent"),
    ]:
        with pytest.raises(InputError, match=message):
            oddsmith.compare_models(table, [models[0], *others], **options)
    with pytest.raises(InputError, match="target"):
        oddsmith.compare_models(table, score="debt,income")
