import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import oddsmith
from oddsmith.errors import InputError
from oddsmith.model import (
    ModelOptions,
    compute_coefficients,
    compute_shape_functions,
)


def to_frame(make_frame, X):
    return make_frame(**{f"x{j}": column for j, column in enumerate(X.T)})


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_fixed_c_matches_scikit_learn_on_standardized_columns(
    make_frame, train, rng, class_count, l1_ratio
):
    X = rng.integers(0, 20, (300, 3)) * [1.0, 10, 1000]
    y = np.digitize(X[:, 0] / 5 - X[:, 1] / 50 + rng.logistic(size=300), [0, 2][: class_count - 1])
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = LogisticRegression(
        alpha=10, l1_ratio=l1_ratio, solver="saga", tol=1e-10, max_iter=10_000
    )
    expected = peer.fit(standard, y).predict_proba(standard)
    model = train(to_frame(make_frame, X), y, linear=True, C=0.1, l1_ratio=l1_ratio)
    assert model.compute_probabilities(to_frame(make_frame, X)) == pytest.approx(expected, abs=1e-6)


def test_lasso_zeroes_most_noise_columns(make_frame, train, rng, draw_labels):
    X = rng.normal(size=(2000, 40))
    model = train(to_frame(make_frame, X), draw_labels(X[:, 0] - X[:, 1]), l1_ratio=1.0)
    uninformative = [not term.effects.any() for term in model.terms]
    assert not any(uninformative[:2])
    assert sum(uninformative) > 19


def test_tuned_model_overfits_less_than_linear_model_at_c_1(make_frame, train, rng):
    noise = to_frame(make_frame, rng.normal(size=(1000, 20)))
    y = rng.random(1000) < 0.5
    tuned, untuned = train(noise, y), train(noise, y, linear=True, C=1.0)
    assert tuned.compute_logits(noise).var() < 0.7 * untuned.compute_logits(noise).var()


def test_table_too_wide_for_marginal_likelihood_is_fitted(make_frame, train, rng, draw_labels):
    X = rng.normal(size=(900, 1100))
    y = draw_labels(X[:, :50].sum(axis=1))
    model = train(to_frame(make_frame, X[:600]), y[:600])
    assert np.mean((model.compute_logits(to_frame(make_frame, X[600:]))[:, 0] > 0) == y[600:]) > 0.6


def test_penalty_tuned_on_some_classes_serves_all(make_frame, train, rng, monkeypatch):
    monkeypatch.setattr("oddsmith.training.trainer._MAX_TUNED_CLASS_COUNT", 20)
    means, y = rng.normal(size=(60, 4)), np.arange(4800) % 60
    X = means[y] + rng.normal(size=(len(y), 4))
    frame = make_frame(**{f"x{j}": x for j, x in enumerate(X.T)})
    model = train(frame.take(slice(3600)), y[:3600])
    predicted = model.compute_probabilities(frame.take(slice(3600, None)))
    true = softmax(X[3600:] @ means.T - (means**2).sum(axis=1) / 2, axis=1)
    assert log_loss(y[3600:], predicted) < 1.03 * log_loss(y[3600:], true)


def test_binary_columns_leave_room_for_curves(make_frame, train, rng, draw_labels):
    x, flags = rng.normal(size=1500), rng.integers(0, 2, (360, 1500))
    frame = make_frame(x=x, **{f"f{j}": flag for j, flag in enumerate(flags)})
    model = train(frame, draw_labels(x**2 - 1), interactions=0)
    effects = model.compute_contributions(frame)[:, model.contribution_names.index("x"), 0]
    assert np.corrcoef(effects, x**2)[0, 1] > 0.7  # a straight line would give 0


