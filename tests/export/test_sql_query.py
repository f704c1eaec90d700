"""Exported SQL runs on DuckDB, SQLite and a PostgreSQL server, and must agree with `predict`."""

from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import oddsmith
from oddsmith.dataset.label_encoding import LabelEncoding
from oddsmith.decision import DecisionRule
from oddsmith.export.sql.query import to_sql
from oddsmith.model import AdditiveModel, KnotAxis, NumericSchema, Term
from oddsmith.schema import ReadOptions

pytestmark = pytest.mark.allow_warnings(
    "distribution_shift",
    "later_dates",
    "missing_rate_increase",
    "magnitude_shift",
    "unseen_levels",
    "parse_failures",
    "small_classes",
    "distribution_shift",
    "later_dates",
)

ROW_COUNT = 1500


def add_labels(columns, log_odds, labels=("no", "yes")):
    noisy = log_odds + np.random.default_rng(1).logistic(size=len(log_odds))
    cuts = np.quantile(noisy, np.linspace(0, 1, len(labels) + 1)[1:-1])
    return columns | {"y": np.array(labels, object)[np.digitize(noisy, cuts)].tolist()}


def insert_missing(values, every):
    return [None if row % every == 3 else value for row, value in enumerate(values)]


@pytest.fixture(scope="module")
def shop():
    """A table that needs every kind of effect, and the log-odds that it implies."""
    rng = np.random.default_rng(0)
    age, spend = rng.uniform(-40, 40, ROW_COUNT), rng.lognormal(3, 1.5, ROW_COUNT)
    claims = rng.poisson(30, ROW_COUNT) * (rng.random(ROW_COUNT) < 0.2)
    plan, tier = rng.integers(0, 3, ROW_COUNT), rng.integers(1, 4, ROW_COUNT)
    member, flag = rng.random((2, ROW_COUNT)) < 0.4
    timestamps = [
        datetime(1968, 6, 1) + timedelta(days=day) for day in rng.uniform(0, 1200, ROW_COUNT)
    ]
    plans = np.array(["Basic", "Plus", "Été"], object)[plan]
    plans[:6] = "BASIC", " Plus ", "rare one", "rare two", "rare three", "rare four"
    columns = {
        "age": insert_missing(age.tolist(), 20),
        "spend": spend.tolist(),
        "claims": [999 if row % 9 == 0 else n for row, n in enumerate(claims.tolist())],
        "plan": [
            "unknown" if row % 31 == 9 else p for row, p in enumerate(insert_missing(plans, 17))
        ],
        "tier": insert_missing(tier.tolist(), 23),
        "member": np.where(member, "Yes", "No").tolist(),
        "flag": flag.astype(int).tolist(),
        "flat": [1.5] * ROW_COUNT,
        "seen": insert_missing(timestamps, 13),
    }
    seasons = [(s.month < 4) + (s.weekday() > 4) + (s.hour < 7) + s.year - 1970 for s in timestamps]
    curves = (age / 20) ** 2 + np.log(spend) / 2 + claims / 30
    return columns, curves + plan + (tier == 2) + member - flag + 2 * np.array(seasons)


def fit_shop(shop, labels=("no", "yes"), **options):
    missing = {"Claims": 999, "plan": "unknown", "tier": 9, "seen": "1900-01-01"}
    table = add_labels(*shop, labels)
    return oddsmith.fit(table, "y", categorical="tier", missing=missing, **options)


@pytest.fixture(scope="module")
def model(shop):
    return fit_shop(shop, miss_cost=5)


@pytest.fixture(scope="module")
def linear_model(shop):
    return fit_shop(shop, linear=True, positive="no")


@pytest.fixture(scope="module")
def rows(shop):
    return {name: cells[:60] for name, cells in shop[0].items()}


def repeat_values(*values):
    return [values[row % len(values)] for row in range(60)]


def test_fixture_model_has_every_kind_of_term(model, linear_model):
    sql = model.to_sql()
    for fragment in ("MONTH", "DOW", "HOUR", "'rare one'", "'unknown'", "999e0", "RTRIM"):
        assert fragment in sql
    assert sql.count('WHEN "age" <') > 2
    assert sql.startswith("SELECT")
    assert 'WHEN "age" <' not in linear_model.to_sql()


