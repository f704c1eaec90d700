"""A row's probability depends on that row and the model alone."""

from contextlib import suppress
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oddsmith
from oddsmith.errors import InputError

pytestmark = pytest.mark.allow_warnings(
    "distribution_shift",
    "later_dates",
    "magnitude_shift",
    "missing_rate_increase",
    "parse_failures",
    "percent_rescaled",
    "unseen_levels",
)


def format_date(fraction, first_year=1950):
    return (date(first_year, 1, 1) + timedelta(int(fraction * 20_000))).strftime("%d-%b-%y")


# For each column, functions from [0, 1] to a cell. The training table uses the first.
FORMATTERS = {
    "percent": [lambda u: f"{100 * u:.1f}%", lambda u: f"{100 * u:.1f}"],
    "fraction": [lambda u: f"{u:.2f}", lambda u: f"{100 * u:.0f}%"],
    "weight": [lambda u: f"{50 + 50 * u:.1f} kg", lambda u: f"{50 + 50 * u:.1f}"],
    "assay": [lambda u: f"{7 * u:.2f}", lambda u: "<0.14", lambda u: "refused"],
    "time": [lambda u: f"{int(23 * u)}:30", lambda u: f"{int(23 * u)}h 15m"],
    "hired": [lambda u: format_date(u, 2000), format_date, lambda u: "2005-03-04"],
    "born": [format_date, lambda u: "1931-03-04"],
    "genotype": [lambda u: ["AA", "Aa", "aa"][int(2.9 * u)], lambda u: "aA"],
    "region": [lambda u: ["NA", "EU", "AS"][int(2.9 * u)], lambda u: "eu"],
    "member": [lambda u: ["no", "yes"][round(u)], lambda u: str(round(u))],
}
ROWS = st.fixed_dictionaries(
    {
        name: st.builds(
            lambda format_cell, u: format_cell(u / 100),
            st.sampled_from(formatters),
            st.integers(20, 100),
        )
        | st.none()
        for name, formatters in FORMATTERS.items()
    }
)


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    latent = rng.random((len(FORMATTERS), 1500))
    table = {
        name: list(map(formatters[0], values))
        for (name, formatters), values in zip(FORMATTERS.items(), latent, strict=True)
    }
    table["y"] = 3 * (latent - 0.5).sum(axis=0) > rng.logistic(size=latent.shape[1])
    return oddsmith.fit(table, target="y")


@given(rows=st.lists(ROWS, min_size=1, max_size=5), repeat_count=st.sampled_from([1, 40]))
def test_probability_is_independent_of_batch_and_storage(model, write_file, rows, repeat_count):
    expected = np.concatenate([model.predict_proba(row) for row in rows] * repeat_count)
    frame = pd.DataFrame(rows * repeat_count, dtype="string").assign(id=1)
    paths = write_file(frame.to_csv(index=False)), write_file(frame.to_parquet(), "t.parquet")
    for data in (rows * repeat_count, frame, pl.from_pandas(frame), *paths):
        np.testing.assert_allclose(model.predict_proba(data), expected, rtol=1e-12)


@given(
    row=ROWS,
    others=st.lists(st.floats(0, 100), min_size=12, max_size=12),
    scale=st.sampled_from([0.01, 1]),
)
def test_other_rows_can_reject_a_batch_but_not_rescale_a_row(model, row, others, scale):
    batch = [
        row | {"percent": value * scale, "fraction": f"{value * scale:.1f}%"} for value in others
    ]
    expected = model.predict_proba(row)[0]
    with suppress(InputError):
        np.testing.assert_allclose(model.predict_proba([row, *batch])[0], expected, rtol=1e-12)
