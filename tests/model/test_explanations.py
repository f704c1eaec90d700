import math
import pickle
import re

import numpy as np
import pytest

from oddsmith import formatting
from oddsmith.diagnostics import Diagnostic
from oddsmith.model import (
    AdditiveModel,
    Contrast,
    KnotAxis,
    NumericSchema,
    Term,
    collect_column_diagnostics,
    compute_coefficients,
    compute_shape_functions,
    describe_reasons,
)
from oddsmith.monitoring.drift import check_drift, compute_drift_statistics
from oddsmith.schema import Frame


@pytest.fixture(scope="module", params=[2, 3])
def fitted(request, make_frame, train):
    rng, row_count = np.random.default_rng(1), 1500
    income, home = (
        rng.lognormal(10, 0.5, row_count),
        rng.choice(["own", "rent", "other", ""], row_count),
    )
    opened = np.datetime64("2020-01-01") + rng.integers(0, 1000, row_count)
    message = rng.choice(["late again", "paid early", "paid late", ""], row_count)
    risk = 3 * (10 - np.log(income)) + (home == "rent") + (message == "late again")
    risk += ~np.is_busday(opened) + rng.logistic(size=row_count)
    income[::10] = np.nan
    frame = make_frame(income=income, home=home, opened=opened, message=message)
    y = np.digitize(risk, [0, 2][: request.param - 1])
    return train(frame, y), frame, y


def test_contributions_and_intercept_sum_to_logits(fitted):
    model, frame, _ = fitted
    total = model.intercept + model.compute_contributions(frame).sum(axis=1)
    assert total == pytest.approx(model.compute_logits(frame), abs=1e-12)


def test_mean_probabilities_equal_class_frequencies(fitted):
    model, frame, y = fitted
    assert model.compute_probabilities(frame).mean(axis=0) == pytest.approx(np.bincount(y) / len(y))


def test_importance_is_standard_deviation_of_effect(fitted):
    model, frame, _ = fitted
    importances = [
        math.hypot(*(term.importance for term in terms))
        for terms in model.terms_by_columns.values()
    ]
    expected = np.sqrt(model.compute_contributions(frame).var(axis=0).mean(axis=1))
    assert importances == pytest.approx(expected, rel=0.05)
    assert compute_shape_functions(model)[0].name == "income"


def test_model_is_picklable_and_accepts_empty_frame(fitted):
    model, frame, _ = fitted
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).compute_logits(frame), model.compute_logits(frame)
    )
    none = frame.take(np.arange(0))
    assert not len(model.compute_probabilities(none))
    assert not len(describe_reasons(model, none, np.arange(0), 1)[0])
    assert not check_drift(model, compute_drift_statistics(model, none))


def test_reasons_are_sorted_and_state_exact_odds_change(fitted):
    model, frame, _ = fitted
    frame = frame.take(np.arange(40))
    p, contributions = model.compute_probabilities(frame), model.compute_contributions(frame)
    if p.shape[1] == 2:
        contributions = np.concatenate([0 * contributions, contributions], axis=2)
    reasons = describe_reasons(model, frame, p.argmax(axis=1), 5, "ABC")
    assert set(reasons[4]) == {""}
    for row, (*_, runner_up, predicted) in enumerate(p.argsort(axis=1)):
        support = contributions[row, :, predicted] - contributions[row, :, runner_up]
        odds = f"the odds of {'ABC'[predicted]}" + f" against {'ABC'[runner_up]}" * (p.shape[1] > 2)
        for rank, column in enumerate(np.argsort(-support)):
            assert reasons[rank][row].startswith(model.columns[column].name)
            assert reasons[rank][row].endswith(formatting.format_odds_change(support[column], odds))


def test_reason_states_value_median_and_odds_ratio(make_frame, train, rng, draw_labels):
    debt = rng.integers(0, 30_001, 1001)
    model = train(make_frame(debt=debt), draw_labels(debt / 5000 - 3))
    ((reason,),) = describe_reasons(
        model, make_frame(debt=[25_000.5]), np.array([1]), 1, ["repaid", "default"]
    )
    pattern = rf"debt is 25,000.5 \(typically {np.median(debt):,.0f}\), which multiplies the odds "
    assert re.fullmatch(pattern + r"of default by \d+(\.\d)?", reason)


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (1.001, "makes no difference to the odds"),
        (1.4, "raises the odds by 40%"),
        (0.75, "lowers the odds by 25%"),
        (3.14, "multiplies the odds by 3.1"),
        (1 / 1234, "divides the odds by 1,200"),
        (1e300, "multiplies the odds by over a million"),
    ],
)
def test_odds_change_wording(factor, words):
    assert formatting.format_odds_change(math.log(factor)) == words


def test_contrast_stays_within_central_values(make_frame, train, draw_labels):
    x, home = np.arange(4000) % 100, np.array(["own", "rent"] * 1990 + ["boat"] * 20)
    model = train(
        make_frame(x=x, home=home), draw_labels(x / 30 - 2 + (home != "own") + 4 * (home == "boat"))
    )
    number, category = (effect.describe() for effect in compute_shape_functions(model))
    assert number.startswith("going from 5 to 94 multiplies the odds by")
    assert category.startswith("rent rather than own multiplies the odds by")


