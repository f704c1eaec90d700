import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from oddsmith.diagnostics import Diagnostic
from oddsmith.errors import InputError
from oddsmith.model import (
    collect_column_diagnostics,
    compute_coefficients,
    compute_shape_functions,
)


def compute_effect(model, make_frame, *x):
    return model.compute_contributions(make_frame(x=np.array(x, float)))[:, 0, 0]


def test_quadratic_effect_is_recovered(make_frame, train, rng, draw_labels):
    x = rng.uniform(-2, 2, 8000)
    model = train(make_frame(x=x), draw_labels(x**2 - 1))
    points = np.array([-1.5, -1, 0, 1, 1.5])
    assert model.compute_logits(make_frame(x=points))[:, 0] == pytest.approx(points**2 - 1, abs=0.2)
    assert collect_column_diagnostics(model)["x"] == [Diagnostic("curved_effect")]


def test_logarithmic_effect_is_recovered(make_frame, train, rng, draw_labels):
    x = rng.lognormal(10, 2, 8000)
    model = train(make_frame(x=x), draw_labels((np.log(x) - 10) / 2))
    points = np.array([7.0, 9, 11, 13])
    assert model.compute_logits(make_frame(x=np.exp(points)))[:, 0] == pytest.approx(
        (points - 10) / 2, abs=0.25
    )


def test_linear_effect_has_no_curve(make_frame, train, rng, draw_labels):
    x = rng.normal(50, 10, 8000)
    model = train(make_frame(x=x), draw_labels((x - 50) / 10))
    assert collect_column_diagnostics(model)["x"] == [Diagnostic("linear_effect")]
    assert compute_coefficients(model)["x"] == pytest.approx(0.1, abs=0.01)


def test_duplicated_column_keeps_its_curve(make_frame, train, rng, draw_labels):
    x = rng.uniform(-2, 2, 8000)
    model = train(make_frame(x=x, copy=x), draw_labels(x**2 - 1))
    points = np.array([-1.5, 0, 1.5])
    assert model.compute_logits(make_frame(x=points, copy=points))[:, 0] == pytest.approx(
        points**2 - 1, abs=0.2
    )


@pytest.mark.parametrize("row_count", [60, 2000])
@pytest.mark.parametrize("outlier", [1e9, -1e300])
@pytest.mark.parametrize("few_values", [False, True])
def test_single_outlier_does_not_flatten_effect(
    make_frame, train, rng, draw_labels, row_count, outlier, few_values
):
    x = rng.integers(-2, 3, row_count).astype(float) if few_values else rng.normal(size=row_count)
    y = draw_labels(2 * x)
    x[0], y[0] = outlier, outlier < 0
    low, high = compute_effect(train(make_frame(x=x), y), make_frame, -1, 1)
    assert high - low > 2


def test_point_mass_has_own_effect(make_frame, train, rng, draw_labels):
    days = rng.integers(0, 21, 20_000)
    x = np.where(rng.random(20_000) < 0.9, 999, days)
    model = train(make_frame(x=x), draw_labels(np.where(x == 999, -2, 2 - days / 10)))
    assert model.compute_logits(make_frame(x=[2, 18, 999]))[:, 0] == pytest.approx(
        [1.8, 0.2, -2], abs=0.3
    )


def test_rare_flag_keeps_large_effect(make_frame, train, draw_labels):
    x = np.arange(5000) < 30
    y = draw_labels(np.where(x, 3.0, -3.0))
    off, on = compute_effect(train(make_frame(x=x), y), make_frame, 0, 1)
    assert on - off == pytest.approx(logit(y[x].mean()) - logit(y[~x].mean()), rel=0.05)


def test_missing_value_has_own_effect(make_frame, train, rng, draw_labels):
    x = np.where(rng.random(4000) < 0.2, np.nan, rng.normal(size=4000))
    model = train(make_frame(x=x), draw_labels(np.where(np.isnan(x), 2, x)))
    assert model.compute_logits(make_frame(x=[np.nan]))[0, 0] == pytest.approx(2, abs=0.25)


def test_missing_value_unseen_in_training_scores_as_median(make_frame, train, rng, draw_labels):
    x = rng.normal(100, 10, 501)
    model = train(make_frame(x=x), draw_labels((x - 100) / 5))
    assert compute_effect(model, make_frame, np.nan, np.median(x)) == pytest.approx(
        [0, 0], abs=1e-12
    )


def test_only_linear_model_extrapolates(make_frame, train, rng, draw_labels):
    x = rng.uniform(0, 1, 1000)
    y = draw_labels(4 * x - 2)
    flat = compute_effect(train(make_frame(x=x), y), make_frame, 2, 3)
    model = train(make_frame(x=x), y, linear=True)
    assert flat[0] == flat[1]
    assert np.diff(compute_effect(model, make_frame, 2, 3)) == pytest.approx(
        compute_coefficients(model)["x"]
    )


def test_linear_model_does_not_clip_and_rejects_overflow(make_frame, train, rng, draw_labels):
    x = rng.normal(size=300)
    y = draw_labels(2 * x)
    x[0], y[0] = 1e9, True
    # The row agrees with the others, so it is fitted perfectly and has no support on the slope.
    without = compute_coefficients(train(make_frame(x=x[1:]), y[1:], linear=True))
    assert compute_coefficients(train(make_frame(x=x), y, linear=True)) == pytest.approx(
        without, abs=0.03
    )
    x[0], y[0] = 1e200, False
    with pytest.raises(InputError, match=r"'x'.*linear"):
        train(make_frame(other=rng.normal(size=300), x=x), y, linear=True)


@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-6, 0), (1e-200, 0), (1, 1.7e9)])
def test_probabilities_are_invariant_to_scale_and_shift(
    make_frame, train, rng, draw_labels, scale, shift
):
    x = rng.normal(size=500)
    y, moved = draw_labels(x + x**2 / 2), make_frame(x=x * scale + shift)
    expected = train(make_frame(x=x), y).compute_probabilities(make_frame(x=x))
    assert train(moved, y).compute_probabilities(moved) == pytest.approx(expected, abs=1e-5)


cells = st.floats(-1e150, 1e150) | st.sampled_from([0.0, 1.0, np.nan]) | st.integers(-9, 9)


@given(st.lists(cells, min_size=2, max_size=60))
def test_mean_probability_equals_event_rate_for_any_column(make_frame, train, x):
    y, frame = np.arange(len(x)) % 2, make_frame(x=np.array(x, float))
    model = train(frame, y)
    assert model.compute_probabilities(frame)[:, 1].mean() == pytest.approx(y.mean(), abs=1e-6)
    assert compute_shape_functions(model)[0].describe()
