"""Every sentence of every chapter's notes, checked against the numbers that it describes.

The expected values come from the chapter's displayed script, NumPy and SciPy.
"""

import json
import re
from importlib.resources import files
from types import SimpleNamespace
from urllib.parse import parse_qsl

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from scipy.special import expit, log_expit

from oddsmith.lab import open_sample
from tests.claims import ClaimRegistry, assert_rounds_to, parse_number, split_sentences

claims = ClaimRegistry()
sources = st.sampled_from(["lesson", "lesson", "real", "own"])
coordinates = st.integers(0, 48).map(lambda quarter: quarter / 4)


@pytest.fixture(scope="session")
def verify_notes(get_view, user_sample):
    def verify_notes(chapter, sample=user_sample, **controls):
        view = get_view(chapter, sample, **controls)
        if view.get("fitError"):
            return []
        variables = {"print": lambda *_: None}
        exec(view["code"], variables)
        facts = SimpleNamespace(**variables, view=view, controls=view["controls"])
        for sentence in split_sentences(view["notes"] + view["dataNotes"]):
            claims.verify(sentence, facts)
        return view["notes"]

    return verify_notes


def compute_cross_entropy(facts, w, b):
    return -log_expit((2 * facts.y - 1) * (w * facts.X[:, 0] + b)).mean()


def get_losses(facts):
    """Repeat cross-entropy's descent, and return the loss before and after each step."""
    parameters, A = np.array(facts.view["start"]), np.column_stack([facts.X, np.ones(len(facts.y))])
    losses = [compute_cross_entropy(facts, *parameters)]
    for _ in range(facts.controls["step"]):
        parameters = parameters - facts.controls["rate"] * (
            expit(A @ parameters) - facts.y
        ) @ A / len(A)
        losses.append(compute_cross_entropy(facts, *parameters))
    return np.array(losses)


def compute_cost(facts, threshold):
    is_flagged, y = facts.p >= threshold, facts.y_test == 1
    misses, false_alarms = (y & ~is_flagged).mean(), (~y & is_flagged).mean()
    return facts.controls["miss"] * misses + facts.controls["alarm"] * false_alarms


def compute_min_cost(facts):
    return min(compute_cost(facts, threshold) for threshold in [*np.unique(facts.p), 2])


@claims.register(
    "A probability must stay between 0 and 1.",
    "Press Run.",
    "Crowded marks are spread a little above and below their label.",
    "The squared-error loss is half the mean squared error (MSE), which tidies its slope.",
    "Press Run to go on from them.",
    "Press Run, or take one Step.",
    "Run again to see.",
    "The smaller that chance, the steeper the loss.",
    "A steeper curve can have a lower mean loss, but risks overconfidence on new examples.",
    "The theory is about new rows, and assumes that the probabilities are right.",
    "The cheapest here was picked in hindsight, so part of its gain is luck.",
)
def accept_general_statement(facts):
    """These sentences do not depend on the data."""


@claims.register(
    "These classes are separable, so without a penalty the curve's weights grow for ever.",
    "These classes are separable: the valley has no bottom, and the weights grow for ever.",
    "These classes are separable: only the penalty stops the weights growing.",
)
def check_separable(facts):
    """A linear program finds logits in which each row's class leads every other by 1."""
    classes, y = np.unique(facts.y, return_inverse=True)
    identity = np.eye(len(classes))
    constraints = [
        np.kron(identity[other] - identity[label], [*row, 1])
        for row, label in zip(facts.X, y, strict=True)
        for other in range(len(classes))
        if other != label
    ]
    costs = np.zeros(len(constraints[0]))
    assert linprog(costs, constraints, -np.ones(len(constraints)), bounds=(None, None)).success


@claims.register("This is a random sample: {} of the {} rows.")
def check_sample_size(facts, *texts):
    assert_rounds_to(texts, [1000, len(facts.sample.y)])


@claims.register("Rows left out for a missing value: {}.")
def check_dropped_row_count(facts, text):
    assert parse_number(text) == 1000 - len(facts.split.y) - len(facts.split.y_test)


@claims.register("Missing values count as the column mean (rows with any: {}).")
def check_imputed_row_count(facts, text):
    assert parse_number(text) == np.isnan(list(facts.sample.columns.values())).any(axis=0).sum()


@claims.register(
    "The model learns from {} rows; {} are held out.",
    "The model learns from {} and is judged on {} others.",
)
def check_split_sizes(facts, *texts):
    y_test = facts.split.y_test if hasattr(facts, "split") else facts.y_test
    assert_rounds_to(texts, [len(facts.y), len(y_test)])


@claims.register("Simulated patients, of whom {} are ill, each with one noisy test result.")
def check_prevalence(facts, text):
    assert_rounds_to([text], [facts.y.mean()])


