import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, log_loss, recall_score, roc_auc_score

import oddsmith
from oddsmith import Diagnostic, InputError


def get_metric(model, metric):
    return model.evaluation.metrics[metric].value


def test_metrics_match_held_out_probabilities(loans):
    table = loans().replace({"default": {"Yes": "bad", "No": "good"}})  # the positive is first
    model = oddsmith.fit(table, "default", miss_cost=5)
    bad = table["default"] == "bad"
    assert (model.positive, model.threshold) == ("bad", pytest.approx(1 / 6))
    assert get_metric(model, "auc") == pytest.approx(roc_auc_score(bad, model.held_out), abs=1e-12)
    assert get_metric(model, "log_loss") == pytest.approx(log_loss(bad, model.held_out), abs=1e-12)
    predicted = np.where(model.held_out >= 1 / 6, "bad", "good")
    assert (model.evaluation.confusion == confusion_matrix(table["default"], predicted)).all()


@pytest.mark.allow_warnings("small_classes")
def test_held_out_rows_do_not_affect_training(loans):
    table = loans().assign(day=np.arange(400))
    before = oddsmith.fit(table, "default", time="day").held_out
    table.loc[350:, ["income", "home", "default"]] = 1e9, "boat", "Yes"
    after = oddsmith.fit(table, "default", time="day").held_out
    assert np.isnan(before[:320]).all()
    np.testing.assert_allclose(before[320:350], after[320:350], rtol=1e-12, equal_nan=False)


def test_noise_features_give_chance_auc():
    random = np.random.default_rng(3)
    table = {f"x{i}": random.normal(size=600) for i in range(40)}
    table |= {"town": random.choice([f"t{i}" for i in range(80)], 600)}
    model = oddsmith.fit(table | {"y": random.integers(2, size=600)}, "y")
    assert get_metric(model, "auc") == pytest.approx(0.5, abs=0.07)


def test_seed_determines_split(loans):
    first, again, other = (oddsmith.fit(loans(), "default", seed=s).held_out for s in (0, 0, 1))
    assert (first == again).all() and (first != other).any()


def test_unlabeled_and_zero_weight_rows_are_excluded_and_counted(loans):
    table = loans().assign(w=np.linspace(1, 3, 400))
    clean = oddsmith.fit(table[30:], "default", weight="w")
    table.loc[:9, "default"], table.loc[10:29, "w"] = None, 0
    model = oddsmith.fit(table.assign(w=table["w"] * 1000), "default", weight="w")
    assert np.isnan(model.held_out[:30]).all()
    np.testing.assert_allclose(model.held_out[30:], clean.held_out, rtol=1e-6)
    assert model.evaluation.result.exclusions == [
        Diagnostic("unlabeled_rows", "default", {"row_count": 10}),
        Diagnostic("zero_weight_rows", "w", {"row_count": 20}),
    ]


@pytest.mark.allow_warnings("small_classes")
def test_class_with_fewer_rows_than_folds_keeps_its_column(loans):
    table = loans()
    table.loc[0, "default"] = "Fraud"
    model = oddsmith.fit(table, "default")
    assert model.predict_proba(table).shape == model.held_out.shape == (400, 3)
    by_code = {item.code: item.values for item in model.evaluation.diagnostics}
    assert by_code["small_classes"]["row_counts"] == {"Fraud": 1}


def test_threshold_tuning_ignores_test_table(loans):
    test = loans(300, seed=1)
    model = oddsmith.fit(loans(), "default", test=test, min_recall=0.9)
    assert model.threshold == oddsmith.fit(loans(), "default", min_recall=0.9).threshold
    recall = recall_score(test["default"], model.predict(test), pos_label="Yes")
    assert get_metric(model, "recall") == pytest.approx(recall)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "defualt"}, "Did you mean 'default'"),
        ({"ignore": "incom"}, "Did you mean 'income'"),
        ({"ignore": "income,debt,home"}, "no column to learn from"),
        ({"features": ["debt", "default"]}, "it is `target`"),
        ({"weight": "income"}, "'income', row"),
        ({"group": "default"}, "both `target` and `group`"),
        ({"numeric": "debt", "text": "debt"}, "both `numeric` and `text`"),
        ({"miss_cost": -1}, "`miss_cost`"),
        ({"threshold": 0.2, "min_recall": 0.9}, "conflict"),
        ({"increasing": "dbt"}, "Did you mean 'debt'"),
        ({"increasing": "home"}, "'home', which is a category"),
        ({"increasing": "debt", "decreasing": ["DEBT"]}, "both `increasing` and `decreasing`"),
        ({"increasing": "debt", "ignore": "debt"}, "not a feature"),
        ({"pair": "debt"}, "two different columns"),
        ({"interactions": -1}, "`interactions` must be"),
        ({"memory": "lots"}, "`memory`"),
        ({"missing": "999"}, "COLUMN=VALUE"),
    ],
)
def test_invalid_options_are_rejected(loans, options, message):
    with pytest.raises(InputError, match=message):
        oddsmith.fit(loans(), **{"target": "default"} | options)


@pytest.mark.parametrize("pair", [[("Debt", "home")], ["debt,home"], ("debt", "home"), "debt,home"])
def test_pair_is_accepted_in_each_form(loans, pair):
    model = oddsmith.fit(loans(), "default", pair=pair, interactions=1)
    assert model.evaluation.as_dict()["pairs"] == [["debt", "home"]]
    assert "debt & home" in model.contributions(loans())


def test_misspelled_keyword_is_rejected(loans):
    with pytest.raises(TypeError, match="Did you mean 'miss_cost'"):
        oddsmith.fit(loans(), "default", mis_cost=5)


@pytest.mark.parametrize(
    ("name", "target", "options", "rows", "metric", "bounds"),
    [
        ("Telco-Customer-Churn.csv", "Churn", {}, 7043, "auc", (0.84, 0.87)),
        ("titanic.csv", "Survived", {}, 891, "auc", (0.84, 0.9)),
        ("Default.csv", "default", {}, 10_000, "auc", (0.94, 0.96)),
        ("penguins.csv", "species", {}, 344, "accuracy", (0.97, 1)),
        ("winequality-red.csv", "quality", {}, 1599, "accuracy", (0.56, 0.65)),
        ("SMSSpamCollection", "1", {"no_header": True}, 5574, "f1", (0.94, 0.99)),
        ("german.data", "21", {"no_header": True, "miss_cost": 5}, 1000, "cost", (0.4, 0.58)),
    ],
)
@pytest.mark.allow_warnings("duplicate_rows", "small_classes")
def test_public_table_metrics_are_in_expected_range(
    data, name, target, options, rows, metric, bounds
):
    model = oddsmith.fit(data / name, target, **options)
    assert model.evaluation.result.row_count == rows
    assert bounds[0] <= get_metric(model, metric) <= bounds[1]


def test_adult_auc_on_its_test_table_is_in_expected_range(data, tmp_path):
    test = tmp_path / "adult.test"  # its first line is a comment, and its labels end in a full stop
    test.write_text((data / "adult.test").read_text().partition("\n")[2].replace("K.\n", "K\n"))
    model = oddsmith.fit(data / "adult.data", "15", no_header=True, test=test)
    assert model.evaluation.result.row_count == 32_561
    assert 0.925 <= get_metric(model, "auc") <= 0.94
