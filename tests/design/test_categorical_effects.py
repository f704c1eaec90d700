import numpy as np
import pytest

from oddsmith.diagnostics import Diagnostic
from oddsmith.model import (
    collect_column_diagnostics,
    compute_shape_functions,
)
from oddsmith.monitoring.drift import check_drift, compute_drift_statistics


def test_unseen_level_has_mean_effect(make_frame, train, rng, draw_labels):
    x = rng.choice(["a", "b", "c"], 3000, p=[0.2, 0.5, 0.3])
    model = train(make_frame(x=x), draw_labels(np.where(x == "a", 3.0, -1.0)))
    mean = model.compute_logits(make_frame(x=x)).mean()
    assert model.compute_logits(make_frame(x=["new", ""]))[:, 0] == pytest.approx([mean, mean])


def test_levels_match_by_key_and_schema_keeps_raw_labels(make_frame, train, rng, draw_labels):
    x = rng.choice(["Own", "OWN", "Rent", "Other"], 500, p=[0.4, 0.1, 0.3, 0.2])
    model = train(make_frame(x=x), draw_labels(np.where(x == "Rent", 1.0, -1.0)))
    assert model.columns[0].levels == {"own": ["Own", "OWN"], "rent": ["Rent"], "other": ["Other"]}
    assert np.array_equal(
        model.compute_logits(make_frame(x=["rent"])), model.compute_logits(make_frame(x=["Rent"]))
    )


def test_infrequent_levels_are_pooled_and_not_reported_as_unseen(make_frame, train, draw_labels):
    x = np.array(["a", "b"] * 500 + [f"rare {i}" for i in range(100)])
    model = train(make_frame(x=x), draw_labels(np.where(np.arange(1100) < 1000, -1.0, 2.0)))
    rare = make_frame(x=["rare 1", "rare 2"])
    first, second = model.compute_logits(rare)[:, 0]
    assert first == second == pytest.approx(2, abs=0.6)
    assert collect_column_diagnostics(model)["x"] == [
        Diagnostic("level_count", values={"count": 102}),
        Diagnostic("pooled_levels", values={"count": 100}),
    ]
    assert not check_drift(model, compute_drift_statistics(model, rare))


def test_high_cardinality_effects_are_calibrated(make_frame, train, rng, draw_labels):
    truth, codes = rng.normal(size=3000), rng.integers(0, 3000, 30_000)
    model = train(make_frame(x=codes.astype(str)), draw_labels(truth[codes]))
    fitted = model.compute_logits(make_frame(x=np.arange(3000).astype(str)))[:, 0]
    # A posterior mean is calibrated: the truth regresses on it with a slope of 1.
    assert np.polyfit(fitted, truth, 1)[0] == pytest.approx(1, abs=0.2)
    assert len(compute_shape_functions(model)[0].x) == 24


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1.0}, {"linear": True}])
def test_binary_category_matches_binary_number(make_frame, train, rng, draw_labels, options):
    flag, is_missing = rng.random(400) < 0.2, rng.random(400) < 0.1
    y = draw_labels(2.0 * flag - is_missing)
    numbers = make_frame(x=np.where(is_missing, np.nan, flag))
    words = make_frame(x=np.where(is_missing, "", np.where(flag, "yes", "no")))
    expected = train(numbers, y, **options).compute_contributions(numbers)
    assert train(words, y, **options).compute_contributions(words) == pytest.approx(
        expected, abs=1e-6
    )