@claims.register("Not offered here: '{text}'.")
def check_omitted_column(facts, column):
    assert column not in facts.sample.columns


@claims.register("The model sees {text} less its mean, {}, divided by its standard deviation, {}.")
def check_standardization(facts, column, *texts):
    held_out_count = len(facts.split.y_test)
    values = facts.sample.columns[column][held_out_count : held_out_count + len(facts.split.y)]
    assert_rounds_to(texts, [values.mean(), values.std()])


@claims.register("Many rows share each value of {text}, so their marks are spread around it.")
def check_discrete_column(facts, column):
    assert len(set(facts.sample.columns[column])) <= len(facts.y) / 2


@claims.register("The exact fit uses a mild one, C = 1.")
def check_line_penalty(facts):
    assert facts.curve.C == 1


@claims.register("On these points the line's answers run from {} to {}.")
def check_line_range(facts, *texts):
    w, b = facts.fits[0]
    predictions = facts.X @ w + b
    assert_rounds_to(texts, [predictions.min(), predictions.max()])
    assert parse_number(texts[0]) < 0 or parse_number(texts[1]) > 1


def find_line_errors(facts):
    """Return the mask of the points that only the line misclassifies."""
    (line_w, line_b), (w, b) = facts.fits
    line, curve = facts.X @ line_w + line_b >= 0.5 - 1e-12, facts.X @ w + b >= -1e-12
    return (line != facts.y) & (curve == facts.y)


@claims.register("The line is wrong at x = {text}, where the curve is right.")
def check_line_errors(facts, values):
    expected = np.unique(facts.X[find_line_errors(facts)])
    assert_rounds_to(values.partition(" and ")[0].split(", "), expected[:6])


@claims.register("That is only because descent is unfinished: the exact line does not err there.")
def check_exact_line(facts):
    x = facts.X[:, 0]
    predicted = np.polyval(np.polyfit(x, facts.y, 1), x) >= 0.5 - 1e-12
    assert (predicted == facts.y)[find_line_errors(facts)].all()


@claims.register("Both models start with w = 0 and b = 0.")
def check_zero_weights(facts):
    assert not np.any([[*w, b] for w, b in facts.fits])


@claims.register("A score of 0 gives exactly 0.5.")
def check_zero_logit(facts):
    assert facts.w * facts.X[facts.i, 0] + facts.b == pytest.approx(0, abs=1e-12)


@claims.register("The threshold is inclusive, so the answer is {text}.")
def check_inclusive_threshold(facts, label):
    assert label == facts.view["classes"][1]


@claims.register("The model answers {text}, rightly.")
def check_correct_prediction(facts, label):
    classes = facts.view["classes"]
    assert label == classes[int(facts.z[facts.i] > 0)] == classes[facts.y[facts.i]]


@claims.register("It gave the truth a chance of {}.")
def check_likelihood(facts, text):
    assert_rounds_to([text], [expit((2 * facts.y - 1) * facts.z)[facts.i]])


@claims.register(
    "The model answers {text}, but the truth is {text}, to which it gave a chance of {}."
)
def check_incorrect_prediction(facts, predicted, label, text):
    classes = facts.view["classes"]
    assert predicted == classes[int(facts.z[facts.i] > 0)] != classes[facts.y[facts.i]] == label
    check_likelihood(facts, text)


@claims.register(
    "This fit is penalised (C = 1): it minimises the loss plus a charge for large weights."
)
def check_penalized_fit(facts):
    def compute_objective(parameters):
        return len(facts.y) * compute_cross_entropy(facts, *parameters) + parameters[0] ** 2 / 2

    assert minimize(compute_objective, [0, 0]).x == pytest.approx([facts.w, facts.b], abs=0.006)


@claims.register("Both walks are at the start.")
def check_no_steps(facts):
    assert facts.controls["step"] == 0


@claims.register("The rate is too large.")
def check_rate_exceeds_stability_bound(facts):
    """Descent cannot raise the loss below a rate of 2 / L, where L bounds the curvature."""
    A = np.column_stack([facts.X, np.ones(len(facts.y))])
    assert facts.controls["rate"] > 2 / (np.linalg.eigvalsh(A.T @ A / len(A))[-1] / 4)


@claims.register(
    "Cross-entropy rose on {} of the last {} steps: descent jumps the valley and lands higher up."
)
def check_increase_count(facts, count, window):
    # An oscillating descent is chaotic, so only the displayed trajectory can confirm the count.
    changes = np.diff(np.array(facts.view["panels"][0]["trajectory"])[:, 2])[-int(window) :]
    assert (changes > 0).sum() <= int(count) <= (changes >= 0).sum()


