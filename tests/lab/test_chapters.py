"""Each chapter's view, checked against scikit-learn and against the script that it displays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model, metrics

from oddsmith.errors import InputError
from oddsmith.lab import open_sample
from oddsmith.lab.chapters import CHAPTERS

pytestmark = pytest.mark.filterwarnings("error")
parametrize_source = pytest.mark.parametrize("source", ["lesson", "real", "own"])


def run_script(view):
    """Execute a view's script. Return the flattened arguments of each print, and its globals."""
    printed = []

    def record_print(*values):
        printed.append([x for argument in values for x in np.ravel(argument).tolist()])

    namespace = {"print": record_print}
    exec(view["code"], namespace)
    return printed, namespace


def parse_number(text):
    return float(
        text.rpartition("= ")[2].replace("\N{MINUS SIGN}", "-").replace(",", "").rstrip("%")
    )


def assert_line_script_matches(view):
    printed = iter(run_script(view)[0])
    for fit in view["fits"]:
        assert next(printed)[1:] == fit["weights"]
        for text in fit["statistics"].values():
            _, actual = next(printed)
            if text == "none":
                assert actual is None
            elif text.endswith("%"):
                assert text == f"{actual:.2%}"
            else:
                expected = parse_number(text.partition(" of ")[0])
                assert actual == pytest.approx(expected, rel=5e-4, abs=5e-5)


@parametrize_source
@pytest.mark.parametrize(
    "controls",
    [
        {},
        {"points": [[0.5, 0], [2.25, 1], [9, 1]]},
        {"method": "descent"},
        {"method": "descent", "steps": 35, "start": [[0.1, -0.2], [1, -3]]},
    ],
)
def test_line_script_reproduces_view(get_view, user_sample, source, controls):
    view = get_view("line", user_sample, data=source, **controls)
    assert_line_script_matches(view)


@parametrize_source
@pytest.mark.parametrize("w", [-1.5, 50])
def test_score_script_reproduces_view(get_view, user_sample, source, w):
    view = get_view("score", user_sample, data=source, w=w, b=0.25, follow=2)
    (example, [mean]), _ = run_script(view)
    assert example == pytest.approx(
        [parse_number(last) for _, last in view["calculations"][1:]], abs=5e-3
    )
    assert mean == pytest.approx(parse_number(view["meanLoss"]), abs=5e-5)


@parametrize_source
@pytest.mark.parametrize("step", [0, 40])
def test_descent_script_reproduces_view(get_view, user_sample, source, step):
    view = get_view("descent", user_sample, data=source, rate=0.7, start=[1, 2], step=step)
    for printed, panel in zip(run_script(view)[0], view["panels"], strict=True):
        assert printed == pytest.approx(panel["trajectory"][-1], abs=1e-5)


@parametrize_source
def test_boundary_script_reproduces_view(get_view, user_sample, source):
    view = get_view("boundary", user_sample, data=source, C=0.3, probe=[1, -0.5])
    assert run_script(view)[0][1] == [p for _, p, _ in view["probabilities"]]


@parametrize_source
def test_decide_script_reproduces_view_and_matches_sklearn(get_view, user_sample, source):
    view = get_view("decide", user_sample, data=source, threshold=0.3, miss=4)
    (confusion, *printed_metrics, (_, cost)), namespace = run_script(view)
    assert confusion == np.ravel(view["confusion"]).tolist()
    y, p = namespace["y_test"], namespace["p"]
    for name, actual in printed_metrics:
        reference = getattr(metrics, "roc_auc_score" if name == "auc" else f"{name}_score")
        assert actual == pytest.approx(reference(y, p if name == "auc" else p >= 0.3))
        assert view["metrics"][name]["value"] in (f"{actual:.1%}", f"{actual:.3f}")
    assert cost == pytest.approx(parse_number(view["metrics"]["cost"]["value"]), abs=5e-4)
    assert view["bayesThreshold"] == 1 / 5


