"""The scorecard: its table, added up by hand, must agree with `predict` and with SQL."""

import csv
import math
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.export.scorecard import PointsScale, build_scorecard

pytestmark = pytest.mark.allow_warnings(
    "missing_rate_increase",
    "magnitude_shift",
    "unseen_levels",
    "parse_failures",
    "small_classes",
    "distribution_shift",
    "later_dates",
)

ROW_COUNT = 3000


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    income, debt = rng.lognormal(10, 0.6, ROW_COUNT).round(), rng.uniform(0, 1, ROW_COUNT).round(2)
    home, region = rng.choice(["own", "rent", "it's"], ROW_COUNT), rng.integers(0, 30, ROW_COUNT)
    days = rng.integers(0, 1500, ROW_COUNT)
    log_odds = 3 * debt - np.log(income) + (home == "rent") + region % 5 / 3 + days / 900 + 6
    log_odds += days % 7 == 0
    return {
        "income": [None if row % 9 == 0 else value for row, value in enumerate(income.tolist())],
        "debt": debt.tolist(),
        "home": home.tolist(),
        "region": [f"r{code}" for code in region],
        "opened": [date(2019, 1, 1) + timedelta(days=day) for day in days.tolist()],
        "bad": (log_odds + rng.logistic(size=ROW_COUNT) > 0).astype(int).tolist(),
    }


@pytest.fixture(scope="module")
def model(table):
    return oddsmith.fit(table, "bad", binned=True)


@pytest.fixture(scope="module")
def new_rows(table, model):
    """Training rows, with values on each edge, missing values and an unseen level."""
    rows = {name: cells[:80] for name, cells in table.items() if name != "bad"}
    card = pd.DataFrame(model.scorecard()).dropna(subset="low")
    for name, edges in card.groupby("column")["low"]:
        rows[name][: len(edges)] = map(date.fromisoformat if name == "opened" else float, edges)
    rows["debt"][-1], rows["home"][-2], rows["home"][-3] = None, None, "boat"
    return rows


def find_bin(bins, value):
    """Look a value up in one column's rows of the scorecard, as a person would."""
    if value is None:
        return bins[bins.bin == "(blank)"].squeeze()
    if isinstance(value, str):
        listed = bins[[value in label.split(", ") for label in bins.bin]]
        return (listed if len(listed) else bins[bins.bin == "(other levels)"]).squeeze()
    value = value.isoformat() if isinstance(value, date) else value
    bounds = zip(bins.low[:-1], bins.high[:-1], strict=True)
    is_inside = [
        (pd.isna(low) or low <= value) and (pd.isna(high) or value < high) for low, high in bounds
    ]
    return bins[:-1][is_inside].squeeze()


def read_predictions(model, rows, path, **options):
    model.write_predictions(rows, path / "scored.csv", points=True, **options)
    return pd.read_csv(path / "scored.csv", keep_default_na=False)


def test_points_and_reasons_equal_manual_lookup(model, new_rows, tmp_path):
    bins = dict(list(pd.DataFrame(model.scorecard()).groupby("column", sort=False)))
    predictions = read_predictions(model, new_rows, tmp_path, reasons=2)
    values = new_rows | {"opened (weekday)": [f"{day:%A}" for day in new_rows["opened"]]}
    for row, predicted in predictions.iterrows():
        points = {name: find_bin(bins[name], values[name][row]).points for name in bins}
        assert predicted.points == sum(points.values())
        losses = {name: bins[name].points.max() - points[name] for name in bins}
        for rank, name in enumerate(sorted(losses, key=losses.get, reverse=True)[:2], 1):
            assert predicted[f"reason_{rank}"].startswith(f"{name} is ")
            assert f"costs {losses[name]} point" in predicted[f"reason_{rank}"]
    assert model.reasons(new_rows, 2)[:, 1].tolist() == predictions.reason_2.tolist()


@pytest.mark.parametrize("scale", [(600, 50, 20), (0, 0.5, 75)])
def test_points_are_affine_in_log_odds(model, new_rows, tmp_path, scale):
    base_points, base_odds, pdo = scale
    options = {"base_points": base_points, "base_odds": base_odds, "pdo": pdo}
    predictions = read_predictions(model, new_rows, tmp_path, **options)
    odds = (1 - predictions.probability) / predictions.probability
    expected = base_points + pdo * np.log2(odds / base_odds)
    assert (
        np.abs(predictions.points - expected).max()
        <= (len(set(model.scorecard()["column"])) + 1) / 2
    )


def test_sql_points_and_reasons_equal_predict(database, model, new_rows, tmp_path):
    expected = read_predictions(model, new_rows, tmp_path, reasons=6, pdo=40)
    database.assert_matches_predict(model, new_rows)
    sql = model.to_sql(dialect=database.dialect, keep="id", reasons=6, points=True, pdo=40)
    actual = pd.DataFrame(database.query(sql)).drop(columns="id")
    pd.testing.assert_frame_equal(actual, expected)


def test_counts_and_information_value_match_training_rows(model, table):
    frame = pd.DataFrame(table)
    card = pd.DataFrame(model.scorecard())
    assert set(card.groupby("column")["rows"].sum()) == {ROW_COUNT}
    homes = card[card.column == "home"].set_index("bin").dropna(subset="event_rate")
    assert homes.event_rate.to_dict() == pytest.approx(frame.groupby("home").bad.mean().to_dict())
    shares = pd.crosstab(frame.home, frame.bad, normalize="columns")
    expected = ((shares[0] - shares[1]) * np.log(shares[0] / shares[1])).sum()
    scorecard = build_scorecard(model._artifact.predictor, PointsScale())
    assert scorecard.characteristics[2].information_value == pytest.approx(expected)


def test_export_writes_csv_and_workbook_from_saved_model(command, model):
    model.save("model.json")
    for name in ("card.csv", "card.xlsx"):
        assert command("export", "model.json", "--scorecard", name, "--pdo", "40") == (0, "", "")
    with Path("card.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["column", "bin", "low", "high", "rows", "event_rate", "points"]
    assert (rows[0]["low"], rows[0]["high"]) == ("", rows[1]["low"])
    expected = model.scorecard(pdo=40)["points"]
    assert [int(row["points"]) for row in rows] == expected
    assert pd.read_excel("card.xlsx", engine="openpyxl").points.tolist() == expected


@pytest.mark.parametrize(
    ("target", "options", "parameter"),
    [
        ("bad", {}, "binned"),
        ("home", {"binned": True}, "positive"),
        ("bad", {"binned": True, "text": "region"}, "ignore"),
        ("bad", {"binned": True, "pair": [("debt", "home")]}, "pair"),
    ],
)
def test_model_without_scorecard_is_rejected_with_remedy(table, target, options, parameter):
    rows = {name: cells[:200] for name, cells in table.items()}
    model = oddsmith.fit(rows, target, **options)
    for export in (model.scorecard, partial(model.write_predictions, rows, points=True)):
        with pytest.raises(oddsmith.InputError) as raised:
            export()
        assert parameter in raised.value.parameters


@pytest.mark.parametrize("scale", [{"pdo": 0}, {"base_odds": -1}, {"base_points": math.nan}])
def test_invalid_scale_is_rejected(model, scale):
    with pytest.raises(oddsmith.InputError) as raised:
        model.scorecard(**scale)
    assert raised.value.parameters == list(scale)
