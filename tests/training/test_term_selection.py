import numpy as np
import pytest
from scipy.special import expit, softmax

from oddsmith.dataset.partitioned import LabeledBatch, PartitionedDataset
from oddsmith.model import ModelOptions
from oddsmith.model.lookup import locate_rows
from oddsmith.training.trainer import train_model


@pytest.fixture
def columns(rng):
    numeric = {name: rng.normal(size=4000) for name in "abcd"}
    return numeric | {"home": rng.choice(["own", "rent", "other"], 4000)}


def test_planted_pairs_are_recovered(make_frame, train, draw_labels, columns):
    a, b, c, _, home = columns.values()
    logits, frame = (
        a + 1.5 * np.tanh(a) * np.tanh(b) + 1.5 * (home == "rent") * c,
        make_frame(**columns),
    )
    y = draw_labels(logits)
    model, additive = train(frame, y), train(frame, y, interactions=0)
    assert set(model.pairs) == {("a", "b"), ("c", "home")}
    assert additive.pairs == []
    errors = [
        np.abs(m.compute_probabilities(frame)[:, 1] - expit(logits)).mean()
        for m in (model, additive)
    ]
    assert errors[0] < 0.03 < 0.08 < errors[1]


def test_pair_is_recovered_with_three_classes(make_frame, train, rng, columns):
    a, b, c, *_ = columns.values()
    logits, frame = np.column_stack([2 * np.tanh(a) * np.tanh(b), c, 0 * c]), make_frame(**columns)
    model = train(frame, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1))
    assert model.pairs == [("a", "b")]
    assert np.abs(model.compute_probabilities(frame) - softmax(logits, axis=1)).mean() < 0.03


def test_additive_data_gets_no_pairs_nine_times_in_ten(make_frame, train, rng, draw_labels):
    false_count = 0
    for _ in range(20):
        a, b, c, d = rng.normal(size=(4, 1500)) + 0.5 * rng.normal(size=1500)
        home = rng.choice(list("pqrs"), 1500)
        y = draw_labels(a + np.sin(2 * b) + (home == "p") - 1)
        false_count += bool(train(make_frame(a=a, b=b, c=c, d=d, home=home), y).pairs)
    assert false_count <= 2


@pytest.mark.parametrize("strength", [1, 2])
def test_strong_pair_brings_no_false_pairs(make_frame, train, rng, draw_labels, strength):
    a, b, c = rng.normal(size=(3, 30_000))
    model = train(make_frame(a=a, b=b, c=c), draw_labels(strength * a * b + c))
    assert model.pairs == [("a", "b")]


def test_pair_averages_to_zero_along_each_axis(make_frame, train, draw_labels, columns):
    columns["b"] += columns["a"]
    frame = make_frame(**columns)
    model = train(frame, draw_labels(columns["a"] * columns["b"] - 1))
    effects = model.compute_contributions(frame)[:, model.contribution_names.index("a & b"), 0]
    for axis in model.terms_by_columns["a", "b"][0].axes:
        slots, fractions = locate_rows(axis, frame)
        sums = np.bincount(
            np.append(slots, slots + 1), np.append((1 - fractions) * effects, fractions * effects)
        )
        assert np.abs(sums).max() < 1e-6 * np.abs(effects).sum()


@pytest.mark.parametrize("options", [{}, {"linear": True}, {"C": 1.0}, {"l1_ratio": 0.5}])
def test_required_pair_counts_towards_limit(make_frame, train, draw_labels, columns, options):
    a, b, c, d, _ = columns.values()
    frame, y = make_frame(**columns), draw_labels(2 * a * b + c * d + 0.3 * a * d)
    model = train(frame, y, pair=(("d", "a"),), interactions=2, **options)
    assert model.pairs == [("d", "a"), ("a", "b")]


@pytest.mark.parametrize("options", [{"linear": True}, {"C": 1.0}])
def test_linear_and_fixed_c_default_to_no_pairs(make_frame, train, draw_labels, columns, options):
    y = draw_labels(2 * columns["a"] * columns["b"])
    assert train(make_frame(**columns), y, **options).pairs == []


def test_unseen_level_and_missing_value_have_no_interaction(
    make_frame, train, draw_labels, columns
):
    y = draw_labels(2 * (columns["home"] == "rent") * columns["a"])
    model = train(make_frame(a=columns["a"], home=columns["home"]), y)
    new = make_frame(a=[np.nan, 1, 1, 1], home=["rent", "boat", "", "rent"])
    assert (model.compute_contributions(new)[:, -1, 0] != 0).tolist() == [False] * 3 + [True]


def test_missing_value_scores_as_median_despite_detail(make_frame, train, rng, draw_labels):
    x = rng.normal(size=4000)
    frame, y = make_frame(x=x), draw_labels(2 * x + 3 * np.sin(12 * x) * (x > 0.4) - 2)
    model = train(frame, y)
    assert model.terms[0].axes[0].slot_count > 30  # a curve alone has at most 13 knots
    missing, median = model.compute_logits(make_frame(x=[np.nan, model.columns[0].median]))
    assert missing == pytest.approx(median, abs=1e-12)


def test_special_codes_get_their_own_event_rates(make_frame, train, rng):
    months = np.where(
        rng.random(3000) < 0.2, rng.integers(-9, -6, 3000), rng.integers(0, 120, 3000)
    )
    rates = np.select(
        [months == -9, months == -8, months == -7], [0.9, 0.1, 0.85], expit(months / 40 - 2)
    )
    model = train(make_frame(months=months), rng.random(3000) < rates)
    fitted = model.compute_probabilities(make_frame(months=[-9, -8, -7, 80]))[:, 1]
    assert fitted == pytest.approx([0.9, 0.1, 0.85, 0.5], abs=0.07)


def test_pairs_do_not_memorize_groups(make_frame, rng):
    person = np.repeat(np.arange(150), 20)
    traits, y = rng.normal(size=(3, 150))[:, person], rng.integers(0, 2, 150)[person]
    frame = make_frame(a=traits[0], b=traits[1], c=traits[2])
    pair_counts = [
        len(
            train_model(
                PartitionedDataset.from_batch(LabeledBatch(frame, y, group=group)),
                dict.fromkeys("abc", "number"),
                2,
                ModelOptions(),
            ).pairs
        )
        for group in (None, person)
    ]
    assert pair_counts == [3, 0]
