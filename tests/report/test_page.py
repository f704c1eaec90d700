import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import oddsmith

ALL_PLOTS_DRAWN = (
    "[...document.querySelectorAll('.plot')].every(p => p.data || p.closest('details'))"
)
TIMEOUT_MS = 120_000  # parsing plotly.js is slow on a busy machine
LONG_LABEL = "a_label_so_long_that_it_cannot_fit_across_a_phone"
MARKUP = "</script><img src=x onerror=alert(1)>"
MARKUP_LABELS = ["<b>\"a'&amp;", "%{x} $y$ <a href='#'>"]


def simulate_predictions(row_count):
    generator = np.random.default_rng(0)
    p = generator.beta(1, 3, row_count)
    return generator.random(row_count) < p, p


def simulate_table(labels, column="size", row_count=400):
    generator = np.random.default_rng(0)
    size, level = generator.normal(size=row_count), generator.integers(0, 2, row_count)
    latent = size + 2 * level + generator.logistic(size=row_count)
    return {
        "outcome": np.array(labels)[latent.argsort().argsort() * len(labels) // row_count].tolist(),
        column: np.where(generator.random(row_count) < 0.1, np.nan, size),
        "level": np.array(MARKUP_LABELS)[level].tolist(),
        "joined": (np.datetime64("2020-01-01") + (latent * 50).astype(int) % 700)
        .astype(str)
        .tolist(),
        "customer_id": [f"secret-{row}" for row in range(row_count)],
    }


@pytest.fixture
def open_page(browser, tmp_path):
    """Open a page offline. The test fails on a script error, a dialog or a network request."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(TIMEOUT_MS)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith("file:") or errors.append(request))

    def open_page(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        page.wait_for_function(ALL_PLOTS_DRAWN)
        return page

    yield open_page
    context.close()
    assert not errors


def read_confusion(page):
    return [int(n.replace(",", "")) for n in page.locator("[data-count]").all_inner_texts()]


@pytest.mark.parametrize("width", [1280, 390])
def test_slider_updates_matrix_metrics_and_markers(open_page, width):
    y, p = simulate_predictions(3000)
    result = oddsmith.evaluate(y, p, miss_cost=5)
    page = open_page(result.html())
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function(  # Plotly redraws its ticks some time after a resize
        """[...document.querySelectorAll('#decision .plot')].every(
            plot => Math.abs(plot._fullLayout?.width - plot.clientWidth) < 2)"""
    )
    assert read_confusion(page) == result.confusion.ravel().tolist()
    initial_text = page.inner_text("#decision")

    page.locator("input[type=range]").fill("0.4")
    moved = oddsmith.evaluate(y, p, threshold=0.4, miss_cost=5)
    assert read_confusion(page) == moved.confusion.ravel().tolist()
    for name in ("recall", "precision", "f1", "accuracy", "cost"):
        assert page.inner_text(f"[data-metric={name}]") == f"{moved.metrics[name].value:.3f}"
    marker = "document.querySelector('#curves .plot').data.at(-1).y[0]"
    page.wait_for_function(f"Math.abs({marker} - {moved.metrics['recall'].value}) < 1e-5")

    page.keyboard.press("ArrowLeft")
    adjacent = oddsmith.evaluate(y, p, threshold=float(page.inner_text("output")))
    assert (
        read_confusion(page)
        == adjacent.confusion.ravel().tolist()
        != moved.confusion.ravel().tolist()
    )
    page.keyboard.press("End")
    assert page.inner_text("[data-metric=precision]") == "\N{EN DASH}"
    page.click("#reset")
    assert page.inner_text("#decision") == initial_text


@pytest.mark.parametrize("labels", [[MARKUP_LABELS[0], LONG_LABEL], [*MARKUP_LABELS, MARKUP]])
def test_markup_is_escaped_and_page_fits_phone_and_paper(open_page, labels):
    model = oddsmith.fit(simulate_table(labels, MARKUP), target="outcome")
    page = open_page(model.evaluation.html())
    assert MARKUP in page.locator("#effects h3").all_inner_texts()
    assert not page.locator("main img, .plot a").count()
    plot_labels = page.locator(".plot :is(.ytick text, .legendtext)").all_text_contents()
    assert plot_labels.count(MARKUP_LABELS[0]) >= 2  # in a legend and as a tick label
    assert MARKUP_LABELS[1] in plot_labels
    assert "secret-" not in page.content()

    overflow = "document.documentElement.scrollWidth - innerWidth"
    page.set_viewport_size({"width": 700, "height": 900})
    page.emulate_media(media="print")
    assert page.evaluate(overflow) == 0
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) <= 5
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function(f"{overflow} === 0")


def test_notebook_iframe_is_interactive_and_sandboxed(open_page):
    y, p = simulate_predictions(40)
    output = oddsmith.evaluate(y, p)._repr_html_()
    assert len(output) < 200_000
    page = open_page(output)
    frame = page.frames[1]
    frame.wait_for_function(f"document.readyState === 'complete' && {ALL_PLOTS_DRAWN}")
    marker = frame.locator("#curves .plot circle").first
    initial_x = marker.get_attribute("cx")
    frame.locator("input[type=range]").fill("0")
    assert read_confusion(frame) == [0, (~y).sum(), 0, y.sum()]
    expect(marker).not_to_have_attribute("cx", initial_x)
    frame.click("a[href='#warnings']")
    assert frame.evaluate("scrollY") > 0
    assert frame.evaluate("origin") == "null"


def get_summary_text(result):
    header = re.search(r"<h1>.*?<dl", result.html(), re.S)[0]
    return " ".join(re.sub(r"<.*?>", "", header).split())


def test_summary_states_grade_recall_and_costs():
    y, p = np.repeat(["no", "yes"], [300, 100]), np.repeat([0.1, 0.8, 0.1, 0.8], [280, 20, 20, 80])
    text = get_summary_text(oddsmith.evaluate(y, p, miss_cost=5))
    assert "The model is good at telling whether y is yes." in text
    assert "catches 80% of those that are yes, and 80% of its flags are right" in text
    assert "cost 0.300 a row, against 0.750 for flagging everyone and 1.25 for flagging no" in text
    assert "worse than chance" in get_summary_text(oddsmith.evaluate(y, 1 - p))
    assert "not clearly better than chance" in get_summary_text(
        oddsmith.evaluate(y, np.resize(p[::7], 400))
    )
    assert "flags no row at all" in get_summary_text(oddsmith.evaluate(y, p, max_flagged=0))
    assert "all of one class" in get_summary_text(oddsmith.evaluate([0, 0], [0.2, 0.7]))


def test_rare_events_get_logit_scale_and_alternative_threshold():
    generator = np.random.default_rng(0)
    p = generator.beta(0.3, 100, 50_000)
    y = generator.random(len(p)) < p
    assert "spaced by their log-odds" in oddsmith.evaluate(y, p, miss_cost=200).html()
    assert re.search(
        r"no row at all\. At 0\.0\d+ it would catch 5\d%", get_summary_text(oddsmith.evaluate(y, p))
    )


def test_cross_fitted_counts_are_explained():
    y, p = simulate_predictions(300)
    tuned = oddsmith.evaluate(y, p, min_recall=1)
    assert "tuned without it" in tuned.html()
    assert "tuned without it" not in oddsmith.evaluate(y, p, threshold=tuned.threshold).html()


def test_page_size_is_bounded_in_class_count():
    generator = np.random.default_rng(0)
    p = generator.dirichlet(np.full(1000, 0.002), 2000)
    result = oddsmith.evaluate(generator.multinomial(1, p).argmax(axis=1), p, classes=range(1000))
    assert "1,000 classes" in get_summary_text(result)
    assert len(result.html()) < len(oddsmith.evaluate(*simulate_predictions(1000)).html()) + 150_000


def test_page_size_is_independent_of_row_count():
    small, large = (
        len(oddsmith.evaluate(*simulate_predictions(rows)).html()) for rows in (1000, 1_000_000)
    )
    assert abs(large - small) < 10_000


@given(st.data(), st.integers(2, 4), st.integers(1, 6))
@pytest.mark.filterwarnings("error")
def test_arbitrary_probabilities_render_without_nan(data, classes, rows):
    def column(values, length=rows):
        return np.array(data.draw(st.lists(values, min_size=length, max_size=length)))

    p = column(st.sampled_from([1e-200, 0.3, 1.0]), rows * classes).reshape(rows, classes)
    rules = [{}, {"costs": 1 - np.eye(classes)}]
    rules += [{"threshold": 0}, {"min_precision": 1}, {"max_flagged": 0}] * (classes == 2)
    result = oddsmith.evaluate(
        column(st.integers(0, classes - 1)),
        p / p.sum(axis=1, keepdims=True),
        weight=column(st.sampled_from([0.1, 1, 3])),
        group=column(st.integers(0, 2)) if data.draw(st.booleans()) else None,
        classes=range(classes),
        **data.draw(st.sampled_from(rules)),
    )
    text = re.search("<main.*</main>", result.html()[:200_000], re.S)[0]
    assert not re.search(r"\b(nan|inf|None)\b", text)


def test_multiclass_text_model_shows_full_labels_and_tokens(open_page):
    words = {"Billing dispute": "refund", "Billing question": "invoice", "Delivery": "parcel"}
    teams = list(words) * 40
    messages = [f"please see the {words[team]} number {row}" for row, team in enumerate(teams)]
    model = oddsmith.fit({"message": messages, "team": teams}, target="team")
    page = open_page(model.evaluation.html())
    count_overflowing = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth).length"
    assert page.eval_on_selector_all(".matrix th", count_overflowing) == 0
    ticks = page.locator("#effects .ytick").all_text_contents()
    assert {f"{team}: {word}" for team, word in words.items()} <= set(ticks)


def test_confusion_matrix_is_legible_on_phone(open_page):
    labels = [f"Chinstrap penguin of the {index}th island" for index in range(8)]
    y = np.arange(100_000) % 8
    p = 0.01 + 0.92 * np.eye(8)[np.roll(y, 1)]
    page = open_page(oddsmith.evaluate(np.array(labels)[y], p).html())
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_function("document.documentElement.scrollWidth === innerWidth")
    count_overflowing = """cells => cells.filter(
        cell => cell.scrollWidth > cell.clientWidth || cell.scrollHeight > cell.clientHeight
    ).length"""
    assert page.eval_on_selector_all(".matrix :is(th, td)", count_overflowing) == 0
    assert page.locator(".matrix th").all_inner_texts() == 2 * labels


def test_legend_of_long_class_names_leaves_room_for_the_curves(open_page):
    labels = [f"Parcel damaged on arrival, {index}" for index in range(8)]
    model = oddsmith.fit(simulate_table(labels), "outcome", features="size", min_confidence=0.2)
    page = open_page(model.evaluation.html())
    heights = page.eval_on_selector_all(".plot", "plots => plots.map(p => p._fullLayout._size.h)")
    assert len(heights) == 5 and min(heights) > 130
