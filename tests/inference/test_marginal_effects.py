import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from oddsmith import infer
from tests.inference.helpers import approx_array, infer_with_warning


@pytest.mark.parametrize("target", ["y", "grade"])
def test_margins_match_statsmodels(target, visits):
    table = visits.assign(ward=visits.ward.replace("c", "a"))
    fit_model = smf.logit if target == "y" else smf.mnlogit
    formula = f"{target} ~ age + dose" + " + ward" * (target == "y")
    expected = fit_model(formula, table).fit(disp=0).get_margeff(dummy=target == "y")
    margins = sorted(
        infer(table, formula=formula, margins=True).margins, key=lambda m: m.term[0] != "w"
    )
    assert [row.effect for row in margins] == approx_array(expected.margeff.ravel(), 1e-6)
    assert [row.se for row in margins] == approx_array(expected.margeff_se.ravel(), 1e-6)


@settings(max_examples=12)
@given(
    st.sampled_from(["log({})", "log2({})", "log10({})", "log1p({})", "sqrt({})", "exp(-{})"]),
    st.sampled_from(
        ["I(age / {})", "I(abs({} - age / 9))", "I(1.5 ** -{0} * {0})", "ns({}, df=2)"]
    ),
)
def test_margins_match_differences_of_predictions(visits, inner, outer):
    table = visits.assign(dose=visits.dose + 1.5)
    formula = f"grade ~ ward * {outer.format(inner.format('dose'))} + age + age:dose"
    formula = formula.replace("/ exp(-dose)", "/ (1 + exp(-dose))")
    result = infer(table, formula=formula, weight="w", margins=True)

    def average_probabilities(**changes):
        predictions = result._predict(table.assign(**changes), {})[0]
        return np.array(
            [np.average(predictions[f"probability_{k}"], weights=table.w) for k in range(3)]
        )

    def differentiate(name, step=1e-5):
        above = average_probabilities(**{name: table[name] + step})
        return (above - average_probabilities(**{name: table[name] - step})) / (2 * step)

    expected = {name: differentiate(name) for name in ("age", "dose")}
    for level in "bc":
        expected[f"ward={level}"] = average_probabilities(ward=level) - average_probabilities(
            ward="a"
        )
    assert len(result.margins) == 12
    for row in result.margins:
        assert row.effect == approx(expected[row.term][row.label], rel=1e-5, abs=1e-9)


def test_multinomial_level_margin_is_difference_of_proportions(visits):
    margins = infer(visits, formula="grade ~ ward", margins=True).margins
    for row in margins:
        groups = [visits.grade[visits.ward == level] == row.label for level in ("a", row.term[-1])]
        assert row.effect == approx(groups[1].mean() - groups[0].mean())
        assert row.se**2 == approx(sum(group.var(ddof=0) / len(group) for group in groups))
    assert len(margins) == 6


def test_level_margins_without_main_effects_match_saturated_model(visits):
    expected = infer(visits, formula="y ~ ward * C(w)", margins=True).margins
    result, _ = infer_with_warning("redundant_terms", visits, formula="y ~ ward:C(w)", margins=True)
    assert [(row.term, row.effect, row.se) for row in result.margins] == [
        (row.term, approx(row.effect), approx(row.se)) for row in expected
    ]


@pytest.mark.parametrize("term", ["I(w > 2)", "sqrt(w - 1)"])
def test_column_without_derivative_has_no_margin(term, visits):
    formula = f"y ~ age + {term}"
    result, _ = infer_with_warning("no_marginal_effect", visits, formula=formula, margins=True)
    assert [row.term for row in result.margins] == ["age"]


def test_intercept_only_model_has_no_margins(visits):
    assert infer(visits, formula="y ~ 1", margins=True).margins == []
