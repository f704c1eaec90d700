import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from oddsmith.errors import OddsmithError
from oddsmith.solver import SolverOptions
from oddsmith.training import trainer


@pytest.mark.parametrize(
    ("row_count", "column_count", "table_count"), [(100, 50, 5), (90, 300, 2), (90, 1200, 1)]
)
def test_wide_tables_match_cross_validated_ridge_on_average(
    make_frame, train, rng, draw_labels, row_count, column_count, table_count
):
    ratios = []
    for X in rng.normal(size=(table_count, row_count + 1000, column_count)):
        X_train, X_test = np.split(X, [row_count])
        y_train, y_test = np.split(draw_labels(1.5 * (X[:, 0] - X[:, 1])), [row_count])
        frames = [
            make_frame(**{f"x{j}": x for j, x in enumerate(part.T)}) for part in (X_train, X_test)
        ]
        peer = GridSearchCV(
            LogisticRegression(), {"alpha": np.geomspace(1, 1e4, 5)}, scoring="neg_log_loss"
        )
        loss = log_loss(y_test, train(frames[0], y_train).compute_probabilities(frames[1]))
        ratios.append(loss / log_loss(y_test, peer.fit(X_train, y_train).predict_proba(X_test)))
    assert np.mean(ratios) < 1.03


def test_strong_columns_of_a_wide_table_are_not_shrunk_with_the_noise(
    make_frame, train, rng, draw_labels
):
    X = rng.normal(size=(1100, 1300))
    y = draw_labels(logits := X[0] - X[1])
    frame = make_frame(**{f"x{j}": x for j, x in enumerate(X)})
    model = train(frame.take(slice(300)), y[:300])
    loss = log_loss(y[300:], model.compute_probabilities(frame.take(slice(300, None))))
    assert loss < 1.05 * log_loss(y[300:], expit(logits[300:]))


@pytest.mark.parametrize("max_count", [1, 4])
def test_rare_column_has_large_effect_only_with_evidence(
    make_frame, train, rng, draw_labels, max_count
):
    x, rare = rng.normal(size=8000), np.zeros((21, 8000))
    for column in rare:
        column[rng.choice(8000, 30, replace=False)] = rng.integers(1, max_count + 1, 30)
    y = draw_labels(x - 3 + 3.5 * (rare[0] > 0))
    model = train(make_frame(x=x, **{f"r{j}": column for j, column in enumerate(rare)}), y)
    probes = np.column_stack([np.zeros(21), min(max_count, 2) * np.eye(21)])
    logits = model.compute_logits(
        make_frame(x=np.zeros(22), **{f"r{j}": row for j, row in enumerate(probes)})
    )
    real, *noise = np.exp(logits[1:, 0] - logits[0, 0])
    assert real > 8
    assert np.mean(np.abs(np.log2(noise)) < 1) >= 0.9


@pytest.mark.parametrize(
    ("get_effect", "future_effect"),
    [
        (lambda days: 2.5 * (days % 250 >= 200), 0.5),  # surges, the last at the end: their mean
        (lambda days: 2.0 * (days >= 400), 2),
        (lambda days: 2.0 * (days >= 670), 2),
        (lambda days: days / 375, 2),
    ],
)
def test_later_dates_keep_only_lasting_changes(
    make_frame, train, rng, draw_labels, get_effect, future_effect
):
    days = rng.integers(0, 750, 6000)
    model = train(make_frame(day=days.astype("M8[D]")), draw_labels(get_effect(days) - 2))
    later = model.compute_logits(make_frame(day=np.arange(750, 1115).astype("M8[D]")))
    assert later.mean() == pytest.approx(future_effect - 2, abs=0.4)


@pytest.mark.parametrize(("name", "span_days"), [("born", 3_000), ("Geburtsdatum", 24_000)])
def test_later_birth_date_keeps_effect_of_youngest(
    make_frame, train, rng, draw_labels, name, span_days
):
    days = rng.integers(0, span_days, 6000)
    y = draw_labels(2.5 * (days / span_days % (1 / 3) > 0.8 / 3) - 2)
    model = train(make_frame(**{name: days.astype("M8[D]")}), y)
    later = model.compute_logits(make_frame(**{name: np.array([span_days + 30], "M8[D]")}))
    assert later.item() == pytest.approx(0.5, abs=0.5)


def test_bands_cover_the_true_effect(make_frame, train, rng):
    covered = []
    for _ in range(40):
        x = rng.uniform(-2, 2, 1000)
        model = train(make_frame(x=x), rng.random(1000) < expit(np.sin(1.5 * x)), interactions=0)
        term, median = model.terms[0], model.columns[0].median
        truth = np.sin(1.5 * term.axes[0].knots) - np.sin(1.5 * median)
        covered.append(
            np.mean(np.abs(term.effects[:-1, 0] - truth) <= 1.96 * term.standard_errors[:-1, 0])
        )
    assert 0.88 <= np.mean(covered) <= 0.995


def test_unconverged_solver_is_an_error(make_frame, train, rng, draw_labels, monkeypatch):
    monkeypatch.setattr(trainer, "_EXACT_OPTIONS", SolverOptions(tol=1e-15, max_iter=1))
    x = rng.normal(size=200)
    with pytest.raises(OddsmithError, match="max_iter reached"):
        train(make_frame(x=x), draw_labels(3 * x), C=10.0)
