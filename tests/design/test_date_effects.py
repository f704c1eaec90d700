from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.model import (
    SeasonAxis,
    compute_shape_functions,
)
from oddsmith.schema import DateColumn


@given(st.datetimes(datetime(1600, 1, 1), datetime(2400, 1, 1)), st.booleans())
def test_season_slots_match_datetime(timestamp, on_the_hour):
    timestamp = timestamp.replace(
        microsecond=0, **({"minute": 0, "second": 0} if on_the_hour else {})
    )
    days = np.array([(timestamp - datetime(1970, 1, 1)) / timedelta(1)])
    actual = [
        SeasonAxis("when", period).find_slots(DateColumn(days))[0]
        for period in ("month", "weekday", "hour")
    ]
    assert actual == [timestamp.month - 1, timestamp.weekday(), timestamp.hour]


def test_trend_and_seasons_are_recovered(make_frame, train, rng, draw_labels):
    day = rng.integers(0, 1460, 20_000)
    when = np.datetime64("2020-01-01") + day
    december = when.astype("M8[M]").astype(int) % 12 == 11
    model = train(
        make_frame(when=when), draw_labels(day / 730 - 1 + 1.5 * december - ~np.is_busday(when))
    )
    dates = np.array(["2021-06-09", "2023-06-07", "2021-12-08", "2021-06-12"], "M8[D]")
    base, *others = model.compute_logits(make_frame(when=dates))[:, 0]
    assert np.array(others) - base == pytest.approx([1, 1.75, -1], abs=0.3)
    assert [term.axes[0].period for term in model.terms[1:]] == ["month", "weekday"]


def test_monthly_dates_have_no_weekday_term(make_frame, train, rng, draw_labels):
    month = rng.integers(0, 12, 20_000)
    when = (np.datetime64("2020-01") + month).astype("M8[D]")
    model = train(make_frame(when=when), draw_labels(2.0 * np.is_busday(when) - 1))
    assert len(model.terms) == 1


def test_missing_date_has_own_effect(make_frame, train, rng, draw_labels):
    when = np.datetime64("2020-01-01") + rng.integers(0, 900, 4000)
    log_odds = np.where(np.is_busday(when), -1.0, 0.0)
    when[:800], log_odds[:800] = np.datetime64("NaT", "D"), 1
    y = draw_labels(log_odds)
    model = train(make_frame(when=when), y)
    p = model.compute_probabilities(make_frame(when=when))[:, 1]
    assert (p[0], p.mean()) == (pytest.approx(y[:800].mean(), abs=0.01), pytest.approx(y.mean()))


def test_shape_function_formats_maximum_date(make_frame, train, rng):
    when = np.datetime64("2020-01-01") + rng.integers(0, 900, 500)
    when[:100] = np.datetime64("9999-12-31")
    shapes = compute_shape_functions(train(make_frame(when=when), np.arange(500) < 100))
    assert shapes[0].x[-1] > "9000"