def test_training_rows_match_predict(database, model, linear_model, shop):
    rows = {name: cells[:300] for name, cells in shop[0].items()}
    assert list(database.assert_matches_predict(model, rows)) == ["id", "prediction", "probability"]
    database.assert_matches_predict(linear_model, rows)


ZONE = timezone(timedelta(hours=5, minutes=30))
CHANGES = {
    "beyond the knots": {"age": repeat_values(-1e3, 0.0, 1e3), "spend": repeat_values(-5.0, 1e9)},
    "not finite": {"age": repeat_values(np.nan, np.inf, -np.inf, None)},
    "tiny and huge": {
        "claims": repeat_values(5e-324, 1e-310, 1.7e308, -1.7e308, 1e30),
        "flag": repeat_values(5e-324, 7.0),
    },
    "integers": {"age": repeat_values(-7, 3, None), "spend": repeat_values(1, 2**60 + 1)},
    "decimals": {
        "age": repeat_values(Decimal("12.345")),
        "tier": repeat_values(*map(Decimal, (1, 2, 20, 9))),
    },
    "levels as floats": {"tier": repeat_values(1.0, 2.0, 2.5, 30.0, 9.0, None)},
    "levels as text": {"tier": repeat_values("1", " 2 ", "3.0", "", "03")},
    "booleans": {
        "member": repeat_values(True, False, None),
        "flag": repeat_values(True, None, False, False),
    },
    "booleans as floats": {
        "member": repeat_values(1.0, 0.0, None),
        "flag": repeat_values(0.0, 1.0),
    },
    "boolean tokens": {
        "member": repeat_values(1, 0),
        "flag": repeat_values("yes", "No", "1", None),
    },
    "label variants": {
        "plan": repeat_values(
            "basic",
            "\tPLUS\r\n",
            "Été\xa0",
            "ÉTÉ",
            "E\u0301te\u0301\u202f",
            "Plus\u2009",
            "rare \xa0one",
            "new",
            "",
            "NA",
            "-",
            "?",
        )
    },
    "dates": {"seen": repeat_values(date(1969, 12, 31), date(2031, 3, 1), date(1900, 1, 1), None)},
    "months": {"seen": repeat_values("1969-03", "1970-12", "NA")},
    "whole numbers": {"seen": repeat_values(19700131, 19691201, 19000101, None)},
    "on the hour": {"seen": [datetime(1970, 3, 31) + timedelta(hours=h) for h in range(60)]},
    "zones": {"seen": [datetime(1969, 4, 1, tzinfo=ZONE) + timedelta(hours=h) for h in range(60)]},
    "iso text": {
        "seen": repeat_values(
            "1970-05-02",
            "1970-05-02T06:59:59.9994",
            "1970-05-02 06:30",
            "1970-05-02T08:00:00+02:00",
            "1970-05-02T06:00:00.25Z",
            "1970-05-02 06:00:00+00",
            "1970-05-02T09:10+0530",
            "1970-05-02 23:00:00 -08:00",
            "",
            None,
        )
    },
}


@pytest.mark.parametrize("change", CHANGES)
def test_other_types_and_values_match_predict(change, database, model, linear_model, rows):
    database.assert_matches_predict(model, rows | CHANGES[change])
    database.assert_matches_predict(linear_model, rows | CHANGES[change])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_blank_text_in_sqlite_number_column_is_missing(database, model, rows):
    database.assert_matches_predict(model, rows | {"age": repeat_values("", "NA", "12.5", "0")})


@pytest.fixture(scope="module")
def multiclass_models(shop):
    costs = {
        actual: {
            predicted: 0 if predicted == actual else 1 + 6 * (actual == 10)
            for predicted in (1, 2, 10)
        }
        for actual in (1, 2, 10)
    }
    return fit_shop(shop, (1, 2, 10), linear=True), fit_shop(shop, (1, 2, 10), costs=costs)


def test_multiclass_and_cost_matrix_match_predict(database, multiclass_models, rows):
    rows = rows | {"spend": [1e300, -1e300, 1e7, *rows["spend"][3:]]}
    most_probable, least_cost = (
        database.assert_matches_predict(model, rows) for model in multiclass_models
    )
    assert list(most_probable)[2:] == ["probability_1", "probability_2", "probability_10"]
    assert least_cost["prediction"].count(10) > most_probable["prediction"].count(10)


SPECIAL_TEXTS = [
    "it's",
    'say "hi"',
    "'); DROP TABLE data; --",
    "back\\slash\\",
    "/* open",
    "$$ %s :name ?",
    "two\nlines",
    "東京 Ünï",
]


