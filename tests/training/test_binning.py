"""Binned models: the edges, the special codes, and the loss against the smooth model."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from oddsmith.training import binning


def test_steps_match_exhaustive_search(rng):
    cells, weights = rng.integers(0, 9, 200), np.full(200, 1 / 200)
    effects = rng.normal(0, 0.08, (9, 2))[cells]

    def compute_cost(starts):
        bins = np.searchsorted(starts, cells, "right")
        errors = sum(effects[bins == i].var(axis=0).sum() * np.mean(bins == i) for i in set(bins))
        return errors + binning._BIN_PENALTY * len(starts)

    is_forced = np.arange(1, 9) == 4
    choices = [(0, *rest) for n in range(9) for rest in combinations(range(1, 9), n) if 4 in rest]
    starts, means = binning._fit_steps(cells, is_forced, effects, weights)
    assert tuple(starts) == min(choices, key=compute_cost)
    assert means[-1] == pytest.approx(effects[cells >= starts[-1]].mean(axis=0))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (1234, 2345, 2000),
        (0.231, 0.262, 0.26),
        (-7, 3, 0),
        (-9, -8, -8),
        (0, 1, 1),
        (-125, -112, -120),
    ],
)
def test_edge_has_fewest_digits(low, high, expected):
    assert binning._find_round_number(low, high) == expected


def test_binned_model_is_close_to_smooth_model(make_frame, train, rng, draw_labels):
    x, noise = rng.lognormal(8, 1, 6000), rng.normal(size=6000)
    level = rng.integers(0, 40, 6000)
    frame = make_frame(x=x, noise=noise, level=level.astype(str))
    y = draw_labels(np.log(x) - 9 + level / 20)
    smooth, binned = train(frame, y), train(frame, y, binned=True)
    x_axis, noise_axis, level_axis = (term.axes[0] for term in binned.terms)
    assert max(len(x_axis.edges) + 1, len(level_axis.levels)) == binning.MAX_BIN_COUNT
    assert len(noise_axis.edges) <= 2
    assert all(float(f"{edge:.2g}") == edge for edge in x_axis.edges)
    expected, actual = (model.compute_probabilities(frame)[:, 1] for model in (smooth, binned))
    assert roc_auc_score(y, actual) > roc_auc_score(y, expected) - 0.005
    assert actual.mean() == pytest.approx(y.mean(), abs=0.003)


def test_special_codes_have_own_bins_even_with_no_effect(make_frame, train, rng, draw_labels):
    x = np.append(rng.integers(0, 120, 2000), [-9, -8, -7, 999] * 25)
    (axis,) = train(make_frame(x=x), draw_labels(0 * x), binned=True).terms[0].axes
    slots = axis.find_slots(make_frame(x=[-9, -8, -7, 0, 119, 999])["x"])
    assert [first < second for first, second in pairwise(slots[[0, 1, 2, 3]])] == [True] * 3
    assert slots[4] < slots[5]


@pytest.mark.parametrize(("option", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_monotone_effect_stays_monotone(make_frame, train, rng, draw_labels, option, sign):
    x = rng.uniform(-3, 3, 3000)
    y = draw_labels(sign * x + 1.5 * np.sin(3 * x))
    effects = train(make_frame(x=x), y, binned=True, **{option: ("x",)}).terms[0].effects[:-1, 0]
    assert len(effects) > 3
    assert (sign * np.diff(effects) > 0).all()


def test_statistics_sum_over_partitions(make_frame, train, rng):
    x, y, weight = rng.normal(size=300), rng.integers(0, 3, 300), rng.uniform(0.5, 1.5, 300)
    (term,) = train(make_frame(x=x + y), y, weight=weight, partition_size=70, binned=True).terms
    assert term.statistics.row_counts.sum() == 300
    assert term.statistics.class_weights.sum(axis=0) == pytest.approx(np.bincount(y, weight))


@given(st.lists(st.floats(-1e150, 1e150) | st.sampled_from([0.0, -1, 999, np.nan]), min_size=2))
def test_any_column_is_binned(make_frame, train, x):
    frame = make_frame(x=np.array(x, float))
    model = train(frame, np.arange(len(x)) % 2, binned=True)
    assert np.isfinite(model.compute_logits(frame)).all()


def test_special_codes_get_their_observed_rates(make_frame, train, rng, draw_labels):
    x = np.append(rng.integers(0, 120, 2000), [-9, -8, -7] * 200)
    y = draw_labels(np.where(x < 0, np.where(x == -8, -2, 2), x / 60 - 1))
    model = train(make_frame(x=x), y, binned=True)
    actual = model.compute_probabilities(make_frame(x=[-9, -8, -7]))[:, 1]
    assert actual == pytest.approx([y[x == code].mean() for code in (-9, -8, -7)], abs=0.05)