@pytest.mark.parametrize(("blank", "start"), [(3.0, "a blank rather than "), (0.0, "going from ")])
def test_contrast_names_missing_value_if_it_dominates(make_frame, train, draw_labels, blank, start):
    x = np.where(np.arange(6000) % 3, np.arange(6000) % 100, np.nan)
    model = train(make_frame(x=x), draw_labels(np.nan_to_num(x / 100 - 0.5, nan=blank) - 1))
    assert compute_shape_functions(model)[0].describe().startswith(start)


def test_coefficients_reproduce_logits(make_frame, train, rng, draw_labels):
    x, home = rng.uniform(0, 4, 3000), rng.choice(["own", "rent", "other"], 3000)
    y = draw_labels((x - 2) ** 2 - 1 + (home == "own"))
    x[:300] = np.nan
    model = train(make_frame(x=x, home=home), y)
    coefficients = compute_coefficients(model)
    rebuilt = coefficients["(Intercept)"] + np.array(
        [coefficients[f"home={level}"] for level in home]
    )
    rebuilt += np.isnan(x) * coefficients["x is blank"]
    for name, slope in coefficients.items():
        if segment := re.fullmatch(r"x from (\S+) to (\S+)", name):
            start, end = map(float, segment.groups())
            rebuilt += slope * np.nan_to_num(x.clip(start, end) - start)
    assert rebuilt == pytest.approx(model.compute_logits(make_frame(x=x, home=home))[:, 0])


def test_blank_coefficient_is_measured_from_first_knot_and_contribution_from_median(
    make_frame, train, rng, draw_labels
):
    x = np.where(rng.random(3000) < 0.2, np.nan, rng.uniform(0, 4, 3000))
    model = train(make_frame(x=x), draw_labels(np.nan_to_num((x - 2) ** 2 - 1)))
    frame = make_frame(x=[np.nan, model.terms[0].axes[0].knots[0], model.columns[0].median])
    missing, first, median = model.compute_logits(frame)[:, 0]
    assert compute_coefficients(model)["x is blank"] == pytest.approx(missing - first)
    assert model.compute_contributions(frame)[0, 0, 0] == pytest.approx(missing - median)


@pytest.mark.parametrize(
    ("effects", "code"),
    [
        ([0, 1], "linear_effect"),
        ([0, 1, 1], "clipped_linear_effect"),
        ([0, 1, 5], "curved_effect"),
        ([0, 0], "no_effect"),
    ],
)
def test_column_diagnostic_matches_shape(effects, code):
    axis = KnotAxis("x", np.arange(len(effects), dtype=float))
    term = Term([axis], np.array([*effects, 0.0])[:, None], 1.0)
    model = AdditiveModel([NumericSchema("x", 0, 0, (0, 1), (1, 1))], [term], np.zeros(1))
    assert collect_column_diagnostics(model) == {"x": [Diagnostic(code)]}


def test_contrast_equals_predicted_odds_ratio_on_every_row(fitted, make_frame):
    model, frame, _ = fitted
    shapes = {shape.name: shape for shape in compute_shape_functions(model)}
    for name in ("income", "home"):
        contrast = shapes[name].find_main_contrast()
        output, reference = contrast.outputs or (1, 0)
        log_odds = []
        for value in (contrast.start, contrast.end):
            value = {"income": np.nan, "home": ""}[name] if value is None else value
            columns = frame.columns | make_frame(**{name: [value] * len(frame)}).columns
            probabilities = model.compute_probabilities(Frame(frame.index, columns))
            log_odds.append(np.log(probabilities[:, output] / probabilities[:, reference]))
        assert log_odds[1] - log_odds[0] == pytest.approx(contrast.log_odds)
        subject = f"the odds of {'ABC'[output]} against {'ABC'[reference]}"
        assert (subject in shapes[name].describe("ABC")) == (len(model.intercept) > 1)


def test_contrast_starts_at_median_if_both_extremes_are_on_one_side():
    effects = np.array([[0.0], [0], [2], [-3], [1], [0]])
    term = Term([KnotAxis("x", np.array([0.0, 30, 31, 39, 50]))], effects, 1.0)
    model = AdditiveModel([NumericSchema("x", 0, 0, (0, 50), (1, 50))], [term], np.zeros(1))
    assert compute_shape_functions(model)[0].find_main_contrast() == Contrast("range", 0, 39, -3)


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ([0, 0, 5, -4, 4, -3, 1], Contrast("range", 0, 6, 1, oscillation_range=9)),
        ([0, 0, 5, -4, 4, -3, 0], Contrast("range", 0, 6, 0, oscillation_range=9)),
        ([0, 2, 4, 5, 4, 2, 1], Contrast("range", 0, 3, 5)),
    ],
    ids=["spikes", "level_ends", "one_peak"],
)
def test_contrast_compares_ends_only_if_curve_oscillates(make_frame, effects, expected):
    term = Term([KnotAxis("x", np.arange(7.0))], np.array([*effects, 0.0])[:, None], 1.0)
    model = AdditiveModel([NumericSchema("x", 0, 1, (0, 6), (1, 7))], [term], np.zeros(1))
    [shape] = compute_shape_functions(model)
    assert shape.find_main_contrast() == expected
    states_range = shape.describe().endswith("peak at 8,100 times their lowest")  # exp(9) is 8,103
    assert states_range == bool(expected.oscillation_range)
    probabilities = model.compute_probabilities(make_frame(x=[expected.start, expected.end]))
    before, after = np.log(probabilities[:, 1] / probabilities[:, 0])
    assert after - before == pytest.approx(expected.log_odds)