@pytest.fixture(scope="module")
def special_text_model():
    codes = np.random.default_rng(0).integers(0, len(SPECIAL_TEXTS), (len(SPECIAL_TEXTS), 400))
    columns = {
        n: [SPECIAL_TEXTS[i] for i in column_codes]
        for n, column_codes in zip(SPECIAL_TEXTS, codes, strict=True)
    }
    columns |= {name: codes[0].tolist() for name in ("score", "kept_1", "t", "select", "top")}
    table = add_labels(columns, codes.sum(axis=0), sorted(SPECIAL_TEXTS[:4]))
    return oddsmith.fit(table, "y", categorical=SPECIAL_TEXTS), {
        n: c[:40] for n, c in columns.items()
    }


def test_names_and_levels_are_quoted(database, special_text_model):
    model, rows = special_text_model
    assert "probability_'); DROP TABLE data; --" in database.assert_matches_predict(model, rows)
    name = 'x"; DROP TABLE data; --'
    database.load(rows, database.quote_name(name))
    kept = database.query(
        model.to_sql(name, database.dialect, keep=["id", "score", *SPECIAL_TEXTS])
    )
    assert all(list(kept[name]) == rows[name] for name in ("score", *SPECIAL_TEXTS))
    assert len(database.query("SELECT id FROM data")["id"]) == 40


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12))
def test_any_label_round_trips(database, label):
    labels = LabelEncoding("y", ["", label], ["", label], {"a": 0, "b": 1})
    sql = to_sql(
        AdditiveModel([], [], np.ones(1)),
        DecisionRule(0.5),
        labels,
        ReadOptions(),
        "data",
        database.dialect,
    )
    database.load({"x": [1]})
    assert database.query(sql)["prediction"] == (label,)


def export_model(database, predictor, rule):
    names = [f"c{code}" for code in range(max(2, len(predictor.intercept)))]
    labels = LabelEncoding("y", names, names, {name: code for code, name in enumerate(names)})
    return to_sql(predictor, rule, labels, ReadOptions(), "data", database.dialect)


def test_ties_are_broken_as_in_predict(database):
    database.load({"x": [1]})
    for outputs, rule, expected in [(1, DecisionRule(0.5), "c1"), (300, DecisionRule(), "c0")]:
        sql = export_model(database, AdditiveModel([], [], np.zeros(outputs)), rule)
        assert database.query(sql)["prediction"] == (expected,)


def test_wide_model_runs_or_is_rejected(database):
    def export_wide_model(width):
        columns = [NumericSchema(f"x{j}", 0, 0, (0, 1), (1, 1)) for j in range(width)]
        knots, effects = np.array([0.0, 1.0]), np.array([[0], [1e-3], [0]])
        terms = [Term([KnotAxis(column.name, knots, True)], effects, 1) for column in columns]
        return export_model(
            database, AdditiveModel(columns, terms, np.array([-1.1])), DecisionRule(0.5)
        )

    database.load({f"x{j}": ["1"] for j in range(1100)})  # short, to fit a PostgreSQL page
    assert database.query(export_wide_model(1100))["probability"] == pytest.approx([0.5], abs=1e-12)
    if database.dialect != "duckdb":
        with pytest.raises(oddsmith.InputError, match=r"2,001 columns.*dialect=.duckdb"):
            export_wide_model(2001)


def test_table_name_may_have_schema_and_dots(database, model, rows):
    schema = "public" if database.dialect == "postgres" else "main"
    database.load(rows, '"new.rows"')
    sql = model.to_sql(f'{schema}."new.rows"', database.dialect, keep="id")
    assert len(database.query(sql)["id"]) == 60


def test_absent_column_is_error(database, model, rows):
    database.load({name: cells for name, cells in rows.items() if name != "plan"})
    with pytest.raises(database.errors, match="plan"):
        database.query(model.to_sql(dialect=database.dialect))


@pytest.mark.parametrize(
    "cell",
    [
        "03/04/1970",
        "1970-13-01",
        25_000,
        "1970-02-31",
        "1970-03-06 11:30 PM",
        "1970-03-06 25:30",
        "1970-03-06 11:30 CET",
    ],
)
def test_non_iso_date_is_error(cell, database, model, rows):
    database.load(rows | {"seen": repeat_values(cell)})
    with pytest.raises(database.errors, match=str(cell)[:10]):
        database.query(model.to_sql(dialect=database.dialect))