@claims.register("On cross-entropy, descent has reached the bottom of the bowl.")
def check_converged(facts):
    minimum = minimize(lambda parameters: compute_cross_entropy(facts, *parameters), [0, 0]).fun
    assert get_losses(facts)[-1] == pytest.approx(minimum, rel=1.1e-3)


@claims.register("On cross-entropy, descent is still on its way down.")
def check_loss_decreases(facts):
    assert np.diff(get_losses(facts))[-1] < 0


@claims.register("On squared error it has stalled on a flat, at w = {} and b = {}.")
def check_plateau_position(facts, *texts):
    assert_rounds_to(texts, [facts.w[0], facts.b])


@claims.register("It is wrong on {} of {}, yet its slope there is only {}; cross-entropy's is {}.")
def check_plateau_gradient(facts, *texts):
    A = np.column_stack([facts.X, np.ones(len(facts.y))])
    p = expit(A @ [*facts.w, facts.b])
    norms = [np.linalg.norm(factor * (p - facts.y) @ A / len(A)) for factor in (p * (1 - p), 1)]
    error_count = ((p >= 0.5) != facts.y).sum()
    assert_rounds_to(texts, [error_count, len(A), *norms])
    assert error_count > 0
    assert norms[0] < 0.05 * norms[1]


@claims.register("The boundary is where the score is 0 and the probability 0.5: a straight line.")
def check_binary(facts):
    assert len(set(facts.y)) == 2


@claims.register("Each class has a score, and softmax turns them into probabilities that sum to 1.")
def check_multiclass(facts):
    assert len(facts.view["equations"]) == len(set(facts.y)) > 2
    assert sum(p for _, p, _ in facts.view["probabilities"]) == pytest.approx(1)


@claims.register(
    "No boundary crosses this plot: {text} is the likeliest class everywhere on it, although its "
    "probability may vary."
)
def check_single_region(facts, label):
    grid = np.meshgrid(*(np.linspace(axis["low"], axis["high"]) for axis in facts.view["axes"]))
    codes = facts.model.predict(np.reshape(grid, (2, -1)).T)
    assert {facts.view["classes"][code] for code in codes} == {label}


@claims.register(
    "At a threshold of {} the model catches {} of the {} that are {text}, with {} false {text}."
)
def check_confusion(facts, threshold, caught, positives, label, false_alarms, noun):
    is_flagged, y = facts.p >= facts.controls["threshold"], facts.y_test == 1
    expected = [
        facts.controls["threshold"],
        (is_flagged & y).sum(),
        y.sum(),
        (is_flagged & ~y).sum(),
    ]
    assert_rounds_to([threshold, caught, positives, false_alarms], expected)
    assert (label, noun) == (facts.view["classes"][1], "alarm" if expected[3] == 1 else "alarms")


@claims.register("Its accuracy is {}, but always answering {text} scores {} without any model.")
def check_baseline(facts, accuracy, label, baseline):
    is_correct = (facts.p >= facts.controls["threshold"]) == facts.y_test
    assert_rounds_to([accuracy, baseline], [is_correct.mean(), 1 - facts.y_test.mean()])
    assert label == facts.view["classes"][0]


@claims.register(
    "In theory, flagging pays from a probability of {} / ({} + {}) = {}, which costs {} a row here."
)
def check_bayes_threshold(facts, *texts):
    alarm, miss = facts.controls["alarm"], facts.controls["miss"]
    threshold = alarm / (alarm + miss)
    assert_rounds_to(texts, [alarm, alarm, miss, threshold, compute_cost(facts, threshold)])


@claims.register("No other threshold costs less on these rows.")
def check_bayes_is_minimum(facts):
    assert compute_cost(facts, facts.view["bayesThreshold"]) == pytest.approx(
        compute_min_cost(facts)
    )


@claims.register("On these rows the cheapest threshold is {}, at {}.")
def check_empirical_minimum(facts, *texts):
    threshold = facts.view["empiricalThreshold"]
    assert compute_cost(facts, threshold) == pytest.approx(compute_min_cost(facts))
    assert_rounds_to(texts, [threshold, compute_min_cost(facts)])


@given(
    points=st.lists(st.tuples(coordinates, st.integers(0, 1)), max_size=8),
    method=st.sampled_from(["exact", "descent"]),
    steps=st.sampled_from([0, 19, 515]),
)
@example(
    points=[(0, 0), (1, 0), (2, 0), (3, 1), (4, 1), (5, 1), (10, 1)], method="descent", steps=515
)
def test_line_notes(verify_notes, **controls):
    verify_notes("line", data="lesson", **controls)


