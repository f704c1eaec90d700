"""The design matrix, and the model that is folded from its coefficients."""

import numpy as np
import pytest

from oddsmith.design import (
    Design,
    IndicatorBasis,
    LinearBasis,
    PenaltyGroup,
    PenaltyType,
    TermSpec,
    multiply_bases,
)
from oddsmith.design.main_effects import build_main_effects
from oddsmith.design.model_builder import build_model
from oddsmith.model import ModelOptions, compute_shape_functions
from oddsmith.schema import LevelCounts

ROW_COUNT = 300


@pytest.fixture
def frame(make_frame, rng):
    return make_frame(
        home=rng.choice(["own", "rent", "other", ""], ROW_COUNT),
        x=np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.normal(size=ROW_COUNT)),
        message=rng.choice(["paid late", "paid early", ""], ROW_COUNT),
        member=rng.choice(["yes", "no", ""], ROW_COUNT),
        opened=np.datetime64("2020-01-01") + rng.integers(0, 1000, ROW_COUNT),
    )


def build_design(frame, names, pairs=(), linear=False):
    kinds = {"x": "number", "message": "text", "opened": "date"}
    kinds = {name: kinds.get(name, "category") for name in names}
    counts = {name: LevelCounts.from_column(frame[name]) for name in ("home", "member")}
    schemas, terms = build_main_effects(frame, kinds, counts, 1, 3, ModelOptions(linear))
    bases = {term.basis.axes[0].column: term.basis for term in reversed(terms)}
    for first, second in pairs:
        basis = multiply_bases(bases[first], bases[second])
        terms.append(TermSpec(basis, [PenaltyGroup(PenaltyType.CURVE, basis.width)]))
    return schemas, Design(terms)


def test_dense_terms_precede_one_hot_terms_and_unlisted_levels_are_zero(make_frame):
    frame = make_frame(home=["own", "rent", "", "boat"], x=[1, 3, 5, 7])
    indicators = IndicatorBasis.from_levels("home", ["rent", "own"])
    design = Design([TermSpec(indicators), TermSpec(LinearBasis("x", center=3, scale=2))])
    assert design.slices == [slice(1, 3), slice(0, 1)]
    assert design.encode(frame).toarray().tolist() == [[-1, 0, 1], [0, 1, 0], [1, 0, 0], [2, 0, 0]]


def test_pair_columns_are_products_of_main_effect_columns(frame):
    _, design = build_design(frame, ["x", "member"], [("x", "member")])
    first, second, pair = (design.encode(frame).toarray()[:, span] for span in design.slices)
    assert pair == pytest.approx((first[:, :, None] * second[:, None]).reshape(ROW_COUNT, -1))


@pytest.mark.parametrize("output_count", [1, 3])
def test_model_reproduces_logits_of_design_matrix(frame, rng, output_count):
    schemas, design = build_design(frame, frame.columns, [("x", "member"), ("opened", "x")])
    coef = rng.normal(size=(design.width + 1, output_count)).round(7)
    expected = design.encode(frame).toarray() @ coef[:-1] + coef[-1]
    model = build_model(design, schemas, frame, coef)
    assert model.compute_logits(frame) == pytest.approx(expected, abs=1e-11)
    assert model.pairs == [("x", "member"), ("opened", "x")]


def test_select_keeps_masked_matrix_columns(frame, rng):
    _, design = build_design(frame, ["home", "x", "member", "opened"], [("x", "member")])
    kept = rng.random(design.width) < 0.5
    selected = design.select(kept)
    assert selected.encode(frame).toarray() == pytest.approx(
        design.encode(frame).toarray()[:, kept]
    )
    assert sum(group.width for group in selected.groups) == kept.sum()


@pytest.mark.parametrize("output_count", [1, 3])
def test_standard_errors_match_spread_of_sampled_effects(frame, rng, output_count):
    schemas, design = build_design(frame, ["home", "member", "x"], [("x", "member")])
    size = (design.width + 1) * output_count
    root = rng.normal(size=(size, size))
    # Each column of the covariance's root is one draw, so the sum of squares is the variance.
    models = [
        build_model(design, schemas, frame, draw.reshape(output_count, -1).T, root @ root.T)
        for draw in root.T
    ]
    for index, term in enumerate(models[0].terms):
        effects = np.array([model.terms[index].effects for model in models])
        if output_count > 1:
            effects -= effects.mean(axis=-1, keepdims=True)
        assert term.standard_errors == pytest.approx(np.sqrt((effects**2).sum(axis=0)))


def test_standard_error_of_line_is_proportional_to_distance_from_median(make_frame, frame):
    frame.columns["x"] = make_frame(x=np.arange(ROW_COUNT))["x"]
    schemas, design = build_design(frame, ["x"], linear=True)
    model = build_model(design, schemas, frame, np.ones((2, 1)), np.eye(2))
    (shape,) = compute_shape_functions(model)
    expected = np.abs(np.array(shape.x) - 150) / np.arange(ROW_COUNT).std()
    assert shape.x[1] == 150
    assert shape.standard_errors[:, 0] == pytest.approx(expected)
