"""The lab in Chromium, at laptop and phone widths."""

import re

import pytest
from playwright.sync_api import expect

from oddsmith.lab.chapters import CHAPTERS

MINUS = "\N{MINUS SIGN}"
TIMEOUT_MS = 60_000
VIEWPORTS = {"laptop": {"width": 1280, "height": 900}, "phone": {"width": 360, "height": 740}}

parametrize_viewport = pytest.mark.parametrize("viewport", VIEWPORTS)


@pytest.fixture(scope="module")
def context(browser):
    context = browser.new_context(has_touch=True)
    context.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    yield context
    context.close()


@pytest.fixture
def viewport():
    return "laptop"


@pytest.fixture
def errors():
    return []


@pytest.fixture
def page(context, lab_url, viewport, errors):
    """A page that fails the test if it logs an error or sends a request to another origin."""
    page = context.new_page()
    page.set_viewport_size(VIEWPORTS[viewport])
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda sent: sent.url.startswith(lab_url) or errors.append(sent.url))
    yield page
    page.close()
    context.clear_cookies()
    assert not errors


@pytest.fixture
def open_fragment(page, lab_url):
    def open_fragment(fragment):
        page.goto(f"{lab_url}#{fragment}")
        expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")

    return open_fragment


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_chapter(page, chapter):
    page.click(f"nav [data-to={chapter}]")
    expect(page.locator(f"#stage.{chapter}")).to_have_attribute("aria-busy", "false")


def get_fit_status(page, fit_index):
    """Locate a fit's equation and its three statistics."""
    return page.locator(".status").nth(fit_index).locator(".equation, dd")


def to_pixels(page, x, y, x_range=(-0.5, 12), y_range=(-0.36, 1.42), plot=0):
    """Scroll a plot into view, and return the viewport position of its point (x, y)."""
    frame = page.locator(".frame").nth(plot)
    frame.evaluate("frame => frame.scrollIntoView({block: 'center'})")
    left, top, width, height = frame.bounding_box().values()
    return (
        round(left + width * (x - x_range[0]) / (x_range[1] - x_range[0])),
        round(top + height * (y_range[1] - y) / (y_range[1] - y_range[0])),
    )


def drag_pointer(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=6)
    page.mouse.up(button=button)


@parametrize_viewport
def test_large_tumours_move_line_but_not_curve(page, open_fragment):
    open_fragment("line?data=lesson")
    initial = [f"y = 0.257143 x {MINUS} 0.142857", "0.6286", "2.5000", "6 of 6"]
    expect(get_fit_status(page, 0)).to_have_text(initial)
    expect(get_fit_status(page, 1)).to_contain_text(
        [f"1.120610 x {MINUS} 2.801524", "0.6365", "2.5000"]
    )
    expect(page.locator("#notes")).to_contain_text("grow for ever")
    expect(page.locator(".label.warn")).to_have_text(["below 0", "above 1"])

    page.mouse.click(*to_pixels(page, 10, 0.8))
    expect(get_fit_status(page, 0)).to_contain_text(
        ["0.117391 x + 0.152174", "0.5043", "2.9630", "7 of 7"]
    )
    click_button(page, "Add large tumours")
    expect(get_fit_status(page, 0)).to_contain_text(
        ["0.092105 x + 0.210526", "0.4868", "3.1429", "7 of 8"]
    )
    expect(get_fit_status(page, 1)).to_contain_text(
        [f"1.121566 x {MINUS} 2.803563", "0.6367", "2.4997"]
    )
    expect(page.locator(".label.strong")).to_have_text(["wrong"])

    expect(page.locator(".shade")).to_have_count(4)
    page.get_by_label("Threshold").uncheck()
    expect(page.locator(".shade, .cutoff")).to_have_count(0)
    click_button(page, "Reset")
    expect(get_fit_status(page, 0)).to_have_text(initial)


def test_descent_runs_thirteen_frames_and_resumes_from_weights(page, open_fragment):
    open_fragment("line?data=lesson")
    page.get_by_role("radio", name="Descent").check()
    expect(page.locator("#notes")).to_contain_text("Press Run")
    requests = []
    page.on("request", lambda sent: requests.append(sent))
    click_button(page, "Run")
    expect(page.locator(".count")).to_have_text("step 515")
    steps = [sent.post_data_json["steps"] for sent in requests if sent.method == "POST"]
    assert steps == [1, 2, 3, 4, 5, 7, 11, 19, 35, 67, 131, 259, 515]
    expect(get_fit_status(page, 0)).to_contain_text(
        [f"0.244896 x {MINUS} 0.099400", "0.6353", "2.4476"]
    )
    expect(get_fit_status(page, 1)).to_contain_text(
        [f"1.670391 x {MINUS} 3.806766", "0.7693", "2.2790"]
    )

    page.mouse.click(*to_pixels(page, 8, 0.2))
    expect(page.get_by_role("button", name="benign at 8").first).to_be_focused()
    expect(get_fit_status(page, 0).first).to_contain_text("0.244896")
    expect(page.locator("#code")).to_contain_text("w, b = [1.67039")
    click_button(page, "Reset")
    expect(get_fit_status(page, 0).first).to_have_text("y = 0.000000 x + 0.000000")