def test_weights_correct_sampling_bias(make_frame, train, rng, draw_labels):
    x = rng.normal(size=20_000)
    y = draw_labels(x - 2)
    kept = y | (rng.random(20_000) < 0.2)
    weight = np.where(y, 1.0, 5.0)[kept]
    coefficients = compute_coefficients(
        train(make_frame(x=x[kept]), y[kept], weight=weight / weight.mean(), linear=True)
    )
    assert coefficients == pytest.approx({"(Intercept)": -2, "x": 1}, abs=0.1)


@pytest.mark.parametrize(
    ("present", "class_count"), [([0], 2), ([1], 2), ([1], 3), ([0, 2], 3), ([1, 2, 4], 5)]
)
def test_absent_class_keeps_its_output(make_frame, train, rng, present, class_count):
    x = rng.normal(size=200)
    y = np.array(present)[np.digitize(x + rng.logistic(size=200), [0, 1][: len(present) - 1])]
    p = train(make_frame(x=x), y, class_count).compute_probabilities(make_frame(x=x))
    assert p.min() > 0
    assert p.mean(axis=0) == pytest.approx(np.bincount(y, minlength=class_count) / 200, abs=0.01)


@pytest.mark.parametrize("options", [{}, {"linear": True}, {"l1_ratio": 1.0}, {"C": 1.0}])
def test_constant_and_empty_columns_change_nothing(make_frame, train, rng, draw_labels, options):
    x = rng.normal(size=100)
    y = draw_labels(x)
    uninformative = {
        "same": np.full(100, 7),
        "is_missing": np.full(100, np.nan),
        "level": ["a"] * 100,
        "blanks": [""] * 100,
        "message": [""] * 100,
        "never": np.full(100, "NaT", "M8[D]"),
    }
    expected = train(make_frame(x=x), y, **options).compute_logits(make_frame(x=x))
    model = train(make_frame(x=x, **uninformative), y, **options)
    assert model.compute_logits(make_frame(x=x, **uninformative)) == pytest.approx(expected)
    assert all(effect.describe() for effect in compute_shape_functions(model))
    assert train(make_frame(**uninformative), y, **options).compute_probabilities(
        make_frame(**uninformative)
    )[:, 1] == pytest.approx(y.mean())


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1.0}])
def test_one_row_per_class_is_fitted(make_frame, train, options):
    two = make_frame(x=[1, 2], home=["a", "b"], message=["so good", "so bad"])
    low, high = train(two, [0, 1], **options).compute_probabilities(two)[:, 1]
    assert 0 < low <= 0.5 + 1e-9 and 0.5 - 1e-9 <= high < 1


def test_model_is_invariant_to_partitioning(make_frame, train, rng, draw_labels):
    row_count = 220_000
    x, level = np.sort(rng.normal(size=row_count)), rng.zipf(1.5, row_count) % 500
    y = draw_labels(x**2 / 2 + level % 3 - 2).astype(int)
    y[-1] = 2
    large = make_frame(x=x, level=level.astype(str))
    whole, split = (
        train(large, y, partition_size=partition_size).compute_probabilities(large)
        for partition_size in (None, 30_001)
    )
    assert np.abs(whole - split).max() < 1e-6


@pytest.mark.parametrize(
    "options",
    [
        {"C": 0},
        {"C": np.inf},
        {"C": np.nan},
        {"l1_ratio": 1.5},
        {"interactions": -1},
        {"interactions": 1.5},
    ],
)
def test_invalid_options_are_rejected(options):
    with pytest.raises(InputError) as error:
        ModelOptions(**options)
    assert error.value.parameters == list(options)


def test_random_labels_give_auc_near_one_half(rng):
    noise = {f"x{j}": rng.normal(size=2000) for j in range(30)}
    noise["place"] = [f"place {i}" for i in rng.integers(0, 400, 2000)]
    noise["note"] = [" ".join(f"w{i}" for i in words) for words in rng.integers(0, 900, (2000, 8))]
    model = oddsmith.fit(noise | {"y": rng.integers(0, 2, 2000)}, target="y", text=["note"])
    assert model.evaluation.metrics["auc"].value == pytest.approx(0.5, abs=0.04)
