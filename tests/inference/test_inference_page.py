import json

import numpy as np
from pytest import approx
from scipy.special import logit

from oddsmith import infer
from oddsmith.inference.effect_curves import compute_effect_curves

MARKUP = "<img src=x>"


def test_curve_is_difference_of_predicted_logits(visits):
    result = infer(visits, formula="y ~ ns(age, df=3) * ward + dose")
    (curve,) = compute_effect_curves(result._fitted)
    ages = np.append(curve.x, np.sort(visits.age)[300])
    for ward in "abc":
        predictions = result.predict({"age": ages, "ward": [ward] * 102, "dose": [1.0] * 102})
        logits = logit(predictions["probability"])
        assert curve.log_odds[f"ward={ward}"][:, 0] == approx(logits[:-1] - logits[-1])


def test_band_of_transformation_scales_its_coefficient_limits(visits):
    result = infer(visits, formula="grade ~ log(dose)")
    curves = list(compute_effect_curves(result._fitted))
    distance = np.log(visits.dose.max() / np.sort(visits.dose)[300])
    for curve, row in zip(curves, (result["log(dose)", k] for k in (1, 2)), strict=True):
        assert curve.log_odds[None][-1] / distance == approx([row.coef, row.low, row.high])


def test_curve_is_omitted_where_another_term_is_undefined(visits):
    table = visits.assign(onset=visits.age - visits.dose)
    result = infer(table, formula="y ~ ns(age, df=2) + log(age - onset) + log(w)")
    assert [curve.column for curve in compute_effect_curves(result._fitted)] == ["w"]


def test_page_draws_forest_and_curves_with_text_escaped(visits, browser, tmp_path):
    table = visits.assign(ward=visits.ward.replace("c", MARKUP))
    formula = "grade ~ ns(age, df=2) * ward + dose"
    result = infer(table, formula=formula, crude=True, report=tmp_path / "page.html")
    assert MARKUP not in result._repr_html_()
    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_selector("#curves .main-svg")
        assert page.locator("img").count() == 0
        terms = page.locator(".forest").first.locator("tbody th").all_inner_texts()
        assert [term.partition(" (at")[0] for term in terms] == [
            f"ward={MARKUP}",
            "ward=a",
            "ward=b",
            "dose",
        ]
        figure = json.loads(page.locator("#curves .plot").first.get_attribute("data-figure"))
        assert [trace.get("fill") for trace in figure["data"]] == ["toself"] * 3 + [None] * 3
