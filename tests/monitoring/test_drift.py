import numpy as np
import pytest

from oddsmith.diagnostics import Diagnostic
from oddsmith.monitoring.drift import check_drift, compute_drift_statistics


def make_columns(row_count, seed):
    rng = np.random.default_rng(seed)
    return {
        "income": rng.lognormal(10, 0.7, row_count),
        "score": rng.normal(size=row_count),
        "gain": np.where(rng.random(row_count) < 0.92, 0, rng.lognormal(8, 1, row_count)),
        "age": np.where(rng.random(row_count) < 0.2, np.nan, rng.integers(18, 90, row_count)),
        "year": rng.integers(2019, 2024, row_count),
        "home": rng.choice(["own", "rent", "other"], row_count),
        "opened": np.datetime64("2020-01-01") + rng.integers(0, 1000, row_count).astype("m8[D]"),
    }


@pytest.fixture(scope="module")
def model(make_frame, train):
    return train(make_frame(**make_columns(2000, 0)), np.arange(2000) % 2)


@pytest.fixture
def check_changed(model, make_frame):
    def check(row_count, **changes):
        new = make_columns(row_count, 1)
        new |= {name: change(new[name]) for name, change in changes.items()}
        return check_drift(model, compute_drift_statistics(model, make_frame(**new)))

    return check


@pytest.mark.parametrize("row_count", [1, 2, 5, 20, 500])
def test_training_distribution_has_no_drift(model, make_frame, row_count):
    new = make_frame(**make_columns(500 * min(row_count, 10), 2))
    for start in range(0, len(new), row_count):
        assert not check_drift(
            model, compute_drift_statistics(model, new.take(slice(start, start + row_count)))
        )


def test_drift_check_ignores_date_shift(check_changed):
    assert not check_changed(
        500,
        year=lambda x: x + 5,
        opened=lambda x: x + np.timedelta64(2000, "D"),
        income=lambda x: x * 1.2,
    )


@pytest.mark.parametrize("name", ["income", "score", "gain", "age"])
@pytest.mark.parametrize("factor", [1000, 12, 0.01, 0.001])
def test_unit_change_is_reported(check_changed, name, factor):
    (diagnostic,) = check_changed(500, **{name: lambda x: x * factor})
    assert (diagnostic.code, diagnostic.column) == ("magnitude_shift", name)
    assert ("larger" if factor > 1 else "smaller") in str(diagnostic)


def test_unit_change_in_single_row_is_reported(check_changed):
    (diagnostic,) = check_changed(1, income=lambda x: x * 1000)
    assert diagnostic.column == "income"


@pytest.mark.parametrize(
    ("name", "missing_value"),
    [("income", np.nan), ("age", np.nan), ("home", ""), ("opened", np.datetime64("NaT", "D"))],
)
def test_missing_rate_increase_is_reported(check_changed, name, missing_value):
    (diagnostic,) = check_changed(50, **{name: lambda x: np.full_like(x, missing_value)})
    assert (diagnostic.code, diagnostic.column) == ("missing_rate_increase", name)
    assert "every row" in str(diagnostic)


def test_unseen_levels_are_summed_over_partitions(model, make_frame):
    new = make_columns(6, 1) | {"home": ["boat", "OWN", "own", "boat", "tent", "rent"]}
    first, second = (
        compute_drift_statistics(model, make_frame(**new).take(slice(i, i + 3))) for i in (0, 3)
    )
    assert check_drift(model, first + second) == [
        Diagnostic("unseen_levels", "home", {"count": 3, "examples": ["boat", "tent"]})
    ]
