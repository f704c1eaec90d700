"""SQL agrees with `predict` for generated values of each column type, with pairs and reasons."""

import re
import unicodedata
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec import structs

import oddsmith
from oddsmith.model import AdditiveModel, KnotAxis, LevelAxis, Term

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

CODES = [1, 2, 10, 0.1, -2.5, 1e15, 1e-5, 1e22, 0.1 + 0.2]
CITIES = ["São Paulo", "Straße", "Αθήνα", "Санкт-Петербург", "L'Aquila", "東京", "New  York"]
VERSIONS = ["1.1", "1.10", "Aa", "aa", "NA", "003.2", "003.20"]


def fit_with_pairs(class_count):
    """Fit main effects, then give every level a distinct effect and add random pairs."""
    rng, size = np.random.default_rng(0), 600
    table = {
        "amount": [*rng.normal(size=size - 30).tolist(), *[-99.9] * 30],
        "flag": rng.integers(0, 2, size).tolist(),
        "member": rng.choice(["Yes", "No"], size).tolist(),
        "code": [[*CODES, "other"][i] for i in rng.integers(0, len(CODES) + 1, size)],
        "city": rng.choice([*CITIES, ""], size).tolist(),
        "version": rng.choice(VERSIONS, size).tolist(),
        "seen": [datetime(2020, 1, 1) + timedelta(days) for days in rng.uniform(0, 900, size)],
        "y": rng.integers(0, class_count, size).tolist(),
    }
    options = {"categorical": "code,city,version", "exact": "version", "missing": {"amount": -99.9}}
    artifact = oddsmith.fit(table, "y", C=1, **options)._artifact
    predictor = artifact.predictor
    amount, seen = (
        KnotAxis("amount", np.array([-1.0, 0, 2])),
        KnotAxis("seen", np.array([18.3e3, 19e3])),
    )
    city = LevelAxis("city", [[key] for key in predictor.schemas["city"].levels][:3])
    member = LevelAxis("member", [["yes"]])
    all_axes = [term.axes for term in predictor.terms] + [
        [amount, seen],
        [city, amount],
        [member, city],
    ]
    terms = [
        Term(
            axes,
            rng.normal(0, 0.5, (*(axis.slot_count for axis in axes), len(predictor.intercept))),
            1,
        )
        for axes in all_axes
    ]
    predictor = AdditiveModel(predictor.columns, terms, predictor.intercept)
    return oddsmith.Model(structs.replace(artifact, predictor=predictor))


@pytest.fixture(scope="module", params=[2, 3])
def model(request):
    return fit_with_pairs(request.param)


@st.composite
def label_variants(draw, labels):
    label = draw(st.sampled_from([str.upper, str.lower, str]))(draw(st.sampled_from(labels)))
    label = unicodedata.normalize(draw(st.sampled_from(["NFC", "NFD"])), label)
    spaces = st.text(" \t\xa0\u2009\u202f\u3000", max_size=2)
    label = label.replace(" ", draw(spaces.filter(bool))).replace(
        "'", draw(st.sampled_from("'\u2019"))
    )
    return draw(spaces) + label + draw(spaces)


TIMES = st.datetimes(datetime(2019, 1, 1), datetime(2023, 1, 1))
ZONES = st.integers(-48, 48).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
ZONED_TIMES = st.builds(lambda time, zone: time.replace(tzinfo=zone), TIMES, ZONES)
BINARY_TYPES = [st.booleans(), *(st.integers(0, 1).map(each) for each in (int, float, Decimal))]
COLUMN_TYPES = {
    "amount": [
        st.floats(-3, 3) | st.floats() | st.just(-99.9),
        (st.floats(-3, 3, width=32) | st.just(-99.9)).map(np.float32),
        st.integers(-3, 3) | st.integers(-(2**62), 2**62),
        st.decimals(-3, 3, places=3),
    ],
    "flag": [*BINARY_TYPES, label_variants(["yes", "no", "true", "n"]).map(str.strip)],
    "member": [*BINARY_TYPES, label_variants(["Yes", "No", "True", "N", "maybe", "N/A"])],
    "code": [
        st.sampled_from([*CODES, 3]).map(float),
        st.sampled_from([1, 2, 10, 100, 10**15]),
        st.sampled_from(["1", "2", "10", "0.1", "-2.5", "100"]).map(Decimal),
        label_variants(["1", "2.0", "02", "0.10", "1e-05", "other", "-"]),
    ],
    "city": [label_variants([*CITIES, "Zürich", "?"])],
    "version": [label_variants([*VERSIONS, "1.100", "n/a"]), st.sampled_from([1.1, 3.2])],
    "seen": [
        TIMES,
        ZONED_TIMES,
        st.dates(date(2019, 1, 1), date(2023, 1, 1)),
        (TIMES | ZONED_TIMES).map(datetime.isoformat),
        ZONED_TIMES.map(lambda time: time.strftime("%Y-%m-%d %H:%M%z")),
    ],
}
TABLES = st.fixed_dictionaries(
    {
        name: st.one_of(st.lists(cells | st.none(), min_size=8, max_size=8) for cells in types)
        for name, types in COLUMN_TYPES.items()
    }
)


@settings(max_examples=12, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(TABLES)
def test_probabilities_match_predict_for_any_column_type(database, model, table):
    database.assert_matches_predict(model, table)


@pytest.mark.parametrize("count", [1, 12])
def test_reasons_name_same_contributions_as_predict(database, model, count):
    rng, size = np.random.default_rng(1), 40
    table = {
        "amount": rng.normal(size=size).tolist(),
        "flag": rng.integers(0, 2, size).tolist(),
        "member": rng.choice(["Yes", "No"], size).tolist(),
        "code": rng.choice(["1", "2", "other"], size).tolist(),
        "city": rng.choice(CITIES, size).tolist(),
        "version": rng.choice(VERSIONS, size).tolist(),
        "seen": [date(2020, 1, 1) + timedelta(days=20 * row) for row in range(size)],
    }
    database.load(table)
    result = database.query(model.to_sql(dialect=database.dialect, keep="id", reasons=count))
    for rank, sentences in enumerate(model.reasons(table, count).T, 1):
        expected = [" & ".join(re.findall(r"(?:^| and )(\w+) is ", each)) for each in sentences]
        assert list(result[f"reason_{rank}"]) == expected
