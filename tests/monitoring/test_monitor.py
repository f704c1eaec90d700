import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import oddsmith
from oddsmith import InputError, OddsmithWarning

RELEASED = Path(__file__).parents[1] / "serialization" / "released" / "v1"


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.9, row_count).round(),
            "debt": np.where(rng.random(row_count) < 0.1, np.nan, rng.random(row_count)),
            "late": rng.poisson(0.7, row_count),
            "noise": rng.normal(size=row_count),
            "city": [f"city {n}" for n in rng.zipf(1.6, row_count).clip(max=60)],
            "opened": np.datetime64("2022-01-01") + rng.integers(0, 365, row_count).astype("m8[D]"),
        }
    )
    logits = 3 * table["debt"].fillna(0.5) - np.log(table["income"]) + 0.8 * table["late"] + 7
    return table.assign(y=(rng.random(row_count) < expit(logits)).astype(int))


@pytest.fixture(scope="module")
def training():
    return make_table(3000, seed=0)


@pytest.fixture(scope="module")
def model(training):
    return oddsmith.fit(training, "y")


def get_alerts(report):
    return [(alert.code, alert.column) for alert in report.result.alerts]


@pytest.mark.allow_warnings("unseen_levels")
@pytest.mark.parametrize("row_count", [100, 3000])
def test_fresh_samples_raise_at_most_one_false_alert(model, row_count):
    reports = [model.monitor(make_table(row_count, seed)) for seed in range(1, 21)]
    assert sum(len(report.alerts) for report in reports) <= 1


def make_tickets(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=600)
    tokens = rng.integers(1500, size=(600, 12)) + 400 * y[:, None]
    return pd.DataFrame({"text": [" ".join(f"w{n}" for n in row) for row in tokens], "y": y})


def test_overfitted_training_scores_raise_no_false_alert():
    report = oddsmith.fit(make_tickets(0), "y", text="text").monitor(make_tickets(1))
    assert report.alerts == []
    summary = " ".join(str(report).split())
    held_out_psi = re.search(r"([\d.]+) against the held-out rows", summary)[1]
    assert float(held_out_psi) < report.score_psi
    assert "Length in characters." in report.html()


def test_training_auc_is_not_a_baseline():
    tickets = make_tickets(0)
    model = oddsmith.TabularClassifier(text="text").fit(tickets[["text"]], tickets["y"]).model_
    with pytest.warns(OddsmithWarning):
        report = model.monitor(make_tickets(1))
    assert report.result.total.metrics["auc"].high < model.evaluation.metrics["auc"].low
    assert ("auc_drop", None) not in get_alerts(report)
    assert "no_held_out_auc" in [diagnostic.code for diagnostic in report.diagnostics]
    assert "held out, it was" not in str(report)


@pytest.mark.allow_warnings("unseen_levels")
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (
            lambda t: {"income": 0, "debt": 0, "late": 0},
            dict.fromkeys(["income", "debt", "late"], "distribution_shift"),
        ),
        (lambda t: {"income": 1.6 * t["income"]}, {"income": "distribution_shift"}),
        (lambda t: {"opened": t["opened"] + np.timedelta64(400, "D")}, {"opened": "later_dates"}),
        (lambda t: {"city": "city 2"}, {"city": "distribution_shift"}),
    ],
)
def test_monitor_and_predict_report_the_same_drift(model, change, expected):
    table = make_table(2000, seed=1).drop(columns="y")
    table = table.assign(**change(table))
    assert {column: code for code, column in get_alerts(model.monitor(table)) if column} == expected
    with pytest.warns(OddsmithWarning) as issued:
        model.predict(table)
    diagnostics = [warning.message.args[0] for warning in issued]
    assert {
        each.column: each.code for each in diagnostics if each.code != "unseen_levels"
    } == expected


@pytest.mark.allow_warnings("unseen_levels", "distribution_shift")
def test_shifts_sum_to_the_change_in_mean_log_odds_and_rank_the_alerts(model, training):
    table = make_table(2000, seed=1)
    table = table.assign(noise=table["noise"] + 2, income=table["income"] / 2)
    report = model.monitor(table)
    before, after = (logit(model.predict_proba(each)[:, 1]).mean() for each in (training, table))
    assert sum(column.log_odds_shift for column in report.columns) == pytest.approx(after - before)
    assert [column for _, column in get_alerts(report)] == ["income", "noise", None]
    assert report.flagged == pytest.approx(model.predict(table).mean())


@pytest.mark.allow_warnings("unseen_levels")
def test_psi_follows_its_definition_on_deciles(model, training):
    table = make_table(2000, seed=1).assign(noise=lambda t: t["noise"] + 0.5)
    edges = [-np.inf, *np.sort(training["noise"])[299:-1:300] + 1e-12, np.inf]
    actual = np.histogram(table["noise"], edges)[0] / 2000
    psi = next(each.psi for each in model.monitor(table).columns if each.name == "noise")
    assert psi == pytest.approx((actual - 0.1) @ np.log(actual / 0.1))