def test_single_outlier_flips_only_unconverged_line(page, open_fragment):
    initial = (
        "line?data=lesson&method=descent&steps=515&points=[[0,0],[1,0],[2,0],[3,1],[4,1],[5,1]"
    )
    open_fragment(f"{initial},[10,1]]")
    expect(get_fit_status(page, 0)).to_contain_text(["0.119915 x + 0.136820", "0.4966", "3.0286"])
    expect(page.locator("#notes")).to_contain_text("only because descent is unfinished")
    open_fragment(f"{initial},[10,1],[11,1]]")
    expect(get_fit_status(page, 1)).to_contain_text(
        [f"1.485246 x {MINUS} 3.307481", "0.7592", "2.2269"]
    )
    expect(page.locator("#notes")).not_to_contain_text("unfinished")


def test_real_tumours_match_lesson(page, open_fragment):
    open_fragment("line")
    page.get_by_role("radio", name="Real tumours").check()
    expect(page.get_by_label("Column")).to_have_value("worst concave points")
    expect(get_fit_status(page, 0)).to_contain_text(["0.381179 x + 0.371429", "90.99%", "92.98%"])
    expect(page.locator("#notes")).to_contain_text(f"from {MINUS}0.2956 to 1.4043")


@parametrize_viewport
def test_pointer_edits_are_saved_in_url(page, open_fragment):
    open_fragment("line?data=lesson")
    drag_pointer(page, to_pixels(page, 5, 1, plot=1), to_pixels(page, 7.5, 0.1, plot=1))
    expect(page.get_by_role("button", name="benign at 7.5", exact=True)).to_have_count(2)
    page.mouse.click(*to_pixels(page, 0, 0), button="right")
    page.touchscreen.tap(*to_pixels(page, 3, 1))
    click_button(page, "Remove")
    expect(page).to_have_url(re.compile(re.escape("points=[[1,0],[2,0],[4,1],[7.5,0]]")))
    before = get_fit_status(page, 0).all_text_contents()
    page.reload()
    expect(get_fit_status(page, 0)).to_have_text(before)
    page.get_by_role("link", name="Next").click()
    page.get_by_role("link", name="Line or curve").click()
    expect(get_fit_status(page, 0)).to_have_text(before)


@pytest.mark.parametrize("viewport", ["phone"])
def test_touch_drag_moves_point_without_scrolling(page, open_fragment):
    open_fragment("line?data=lesson")
    devtools = page.context.new_cdp_session(page)
    for kind, *point in [("Start", 3, 1), ("Move", 3, 0.8), ("Move", 4, 0.3), ("Move", 9, 0.1)]:
        touch = dict(zip("xy", to_pixels(page, *point), strict=True))
        devtools.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": [touch]})
    devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.get_by_role("button", name="benign at 9", exact=True)).to_have_count(2)
    expect(page.locator(".handle")).to_have_count(12)


def test_keyboard_adds_moves_and_removes_points(page, open_fragment):
    open_fragment("line?data=lesson")
    page.get_by_role("button", name="Add O").press("Enter")
    expect(page.locator(":focus")).to_have_attribute("aria-label", "benign at 6")
    for key in ["ArrowUp", *["Shift+ArrowRight"] * 4, "ArrowRight", "ArrowLeft"]:
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_attribute("aria-label", "malignant at 10")
    expect(get_fit_status(page, 0).first).to_contain_text("0.117391")
    page.keyboard.press("Shift+Tab")
    for remaining in range(6, -1, -1):
        page.keyboard.press("Delete")
        expect(page.locator(".handle")).to_have_count(2 * remaining)
    expect(page.locator("#notes")).to_contain_text("There are no points")


@parametrize_viewport
def test_score_chapter_traces_example(page, open_fragment):
    open_fragment("score?data=lesson")
    page.get_by_role("slider", name="Intercept").fill("-3")
    results = page.locator(".calculation b")
    expect(results).to_have_text(["x = 3.00", "z = 0.00", "p = 0.5000", "loss = 0.6931"])
    expect(page.locator("#notes")).to_contain_text("inclusive, so the answer is malignant")
    page.get_by_role("slider", name="Weight").fill("2")
    page.mouse.click(*to_pixels(page, 2, 0, x_range=(-0.5, 5.5), y_range=(-0.12, 1.12)))
    expect(results).to_have_text(["x = 2.00", "z = 1.00", "p = 0.7311", "loss = 1.3133"])


