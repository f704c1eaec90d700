import numpy as np
import pytest

import oddsmith
from oddsmith import InputError

pytestmark = pytest.mark.allow_warnings("small_classes")


def fit_labels(labels, **options):
    return oddsmith.fit({"x": np.arange(len(labels)) % 7, "y": labels}, "y", **options)


@pytest.mark.parametrize(
    ("common", "rare", "classes", "positive"),
    [
        (1, 0, [0, 1], 1),
        (1.0, 0.0, [0, 1], 1),
        ("+1", "-1", [-1, 1], 1),
        (True, False, [False, True], True),
        ("Yes", "No", ["No", "Yes"], "Yes"),
        ("TRUE", "FALSE", ["FALSE", "TRUE"], "TRUE"),
        (1, 2, [1, 2], 2),
        (2, 1, [1, 2], 1),
        (10, 9, [9, 10], 9),
        ("good", "bad", ["bad", "good"], "bad"),
        ("007", "7", ["007", "7"], "7"),
    ],
)
def test_positive_class_is_affirmative_or_minority(common, rare, classes, positive):
    model = fit_labels([common] * 20 + [rare] * 10)
    assert repr(model.classes) == repr(classes)
    assert model.positive == positive


def test_label_variants_merge_into_most_common():
    assert fit_labels(["yes", "Yes", "Yes ", "no", "NO", "no"] * 5).classes == ["Yes", "no"]


def test_positive_labels_are_pooled_against_rest():
    model = fit_labels([5, 6, 7, 8] * 10, positive=[8, "7"])
    assert (model.classes, model.positive) == (["7 or 8", "other"], "7 or 8")
    assert model.evaluation.confusion.sum(axis=1).tolist() == [20, 20]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a"] * 9, {}, "only 'a'"),
        ([None] * 9, {}, "no rows with a label"),
        (np.linspace(1, 9, 50), {}, "a measurement"),
        ([1.5, 2.25, 3.1, 9.7, 4.4], {}, "a measurement"),
        (np.arange(400) % 50 + 18, {}, "a measurement.*categorical='y'"),
        (np.arange(50), {}, "a measurement"),
        ([f"c{i}" for i in range(50)], {}, "an identifier"),
        (["spam", "ham"] * 5, {"positive": "spma"}, "Did you mean 'spam'"),
        (["spam", "ham"] * 5, {"positive": ["spam", "ham"]}, "every label"),
        (np.arange(15_003) // 3, {}, "the limit is 5,000"),
    ],
)
def test_invalid_targets_are_rejected(labels, options, message):
    with pytest.raises(InputError, match=message):
        fit_labels(labels, **options)


@pytest.mark.allow_warnings("numeric_classes")
def test_consecutive_class_indices_are_accepted():
    assert fit_labels(np.arange(150) % 30).classes == list(range(30))
    assert len(fit_labels(np.arange(150) % 30 + 18, categorical="y").classes) == 30


def test_unknown_label_is_named():
    model = fit_labels(["low", "high"] * 10)
    with pytest.raises(InputError, match="'middle'"):
        model.evaluate({"x": [1, 2], "y": ["low", "middle"]})
    with pytest.raises(InputError, match="full stop"):
        model.evaluate({"x": [1, 2], "y": ["low.", "high."]})
