import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

from oddsmith.design import Design
from oddsmith.design.main_effects import build_main_effects
from oddsmith.errors import InputError
from oddsmith.model import ModelOptions


@given(
    seed=st.integers(0, 10**6),
    direction=st.sampled_from([1, -1]),
    linear=st.booleans(),
    value_count=st.sampled_from([2, 5, 1000]),
)
def test_effect_is_monotone_for_every_row(make_frame, train, seed, direction, linear, value_count):
    rng = np.random.default_rng(seed)
    x, other = rng.integers(0, value_count, 600) / value_count, rng.normal(size=600)
    y = 2 * np.sin(9 * x + seed) + 3 * (x - 0.5) * other + rng.logistic(size=600) > 0
    constraint = {"increasing" if direction > 0 else "decreasing": ("x",)}
    model = train(make_frame(x=x, other=other), y, linear=linear, **constraint)
    grid = np.linspace(-3, 4, 300)
    for value in (-2.0, 2.0):
        logits = model.compute_logits(make_frame(x=grid, other=np.full(300, value)))[:, 0]
        assert (direction * np.diff(logits)).min() >= -1e-12


def test_monotone_date_has_no_season_and_no_forecast(make_frame, train, rng, draw_labels):
    days = rng.integers(0, 900, 4000)
    y = draw_labels(2 * (days % 7 == 0) + 2 * (days % 300 > 250) - 2)
    model = train(make_frame(day=days.astype("M8[D]")), y, increasing=("day",))
    logits = model.compute_logits(make_frame(day=np.arange(-50, 1200).astype("M8[D]")))
    assert np.diff(logits[:, 0]).min() >= -1e-12 < 0.1 < np.ptp(logits)


def test_constrained_optimum_matches_l_bfgs_b(make_frame, train, rng, draw_labels):
    a, b, c = rng.normal(size=(3, 1500))
    frame, y = make_frame(a=a, b=b, c=c), draw_labels(a + 1.5 * np.sin(3 * a) + b**2 - b + c - 1)
    options = {"C": 2.0, "increasing": ("a",), "decreasing": ("b",)}
    basis_size = 2 + int(np.log2(1 + min(y.sum(), (~y).sum()) / 100))
    kinds = dict.fromkeys("abc", "number")
    design = Design(build_main_effects(frame, kinds, {}, 1, basis_size, ModelOptions(**options))[1])
    X = np.column_stack([design.encode(frame).toarray(), np.ones(1500)])
    ridge = np.append(np.full(design.width, 0.5), 0)
    lower = np.where(np.arange(X.shape[1]) < design.slices[1].stop, 0, -np.inf)

    def compute_objective(w):
        logits = X @ w
        loss = np.logaddexp(0, logits).sum() - y @ logits + ridge @ w**2 / 2
        return loss, X.T @ (expit(logits) - y) + ridge * w

    bounds = [(low, None) for low in lower]
    peer = minimize(
        compute_objective,
        np.zeros(len(lower)),
        jac=True,
        bounds=bounds,
        tol=1e-15,
        options={"maxcor": 50},
    )
    assert np.count_nonzero(peer.x == 0) > 2
    assert train(frame, y, **options).compute_logits(frame)[:, 0] == pytest.approx(
        X @ peer.x, abs=1e-5
    )


@pytest.mark.parametrize(
    ("options", "class_count", "parameters"),
    [
        ({"increasing": ("home",)}, 2, ["increasing"]),
        ({"decreasing": ("ignored",)}, 2, ["decreasing"]),
        ({"increasing": ("a",), "decreasing": ("A",)}, 2, ["increasing", "decreasing"]),
        ({"increasing": ("a",)}, 3, ["increasing", "positive"]),
        ({"increasing": ("a",), "pair": (("a", "home"),)}, 2, ["pair"]),
        ({"pair": (("a", "A"),)}, 2, ["pair"]),
        ({"pair": (("a", "message"),)}, 2, ["pair"]),
        ({"pair": (("a", "home"),), "interactions": 0}, 2, ["pair", "interactions"]),
    ],
)
def test_invalid_constraints_name_their_options(options, class_count, parameters):
    kinds = {"a": "number", "home": "category", "message": "text"}
    with pytest.raises(InputError) as error:
        ModelOptions(**options).resolve_columns(str.lower, kinds, class_count)
    assert error.value.parameters == parameters