def test_accuracy_is_near_baseline_at_one_percent_prevalence(get_view):
    view = get_view("decide", rare=True)
    accuracy = view["metrics"]["accuracy"]
    assert accuracy["baseline"] == "99.0%"
    assert parse_number(accuracy["value"]) == pytest.approx(99, abs=0.15)
    assert parse_number(view["metrics"]["recall"]["value"]) < 20


def test_multiclass_table_uses_softmax_or_one_vs_rest(get_view):
    generator = np.random.default_rng(0)
    y = generator.permutation(np.repeat(np.arange(8), np.arange(80, 0, -10)))
    a, b = generator.normal([np.cos(y), np.sin(y)])
    sample = open_sample({"a": a, "b": b, "kind": np.array(list("ABCDEFGH"))[y]}, "kind")
    assert get_view("line", sample, positive="C")["classes"] == ["another class", "C"]
    view = get_view("boundary", sample, C=1)
    assert view["classes"] == ["another class", *"ABCDE"]
    X, y, *_ = sample.split([axis["title"] for axis in view["axes"]], list("ABCDE"))
    reference = linear_model.LogisticRegression(tol=1e-10).fit(X, y)
    probabilities = [p for _, p, _ in view["probabilities"]]
    assert probabilities == pytest.approx(reference.predict_proba([view["probe"]])[0], abs=1e-5)
    for region in view["regions"]:
        for polygon in region["polygons"]:
            assert reference.predict([np.mean(polygon, axis=0)]) == region["code"]


@pytest.mark.parametrize(
    ("controls", "text"),
    [
        ({}, "stalled on a flat"),
        ({"rate": 1}, "reached the bottom"),
        ({"rate": 100}, "rate is too large"),
        ({"overlap": False}, "grow for ever"),
    ],
)
def test_descent_notes_describe_outcome(get_view, controls, text):
    assert text in " ".join(get_view("descent", **controls)["notes"])


@pytest.mark.parametrize(
    ("points", "text"),
    [([], "no points"), ([(1, 1), (2, 1)], "Every point is"), ([(1, 0), (1, 1)], "same place")],
)
def test_degenerate_points_give_fit_error(get_view, points, text):
    assert text in get_view("line", points=points)["fitError"]
    assert text in get_view("boundary", points=[(x, 2, y) for x, y in points])["fitError"]


@pytest.mark.parametrize(
    ("points", "separable"),
    [
        ([(0, 0), (2, 0), (2.1, 1), (12, 1)], True),
        ([(0, 1), (1, 0)], True),
        ([(0, 0), (2, 0), (2, 1), (4, 1)], False),
        ([(0, 0), (2.1, 0), (2, 1), (4, 1)], False),
    ],
)
def test_separability_note_requires_separable_points(get_view, points, separable):
    assert ("separable" in " ".join(get_view("line", points=points)["notes"])) == separable


def test_line_divergence_is_reported(get_view):
    view = get_view("line", points=[(0, 0), (100, 1)], method="descent", steps=515)
    assert "diverged" in view["notes"][0]
    assert_line_script_matches(view)


def test_decide_rejects_single_class_split(get_view):
    sample = open_sample({"x": np.arange(100) / 3, "y": [1] + [0] * 99}, "y")
    with pytest.raises(InputError, match="too few rows of one class"):
        get_view("decide", sample)


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_two_row_table_is_accepted(get_view, chapter):
    assert get_view(chapter, open_sample({"x": [0.5, 2.5], "y": ["no", "yes"]}, "y"))["notes"]


coordinates = st.floats(-100, 100).map(lambda x: round(x, 3))


@given(
    st.lists(st.tuples(coordinates, coordinates, st.integers(0, 2)), max_size=8),
    st.sampled_from([1e-4, 1, 1e4]),
)
def test_arbitrary_points_give_fit_or_fit_error(get_view, points, C):
    boundary = get_view("boundary", points=points, C=C)
    assert boundary["fitError"] or sum(p for _, p, _ in boundary["probabilities"]) == pytest.approx(
        1
    )
    line = get_view("line", points=[(x, label % 2) for x, _, label in points])
    assert line["fitError"] or np.isfinite(np.array(line["fits"][1]["path"], dtype=float)).all()
