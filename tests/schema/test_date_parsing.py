from datetime import date, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.errors import InputError
from tests.table_helpers import read_table

DATE = {"x": "date"}
LAST_OF_JANUARY = (date(2024, 1, 31) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "31.1.24"],
        *["31 Jan 2024", "31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024", "31JAN2024"],
        *["2024-01-31T01:00:00+01:00", "2024-01-31 00:00:00Z", "1/31/2024 12:00 AM"],
        *["20240131", 20240131, 45322, "45322.0", date(2024, 1, 31), np.datetime64("2024-01-31")],
    ],
)
@pytest.mark.parametrize("rows", [1, 40])
def test_date_formats_parse_to_same_day(cell, rows):
    assert read_table({"x": [cell] * rows}, DATE)["x"] == [LAST_OF_JANUARY] * rows


@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)), max_size=50),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%b %d, %Y %X"]
    ),
)
def test_timestamps_round_trip_through_strftime(timestamps, date_format):
    timestamps = [
        timestamp.replace(microsecond=0) for timestamp in [*timestamps, datetime(2024, 1, 31)]
    ]
    table = read_table({"x": [timestamp.strftime(date_format) for timestamp in timestamps]})
    expected = [(timestamp - datetime(1970, 1, 1)) / timedelta(1) for timestamp in timestamps]
    assert table.kinds == DATE
    np.testing.assert_allclose(table["x"], expected, rtol=0, atol=1e-9)


def test_ambiguous_date_order_error_names_column_and_option():
    table = {"x": ["03/04/2024", "05/06/2024 10:30"]}
    with pytest.raises(InputError, match=r"column 'x'.*date_format='%d/%m/%Y' or .*'%m/%d/%Y'"):
        read_table(table)
    assert read_table(table, date_format="%d/%m/%Y") == read_table(
        {"x": ["2024-04-03", "2024-06-05 10:30"]}
    )


def test_other_column_or_training_format_resolves_date_order():
    april = read_table({"x": "2024-04-03"})["x"]
    assert read_table({"x": "03/04/2024", "z": "31/01/2024"})["x"] == april
    options = read_table({"x": "31/01/2024"}).fitted_options
    assert read_table({"x": "03/04/2024"}, DATE, options=options)["x"] == april
    assert read_table({"x": "01/31/2024"}, DATE, options=options)["x"] == [LAST_OF_JANUARY]


def test_training_date_order_applies_only_to_same_separator():
    options = read_table({"x": "31.01.2024"}).fitted_options
    with pytest.raises(InputError, match="date_format"):
        read_table({"x": "03/04/2024"}, DATE, options=options)


def test_date_format_accepts_any_strptime_format():
    assert (
        read_table({"x": ["031|2024", "2024-01-31"]}, date_format="%j|%Y")["x"]
        == [LAST_OF_JANUARY] * 2
    )


def test_invalid_day_is_parse_failure():
    assert (
        read_table({"x": ["2024-01-31"] * 40 + ["2023-02-29", "NA"]}).frame["x"].failure_count == 1
    )


def format_june_dates(years, date_format):
    return [date(year, 6, 15).strftime(date_format) for year in years]


@pytest.mark.parametrize("date_format", ["%d-%b-%y", "%m/%d/%y", "%d.%m.%y 10:30:00.123456"])
@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("hired", range(1950, 2020)),
        ("due", range(2020, 2060)),
        ("opened", [1970, 2023, 2024]),
        ("Date of birth", range(1945, 1965)),
    ],
)
def test_pivot_year_is_inferred_from_column(name, years, date_format):
    in_full = read_table({name: format_june_dates(years, date_format.replace("%y", "%Y"))})
    assert read_table({name: format_june_dates(years, date_format)}) == in_full


@pytest.mark.parametrize("date_format", ["%d-%b-%y", "%Y-%m-%d"])
def test_training_pivot_year_applies_to_single_row(date_format):
    options = read_table({"x": format_june_dates(range(1950, 2020), date_format)}).fitted_options
    for cell, expected_year in [
        ("15-Jun-55", "1955"),
        ("15-Jun-27", "2027"),
        ("2055-06-15", "2055"),
    ]:
        assert read_table({"x": cell}, DATE, options=options) == read_table(
            {"x": f"{expected_year}-06-15"}
        )


@pytest.mark.parametrize(
    "cell",
    [
        *[
            "19 août 2022",
            "19. August 2022",
            "19 de agosto de 2022",
            "19-ago-22",
            "19 sierpnia 2022",
        ],
        *["vendredi 19 août 2022", "19 AOUT 2022", "19 августа 2022", "2022年8月19日"],
    ],
)
def test_month_names_in_other_languages(cell):
    assert read_table({"x": [cell] * 3}) == read_table({"x": ["2022-08-19"] * 3})


@pytest.mark.parametrize("time", ["", " 10:30"])
def test_late_month_first_dates_are_rejected(time):
    cells = [f"{1 + n % 28:02}/03/2024{time}" for n in range(20_000)]
    cells[700:728] = [f"03/{1 + n:02}/2024{time}" for n in range(28)]
    with pytest.raises(InputError, match=r"column 'x' mixes.*date_format"):
        read_table({"x": cells})


def test_birth_century_does_not_depend_on_scoring_date(monkeypatch):
    def set_year(year):
        clock = SimpleNamespace(today=lambda: date(year, 1, 1))
        monkeypatch.setattr("oddsmith.io.format_inference.date", clock)

    set_year(2027)
    trained = read_table({"born": format_june_dates(range(1945, 2000), "%d-%b-%y")})
    set_year(2040)
    assert trained.read_new_rows({"born": "15-Jun-35"}) == read_table({"born": "1935-06-15"})


def test_century_does_not_depend_on_other_rows():
    trained = read_table({"x": format_june_dates(range(2000, 2030), "%d-%b-%y")})
    cells = format_june_dates(range(1960, 1980), "%d-%b-%y")
    assert (
        trained.read_new_rows({"x": cells})["x"][:1] == trained.read_new_rows({"x": cells[0]})["x"]
    )
