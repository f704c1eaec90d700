"""The report in Firefox, at laptop and phone widths."""

import numpy as np
import pytest
from selenium.webdriver import Keys

import oddsmith

ALL_PLOTS_DRAWN = "[...document.querySelectorAll('.plot')].every(p => p.querySelector('.main-svg'))"


@pytest.mark.parametrize("is_notebook", [False, True], ids=["file", "notebook"])
def test_slider_updates_confusion_matrix(firefox, tmp_path, is_notebook):
    generator = np.random.default_rng(0)
    p = generator.beta(1, 3, 500)
    y = generator.random(len(p)) < p
    result, path = oddsmith.evaluate(y, p, miss_cost=5), tmp_path / "report.html"
    path.write_text(result._repr_html_() if is_notebook else result.html(), encoding="utf-8")
    firefox.open_url(path.as_uri())
    if is_notebook:
        firefox.driver.switch_to.frame(0)
    firefox.wait_until(f"document.readyState === 'complete' && {ALL_PLOTS_DRAWN}")
    assert firefox.get_overflow() == 0

    firefox.find("#threshold").send_keys(*[Keys.ARROW_RIGHT] * 3)
    threshold = float(firefox.find("output").text)
    assert threshold > result.threshold
    firefox.wait_for_text(
        ".confusion tbody tr:last-child .correct", str((y & (p >= threshold)).sum())
    )
    firefox.find("#reset").click()
    firefox.wait_for_text("output", "0.1667")


def test_multiclass_page_draws_without_overflow(firefox, tmp_path):
    labels = np.array([f"a rather long class name, number {index}" for index in range(6)])
    generator = np.random.default_rng(0)
    p = generator.dirichlet(np.full(6, 0.3), 600)
    y = labels[generator.multinomial(1, p).argmax(axis=1)]
    oddsmith.evaluate(y, p).report(path := tmp_path / "report.html")
    firefox.open_url(path.as_uri())
    firefox.wait_until(ALL_PLOTS_DRAWN)
    assert firefox.get_overflow() == 0