@pytest.mark.parametrize("cell", ["3,800", "38%"])
def test_formatted_number_is_error(cell, database, model, rows):
    database.load(rows | {"age": repeat_values(cell)})
    with pytest.raises(database.errors, match=cell):
        database.query(model.to_sql(dialect=database.dialect))


@pytest.mark.parametrize(
    ("format_value", "unit"),
    [
        (lambda value: f"{value} kg", None),
        (lambda value: f"{value}%", None),
        (lambda value: f"{int(value)}:{value % 1 * 60:02.0f}", "hours"),
        (lambda value: f"{int(value)}h {value % 1 * 60:.0f}m", "hours"),
        (lambda value: timedelta(days=value), "days"),
    ],
)
def test_quantity_must_be_number_in_training_unit(database, format_value, unit):
    values = np.arange(4, 96) / 4
    cells = list(map(format_value, values.tolist()))
    model = oddsmith.fit(add_labels({"x": cells}, values / 4), "y", C=1)
    query = model.to_sql(dialect=database.dialect)
    assert (f"/* a number of {unit} */" in query) == bool(unit)
    result = database.assert_matches_predict(model, {"x": values.tolist()})
    expected = model.predict_proba({"x": cells})[:, 1]
    assert result["probability"] == pytest.approx(expected, abs=1e-9)
    database.load({"x": list(map(str, cells))})
    with pytest.raises(database.errors, match=str(cells[0])):
        database.query(query)


def test_invalid_requests_are_rejected(model):
    with pytest.raises(oddsmith.InputError, match="Did you mean 'postgres'"):
        model.to_sql(dialect="postgre")
    with pytest.raises(oddsmith.InputError, match="same name"):
        model.to_sql(keep="Probability")
    notes = {"note": ["a good plain day", "a bad wet night"] * 20, "y": [0, 1] * 20}
    with pytest.raises(oddsmith.InputError, match="'note' as free text"):
        oddsmith.fit(notes, "y", text="note").to_sql()


def test_export_command_prints_query(command, model):
    model.save("model.json")
    arguments = "export", "model.json", "--dialect", "sqlite", "--table", "t", "--keep", "a,b"
    assert command(*arguments, "--sql") == (0, model.to_sql("t", "sqlite", ["a", "b"]) + "\n", "")
    assert command(*arguments)[0] == 2


@pytest.mark.parametrize(
    ("dialect", "names"),
    [("duckdb", ["a", "A"]), ("sqlite", ["a", "A"]), ("postgres", ["é" * 31 + x for x in "éü"])],
)
def test_input_names_that_database_cannot_distinguish_are_rejected(dialect, names):
    columns = [NumericSchema(name, 0, 0, (0, 1), (1, 1)) for name in names]
    predictor = AdditiveModel(columns, [], np.zeros(1))
    with pytest.raises(oddsmith.InputError, match=r"input columns .* same name"):
        export_model(SimpleNamespace(dialect=dialect), predictor, DecisionRule(0.5))


def test_column_in_thousands_is_rejected():
    table = {"income": [f"${20 + row / 10}K" for row in range(100)], "y": [0, 1] * 50}
    with pytest.raises(oddsmith.InputError, match="'income' was read in units of 'K'"):
        oddsmith.fit(table, "y").to_sql()


@pytest.mark.parametrize("labels", [("no", "yes"), ("low", "medium", "high")])
@pytest.mark.parametrize("has_actions", [False, True])
def test_abstention_matches_predict(database, labels, has_actions):
    x = np.linspace(-4, 4, 300)
    table = add_labels({"id": list(range(300)), "x": x.tolist()}, x, labels)
    costs = {
        actual: {label: float(label != actual) for label in labels}
        | {"review": 0.25, "'ask'": 0.1 + 0.3 * code}
        for code, actual in enumerate(labels)
    }
    rule = {"costs": costs} if has_actions else {"min_confidence": 0.75}
    model = oddsmith.fit(table, "y", features="x", **rule)
    database.load(table)
    result = database.query(model.to_sql(dialect=database.dialect, keep="id"))
    assert None in result["prediction"]
    assert list(result["prediction"]) == model.predict(table).tolist()
    if has_actions:
        assert list(result["action"]) == model.predict_actions(table).tolist()