@parametrize_viewport
def test_descent_steps_runs_pauses_and_diverges(page, open_fragment):
    open_fragment("descent?data=lesson&overlap=false&rate=0.1&step=0")
    page.mouse.click(*to_pixels(page, 0, 0, x_range=(-6, 6), y_range=(-10, 10), plot=1))
    statistics = page.locator(".stats").first.locator("dd")
    expect(statistics).to_have_text(["0.0000", "0.0000", "0.6931"])
    click_button(page, "Step")
    expect(statistics.first).to_have_text("0.0750")  # 0.1 * mean((y - 0.5) * x)
    step_slider = page.get_by_role("slider", name="Steps taken")
    click_button(page, "Run")
    expect(step_slider).not_to_have_value(re.compile(r"^[123]$"))
    click_button(page, "Pause")
    paused = step_slider.input_value()
    page.wait_for_timeout(200)
    assert step_slider.input_value() == paused

    page.get_by_label("Classes overlap").check()
    page.get_by_role("slider", name="Learning rate").press("End")
    step_slider.press("End")
    expect(page.locator("#notes")).to_contain_text("The rate is too large")
    expect(page.get_by_text("off the map").first).to_be_visible()


@parametrize_viewport
def test_boundary_responds_to_penalty_probe_and_third_class(page, open_fragment):
    open_fragment("boundary?data=lesson")
    ranges = {"x_range": (0, 4.5), "y_range": (0, 3.5)}
    expect(page.locator("dd").first).to_have_text("6 of 6")
    drag_pointer(page, to_pixels(page, 2.2, 1.3, **ranges), to_pixels(page, 0.3, 0.3, **ranges))
    expect(page.locator(".predicted")).to_contain_text("class 0")
    page.get_by_role("slider", name="Penalty").press("Home")
    expect(page.locator(".predicted")).to_contain_text("50.1%")
    click_button(page, "Reset")

    page.get_by_label("A third class").check()
    page.get_by_role("radio", name="class 2").check()
    page.mouse.click(*to_pixels(page, 4.2, 1.5, **ranges))
    expect(page.locator(":focus")).to_have_attribute("aria-label", "class 2 at 4.2, 1.5")
    expect(page.locator(".border")).to_have_count(3)
    percentages = page.locator(".probabilities .number").all_text_contents()
    assert sum(float(text.rstrip("%")) for text in percentages) == pytest.approx(100, abs=0.15)


@parametrize_viewport
def test_threshold_updates_matrix_metrics_and_figures(page, open_fragment):
    open_fragment("decide?data=lesson")
    counts = page.locator(".confusion td span")
    page.get_by_role("slider", name="Threshold").fill("0")
    expect(counts).to_have_text(["0", "2,500", "0", "2,500"])
    expect(page.locator("dd span")).to_have_text(["50.0%", "50.0%", "100.0%", "0.667"])
    expect(page.locator(".js-plotly-plot")).to_have_count(3)
    threshold, marker = page.locator(".js-plotly-plot").evaluate_all(
        "([scores, roc]) => [scores.layout.shapes[0].x0, roc.data.at(-1)]"
    )
    assert (threshold, marker["x"], marker["y"]) == (0, [1], [1])

    page.get_by_role("slider", name="A miss costs").fill("3")
    expect(page.get_by_text("in theory: 0.2", exact=True)).to_be_visible()
    click_button(page, "Best in theory")
    expect(page.get_by_role("spinbutton", name="Threshold")).to_have_value("0.2")
    page.get_by_label("99 to 1").check()
    expect(page.locator("#notes")).to_contain_text("always answering well scores 99.0%")


def test_markup_is_escaped_and_column_persists_across_chapters(page, open_fragment, markup_names):
    column, label = markup_names
    open_fragment("line")
    expect(page.locator("#data-notes")).to_contain_text("random sample: 1,000 of the 1,500 rows")
    page.get_by_label("Column").select_option("income")
    expect(page.locator(".axes").first).to_contain_text("income")
    page.get_by_label("Column").select_option(column)
    expect(page.locator(".axes").first).to_contain_text(column)
    for link in page.locator("nav a").all()[1:-1]:
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
        expect(page.locator("#picker select").first).to_have_value(column)
    open_chapter(page, "decide")
    expect(page.get_by_label("Learn from")).to_have_value("")
    expect(page.locator(".legendtext").first).to_contain_text(label.partition(",")[0])
    expect(page.locator(".confusion")).to_contain_text(f"is {label}")
    expect(page.locator("main img, .confusion b")).to_have_count(0)