@pytest.mark.allow_warnings("unseen_levels")
def test_labels_reveal_a_loss_of_discrimination(model):
    table = make_table(2000, seed=1)
    assert get_alerts(model.monitor(table.assign(y=table["y"].to_numpy()[::-1]))) == [
        ("auc_drop", None)
    ]


@pytest.mark.allow_warnings(
    "unseen_levels",
    "empty_periods",
    "rows_without_period",
    "parse_failures",
    "missing_rate_increase",
)
def test_periods_locate_a_change_and_note_gaps(model):
    table = make_table(6000, seed=1).astype({"noise": object})
    months = np.repeat([0, 1, 3], [2900, 2900, 200])
    table["day"] = (np.datetime64("2024-01") + months.astype("m8[M]")).astype(
        "M8[s]"
    ) + np.timedelta64(5, "D") * months
    table.loc[months == 3, "late"] = 2
    table.loc[:9, "day"], table.loc[0, "noise"] = None, "n.d."
    report = model.monitor(table, time="day")
    periods = report.as_dict()["periods"]
    assert [(each["period"], each["rows"], bool(each["alerts"])) for each in periods] == [
        ("2024-01", 2890, False),
        ("2024-02", 2900, False),
        ("2024-03", 0, False),
        ("2024-04", 200, True),
    ]
    assert any(alert.startswith("In 2024-04: Column 'late'") for alert in report.alerts)
    values = {each.code: each.values for each in report.diagnostics}
    assert values["empty_periods"] == {"periods": ["2024-03"]}
    assert (values["rows_without_period"]["row_count"], values["parse_failures"]["count"]) == (
        10,
        1,
    )
    json.dumps(report.as_dict(), allow_nan=False)
    assert "Period by period" in report.html()


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (np.datetime64("2024-01-03") + np.arange(0, 40, 4).astype("m8[D]"), "week of 2024-01-01"),
        (np.datetime64("2024-01-03") + np.arange(10).astype("m8[D]"), "2024-01-03"),
        (np.arange(9, 19), "9"),
        ([f"Q{n % 4 + 1}" for n in range(10)], "Q1"),
    ],
)
def test_period_labels(model, training, times, expected):
    report = model.monitor(training[:10].assign(when=times), time="when")
    assert report.as_dict()["periods"][0]["period"] == expected
    assert sum(each.row_count for each in report.result.periods) == 10


def test_too_many_periods_raise(model, training):
    with pytest.raises(InputError, match="more than 60 periods"):
        model.monitor(training, time="income")


@pytest.mark.allow_warnings("unseen_levels")
def test_weights_are_compared_with_weights(training):
    def weigh(table):
        return table.assign(w=1 + 2.0 * table["late"])

    model, table = oddsmith.fit(weigh(training), "y", weight="w"), make_table(3000, seed=1)
    assert model.monitor(table).alerts == model.monitor(weigh(table)).alerts == []
    assert ("distribution_shift", "late") in get_alerts(model.monitor(table.assign(w=1.0)))
    with pytest.raises(InputError, match="a weight must be"):
        model.monitor(table.assign(w=-1.0))


def test_streaming_gives_the_same_result(model, training, tmp_path):
    pd.concat([training] * 10).to_csv(path := tmp_path / "rows.csv", index=False)
    whole, streamed = (model.monitor(path, memory=memory) for memory in (None, "1MB"))
    assert whole.flagged == streamed.flagged
    assert {each.name: each.psi for each in streamed.columns} == dict.fromkeys(
        training.columns[:-1], pytest.approx(0)
    )


def test_version_1_model_reports_the_score_and_asks_for_a_refit():
    with pytest.warns(OddsmithWarning):
        report = oddsmith.load(RELEASED / "two_classes.model.json").monitor(RELEASED / "rows.csv")
    assert "no_reference" in [each.code for each in report.diagnostics]
    assert report.score_psi > 0
    assert {each.psi for each in report.columns} == {None}
    assert "A refit" in report.html()


def test_strict_exits_1_only_with_an_alert(model, training, command):
    model.save("model.json")
    training.to_csv("same.csv", index=False)
    training.assign(late=4).to_csv("changed.csv", index=False)
    assert command("monitor", "model.json", "same.csv", "--strict")[0] == 0
    assert command("monitor", "model.json", "changed.csv")[0] == 0
    status, output, _ = command("monitor", "model.json", "changed.csv", "--strict", "--json")
    assert (status, json.loads(output)["columns"][0]["name"]) == (1, "late")
