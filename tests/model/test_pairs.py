"""Pairwise terms: lookup, contributions and explanations."""

import msgspec
import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from oddsmith.model import (
    AdditiveModel,
    CategoricalSchema,
    KnotAxis,
    LevelAxis,
    NumericSchema,
    Term,
    compute_coefficients,
    compute_shape_functions,
    describe_reasons,
)

KNOTS = np.array([0.0, 1, 4])
SCHEMAS = [
    NumericSchema("a", 0.1, 1, (0, 4), (1, 4)),
    NumericSchema("b", 0, 1, (0, 4), (1, 4)),
    CategoricalSchema("home", 0, {"own": ["Own"], "rent": ["Rent"], "boat": ["Boat"]}, 2),
]
AXES = {"a": KnotAxis("a", KNOTS), "b": KnotAxis("b", KNOTS)}
AXES["home"] = LevelAxis("home", [["own"], ["rent"]])


def make_model(rng, output_count, *term_columns):
    terms = [
        Term([AXES[name] for name in names], rng.normal(size=(*[4] * len(names), output_count)), 1)
        for names in term_columns
    ]
    return AdditiveModel(SCHEMAS, terms, np.zeros(output_count))


@pytest.mark.parametrize("output_count", [1, 3])
def test_numeric_pair_matches_scipy_and_is_constant_beyond_end_knots(make_frame, rng, output_count):
    model = make_model(rng, output_count, ("a", "b"))
    points = np.vstack([rng.uniform(-1, 5, (200, 2)), [[0, 4], [1, 1], [4, 4], [-1e300, 1e300]]])
    expected = RegularGridInterpolator((KNOTS, KNOTS), model.terms[0].effects[:-1, :-1])
    logits = model.compute_logits(make_frame(a=points[:, 0], b=points[:, 1]))
    assert logits == pytest.approx(expected(points.clip(0, 4)), abs=1e-14)


def test_missing_values_and_other_levels_use_their_slots(make_frame, rng):
    model = make_model(rng, 1, ("a", "home"))
    grid = model.terms[0].effects[..., 0]
    frame = make_frame(a=[np.nan, 4, 0.5, np.inf], home=["rent", "tent", "", "boat"])
    expected = [grid[3, 1], grid[2, 2], grid[:2, 3].mean(), grid[3, 2]]
    assert model.compute_logits(frame)[:, 0] == pytest.approx(expected)


def test_pair_has_contribution_reason_and_coefficients(make_frame, rng):
    model = make_model(rng, 1, ("a",), ("a", "home"))
    model.terms[1].effects[2, 1] = np.log(500)
    frame = make_frame(a=[4], b=[0], home=["Rent"])
    contributions = model.compute_contributions(frame)[0, :, 0]
    assert dict(zip(model.contribution_names, contributions, strict=True)) == pytest.approx(
        {"a": model.terms[0].effects[2, 0], "b": 0, "home": 0, "a & home": np.log(500)}
    )
    assert describe_reasons(model, frame, np.array([1]), 1, ["no", "yes"])[0][0] == (
        "a is 4 (typically 1) and home is Rent, "
        "a combination that multiplies the odds of yes by 500"
    )
    coefficients = compute_coefficients(model)
    assert coefficients["a=4 & home=Rent"] == np.log(500)
    assert coefficients["a is blank & home=(other levels)"] == model.terms[1].effects[3, 2, 0]


def test_pair_name_does_not_shadow_column(rng):
    model = make_model(rng, 1, ("a", "b"))
    columns = [*SCHEMAS, msgspec.structs.replace(SCHEMAS[0], name="a & b")]
    names = AdditiveModel(columns, model.terms, model.intercept).contribution_names
    assert names[-2:] == ["a & b", "a & b (pair)"]


@pytest.mark.parametrize("output_count", [1, 3])
def test_pair_contrast_is_ratio_of_predicted_odds_ratios(make_frame, rng, output_count):
    model = make_model(rng, output_count, ("a", "home"), ("a",), ("home",), ("a", "b"))
    shape = compute_shape_functions(model)[0]
    assert (shape.x, shape.y) == ([0, 1, 4, None], ["Own", "Rent", "(other levels)"])
    contrast = shape.find_main_contrast()
    homes = np.repeat([contrast.other_start, contrast.other_end], 2)
    frame = make_frame(a=[contrast.start, contrast.end] * 2, b=[2.5] * 4, home=homes)
    first, second = np.log(model.compute_probabilities(frame).T[list(contrast.outputs or (1, 0))])
    assert contrast.log_odds == pytest.approx((first - second) @ [1, -1, -1, 1])


@pytest.mark.parametrize(
    ("axes", "shape", "message"),
    [
        ([AXES["a"], AXES["b"]], (4, 3, 1), "does not match its axes"),
        ([AXES["a"]], (4, 2), "number of outputs"),
        ([KnotAxis("home", KNOTS)], (4, 1), "schema of column 'home'"),
        ([KnotAxis("absent", KNOTS)], (4, 1), "schema of column 'absent'"),
    ],
)
def test_inconsistent_term_is_rejected(axes, shape, message):
    with pytest.raises(ValueError, match=message):
        AdditiveModel(SCHEMAS, [Term(axes, np.zeros(shape), 0)], np.zeros(1))