def test_invalid_settings_show_error_and_restart_on_same_table(page, open_fragment, errors):
    open_fragment("line?steps=99999")
    expect(page.get_by_role("alert")).to_contain_text("cannot use these settings")
    assert "400" in errors.pop()
    page.get_by_role("button", name="Start again").click()
    expect(page.get_by_role("radio", name="it's loans.csv")).to_be_checked()
    expect(page.locator(".plot")).to_have_count(2)


@pytest.mark.parametrize("chapter", CHAPTERS)
@pytest.mark.parametrize("viewport", ["phone"])
def test_suggested_links_work_without_overflow(page, open_fragment, chapter):
    open_fragment(chapter)
    for link in page.locator(".suggestions a:visible").all():
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        before = page.locator("#code").text_content()
        link.click()
        expect(page.locator("#code")).not_to_have_text(before)
        expect(page.locator("#notes")).to_have_class("note")
        expect(page.locator("h1:visible")).to_be_in_viewport()


def test_theme_follows_system_until_toggled(page, open_fragment):
    page.emulate_media(color_scheme="dark")
    open_fragment("line")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 24)")
    click_button(page, "Switch between light and dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 246, 243)")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 246, 243)")


def test_right_click_that_moves_removes_only_its_point(page, open_fragment):
    open_fragment("line?data=lesson")
    x, y = to_pixels(page, 2, 0)
    drag_pointer(page, (x, y), (x + 6, y), button="right")
    expect(page).to_have_url(re.compile(re.escape("points=[[0,0],[1,0],[3,1],[4,1],[5,1]]")))


def test_remove_requires_selected_point(page, open_fragment):
    open_fragment("line?data=lesson")
    remove = page.get_by_role("button", name="Remove")
    expect(remove).to_be_disabled()
    click_button(page, "Add X")
    expect(remove).to_be_enabled()
    click_button(page, "Reset")
    expect(remove).to_be_disabled()


def test_step_count_continues_after_pause_and_after_run(page, open_fragment):
    open_fragment("line?data=lesson&method=descent&steps=67")
    count = page.locator(".count")
    click_button(page, "Run")
    expect(count).to_have_text("step 515")
    expect(get_fit_status(page, 0).first).to_contain_text("0.244896")
    click_button(page, "Run")
    expect(count).to_have_text(re.compile(r"step 5(1[6-9]|[2-9]\d)"))
    click_button(page, "Pause")
    click_button(page, "Run")
    expect(count).to_have_text("step 1030")


def test_settings_survive_changes_of_column_chapter_and_source(page, open_fragment, markup_names):
    open_fragment("boundary?C=0.5&points=[[1,1,0]]")
    page.get_by_label("Across").select_option("home = rent")
    expect(page.locator(".axes")).to_contain_text("home = rent")
    expect(page.get_by_label("Up", exact=True)).to_have_value("income")
    open_chapter(page, "decide")
    expect(page.get_by_label("Learn from")).to_have_value("")
    miss_cost = page.get_by_role("spinbutton", name="A miss costs")
    miss_cost.fill("333.5")
    miss_cost.press("Enter")
    page.get_by_label("Learn from").select_option(markup_names[0])
    # A setting is stored once the server has accepted it, and then appears in the links.
    expect(page.locator("nav [data-to=decide]")).to_have_attribute("href", re.compile("column="))
    page.get_by_role("radio", name="Lesson").check()
    expect(page.locator("#data-notes")).to_contain_text("Simulated")
    expect(page.locator("#code")).to_contain_text("miss_cost=333.5")
    page.get_by_role("radio", name="loans.csv").check()
    expect(page.get_by_label("Learn from")).to_have_value(markup_names[0])
    open_chapter(page, "boundary")
    expect(page.locator("#code")).to_contain_text(re.compile(r"\[\[1, 1\]\].*C=0\.5", re.S))
    expect(page.get_by_label("Across")).to_have_value("home = rent")


def test_failed_request_is_retried_with_same_settings(page, open_fragment, errors):
    open_fragment("decide?miss=7")
    page.route("**/api/*", lambda route: route.abort(), times=1)
    click_button(page, "Best in theory")
    click_button(page, "Try again")
    expect(page.get_by_role("spinbutton", name="Threshold")).to_have_value("0.125")
    assert "ERR_FAILED" in errors.pop()


def test_link_moves_focus_to_heading(page, open_fragment):
    open_fragment("line")
    page.get_by_role("link", name="Next").press("Enter")
    expect(page.locator("h1:visible")).to_be_focused()