@given(data=sources, w=st.integers(-100, 100), b=st.integers(-200, 200), follow=st.integers(0, 500))
def test_score_notes(verify_notes, data, w, b, follow):
    verify_notes("score", data=data, w=w / 20, b=b / 20, follow=follow)


def test_score_threshold_is_inclusive_despite_rounding_error(verify_notes):
    assert 1.2 * 3 - 3.6 < 0
    [note] = verify_notes("score", data="lesson", w=1.2, b=-3.6, follow=3)
    assert note.endswith("the answer is malignant.")


@pytest.mark.parametrize("data", ["lesson", "real"])
def test_automatic_fit_is_described_as_penalized(verify_notes, get_view, data):
    fit = get_view("score", data=data)["penalizedFit"]
    assert "penalised" in verify_notes("score", data=data, **fit)[0]


@given(
    data=sources,
    overlap=st.booleans(),
    rate=st.sampled_from([0.01, 0.2, 1, 10]),
    start=st.tuples(st.integers(-6, 6), st.integers(-10, 10)),
    step=st.sampled_from([0, 1, 30, 300, 300]),
)
@example(data="lesson", overlap=True, rate=0.2, start=None, step=300)
def test_descent_notes(verify_notes, **controls):
    verify_notes("descent", **controls)


@pytest.mark.parametrize(
    "controls", [{"overlap": False, "start": [2, -5]}, {"start": [0, 0], "rate": 0.02}]
)
def test_slow_descent_is_not_reported_as_plateau(verify_notes, controls):
    assert "stalled" not in " ".join(verify_notes("descent", data="lesson", **controls))


@given(
    points=st.lists(st.tuples(coordinates, coordinates, st.integers(0, 2)), max_size=8),
    C=st.sampled_from([0.001, 1, 1000]),
)
def test_boundary_notes(verify_notes, **controls):
    verify_notes("boundary", data="lesson", **controls)


def test_boundary_jitters_discrete_columns_and_explains_missing_boundary(
    verify_notes, get_view, tmp_path
):
    path = tmp_path / "discrete.csv"
    path.write_text("a,b,y\n" + "".join(f"{i % 2},{i % 3},{i % 7 == 0}\n" for i in range(600)))
    sample = open_sample(path, "y")
    assert verify_notes("boundary", sample)[0].startswith("No boundary")
    rows = np.array(get_view("boundary", sample)["rows"])
    assert len(np.unique(rows[:, :2], axis=0)) > 0.9 * len(rows)


@given(
    data=sources,
    rare=st.booleans(),
    threshold=st.sampled_from([0, 0.003, 0.34, 0.5, 1]),
    miss=st.sampled_from([0.25, 1, 5, 333.5]),
)
def test_decide_notes(verify_notes, **controls):
    verify_notes("decide", **controls)


@pytest.mark.parametrize(
    ("link_text", "overrides", "expected_note"),
    [
        ("Add two obvious cases.", {}, "The line is wrong at x = 3,"),
        ("Add only one, and press Run.", {"steps": 515}, "only because descent is unfinished"),
        ("See 569 real tumours.", {}, "to 1.4043"),
        ("Make the score zero.", {}, "exactly 0.5"),
        ("Be confidently wrong.", {}, "but the truth is malignant"),
        ("Be very right.", {}, "a chance of 99.3%"),
        ("Start sure, and wrong.", {}, "stalled on a flat"),
        ("Take steps that are too long.", {}, "The rate is too large"),
        ("Remove the overlap.", {}, "grow for ever"),
        ("Add a third class.", {}, "softmax"),
        ("Screen for a disease.", {}, "(1 + 9) = 0.1,"),
        ("Filter spam.", {}, "(9 + 1) = 0.9,"),
        ("Make the cases rare: 99 to 1.", {}, "scores 99.0% without any model"),
    ],
)
def test_suggested_link_shows_what_it_promises(verify_notes, link_text, overrides, expected_note):
    page = (files("oddsmith.lab") / "static" / "index.html").read_text("utf-8")
    chapter, query = re.search(rf'href="#(\w+)\?([^"]*)">{re.escape(link_text)}', page).groups()
    controls = {
        name: text if name in ("data", "method") else json.loads(text)
        for name, text in parse_qsl(query)
    }
    assert expected_note in " ".join(verify_notes(chapter, **controls, **overrides))


def test_threshold_stops_resolve_rare_probabilities(get_view):
    generator = np.random.default_rng(0)
    x = generator.normal(size=20_000)
    sample = open_sample({"x": x, "y": generator.random(len(x)) < expit(x - 6.3)}, "y")
    stops = np.array(get_view("decide", sample)["thresholdStops"])
    assert (stops[0], stops[-1]) == (0, 1)
    assert np.count_nonzero((stops > 0) & (stops < 0.01)) >= 30
